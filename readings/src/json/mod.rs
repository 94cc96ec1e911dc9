//! Finds the wanted values in JSON in one pass, without building a tree.

mod rows;
mod shape;

use std::collections::HashSet;
use std::ops::Range;

use isoline_language::Source;
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use crate::NESTING_MAX;
use crate::names::{Level, Names, Step, fold};
use crate::problem::{Reason, Rejection, excerpt};
use crate::row::Row;
use shape::Shape;

/// Listing more fields than this would help nobody.
pub(crate) const LISTED_FIELDS_MAX: usize = 1000;

/// The parts of a record's text that, put together, make a record of one of its rows alone. The middle one is the
/// row's own object.
pub(crate) type Parts = [Range<usize>; 3];

type Found<'a> = Result<(&'a mut Row, Parts), Rejection>;

/// Use one reader with one `Names`, as it remembers what they matched.
pub(crate) struct Reader {
    /// The source's `rows`, folded.
    rows: Option<String>,
    last_shape: Shape,
}

impl Reader {
    pub fn new(source: &Source) -> Self {
        Self { rows: source.rows.as_deref().map(fold), last_shape: Shape::default() }
    }

    /// Calls `each` for the object in `text` or under its `rows`, or for each element of the array there. Broken syntax
    /// ends an array with one rejection.
    pub fn for_each_row(&mut self, text: &str, names: &mut Names, row: &mut Row, mut each: impl FnMut(Found<'_>)) {
        row.load(text);
        if self.last_shape.fill(text, row).is_some() {
            return each(Ok((row, alone(0..text.len()))));
        }
        self.last_shape.start_learning();
        let has_escapes = memchr::memchr(b'\\', text.as_bytes()).is_some();
        let mut scanner = Scanner { text, has_escapes, json: parser(text), names, row, shape: &mut self.last_shape };
        let outcome = match &self.rows {
            Some(path) => scanner.rows_under(path, &mut each),
            None => scanner.record(&mut each),
        };
        if names.is_outdated() {
            self.last_shape.give_up();
        }
        if let Err(fault) = outcome {
            each(Err(fault.into_rejection()));
        }
    }

    /// The dotted names of the values in a record, each once, as far as it is well-formed. Those in its rows are first.
    pub fn field_names(&self, text: &str) -> Vec<String> {
        let names_in = |text| {
            let mut names = Vec::new();
            // The names before a fault are still worth showing, and decoding reports the fault.
            let is_sound = list(&mut parser(text), "", 0, &mut HashSet::new(), &mut names).is_ok();
            (names, is_sound)
        };
        let (outer, is_sound) = names_in(text);
        let Some(path) = self.rows.as_ref().filter(|_| is_sound) else { return outer };
        let Some(places) = rows::places(&mut parser(text), path).ok().filter(|places| !places.is_empty()) else {
            return outer;
        };
        let (mut names, mut listed) = (Vec::new(), HashSet::new());
        for place in places {
            let _ = list(&mut parser(&text[place]), "", 0, &mut listed, &mut names);
        }
        let is_inside =
            |name: &str| fold(name).strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let further: Vec<_> = outer.iter().filter(|name| !is_inside(name) && !names.contains(name)).cloned().collect();
        names.extend(further);
        names
    }
}

fn alone(object: Range<usize>) -> Parts {
    [0..0, object, 0..0]
}

/// Python writes `NaN` and `Infinity` into JSON unless it is told not to.
fn parser(text: &str) -> Jiter<'_> {
    Jiter::new(text.as_bytes()).with_allow_inf_nan()
}

enum Fault {
    Syntax(Box<JiterError>),
    TooDeep,
}

impl From<JiterError> for Fault {
    #[cold]
    fn from(error: JiterError) -> Self {
        Self::Syntax(Box::new(error))
    }
}

impl Fault {
    fn into_rejection(self) -> Rejection {
        match self {
            Self::Syntax(error) => {
                let problem = match error.error_type {
                    JiterErrorType::JsonError(JsonErrorType::ExpectedSomeIdent) => "expected value".to_owned(),
                    other => other.to_string(),
                };
                Rejection::new(Reason::Malformed, format!("not JSON: {problem} at byte {}", error.index + 1))
            }
            Self::TooDeep => Rejection::new(Reason::TooDeep, format!("the limit is {NESTING_MAX} levels")),
        }
    }
}

struct Scanner<'a> {
    text: &'a str,
    has_escapes: bool,
    json: Jiter<'a>,
    names: &'a mut Names,
    row: &'a mut Row,
    shape: &'a mut Shape,
}

