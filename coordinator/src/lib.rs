//! The coordinator service: it drives the engine's coordinator over Kafka.
//!
//! Coordinators share the partitions of the violations topic as a consumer group. The holder of a partition runs a
//! shard for it, with the monitors and patterns whose names hash there. One that holds none stands by.
//!
//! This crate is internal to isoline, and its interface may change in any version.

#![doc(hidden)]

mod committer;
mod expiry;
mod inputs;
mod keyspace;
mod metrics;
mod relays;
mod shard;

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use inputs::Horizon;
use isoline_connector::telemetry::{Check, Role};
use isoline_connector::{
    Cluster, Error, EventFormat, EventWriter, Membership, Probe, Result, Sparing, Stop, Topic, keep_trying, wall_clock,
};
use isoline_engine::keyspace::Share;
use shard::{Shard, Watermark};

const WATERMARK_INTERVAL: Duration = Duration::from_secs(1);

/// Runs until `stop` is set, and then leaves the group. It fails only on a wrong setting.
pub fn run(cluster: &Cluster, format: EventFormat, stop: &Stop) -> Result<()> {
    keep_trying(stop, || serve(cluster, format, stop))
}

fn serve(cluster: &Cluster, format: EventFormat, stop: &Stop) -> Result<()> {
    let activity = metrics::ACTIVITY.post(false);
    let events = EventWriter::new(cluster, format)?;
    cluster.create_topics()?;
    cluster.compact_estimates();
    let violations = cluster.topic(Topic::Violations);
    let probe = Probe::new(cluster)?;
    let uncommitted = Probe::uncommitted(cluster)?;
    require_one_partition(&probe, &cluster.topic(Topic::Inputs))?;
    let shares = cluster.shares(&probe)?;
    keyspace::require_same_count(cluster, shares, stop)?;
    let membership = Membership::join(cluster, &cluster.name("coordinators"), &violations)?;
    tracing::info!("the coordinator is standing by");

    let in_group = Check::new(Role::Coordinator, "is waiting for Kafka to make it active or a standby");
    let mut shards: BTreeMap<i32, Shard> = BTreeMap::new();
    let (mut failures, mut trouble) = (Sparing::default(), Sparing::default());
    let mut next_round = Instant::now();
    while !stop.is_set() {
        for partition in membership.poll_revoked()? {
            shards.remove(&partition);
            tracing::info!(partition, "the coordinator is standing by again");
        }
        for partition in membership.held() {
            if partition >= shares {
                return Err(cluster.partitions_changed(&format!("`{violations}` has gained partitions")));
            }
            shards
                .entry(partition)
                .or_insert_with(|| Shard::spawn(cluster, Share { partition, of: shares }, events.clone()));
        }
        activity.update(|is_active| *is_active = !shards.is_empty());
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
            match ask_watermarks(cluster, &probe, &uncommitted, &shards) {
                Ok(()) if membership.has_share() && shards.len() == membership.held().len() => in_group.confirm(),
                Ok(()) => {}
                Err(error) => trouble.warn(format_args!("{error}; trying again")),
            }
        }
        thread::park_timeout(Duration::from_millis(200));
    }
    Ok(())
}

fn take_failures(shards: &mut BTreeMap<i32, Shard>) -> Vec<(i32, Error)> {
    shards.iter_mut().filter_map(|(&partition, shard)| Some((partition, shard.task.check().err()?))).collect()
}

fn require_one_partition(probe: &Probe, topic: &str) -> Result<()> {
    match probe.partitions(topic)?.len() {
        1 => Ok(()),
        count => Err(Error::Setting(format!("`{topic}` has {count} partitions, and must have 1"))),
    }
}

fn ask_watermarks(cluster: &Cluster, probe: &Probe, uncommitted: &Probe, shards: &BTreeMap<i32, Shard>) -> Result<()> {
    if shards.is_empty() {
        // This shows that a standby is not cut off.
        return probe.partitions(&cluster.topic(Topic::Violations)).map(drop);
    }
    let asked_at = Instant::now();
    let ends = probe.ends(&cluster.topic(Topic::Violations), &shards.keys().copied().collect::<Vec<_>>())?;
    let horizon = ask_horizon(cluster, uncommitted);
    for (shard, end) in shards.values().zip(ends) {
        shard.watermarks.post(Watermark { end, asked_at, horizon: horizon.as_ref().ok().copied() });
    }
    horizon.map(drop)
}

/// A commit returns before its records can be read, so only the uncommitted ends are sure to lie past them.
fn ask_horizon(cluster: &Cluster, uncommitted: &Probe) -> Result<Horizon> {
    let (time, inputs) = (wall_clock(), cluster.topic(Topic::Inputs));
    require_one_partition(uncommitted, &inputs)?;
    let inputs_end = uncommitted.ends(&inputs, &[0])?[0];
    Ok(Horizon { time, inputs_end, definitions_end: uncommitted.ends(&cluster.topic(Topic::Monitors), &[0])?[0] })
}
