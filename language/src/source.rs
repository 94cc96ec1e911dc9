//! Where the readings are and how to read them.

use crate::Nanos;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub topic: String,
    /// Fields joined with `/`. Empty means the record's key, or a file's name.
    pub node: Vec<String>,
    /// Fields joined with a space. Empty means the record's timestamp.
    pub time: Vec<String>,
    pub time_format: Option<String>,
    pub time_zone: Option<String>,
    /// The names of the columns of files that have no header.
    pub columns: Option<Vec<String>>,
    pub delimiter: Option<u8>,
    pub encoding: Option<String>,
    /// Spellings of "no value" beyond the usual ones.
    pub missing: Vec<String>,
    pub lateness: Nanos,
    pub idle_after: Nanos,
    pub lost_after: Nanos,
}
