//! One node's readings in one window.

use std::ops::Range;

use isoline_language::Nanos;
use isoline_schemas::SavedSeries;
use prefetch_index::prefetch_index;

use super::buckets::Buckets;
use super::partial::{Layout, Partial};
use super::spec::Measure;
use super::totals::Totals;
use crate::time::{BEGINNING, NEVER, Tick, tick_at_or_after};

/// How far back a keyed reading looks for a bucket with its key.
const KEY_SEARCH_MAX: usize = 32;
/// Up to this many readings take less room apart than merged.
const APART_MAX: usize = 3;
/// Longer blocks save memory, and cost a longer sum at each tick.
const BLOCK: usize = 8;

/// Places in `Series::sums`.
const TOTAL: usize = 0;
const UNFOLDED: usize = 1;
const FIRST_BLOCK: usize = 2;

/// How a window treats each of its series.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub layout: Layout,
    pub every: Nanos,
    pub window: Option<Nanos>,
    pub last: Option<usize>,
}

/// Buckets of readings that enter and leave the window together, oldest first. Those from `entered` on wait for
/// their tick.
///
/// The window's total is never reduced by subtraction, which would leave traces of what has gone. It is made afresh
/// of three parts: the few oldest buckets, the whole blocks of buckets from there up to `folded`, and the rest.
#[derive(Clone, Debug)]
pub struct Series {
    buckets: Buckets,
    /// Partials: the window's total, that of `folded..entered`, and those of the last 1, 2, … blocks before `folded`.
    sums: Vec<f64>,
    folded: usize,
    entered: usize,
    extras: Option<Box<Extras>>,
    /// The next tick at which the series changes.
    pub due: Tick,
}

