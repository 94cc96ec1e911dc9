//! Decodes the records of a topic.

use isoline_language::{Fields, Format, Nanos, Reading, Source};

use crate::assemble::Assembler;
use crate::names::Names;
use crate::problem::{NonNumbers, Reason, Rejection, SourceError};
use crate::row::Row;
use crate::{RECORD_BYTES_MAX, json};

/// A record that has a value. Tombstones are not for decoding.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
    pub timestamp: Option<Nanos>,
}

/// Decodes the node, the time and the fields in use, and reuses its buffers. Make a new one when the fields change.
pub struct Decoder {
    json: json::Reader,
    names: Names,
    row: Row,
    assembler: Assembler,
}

impl Decoder {
    pub fn new(source: &Source, fields: &Fields) -> Result<Self, SourceError> {
        let unsupported = || SourceError { key: "format", problem: "is not supported in this version".into() };
        match &source.format {
            Format::Json => {}
            Format::Influx | Format::Csv => return Err(unsupported()),
            Format::Avro(_) => return Err(unsupported()),
        }
        let names = Names::new(source, fields);
        Ok(Self {
            json: json::Reader::default(),
            row: Row::new(names.len()),
            names,
            assembler: Assembler::new(source, fields)?,
        })
    }

    /// Calls `each` once, or once for each element if the record holds an array.
    pub fn decode(&mut self, record: Record<'_>, mut each: impl FnMut(Result<&Reading, Rejection>)) {
        match text(record.value) {
            Ok(text) => self.json.for_each_row(text, &mut self.names, &mut self.row, |row| {
                each(row.and_then(|(row, _)| self.assembler.assemble(row, record.key, record.timestamp)));
            }),
            Err(rejection) => each(Err(rejection)),
        }
    }

    /// The wanted fields, those of the node and the time among them, that no record has had so far.
    pub fn unseen_fields(&self) -> Vec<String> {
        self.names.names(self.row.never_filled())
    }

    /// The fields that have held something else where only a number is of use, with their counts so far.
    pub fn non_numbers(&self) -> impl Iterator<Item = &NonNumbers> {
        self.assembler.non_numbers()
    }

    /// The dotted names of all the fields in a record's value, safe to print. This is slow.
    pub fn list_fields(&self, value: &[u8]) -> Vec<String> {
        text(value).map(json::field_names).unwrap_or_default()
    }
}

fn text(value: &[u8]) -> Result<&str, Rejection> {
    if value.len() > RECORD_BYTES_MAX {
        let detail = format!("the record has {} bytes, and the limit is {} MiB", value.len(), RECORD_BYTES_MAX >> 20);
        return Err(Rejection::new(Reason::TooLarge, detail));
    }
    match str::from_utf8(value) {
        Ok(text) => Ok(text.strip_prefix('\u{feff}').unwrap_or(text)),
        Err(error) => {
            Err(Rejection::new(Reason::Malformed, format!("not JSON: byte {} is not UTF-8", error.valid_up_to() + 1)))
        }
    }
}
