//! Times and durations as users see them.

use isoline_language::{Nanos, SECOND, format_duration};

/// RFC 3339, to the millisecond at most.
pub fn timestamp(time: Nanos) -> String {
    let time = jiff::Timestamp::from_millisecond(time.div_euclid(1_000_000));
    time.expect("every i64 of nanoseconds is in range").to_string()
}

/// Rounded up, and written as a monitor file would have it.
pub fn whole_seconds(millis: i64) -> String {
    format_duration((millis.saturating_add(999) / 1000).saturating_mul(SECOND))
}
