//! Monitor files over real data, with the events that they must give. They are in `../shared`, beside the checkout.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::{env, fs};

use isoline_language::{Fields, MonitorFile, Nanos};
use isoline_readings::Files;
use isoline_schemas::Event;
use tempfile::NamedTempFile;

use crate::{Broker, Process, System, checkout};

pub struct Workload {
    pub monitors: PathBuf,
    pub data: Vec<PathBuf>,
    pub file: MonitorFile,
    pub readings: u64,
    last_reading: Nanos,
    /// A key, a tab and a JSON value on each line, in time order.
    records: NamedTempFile,
    expected: Vec<Event>,
}

impl Workload {
    /// `data` is a folder, whose gzipped files are the input. Without `../shared` there is nothing to test.
    pub fn load(name: &str, data: &str) -> Option<Workload> {
        let shared = checkout().join("../shared");
        if !shared.is_dir() {
            assert!(env::var_os("CI").is_none(), "{} is missing, and CI is set", shared.display());
            // The test runner would swallow `eprintln!`.
            writeln!(std::io::stderr(), "skipped: {} is missing", shared.display()).ok();
            return None;
        }
        let monitors = shared.join(format!("workloads/{name}.toml"));
        let file = MonitorFile::parse(&fs::read_to_string(&monitors).unwrap()).unwrap();
        let paths = fs::read_dir(shared.join("data").join(data)).unwrap().map(|entry| entry.unwrap().path());
        let mut data: Vec<PathBuf> = paths.filter(|path| path.extension().is_some_and(|it| it == "gz")).collect();
        data.sort();

        let mut sorted = Files::new(&file.source, &data).records(&Fields::default(), |_, _| {}).unwrap();
        let records = NamedTempFile::new().unwrap();
        let mut lines = BufWriter::new(records.reopen().unwrap());
        let mut last_reading = 0;
        while let Some(record) = sorted.next_record().unwrap() {
            writeln!(lines, "{}\t{}", record.node, str::from_utf8(record.value).unwrap()).unwrap();
            last_reading = record.time;
        }
        lines.flush().unwrap();

        let expected = fs::read_to_string(monitors.with_extension("expected.jsonl")).unwrap();
        let expected = expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Some(Workload { monitors, data, readings: sorted.total(), file, last_reading, records, expected })
    }

    pub fn topic_with(&self, partitions: usize) -> String {
        format!("{}:{partitions}", self.file.source.topic)
    }

    pub fn feed_by_produce(&self, system: &System) {
        system.run("produce", [&self.monitors].into_iter().chain(&self.data));
    }

    /// kcat places keys by CRC32, where `produce` uses murmur2.
    pub fn feed_by_kcat(&self, broker: &Broker) {
        let mut kcat = broker.kcat();
        kcat.args(["-P", "-t", &self.file.source.topic, "-K", "\t", "-X", "enable.idempotence=true", "-l"]);
        Process::spawn(kcat.arg(self.records.path())).succeed();
    }

    /// Waits until every monitor has settled up to the last reading, and compares the events up to there.
    #[track_caller]
    pub fn assert_expected_events_on(&self, system: &System) {
        for monitor in &self.file.monitors {
            system.wait_until_settled(&monitor.name, self.last_reading - self.last_reading.rem_euclid(monitor.every));
        }
        // After the last reading the clock runs on, and the windows drain.
        let is_due = |event: &&Event| time_of(event) <= self.last_reading;
        let events = system.verdicts();
        assert_same(events.iter().filter(is_due).collect(), self.expected.iter().filter(is_due).collect());
    }

    #[track_caller]
    pub fn assert_expected_events(&self, events: &[Event]) {
        assert_same(events.iter().collect(), self.expected.iter().collect());
    }
}

fn time_of(event: &Event) -> Nanos {
    event.time.parse::<jiff::Timestamp>().unwrap().as_nanosecond() as Nanos
}

#[track_caller]
fn assert_same(mut found: Vec<&Event>, mut expected: Vec<&Event>) {
    let key = |event: &&Event| (time_of(event), event.monitor.clone(), event.group.clone(), event.state.clone());
    let [found_keys, expected_keys] = [&found, &expected].map(|events| events.iter().map(key).collect::<BTreeSet<_>>());
    let missing: Vec<_> = expected_keys.difference(&found_keys).collect();
    let wrong: Vec<_> = found_keys.difference(&expected_keys).collect();
    assert!(missing.is_empty() && wrong.is_empty(), "missing: {missing:?}\nwrong: {wrong:?}");
    assert_eq!(found.len(), expected.len(), "some events were repeated");

    found.sort_by_key(key);
    expected.sort_by_key(key);
    for (found, expected) in found.into_iter().zip(expected) {
        let agrees = match (found.value, expected.value) {
            (Some(found), Some(expected)) => (found - expected).abs() <= 1e-6 * expected.abs(),
            (found, expected) => found == expected,
        };
        assert!(agrees && !found.partial, "found {found:?}\nexpected {expected:?}");
    }
}
