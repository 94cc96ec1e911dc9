//! The thread that encodes and stores the checkpoints of one source topic.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use isoline_connector::{Cluster, Mailbox, Purpose, Result, Sender, Sparing, Stop, Task, Topic};
use isoline_engine::protocol::recovery::{CheckpointKey, CheckpointPlan, CheckpointWriter};

use super::format::{Saved, pack};
use crate::rejected::Rejected;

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
    Inherit(Vec<CheckpointKey>),
    Acknowledge(mpsc::Sender<()>),
}

pub struct Writer {
    pub jobs: Mailbox<Job>,
    _task: Task,
}

impl Writer {
    pub fn spawn(cluster: &Cluster, topic: &str, rejected: Arc<Rejected>) -> Writer {
        let (cluster, topic) = (cluster.clone(), topic.into());
        let store = Store { cluster, topic, rejected, sender: None, writer: CheckpointWriter::default() };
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
    writer: CheckpointWriter,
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
                Ok(Job::Inherit(keys)) => self.writer.inherit(keys),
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
        let send = |key: &CheckpointKey, value: Option<&[u8]>| {
            sender.send(&checkpoints, Some(0), Some(key.to_string().as_bytes()), value)
        };
        let packed = pack(readers);
        let CheckpointPlan { parts, manifest, deletions } =
            self.writer.plan(&self.topic, partition, run, packed.parts.len());

        parts.iter().zip(&packed.parts).try_for_each(|(key, bytes)| send(key, Some(bytes)))?;
        sender.flush(stop)?;
        // Records before the checkpoint are never read again, so the copies of rejected ones must be safe first.
        self.rejected.catch_up(stop);
        stop.check()?;
        send(&manifest, Some(&packed.manifest))?;
        sender.flush(stop)?;
        deletions.iter().try_for_each(|superseded| send(superseded, None))?;
        sender.flush(stop)?;

        self.writer.handle_stored(&manifest);
        self.sender = Some(sender);
        Ok(packed.uncompressed_bytes)
    }
}
