//! The fleet of the upgrade, and its events as worked out on paper.

use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use isoline_schemas::Event;
use jiff::Timestamp;
use rdkafka::Offset;
use rdkafka::producer::{BaseRecord, Producer};
use tempfile::NamedTempFile;

use crate::{Broker, Process, System, settled_in};

const TOPIC: &str = "upgraded-hall";
const PARTITIONS: i32 = 4;
const NODES: i32 = 8;
/// 2026-01-05T08:00:00Z. It is fixed because the golden records hold times.
const MINUTE_ZERO_SECOND: i64 = 1_767_600_000;

const MONITORS: &str = "
[source]
topic = 'upgraded-hall'
idle_after = '1h'
lost_after = '2h'

[[monitor]]
name = 'hot'
when = 'mean(temperature) > 30'
window = '4m'
every = '1m'

[[monitor]]
name = 'busy'
when = 'mean(load) > 50'
window = '4m'
every = '1m'
for = '5m'

[[monitor]]
name = 'failing'
when = 'highest(errors) > 5'
group_by = '$node'
window = '4m'
every = '1m'
for = '5m'

[[monitor]]
name = 'worn'
when = 'sum(load) > 6000'
window = '1h'
every = '1m'

[[pattern]]
name = 'overloaded'
when = 'hot then busy'
within = '1h'
";
const NAMES: [&str; 5] = ["hot", "busy", "failing", "worn", "overloaded"];

const EVENTS_BEFORE: [&str; 2] = ["6 failing 5 firing 9", "6 hot firing 35"];
/// Each needs something from before the upgrade.
const EVENTS_AFTER: [&str; 8] = [
    // Node 3 has been pending since minute 9.
    "14 failing 3 firing 9",
    // It was firing, and half of this window is older than the upgrade.
    "14 hot resolved 30",
    // It has been pending since minute 10.
    "15 busy firing 70",
    "15 overloaded hot@6 busy@15",
    // This is the sum of every reading since minute 0.
    "17 worn firing 6240",
    "20 failing 5 resolved 0",
    "24 busy resolved 40",
    "24 failing 3 resolved 0",
];

/// Eight nodes on four partitions, which report once a minute.
pub struct Hall<'a> {
    broker: &'a Broker,
    monitors: NamedTempFile,
}

impl<'a> Hall<'a> {
    /// The last minute whose readings the release sees.
    pub const UPGRADE_MINUTE: i64 = 12;
    pub const LAST_MINUTE: i64 = 30;

    /// Creates the topic, with the readings up to the upgrade.
    pub fn new(broker: &'a Broker) -> Self {
        broker.create_topic(TOPIC, PARTITIONS);
        broker.set_topic_settings(TOPIC, &[("retention.ms".into(), "-1".into())].into());
        let hall = Hall { broker, monitors: NamedTempFile::new().unwrap() };
        fs::write(&hall.monitors, MONITORS).unwrap();
        hall.report(0..=Self::UPGRADE_MINUTE);
        hall
    }

    pub fn monitors(&self) -> &Path {
        self.monitors.path()
    }

