//! A window over readings: a series for each node of each group, and a calendar of when each next changes.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, btree_map};

use foldhash::HashMap;
use isoline_language::{BoundExpr, Fields, Input, Nanos, Reading, ReadingInput, Weight};
use isoline_schemas::SavedSeries;
use slab::Slab;

use super::log::Log;
use super::partial::{Layout, Sample, Weighting};
use super::series::{Series, Shape};
use super::spec::{Nodes, Spec};
use super::totals::Totals;
use crate::group::{self, Id};
use crate::sampler::{Omission, Sampler};
use crate::time::{BEGINNING, NEVER, Tick, tick_at_or_after};

/// The most groups that one window holds at one site. Readings of further groups are counted and left out.
pub const GROUPS_MAX: usize = 250_000;

/// A large fleet's series do not fit the processor's cache. So their memory is asked for this many series ahead at a
/// tick, and for this many readings at once between ticks, and the waits overlap.
const VISITS_AHEAD: usize = 6;
const ARRIVALS_MAX: usize = 32;
/// So few series stay in the cache anyway.
const CACHED_SERIES_MAX: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub group: Id,
    pub node: Id,
}

/// At its tick, drops the readings up to `cut`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Deletion {
    pub tick: Tick,
    pub cut: Nanos,
}

/// A reading on its way to the series at `place`.
#[derive(Clone, Copy, Debug)]
struct Arrival {
    place: usize,
    time: Nanos,
    sample: Sample,
    cut: Nanos,
    first_open: Tick,
}

/// A tick's call at the series at `place`, which loses its readings up to `cut`.
struct Visit {
    place: usize,
    tick: Tick,
    cut: Nanos,
    /// Every series is visited, and the totals are added up from nothing.
    starts_afresh: bool,
}

#[derive(Clone, Debug)]
pub struct Sliding {
    pub shape: Shape,
    nodes: Nodes,
    sampler: Sampler,
    group_by: Vec<BoundExpr>,
    series: Slab<(Key, Series)>,
    places: HashMap<Key, usize>,
    last_place: usize,
    /// They must be taken in before any series is looked at.
    arrivals: Vec<Arrival>,
    /// May name a place whose series has since gone, or become due at another tick.
    calendar: BTreeMap<Tick, Vec<usize>>,
    /// By node, in order of tick.
    pub deletions: HashMap<Id, Vec<Deletion>>,
    deletion_calendar: BTreeMap<Tick, Vec<Id>>,
    /// Empty for a series exactly when its group has expired.
    pub expiry: Option<Box<(Sliding, Log)>>,
    key_buffer: String,
}

impl Sliding {
    pub fn new(spec: &Spec, input: &ReadingInput, fields: &mut Fields) -> Self {
        let weighting = match input.weight {
            Weight::Nodes => Weighting::Equal,
            Weight::Readings => Weighting::ByReadings,
            Weight::Expression(_) => Weighting::Given,
        };
        let layout = Layout::new(spec.measure, weighting);
        let expiry = spec.scope.expiry.as_deref().and_then(|expiry| {
            let Input::Readings(input) = &expiry.input else { return None };
            let mut expiry = expiry.clone();
            expiry.scope.nodes = spec.scope.nodes;
            Some(Box::new((Self::new(&expiry, input, fields), Log::new(expiry.measure))))
        });
        Self {
            shape: Shape { layout, every: spec.scope.every, window: input.window, last: input.last },
            nodes: spec.scope.nodes,
            sampler: Sampler::new(spec.measure, input, fields),
            group_by: spec.scope.group_by.iter().map(|field| field.bind_text(fields)).collect(),
            series: Slab::new(),
            places: HashMap::default(),
            last_place: 0,
            arrivals: Vec::new(),
            calendar: BTreeMap::new(),
            deletions: HashMap::default(),
            deletion_calendar: BTreeMap::new(),
            expiry,
            key_buffer: String::new(),
        }
    }

    /// Takes the expressions of `fresh`, an empty twin that is bound to other fields.
    pub fn rebind(&mut self, fresh: Self) {
        (self.sampler, self.group_by) = (fresh.sampler, fresh.group_by);
        if let Some((expiry, fresh)) = self.expiry.as_mut().zip(fresh.expiry) {
            expiry.0.rebind(fresh.0);
        }
    }

