//! Writes events and state in transactions, on a thread of its own so that no directive waits for a commit.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use isoline_connector::{Cluster, EventWriter, Mailbox, RejectedRecord, Result, Sender, Stop, Task, Topic, wall_clock};
use isoline_engine::internal::Step;
use isoline_schemas::{Downlink, Event, Progress, Relay, Relays, StateKey, Status, Stored, encode};

use crate::metrics::DetectionDelay;

/// The least time between transactions that hold no event. A replay settles far more often than that.
const QUIET_COMMIT_INTERVAL: Duration = Duration::from_millis(50);

/// Roughly in records, or in KiB for large ones. A transaction must stay well within its time-out.
const BACKLOG_MAX: usize = 20_000;

/// For each monitor, of the statuses that were overtaken before they could be written.
const CARRIED_POINTS_MAX: usize = 128;

/// One or more whole steps.
#[derive(Debug, Default, PartialEq)]
pub struct Batch {
    events: Vec<Event>,
    state: BTreeMap<StateKey, Option<Stored>>,
    /// By the partition that they are for.
    relays: BTreeMap<i32, Vec<Relay>>,
    /// How far the definitions had been read.
    pub definitions_read: i64,
    progress: BTreeMap<String, Progress>,
    status: Option<Status>,
    /// Records of the inputs topic. The offset past them is in `state`.
    pub rejected: Vec<RejectedRecord>,
    /// The patterns whose definitions are to be deleted.
    pub expired: Vec<String>,
}

impl Batch {
    /// The step's directives are left out.
    pub fn new(Step { events, state, relays, progress, .. }: Step, status: Option<Status>) -> Batch {
        let progress = progress.into_iter().map(|progress| (progress.monitor.clone(), progress)).collect();
        let mut batch = Batch { events, state: state.into_iter().collect(), progress, status, ..Batch::default() };
        relays.into_iter().for_each(|(partition, relay)| batch.relays.entry(partition).or_default().push(relay));
        batch
    }

    fn append(&mut self, later: Batch) {
        self.events.extend(later.events);
        self.state.extend(later.state);
        later
            .relays
            .into_iter()
            .for_each(|(partition, relays)| self.relays.entry(partition).or_default().extend(relays));
        self.definitions_read = later.definitions_read;
        self.progress.extend(later.progress);
        if let Some(mut status) = later.status {
            // A status has only the points since the one before.
            for mut earlier in self.status.take().into_iter().flat_map(|status| status.monitors) {
                if let Some(same) =
                    status.monitors.iter_mut().find(|it| it.name == earlier.name && it.version == earlier.version)
                {
                    earlier.points.drain(..earlier.points.len().saturating_sub(CARRIED_POINTS_MAX));
                    same.points.splice(..0, earlier.points);
                }
            }
            self.status = Some(status);
        }
        self.rejected.extend(later.rejected);
        self.expired.extend(later.expired);
    }

    fn weight(&self) -> usize {
        let relays = self.relays.values().flatten().map(|relay| relay.inputs.len().max(1));
        let rejected = self.rejected.iter().map(|it| 1 + (it.bytes() >> 10));
        self.events.len() + self.state.len() + relays.chain(rejected).sum::<usize>()
    }

    fn needs_transaction(&self) -> bool {
        self.weight() > 0 || !self.expired.is_empty()
    }

    fn is_empty(&self) -> bool {
        !self.needs_transaction() && self.progress.is_empty() && self.status.is_none()
    }
}

/// What is not yet committed when it is dropped is lost whole, and the next term finds it again.
pub struct Committer {
    task: Task,
    batches: Mailbox<Batch>,
    /// The weight of the batches that wait for their turn.
    backlog: Arc<AtomicUsize>,
}

impl Committer {
    /// `writer` is the fenced producer, and `sender` the one that carries the directives.
    pub fn spawn(
        cluster: &Cluster,
        partition: i32,
        events: EventWriter,
        writer: Sender,
        sender: Arc<Sender>,
    ) -> Committer {
        let backlog = Arc::<AtomicUsize>::default();
        let output = Output { cluster: cluster.clone(), partition, events, writer, sender, backlog: backlog.clone() };
        let (task, batches) = Task::with_mailbox("committer", move |stop, batches| output.serve(stop, &batches));
        Committer { task, batches, backlog }
    }

    /// Input that can wait should then do so.
    pub fn is_behind(&self) -> bool {
        self.backlog.load(Ordering::Relaxed) > BACKLOG_MAX
    }

