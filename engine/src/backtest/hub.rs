//! The coordinators' end of a simulated system, with the logs that outlive them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use isoline_language::{MAIN_LOCATION, Monitor, Nanos};
use isoline_schemas::{Definition, Downlink, Event, Relay, SiteId, SiteUpdate, Snapshot, StateKey, Stored, Uplink};

use super::Stats;
use super::script::Script;
use crate::coordinator::{Coordinator, Step};
use crate::keyspace::{Share, split_update};
use crate::pattern::RELAYS_KEY;
use crate::site::Site;
use crate::time::BEGINNING;

pub struct Hub {
    pub definitions: Vec<(Definition, Arc<Monitor>)>,
    /// Those of all locations, which have equally many.
    pub sites: usize,
    locations: Vec<String>,
    /// By partition of the violations topic.
    pub shards: Vec<Shard>,
    /// Present if the patterns run in the coordinators, and so share their crashes.
    pub script: Option<Script>,
    term: i64,
    /// By monitor: the time up to which its events have been written.
    pub settled: Vec<Nanos>,
    pub events: Vec<Event>,
    pub stats: Stats,
}

pub struct Shard {
    pub coordinator: Coordinator,
    store: BTreeMap<StateKey, Stored>,
    /// Those from `first_relay` on.
    relays: VecDeque<Relay>,
    first_relay: i64,
}

impl Hub {
    pub fn new(now: Nanos, monitors: &[Arc<Monitor>], sites: usize, shards: i32) -> Self {
        let define = |monitor: &Arc<Monitor>| {
            let (name, text) = (monitor.name.clone(), monitor.definition.clone());
            (Definition { name, incarnation: 1, version: 1, text, ..Definition::default() }, monitor.clone())
        };
        let definitions: Vec<_> = monitors.iter().map(define).collect();
        let shard = |partition| {
            let mut coordinator = Coordinator::new(Share { partition, of: shards }, 0, now, []);
            coordinator.set_definitions(now, definitions.clone());
            Shard { coordinator, store: BTreeMap::new(), relays: VecDeque::new(), first_relay: 0 }
        };
        let shards = (0..shards).map(shard).collect();
        let stats = Stats {
            monitors: monitors.iter().map(|m| (m.name.clone(), Default::default())).collect(),
            ..Stats::default()
        };
        let settled = vec![BEGINNING; monitors.len()];
        let locations = monitors.first().map_or(vec![MAIN_LOCATION.into()], |monitor| monitor.locations.clone());
        Self { definitions, sites, locations, shards, script: None, term: 0, settled, events: Vec::new(), stats }
    }

    pub fn new_site(&self, index: usize, run: i64) -> Site {
        Site::new(self.site_id(index), run, self.partitions() as i32, self.definitions.clone())
    }

    pub fn restore_site(&self, index: usize, run: i64, snapshot: Snapshot) -> Site {
        Site::restore(self.site_id(index), run, self.partitions() as i32, self.definitions.clone(), snapshot)
            .expect("a site can be restored from its own snapshot")
    }

    fn partitions(&self) -> usize {
        self.sites / self.locations.len()
    }

    fn site_id(&self, index: usize) -> SiteId {
        SiteId {
            location: self.locations[index / self.partitions()].clone(),
            partition: (index % self.partitions()) as i32,
        }
    }

    pub fn deliver(&mut self, now: Nanos, update: SiteUpdate) {
        let uplink = |update| Uplink { worker: String::new(), sites: vec![update] };
        match &mut self.shards[..] {
            [only] => only.coordinator.handle_uplink(now, uplink(update)),
            shards => {
                for (partition, part) in split_update(update, shards.len() as i32) {
                    shards[partition as usize].coordinator.handle_uplink(now, uplink(part));
                }
            }
        }
    }

    /// Has each coordinator take a step, and carries them out.
    pub fn step(&mut self, now: Nanos) -> Downlink {
        let mut all = Downlink::default();
        for shard in 0..self.shards.len() {
            let step = self.begin_step(shard, now, true, usize::MAX);
            let Downlink { directives, progress } = self.commit(shard, step);
            all.directives.extend(directives);
            all.progress.extend(progress);
        }
        all
    }

    /// The coordinator first reads up to `relays_max` of the relays that wait for it.
    pub fn begin_step(&mut self, shard: usize, now: Nanos, caught_up: bool, relays_max: usize) -> Step {
        let Shard { coordinator, relays, first_relay, .. } = &mut self.shards[shard];
        let next = coordinator.next_relay_offset().unwrap_or(0);
        for (offset, relay) in (next..).zip(relays.range((next - *first_relay) as usize..).take(relays_max)) {
            coordinator.handle_relays(offset, std::slice::from_ref(relay));
        }
        self.script.iter().for_each(|script| script.feed(&mut coordinator.patterns));
        coordinator.step(now, caught_up)
    }

    pub fn commit(&mut self, shard: usize, Step { directives, events, state, relays, progress, .. }: Step) -> Downlink {
        directives.iter().for_each(|directive| self.stats.count_directive(directive, self.sites));
        self.events.extend(events);
        self.shards[shard].store(state);
        relays.into_iter().for_each(|(partition, relay)| self.shards[partition as usize].relays.push_back(relay));
        for progress in &progress {
            let index = self.definitions.iter().position(|(definition, _)| definition.name == progress.monitor);
            if let Some((index, tick)) = index.zip(progress.settled) {
                self.settled[index] = self.settled[index].max(tick * self.definitions[index].1.every);
            }
        }
        Downlink { directives, progress }
    }

    /// Replaces a coordinator with one that knows only what was stored.
    pub fn restart(&mut self, shard: usize, now: Nanos) {
        let share = Share { partition: shard as i32, of: self.shards.len() as i32 };
        let Shard { coordinator, store, .. } = &mut self.shards[shard];
        self.stats.count_syncs(&coordinator.status(now));
        self.term += 1;
        *coordinator = Coordinator::new(share, self.term, now, store.clone());
        coordinator.set_definitions(now, self.definitions.clone());
        self.script.iter().for_each(|script| coordinator.set_patterns(script.definitions.clone()));
    }
}

impl Shard {
    fn store(&mut self, state: Vec<(StateKey, Option<Stored>)>) {
        for (key, stored) in state {
            if let Some(next) = stored.as_ref().and_then(|it| it.offset).filter(|_| key.name == RELAYS_KEY) {
                self.relays.drain(..(next - self.first_relay) as usize);
                self.first_relay = next;
            }
            match stored {
                Some(stored) => self.store.insert(key, stored),
                None => self.store.remove(&key),
            };
        }
    }
}
