//! From the coordinator to every worker.

use serde::{Deserialize, Serialize};

use crate::{SiteId, Summary};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Downlink {
    pub directives: Vec<Directive>,
    pub progress: Vec<Progress>,
}

/// A stretch of a monitor's life with one coordinator and fixed sites. Every recovery opens a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Round {
    /// Higher for each coordinator that takes over.
    pub term: i64,
    pub number: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Directive {
    pub monitor: String,
    pub version: i64,
    pub round: Round,
    /// Counts the round's directives from 1, so that a repeat or a gap is noticed.
    pub serial: i64,
    /// Exactly one of these two is present.
    pub opening: Option<Opening>,
    pub instruction: Option<Instruction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Opening {
    pub members: Vec<Member>,
    /// The first tick of the fleet's history.
    pub history: i64,
    pub from: i64,
    /// The last tick of the round, if an `ago` comes into reach after it.
    pub until: Option<i64>,
    /// The last serial of the instructions that resume groups from the previous round.
    pub resumed_by: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Member {
    pub site: SiteId,
    pub run: i64,
}

/// What to do about one group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Instruction {
    pub group: String,
    /// The fleet's summary was found exactly at the tick before `from`, and later reports are void.
    pub exact: bool,
    /// The first tick to which `estimate` applies. Without it, the group's estimate stays as it is.
    pub from: Option<i64>,
    /// Without one, sites report every change.
    pub estimate: Option<Estimate>,
    /// The group is empty, and goes back to needing no instruction.
    pub forget: bool,
    /// The tick for which every site must report.
    pub ask: Option<i64>,
    /// Whether the group is firing, which decides the verdict that a zone must keep.
    pub firing: bool,
    /// The latest value of a `track` monitor.
    pub tracked: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Estimate {
    /// The fleet's sums.
    pub summary: Summary,
    /// The value of each set, extreme or quantile.
    pub merged_values: Vec<f64>,
    /// Each member's share, in 65,536ths. The coordinator has the rest.
    pub shares: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Progress {
    pub monitor: String,
    pub version: i64,
    pub round: Option<Round>,
    /// The last directive sent in that round.
    pub serial: i64,
    /// The first tick of the fleet's history.
    pub history: Option<i64>,
    /// Every event up to this tick is stored.
    pub settled: Option<i64>,
    pub fleet_time: Option<i64>,
}
