//! The broadcast as a compacted topic: which key each message has, and what a reader holds after reading it.
//!
//! | Key | Value |
//! | --- | --- |
//! | `MONITOR/TERM` | The round's seating |
//! | `MONITOR/TERM/GROUP` | The group's whole state: its estimate, shares and timer. A tombstone makes it cold. |
//! | `asks` | Directives that need not outlast compaction, since a site that is granted a seat is sent them again |
//! | `progress` | The settled ticks and the time, which are repeated every few seconds |
//!
//! The term in a key fences off a deposed coordinator: whatever it still writes cannot replace its successor's states.

use std::collections::BTreeMap;

use isoline_schemas::{Directive, Downlink, Progress};
use xxhash_rust::xxh3::xxh3_64;

use crate::keyspace::Share;

const ASKS_KEY: &str = "asks";
const PROGRESS_KEY: &str = "progress";
/// This many of the largest group names fit in a record with room to spare.
const ASKS_PER_RECORD_MAX: usize = 1000;

/// A record of the estimates topic.
#[derive(Clone, Debug, PartialEq)]
pub struct Broadcast {
    pub key: String,
    /// What the sites that are following are told. A tombstone carries it in a header.
    pub downlink: Downlink,
    pub is_tombstone: bool,
}

impl Broadcast {
    /// The records for some directives, in their order.
    pub fn of_directives(directives: Vec<Directive>) -> Vec<Broadcast> {
        let mut records: Vec<Broadcast> = Vec::new();
        for directive in directives {
            let key = state_key(&directive).unwrap_or_else(|| ASKS_KEY.to_owned());
            let is_tombstone = directive.instruction.as_ref().is_some_and(|instruction| instruction.forget);
            let has_room = |last: &&mut Broadcast| last.downlink.directives.len() < ASKS_PER_RECORD_MAX;
            match records.last_mut().filter(|last| key == ASKS_KEY && last.key == key).filter(has_room) {
                Some(asks) => asks.downlink.directives.push(directive),
                None => {
                    let downlink = Downlink { directives: vec![directive], progress: Vec::new() };
                    records.push(Broadcast { key, downlink, is_tombstone });
                }
            }
        }
        records
    }

    pub fn of_progress(progress: Vec<Progress>) -> Broadcast {
        let downlink = Downlink { directives: Vec::new(), progress };
        Broadcast { key: PROGRESS_KEY.to_owned(), downlink, is_tombstone: false }
    }

    /// Removes a state of a round that is over. No site needs to hear of that.
    pub fn tombstone(key: String) -> Broadcast {
        Broadcast { key, downlink: Downlink::default(), is_tombstone: true }
    }
}

pub fn seating_key(monitor: &str, term: i64) -> String {
    format!("{monitor}/{term}")
}

pub fn group_key(monitor: &str, term: i64, group: &str) -> String {
    format!("{monitor}/{term}/{group}")
}

/// `None` for a directive that is not a whole state.
fn state_key(Directive { monitor, round, instruction, .. }: &Directive) -> Option<String> {
    match instruction {
        Some(instruction) => instruction.from.map(|_| group_key(monitor, round.term, &instruction.group)),
        None => Some(seating_key(monitor, round.term)),
    }
}

/// Stands for a set of group states, given their serials in any order.
pub fn digest(serials: impl Iterator<Item = i64>) -> i64 {
    serials.fold(0, |sum: i64, serial| sum.wrapping_add(xxh3_64(&serial.to_le_bytes()) as i64))
}

/// The states that stand on the topic, as far as a worker has read it.
#[derive(Debug, Default)]
pub struct StandingStates(BTreeMap<String, Directive>);

impl StandingStates {
    pub fn handle(&mut self, record: &Broadcast) {
        if record.is_tombstone {
            self.0.remove(&record.key);
        } else if let Some(state) = record.downlink.directives.first().filter(|_| record.key != ASKS_KEY) {
            self.0.insert(record.key.clone(), state.clone());
        }
    }

    /// Tombstones for what other terms have left of the monitors in `share`.
    pub fn leftovers(&self, share: Share, term: i64) -> Vec<Broadcast> {
        let is_leftover = |state: &Directive| state.round.term != term && share.holds(&state.monitor);
        self.0
            .iter()
            .filter(|(_, state)| is_leftover(state))
            .map(|(key, _)| Broadcast::tombstone(key.clone()))
            .collect()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of_monitor(&self, monitor: &str) -> impl Iterator<Item = &Directive> {
        // A name has no slash, and the digit zero is the character after it.
        self.0.range(format!("{monitor}/")..format!("{monitor}0")).map(|(_, state)| state)
    }
}
