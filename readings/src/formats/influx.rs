//! Finds the wanted values in InfluxDB's line protocol.

use std::borrow::Cow;

use isoline_language::{Fields, IdBy, Nanos, SeriesBy, Source};
use xxhash_rust::xxh3::xxh3_64;

use crate::formats::record::Record;
use crate::formats::scanner::{EachRow, Scanner};
use crate::limits::LISTED_FIELDS_MAX;
use crate::names::{MEASUREMENT_KEY, Names};
use crate::problem::{Reason, Rejection, excerpt};
use crate::row::Row;
use crate::time;
use crate::wanted::series_in_use;

/// The names of the two parts of a line that have none. InfluxDB allows no tag or field to be called `time`.
const MEASUREMENT: &str = "measurement";
const TIME: &str = "time";

/// The characters that end a part, unless a backslash comes before them.
const AFTER_MEASUREMENT: &[u8] = b", ";
const AFTER_KEY: &[u8] = b",= ";

#[derive(Clone, Copy)]
enum Part {
    Measurement,
    Tag,
    Field,
    Timestamp(Nanos),
}

pub(crate) struct LineProtocolScanner {
    keeps_tags: bool,
    hashes_lines: bool,
}

impl LineProtocolScanner {
    pub fn new(source: &Source, fields: &Fields) -> Self {
        Self {
            keeps_tags: series_in_use(source, fields) == SeriesBy::MeasurementAndTags,
            hashes_lines: source.id_by() == IdBy::Line,
        }
    }

    /// Calls `each` for every line but comments and empty ones.
    pub fn for_each_row(
        &self,
        text: &str,
        names: &mut Names,
        row: &mut Row,
        mut each: impl FnMut(Result<&mut Row, Rejection>),
    ) {
        row.load("");
        let mut lines = LineParser::new(text);
        while lines.find_next() {
            names.trim_cache();
            row.clear();
            let (start, mut place) = (lines.at, 0);
            let outcome = lines.read(&mut |part, name, value| {
                let step = names.step(Names::TOP, name);
                if step.has_matches() {
                    // Each value has an origin of its own, so that rewriting a date leaves the others alone.
                    place += 1;
                    row.put(names.matches(&step), value, place..place + 1);
                }
                match part {
                    Part::Measurement if self.keeps_tags => row.put_tag(MEASUREMENT_KEY, value),
                    Part::Tag if self.keeps_tags && !names.is_node(names.matches(&step)) => row.put_tag(name, value),
                    Part::Timestamp(time) => row.put_line_time(time, value),
                    _ => {}
                }
            });
            let has_id = self.hashes_lines && row.line_time().is_some();
            row.line_id = has_id.then(|| xxh3_64(text[start..lines.at].trim_ascii_end().as_bytes()));
            each(outcome.map(|()| &mut *row));
        }
    }
}

impl Scanner for LineProtocolScanner {
    fn scan(
        &mut self,
        record: Record<'_>,
        names: &mut Names,
        row: &mut Row,
        each: EachRow<'_>,
    ) -> Result<(), Rejection> {
        self.for_each_row(record.text("line protocol")?, names, row, |found| each(found.map(|row| &*row)));
        Ok(())
    }

    fn list_fields(&mut self, record: Record<'_>) -> Vec<String> {
        record.text("line protocol").map(field_names).unwrap_or_default()
    }
}

/// The names in the well-formed lines, each once.
pub(crate) fn field_names(text: &str) -> Vec<String> {
    let (mut lines, mut names) = (LineParser::new(text), Vec::new());
    while lines.find_next() {
        let before = names.len();
        let outcome = lines.read(&mut |_, name, _| {
            let name = excerpt(name);
            if names.len() < LISTED_FIELDS_MAX && !names.contains(&name) {
                names.push(name);
            }
        });
        if outcome.is_err() {
            names.truncate(before);
        }
    }
    names
}

struct LineParser<'a> {
    text: &'a str,
    at: usize,
    /// How far a string has run over line ends and come to nothing. Trying that only once keeps reading linear.
    searched_to: usize,
}

