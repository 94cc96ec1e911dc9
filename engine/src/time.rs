//! Ticks: the multiples of a monitor's `every` since the Unix epoch.

pub use isoline_language::MILLISECOND;
use isoline_language::Nanos;

pub type Tick = i64;

/// Earlier than any tick or time, with room for arithmetic.
pub const BEGINNING: i64 = i64::MIN + (1 << 59);
/// Later than any tick or time, with room for arithmetic.
pub const NEVER: i64 = i64::MAX - (1 << 59);

pub fn tick_at_or_after(time: Nanos, every: Nanos) -> Tick {
    (time - 1).div_euclid(every) + 1
}

/// The tick that sees a last reading at `time`, if the tick's own time is later.
pub fn tick_cut_short(time: Nanos, every: Nanos) -> Option<Tick> {
    (time % every != 0).then(|| tick_at_or_after(time, every))
}

pub fn tick_at_or_before(time: Nanos, every: Nanos) -> Tick {
    time.div_euclid(every)
}
