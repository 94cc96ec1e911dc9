//! What `apply` stores.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Definition {
    pub name: String,
    /// Kept through changes. A monitor that is deleted and made again has another.
    pub incarnation: i64,
    /// Different for every change, and across incarnations. The first equals `incarnation`.
    pub version: i64,
    /// A monitor file that holds this monitor alone.
    pub text: String,
    /// No earlier tick is evaluated. Without it, evaluation starts at the earliest reading.
    pub start: Option<i64>,
    /// How the topic spells each name of a field that `apply` found there.
    #[serde(default)]
    pub spellings: BTreeMap<String, String>,
}
