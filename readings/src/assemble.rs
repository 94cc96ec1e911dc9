//! Gives the texts of a row their meaning: a node, a time, numbers and missing values.

use std::fmt::Write;

use isoline_language::{Fields, Nanos, Reading, Source};

use crate::problem::{NonNumbers, Reason, Rejection, SourceError, excerpt};
use crate::row::Row;
use crate::time::{self, TimeParser};

/// The spellings of "no value".
#[derive(Clone)]
pub(crate) struct Missing {
    texts: Vec<String>,
    /// So that `-999` also covers `-999.0`.
    numbers: Vec<f64>,
}

impl Missing {
    pub fn new(source: &Source) -> Self {
        let texts: Vec<String> = source.missing.iter().map(|text| text.trim().to_owned()).collect();
        Self { numbers: texts.iter().filter_map(|text| text.parse().ok()).collect(), texts }
    }

    #[inline]
    pub fn includes(&self, text: &str) -> bool {
        text.is_empty() || ((text.starts_with(['n', 'N']) || !self.texts.is_empty()) && self.lists(text))
    }

    fn lists(&self, text: &str) -> bool {
        let is = |spelling: &str| text.eq_ignore_ascii_case(spelling);
        ["null", "NA", "N/A", "NaN"].into_iter().any(is)
            || self.texts.iter().any(|spelling| is(spelling))
            || (!self.numbers.is_empty() && text.parse().is_ok_and(|number| self.numbers.contains(&number)))
    }
}

pub(crate) struct Assembler {
    fields: Fields,
    node_names: Vec<String>,
    time_names: Vec<String>,
    times: TimeParser,
    missing: Missing,
    /// By slot.
    non_numbers: Vec<NonNumbers>,
    joined_time: String,
    reading: Reading,
}

impl Assembler {
    pub fn new(source: &Source, fields: &Fields) -> Result<Self, SourceError> {
        let counter = |path: &[String]| NonNumbers { field: path.join("."), count: 0, example: String::new() };
        Ok(Self {
            fields: fields.clone(),
            node_names: source.node.clone(),
            time_names: source.time.clone(),
            times: TimeParser::new(source)?,
            missing: Missing::new(source),
            non_numbers: fields.as_slice().iter().map(|field| counter(&field.path)).collect(),
            joined_time: String::new(),
            reading: Reading::default(),
        })
    }

    /// `key` and `timestamp` are used if the source names no `node` or no `time`.
    pub fn assemble(&mut self, row: &Row, key: Option<&[u8]>, timestamp: Option<Nanos>) -> Result<&Reading, Rejection> {
        self.start_reading(row, key)?;
        self.reading.time = if self.time_names.is_empty() { record_time(timestamp)? } else { self.read_time(row)? };
        self.read_fields(row);
        Ok(&self.reading)
    }

    /// For a row whose format has already said what its time's field means, in nanoseconds.
    pub fn assemble_at(&mut self, row: &Row, key: Option<&[u8]>, nanos: i128) -> Result<&Reading, Rejection> {
        self.start_reading(row, key)?;
        self.reading.time = time::in_range(nanos).ok_or_else(|| {
            let written = excerpt(row.get(self.first_time_cell()));
            Rejection::new(Reason::BadTime, format!("the timestamp `{written}` is {}", time::OUT_OF_RANGE))
        })?;
        self.read_fields(row);
        Ok(&self.reading)
    }

    pub fn first_time_cell(&self) -> usize {
        self.fields.as_slice().len() + self.node_names.len()
    }

    pub fn non_numbers(&self) -> impl Iterator<Item = &NonNumbers> {
        self.non_numbers.iter().filter(|values| values.count > 0)
    }

    #[inline]
    fn start_reading(&mut self, row: &Row, key: Option<&[u8]>) -> Result<(), Rejection> {
        self.reading.reset(&self.fields);
        if self.node_names.is_empty() {
            write_key(key.unwrap_or_default(), &mut self.reading.node)
        } else {
            self.join_node(row)
        }
    }

    fn join_node(&mut self, row: &Row) -> Result<(), Rejection> {
        for (index, name) in self.node_names.iter().enumerate() {
            let part = row.get(self.fields.as_slice().len() + index);
            if self.missing.includes(part) {
                return Err(no_value(Reason::NoNode, name));
            }
            if index > 0 {
                self.reading.node.push('/');
            }
            self.reading.node.push_str(part);
        }
        Ok(())
    }

    fn read_time(&mut self, row: &Row) -> Result<Nanos, Rejection> {
        let first = self.first_time_cell();
        self.joined_time.clear();
        for (index, name) in self.time_names.iter().enumerate() {
            let part = row.get(first + index);
            if self.missing.includes(part) {
                return Err(no_value(Reason::NoTime, name));
            }
            if self.time_names.len() == 1 {
                return self.times.parse(part);
            }
            if index > 0 {
                self.joined_time.push(' ');
            }
            self.joined_time.push_str(part);
        }
        self.times.parse(&self.joined_time)
    }

    fn read_fields(&mut self, row: &Row) {
        for (slot, field) in self.fields.as_slice().iter().enumerate() {
            let text = row.get(slot);
            if self.missing.includes(text) {
                continue;
            }
            if field.usage.text {
                self.reading.set_text(slot, text);
            }
            if !field.usage.number {
                continue;
            }
            if let Some(number) = number(text) {
                self.reading.set_number(slot, number);
            } else if !field.usage.text {
                let values = &mut self.non_numbers[slot];
                if values.count == 0 {
                    values.example = excerpt(text);
                }
                values.count += 1;
            }
        }
    }
}

#[inline]
fn number(text: &str) -> Option<f64> {
    match fast_float2::parse::<f64, _>(text) {
        Ok(number) => number.is_finite().then_some(number),
        Err(_) if text.eq_ignore_ascii_case("true") => Some(1.0),
        Err(_) if text.eq_ignore_ascii_case("false") => Some(0.0),
        Err(_) => None,
    }
}

/// Binary keys, such as serialised integers, are written in hexadecimal so that different ones stay different.
fn write_key(key: &[u8], node: &mut String) -> Result<(), Rejection> {
    match str::from_utf8(key).map(str::trim) {
        Ok("") => return Err(Rejection::new(Reason::NoNode, "the record has no key; set `node` to a field")),
        Ok(text) if !text.bytes().any(|byte| byte.is_ascii_control()) => node.push_str(text),
        _ => {
            node.push_str("0x");
            key.iter().for_each(|byte| write!(node, "{byte:02x}").expect("a String takes any text"));
        }
    }
    Ok(())
}

fn record_time(timestamp: Option<Nanos>) -> Result<Nanos, Rejection> {
    let absent = || Rejection::new(Reason::NoTime, "the record has no timestamp; set `time` to a field");
    time::in_range(timestamp.ok_or_else(absent)?.into())
        .ok_or_else(|| Rejection::new(Reason::BadTime, format!("the record's timestamp is {}", time::OUT_OF_RANGE)))
}

#[cold]
fn no_value(reason: Reason, name: &str) -> Rejection {
    Rejection::new(reason, format!("`{}` has no value", excerpt(name)))
}
