//! The thread that keeps a source topic's partitions in line with its group and its monitors.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use isoline_connector::telemetry::{Check, Role};
use isoline_connector::{
    Defined, Error, Mailbox, Membership, Probe, Purpose, Result, Sender, Sparing, Stop, Task, Topic, keep_trying,
    wall_clock,
};
use isoline_engine::protocol::recovery::CheckpointSchedule;
use isoline_engine::protocol::site::inherits_windows;
use isoline_language::Source;
use isoline_schemas::{Member, Retirement, SiteId};

use crate::Worker;
use crate::checkpoint::{self, Job, Writer};
use crate::feed::Fetcher;
use crate::link::Link;
use crate::metrics::Tally;
use crate::opening::Opener;
use crate::partition::{Order, Partition};
use crate::reader::Watermark;
use crate::rejected::Rejected;

const WATERMARK_INTERVAL: Duration = Duration::from_secs(1);

/// What the sites of a topic are to do.
pub(crate) struct Duties {
    pub monitors: Vec<Defined>,
    pub retirements: Arc<[Retirement]>,
}

/// Post it all its duties whenever one changes.
pub(crate) fn spawn(worker: &Worker, link: &Link, topic: String, mut duties: Duties) -> (Task, Mailbox<Duties>) {
    let (worker, link) = (worker.clone(), link.clone());
    let in_group = Check::new(Role::Worker, "is waiting for Kafka to give it its share of a topic");
    Task::with_mailbox("topic", move |stop, changes| {
        keep_trying(stop, || {
            let joined = Holdings::join(&worker, &link, &topic);
            // One monitor of a topic that is yet to be made must not hold up every worker's replacement.
            if matches!(&joined, Err(Error::MissingTopic(missing)) if *missing == topic) {
                in_group.confirm();
            }
            joined?.serve(stop, &changes, &mut duties, &in_group)
        })
    })
}

struct Held {
    task: Task,
    mailbox: Mailbox<Order>,
    /// The monitors that the partition has been given, by name.
    monitors: BTreeMap<String, Defined>,
}

/// When it is dropped, its sites stop and are saved before the group hands them on.
struct Holdings<'a> {
    held: BTreeMap<i32, Held>,
    membership: Membership,
    fetchers: Vec<Fetcher>,
    checkpoints: Writer,
    rejected: Arc<Rejected>,
    probe: Probe,
    partition_count: i32,
    worker: &'a Worker,
    link: &'a Link,
    topic: &'a str,
}

impl<'a> Holdings<'a> {
    fn join(worker: &'a Worker, link: &'a Link, topic: &'a str) -> Result<Self> {
        let cluster = &worker.location.source;
        let probe = Probe::new(cluster)?;
        let partition_count = probe.partitions(topic)?.len() as i32;
        let rejected = Arc::new(Rejected::new(cluster)?);
        Ok(Holdings {
            held: BTreeMap::new(),
            membership: Membership::join(cluster, &cluster.name(&format!("workers.{topic}")), topic)?,
            fetchers: Vec::new(),
            checkpoints: Writer::spawn(cluster, topic, rejected.clone()),
            rejected,
            probe,
            partition_count,
            worker,
            link,
            topic,
        })
    }

    fn serve(
        mut self,
        stop: &Stop,
        changes: &mpsc::Receiver<Duties>,
        duties: &mut Duties,
        in_group: &Check,
    ) -> Result<()> {
        let mut trouble = Sparing::default();
        let mut next_round = Instant::now();
        while !stop.is_set() {
            if let Some(newest) = changes.try_iter().last() {
                *duties = newest;
                self.tell_all(|| Order::Retirements(duties.retirements.clone()));
            }
            self.release(&self.membership.poll_revoked()?);
            self.fetchers.retain(Fetcher::poll);

            let mut outcome = self.take_up(stop, duties).and_then(|()| self.give_monitors(&duties.monitors));
            if Instant::now() >= next_round {
                next_round = Instant::now() + WATERMARK_INTERVAL;
                self.rejected.check()?;
                let asked = self.count_partitions().and_then(|()| self.ask_watermarks());
                outcome = outcome.and(asked).and(self.drop_failed());
                if outcome.is_ok() && self.membership.has_share() {
                    in_group.confirm();
                }
            }
            // Whatever is left undone is tried again, and the sites keep their windows meanwhile.
            match outcome {
                Err(error @ (Error::Setting(_) | Error::Stopped)) => return Err(error),
                Err(error) => trouble.warn(format_args!("{error}; trying again")),
                Ok(()) => {}
            }
            thread::park_timeout(next_round.saturating_duration_since(Instant::now()));
        }
        let rejected = self.rejected.clone();
        drop(self);
        rejected.catch_up(&Stop::default());
        Ok(())
    }

    fn release(&mut self, partitions: &BTreeSet<i32>) {
        let leaving: Vec<Held> = partitions.iter().filter_map(|partition| self.held.remove(partition)).collect();
        if !leaving.is_empty() {
            leaving.iter().for_each(|held| held.task.request_stop());
            drop(leaving);
            self.checkpoints.catch_up();
            tracing::info!(topic = self.topic, ?partitions, "released partitions");
        }
    }

    fn tell_all(&self, order: impl Fn() -> Order) {
        for held in self.held.values() {
            held.mailbox.post(order());
        }
    }

    fn count_partitions(&mut self) -> Result<()> {
        let count = self.probe.partitions(self.topic)?.len() as i32;
        if count != self.partition_count {
            tracing::info!(topic = self.topic, partitions = count, "the number of partitions has changed");
            self.partition_count = count;
            self.tell_all(|| Order::PartitionCount(count));
        }
        Ok(())
    }

