//! The estimates topic, which the release did not compact.

use std::collections::BTreeMap;

use isoline_connector::Topic;

use crate::{Broker, System, wait_for};

/// The release's own, and last one that an operator might have added.
const SETTINGS_BEFORE: [(&str, &str); 5] = [
    ("cleanup.policy", "delete"),
    ("max.message.bytes", "16777216"),
    ("retention.ms", "3600000"),
    ("segment.ms", "600000"),
    ("compression.type", "lz4"),
];

pub fn settings_before() -> BTreeMap<String, String> {
    SETTINGS_BEFORE.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

/// Waits until the topic is compacted, and checks that it has kept its other settings.
#[track_caller]
pub fn assert_compacted(broker: &Broker, system: &System) {
    let settings = wait_for("the estimates topic to be compacted", || {
        let settings = broker.topic_settings(&system.cluster.topic(Topic::Estimates));
        if settings["cleanup.policy"] == "compact" { Ok(settings) } else { Err(format!("{settings:?}")) }
    });
    for (key, value) in settings_before().iter().filter(|(key, _)| *key != "cleanup.policy") {
        assert_eq!(settings.get(key), Some(value), "`{key}` was not kept");
    }
}
