//! Decodes the records of a topic.

use isoline_language::{Fields, Format, Nanos, Reading, Source};

use crate::assemble::Assembler;
use crate::names::Names;
use crate::problem::{NonNumbers, Reason, Rejection, SourceError};
use crate::row::Row;
use crate::{RECORD_BYTES_MAX, csv, influx, json};

/// A record that has a value. Tombstones are not for decoding.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
    pub timestamp: Option<Nanos>,
}

/// Decodes the node, the time and the fields in use, and reuses its buffers. Make a new one when the fields change.
pub struct Decoder {
    reader: Reader,
    names: Names,
    row: Row,
    assembler: Assembler,
}

enum Reader {
    Json(json::Reader),
    Influx,
    Csv(Box<csv::Reader>),
}

impl Decoder {
    pub fn new(source: &Source, fields: &Fields) -> Result<Self, SourceError> {
        let mut names = Names::new(source, fields);
        let reader = match &source.format {
            Format::Json => Reader::Json(json::Reader::new(source)),
            Format::Influx => Reader::Influx,
            Format::Csv => Reader::Csv(Box::new(csv::Reader::new(source, &mut names)?)),
            Format::Avro(_) => {
                return Err(SourceError { key: "format", problem: "is not supported in this version".into() });
            }
        };
        Ok(Self { reader, row: Row::new(names.len()), names, assembler: Assembler::new(source, fields)? })
    }

    /// Calls `each` for each row of the record: an object, an element of an array, or a line.
    pub fn decode(&mut self, record: Record<'_>, mut each: impl FnMut(Result<&Reading, Rejection>)) {
        let Self { reader, names, row, assembler } = self;
        let mut deliver = |found: Result<(&Row, Option<Nanos>), Rejection>| {
            each(found.and_then(|(row, time)| assembler.assemble(row, record.key, time.or(record.timestamp))));
        };
        let outcome = match reader {
            Reader::Json(json) => text(record.value, "JSON").map(|text| {
                json.for_each_row(text, names, row, |found| deliver(found.map(|(row, _)| (&*row, None))));
            }),
            Reader::Influx => {
                text(record.value, "line protocol").map(|text| influx::for_each_row(text, names, row, &mut deliver))
            }
            Reader::Csv(csv) => text(record.value, "CSV")
                .map(|text| csv.for_each_row(text, row, |found| deliver(found.map(|row| (row, None))))),
        };
        if let Err(rejection) = outcome {
            deliver(Err(rejection));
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
        let text = text(value, "text").unwrap_or_default();
        match &self.reader {
            Reader::Json(json) => json.field_names(text),
            Reader::Influx => influx::field_names(text),
            Reader::Csv(csv) => csv.field_names(),
        }
    }
}

fn text<'a>(value: &'a [u8], format: &str) -> Result<&'a str, Rejection> {
    if value.len() > RECORD_BYTES_MAX {
        let detail = format!("the record has {} bytes, and the limit is {} MiB", value.len(), RECORD_BYTES_MAX >> 20);
        return Err(Rejection::new(Reason::TooLarge, detail));
    }
    match str::from_utf8(value) {
        Ok(text) if text.trim_ascii().is_empty() => Err(Rejection::new(Reason::Malformed, "the record is empty")),
        Ok(text) => Ok(text.strip_prefix('\u{feff}').unwrap_or(text)),
        Err(error) => Err(Rejection::new(
            Reason::Malformed,
            format!("not {format}: byte {} is not UTF-8", error.valid_up_to() + 1),
        )),
    }
}
