//! The thread that drives the sites of one partition. It never waits for the broker's answer.

use std::sync::Arc;
use std::sync::mpsc::{self, TryRecvError};
use std::time::Duration;
use std::{mem, thread};

use isoline_connector::telemetry::{Check, Notice};
use isoline_connector::{Defined, Error, Mailbox, Result, Stop, wall_clock};
use isoline_engine::protocol::broadcast::Broadcast;
use isoline_engine::protocol::recovery::CheckpointSchedule;
use isoline_language::{MAIN_LOCATION, Nanos, SECOND};
use isoline_schemas::{Member, Retirement};

use crate::Worker;
use crate::checkpoint::Job;
use crate::feed::Feed;
use crate::link::Link;
use crate::metrics::Tally;
use crate::opening::Seed;
use crate::reader::{Reader, Watermark};
use crate::rejected::Rejected;

/// Heartbeats are most of a calm link's traffic. Reports and answers do not wait for them.
const DISTANT_BEAT: Nanos = 2 * SECOND;

pub(crate) enum Order {
    Add(Box<(Seed, Feed)>),
    /// All of them, and not only the new ones.
    Retirements(Arc<[Retirement]>),
    Remove(String),
    /// A change that keeps the monitor's windows.
    Redefine(Defined),
    Broadcasts(Arc<[Broadcast]>),
    Watermark(Watermark),
    PartitionCount(i32),
}

pub(crate) struct Partition {
    pub worker: Worker,
    pub link: Link,
    pub rejected: Arc<Rejected>,
    pub topic: String,
    pub me: Member,
    pub partition_count: i32,
    pub retirements: Arc<[Retirement]>,
    pub checkpoints: Mailbox<Job>,
    pub schedule: CheckpointSchedule,
    pub caught_up: Check,
    pub tally: Notice<Tally>,
}

impl Partition {
    /// However it ends, it leaves a checkpoint. If a feed has lost its place, restoring that is what finds a new one.
    pub fn run(mut self, stop: &Stop, restored: Vec<(Seed, Feed)>, orders: &mpsc::Receiver<Order>) -> Result<()> {
        let mut readers = Vec::new();
        let mut outcome = Ok(());
        // The others must still reach the checkpoint if one cannot be restored.
        for (seed, feed) in restored {
            outcome = outcome.and(self.add(seed, feed, &mut readers));
        }
        outcome = outcome.and_then(|()| self.drive(stop, orders, &mut readers));
        self.save(wall_clock(), &mut readers);
        outcome
    }

    fn drive(&mut self, stop: &Stop, orders: &mpsc::Receiver<Order>, readers: &mut Vec<Reader>) -> Result<()> {
        let (mut last_beat, mut position, mut saving) = (0, None, None);
        while !stop.is_set() {
            let now = wall_clock();
            for order in orders.try_iter() {
                self.obey(now, order, readers)?;
            }
            let mut has_more = self.read(now, readers)?;
            if let Some(&time) = self.worker.input_end.get() {
                // A monitor that was added after the end has the input still before it.
                let finished = readers.iter_mut().filter(|reader| reader.is_at_the_end());
                finished.for_each(|reader| reader.site.handle_end_of_input(time));
            }

            // Beating on the second brings all partitions' heartbeats together.
            let beat = now - now % self.beat_interval(readers);
            let heartbeat = mem::replace(&mut last_beat, beat) != beat;
            if heartbeat {
                self.check_run(readers)?;
                self.count(readers);
                if !readers.is_empty() && readers.iter().all(|reader| reader.is_caught_up(now)) {
                    self.caught_up.confirm();
                }
            }
            for update in readers.iter_mut().filter_map(|reader| reader.poll_update(now, heartbeat)) {
                self.link.send(update);
                // An update has a bounded size, so the site may have more to say.
                has_more = true;
            }
            // One at a time, so that snapshots do not pile up while the broker is away.
            saving.take_if(|stored| self.has_finished(stored));
            if saving.is_none() && self.schedule.is_due(now) {
                saving = Some(self.save(now, readers));
            }

            let reached = readers.iter().map(|reader| reader.span().end).min();
            if mem::replace(&mut position, reached) != reached {
                self.worker.set_position(&self.topic, self.me.site.partition, reached);
            }
            if !has_more {
                thread::park_timeout(Duration::from_nanos((SECOND - now % SECOND) as u64));
            }
        }
        Ok(())
    }

    fn beat_interval(&self, readers: &[Reader]) -> Nanos {
        let has_margin = readers.iter().all(|reader| reader.source.lost_after >= 10 * DISTANT_BEAT);
        if self.me.site.location != MAIN_LOCATION && has_margin { DISTANT_BEAT } else { SECOND }
    }

