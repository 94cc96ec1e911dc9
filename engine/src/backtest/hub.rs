//! The coordinator's end of a simulated system, with the store that outlives it.

use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_language::{Monitor, Nanos};
use isoline_schemas::{Definition, Downlink, Event, SiteId, SiteUpdate, Snapshot, StateKey, Stored, Uplink};

use super::Stats;
use super::script::Script;
use crate::coordinator::{Coordinator, MAIN_LOCATION, Step};
use crate::site::Site;
use crate::time::BEGINNING;

pub struct Hub {
    pub definitions: Vec<(Definition, Arc<Monitor>)>,
    pub sites: usize,
    pub coordinator: Coordinator,
    /// Present if the patterns run in the coordinator, and so share its crashes.
    pub script: Option<Script>,
    term: i64,
    store: BTreeMap<StateKey, Stored>,
    /// By monitor: the time up to which its events have been written.
    pub settled: Vec<Nanos>,
    pub events: Vec<Event>,
    pub stats: Stats,
}

impl Hub {
    pub fn new(now: Nanos, monitors: &[Arc<Monitor>], sites: usize) -> Self {
        let define = |monitor: &Arc<Monitor>| {
            let (name, text) = (monitor.name.clone(), monitor.definition.clone());
            (Definition { name, incarnation: 1, version: 1, text, start: None }, monitor.clone())
        };
        let definitions: Vec<_> = monitors.iter().map(define).collect();
        let mut coordinator = Coordinator::new(0, now, []);
        coordinator.set_definitions(now, definitions.clone());
        let stats = Stats {
            monitors: monitors.iter().map(|m| (m.name.clone(), Default::default())).collect(),
            ..Stats::default()
        };
        let settled = vec![BEGINNING; monitors.len()];
        Self {
            definitions,
            sites,
            coordinator,
            script: None,
            term: 0,
            store: BTreeMap::new(),
            settled,
            events: Vec::new(),
            stats,
        }
    }

    pub fn new_site(&self, partition: usize, run: i64) -> Site {
        Site::new(site_id(partition), run, self.sites as i32, self.definitions.clone())
    }

    pub fn restore_site(&self, partition: usize, run: i64, snapshot: Snapshot) -> Site {
        Site::restore(site_id(partition), run, self.sites as i32, self.definitions.clone(), snapshot)
            .expect("a site can be restored from its own snapshot")
    }

    pub fn deliver(&mut self, now: Nanos, update: SiteUpdate) {
        self.coordinator.handle_uplink(now, Uplink { worker: String::new(), sites: vec![update] });
    }

    /// Takes a step and carries it out.
    pub fn step(&mut self, now: Nanos) -> Downlink {
        let step = self.begin_step(now, true);
        self.commit(step)
    }

    pub fn begin_step(&mut self, now: Nanos, caught_up: bool) -> Step {
        self.script.iter().for_each(|script| script.feed(&mut self.coordinator.patterns));
        self.coordinator.step(now, caught_up)
    }

    pub fn commit(&mut self, Step { directives, events, state, progress, .. }: Step) -> Downlink {
        directives.iter().for_each(|directive| self.stats.count_directive(directive, self.sites));
        self.events.extend(events);
        for (key, stored) in state {
            match stored {
                Some(stored) => self.store.insert(key, stored),
                None => self.store.remove(&key),
            };
        }
        for progress in &progress {
            let index = self.definitions.iter().position(|(definition, _)| definition.name == progress.monitor);
            if let Some((index, tick)) = index.zip(progress.settled) {
                self.settled[index] = self.settled[index].max(tick * self.definitions[index].1.every);
            }
        }
        Downlink { directives, progress }
    }

    /// Replaces the coordinator with one that knows only what was stored.
    pub fn restart(&mut self, now: Nanos) {
        self.stats.count_syncs(&self.coordinator.status(now));
        self.term += 1;
        self.coordinator = Coordinator::new(self.term, now, self.store.clone());
        self.coordinator.set_definitions(now, self.definitions.clone());
        self.script.iter().for_each(|script| self.coordinator.set_patterns(script.definitions.clone()));
    }
}

fn site_id(partition: usize) -> SiteId {
    SiteId { location: MAIN_LOCATION.to_owned(), partition: partition as i32 }
}
