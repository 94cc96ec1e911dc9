//! Which site, run and round a message belongs to.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct SiteId {
    pub location: String,
    pub partition: i32,
}

/// A stretch of a monitor's life with one coordinator and one set of sites. A site may change its owner within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Round {
    /// Higher for each coordinator that takes over.
    pub term: i64,
    pub number: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Member {
    pub site: SiteId,
    pub run: i64,
}