    fn obey(&mut self, now: Nanos, order: Order, readers: &mut Vec<Reader>) -> Result<()> {
        match order {
            Order::Add(added) => self.add(added.0, added.1, readers)?,
            Order::Remove(name) => {
                self.count(readers);
                self.schedule.handle_outdated();
                readers.retain_mut(|reader| {
                    if reader.versions.remove(&name).is_some() {
                        reader.site.remove_monitor(&name);
                    }
                    !reader.site.is_empty()
                });
            }
            Order::Redefine((definition, monitor)) => {
                self.schedule.handle_outdated();
                if let Some(reader) = readers.iter_mut().find(|reader| reader.versions.contains_key(&definition.name)) {
                    reader.versions.insert(definition.name.clone(), definition.version);
                    reader.site.redefine(definition, monitor);
                }
            }
            Order::Retirements(retirements) => {
                self.retirements = retirements;
                readers.iter_mut().for_each(|reader| self.retire(reader));
            }
            Order::Broadcasts(records) => {
                for Broadcast { downlink, .. } in records.iter() {
                    readers.iter_mut().for_each(|reader| reader.site.handle_downlink(now, downlink));
                }
            }
            Order::Watermark(watermark) => readers.iter_mut().for_each(|reader| reader.handle_watermark(watermark)),
            Order::PartitionCount(count) => {
                self.partition_count = count;
                // Rereading could not tell which readings came before the topic grew.
                self.schedule.handle_outdated();
                readers.iter_mut().for_each(|reader| reader.site.set_partitions(count));
            }
        }
        Ok(())
    }

    fn add(&mut self, seed: Seed, feed: Feed, readers: &mut Vec<Reader>) -> Result<()> {
        self.schedule.handle_outdated();
        let mut reader = Reader::new(self.me.site.clone(), self.me.run, self.partition_count, seed, feed)?;
        self.link.preload(&mut reader.site);
        self.retire(&mut reader);
        readers.push(reader);
        Ok(())
    }

    /// Brings the metrics up to date. It must be called before a reader goes.
    fn count(&self, readers: &mut [Reader]) {
        self.tally.update(|tally| {
            readers.iter_mut().for_each(|reader| reader.add_to(tally));
            tally.counts.lag = readers.iter().map(Reader::lag).max().unwrap_or(0);
        });
    }

    fn retire(&self, reader: &mut Reader) {
        for Retirement { node, time, monitor, .. } in self.retirements.iter() {
            reader.site.handle_retirement(node, *time, monitor.as_deref());
        }
    }

    fn save(&mut self, now: Nanos, readers: &mut [Reader]) -> mpsc::Receiver<u64> {
        let (stored, receiver) = mpsc::channel();
        let readers = readers.iter_mut().map(Reader::save).collect();
        self.checkpoints.post(Job::Store { partition: self.me.site.partition, run: self.me.run, readers, stored });
        self.schedule.handle_taken(now);
        receiver
    }

    fn has_finished(&mut self, stored: &mpsc::Receiver<u64>) -> bool {
        match stored.try_recv() {
            Ok(size) => self.schedule.handle_stored(size),
            Err(TryRecvError::Disconnected) => self.schedule.handle_outdated(),
            Err(TryRecvError::Empty) => return false,
        }
        true
    }

    /// A worker that thaws may claim a partition that it has lost, and silence the true owner until that claims again.
    fn check_run(&self, readers: &[Reader]) -> Result<()> {
        if readers.iter().any(|reader| reader.site.is_outranked()) {
            let action = format!("keep partition {} of `{}`", self.me.site.partition, self.topic);
            return Err(Error::failed(action, "another worker has claimed it"));
        }
        Ok(())
    }

    /// Gives each reader a batch, merges those that meet, and says whether more may be waiting.
    fn read(&mut self, now: Nanos, readers: &mut Vec<Reader>) -> Result<bool> {
        let mut has_more = false;
        let mut index = 0;
        while index < readers.len() {
            let same_source =
                |&(other, reader): &(usize, &Reader)| other != index && reader.source == readers[index].source;
            let others: Vec<_> =
                readers.iter().enumerate().filter(same_source).map(|(_, reader)| reader.span()).collect();
            has_more |= readers[index].read(now, &others, &self.rejected, &self.worker.schemas)?;
            self.schedule.handle_read(mem::take(&mut readers[index].bytes_read));

            match (0..readers.len()).find(|&other| other != index && readers[other].can_absorb(&readers[index])) {
                Some(other) => {
                    self.count(readers);
                    let younger = readers.remove(index.max(other));
                    let (names, partition) = (younger.versions.keys(), self.me.site.partition);
                    tracing::debug!("{names:?} now share a reader of {}/{partition}", self.topic);
                    readers[index.min(other)].absorb(younger)?;
                }
                None => index += 1,
            }
        }
        Ok(has_more)
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        self.worker.set_position(&self.topic, self.me.site.partition, None);
    }
}
