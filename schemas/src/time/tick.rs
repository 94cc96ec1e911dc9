//! Ticks.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use super::nanos::Nanos;

/// One of the moments at which a monitor is evaluated. Tick `n` is `n` times its `every` after the Unix epoch.
///
/// A distance between ticks is a plain number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
#[serde(transparent)]
pub struct Tick(pub i64);

impl Tick {
    /// Earlier than any tick, with room for arithmetic.
    pub const BEGINNING: Tick = Tick(i64::MIN + (1 << 59));
    /// Later than any tick, with room for arithmetic.
    pub const NEVER: Tick = Tick(i64::MAX - (1 << 59));

    #[inline]
    pub fn at_or_after(time: Nanos, every: Nanos) -> Tick {
        Tick((time.0 - 1).div_euclid(every.0) + 1)
    }

    #[inline]
    pub fn at_or_before(time: Nanos, every: Nanos) -> Tick {
        Tick(time.0.div_euclid(every.0))
    }

    /// The tick that sees a last reading at `time`, if the tick's own time is later.
    pub fn cut_short(time: Nanos, every: Nanos) -> Option<Tick> {
        (time % every != Nanos::ZERO).then(|| Tick::at_or_after(time, every))
    }

    /// A tick beyond the range of times gives the nearest one.
    #[inline]
    pub fn time(self, every: Nanos) -> Nanos {
        every.saturating_mul(self.0)
    }
}

impl Add<i64> for Tick {
    type Output = Tick;

    #[inline]
    fn add(self, ticks: i64) -> Tick {
        Tick(self.0 + ticks)
    }
}

impl Sub<i64> for Tick {
    type Output = Tick;

    #[inline]
    fn sub(self, ticks: i64) -> Tick {
        Tick(self.0 - ticks)
    }
}

impl Sub for Tick {
    type Output = i64;

    #[inline]
    fn sub(self, earlier: Tick) -> i64 {
        self.0 - earlier.0
    }
}
