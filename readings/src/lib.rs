//! Turns records and files into readings. It knows nothing of Kafka clients or of monitors.
//!
//! Each format finds the wanted values in its input and puts them, as text, into a `Row`. One `Assembler` makes
//! readings of rows, so a value means the same in every format, in a file and on a topic.
//!
//! This crate is internal to isoline, and its interface may change in any version.

#![doc(hidden)]

mod assemble;
mod avro;
mod csv;
mod decoder;
mod files;
mod influx;
mod json;
mod names;
mod outside;
mod problem;
mod row;
mod schema_id;
mod series;
mod time;
mod wanted;

pub use decoder::{Decoder, Record};
pub use files::{Example, FileError, FileRecord, Files, SortedReadings, SortedRecords, Summary};
pub use outside::{OUTSIDE_EVENT_BYTES_MAX, parse_outside_event};
pub use problem::{NonNumbers, Reason, Rejection, SourceError};
pub use schema_id::SchemaId;

/// The longest record value. Kafka's own default limit is 1 MiB.
pub const RECORD_BYTES_MAX: usize = 16 << 20;

/// The longest row of a file or of a CSV record. Written as JSON, such a row still fits in a record.
pub const ROW_BYTES_MAX: usize = 1 << 20;

/// The most text, in fields that are in use, that the rows of an array may share from outside it.
const SHARED_BYTES_MAX: usize = 4 << 10;

/// How many objects and arrays may enclose a value.
pub const NESTING_MAX: usize = 64;

/// The longest Avro schema, with those that it refers to.
const SCHEMA_BYTES_MAX: usize = 1 << 20;

/// How many values an Avro record may hold: this many, and so many more for each of its bytes.
const AVRO_VALUES_FREE: usize = 10_000;
const AVRO_VALUES_PER_BYTE: usize = 16;

/// Counting the nodes of files stops here, so that its memory is bounded.
pub const NODES_COUNTED_MAX: usize = 10_000;
