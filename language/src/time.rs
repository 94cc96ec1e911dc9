//! The unit in which times are counted.

/// A length of time, or a moment since the Unix epoch, in nanoseconds.
pub type Nanos = i64;

pub const SECOND: Nanos = 1_000_000_000;

pub const MILLISECOND: Nanos = SECOND / 1000;
