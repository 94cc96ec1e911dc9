//! The records of one source partition, from a chosen offset.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use isoline_language::{Nanos, SECOND};
use rdkafka::Offset;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Message};

use crate::cluster::{Diagnostics, is_lasting};
use crate::follower::Cursor;
use crate::probe::{partition_list, position};
use crate::{Cluster, Error, MILLISECOND, Probe, Result};

/// A reading may be stamped this much later than its record before it is rejected.
const READING_AHEAD_MAX: Nanos = 3600 * SECOND;

const FETCH_SETTINGS: [(&str, &str); 3] = [
    // These bound each partition's queue. One that is not read stops being fetched, so nothing is ever paused.
    ("queued.min.messages", "20000"),
    ("queued.max.messages.kbytes", "16384"),
    // A queue that has room again waits behind the fetch for the idle partitions. Less would cost an idle worker.
    ("fetch.wait.max.ms", "250"),
];

/// The consumer behind feeds that were opened together. It must be polled, and outlive them.
pub(super) struct Fetcher {
    consumer: Arc<BaseConsumer<Diagnostics>>,
}

impl Fetcher {
    /// Opens a feed for each partition that holds every reading from the time `from` on, or else the whole partition.
    pub fn open(
        cluster: &Cluster,
        probe: &Probe,
        topic: &str,
        partitions: &[i32],
        from: Option<Nanos>,
    ) -> Result<(Fetcher, Vec<Feed>)> {
        let starts = probe.starts(topic, partitions)?;
        // The ends come first, so that a record that arrives between the two questions is not skipped.
        let ends = probe.ends(topic, partitions)?;
        let offsets = match from.map(|from| from.saturating_sub(READING_AHEAD_MAX) / MILLISECOND) {
            Some(millis) if millis > 0 => {
                let found = probe.first_since(topic, partitions, millis)?;
                found.iter().zip(&ends).map(|(found, &end)| found.unwrap_or(end)).collect()
            }
            _ => starts.clone(),
        };

        let consumer = Arc::new(cluster.consumer(&FETCH_SETTINGS)?);
        let action = || format!("read `{topic}`");
        let mut feeds = Vec::new();
        for (index, &partition) in partitions.iter().enumerate() {
            // Splitting comes before assigning, so that no record reaches the consumer's own queue.
            let queue = consumer.split_partition_queue(topic, partition);
            feeds.push(Feed {
                queue: queue.ok_or_else(|| Error::failed(action(), format!("it has no partition {partition}")))?,
                consumer: consumer.clone(),
                topic: topic.into(),
                partition,
                cursor: Cursor { next: offsets[index], first_end: ends[index] },
                skips_records: offsets[index] > starts[index],
            });
        }
        let list = partition_list(topic, feeds.iter().map(|feed| (feed.partition, Offset::Offset(feed.next()))));
        consumer.incremental_assign(&list).map_err(|error| Error::kafka(action(), error))?;
        Ok((Fetcher { consumer }, feeds))
    }

    /// Serves the consumer's own queue, and says whether any feed still uses it.
    pub fn poll(&self) -> bool {
        while self.consumer.context().poll(&self.consumer).is_some() {}
        Arc::strong_count(&self.consumer) > 1
    }
}

pub(super) struct Feed {
    queue: PartitionQueue<Diagnostics>,
    /// Declared after the queue, because destroying a consumer waits for its queues.
    consumer: Arc<BaseConsumer<Diagnostics>>,
    topic: String,
    partition: i32,
    cursor: Cursor,
    /// Whether the partition has records before the first that this feed gives.
    pub skips_records: bool,
}

impl Feed {
    /// Has the calling thread unparked when records arrive.
    pub fn wake_this_thread(&mut self) {
        let owner = thread::current();
        self.queue.set_nonempty_callback(move || owner.unpark());
    }

    pub fn next(&self) -> i64 {
        self.cursor.next
    }

    /// Hands over records until `handle` returns false, and then returns true; or until none is left.
    pub fn read(&mut self, mut handle: impl FnMut(&BorrowedMessage) -> bool) -> Result<bool> {
        loop {
            match self.queue.poll(Duration::ZERO) {
                None => return Ok(false),
                Some(Ok(record)) => {
                    self.cursor.next = record.offset() + 1;
                    if !handle(&record) {
                        return Ok(true);
                    }
                }
                Some(Err(KafkaError::PartitionEOF(_))) => self.cursor.handle_end_of_partition(),
                Some(Err(error)) if is_lasting(&error) => {
                    return Err(Error::kafka(format!("read partition {} of `{}`", self.partition, self.topic), error));
                }
                Some(Err(_)) => {}
            }
        }
    }

    /// Moves past the transaction markers that have been consumed. This asks another thread, so it is not for every batch.
    pub fn pass_markers(&mut self) {
        let position = position(&self.consumer, &self.topic, self.partition);
        self.cursor.next = self.cursor.next.max(position.unwrap_or(0));
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        let list = partition_list(&self.topic, [(self.partition, Offset::Invalid)]);
        if let Err(error) = self.consumer.incremental_unassign(&list) {
            tracing::debug!("cannot stop fetching partition {} of `{}`: {error}", self.partition, self.topic);
        }
    }
}
