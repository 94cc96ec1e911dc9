//! A seeded simulator. Sites run at unrelated speeds; messages are delayed, repeated, reordered and lost; sites and
//! the coordinators crash; and replaced owners wake up and carry on. The same seed replays the same run.

use std::collections::VecDeque;
use std::sync::Arc;

use isoline_language::{Nanos, Reading, SECOND};
use isoline_schemas::{Downlink, SiteUpdate, Snapshot};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::hub::Hub;
use super::{Closing, Fleet};
use crate::group;
use crate::site::Site;
use crate::time::MILLISECOND;

/// Without faults, a system that has not settled after this many turns without progress never will.
const IDLE_TURNS_MAX: u32 = 200;

pub struct Chaos {
    hub: Hub,
    random: Pcg64Mcg,
    seed: u64,
    now: Nanos,
    partitions: Vec<Partition>,
    /// How often each kind of fault strikes, per turn.
    fault_rate: f64,
    /// How many ticks are fed before the system has to catch up.
    burst: u32,
    runs: i64,
    /// The time of the last reading, once that is known. A checkpoint does not keep it.
    end_of_input: Option<Nanos>,
}

#[derive(Clone)]
enum Input {
    Reading(Reading),
    Close(Closing),
    #[cfg(test)]
    Delete(String, Nanos),
}

struct Partition {
    /// Everything since the checkpoint.
    input: VecDeque<Input>,
    checkpoint: Option<Snapshot>,
    /// The last is the owner. An earlier one has been replaced and does not know it.
    readers: Vec<Reader>,
    uplink: VecDeque<SiteUpdate>,
}

struct Reader {
    site: Site,
    position: usize,
    downlink: VecDeque<Arc<Downlink>>,
    /// The chance that it runs in a turn.
    speed: f64,
}

impl Chaos {
    /// How many coordinators share the monitors and patterns.
    pub fn shards(seed: u64) -> i32 {
        [1, 2, 6][(seed % 3) as usize]
    }

