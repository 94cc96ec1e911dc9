//! What a coordinator says about itself, for `status`.

use serde::{Deserialize, Serialize};

use crate::{Counts, SiteId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Status {
    /// The coordinator's wall clock.
    pub time: i64,
    pub monitors: Vec<MonitorStatus>,
    pub sites: Vec<SiteStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct MonitorStatus {
    pub name: String,
    pub version: i64,
    /// `starting`, `ok`, `pending`, `firing`, `unknown` or `stalled`.
    pub state: String,
    /// Why it is starting, stalled or partial.
    pub detail: Option<String>,
    /// The time of the settled tick.
    pub settled: Option<i64>,
    /// The value when it was last found exactly, unless the monitor has groups.
    pub value: Option<f64>,
    pub firing_groups: i64,
    pub pending_groups: i64,
    /// The rest count from when this coordinator took over.
    pub ticks: i64,
    pub syncs: i64,
    pub messages: i64,
    /// One summary per site per tick.
    pub baseline: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct SiteStatus {
    pub topic: String,
    pub site: SiteId,
    /// The worker last heard from.
    pub owner: Option<String>,
    pub silent_ms: i64,
    pub lost: bool,
    pub counts: Counts,
}
