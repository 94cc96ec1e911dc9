//! The clock that records' timestamps and tokens' lifetimes go by.

use std::time::{SystemTime, UNIX_EPOCH};

use isoline_language::Nanos;

pub fn wall_clock() -> Nanos {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(Nanos::ZERO, Nanos::of)
}