    pub fn new(hub: Hub, seed: u64) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let partition = |index| {
            let reader = Reader {
                site: hub.new_site(index, 0),
                position: 0,
                downlink: VecDeque::new(),
                speed: random.random_range(0.2..1.0),
            };
            Partition { input: VecDeque::new(), checkpoint: None, readers: vec![reader], uplink: VecDeque::new() }
        };
        let partitions = (0..hub.sites).map(partition).collect();
        let fault_rate = [0.001, 0.005, 0.02][random.random_range(0..3)];
        Self { hub, random, seed, now: 0, partitions, fault_rate, burst: 0, runs: 0, end_of_input: None }
    }

    fn strikes(&mut self, among: usize) -> bool {
        self.random.random_bool(self.fault_rate / among as f64)
    }

    /// Gives everyone a chance to act. With `eager`, everyone does all that they can.
    fn turn(&mut self, eager: bool) {
        self.now += 10 * MILLISECOND;
        for index in 0..self.partitions.len() {
            if self.strikes(self.partitions.len()) {
                self.replace_owner(index);
            }
            for reader in 0..self.partitions[index].readers.len() {
                if eager || self.random.random_bool(self.partitions[index].readers[reader].speed) {
                    self.run_reader(index, reader, eager);
                }
            }
            self.take_checkpoint(index);
            let mut uplink = std::mem::take(&mut self.partitions[index].uplink);
            for update in self.carry(&mut uplink, eager) {
                self.hub.deliver(self.now, update);
            }
            self.partitions[index].uplink = uplink;
        }

        for shard in 0..self.hub.shards.len() {
            if eager || self.random.random_bool(0.7) {
                self.run_coordinator(shard, eager);
            }
        }
    }

    fn run_coordinator(&mut self, shard: usize, eager: bool) {
        let relays_max = if eager || self.random.random() { usize::MAX } else { self.random.random_range(0..4) };
        // Sites are never lost here, since a gap changes the events.
        let mut step = self.hub.begin_step(shard, self.now, false, relays_max);
        let crashes = self.strikes(1);
        if crashes {
            // It dies before its transaction commits, or after.
            step.progress.clear();
            if self.random.random() {
                (step.events, step.state, step.relays) = Default::default();
            }
        }
        let downlink = Arc::new(self.hub.commit(shard, step));
        if *downlink != Downlink::default() {
            self.partitions
                .iter_mut()
                .flat_map(|p| &mut p.readers)
                .for_each(|reader| reader.downlink.push_back(downlink.clone()));
        }
        if crashes {
            self.hub.restart(shard, self.now);
        }
    }

    fn run_reader(&mut self, index: usize, reader: usize, eager: bool) {
        let mut downlink = std::mem::take(&mut self.partitions[index].readers[reader].downlink);
        let arrived = self.carry(&mut downlink, eager);
        let mut ticks = if eager { usize::MAX } else { 1 << self.random.random_range(0..9) };
        let mut heartbeat = eager || self.random.random_bool(0.3);

        let Partition { input, readers, uplink, .. } = &mut self.partitions[index];
        let Reader { site, position, downlink: waiting, .. } = &mut readers[reader];
        *waiting = downlink;
        arrived.iter().for_each(|downlink| site.handle_downlink(self.now, downlink));
        while let Some(next) = input.get(*position).filter(|_| ticks > 0) {
            match next {
                Input::Reading(reading) => site.insert(group::id_of(&reading.node), reading),
                Input::Close(closing) => {
                    closing.apply_to(site);
                    ticks -= 1;
                }
                #[cfg(test)]
                Input::Delete(node, time) => site.handle_tombstone(node.as_bytes(), *time),
            }
            *position += 1;
        }
        while let Some(update) = site.poll_update(self.now, std::mem::take(&mut heartbeat)) {
            self.hub.stats.count_update(&update);
            uplink.push_back(update);
        }
    }

    /// Takes some messages off a link, now and then losing, repeating or swapping one.
    fn carry<T: Clone>(&mut self, link: &mut VecDeque<T>, eager: bool) -> Vec<T> {
        let count = if eager || self.random.random() { link.len() } else { self.random.random_range(0..=link.len()) };
        let mut arrived: Vec<T> = link.drain(..count).collect();
        if count > 0 && self.strikes(self.partitions.len().div_ceil(4)) {
            let victim = self.random.random_range(0..count);
            match self.random.random_range(0..4) {
                0 | 1 => drop(arrived.remove(victim)),
                2 => link.push_back(arrived.remove(victim)),
                _ => link.push_back(arrived[victim].clone()),
            }
        }
        arrived
    }

    fn replace_owner(&mut self, index: usize) {
        self.runs += 1;
        let partition = &mut self.partitions[index];
        let mut site = match &partition.checkpoint {
            Some(checkpoint) => self.hub.restore_site(index, self.runs, checkpoint.clone()),
            None => self.hub.new_site(index, self.runs),
        };
        self.end_of_input.inspect(|&time| site.expect_end_of_input(time));
        // Half the time the old owner was only frozen.
        let survivors = usize::from(self.random.random::<bool>());
        partition.readers.drain(..partition.readers.len() - survivors);
        partition.readers.push(Reader {
            site,
            position: 0,
            downlink: VecDeque::new(),
            speed: self.random.random_range(0.2..1.0),
        });
    }

    fn take_checkpoint(&mut self, index: usize) {
        let partition = &mut self.partitions[index];
        let Some(owner) = partition.readers.last_mut() else { return };
        let position = owner.position;
        if !self.random.random_bool((0.01 + position as f64 / 500_000.0).min(1.0)) {
            return;
        }
        partition.checkpoint = Some(owner.site.snapshot());
        partition.input.drain(..position);
        partition.readers.retain(|reader| reader.position >= position);
        partition.readers.iter_mut().for_each(|reader| reader.position -= position);
    }

    /// Runs until every monitor has settled all that has closed. Faults stop if that takes long.
    fn catch_up(&mut self, closing: Closing) {
        let fault_rate = self.fault_rate;
        let mut idle_turns = 0;
        while !closing.is_settled(&self.hub) {
            let before = self.hub.settled.clone();
            let is_healing = idle_turns > IDLE_TURNS_MAX;
            self.fault_rate = if is_healing { 0.0 } else { fault_rate };
            self.turn(is_healing);
            idle_turns = if self.hub.settled == before { idle_turns + 1 } else { 0 };
            assert!(idle_turns < 3 * IDLE_TURNS_MAX, "the protocol is stuck; seed {} replays this", self.seed);
        }
        self.fault_rate = fault_rate;
    }
}

impl Fleet for Chaos {
    fn hub(&mut self) -> &mut Hub {
        &mut self.hub
    }

    fn insert(&mut self, site: usize, reading: &Reading) {
        self.partitions[site].input.push_back(Input::Reading(reading.clone()));
    }

    #[cfg(test)]
    fn delete(&mut self, site: usize, node: &str, time: Nanos) {
        self.partitions[site].input.push_back(Input::Delete(node.to_owned(), time));
    }

    fn close(&mut self, closing: Closing) {
        self.partitions.iter_mut().for_each(|partition| partition.input.push_back(Input::Close(closing)));
        if self.random.random_bool(0.25) {
            self.turn(false);
        }
        self.burst = self.burst.saturating_sub(1);
        if self.burst == 0 && self.hub.settled.iter().all(|&time| time > crate::time::BEGINNING) {
            self.catch_up(closing);
            self.burst = 1 << self.random.random_range(0..12);
        }
    }

    fn pass_time(&mut self) {
        self.turn(false);
    }

    fn finish_patterns(&mut self, depth: usize) {
        self.fault_rate = 0.0;
        for _ in 0..=depth {
            // Long enough for every mark to be repeated.
            self.now += SECOND;
            self.turn(true);
        }
    }

    fn finish(&mut self, closing: Closing) {
        if let Closing::Through(last_reading) = closing {
            self.end_of_input = Some(last_reading);
        }
        self.partitions.iter_mut().for_each(|partition| partition.input.push_back(Input::Close(closing)));
        self.catch_up(closing);
        let owners = self.partitions.iter_mut().filter_map(|partition| partition.readers.last_mut());
        owners.for_each(|owner| self.hub.stats.count_omissions(owner.site.counts_mut()));
    }
}
