//! Plain evaluation with every reading at hand: the standard that the protocol is held to.
//!
//! It shares the language, the sketches and the rule for states with the protocol, but no window, sum or zone.

mod statistics;
mod store;
mod trace;
mod tracer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_language::{BoundExpr, Fields, Monitor, Nanos, Reading};
use isoline_schemas::{Event, GroupState, SignalKind};

use self::store::Store;
use self::trace::Trace;
pub use self::tracer::Tracer;
use crate::coordinator::insight::Sample;
use crate::event;
use crate::group::{self, Id};
use crate::sampler::Omission;
use crate::time::{BEGINNING, Tick, tick_at_or_after};
use crate::verdict::{self, Observation, Outcome, Presence};

/// Evaluates one monitor. Readings must come in order of time, each before the ticks that see it are closed.
pub struct Central {
    pub monitor: Arc<Monitor>,
    filter: Option<BoundExpr>,
    group_by: Vec<BoundExpr>,
    stores: Vec<Store>,
    /// The delays after a reading at which its group must be evaluated.
    offsets: BTreeSet<Nanos>,
    groups: BTreeMap<Arc<str>, Group>,
    /// `None` stands for every group.
    due: BTreeSet<(Tick, Option<Arc<str>>)>,
    pub history: Option<Tick>,
    /// Present only if the values are wanted.
    trace: Option<Trace>,
}

#[derive(Default)]
struct Group {
    state: GroupState,
    /// The time of the latest reading.
    latest: Nanos,
    /// The nodes that have not been deleted, where a group can outlive its windows or ends with its node.
    nodes: BTreeSet<Id>,
    has_ended: bool,
    is_expired: bool,
}

impl Central {
    pub fn new(monitor: Arc<Monitor>, fields: &mut Fields) -> Self {
        let stores = Store::of_formula(&monitor.formula, 0, fields);
        let group_offsets = [Some(0), verdict::presence_span(&monitor), monitor.expire_after].into_iter().flatten();
        Self {
            filter: monitor.filter.as_ref().map(|filter| filter.bind(fields)),
            group_by: monitor.group_by.iter().map(|field| field.value.bind_text(fields)).collect(),
            offsets: stores.iter().flat_map(Store::offsets).chain(group_offsets).collect(),
            stores,
            monitor,
            groups: BTreeMap::new(),
            due: BTreeSet::new(),
            history: None,
            trace: None,
        }
    }

    pub fn insert(&mut self, reading: &Reading) -> Omission {
        if self.history.is_none() {
            self.history = Some(tick_at_or_after(reading.time, self.monitor.every));
            self.groups.extend(self.group_by.is_empty().then(|| ("".into(), Group::default())));
            self.schedule(reading.time, None);
        }
        let mut key = String::new();
        if self.filter.as_ref().is_some_and(|filter| !filter.holds(reading))
            || !group::write_key(&self.group_by, reading, &mut key)
        {
            return Omission::None;
        }
        let (key, node): (Arc<str>, _) = (key.into(), group::id_of(&reading.node));
        let omission = Store::insert_in_all(&mut self.stores, group::id_of(&key), node, reading);
        let minds_nodes = self.minds_nodes();
        let group = self.groups.entry(key.clone()).or_default();
        group.latest = reading.time;
        group.nodes.extend(minds_nodes.then_some(node));
        self.schedule(reading.time, Some(key));
        omission
    }

    /// Deletes the node's readings so far, which are those up to `time`.
    #[cfg(test)]
    pub fn delete(&mut self, node: &str, time: Nanos) {
        let tick_time = tick_at_or_after(time, self.monitor.every) * self.monitor.every;
        let id = group::id_of(node);
        self.stores.iter_mut().for_each(|store| store.drop_readings(&|_, other| other == id, tick_time));
        for group in self.groups.values_mut() {
            group.has_ended |= group.nodes.remove(&id) && self.monitor.is_per_node();
        }
        self.schedule(tick_time, None);
    }

    pub fn close_through(&mut self, through: Tick, events: &mut Vec<(Nanos, Event)>) {
        while self.due.first().is_some_and(|&(tick, _)| tick <= through) {
            match self.due.pop_first() {
                Some((tick, Some(key))) => self.evaluate(tick, &key, events),
                Some((tick, None)) => self.due.extend(self.groups.keys().map(|key| (tick, Some(key.clone())))),
                None => {}
            }
        }
    }

    fn minds_nodes(&self) -> bool {
        !self.group_by.is_empty() && (self.monitor.is_per_node() || verdict::presence_span(&self.monitor).is_none())
    }

    fn schedule(&mut self, time: Nanos, key: Option<Arc<str>>) {
        self.due.extend(
            self.offsets.iter().map(|offset| (tick_at_or_after(time + offset, self.monitor.every), key.clone())),
        );
    }

    fn evaluate(&mut self, tick: Tick, key: &Arc<str>, events: &mut Vec<(Nanos, Event)>) {
        let minds_nodes = self.minds_nodes();
        let (monitor, id) = (&*self.monitor, group::id_of(key));
        let (time, history) = (tick * monitor.every, self.history.unwrap_or(BEGINNING) * monitor.every);
        let Some(group) = self.groups.get_mut(key) else { return };
        let mut emit = |outcome: Outcome| events.push((time, event::of_outcome(monitor, key, time, &outcome)));
        if std::mem::take(&mut group.has_ended) && std::mem::take(&mut group.state).firing {
            emit(Outcome { kind: SignalKind::Retired, values: Vec::new() });
        }

        let is_within = |span: Option<Nanos>| span.is_none_or(|span| time - group.latest < span);
        let has_nodes = !minds_nodes || !group.nodes.is_empty();
        let present = self.group_by.is_empty() || (has_nodes && is_within(verdict::presence_span(monitor)));
        let recent = monitor.expire_after.is_none()
            || (is_within(monitor.expire_after) && (has_nodes || !monitor.is_per_node()));
        let was_expired = std::mem::replace(&mut group.is_expired, !recent);
        if !recent && !was_expired && monitor.is_per_node() {
            // An `ago` sees the readings go later.
            let ticks = self.offsets.iter().map(|offset| tick_at_or_after(time + offset, monitor.every));
            self.due.extend(ticks.filter(|&later| later > tick).map(|later| (later, Some(key.clone()))));
            self.stores.iter_mut().for_each(|store| store.drop_readings(&|other, _| other == id, time));
        }
        let aggregates: Vec<Vec<f64>> = self.stores.iter().map(|store| store.value(id, time, history)).collect();
        let mut seen = Observation { presence: Presence { present, recent }, values: Vec::new() };
        monitor
            .formula
            .evaluate(|index, element| aggregates[index].get(element).copied().unwrap_or(f64::NAN), &mut seen.values);
        verdict::step(monitor, &mut group.state, tick, &seen, false).map(emit);
        if let Some(trace) = &mut self.trace {
            trace.push(key, Sample::new(monitor, time, &seen));
        }

        self.due.extend(verdict::due(monitor, &group.state).map(|due| (due, Some(key.clone()))));
        self.stores.iter_mut().for_each(|store| store.tidy(id, time));
        if !present && group.state == GroupState::default() {
            self.groups.remove(key);
        }
    }
}
