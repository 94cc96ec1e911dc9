//! The current monitors, patterns and retired nodes, kept up to date from their topic.

use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_language::{Monitor, Pattern};
use isoline_schemas::{Definition, Retirement, decode};
use rdkafka::message::{BorrowedMessage, Message};

use crate::{Cluster, Follower, Origin, Result, Stop, Topic};

pub type Defined = (Definition, Arc<Monitor>);
pub type DefinedPattern = (Definition, Arc<Pattern>);

/// Monitors and patterns share their names, and so their keys.
enum Entry {
    Monitor(Defined),
    Pattern(DefinedPattern),
}

/// It unparks the thread that loaded it when a definition or a retirement changes.
pub struct Definitions {
    follower: Follower,
    /// An error says why a definition cannot be read, which is not the same as its being deleted.
    by_name: BTreeMap<String, Result<Entry, String>>,
    retirements: BTreeMap<String, Result<Retirement, String>>,
}

type Changes = BTreeMap<String, Option<Vec<u8>>>;

impl Definitions {
    pub fn load(cluster: &Cluster, stop: &Stop) -> Result<Definitions> {
        let mut follower = Follower::open(cluster, &cluster.topic(Topic::Monitors), Origin::Start)?;
        let mut changes = Changes::new();
        follower.read_to_end(stop, |record| collect(&mut changes, record))?;
        let mut definitions = Definitions { follower, by_name: BTreeMap::new(), retirements: BTreeMap::new() };
        definitions.apply(changes);
        Ok(definitions)
    }

    /// Takes in what has arrived, without waiting, and says whether there was anything.
    pub fn refresh(&mut self) -> Result<bool> {
        let mut changes = Changes::new();
        while self.follower.drain(|record| collect(&mut changes, record))? > 0 {}
        let changed = !changes.is_empty();
        self.apply(changes);
        Ok(changed)
    }

    /// Whether everything before this offset of their topic has been taken in.
    pub fn has_reached(&self, offset: i64) -> bool {
        self.follower.has_reached(0, offset)
    }

    /// The offset of their topic up to which they have been taken in.
    pub fn next_offset(&self) -> i64 {
        self.follower.next_offsets()[0]
    }

    /// The monitors, in the order of their names.
    pub fn current(&self) -> impl Iterator<Item = &Defined> {
        self.by_name.values().flatten().filter_map(|entry| match entry {
            Entry::Monitor(defined) => Some(defined),
            Entry::Pattern(_) => None,
        })
    }

    /// In the order of their names.
    pub fn patterns(&self) -> impl Iterator<Item = &DefinedPattern> {
        self.by_name.values().flatten().filter_map(|entry| match entry {
            Entry::Pattern(defined) => Some(defined),
            Entry::Monitor(_) => None,
        })
    }

    /// Those of all monitors and patterns, whether or not they can be read.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    /// Those of every source topic.
    pub fn retirements(&self) -> impl Iterator<Item = &Retirement> {
        self.retirements.values().flatten()
    }

    /// The names of the monitors and patterns whose definitions cannot be read.
    pub fn unreadable(&self) -> impl Iterator<Item = &str> {
        self.unreadable_definitions().map(|(name, _)| name)
    }

    /// Each name, with the reason.
    pub fn unreadable_definitions(&self) -> impl Iterator<Item = (&str, &str)> {
        failures(&self.by_name)
    }

    /// Each key, with the reason.
    pub fn unreadable_retirements(&self) -> impl Iterator<Item = (&str, &str)> {
        failures(&self.retirements)
    }

    fn apply(&mut self, changes: Changes) {
        for (key, value) in changes {
            if key.starts_with(Retirement::KEY_PREFIX) {
                let read = |value: Vec<u8>| decode(&value).map_err(|error| error.to_string());
                store(&mut self.retirements, key, value.map(read));
            } else {
                let read = |value: Vec<u8>| decode(&value).map_err(|error| error.to_string()).and_then(entry_of);
                store(&mut self.by_name, key, value.map(read));
            }
        }
    }
}

fn collect(changes: &mut Changes, record: &BorrowedMessage) {
    let key = String::from_utf8_lossy(record.key().unwrap_or_default());
    changes.insert(key.into(), record.payload().map(Vec::from));
}

fn store<T>(entries: &mut BTreeMap<String, Result<T, String>>, key: String, value: Option<Result<T, String>>) {
    if let Some(Err(why)) = &value {
        tracing::error!("cannot read the record for {key:?}: {why}");
    }
    match value {
        Some(value) => entries.insert(key, value),
        None => entries.remove(&key),
    };
}

fn failures<T>(entries: &BTreeMap<String, Result<T, String>>) -> impl Iterator<Item = (&str, &str)> {
    entries.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_ref().err()?.as_str())))
}

fn entry_of(definition: Definition) -> Result<Entry, String> {
    if Pattern::is_definition(&definition.text) {
        compile_pattern(definition).map(Entry::Pattern)
    } else {
        compile(definition).map(Entry::Monitor)
    }
}

pub fn compile_pattern(definition: Definition) -> Result<DefinedPattern, String> {
    let pattern = Pattern::from_definition(&definition.text).map_err(|error| error.to_string())?;
    Ok((definition, Arc::new(pattern)))
}

pub fn compile(definition: Definition) -> Result<Defined, String> {
    let monitor = Monitor::from_definition(&definition.text).map_err(|error| error.to_string())?;
    Ok((definition, Arc::new(monitor)))
}

/// The time on the wall clock at which the pattern ends.
pub fn expiry_of((definition, pattern): &DefinedPattern) -> Option<isoline_language::Nanos> {
    Some(definition.start?.saturating_add(pattern.ttl?))
}