    pub fn insert(&mut self, log: &mut Log, node: Id, reading: &Reading) -> Omission {
        if let Some((expiry, expiry_log)) = self.expiry.as_deref_mut() {
            expiry.insert(expiry_log, node, reading);
        }
        let sample = match self.sampler.sample(reading) {
            Ok(sample) => sample,
            Err(omission) => return omission,
        };
        if !group::write_key(&self.group_by, reading, &mut self.key_buffer) {
            return Omission::None;
        }
        let group = group::id_of(&self.key_buffer);
        let key = match self.nodes {
            Nodes::Together => Key { group, node },
            Nodes::Apart => Key { group: group.rotate_left(32) ^ node, node },
            Nodes::Pooled => Key { group, node: 0 },
        };
        let Some(place) = self.place_of(key, log) else { return Omission::OverCap };
        self.last_place = place;
        let cuts = self.deletions.get(&key.node).into_iter().flatten().map(|deletion| deletion.cut);
        let cut = cuts.filter(|&cut| cut < reading.time).max().unwrap_or(BEGINNING);
        self.arrivals.push(Arrival { place, time: reading.time, sample, cut, first_open: log.closed + 1 });
        if self.arrivals.len() == ARRIVALS_MAX {
            self.take_in_arrivals();
        }
        Omission::None
    }

    /// Makes the series if it is new. `None` if its group, whose name is in the buffer, is one too many.
    fn place_of(&mut self, key: Key, log: &mut Log) -> Option<usize> {
        // Nodes on timers tend to report in the same order each time, and a right guess saves a cache miss.
        if self.series.get(self.last_place + 1).is_some_and(|(next, _)| *next == key) {
            return Some(self.last_place + 1);
        }
        match self.places.entry(key) {
            Entry::Occupied(slot) => Some(*slot.get()),
            Entry::Vacant(slot) => {
                let is_new = !log.groups.contains_key(&key.group);
                if is_new && log.groups.len() >= GROUPS_MAX && self.nodes != Nodes::Apart {
                    return None;
                }
                log.admit(key.group, &self.key_buffer).holders += 1;
                Some(*slot.insert(self.series.insert((key, Series::new(&self.shape)))))
            }
        }
    }

    fn take_in_arrivals(&mut self) {
        self.shape.layout.specialised(
            #[inline(always)]
            |layout| {
                let shape = Shape { layout, ..self.shape };
                if self.series.len() > CACHED_SERIES_MAX {
                    self.arrivals.iter().for_each(|arrival| self.series[arrival.place].1.prepare_insert(layout));
                }
                for Arrival { place, time, sample, cut, first_open } in self.arrivals.drain(..) {
                    let series = &mut self.series[place].1;
                    series.insert(&shape, time, &layout.single(sample), cut);
                    if series.due > first_open && time <= (series.due - 1).saturating_mul(shape.every) {
                        series.due = tick_at_or_after(time, shape.every).max(first_open);
                        self.calendar.entry(series.due).or_default().push(place);
                    }
                }
            },
        );
    }

    pub fn delete(&mut self, node: Id, deletion: Deletion) {
        if let Some(expiry) = &mut self.expiry {
            expiry.0.delete(node, deletion);
        }
        self.schedule_deletion(node, deletion);
    }

    pub fn schedule_deletion(&mut self, node: Id, deletion: Deletion) {
        let deletions = self.deletions.entry(node).or_default();
        deletions.insert(deletions.partition_point(|other| other.tick <= deletion.tick), deletion);
        self.deletion_calendar.entry(deletion.tick).or_default().push(node);
    }

    pub fn nodes(&self) -> impl Iterator<Item = Id> {
        self.places.keys().map(|key| key.node)
    }

    pub fn series(&mut self) -> impl Iterator<Item = &(Key, Series)> {
        self.take_in_arrivals();
        self.series.iter().map(|(_, keyed)| keyed)
    }

    pub fn holds_same_nodes(&mut self, other: &mut Self) -> bool {
        other.take_in_arrivals();
        let agrees = |(key, series): &(Key, Series)| {
            other.places.get(key).is_some_and(|&place| other.series[place].1.is_like(series, &other.shape))
        };
        self.series.len() == other.series.len() && self.deletions == other.deletions && self.series().all(agrees)
    }

    /// Puts a saved series in its place. `None` if it does not fit.
    pub fn adopt(&mut self, log: &mut Log, saved: &SavedSeries) -> Option<()> {
        let key = Key { group: saved.group as Id, node: saved.node as Id };
        let group = log.groups.get_mut(&key.group)?;
        let mut series = Series::restore(&self.shape, saved, &mut group.totals)?;
        group.holders += 1;
        series.due = series.next_change(&self.shape, log.closed);
        if series.due < NEVER {
            self.calendar.entry(series.due).or_default().push(self.series.vacant_key());
        }
        self.places.insert(key, self.series.insert((key, series))).is_none().then_some(())
    }

    /// Visits only the ticks at which something changes.
    pub fn close_through(&mut self, log: &mut Log, through: Tick) {
        self.take_in_arrivals();
        self.expiry.iter_mut().for_each(|expiry| expiry.0.take_in_arrivals());
        while let Some(tick) = self.next_due().filter(|&tick| tick <= through) {
            self.close_tick(log, tick, &mut |_| {});
        }
        log.closed = log.closed.max(through);
        if let Some((_, expiry_log)) = self.expiry.as_deref_mut() {
            expiry_log.closed = log.closed;
            expiry_log.raise_floor(log.closed);
        }
    }

