//! Feeds the embedded broker no faster than the worker reads, since it silently drops a partition's data past 5 MiB.

use std::collections::HashMap;

use anyhow::ensure;
use isoline_connector::{Cluster, Purpose, Sender, Stop, Worker, wall_clock};
use isoline_language::Nanos;

/// At most two batches are unread, and a batch overshoots by at most one row of 1 MiB.
const BATCH_BYTES: usize = 1 << 20;
/// More than Kafka's framing adds to a record.
const RECORD_OVERHEAD_BYTES: usize = 32;

/// Each batch is a stretch of time across all partitions, so none falls behind and has late readings.
pub struct Feeder<'a> {
    sender: Sender,
    worker: &'a Worker,
    topic: &'a str,
    /// Nodes are dealt out in turn, which leaves no partition empty.
    partition_of: HashMap<String, usize>,
    /// How many records each partition has been sent.
    ends: Vec<i64>,
    /// The same, before the last batch.
    earlier_ends: Vec<i64>,
    batch_bytes: usize,
    newest: Option<Nanos>,
    started: Nanos,
    /// How many times faster than life the readings are sent, unless that is as fast as they are read.
    speed: Option<Nanos>,
    /// The time of the first reading, and the wall clock when the worker had read it.
    origin: Option<(Nanos, Nanos)>,
}

impl<'a> Feeder<'a> {
    pub fn new(
        cluster: &Cluster,
        worker: &'a Worker,
        topic: &'a str,
        partitions: usize,
        speed: Option<Nanos>,
    ) -> anyhow::Result<Self> {
        Ok(Feeder {
            sender: Sender::new(cluster, Purpose::Bulk)?,
            worker,
            topic,
            partition_of: HashMap::new(),
            ends: vec![0; partitions],
            earlier_ends: vec![0; partitions],
            batch_bytes: 0,
            newest: None,
            started: wall_clock(),
            speed,
            origin: None,
        })
    }

    pub fn send(&mut self, time: Nanos, node: &str, value: &[u8]) -> anyhow::Result<()> {
        ensure!(time <= self.started, "the data runs into the future, which a worker would wait for; use `backtest`");
        if self.batch_bytes == 0 {
            self.earlier_ends.clone_from(&self.ends);
        }
        let partition = self.partition_of.get(node).copied().unwrap_or_else(|| {
            let partition = self.partition_of.len() % self.ends.len();
            self.partition_of.insert(node.into(), partition);
            partition
        });
        self.sender.send(self.topic, Some(partition as i32), Some(node.as_bytes()), Some(value))?;
        self.ends[partition] += 1;
        self.batch_bytes += node.len() + value.len() + RECORD_OVERHEAD_BYTES;
        self.newest = Some(time);
        Ok(())
    }

    pub fn is_batch_full(&self) -> bool {
        self.batch_bytes >= BATCH_BYTES || self.is_ahead_of_time()
    }

    pub fn end_batch(&mut self) -> anyhow::Result<()> {
        self.batch_bytes = 0;
        self.sender.flush(&Stop::default())?;
        Ok(())
    }

    pub fn has_room(&mut self) -> bool {
        if self.origin.is_none() && self.is_all_read() {
            self.origin = self.newest.map(|first| (first, wall_clock()));
        }
        self.has_read(&self.earlier_ends) && !self.is_ahead_of_time()
    }

    pub fn is_all_read(&self) -> bool {
        self.has_read(&self.ends)
    }

    pub fn sent(&self) -> u64 {
        self.ends.iter().sum::<i64>() as u64
    }

    pub fn newest(&self) -> Option<Nanos> {
        self.newest
    }

    fn is_ahead_of_time(&self) -> bool {
        self.speed.zip(self.newest).is_some_and(|(speed, newest)| {
            self.origin.is_none_or(|(first, since)| (newest - first) / speed > wall_clock() - since)
        })
    }

    fn has_read(&self, ends: &[i64]) -> bool {
        (0..).zip(ends).all(|(partition, &end)| self.worker.position(self.topic, partition) >= Some(end))
    }
}
