//! The thread that encodes and stores the checkpoints of one source topic.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use super::format::{Key, Saved, pack};
use crate::worker::rejected::Rejected;
use crate::{Cluster, Mailbox, Purpose, Result, Sender, Sparing, Stop, Task, Topic};

/// A handover waits no longer for its checkpoints. An older one only makes the next owner read more.
const HANDOVER_WAIT_MAX: Duration = Duration::from_secs(5);

pub enum Job {
    /// `stored` gets the size before compression, and is dropped unused after a failure.
    Store {
        partition: i32,
        run: i64,
        readers: Vec<Saved>,
        stored: mpsc::Sender<u64>,
    },
    /// Records of earlier owners, to be deleted once they are superseded.
    Inherit(Vec<Key>),
    Acknowledge(mpsc::Sender<()>),
}

pub struct Writer {
    pub jobs: Mailbox<Job>,
    _task: Task,
}

impl Writer {
    pub fn spawn(cluster: &Cluster, topic: &str, rejected: Arc<Rejected>) -> Writer {
        let (cluster, topic) = (cluster.clone(), topic.into());
        let store = Store { cluster, topic, rejected, sender: None, serial: 0, written: BTreeMap::new() };
        let (_task, jobs) = Task::with_mailbox("checkpoints", move |stop, jobs| store.serve(stop, &jobs));
        Writer { jobs, _task }
    }

    /// Waits a short while for the jobs posted so far.
    pub fn catch_up(&self) {
        let (done, wait) = mpsc::channel();
        self.jobs.post(Job::Acknowledge(done));
        wait.recv_timeout(HANDOVER_WAIT_MAX).ok();
    }
}

struct Store {
    cluster: Cluster,
    topic: String,
    rejected: Arc<Rejected>,
    sender: Option<Sender>,
    serial: i64,
    /// By partition, the keys that may have a value.
    written: BTreeMap<i32, BTreeSet<Key>>,
}

impl Store {
    fn serve(mut self, stop: &Stop, jobs: &mpsc::Receiver<Job>) -> Result<()> {
        let mut trouble = Sparing::default();
        while !stop.is_set() {
            match jobs.try_recv() {
                Ok(Job::Store { partition, run, readers, stored }) => match self.store(stop, partition, run, readers) {
                    Ok(size) => drop(stored.send(size)),
                    Err(error) => {
                        trouble.warn(format_args!("a checkpoint of `{}` was not stored: {error}", self.topic));
                        stop.sleep(Duration::from_secs(1));
                    }
                },
                Ok(Job::Inherit(keys)) => {
                    for key in keys {
                        self.written.entry(key.partition).or_default().insert(key);
                    }
                }
                Ok(Job::Acknowledge(done)) => drop(done.send(())),
                Err(_) => thread::park(),
            }
        }
        Ok(())
    }

    fn store(&mut self, stop: &Stop, partition: i32, run: i64, readers: Vec<Saved>) -> Result<u64> {
        // It is put back only after success, so that no failed record is mistaken for one of the next checkpoint.
        let sender = self.sender.take().map_or_else(|| Sender::new(&self.cluster, Purpose::Prompt), Ok)?;
        let checkpoints = self.cluster.topic(Topic::Checkpoints);
        let send = |key: &Key, value: Option<&[u8]>| {
            sender.send(&checkpoints, Some(0), Some(key.to_string().as_bytes()), value)
        };
        self.serial += 1;
        let manifest = Key { topic: self.topic.clone(), partition, run, serial: self.serial, part: 0 };
        let packed = pack(readers);
        let written = self.written.entry(partition).or_default();
        written.extend((0..=packed.parts.len() as i32).map(|part| manifest.with_part(part)));

        (1..).zip(&packed.parts).try_for_each(|(part, bytes)| send(&manifest.with_part(part), Some(bytes)))?;
        sender.flush(stop)?;
        // Records before the checkpoint are never read again, so the copies of rejected ones must be safe first.
        self.rejected.catch_up(stop);
        stop.check()?;
        send(&manifest, Some(&packed.manifest))?;
        sender.flush(stop)?;
        written.range(..&manifest).try_for_each(|superseded| send(superseded, None))?;
        sender.flush(stop)?;

        written.retain(|key| *key >= manifest);
        self.sender = Some(sender);
        Ok(packed.uncompressed_bytes)
    }
}
