//! A group's totals at one tick.

use isoline_schemas::Tick;

use crate::store::exact::Exact;

/// A group's totals from `tick` until its next entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub tick: Tick,
    pub sums: Box<[Exact]>,
    /// The number of distinct values, the extreme, or the bits that a quantile's buckets drop.
    pub level: Option<f64>,
    /// The distinct values that came (1) or went (-1) at this tick, or the weight of every quantile bucket.
    pub keys: Box<[(i64, f64)]>,
}

impl Entry {
    pub fn is_empty(&self) -> bool {
        self.sums.iter().all(Exact::is_zero)
    }

    /// Roughly the memory that it takes in a log, whose index adds a tick, a group and a size.
    pub fn bytes(&self) -> u64 {
        (size_of::<Self>() + 3 * size_of::<u64>() + size_of_val(&*self.sums) + size_of_val(&*self.keys)) as u64
    }
}