impl<'a> LineParser<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, at: 0, searched_to: 0 }
    }

    fn find_next(&mut self) -> bool {
        loop {
            self.skip(|byte| byte.is_ascii_whitespace());
            if !self.eat(b'#') {
                return self.peek().is_some();
            }
            self.skip(|byte| byte != b'\n');
        }
    }

    /// A faulty line ends at its first line break, so that a stray quote costs no other line.
    fn read(&mut self, put: &mut impl FnMut(Part, &str, &str)) -> Result<(), Rejection> {
        let start = self.at;
        self.point(put).map_err(|expected| {
            let detail = format!("not line protocol: expected {expected} at byte {}", self.at + 1);
            self.searched_to = self.searched_to.max(self.at);
            self.at = start;
            self.skip(|byte| byte != b'\n');
            Rejection::new(Reason::Malformed, detail)
        })
    }

    /// Fails with what was expected.
    fn point(&mut self, put: &mut impl FnMut(Part, &str, &str)) -> Result<(), &'static str> {
        put(Part::Measurement, MEASUREMENT, &self.name(AFTER_MEASUREMENT).ok_or("a measurement")?);
        while self.eat(b',') {
            let key = self.key().ok_or("a tag, as in `host=a`")?;
            // Some writers leave the equals signs in a tag's value unescaped.
            put(Part::Tag, &key, &self.escaped(AFTER_MEASUREMENT, AFTER_KEY));
        }
        self.skip(|byte| byte == b' ');
        loop {
            let key = self.key().ok_or("a field, as in `load=0.5`")?;
            put(Part::Field, &key, &if self.eat(b'"') { self.string()? } else { self.scalar()?.into() });
            if !self.eat(b',') {
                break;
            }
        }
        let has_space = !self.skip(|byte| byte == b' ').is_empty();
        let digits = if has_space { self.skip(|byte| byte.is_ascii_digit() || byte == b'-') } else { "" };
        self.skip(|byte| b" \t\r".contains(&byte));
        if self.peek().is_some_and(|byte| byte != b'\n') {
            return Err("a timestamp or the end of the line");
        }
        if !digits.is_empty() {
            let time = time::epoch_by_size(digits).ok_or("a timestamp that is a whole number")?;
            put(Part::Timestamp(time), TIME, digits);
        }
        Ok(())
    }

    fn key(&mut self) -> Option<Cow<'a, str>> {
        self.name(AFTER_KEY).filter(|_| self.eat(b'='))
    }

    fn name(&mut self, ends: &[u8]) -> Option<Cow<'a, str>> {
        Some(self.escaped(ends, ends)).filter(|name| !name.is_empty())
    }

    fn string(&mut self) -> Result<Cow<'a, str>, &'static str> {
        let may_span_lines = self.at >= self.searched_to;
        let string = self.unescape(|byte| byte == b'"' || (byte == b'\n' && !may_span_lines), b"\"\\");
        if self.eat(b'"') { Ok(string) } else { Err("a closing quote") }
    }

    /// A number without its type's letter, or a boolean spelt out.
    fn scalar(&mut self) -> Result<&'a str, &'static str> {
        let start = self.at;
        let text = self.skip(|byte| byte != b',' && !byte.is_ascii_whitespace());
        let plain = match text {
            "t" | "T" | "true" | "True" | "TRUE" => Some("true"),
            "f" | "F" | "false" | "False" | "FALSE" => Some("false"),
            _ if text.ends_with('i') => text.strip_suffix('i').filter(|digits| digits.parse::<i64>().is_ok()),
            _ if text.ends_with('u') => text.strip_suffix('u').filter(|digits| digits.parse::<u64>().is_ok()),
            _ => fast_float2::parse::<f64, _>(text).is_ok().then_some(text),
        };
        plain.ok_or_else(|| {
            self.at = start;
            "a number, a boolean or a string in double quotes"
        })
    }

    fn escaped(&mut self, ends: &[u8], escapes: &[u8]) -> Cow<'a, str> {
        self.unescape(|byte| byte == b'\n' || ends.contains(&byte), escapes)
    }

    /// A backslash before anything but one of `escapes` stands for itself, as in a Windows path.
    fn unescape(&mut self, is_end: impl Fn(u8) -> bool, escapes: &[u8]) -> Cow<'a, str> {
        let is_plain = |byte| byte != b'\\' && !is_end(byte);
        let mut text = Cow::Borrowed(self.skip(is_plain));
        while self.eat(b'\\') {
            let escaped = self.peek().filter(|byte| escapes.contains(byte));
            self.at += usize::from(escaped.is_some());
            text.to_mut().push(escaped.map_or('\\', char::from));
            text.to_mut().push_str(self.skip(is_plain));
        }
        text
    }

    /// `goes_on` must treat all bytes outside ASCII alike.
    fn skip(&mut self, goes_on: impl Fn(u8) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let length = rest.bytes().position(|byte| !goes_on(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }
}
