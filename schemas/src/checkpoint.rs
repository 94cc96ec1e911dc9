//! The manifest of a checkpoint, which is written after its parts.

use serde::{Deserialize, Serialize};

use crate::Millis;

/// The parts hold each reader's snapshot in turn, as a record compressed with gzip.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Checkpoint {
    pub readers: Vec<SavedReader>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct SavedReader {
    pub bookmark: Bookmark,
    /// How many parts its snapshot takes.
    pub parts: i32,
}

/// A place in a partition of a source topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Bookmark {
    /// The offset of the next record. Without one, the partition no longer holds the records that were read.
    pub next: Option<i64>,
    /// The last record read, by which a topic that was deleted and made again is told from the old one.
    pub last: Option<RecordIdentity>,
}

/// What tells a record from another at the same offset. Stored checkpoints know it by its Avro name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
#[cfg_attr(test, avro_schema(name = Landmark))]
#[serde(rename = "Landmark")]
pub struct RecordIdentity {
    pub offset: i64,
    pub timestamp_ms: Option<Millis>,
}
