//! The state topic, which the coordinator writes and `apply` also reads.

use std::collections::BTreeMap;

use isoline_schemas::{StateKey, Stored, decode, encode};
use rdkafka::message::Message;

use crate::{Cluster, Error, Follower, Origin, Result, Stop, Topic};

/// A coordinator claims its term by deleting this key, which no monitor has.
pub fn claim_key() -> Vec<u8> {
    encode(&StateKey { name: String::new(), group: None })
}

/// The newest committed value of every key. One that cannot be read is an error: going on would repeat or lose events.
pub fn load_state(cluster: &Cluster, stop: &Stop) -> Result<Vec<(StateKey, Stored)>> {
    let topic = cluster.topic(Topic::State);
    let mut newest = BTreeMap::new();
    Follower::open(cluster, &topic, Origin::Start)?.read_to_end(stop, |record| {
        let key = record.key().unwrap_or_default().to_vec();
        match record.payload() {
            Some(value) => newest.insert(key, (record.offset(), value.to_vec())),
            None => newest.remove(&key),
        };
    })?;
    let entries = newest.into_iter().map(|(key, (offset, value))| {
        let entry = decode(&key).and_then(|key| Ok((key, decode(&value)?)));
        entry.map_err(|error| Error::failed(format!("read offset {offset} of `{topic}`"), error))
    });
    entries.collect()
}
