//! Walks one record's text, puts the wanted values into a row, and skips the rest.

use std::ops::Range;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::template::Template;
use crate::limits::NESTING_MAX;
use crate::names::{Level, Names, Step};
use crate::problem::{Reason, Rejection, excerpt};
use crate::row::Row;

/// The parts of a record's text that, put together, make a record of one of its rows alone. The middle one is the
/// row's own object.
pub(crate) type Parts = [Range<usize>; 3];

pub(super) type Found<'a> = Result<(&'a mut Row, Parts), Rejection>;

pub(super) fn alone(object: Range<usize>) -> Parts {
    [0..0, object, 0..0]
}

/// Python writes `NaN` and `Infinity` into JSON unless it is told not to.
pub(super) fn parser(text: &str) -> Jiter<'_> {
    Jiter::new(text.as_bytes()).with_allow_inf_nan()
}

pub(super) enum Fault {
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
    pub fn into_rejection(self) -> Rejection {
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

pub(super) struct Walk<'a> {
    pub text: &'a str,
    pub has_escapes: bool,
    pub json: Jiter<'a>,
    pub names: &'a mut Names,
    pub row: &'a mut Row,
    pub template: &'a mut Template,
}

impl Walk<'_> {
    pub fn record(&mut self, each: &mut impl FnMut(Found<'_>)) -> Result<(), Fault> {
        let first = self.json.peek()?;
        if first != Peek::Object {
            self.template.give_up();
        }
        if first != Peek::Array {
            let place = self.fill_row(first, 0)?;
            self.json.finish()?;
            self.template.finish_learning(self.text);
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

    pub fn fill_row(&mut self, kind: Peek, depth: usize) -> Result<Range<usize>, Fault> {
        self.row.clear();
        self.add_to_row(kind, depth)
    }

    pub fn add_to_row(&mut self, kind: Peek, depth: usize) -> Result<Range<usize>, Fault> {
        self.names.trim_cache();
        let start = self.json.current_index();
        self.pass_over(kind, &Step::leading_to(Names::TOP), depth)?;
        Ok(start..self.json.current_index())
    }

    pub fn outcome(&mut self, kind: Peek, parts: Parts) -> Found<'_> {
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
                self.template.note(self.text, start..self.json.current_index(), self.names.matches(step));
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
            self.template.give_up();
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
