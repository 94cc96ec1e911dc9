//! Checkpoints: the snapshots of one partition's readers, in the compacted checkpoints topic.
//!
//! Every checkpoint has keys of its own, and its writer deletes only lower ones, once it is stored whole. So the
//! highest whole checkpoint of a partition survives any crash, and whatever a former owner goes on writing.

mod format;
mod schedule;
mod writer;

use std::collections::{BTreeMap, BTreeSet};

use format::Shelf;
pub(super) use format::{Key, Saved};
use rdkafka::message::{BorrowedMessage, Message};
pub(super) use schedule::Schedule;
pub(super) use writer::{Job, Writer};

use super::location::Location;
use crate::{Cluster, Definitions, Follower, Origin, Purpose, Result, Sender, Stop, Topic};

/// What the earlier owners of a partition have left.
#[derive(Default)]
pub(super) struct Legacy {
    pub readers: Vec<Saved>,
    pub keys: Vec<Key>,
}

pub(super) fn load(
    cluster: &Cluster,
    stop: &Stop,
    topic: &str,
    partitions: &BTreeSet<i32>,
) -> Result<BTreeMap<i32, Legacy>> {
    let mut shelves: BTreeMap<i32, Shelf> = partitions.iter().map(|&partition| (partition, Shelf::default())).collect();
    let mut follower = Follower::open(cluster, &cluster.topic(Topic::Checkpoints), Origin::Start)?;
    // While the first pass is under way, compaction may remove a checkpoint whose successor lies past its end.
    for _ in 0..2 {
        follower.read_to_end(stop, |record| {
            if let Some(key) = key_of(record).filter(|key| key.topic == topic)
                && let Some(shelf) = shelves.get_mut(&key.partition)
            {
                shelf.put(key, record.payload());
            }
        })?;
    }
    let unpack = |(partition, shelf): (i32, Shelf)| {
        let complain = |why| tracing::warn!("cannot use a checkpoint of partition {partition} of `{topic}`: {why}");
        (partition, Legacy { readers: shelf.newest_whole(complain), keys: shelf.into_keys() })
    };
    Ok(shelves.into_iter().map(unpack).collect())
}

/// Deletes the checkpoints of topics that no monitor reads here, which have no owner to do it.
pub(super) fn sweep(location: &Location, stop: &Stop) -> Result<()> {
    let cluster = &location.source;
    let checkpoints = cluster.topic(Topic::Checkpoints);
    let mut keys = BTreeSet::new();
    Follower::open(cluster, &checkpoints, Origin::Start)?.read_to_end(stop, |record| {
        if let Some(key) = key_of(record) {
            match record.payload() {
                Some(_) => keys.insert(key),
                None => keys.remove(&key),
            };
        }
    })?;
    if keys.is_empty() {
        return Ok(());
    }
    // These are read second, so that every monitor in those checkpoints is either among them or deleted.
    let definitions = Definitions::load(&location.centre, stop)?;
    let here = || definitions.current().filter(|(_, monitor)| monitor.locations.contains(&location.name));
    keys.retain(|key| here().all(|(_, monitor)| monitor.source.topic != key.topic));
    if !keys.is_empty() && definitions.unreadable().next().is_none() {
        let sender = Sender::new(cluster, Purpose::Bulk)?;
        keys.iter().try_for_each(|key| sender.send(&checkpoints, Some(0), Some(key.to_string().as_bytes()), None))?;
        sender.flush(stop)?;
    }
    Ok(())
}

fn key_of(record: &BorrowedMessage) -> Option<Key> {
    Key::parse(str::from_utf8(record.key()?).ok()?)
}
