//! The current monitors, kept up to date from their topic.

use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_language::Monitor;
use isoline_schemas::{Definition, decode};
use rdkafka::message::{BorrowedMessage, Message};

use crate::{Cluster, Follower, Origin, Result, Stop, Topic};

pub type Defined = (Definition, Arc<Monitor>);

/// It unparks the thread that loaded it when a definition changes.
pub struct Definitions {
    follower: Follower,
    /// `None` stands for a definition that cannot be read, which is not the same as a deleted one.
    by_name: BTreeMap<String, Option<Defined>>,
}

type Changes = BTreeMap<String, Option<Vec<u8>>>;

impl Definitions {
    pub fn load(cluster: &Cluster, stop: &Stop) -> Result<Definitions> {
        let mut follower = Follower::open(cluster, &cluster.topic(Topic::Monitors), Origin::Start)?;
        let mut changes = Changes::new();
        follower.read_to_end(stop, |record| collect(&mut changes, record))?;
        let mut definitions = Definitions { follower, by_name: BTreeMap::new() };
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

    /// In the order of their names.
    pub fn current(&self) -> impl Iterator<Item = &Defined> {
        self.by_name.values().flatten()
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &str> {
        self.by_name.iter().filter(|(_, defined)| defined.is_none()).map(|(name, _)| name.as_str())
    }

    fn apply(&mut self, changes: Changes) {
        for (name, value) in changes {
            let Some(value) = value else {
                self.by_name.remove(&name);
                continue;
            };
            let defined = decode(&value).map_err(|error| error.to_string()).and_then(compile);
            let defined = defined.inspect_err(|why| tracing::error!("cannot read the definition of {name:?}: {why}"));
            self.by_name.insert(name, defined.ok());
        }
    }
}

fn collect(changes: &mut Changes, record: &BorrowedMessage) {
    let name = String::from_utf8_lossy(record.key().unwrap_or_default());
    changes.insert(name.into(), record.payload().map(Vec::from));
}

pub fn compile(definition: Definition) -> Result<Defined, String> {
    let monitor = Monitor::from_definition(&definition.text).map_err(|error| error.to_string())?;
    Ok((definition, Arc::new(monitor)))
}
