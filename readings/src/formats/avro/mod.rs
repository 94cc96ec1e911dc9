//! Avro, in the framings that producers use.

mod as_text;
mod cursor;
mod framing;
mod listing;
mod rows;
mod scanner;
mod schema;
mod schema_id;
mod walk;

pub(crate) use scanner::AvroScanner;
pub use schema_id::SchemaId;
