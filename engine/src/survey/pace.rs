//! Finds senders that are slower than the window of a step.

use isoline_language::{Nanos, Reading, SECOND, format_duration};

use super::probe::{Sighting, sender};
use super::streams::Streams;
use super::wording::shown;

const GAPS_KEPT_MAX: usize = 32;

pub struct Pace {
    windows: Vec<Window>,

    gaps: Streams<Gaps>,
}

struct Window {
    monitor: String,
    length: Nanos,
}

#[derive(Default)]
struct Gaps {
    count: u64,
    /// Only for a sender that has had a long gap: its name, and those gaps for each window.
    long: Option<Box<(String, Vec<LongGaps>)>>,
}

#[derive(Clone, Default)]
struct LongGaps {
    count: u64,
    first: Vec<Nanos>,
}

impl Window {
    /// A sender that aims at the window's own length, and jitters, is not slow.
    fn is_outlasted_by(&self, gap: Nanos) -> bool {
        gap - self.length > self.length / 100
    }
}

impl LongGaps {
    fn add(&mut self, gap: Nanos) {
        self.count += 1;
        if self.first.len() < GAPS_KEPT_MAX {
            self.first.push(gap);
        }
    }

    /// The longest that is near the median, and so no outage. There must be one.
    fn usual(&self) -> Nanos {
        let mut gaps = self.first.clone();
        gaps.sort_unstable();
        let median = gaps[(gaps.len() - 1) / 2];
        gaps.into_iter().rfind(|&gap| gap - median <= median / 2).unwrap_or(median)
    }
}

impl Pace {
    pub fn new(windows: &[(String, Nanos)]) -> Self {
        let windows = windows.iter().map(|(monitor, length)| Window { monitor: monitor.clone(), length: *length });
        Self { windows: windows.collect(), gaps: Streams::default() }
    }

    #[inline]
    pub fn push(&mut self, sighting: Sighting, reading: &Reading) {
        let (previous, gaps) = self.gaps.advance(sighting, |_, _| {});
        let Some(gap) = previous.map(|previous| sighting.time - previous.time).filter(|&gap| gap > Nanos::ZERO) else {
            return;
        };
        gaps.count += 1;
        for (index, _) in self.windows.iter().enumerate().filter(|(_, window)| window.is_outlasted_by(gap)) {
            let new = || Box::new((shown(sender(reading)), vec![LongGaps::default(); self.windows.len()]));
            gaps.long.get_or_insert_with(new).1[index].add(gap);
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.windows.iter().enumerate().filter_map(|(index, Window { monitor, length })| {
            let slow = self.gaps.iter().filter_map(|(_, gaps)| {
                let (name, long) = gaps.long.as_deref()?;
                (2 * long[index].count > gaps.count).then(|| (long[index].usual(), name))
            });
            let slow: Vec<_> = slow.collect();
            let &(gap, name) = slow.iter().max()?;
            let senders = match slow.len() {
                1 => format!("`{name}` sends"),
                count => format!("{count} senders are slow, and `{name}` sends"),
            };
            let effect = if gap > length.saturating_mul(2) { "lost" } else { "scaled down to fit" };
            let (window, needed) = (format_duration(*length), format_duration(rounded_up(gap)));
            Some(format!(
                "in `{monitor}`, {senders} only every {needed}, which is slower than the window of {window}, so its \
                 steps are {effect}; window = \"{needed}\" would do"
            ))
        })
    }
}

/// To whole seconds, or from ten minutes on to whole minutes.
fn rounded_up(gap: Nanos) -> Nanos {
    let unit = if gap > 600 * SECOND { 60 * SECOND } else { SECOND };
    gap.saturating_add((-gap).rem_euclid(unit))
}