impl Scanner<'_> {
    fn record(&mut self, each: &mut impl FnMut(Found<'_>)) -> Result<(), Fault> {
        let first = self.json.peek()?;
        if first != Peek::Object {
            self.shape.give_up();
        }
        if first != Peek::Array {
            let place = self.fill_row(first, 0)?;
            self.json.finish()?;
            self.shape.finish_learning(self.text);
            each(self.outcome(first, alone(place)));
            return Ok(());
        }
        let mut next = self.json.known_array()?;
        while let Some(element) = next {
            let place = self.fill_row(element, 1)?;
            each(self.outcome(element, alone(place)));
            next = self.json.array_step()?;
        }
        Ok(self.json.finish()?)
    }

    fn fill_row(&mut self, kind: Peek, depth: usize) -> Result<Range<usize>, Fault> {
        self.row.clear();
        self.add_to_row(kind, depth)
    }

    fn add_to_row(&mut self, kind: Peek, depth: usize) -> Result<Range<usize>, Fault> {
        self.names.trim_cache();
        let start = self.json.current_index();
        self.pass_over(kind, &Step::leading_to(Names::TOP), depth)?;
        Ok(start..self.json.current_index())
    }

    fn outcome(&mut self, kind: Peek, parts: Parts) -> Found<'_> {
        if kind == Peek::Object {
            return Ok((self.row, parts));
        }
        let [_, place, _] = parts;
        Err(Rejection::new(Reason::Malformed, format!("`{}` is not a JSON object", excerpt(&self.text[place]))))
    }

    /// Consumes the value that `step` leads to, and puts what is wanted of it into the row.
    #[inline(always)]
    fn pass_over(&mut self, kind: Peek, step: &Step, depth: usize) -> Result<(), Fault> {
        let start = self.json.current_index();
        match kind {
            Peek::Object | Peek::Array if depth == NESTING_MAX => return Err(Fault::TooDeep),
            Peek::Object => self.object(step.inside, depth + 1)?,
            Peek::Array => self.array(depth + 1)?,
            _ => {
                self.json.known_skip(kind)?;
                self.shape.note(self.text, start..self.json.current_index(), self.names.matches(step));
            }
        }
        if step.has_matches() { self.put(step, kind, start..self.json.current_index()) } else { Ok(()) }
    }

    fn object(&mut self, level: Option<Level>, depth: usize) -> Result<(), Fault> {
        let mut next = self.json.known_object()?;
        while let Some(key) = next {
            let step = level.map_or_else(Step::default, |level| self.names.step(level, key));
            let kind = self.json.peek()?;
            self.pass_over(kind, &step, depth)?;
            next = self.json.next_key()?;
        }
        Ok(())
    }

    #[inline]
    fn put(&mut self, step: &Step, kind: Peek, place: Range<usize>) -> Result<(), Fault> {
        let matches = self.names.matches(step);
        if kind == Peek::Object || kind == Peek::Array {
            self.shape.give_up();
        }
        if kind == Peek::NaN {
            // Python writes it for a missing value of any type.
            self.row.put(matches, "", place);
        } else if kind != Peek::String {
            self.row.put_part(matches, place.clone(), place);
        } else if self.has_escapes && self.text[place.clone()].contains('\\') {
            self.row.put(matches, parser(&self.text[place.clone()]).next_str()?, place);
        } else {
            self.row.put_part(matches, place.start + 1..place.end - 1, place);
        }
        Ok(())
    }

    fn array(&mut self, depth: usize) -> Result<(), Fault> {
        let mut next = self.json.known_array()?;
        while let Some(element) = next {
            self.pass_over(element, &Step::default(), depth)?;
            next = self.json.array_step()?;
        }
        Ok(())
    }
}

fn list(
    json: &mut Jiter<'_>,
    name: &str,
    depth: usize,
    listed: &mut HashSet<String>,
    names: &mut Vec<String>,
) -> Result<(), Fault> {
    match json.peek()? {
        Peek::Object if depth == NESTING_MAX => return Err(Fault::TooDeep),
        Peek::Object => {
            let mut next = json.known_object()?;
            while let Some(key) = next {
                let inner = excerpt(&if name.is_empty() { key.to_owned() } else { format!("{name}.{key}") });
                list(json, &inner, depth + 1, listed, names)?;
                next = json.next_key()?;
            }
        }
        Peek::Array if depth == 0 => {
            let mut next = json.known_array()?;
            while next.is_some() {
                list(json, name, 1, listed, names)?;
                next = json.array_step()?;
            }
        }
        kind => {
            json.known_skip(kind)?;
            if !name.is_empty() && names.len() < LISTED_FIELDS_MAX && listed.insert(name.to_owned()) {
                names.push(name.to_owned());
            }
        }
    }
    Ok(())
}

pub(crate) fn write_string(text: &str, bytes: &mut Vec<u8>) {
    serde_json::to_writer(bytes, text).expect("a Vec takes any bytes");
}

/// Writes a number bare, exactly as it is spelt, and anything else as a string.
pub(crate) fn write_value(text: &str, bytes: &mut Vec<u8>) {
    let is_number = text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && Jiter::new(text.as_bytes()).next_number_bytes().is_ok_and(|number| number.len() == text.len())
        // An identifier such as 12e4567 would make other programs refuse the record.
        && text.parse().is_ok_and(f64::is_finite);
    if is_number { bytes.extend_from_slice(text.as_bytes()) } else { write_string(text, bytes) }
}
