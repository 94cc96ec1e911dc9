//! Tombstones that have been read and not yet carried out.
//!
//! A tombstone has only its record's timestamp, which trails the readings' own times by the producer's lag. So it
//! waits for its tick, in case its node comes back with an earlier time.

use std::collections::BTreeSet;

use foldhash::HashMap;
use isoline_language::Nanos;

use crate::group::Id;

#[derive(Clone, Debug, Default)]
pub struct Tombstones {
    by_node: HashMap<Id, Nanos>,
    by_time: BTreeSet<(Nanos, Id)>,
}

impl Tombstones {
    /// Of two for one node, the earlier counts.
    pub fn add(&mut self, node: Id, time: Nanos) {
        let time = self.take(node).map_or(time, |other| other.min(time));
        self.by_node.insert(node, time);
        self.by_time.insert((time, node));
    }

    #[inline]
    pub fn take(&mut self, node: Id) -> Option<Nanos> {
        if self.by_node.is_empty() {
            return None;
        }
        self.by_node.remove(&node).inspect(|&time| _ = self.by_time.remove(&(time, node)))
    }

    /// Each node and its time, the earliest first.
    pub fn iter(&self) -> impl Iterator<Item = (Id, Nanos)> {
        self.by_time.iter().map(|&(time, node)| (node, time))
    }
}
