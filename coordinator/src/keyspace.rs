//! Keeps the number of coordinators' partitions as it was. Another number would move names away from their state.

use isoline_connector::{CancellationToken, Cluster, Result, Sender, Topic, load_partition_state};
use isoline_schemas::{StateKey, Stored, encode};

/// No monitor's name has a slash.
const KEY: &str = "partitions/";

/// Call it in a transaction of the first partition's coordinator.
pub fn record_count(cluster: &Cluster, writer: &Sender, count: i32) -> Result<()> {
    let key = encode(&StateKey { name: KEY.into(), group: None });
    let value = encode(&Stored { offset: Some(count.into()), ..Stored::default() });
    writer.send(&cluster.topic(Topic::State), Some(0), Some(&key), Some(&value))
}

pub fn require_same_count(cluster: &Cluster, count: i32, stop: &CancellationToken) -> Result<()> {
    // Kafka can only add partitions.
    if count == 1 {
        return Ok(());
    }
    let stored = load_partition_state(cluster, 0, stop)?;
    match stored.into_iter().find(|(key, _)| key.name == KEY).and_then(|(_, stored)| stored.offset) {
        Some(before) if before != i64::from(count) => Err(cluster.partitions_changed(&format!(
            "`{}` has grown from {before} partitions to {count}",
            cluster.topic(Topic::State)
        ))),
        _ => Ok(()),
    }
}
