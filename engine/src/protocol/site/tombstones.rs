//! Tombstones that some monitor has yet to carry out.
//!
//! A tombstone has only its record's timestamp, which trails the readings' own times by the producer's lag. So it
//! waits for each monitor's tick, in case its node comes back with an earlier time.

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
        if self.is_empty() {
            return None;
        }
        self.by_node.remove(&node).inspect(|&time| _ = self.by_time.remove(&(time, node)))
    }

    pub fn is_empty(&self) -> bool {
        self.by_node.is_empty()
    }

    pub fn forget_through(&mut self, time: Nanos) {
        while let Some(&(_, node)) = self.by_time.first().filter(|first| first.0 <= time) {
            self.take(node);
        }
    }

    /// Each node and its time, the earliest first.
    pub fn after(&self, time: Nanos) -> impl Iterator<Item = (Id, Nanos)> {
        self.by_time.range((time.saturating_add(Nanos(1)), 0)..).map(|&(time, node)| (node, time))
    }
}
