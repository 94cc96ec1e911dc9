//! A monitor's exact values through a backtest, thinned to what a plot can show.

use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_engine::protocol::coordinator::insight::Sample;
use isoline_language::{Monitor, Nanos};
use isoline_schemas::Point;

/// More than a plot has pixels across.
const COLUMNS: i64 = 2_000;
/// With more points than this in all groups together, columns grow wider.
const POINTS_MAX: usize = 2_000_000;

/// Each value holds until the next. Of each column it keeps the first, the last, the lowest and the highest, which
/// draw the same line as all of them would.
#[derive(Debug, Default)]
pub struct Trace {
    groups: BTreeMap<Arc<str>, Vec<Sample>>,
    first_time: Option<Nanos>,
    count: usize,
    count_after_thinning: usize,
}

impl Trace {
    /// Samples must come in order of time.
    pub fn push(&mut self, group: &Arc<str>, sample: Sample) {
        let bits = |sample: &Sample| [sample.value, sample.threshold].map(f64::to_bits);
        let samples = self.groups.entry(group.clone()).or_default();
        if samples.last().is_none_or(|last| bits(last) != bits(&sample)) {
            samples.push(sample);
            self.count += 1;
        }
        let first_time = *self.first_time.get_or_insert(sample.time);
        if self.count > 2 * self.count_after_thinning.max(4 * COLUMNS as usize) {
            self.thin(sample.time.saturating_sub(first_time));
        }
    }

    /// Each group's points, in order of time.
    pub fn into_groups(mut self, monitor: &Monitor) -> Vec<Vec<Point>> {
        let last_time = self.groups.values().filter_map(|samples| Some(samples.last()?.time)).max();
        self.thin(last_time.zip(self.first_time).map_or(Nanos::ZERO, |(last, first)| last.saturating_sub(first)));
        let points = |(key, samples): (Arc<str>, Vec<Sample>)| {
            samples.into_iter().map(|sample| sample.to_point(monitor, &key)).collect()
        };
        self.groups.into_iter().map(points).collect()
    }

    /// Widths are powers of two, so a later column is made of whole earlier ones.
    fn thin(&mut self, span: Nanos) {
        for shift in (span.0 / COLUMNS).max(1).ilog2()..i64::BITS {
            for samples in self.groups.values_mut() {
                *samples = samples.chunk_by(|a, b| a.time.0 >> shift == b.time.0 >> shift).flat_map(outline).collect();
            }
            self.count = self.groups.values().map(Vec::len).sum();
            if self.count <= POINTS_MAX {
                break;
            }
        }
        self.count_after_thinning = self.count;
    }
}

fn outline(column: &[Sample]) -> Vec<Sample> {
    let defined = || (0..column.len()).filter(|&index| !column[index].value.is_nan());
    let by_value = |&a: &usize, &b: &usize| column[a].value.total_cmp(&column[b].value);
    let extremes = defined().min_by(by_value).into_iter().chain(defined().max_by(by_value));
    let mut kept: Vec<usize> = extremes.chain([0, column.len() - 1]).collect();
    kept.sort_unstable();
    kept.dedup();
    kept.into_iter().map(|index| column[index]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_trace_is_thinned_and_keeps_its_spikes() {
        let (mut trace, group) = (Trace::default(), Arc::from(""));
        for time in 0..500_000 {
            let value = match time {
                123_457 => 99.0,
                400_001 => -99.0,
                _ => (time % 7) as f64,
            };
            trace.push(&group, Sample { time: Nanos(time), value, threshold: 5.0 });
        }
        let samples = &trace.groups[&group];
        let spikes: Vec<_> = samples.iter().filter(|it| it.value.abs() > 7.0).map(|it| it.time).collect();
        assert_eq!(spikes, [123_457, 400_001].map(Nanos));
        assert!(samples.len() <= 16 * COLUMNS as usize && samples.is_sorted_by_key(|it| it.time));
    }
}
