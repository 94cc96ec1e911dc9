//! A sink's place in the events topic.

use std::collections::{BTreeMap, BTreeSet};

use isoline_connector::{
    Client, Diagnostics, Error, Membership, Probe, REQUEST_TIMEOUT, Result, Topic, is_lasting, partition_list, position,
};
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{Message, OwnedMessage};
use tokio::task::block_in_place;

use crate::Sink;

/// By partition, the first offset that has not been dealt with.
pub(crate) type Offsets = BTreeMap<i32, i64>;

/// Reads the committed records of some partitions, from where the sink's group left off.
pub(crate) struct EventConsumer<'a> {
    sink: &'a Sink,
    topic: String,
    consumer: Client<BaseConsumer<Diagnostics>>,
    places: Offsets,
    committed: Offsets,
    ends: Option<Vec<i64>>,
}

impl<'a> EventConsumer<'a> {
    pub fn open(
        sink: &'a Sink,
        membership: &Membership,
        probe: &Probe,
        held: &BTreeSet<i32>,
    ) -> Result<EventConsumer<'a>> {
        let topic = sink.cluster.topic(Topic::Events);
        // This also shows that a sink with no partition is standing by, and not cut off.
        let partitions = probe.partitions(&topic)?;
        let mut places = Offsets::new();
        if !held.is_empty() {
            places = find_places(sink, membership, probe, &topic, &partitions, held)?;
        }
        let consumer = sink.cluster.consumer(&[("isolation.level", "read_committed")])?;
        let offsets = places.iter().map(|(&partition, &place)| (partition, Offset::Offset(place)));
        (consumer.assign(&partition_list(&topic, offsets)))
            .map_err(|error| Error::kafka(format!("read `{topic}`"), error))?;
        Ok(EventConsumer { sink, topic, consumer, committed: places.clone(), places, ends: None })
    }

    fn partitions(&self) -> Vec<i32> {
        self.places.keys().copied().collect()
    }

    pub fn places(&self) -> &Offsets {
        &self.places
    }

    /// Call it only when the last record has been passed.
    pub fn next(&mut self) -> Result<Option<OwnedMessage>> {
        loop {
            match self.consumer.context().poll(&self.consumer) {
                Some(Ok(record)) => return Ok(Some(record.detach())),
                Some(Err(KafkaError::PartitionEOF(partition))) => {
                    // A transaction's marker is not lag.
                    let position = position(&self.consumer, &self.topic, partition).unwrap_or_default();
                    self.places.entry(partition).and_modify(|place| *place = position.max(*place));
                }
                Some(Err(error)) if is_lasting(&error) => {
                    return Err(Error::kafka(format!("read `{}`", self.topic), error));
                }
                Some(Err(_)) => {}
                None => return Ok(None),
            }
        }
    }

    /// Waits until there may be a next record.
    pub async fn arrival(&self) {
        self.consumer.context().arrival().await;
    }

    pub fn pass(&mut self, record: &impl Message) {
        self.places.insert(record.partition(), record.offset() + 1);
    }

    pub fn commit(&mut self, membership: &Membership) -> Result<()> {
        if self.places != self.committed {
            block_in_place(|| commit(self.sink, membership, &self.topic, &self.places))?;
            self.committed.clone_from(&self.places);
        }
        Ok(())
    }

    pub fn find_ends(&mut self, probe: &Probe) -> Result<()> {
        self.ends = None;
        self.ends = Some(probe.ends(&self.topic, &self.partitions())?);
        Ok(())
    }

    pub fn lag(&self) -> Option<u64> {
        Some(self.ends.as_ref()?.iter().zip(self.places.values()).map(|(end, place)| (end - place).max(0) as u64).sum())
    }
}

fn commit(sink: &Sink, membership: &Membership, topic: &str, places: &Offsets) -> Result<()> {
    let offsets = partition_list(topic, places.iter().map(|(&partition, &place)| (partition, Offset::Offset(place))));
    (membership.client().commit(&offsets, CommitMode::Sync))
        .map_err(|error| Error::kafka(format!("commit the place of `{}`", sink.group()), error))
}

fn find_places(
    sink: &Sink,
    membership: &Membership,
    probe: &Probe,
    topic: &str,
    partitions: &[i32],
    held: &BTreeSet<i32>,
) -> Result<Offsets> {
    let failed = |error| Error::kafka(format!("find the place of `{}`", sink.group()), error);
    let question = partition_list(topic, partitions.iter().map(|&partition| (partition, Offset::Invalid)));
    let mut stored = Offsets::new();
    for element in membership.client().committed_offsets(question, REQUEST_TIMEOUT).map_err(failed)?.elements() {
        element.error().map_err(failed)?;
        if let Offset::Offset(offset) = element.offset() {
            stored.insert(element.partition(), offset);
        }
    }
    // It is stored at once and for every partition, so that one without a place is known to have been added since.
    if stored.is_empty() {
        let origins =
            if sink.from_beginning { probe.starts(topic, partitions)? } else { probe.ends(topic, partitions)? };
        stored = partitions.iter().copied().zip(origins).collect();
        commit(sink, membership, topic, &stored)?;
    }

    let held: Vec<i32> = held.iter().copied().collect();
    let ends = Probe::with_isolation(&sink.cluster, "read_uncommitted")?.ends(topic, &held)?;
    let mut places = Offsets::new();
    for ((&partition, start), end) in held.iter().zip(probe.starts(topic, &held)?).zip(ends) {
        let mut place = stored.get(&partition).copied().unwrap_or(start);
        if place < start {
            let missed = (start - place) as u64;
            tracing::warn!(
                "{missed} offsets of `{topic}` were deleted before they were delivered; raise its retention"
            );
            sink.progress.update(|counts| counts.missed += missed);
            place = start;
        } else if place > end {
            tracing::warn!("`{topic}` ends before this sink's place, so it was made anew; reading it from its start");
            place = start;
        }
        places.insert(partition, place);
    }
    if places.iter().any(|(partition, place)| stored.get(partition) != Some(place)) {
        commit(sink, membership, topic, &places)?;
    }
    Ok(places)
}