    fn next_due(&self) -> Option<Tick> {
        let own = [self.calendar.keys().next(), self.deletion_calendar.keys().next()].into_iter().flatten().copied();
        own.chain(self.expiry.as_ref().and_then(|expiry| expiry.0.next_due())).min()
    }

    fn close_tick(&mut self, log: &mut Log, tick: Tick, on_emptied: &mut dyn FnMut(Key)) {
        let cuts = self.take_cuts(tick).into_iter();
        let (mut places, cuts): (Vec<_>, Vec<_>) =
            cuts.filter_map(|(key, cut)| Some((*self.places.get(&key)?, cut))).unzip();
        let mut due = self.calendar.remove(&tick).unwrap_or_default();
        // Where most series change, adding all up afresh is less work than taking those out and putting them back.
        let is_crowded = 2 * due.len() > self.series.len() && 8 * due.len() > self.series.capacity();
        let starts_afresh = is_crowded && cuts.is_empty() && !self.shape.layout.measure.merges();
        if starts_afresh {
            due.clear();
            due.extend(self.series.iter().map(|(place, _)| place));
        } else if !places.is_empty() {
            places.append(&mut due);
            due = places;
        }
        // Most series that change at one tick change at the next, so their list is kept.
        self.shape.layout.specialised(
            #[inline(always)]
            |layout| {
                let (shape, mut kept) = (Shape { layout, ..self.shape }, 0);
                for index in 0..due.len() {
                    let ahead = due.get(index + VISITS_AHEAD).filter(|_| due.len() > CACHED_SERIES_MAX);
                    if let Some((_, series)) = ahead.and_then(|&place| self.series.get(place)) {
                        series.prepare_advance(layout);
                    }
                    let (place, cut) = (due[index], cuts.get(index).copied().unwrap_or(BEGINNING));
                    match self.visit(&shape, log, Visit { place, tick, cut, starts_afresh }, on_emptied) {
                        NEVER => {}
                        next if next == tick + 1 => (due[kept], kept) = (place, kept + 1),
                        next => self.calendar.entry(next).or_default().push(place),
                    }
                }
                due.truncate(kept);
            },
        );
        if !due.is_empty() {
            match self.calendar.entry(tick + 1) {
                btree_map::Entry::Vacant(slot) => _ = slot.insert(due),
                btree_map::Entry::Occupied(mut slot) => slot.get_mut().append(&mut due),
            }
        }
        log.record(tick);
    }

    /// Returns the tick at which the series must now be put in the calendar.
    #[inline(always)]
    fn visit(&mut self, shape: &Shape, log: &mut Log, visit: Visit, on_emptied: &mut dyn FnMut(Key)) -> Tick {
        let Visit { place, tick, cut, starts_afresh } = visit;
        let Some((key, series)) = self.series.get_mut(place) else { return NEVER };
        let changes = series.due == tick || cut > BEGINNING;
        let group = if starts_afresh {
            log.touch_and(key.group, Totals::clear_sums)
        } else if changes {
            let group = log.touch(key.group);
            series.contribute(shape.layout, -1.0, &mut group.totals);
            group
        } else {
            return NEVER;
        };
        if changes {
            series.advance(shape, tick, cut, &mut group.totals);
        }
        series.contribute(shape.layout, 1.0, &mut group.totals);
        if !changes {
            return NEVER;
        }
        if !series.is_live() {
            on_emptied(*key);
        }
        if series.is_empty() {
            self.places.remove(key);
            self.series.remove(place);
            group.holders -= 1;
            return NEVER;
        }
        series.due = series.next_change(shape, tick);
        series.due
    }

    /// The series that lose readings at `tick` to a deletion or to their group's expiry.
    fn take_cuts(&mut self, tick: Tick) -> Vec<(Key, Nanos)> {
        let mut cuts = Vec::new();
        if let Some((expiry, expiry_log)) = self.expiry.as_deref_mut() {
            let now = tick * self.shape.every;
            expiry.close_tick(expiry_log, tick, &mut |key| cuts.push((key, now)));
        }
        let Some(nodes) = self.deletion_calendar.remove(&tick) else { return cuts };
        let mut cut_by_node: HashMap<Id, Nanos> = HashMap::default();
        for node in nodes {
            let Entry::Occupied(mut deletions) = self.deletions.entry(node) else { continue };
            let due = deletions.get().partition_point(|deletion| deletion.tick <= tick);
            cut_by_node
                .extend(deletions.get_mut().drain(..due).map(|deletion| deletion.cut).max().map(|cut| (node, cut)));
            if deletions.get().is_empty() {
                deletions.remove();
            }
        }
        if self.group_by.is_empty() && self.nodes == Nodes::Together {
            let group = group::id_of("");
            cuts.extend(cut_by_node.into_iter().map(|(node, cut)| (Key { group, node }, cut)));
        } else {
            cuts.extend(self.places.keys().filter_map(|&key| Some((key, *cut_by_node.get(&key.node)?))));
        }
        cuts
    }
}
