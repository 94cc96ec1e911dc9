//! What `change` and `increase` make of two consecutive readings of a series.

use isoline_language::Nanos;

/// A step counts over a gap of up to this many windows.
pub const GAP_WINDOWS_MAX: i64 = 2;
/// A counter has restarted if it falls below this share of its previous value. Meters that round, and readings that
/// overtake each other, fall by less, and taking that for a restart would add the counter's whole value.
const RESTART_BELOW: f64 = 0.9;

pub fn has_restarted(before: f64, value: f64) -> bool {
    value < before && value < RESTART_BELOW * before
}

/// Over a gap that is longer than the window, only the window's share of the step counts.
pub fn step(before: f64, value: f64, gap: Nanos, window: Nanos, is_counter: bool) -> f64 {
    let whole = if is_counter && has_restarted(before, value) { value } else { value - before };
    match gap {
        _ if gap <= window => whole,
        _ if gap <= GAP_WINDOWS_MAX * window => whole * window.0 as f64 / gap.0 as f64,
        _ => 0.0,
    }
}
