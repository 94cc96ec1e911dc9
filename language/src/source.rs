//! Where the readings are and how to read them.

use crate::Nanos;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub topic: String,
    pub format: Format,
    /// The dotted path of the array, or the object, that holds the readings of a JSON or Avro record.
    pub rows: Option<String>,
    /// Fields joined with `/`. Empty means the record's key, or a file's name.
    pub node: Vec<String>,
    /// Fields joined with a space. Empty means the record's timestamp.
    pub time: Vec<String>,
    pub time_format: Option<String>,
    pub time_zone: Option<String>,
    /// The names of the columns of CSV records, and of files that have no header.
    pub columns: Option<Vec<String>>,
    pub delimiter: Option<u8>,
    pub encoding: Option<String>,
    /// Spellings of "no value" beyond the usual ones.
    pub missing: Vec<String>,
    pub lateness: Nanos,
    pub idle_after: Nanos,
    pub lost_after: Nanos,
}

/// How the values of a topic's records are encoded. Files are told apart by their content instead.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Json,
    /// InfluxDB's line protocol.
    Influx,
    /// Rows without a header. The source has `columns`.
    Csv,
    Avro(Framing),
}

/// What comes before an Avro datum. The text is the writer's schema: well-formed JSON, and not checked further.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Framing {
    /// A zero byte and the id of a schema in a registry.
    Confluent,
    /// `C3 01` and the schema's fingerprint.
    SingleObject(String),
    Bare(String),
}

impl Format {
    /// As `format` spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Influx => "influx",
            Self::Csv => "csv",
            Self::Avro(_) => "avro",
        }
    }
}