/// What only some measures need.
#[derive(Clone, Debug, Default)]
struct Extras {
    /// The time and value of the newest reading in the window, for steps.
    previous: Option<(Nanos, f64)>,
    /// Readings in the window by bin or bucket, in order.
    keys: Vec<(i64, f64)>,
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
        let sums = vec![0.0; FIRST_BLOCK * shape.layout.stride];
        Self { buckets: Buckets::default(), sums, folded: 0, entered: 0, extras: None, due: NEVER }
    }

    /// The group and the node are left for the caller.
    pub fn save(&self, layout: Layout) -> SavedSeries {
        let steps = self.times(layout).zip([0].into_iter().chain(self.times(layout)));
        let previous = self.extras.as_ref().and_then(|extras| extras.previous);
        SavedSeries {
            time_steps: steps.map(|(time, before)| time.wrapping_sub(before)).collect(),
            numbers: self.sum(layout, UNFOLDED).iter().copied().chain(self.buckets.numbers(layout)).collect(),
            folded: self.folded as i32,
            entered: self.entered as i32,
            previous_time: previous.map(|(time, _)| time),
            previous_value: previous.map_or(0.0, |(_, value)| value),
            ..SavedSeries::default()
        }
    }

    /// Adds the series to its group's totals. `None` if it was not saved from one of this shape.
    pub fn restore(shape: &Shape, saved: &SavedSeries, totals: &mut Totals) -> Option<Self> {
        let layout = shape.layout;
        let running = |time: &mut i64, step: &i64| {
            *time = time.wrapping_add(*step);
            Some(*time)
        };
        let times: Vec<Nanos> = saved.time_steps.iter().scan(0, running).collect();
        let (unfolded, numbers) = saved.numbers.split_at_checked(layout.stride)?;
        let (folded, entered) = (saved.folded.try_into().ok()?, saved.entered.try_into().ok()?);
        if folded > entered || entered > times.len() {
            return None;
        }
        let mut series = Self { buckets: Buckets::restore(layout, &times, numbers)?, entered, ..Self::new(shape) };
        series.fold(layout, folded);
        series.sum_mut(layout, UNFOLDED).copy_from_slice(unfolded);
        if let Some(time) = saved.previous_time {
            series.extras.get_or_insert_default().previous = Some((time, saved.previous_value));
        }
        (0..entered).for_each(|index| series.count_key(layout, &series.buckets.get(layout, index), 1.0, totals));
        series.add_up(layout);
        series.contribute(layout, 1.0, totals);
        Some(series)
    }

    pub fn is_empty(&self) -> bool {
        self.buckets.len() == 0
    }

    pub fn is_live(&self) -> bool {
        self.entered > 0
    }

    /// Whether both have readings that enter and leave at the same ticks, however these are merged.
    pub fn is_like(&self, other: &Self, shape: &Shape) -> bool {
        let spans = |series: &Self| {
            let mut starts: Vec<Nanos> = series.times(shape.layout).map(|time| shape.bucket_start(time)).collect();
            if shape.last.is_none() {
                starts.dedup();
            }
            (starts, series.sum(shape.layout, TOTAL)[0])
        };
        spans(self) == spans(other)
    }

    /// Starts to load the memory that `insert` will need.
    #[inline(always)]
    pub fn prepare_insert(&self, layout: Layout) {
        self.buckets.prefetch(layout, self.buckets.len().saturating_sub(APART_MAX));
        self.buckets.prefetch(layout, self.buckets.len());
    }

    /// Starts to load the memory that `advance` will need.
    #[inline(always)]
    pub fn prepare_advance(&self, layout: Layout) {
        for index in [0, BLOCK / 4, BLOCK / 2, BLOCK - 1, self.entered.saturating_sub(1), self.entered + 1] {
            self.buckets.prefetch(layout, index);
        }
        let block = UNFOLDED + self.folded / BLOCK;
        for place in [TOTAL, UNFOLDED, FIRST_BLOCK, block, block + 1] {
            prefetch_index(&self.sums, (place * layout.stride).saturating_sub(1));
        }
    }

    /// Adds a reading, which will enter the window at its tick. No bucket spans `cut`, the time of a deletion to come.
    #[inline(always)]
    pub fn insert(&mut self, shape: &Shape, time: Nanos, partial: &Partial, cut: Nanos) {
        let (layout, mut index) = (shape.layout, self.buckets.len());
        if index > self.entered && self.buckets.time(layout, index - 1) > time {
            index = self.buckets.first_after(layout, self.entered..index, time);
        }
        if index > self.entered && !matches!(layout.measure, Measure::Steps { .. }) {
            let start = || shape.bucket_start(time).max(if cut < time { cut } else { BEGINNING });
            let waiting = self.entered..index;
            match shape.last {
                None if self.may_merge(shape, &waiting, time) && self.merge(layout, waiting, start(), partial) => {
                    return;
                }
                Some(1) if self.buckets.time(layout, index - 1) > start() => {
                    return self.buckets.set(layout, index - 1, time, partial);
                }
                _ => {}
            }
        }
        self.buckets.insert(layout, index, time, partial);
    }

    /// Brings the series to `tick`, and deletes the readings up to `cut`. It must be out of `totals` meanwhile.
    #[inline(always)]
    pub fn advance(&mut self, shape: &Shape, tick: Tick, cut: Nanos, totals: &mut Totals) {
        let (layout, now) = (shape.layout, tick * shape.every);
        self.enter(shape, now, cut, totals);
        let expired = shape.window.map_or(BEGINNING, |window| now - window).max(cut);
        let last = shape.last.unwrap_or(usize::MAX);
        while self.is_live() && (self.buckets.time(layout, 0) <= expired || self.entered > last) {
            self.evict(layout, totals);
        }
        if let Some(extras) = &mut self.extras {
            extras.previous.take_if(|&mut (time, _)| time <= cut);
        }
        self.add_up(layout);
        self.buckets.release_room(layout);
    }

    /// The first tick after `closed` at which the series changes.
    #[inline(always)]
    pub fn next_change(&self, shape: &Shape, closed: Tick) -> Tick {
        let time_of = |index| self.buckets.time(shape.layout, index);
        let entry = (self.entered < self.buckets.len()).then(|| time_of(self.entered));
        let exit = shape.window.filter(|_| self.is_live()).map(|window| time_of(0) + window);
        match entry.into_iter().chain(exit).min() {
            None => NEVER,
            // This saves a division in the usual case.
            Some(time) if time <= (closed + 1).saturating_mul(shape.every) => closed + 1,
            Some(time) => tick_at_or_after(time, shape.every).max(closed + 1),
        }
    }

    fn times(&self, layout: Layout) -> impl Iterator<Item = Nanos> {
        (0..self.buckets.len()).map(move |index| self.buckets.time(layout, index))
    }

    /// A quick test, which only rules a merge out.
    #[inline(always)]
    fn may_merge(&self, shape: &Shape, buckets: &Range<usize>, time: Nanos) -> bool {
        let needed = if self.buckets.is_wide() { 1 } else { APART_MAX };
        buckets.len() >= needed && self.buckets.time(shape.layout, buckets.end - needed) > time - shape.every
    }

    /// Merges `partial` into the newest among `buckets` that began after `start` and has its key, if that pays.
    #[inline]
    fn merge(&mut self, layout: Layout, buckets: Range<usize>, start: Nanos, partial: &Partial) -> bool {
        let recent = buckets.rev().take(KEY_SEARCH_MAX).take_while(|&index| self.buckets.time(layout, index) > start);
        let mut mates = recent.filter(|&index| !layout.is_keyed() || self.buckets.get(layout, index)[1] == partial[1]);
        let Some(index) = mates.next() else { return false };
        if !self.buckets.is_wide() {
            if 1 + mates.count() < APART_MAX {
                return false;
            }
            self.buckets.widen(layout);
        }
        let mut bucket = self.buckets.get(layout, index);
        if layout.is_keyed() {
            bucket[2] += partial[2];
        }
        layout.merge(&mut bucket, partial);
        self.buckets.set(layout, index, self.buckets.time(layout, index), &bucket);
        true
    }

    #[inline(always)]
    fn enter(&mut self, shape: &Shape, now: Nanos, cut: Nanos, totals: &mut Totals) {
        let layout = shape.layout;
        let (first, mut waiting) = (self.entered, self.entered);
        while waiting < self.buckets.len() && self.buckets.time(layout, waiting) <= now {
            let (time, mut partial) = (self.buckets.time(layout, waiting), self.buckets.get(layout, waiting));
            waiting += 1;
            if let Measure::Steps { counter } = layout.measure {
                partial[1] = self.step_to(time, partial[1], counter, shape.window, cut);
            }
            self.count_key(layout, &partial, 1.0, totals);
            if self.is_live() && time < self.buckets.time(layout, self.entered - 1) {
                self.enter_late(layout, time, &partial);
                continue;
            }
            layout.merge(self.sum_mut(layout, UNFOLDED), &partial);
            // Steps, and readings that came out of order, have waited in buckets of their own.
            let joinable = first.max(self.folded)..self.entered;
            let may_join = shape.last.is_none() && cut == BEGINNING && self.may_merge(shape, &joinable, time);
            if !(may_join && self.merge(layout, joinable, shape.bucket_start(time), &partial)) {
                self.buckets.set(layout, self.entered, time, &partial);
                self.entered += 1;
            }
        }
        if self.entered < waiting {
            self.buckets.remove(layout, self.entered..waiting);
        }
    }

    /// Puts a reading whose tick had closed in its place, so that it leaves the window on time.
    #[inline(never)]
    fn enter_late(&mut self, layout: Layout, time: Nanos, partial: &Partial) {
        let place = self.buckets.first_after(layout, 0..self.entered, time);
        self.buckets.move_up(layout, place..self.entered);
        self.buckets.set(layout, place, time, partial);
        self.entered += 1;
        if place < self.folded {
            // Others that are as late will then come after the fold.
            self.fold(layout, place / 2);
        } else {
            layout.merge(self.sum_mut(layout, UNFOLDED), partial);
        }
    }

    fn step_to(&mut self, time: Nanos, value: f64, counter: bool, window: Option<Nanos>, cut: Nanos) -> f64 {
        let previous = &mut self.extras.get_or_insert_default().previous;
        // The step over a late reading has been counted already, and it must not look like a reset.
        if previous.is_some_and(|(previous, _)| previous > time) {
            return 0.0;
        }
        match previous.replace((time, value)) {
            Some((then, _)) if then <= cut || window.is_some_and(|window| time - then > window) => 0.0,
            Some((_, before)) if counter && value < before => value,
            Some((_, before)) => value - before,
            None => 0.0,
        }
    }

    #[inline(always)]
    fn evict(&mut self, layout: Layout, totals: &mut Totals) {
        if self.folded == 0 {
            self.fold(layout, self.entered);
        }
        if layout.is_keyed() {
            self.count_key(layout, &self.buckets.get(layout, 0), -1.0, totals);
        }
        self.buckets.remove_first();
        self.folded -= 1;
        self.entered -= 1;
    }

    /// Makes all partials but the total afresh, with the blocks ending at `folded`.
    #[inline(always)]
    fn fold(&mut self, layout: Layout, folded: usize) {
        self.folded = folded;
        let (unfolded, mut blocks) = (self.total_of(layout, folded..self.entered), Partial::default());
        let length = (FIRST_BLOCK + folded / BLOCK) * layout.stride;
        self.sums.truncate(UNFOLDED * layout.stride);
        self.sums.shrink_to(2 * length);
        self.sums.reserve_exact(length - self.sums.len());
        self.sums.extend_from_slice(&unfolded[..layout.stride]);
        for end in (BLOCK..=folded).rev().step_by(BLOCK) {
            layout.merge(&mut blocks, &self.total_of(layout, end - BLOCK..end));
            self.sums.extend_from_slice(&blocks[..layout.stride]);
        }
    }

    #[inline(always)]
    fn add_up(&mut self, layout: Layout) {
        let mut total = self.total_of(layout, 0..self.folded % BLOCK);
        if let Some(block) = (self.folded / BLOCK).checked_sub(1) {
            layout.merge(&mut total, self.sum(layout, FIRST_BLOCK + block));
        }
        layout.merge(&mut total, self.sum(layout, UNFOLDED));
        self.sum_mut(layout, TOTAL).copy_from_slice(&total[..layout.stride]);
    }

    #[inline(always)]
    fn total_of(&self, layout: Layout, buckets: Range<usize>) -> Partial {
        let mut total = Partial::default();
        for index in buckets {
            layout.merge(&mut total, &self.buckets.get(layout, index));
        }
        total
    }

    /// Adds the series to `totals`, or with `sign` -1 takes it out.
    #[inline(always)]
    pub fn contribute(&self, layout: Layout, sign: f64, totals: &mut Totals) {
        let keys = self.extras.as_ref().map_or(&[][..], |extras| &extras.keys);
        layout.contribute(self.sum(layout, TOTAL), keys, sign, totals);
    }

    #[inline(always)]
    fn count_key(&mut self, layout: Layout, bucket: &Partial, sign: f64, totals: &mut Totals) {
        let (key, readings) = (bucket[1] as i64, sign * bucket[2]);
        if matches!(layout.measure, Measure::Distinct) {
            totals.count_value(key, readings);
        } else if layout.is_keyed() {
            let keys = &mut self.extras.get_or_insert_default().keys;
            match keys.binary_search_by_key(&key, |&(key, _)| key) {
                Ok(index) if keys[index].1 == -readings => drop(keys.remove(index)),
                Ok(index) => keys[index].1 += readings,
                Err(index) => keys.insert(index, (key, readings)),
            }
        }
    }

    #[inline(always)]
    fn sum(&self, layout: Layout, place: usize) -> &[f64] {
        &self.sums[place * layout.stride..][..layout.stride]
    }

    #[inline(always)]
    fn sum_mut(&mut self, layout: Layout, place: usize) -> &mut [f64] {
        &mut self.sums[place * layout.stride..][..layout.stride]
    }
}
