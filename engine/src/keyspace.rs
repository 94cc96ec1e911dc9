//! Which partition of the violations topic a name belongs to.

use std::collections::BTreeMap;

use isoline_schemas::SiteUpdate;

/// One of several partitions, each with a coordinator of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub partition: i32,
    pub of: i32,
}

impl Share {
    pub const WHOLE: Share = Share { partition: 0, of: 1 };

    pub fn holds(self, name: &str) -> bool {
        partition_of(name, self.of) == self.partition
    }
}

/// As Kafka's Java producer places a key. Stored state lies where this says, so it must never change.
pub fn partition_of(name: &str, partitions: i32) -> i32 {
    (murmur2::murmur2(name.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) as i32 % partitions
}

/// What the coordinator of each partition is to hear of an update.
pub fn split_update(mut update: SiteUpdate, partitions: i32) -> BTreeMap<i32, SiteUpdate> {
    let mut parts = BTreeMap::new();
    for monitor in std::mem::take(&mut update.monitors) {
        let part = parts.entry(partition_of(&monitor.monitor, partitions)).or_insert_with(|| update.clone());
        part.monitors.push(monitor);
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_where_they_are() {
        assert_eq!(["spread", "dry-air", "decoupled"].map(|name| partition_of(name, 1000)), [804, 914, 96]);
    }
}
