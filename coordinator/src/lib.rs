//! The coordinator service: it drives the engine's coordinator over Kafka.
//!
//! Coordinators share the partitions of the violations topic as a consumer group. The holder of a partition runs a
//! shard for it, and the others stand by.
//!
//! This crate is internal to isoline, and its interface may change in any version.

mod committer;
mod shard;
mod status;

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use isoline_connector::{
    Cluster, Error, EventFormat, EventWriter, Membership, Probe, Result, Sparing, Stop, Topic, keep_trying,
};
use shard::{Shard, Watermark};
pub use status::latest_status;

const WATERMARK_INTERVAL: Duration = Duration::from_secs(1);

/// Runs until `stop` is set, and then leaves the group. It fails only on a wrong setting.
pub fn run(cluster: &Cluster, format: EventFormat, stop: &Stop) -> Result<()> {
    keep_trying(stop, || serve(cluster, format, stop))
}

fn serve(cluster: &Cluster, format: EventFormat, stop: &Stop) -> Result<()> {
    let events = EventWriter::new(cluster, format)?;
    cluster.create_topics()?;
    let violations = cluster.topic(Topic::Violations);
    let probe = Probe::new(cluster)?;
    let partition_count = probe.partitions(&violations)?.len();
    if partition_count != 1 {
        return Err(Error::Setting(format!("`{violations}` has {partition_count} partitions, and must have 1")));
    }
    let membership = Membership::join(cluster, &cluster.name("coordinators"), &violations)?;
    tracing::info!("the coordinator is standing by");

    let mut shards: BTreeMap<i32, Shard> = BTreeMap::new();
    let (mut failures, mut trouble) = (Sparing::default(), Sparing::default());
    let mut next_round = Instant::now();
    while !stop.is_set() {
        for partition in membership.poll_revoked()? {
            shards.remove(&partition);
            tracing::info!("the coordinator is standing by again");
        }
        for partition in membership.held() {
            shards.entry(partition).or_insert_with(|| Shard::spawn(cluster, partition, events.clone()));
        }
        if Instant::now() >= next_round {
            next_round = Instant::now() + WATERMARK_INTERVAL;
            // Starting again fences whoever else is writing, so it waits for the group's word on who holds the partition.
            for (partition, error) in take_failures(&mut shards) {
                if matches!(error, Error::Setting(_)) {
                    return Err(error);
                }
                failures.warn(format_args!("{error}; starting again from the stored state"));
                shards.remove(&partition);
            }
            if let Err(error) = ask_watermarks(&probe, &violations, &shards) {
                trouble.warn(format_args!("{error}; trying again"));
            }
        }
        thread::park_timeout(Duration::from_millis(200));
    }
    Ok(())
}

fn take_failures(shards: &mut BTreeMap<i32, Shard>) -> Vec<(i32, Error)> {
    shards.iter_mut().filter_map(|(&partition, shard)| Some((partition, shard.task.check().err()?))).collect()
}

fn ask_watermarks(probe: &Probe, violations: &str, shards: &BTreeMap<i32, Shard>) -> Result<()> {
    let asked_at = Instant::now();
    let ends = probe.ends(violations, &shards.keys().copied().collect::<Vec<_>>())?;
    for (shard, end) in shards.values().zip(ends) {
        shard.watermarks.post(Watermark { end, asked_at });
    }
    Ok(())
}
