//! Milliseconds.

use serde::{Deserialize, Serialize};

use super::nanos::{MILLISECOND, Nanos};

/// The unit of Kafka's timestamps, and of the lengths of time that other programs read. Logic works in [`Nanos`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
#[serde(transparent)]
pub struct Millis(pub i64);

impl Millis {
    /// Rounds towards zero.
    pub fn of(time: Nanos) -> Millis {
        Millis(time / MILLISECOND)
    }

    /// One beyond the range of nanoseconds gives the nearest that is in it.
    pub fn nanos(self) -> Nanos {
        MILLISECOND.saturating_mul(self.0)
    }
}