    pub fn report(&self, minutes: RangeInclusive<i64>) {
        let producer = self.broker.producer();
        for (minute, node) in minutes.flat_map(|minute| (0..NODES).map(move |node| (minute, node))) {
            let temperature = if (4..=12).contains(&minute) { 40 } else { 20 };
            let load = if (8..=22).contains(&minute) { 70 } else { 10 };
            let errors = if matches!((node, minute), (5, 1..=16) | (3, 9..=20)) { 9 } else { 0 };
            let key = node.to_string();
            let value = format!(r#"{{"temperature":{temperature},"load":{load},"errors":{errors}}}"#);
            let record = BaseRecord::to(TOPIC).partition(node % PARTITIONS).key(&key).payload(&value);
            producer.send(record.timestamp(time_of(minute).as_millisecond())).unwrap();
        }
        producer.flush(Duration::from_secs(60)).unwrap();
    }

    /// Leaves the checkpoints as the only way to fill the windows. Each partition keeps the last record that was read,
    /// which a worker compares with its checkpoint.
    pub fn delete_old_readings(&self) {
        self.broker.delete_records_before(TOPIC, PARTITIONS, Offset::Offset(records_before_upgrade() - 1));
    }

    /// Waits until the readings up to the upgrade are dealt with, and checks that each incident is under way.
    #[track_caller]
    pub fn assert_incidents_under_way(&self, system: &System) {
        assert_eq!(events_by(system, Self::UPGRADE_MINUTE - 1), EVENTS_BEFORE);
        system.wait_for_row("hot", |row| row["firing_groups"] == 1);
        system.wait_for_row("busy", |row| row["pending_groups"] == 1 && row["firing_groups"] == 0);
        // The timer of a single node is known only to its site, so the status does not show that node 3 is pending.
        system.wait_for_row("failing", |row| row["firing_groups"] == 1);
        system.wait_for_row("overloaded", |row| row["buffered"] == 1 && row["occurrences"] == 0);
    }

    /// Checks that every event came once, and that `workers` restored every partition from a checkpoint.
    #[track_caller]
    pub fn assert_carried_on(&self, system: &System, workers: &[Process]) {
        assert_eq!(events_by(system, Self::LAST_MINUTE - 1), [&EVENTS_BEFORE[..], &EVENTS_AFTER[..]].concat());

        let log: String = workers.iter().map(Process::stderr).collect();
        assert!(!log.contains("cannot use a checkpoint") && !log.contains("partial for one window"), "{log}");
        let restores = log.lines().filter(|line| line.contains("from a checkpoint"));
        let partitions = restores.filter_map(|line| line.split(' ').find(|word| word.starts_with("partition=")));
        assert_eq!(partitions.collect::<BTreeSet<_>>().len(), PARTITIONS as usize, "{log}");
        // The counts are in the checkpoints too.
        let sent = i64::from(NODES) * (Self::LAST_MINUTE + 1);
        system.wait_for_sites("every reading to be counted once", |sites| {
            sites.iter().filter_map(|site| site["readings"].as_i64()).sum::<i64>() == sent
        });
    }

    /// Applies the same file again. It must mean what the stored definitions mean.
    #[track_caller]
    pub fn assert_apply_changes_nothing(&self, system: &System) {
        let output = system.run("apply", [self.monitors()]);
        assert_eq!(output.matches("unchanged").count(), NAMES.len(), "{output}");
    }
}

fn records_before_upgrade() -> i64 {
    i64::from(NODES / PARTITIONS) * (Hall::UPGRADE_MINUTE + 1)
}

fn time_of(minute: i64) -> Timestamp {
    Timestamp::from_second(MINUTE_ZERO_SECOND + 60 * minute).unwrap()
}

fn minute_of(time: &str) -> i64 {
    (time.parse::<Timestamp>().unwrap().as_second() - MINUTE_ZERO_SECOND) / 60
}

/// The events up to `minute`, once everything has settled there.
#[track_caller]
fn events_by(system: &System, minute: i64) -> Vec<String> {
    for name in NAMES {
        system.wait_for_row(name, |row| settled_in(row) >= Some(time_of(minute)));
    }
    let mut events = system.verdicts();
    events.retain(|event| minute_of(&event.time) <= minute);
    events.sort_by_key(|event| (minute_of(&event.time), event.name().to_owned()));
    events.iter().map(describe).collect()
}

fn describe(event: &Event) -> String {
    let mut words = vec![minute_of(&event.time).to_string(), event.name().to_owned()];
    words.extend(event.group.clone());
    words.extend(event.value.map(|value| format!("{} {value}", event.state)));
    words.extend(event.events.iter().map(|part| format!("{}@{}", part.event, minute_of(&part.time))));
    words.extend(event.partial.then(|| "partial".to_owned()));
    words.join(" ")
}
