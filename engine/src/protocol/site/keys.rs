//! Which nodes a tombstone deletes: those last read under its key.

use foldhash::HashMap;
use isoline_language::Nanos;
use smallvec::SmallVec;

use crate::group::Id;

/// Holds only the nodes whose records have a key other than their own name.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    /// By node: its last key, and the time of that reading.
    pub by_node: HashMap<Id, (Id, Nanos)>,
    by_key: HashMap<Id, SmallVec<[Id; 2]>>,
    readings_until_purge: usize,
}

impl Keys {
    pub fn note(&mut self, node: Id, key: Option<Id>, time: Nanos) {
        let key = key.filter(|&key| key != node);
        let before = match key {
            Some(key) => self.by_node.insert(node, (key, time)),
            None if self.by_node.is_empty() => return,
            None => self.by_node.remove(&node),
        };
        let before = before.map(|(key, _)| key);
        if before != key {
            // A node that has moved on is left under its old key, and passed over there.
            key.inspect(|&key| self.by_key.entry(key).or_default().push(node));
        }
    }

    /// Forgets the key, and returns its nodes.
    pub fn take(&mut self, key: Id) -> Vec<Id> {
        let mut nodes = self.by_key.remove(&key).unwrap_or_default().into_vec();
        let namesake = (!self.by_node.contains_key(&key)).then_some(key);
        nodes.retain(|node| {
            self.by_node.get(node).is_some_and(|&(last, _)| last == key) && self.by_node.remove(node).is_some()
        });
        nodes.extend(namesake);
        nodes
    }

    /// Drops the nodes last read before `time`, seldom enough to cost little for each reading.
    pub fn purge(&mut self, time: impl FnOnce() -> Nanos) {
        self.readings_until_purge = self.readings_until_purge.saturating_sub(1);
        if self.readings_until_purge > 0 || self.by_node.is_empty() {
            return;
        }
        let time = time();
        self.by_node.retain(|_, &mut (_, last)| last >= time);
        self.by_key.clear();
        self.by_node.iter().for_each(|(&node, &(key, _))| self.by_key.entry(key).or_default().push(node));
        self.readings_until_purge = 8 * self.by_node.len() + 1024;
    }
}
