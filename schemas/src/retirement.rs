//! What `retire` stores.

use serde::{Deserialize, Serialize};

use crate::Nanos;

/// A later retirement of the same node from the same monitors replaces this one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Retirement {
    /// The source topic. Each has a time of its own, so only its sites are told.
    pub topic: String,
    pub node: String,
    /// The node's readings up to this time are dropped.
    pub time: Nanos,
    /// Without it, every monitor of the topic is meant.
    pub monitor: Option<String>,
}

impl Retirement {
    /// No monitor's name has a `/`, so retirements and definitions can share a topic.
    pub const KEY_PREFIX: &str = "retired/";

    pub fn key(&self) -> String {
        format!("{}{}/{}/{}", Self::KEY_PREFIX, self.topic, self.monitor.as_deref().unwrap_or("*"), self.node)
    }
}
