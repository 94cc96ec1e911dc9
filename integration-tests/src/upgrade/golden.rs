//! The records that the release left, in `golden/fc045c1`. A file is a topic, and a line is a key and a value in Base64.

use std::fs;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use isoline_connector::{CancellationToken, Purpose, Sender, Topic};

use crate::checkout::checkout;
use crate::{StoredRecord, System};

const TOPICS: [(Topic, &str); 5] = [
    (Topic::Monitors, "monitors"),
    (Topic::State, "state"),
    (Topic::Checkpoints, "checkpoints"),
    (Topic::Events, "events"),
    // Nothing in it is needed, but a new worker reads it from its start and must get past it.
    (Topic::Estimates, "estimates"),
];
/// Stands for a missing key or value.
const NULL: &str = "-";

fn path_of(name: &str) -> PathBuf {
    checkout().join(format!("integration-tests/golden/fc045c1/{name}.txt"))
}

/// Replaces the files with what the system's topics hold.
pub fn save(system: &System) {
    let encode = |bytes: Option<Vec<u8>>| bytes.map_or(NULL.into(), |bytes| BASE64_STANDARD.encode(bytes));
    for (topic, name) in TOPICS {
        let line = |StoredRecord { key, value }| format!("{} {}\n", encode(key), encode(value));
        fs::write(path_of(name), system.records(topic).into_iter().map(line).collect::<String>()).unwrap();
    }
}

/// Writes the files' records to the system's topics, which must be empty.
pub fn restore(system: &System) {
    let decode = |text: &str| (text != NULL).then(|| BASE64_STANDARD.decode(text).unwrap());
    let sender = Sender::new(&system.cluster, Purpose::Bulk).unwrap();
    for (topic, name) in TOPICS {
        for line in fs::read_to_string(path_of(name)).unwrap().lines() {
            let (key, value) = line.split_once(' ').unwrap();
            sender
                .send(&system.cluster.topic(topic), Some(0), decode(key).as_deref(), decode(value).as_deref())
                .unwrap();
        }
    }
    sender.flush(&CancellationToken::new()).unwrap();
}