    fn opener(&mut self) -> Opener<'_> {
        Opener {
            cluster: &self.worker.location.source,
            probe: &self.probe,
            topic: self.topic,
            fetchers: &mut self.fetchers,
        }
    }

    /// A partition that is still ours is then taken up afresh, under a new run.
    fn drop_failed(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        self.held.retain(|_, held| held.task.check().map_err(|error| outcome = Err(error)).is_ok());
        outcome
    }

    fn take_up(&mut self, stop: &Stop, duties: &Duties) -> Result<()> {
        let mut partitions = self.membership.held();
        partitions.retain(|partition| !self.held.contains_key(partition));
        if partitions.is_empty() {
            return Ok(());
        }
        self.count_partitions()?;
        // A partition that has just failed here has a checkpoint on its way.
        self.checkpoints.catch_up();
        let run = self.claim(stop, &partitions)?;
        let mut saved = BTreeMap::new();
        for (partition, inherited) in checkpoint::load(&self.worker.location.source, stop, self.topic, &partitions)? {
            self.checkpoints.jobs.post(Job::Inherit(inherited.keys));
            saved.insert(partition, inherited.readers);
        }
        // A partition starts with all its restored readers, or its first checkpoint would supersede the missing ones.
        let mut opened = self.opener().restore(&duties.monitors, saved)?;
        for &partition in &partitions {
            let restored: Vec<_> =
                opened.extract_if(.., |(of, ..)| *of == partition).map(|(_, seed, feed)| (seed, feed)).collect();
            let monitors = restored.iter().flat_map(|(seed, _)| seed.by_name()).collect();
            let driver = Partition {
                worker: self.worker.clone(),
                link: self.link.clone(),
                rejected: self.rejected.clone(),
                topic: self.topic.into(),
                me: Member { site: SiteId { location: self.worker.location.name.clone(), partition }, run },
                partition_count: self.partition_count,
                retirements: duties.retirements.clone(),
                checkpoints: self.checkpoints.jobs.clone(),
                schedule: CheckpointSchedule::new(partition),
                tally: Tally::post(self.topic, partition),
                caught_up: Check::new(Role::Worker, "has not read its partitions to their ends"),
            };
            let name = format!("partition-{partition}");
            let spawn = || Task::with_mailbox(&name, move |stop, orders| driver.run(stop, restored, &orders));
            let (task, mailbox) = self.link.listen(spawn);
            self.held.insert(partition, Held { task, mailbox, monitors });
        }
        tracing::info!(topic = self.topic, ?partitions, "took partitions");
        Ok(())
    }

    /// Returns a run above every earlier one. Only the offset of a claim matters, so it is a tombstone.
    fn claim(&self, stop: &Stop, partitions: &BTreeSet<i32>) -> Result<i64> {
        let sender = Sender::new(&self.worker.location.source, Purpose::Prompt)?;
        let checkpoints = self.worker.location.source.topic(Topic::Checkpoints);
        for partition in partitions {
            let key = format!("claim/{}/{}/{partition}", self.topic, self.worker.location.name);
            sender.send(&checkpoints, Some(0), Some(key.as_bytes()), None)?;
        }
        sender.flush(stop)
    }

    fn give_monitors(&mut self, monitors: &[Defined]) -> Result<()> {
        let wanted: BTreeMap<&String, &Defined> = monitors.iter().map(|defined| (&defined.0.name, defined)).collect();
        // Partitions that lack the same monitors of one source share a consumer.
        let mut partitions_lacking: BTreeMap<Vec<usize>, Vec<i32>> = BTreeMap::new();
        for (&partition, held) in &mut self.held {
            held.monitors.retain(|name, given| match wanted.get(name) {
                Some(wanted) if wanted.0.version == given.0.version => true,
                Some(&wanted) if inherits_windows(given, wanted) => {
                    *given = wanted.clone();
                    held.mailbox.post(Order::Redefine(wanted.clone()));
                    true
                }
                _ => {
                    held.mailbox.post(Order::Remove(name.clone()));
                    false
                }
            });
            let mut lacking: HashMap<&Source, Vec<usize>> = HashMap::new();
            for (index, (definition, monitor)) in monitors.iter().enumerate() {
                if !held.monitors.contains_key(&definition.name) {
                    lacking.entry(&monitor.source).or_default().push(index);
                }
            }
            for indexes in lacking.into_values() {
                partitions_lacking.entry(indexes).or_default().push(partition);
            }
        }
        for (indexes, partitions) in partitions_lacking {
            let monitors: Vec<Defined> = indexes.into_iter().map(|index| monitors[index].clone()).collect();
            for (partition, seed, feed) in self.opener().fill(&monitors, &partitions)? {
                let held = self.held.get_mut(&partition).expect("readers are opened only for held partitions");
                held.monitors.extend(seed.by_name());
                held.mailbox.post(Order::Add(Box::new((seed, feed))));
            }
        }
        Ok(())
    }

    fn ask_watermarks(&self) -> Result<()> {
        let asked_at = wall_clock();
        let ends = self.probe.ends(self.topic, &self.held.keys().copied().collect::<Vec<_>>())?;
        for (held, end) in self.held.values().zip(ends) {
            held.mailbox.post(Order::Watermark(Watermark { end, asked_at }));
        }
        Ok(())
    }
}

impl Drop for Holdings<'_> {
    fn drop(&mut self) {
        self.release(&self.held.keys().copied().collect());
    }
}
