//! One node's readings in one window.

use isoline_language::Nanos;

use super::partial::{Layout, Partial};
use super::spec::Measure;
use super::totals::Totals;
use crate::time::{BEGINNING, NEVER, Tick, tick_at_or_after};

/// How far back a keyed reading looks for a bucket with its key.
const KEY_SEARCH_MAX: usize = 32;

/// How a window treats each of its series.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub layout: Layout,
    pub every: Nanos,
    pub window: Option<Nanos>,
    pub last: Option<usize>,
}

/// Buckets of readings that enter and leave the window together, oldest first.
///
/// The window's total is never reduced by subtraction, which would leave traces of what has gone. Instead each
/// bucket in `head..folded` holds the total from itself up to `folded`, and the total of `folded..entered` is kept
/// beside them. Buckets from `entered` on wait for their tick.
#[derive(Clone, Debug)]
pub struct Series {
    /// The time of each bucket's first reading.
    pub times: Vec<Nanos>,
    /// The total of `folded..entered`, and then a partial for each bucket.
    pub numbers: Vec<f64>,
    pub head: usize,
    pub folded: usize,
    pub entered: usize,
    /// The time and value of the newest reading in the window, for steps.
    pub previous: Option<(Nanos, f64)>,
    /// Readings in the window by bin or bucket, in order.
    keys: Vec<(i64, f64)>,
    /// The next tick at which the series changes.
    pub due: Tick,
}

impl Shape {
    /// Readings after the returned time, and up to `time`, enter and leave the window at the same ticks.
    fn bucket_start(&self, time: Nanos) -> Nanos {
        let tick_before = |time: Nanos| (tick_at_or_after(time, self.every) - 1) * self.every;
        match self.window {
            Some(window) if window % self.every != 0 => tick_before(time).max(tick_before(time + window) - window),
            _ => tick_before(time),
        }
    }
}

impl Series {
    pub fn new(shape: &Shape) -> Self {
        let mut numbers = Vec::with_capacity(2 * shape.layout.stride);
        numbers.resize(shape.layout.stride, 0.0);
        let times = Vec::with_capacity(1);
        Self { times, numbers, head: 0, folded: 0, entered: 0, previous: None, keys: Vec::new(), due: NEVER }
    }

    pub fn is_empty(&self) -> bool {
        self.head == self.times.len()
    }

    pub fn held_times(&self) -> &[Nanos] {
        &self.times[self.head..]
    }

    pub fn is_live(&self) -> bool {
        self.head < self.entered
    }

    /// Adds a reading, which will enter the window at its tick. No bucket spans `cut`, the time of a deletion to come.
    pub fn insert(&mut self, shape: &Shape, time: Nanos, partial: &Partial, cut: Nanos) {
        let waiting = &self.times[self.entered..];
        let index = self.entered
            + if waiting.last() <= Some(&time) { waiting.len() } else { waiting.partition_point(|&t| t <= time) };
        let stride = shape.layout.stride;
        if index > self.entered && !matches!(shape.layout.measure, Measure::Steps { .. }) {
            let start = shape.bucket_start(time).max(if cut < time { cut } else { BEGINNING });
            match shape.last {
                None if self.merge_backwards(shape, self.entered..index, start, partial) => return,
                Some(1) if self.times[index - 1] > start => {
                    self.times[index - 1] = time;
                    return self.bucket_mut(index - 1, stride).copy_from_slice(&partial[..stride]);
                }
                _ => {}
            }
        }
        self.times.insert(index, time);
        self.numbers.extend_from_slice(&partial[..stride]);
        self.numbers[(index + 1) * stride..].rotate_right(stride);
    }

    /// Merges `partial` into the newest bucket among `buckets` that began after `start` and has its key.
    fn merge_backwards(
        &mut self,
        shape: &Shape,
        buckets: std::ops::Range<usize>,
        start: Nanos,
        partial: &Partial,
    ) -> bool {
        let layout = shape.layout;
        for index in buckets.rev().take(KEY_SEARCH_MAX) {
            if self.times[index] <= start {
                break;
            }
            let bucket = self.bucket_mut(index, layout.stride);
            if layout.is_keyed() {
                if bucket[1] != partial[1] {
                    continue;
                }
                bucket[2] += partial[2];
            }
            layout.merge(bucket, partial);
            return true;
        }
        false
    }

    /// Brings the series, and its part of `totals`, to `tick`. Readings up to `cut` are deleted.
    pub fn advance(&mut self, shape: &Shape, tick: Tick, cut: Nanos, totals: &mut Totals) {
        let now = tick * shape.every;
        self.contribute(shape.layout, -1.0, totals);
        self.enter(shape, now, cut, totals);
        let expired = shape.window.map_or(BEGINNING, |window| now - window).max(cut);
        let last = shape.last.unwrap_or(usize::MAX);
        while self.is_live() && (self.times[self.head] <= expired || self.entered - self.head > last) {
            self.evict(shape.layout, totals);
        }
        self.previous.take_if(|&mut (time, _)| time <= cut);
        self.contribute(shape.layout, 1.0, totals);
        self.compact(shape.layout.stride);
    }

    pub fn next_change(&self, shape: &Shape) -> Tick {
        let entry = self.times.get(self.entered).copied();
        let exit = shape.window.filter(|_| self.is_live()).map(|window| self.times[self.head] + window);
        entry.into_iter().chain(exit).min().map_or(NEVER, |time| tick_at_or_after(time, shape.every))
    }

