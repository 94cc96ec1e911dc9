//! Decodes the records of a topic.

use std::collections::BTreeMap;

use isoline_language::{Fields, Format, Nanos, Reading, Source};

use crate::assemble::Assembler;
use crate::names::Names;
use crate::problem::{NonNumbers, Reason, Rejection, SourceError};
use crate::row::Row;
use crate::{RECORD_BYTES_MAX, SchemaId, avro, csv, influx, json};

/// A record that has a value. Tombstones are not for decoding.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
    pub timestamp: Option<Nanos>,
    /// The header in which Confluent's framing can name the schema.
    pub schema_header: Option<&'a [u8]>,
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
    Influx(influx::Reader),
    Csv(Box<csv::Reader>),
    Avro(Box<avro::Reader>),
}

impl Decoder {
    pub fn new(source: &Source, fields: &Fields) -> Result<Self, SourceError> {
        let mut names = Names::new(source, fields);
        let reader = match &source.format {
            Format::Json => Reader::Json(json::Reader::new(source)),
            Format::Influx => Reader::Influx(influx::Reader::new(source, fields)),
            Format::Csv => Reader::Csv(Box::new(csv::Reader::new(source, &mut names)?)),
            Format::Avro(framing) => Reader::Avro(Box::new(avro::Reader::new(source, framing, &mut names)?)),
        };
        Ok(Self { reader, row: Row::new(names.len()), names, assembler: Assembler::new(source, fields)? })
    }

    /// Calls `each` for each row of the record: an object, an element of an array, or a line.
    pub fn decode(&mut self, record: Record<'_>, mut each: impl FnMut(Result<&Reading, Rejection>)) {
        let Self { reader, names, row, assembler } = self;
        let mut deliver = |found: Result<&Row, Rejection>| {
            each(found.and_then(|row| assembler.assemble(row, record.key, record.timestamp)));
        };
        let outcome = match reader {
            Reader::Json(json) => text(record.value, "JSON").map(|text| {
                json.for_each_row(text, names, row, |found| deliver(found.map(|(row, _)| &*row)));
            }),
            Reader::Influx(influx) => text(record.value, "line protocol").map(|text| {
                influx.for_each_row(text, names, row, |found| deliver(found.map(|row| &*row)));
            }),
            Reader::Csv(csv) => text(record.value, "CSV").map(|text| csv.for_each_row(text, row, &mut deliver)),
            Reader::Avro(avro) => check_size(record.value).map(|()| {
                avro.for_each_row(record, names, row, |found| {
                    each(found.and_then(|(row, nanos)| match nanos {
                        Some(nanos) => assembler.assemble_at(row, record.key, nanos),
                        None => assembler.assemble(row, record.key, record.timestamp),
                    }));
                });
            }),
        };
        if let Err(rejection) = outcome {
            each(Err(rejection));
        }
    }

    /// Whether records name their schemas in a registry.
    pub fn uses_registry(&self) -> bool {
        matches!(&self.reader, Reader::Avro(avro) if avro.writers.uses_registry())
    }

    /// The schema to fetch and pass to `add_schema` before this record is decoded, if any.
    pub fn needed_schema(&self, record: Record<'_>) -> Option<SchemaId> {
        let Reader::Avro(avro) = &self.reader else { return None };
        avro.writers.needed(record)
    }

    /// Takes the texts of a schema's references and then its own, or `None` if the registry has no such schema.
    pub fn add_schema(&mut self, id: SchemaId, texts: Option<&[String]>) {
        if let Reader::Avro(avro) = &mut self.reader {
            avro.writers.add(id, texts);
        }
    }

    /// Makes the schemas that the registry lacked needed again, since it may have them by now.
    pub fn forget_absent_schemas(&mut self) {
        if let Reader::Avro(avro) = &mut self.reader {
            avro.writers.forget_absent();
        }
    }

    /// The wanted fields, those of the node and the time among them, that no record has had so far.
    pub fn unseen_fields(&self) -> Vec<String> {
        self.names.names(self.row.never_filled())
    }

    /// For each wanted name that the records have shown, the spelling to settle it to: its own, or else the first.
    pub fn spellings(&self) -> BTreeMap<String, String> {
        self.names.wanted().iter().filter_map(|it| Some((it.name.clone(), it.spelling()?.clone()))).collect()
    }

    /// One of the times so far, as it was written, if they are epoch numbers that land in the 1970s.
    pub fn early_time(&self) -> Option<&str> {
        self.assembler.early_time()
    }

    /// The fields that have held something else where only a number is of use, with their counts so far.
    pub fn non_numbers(&self) -> impl Iterator<Item = &NonNumbers> {
        self.assembler.non_numbers()
    }

    /// The dotted names of all the fields in a record's value, safe to print. This is slow.
    pub fn list_fields(&mut self, record: Record<'_>) -> Vec<String> {
        let text = text(record.value, "text").unwrap_or_default();
        match &mut self.reader {
            Reader::Json(json) => json.field_names(text),
            Reader::Influx(_) => influx::field_names(text),
            Reader::Csv(csv) => csv.field_names(),
            Reader::Avro(avro) => check_size(record.value).map(|()| avro.field_names(record)).unwrap_or_default(),
        }
    }
}

fn check_size(value: &[u8]) -> Result<(), Rejection> {
    if value.len() > RECORD_BYTES_MAX {
        let detail = format!("the record has {} bytes, and the limit is {} MiB", value.len(), RECORD_BYTES_MAX >> 20);
        return Err(Rejection::new(Reason::TooLarge, detail));
    }
    Ok(())
}

fn text<'a>(value: &'a [u8], format: &str) -> Result<&'a str, Rejection> {
    check_size(value)?;
    match str::from_utf8(value) {
        Ok(text) if text.trim_ascii().is_empty() => Err(Rejection::new(Reason::Malformed, "the record is empty")),
        Ok(text) => Ok(text.strip_prefix('\u{feff}').unwrap_or(text)),
        Err(error) => Err(Rejection::new(
            Reason::Malformed,
            format!("not {format}: byte {} is not UTF-8", error.valid_up_to() + 1),
        )),
    }
}
