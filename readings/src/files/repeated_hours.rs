//! Settles local times that come twice, when clocks go back, by the order of each node's rows.
//!
//! Only later rows can tell, so one reading of the input watches and the next applies what it found.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use isoline_language::{Nanos, SECOND};

use crate::time::Repeat;

/// Rows closer than this are one burst, such as a sample of several series, and their order says nothing.
const JITTER: Nanos = SECOND.times(60);

#[derive(Default)]
pub(super) struct RepeatedHours {
    nodes: HashMap<Box<str>, Node>,
    stretches: Vec<RowsInHour>,
    /// The rows with a repeated time are numbered through the whole input.
    repeated_rows: u64,
    /// Once it is known, the numbers of those that mean the second time.
    second: Option<HashSet<u64>>,
}

#[derive(Default)]
struct Node {
    /// The time of its last row, unless that is in the open stretch.
    last: Option<Nanos>,
    open_stretch: Option<usize>,
    /// How many of its steps go forward, less those that go back.
    direction: i64,
    rows_in_burst: usize,
}

/// Rows of one node that follow each other and lie in one repeated hour.
struct RowsInHour {
    node: Box<str>,
    /// Each one's number, and the first time that it can mean.
    rows: Vec<(u64, Nanos)>,
    /// How much later the second time is.
    length: Nanos,
    /// The times of the node's rows on either side.
    before: Option<Nanos>,
    after: Option<Nanos>,
    /// How many rows the burst before it has.
    rows_in_burst: usize,
}

impl RepeatedHours {
    /// Takes every row, in the order of the input, and says whether it means the second of two times.
    pub fn is_second(&mut self, node: &str, time: Nanos, repeat: Option<Repeat>) -> bool {
        self.repeated_rows += u64::from(repeat.is_some());
        match &self.second {
            Some(second) => repeat.is_some() && second.contains(&self.repeated_rows),
            None => {
                self.watch(node, time, repeat);
                false
            }
        }
    }

    fn watch(&mut self, name: &str, time: Nanos, repeat: Option<Repeat>) {
        let node = match self.nodes.get_mut(name) {
            Some(node) => node,
            None => self.nodes.entry(name.into()).or_default(),
        };
        if let Some(stretch) = node.open_stretch.map(|index| &mut self.stretches[index]) {
            if repeat.is_some() && time.distance(stretch.rows[0].1) < stretch.length {
                return stretch.rows.push((self.repeated_rows, time));
            }
            stretch.after = Some(time);
            (node.last, node.open_stretch, node.rows_in_burst) = (stretch.rows.last().map(|row| row.1), None, 0);
        }
        node.direction += node.last.map_or(0, |last| time.cmp(&last) as i64);
        if let Some(repeat) = repeat {
            node.open_stretch = Some(self.stretches.len());
            self.stretches.push(RowsInHour {
                node: name.into(),
                rows: vec![(self.repeated_rows, time)],
                length: repeat.length(),
                before: node.last,
                after: None,
                rows_in_burst: node.rows_in_burst,
            });
        } else {
            let is_same_burst = node.last.is_some_and(|last| is_one_burst(last, time));
            node.rows_in_burst = if is_same_burst { node.rows_in_burst + 1 } else { 1 };
            node.last = Some(time);
        }
    }

    /// Call this once the whole input has been read. If it must be read again, this gives what to read it with.
    pub fn settle(&mut self) -> Option<Self> {
        let mut second = HashSet::default();
        for mut stretch in self.stretches.drain(..) {
            let node = &self.nodes[&stretch.node];
            if stretch.runs_backwards().unwrap_or(node.direction < 0) {
                stretch.rows.reverse();
                (stretch.before, stretch.after) = (stretch.after, stretch.before);
            }
            if stretch.rows_in_burst == 0 {
                stretch.rows_in_burst = node.rows_in_burst;
            }
            second.extend(stretch.second_rows().into_iter().flatten().map(|index| stretch.rows[index].0));
        }
        (!second.is_empty()).then(|| Self { second: Some(second), ..Self::default() })
    }
}

impl RowsInHour {
    /// This is known if the rows on either side are on opposite sides in time too.
    fn runs_backwards(&self) -> Option<bool> {
        let is_later = |time: Option<Nanos>| Some(time? > self.rows[0].1);
        let (before, after) = (is_later(self.before)?, is_later(self.after)?);
        (before != after).then_some(before)
    }

    /// The rows must run forwards.
    fn second_rows(&self) -> Vec<Range<usize>> {
        let (count, time) = (self.rows.len(), |index: usize| self.rows[index].1);
        let step_back = |index: usize| time(index - 1) - time(index);
        // Rows may be a little out of order, so the clocks went back at the longest step back.
        if let Some(turn) = (1..count).max_by_key(|&index| step_back(index)).filter(|&index| step_back(index) >= JITTER)
        {
            return Vec::from_iter(Some(turn..count));
        }
        let since_before = self.before.map(|before| time(0) - before).filter(|&gap| gap >= Nanos::ZERO);
        let until_after =
            self.after.map(|after| after - time(count - 1) - self.length).filter(|&gap| gap >= Nanos::ZERO);

        // Hourly rows, and rows that were sorted by local time, have each burst twice with no step back.
        let mut start = 0;
        let bursts = self.rows.chunk_by(|a, b| is_one_burst(a.1, b.1)).map(|burst| {
            start += burst.len();
            start - burst.len()..start
        });
        let bursts: Vec<_> = bursts.collect();
        let is_hourly = since_before.max(until_after).is_some_and(|gap| gap > self.length / 2);
        let is_doubled = self.rows_in_burst > 0 && bursts.iter().all(|burst| burst.len() >= 2 * self.rows_in_burst);
        if is_doubled && (bursts.len() > 1 || (is_hourly && is_one_burst(time(0), time(count - 1)))) {
            return bursts.into_iter().map(|burst| burst.end - burst.len() / 2..burst.end).collect();
        }

        // The hour is there once. It is the second if the rows begin in it and go straight on.
        let goes_on = since_before.is_none() && until_after.is_some_and(|gap| gap <= self.length);
        Vec::from_iter(goes_on.then_some(0..count))
    }
}

fn is_one_burst(a: Nanos, b: Nanos) -> bool {
    a.distance(b) < JITTER
}
