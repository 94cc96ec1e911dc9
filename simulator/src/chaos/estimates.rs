//! The estimates topic, with a log cleaner that may run at any moment.

use std::collections::BTreeSet;
use std::sync::Arc;

use isoline_engine::protocol::broadcast::{Broadcast, StandingStates};

use super::dice::Dice;

#[derive(Default)]
pub struct EstimatesTopic {
    /// With their offsets.
    records: Vec<(usize, Arc<Broadcast>)>,
    end: usize,
    /// How many records the last compaction left.
    cleaned: usize,
}

impl EstimatesTopic {
    pub fn append(&mut self, record: Broadcast) {
        self.records.push((self.end, Arc::new(record)));
        self.end += 1;
    }

    /// Up to `count` records from `offset` on, which moves past them.
    pub fn read(&self, offset: &mut usize, count: usize) -> impl Iterator<Item = Arc<Broadcast>> {
        let rest = &self.records[self.records.partition_point(|(at, _)| at < offset)..];
        *offset = rest.get(count).map_or(self.end, |&(at, _)| at);
        rest.iter().take(count).map(|(_, record)| record.clone())
    }

    /// Reads from the start as a new process does, while the cleaner may run. Gives the offset that it reaches too.
    pub fn load(&mut self, dice: &mut Dice) -> (StandingStates, usize) {
        let (mut states, mut offset) = (StandingStates::default(), 0);
        self.read(&mut offset, dice.pick(0..=self.records.len())).for_each(|record| states.handle(&record));
        if dice.chance(0.5) {
            self.compact(dice.pick(0..=self.end), 0);
        }
        self.read(&mut offset, usize::MAX).for_each(|record| states.handle(&record));
        (states, offset)
    }

    /// Lets the cleaner run. It stays behind `slowest`, the offset of the slowest reader, unless a fault strikes.
    pub fn clean(&mut self, slowest: usize, dice: &mut Dice) {
        if dice.strikes(1) {
            self.compact(self.end, dice.pick(0..=self.end));
        } else if self.records.len() > 2 * self.cleaned + 32 {
            self.compact(slowest, slowest);
        }
    }

    /// Removes the superseded records before one offset, and the tombstones before another.
    fn compact(&mut self, before: usize, tombstones_before: usize) {
        let mut later_keys = BTreeSet::new();
        let is_kept = |&(offset, record): &(usize, &'_ Arc<Broadcast>)| {
            let is_latest = later_keys.insert(record.key.clone());
            offset >= before || (is_latest && !(record.is_tombstone && offset < tombstones_before))
        };
        let newest_first = self.records.iter().rev().map(|(offset, record)| (*offset, record));
        self.records = newest_first.filter(is_kept).map(|(offset, record)| (offset, record.clone())).collect();
        self.records.reverse();
        self.cleaned = self.records.len();
    }
}