    /// Adds a restored series to its group's totals.
    pub fn recount(&mut self, layout: Layout, totals: &mut Totals) {
        for index in self.head..self.entered {
            self.count_key(layout, &self.bucket(index, layout.stride), 1.0, totals);
        }
        self.contribute(layout, 1.0, totals);
    }

    fn enter(&mut self, shape: &Shape, now: Nanos, cut: Nanos, totals: &mut Totals) {
        let (layout, stride) = (shape.layout, shape.layout.stride);
        let (first, mut waiting) = (self.entered, self.entered);
        while let Some(time) = self.times.get(waiting).copied().filter(|&time| time <= now) {
            let mut partial = self.bucket(waiting, stride);
            waiting += 1;
            if let Measure::Steps { counter } = layout.measure {
                partial[1] = self.step_to(time, partial[1], counter, shape.window, cut);
            }
            self.count_key(layout, &partial, 1.0, totals);
            if self.is_live() && time < self.times[self.entered - 1] {
                self.enter_late(layout, time, partial);
                continue;
            }
            layout.merge(&mut self.numbers[..stride], &partial);
            // Steps, and readings that came out of order, have waited in buckets of their own.
            let joinable = first.max(self.folded)..self.entered;
            let joined = !joinable.is_empty() && shape.last.is_none() && cut == BEGINNING;
            if !(joined && self.merge_backwards(shape, joinable, shape.bucket_start(time), &partial)) {
                self.times[self.entered] = time;
                self.bucket_mut(self.entered, stride).copy_from_slice(&partial[..stride]);
                self.entered += 1;
            }
        }
        if self.entered < waiting {
            self.times.drain(self.entered..waiting);
            self.numbers.drain((self.entered + 1) * stride..(waiting + 1) * stride);
        }
    }

    /// Puts a reading whose tick had closed in its place, so that it leaves the window on time.
    fn enter_late(&mut self, layout: Layout, time: Nanos, mut partial: Partial) {
        let stride = layout.stride;
        let place = self.head + self.times[self.head..self.entered].partition_point(|&other| other <= time);
        if place < self.folded {
            for earlier in self.head..place {
                layout.merge(self.bucket_mut(earlier, stride), &partial);
            }
            layout.merge(&mut partial, &self.bucket(place, stride));
            self.folded += 1;
        } else {
            layout.merge(&mut self.numbers[..stride], &partial);
        }
        self.times.copy_within(place..self.entered, place + 1);
        self.numbers.copy_within((place + 1) * stride..(self.entered + 1) * stride, (place + 2) * stride);
        self.times[place] = time;
        self.bucket_mut(place, stride).copy_from_slice(&partial[..stride]);
        self.entered += 1;
    }

    fn step_to(&mut self, time: Nanos, value: f64, counter: bool, window: Option<Nanos>, cut: Nanos) -> f64 {
        // The step over a late reading has been counted already, and it must not look like a reset.
        if self.previous.is_some_and(|(previous, _)| previous > time) {
            return 0.0;
        }
        match self.previous.replace((time, value)) {
            Some((then, _)) if then <= cut || window.is_some_and(|window| time - then > window) => 0.0,
            Some((_, before)) if counter && value < before => value,
            Some((_, before)) => value - before,
            None => 0.0,
        }
    }

    fn evict(&mut self, layout: Layout, totals: &mut Totals) {
        let stride = layout.stride;
        if self.head == self.folded {
            for index in (self.head + 1..self.entered).rev() {
                let (earlier, later) = self.numbers[index * stride..].split_at_mut(stride);
                layout.merge(earlier, later);
            }
            self.numbers[..stride].fill(0.0);
            self.folded = self.entered;
        }
        if layout.is_keyed() {
            self.count_key(layout, &self.bucket(self.head, stride), -1.0, totals);
        }
        self.head += 1;
    }

    fn contribute(&self, layout: Layout, sign: f64, totals: &mut Totals) {
        let mut total =
            if self.head < self.folded { self.bucket(self.head, layout.stride) } else { Partial::default() };
        layout.merge(&mut total, &self.numbers);
        layout.contribute(&total, &self.keys, sign, totals);
    }

    fn count_key(&mut self, layout: Layout, bucket: &Partial, sign: f64, totals: &mut Totals) {
        let (key, readings) = (bucket[1] as i64, sign * bucket[2]);
        if layout.measure == Measure::Distinct {
            totals.count_value(key, readings);
        } else if layout.is_keyed() {
            match self.keys.binary_search_by_key(&key, |&(key, _)| key) {
                Ok(index) if self.keys[index].1 == -readings => drop(self.keys.remove(index)),
                Ok(index) => self.keys[index].1 += readings,
                Err(index) => self.keys.insert(index, (key, readings)),
            }
        }
    }

    /// Frees what has left the window, once that is enough to be worth moving the rest.
    fn compact(&mut self, stride: usize) {
        if self.head == 0 || 16 * self.head < self.times.len() {
            return;
        }
        self.times.drain(..self.head);
        self.numbers.drain(stride..(self.head + 1) * stride);
        self.folded -= self.head;
        self.entered -= self.head;
        self.head = 0;
        if self.times.capacity() > 4 * (self.times.len() + 4) {
            self.times.shrink_to_fit();
            self.numbers.shrink_to_fit();
        }
    }

    fn bucket(&self, index: usize, stride: usize) -> Partial {
        let mut partial = Partial::default();
        partial[..stride].copy_from_slice(&self.numbers[(index + 1) * stride..][..stride]);
        partial
    }

    fn bucket_mut(&mut self, index: usize, stride: usize) -> &mut [f64] {
        &mut self.numbers[(index + 1) * stride..][..stride]
    }
}