    /// Fails if an earlier batch did, and then no later one has been written.
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        if !batch.is_empty() {
            self.backlog.fetch_add(batch.weight(), Ordering::Relaxed);
            self.batches.post(batch);
        }
        self.task.check()
    }
}

struct Output {
    cluster: Cluster,
    partition: i32,
    events: EventWriter,
    writer: Sender,
    sender: Arc<Sender>,
    backlog: Arc<AtomicUsize>,
}

impl Output {
    fn serve(&self, stop: &Stop, batches: &mpsc::Receiver<Batch>) -> Result<()> {
        let (mut pending, mut weight) = (Batch::default(), 0);
        let mut next_quiet_commit = Instant::now();
        let delay = DetectionDelay::new();
        while !stop.is_set() {
            for batch in batches.try_iter() {
                weight += batch.weight();
                pending.append(batch);
            }
            let wait = next_quiet_commit.saturating_duration_since(Instant::now());
            if pending.is_empty() {
                thread::park();
            } else if pending.needs_transaction() && pending.events.is_empty() && !wait.is_zero() {
                thread::park_timeout(wait);
            } else {
                let batch = mem::take(&mut pending);
                self.backlog.fetch_sub(mem::take(&mut weight), Ordering::Relaxed);
                if batch.needs_transaction() {
                    self.writer.transact(|| self.write(&batch))?;
                    next_quiet_commit = Instant::now() + QUIET_COMMIT_INTERVAL;
                    let now = wall_clock();
                    batch.events.iter().for_each(|event| delay.record(event, now));
                }
                self.announce(batch)?;
            }
        }
        Ok(())
    }

    fn write(&self, batch: &Batch) -> Result<()> {
        let state = self.cluster.topic(Topic::State);
        for event in &batch.events {
            self.events.send(&self.writer, event)?;
        }
        for (key, stored) in &batch.state {
            let value = stored.as_ref().map(encode);
            self.writer.send(&state, Some(self.partition), Some(&encode(key)), value.as_deref())?;
        }
        for (&partition, relays) in &batch.relays {
            let wrap = |relays| Relays { definitions_read: batch.definitions_read, relays };
            self.writer
                .send_parts(&self.cluster.topic(Topic::Relays), partition, relays.clone(), &wrap, &|it| it.relays)?;
        }
        for record in &batch.rejected {
            record.send(&self.writer, &self.cluster.topic(Topic::Rejected))?;
        }
        for name in &batch.expired {
            self.writer.send(&self.cluster.topic(Topic::Monitors), None, Some(name.as_bytes()), None)?;
        }
        Ok(())
    }

    /// Sites forget what has settled and users rely on it, so they hear of it only once it is stored.
    fn announce(&self, batch: Batch) -> Result<()> {
        if let Some(status) = &batch.status {
            self.sender.send(&self.cluster.topic(Topic::Status), Some(self.partition), None, Some(&encode(status)))?;
        }
        let progress: Vec<Progress> = batch.progress.into_values().collect();
        if progress.is_empty() {
            return Ok(());
        }
        let wrap = |progress| Downlink { directives: Vec::new(), progress };
        self.sender.send_parts(&self.cluster.topic(Topic::Estimates), 0, progress, &wrap, &|downlink| downlink.progress)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(tick: i64, state: &[(&str, Option<Stored>)]) -> Batch {
        let event = Event { id: tick.to_string(), ..Event::default() };
        let state =
            state.iter().map(|(name, stored)| (StateKey { name: name.to_string(), group: None }, stored.clone()));
        let progress = Progress {
            monitor: "a".into(),
            version: 1,
            round: None,
            serial: 0,
            history: None,
            settled: Some(tick),
            fleet_time: None,
        };
        let step = Step { events: vec![event], state: state.collect(), progress: vec![progress], ..Step::default() };
        Batch::new(step, None)
    }

    #[test]
    fn merged_steps_keep_every_event_and_the_last_of_the_rest() {
        let stored = Some(Stored::default());
        let mut merged = step(1, &[("deleted", stored.clone()), ("made", None), ("untouched", stored.clone())]);
        merged.append(step(2, &[("deleted", None), ("made", stored.clone())]));

        let expected = step(2, &[("deleted", None), ("made", stored.clone()), ("untouched", stored)]);
        assert_eq!(merged.events.iter().map(|event| event.id.as_str()).collect::<Vec<_>>(), ["1", "2"]);
        assert_eq!((merged.state, merged.progress), (expected.state, expected.progress));
    }
}
