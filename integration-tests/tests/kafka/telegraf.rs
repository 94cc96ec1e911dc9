//! The monitor files of `docs/telegraf.md`, on records as Telegraf's Kafka output writes them: one metric in each, ended
//! by a line break, with its host as the key and its time as the timestamp.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use isoline_connector::wall_clock;
use isoline_integration_tests::{Broker, System};
use isoline_language::SECOND;
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

/// Telegraf's default `interval`, in seconds. A round is one such collection.
const INTERVAL: i64 = 10;
const ROUNDS: i64 = 60;
/// The rounds after this one only serve to close its tick.
const LAST_CHECKED_ROUND: i64 = 54;
const HOSTS: [&str; 6] = ["web-1", "web-2", "web-3", "db-1", "db-2", "cache-1"];
const MB: i64 = 1_000_000;
const GB: i64 = 1_000 * MB;

struct Metric {
    name: &'static str,
    /// Telegraf sorts tags by their keys.
    tags: BTreeMap<&'static str, &'static str>,
    fields: Value,
}

impl Metric {
    fn line(&self, second: i64) -> String {
        let tags: String =
            self.tags.iter().map(|(key, value)| format!(",{key}={}", value.replace(' ', "\\ "))).collect();
        let field = |(key, value): (&String, &Value)| match value.as_f64() {
            Some(float) if value.is_f64() => format!("{key}={float}"),
            Some(_) => format!("{key}={value}i"),
            None => format!("{key}={value}"),
        };
        let fields: Vec<_> = self.fields.as_object().unwrap().iter().map(field).collect();
        format!("{}{tags} {} {}\n", self.name, fields.join(","), second * SECOND.0)
    }

    fn json(&self, second: i64) -> String {
        format!("{}\n", json!({ "fields": self.fields, "name": self.name, "tags": self.tags, "timestamp": second }))
    }
}

/// The megabytes a second that `eth0` and `eth1` receive during a round.
fn traffic(host: &str, round: i64) -> [i64; 2] {
    match (host, round) {
        // Neither interface is over the limit of 50 alone.
        ("web-2", 20..35) => [40, 30],
        ("db-2", _) => [30, 18],
        _ => [6, 4],
    }
}

/// What a host's plugins gather in a round.
fn gather(host: &'static str, round: i64) -> Vec<Metric> {
    let metric = |name, tags: &[_], fields| Metric {
        name,
        tags: tags.iter().copied().chain([("host", host)]).collect(),
        fields,
    };
    // Each disk has 100 GB.
    let disk = |device, path, percent: i64| {
        let fields = json!({
            "total": 100 * GB, "used": percent * GB, "free": (100 - percent) * GB, "used_percent": percent as f64,
        });
        metric("disk", &[("device", device), ("fstype", "ext4"), ("mode", "rw"), ("path", path)], fields)
    };
    let net = |index: usize, received_before: i64| {
        // db-2 restarts just before round 25, and its counters with it.
        let (first, start) = if host == "db-2" && round >= 25 { (25, 0) } else { (0, received_before) };
        let received: i64 = (first..=round).map(|round| traffic(host, round)[index] * MB * INTERVAL).sum();
        let fields = json!({ "bytes_recv": start + received, "bytes_sent": received / 8, "err_in": 0, "speed": -1 });
        metric("net", &[("interface", ["eth0", "eth1"][index])], fields)
    };
    vec![
        disk("sdb1", "/var", if host == "web-1" && (12..30).contains(&round) { 97 } else { 60 }),
        metric("cpu", &[("cpu", "cpu-total")], json!({ "usage_idle": 91.5, "usage_user": 6.25 })),
        net(0, 9_000 * GB),
        disk("sdc1", "/mnt/old logs", if host == "db-1" && round >= 40 { 91 } else { 90 }),
        metric("mem", &[], json!({ "total": 16 * GB, "used": 15 * GB, "used_percent": 93.75 })),
        net(1, 2 * GB),
        metric("net", &[("interface", "all")], json!({ "tcp_retranssegs": 7 * round, "tcp_maxconn": -1 })),
        disk("sda1", "/", 20),
        metric("system", &[], json!({ "load1": 0.42, "n_cpus": 4 })),
        metric("system", &[], json!({ "uptime_format": "3 days,  2:07" })),
    ]
}

/// The page's file for a format, on a topic of the test's own.
fn file_from_manual(marker: &str, topic: &str) -> String {
    let blocks = include_str!("../../../docs/telegraf.md").split("```toml\n");
    let mut files = blocks.filter_map(|rest| Some(rest.split_once("```")?.0));
    let file = files.find(|file| file.starts_with("[source]") && file.contains(marker)).unwrap();
    assert!(!file.contains("\nseries"));
    // The readings are a day old, and the wall clock must not close their ticks on a busy machine.
    file.replace("topic = \"telegraf\"", &format!("topic = '{topic}'\nidle_after = '1h'\nlost_after = '2h'"))
}

/// An event's round, group, state and value.
type Seen = (i64, String, String, f64);

/// Runs the file on the fleet's metrics, and returns each monitor's events.
fn run(topic: &str, file: &str, serialize: fn(&Metric, i64) -> String) -> BTreeMap<String, Vec<Seen>> {
    let broker = Broker::shared();
    broker.create_topic(topic, 2);
    let start = (wall_clock() / SECOND / 60 - 24 * 60) * 60;
    let producer = broker.producer();
    let send = |metric: &Metric, round: i64| {
        let second = start + round * INTERVAL;
        let value = serialize(metric, second);
        producer.send(BaseRecord::to(topic).key(metric.tags["host"]).payload(&value).timestamp(second * 1000)).unwrap();
    };
    for (round, host) in (0..ROUNDS).flat_map(|round| HOSTS.map(|host| (round, host))) {
        let batch = gather(host, round);
        // One write fails after the broker has taken it, so Telegraf sends the batch again.
        let writes = if (host, round) == ("web-2", 22) { 2 } else { 1 };
        (0..writes).flat_map(|_| &batch).for_each(|metric| send(metric, round));
    }
    producer.flush(Duration::from_secs(60)).unwrap();

    let monitors = NamedTempFile::new().unwrap();
    fs::write(&monitors, file).unwrap();
    let system = System::new(&broker.address(), topic);
    system.apply_from_earliest(monitors.path());
    let roles = system.start("run");
    for monitor in ["disk-full", "busy-network", "disk-readings", "gigabytes-used"] {
        system.wait_until_settled(monitor, (start + LAST_CHECKED_ROUND * INTERVAL) * SECOND);
    }
    roles.terminate();

    let mut seen = BTreeMap::<_, Vec<_>>::new();
    for event in system.verdicts() {
        let round = (event.time.parse::<jiff::Timestamp>().unwrap().as_second() - start) / INTERVAL;
        if round <= LAST_CHECKED_ROUND {
            assert!(!event.partial, "{event:?}");
            let entry = (round, event.group.unwrap_or_default(), event.state, event.value.unwrap());
            seen.entry(event.monitor).or_default().push(entry);
        }
    }
    seen.values_mut().for_each(|events| events.sort_by_key(|event| event.0));
    seen
}

/// Two numbers of the whole fleet, which show what the alerts do not: a resend, and `last` across a host's disks.
fn fleet_monitors(is_disk: &str, used: &str) -> String {
    let shared = format!("where = \"{is_disk}\"\nevery = '10s'\ntolerance = 0.01");
    format!(
        "[[monitor]]\nname = 'disk-readings'\ntrack = 'count()'\nwindow = '10s'\n{shared}\n\
         [[monitor]]\nname = 'gigabytes-used'\ntrack = 'sum({used}) / 1e9'\nlast = 1\nwindow = '1m'\n{shared}\n"
    )
}

#[track_caller]
fn assert_events(found: &[Seen], expected: &[(i64, &str, &str, f64)]) {
    let is_same = |(found, expected): (&Seen, &(i64, &str, &str, f64))| {
        (found.0, &*found.1, &*found.2) == (expected.0, expected.1, expected.2)
            && (found.3 / expected.3 - 1.0).abs() < 1e-9
    };
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_same),
        "{found:#?}\nis not {expected:#?}"
    );
}

fn assert_disks_and_network(seen: &BTreeMap<String, Vec<Seen>>) {
    let var = "web-1/disk,device=sdb1,fstype=ext4,mode=rw,path=/var";
    // A series is spelled as in line protocol, whichever format it came in.
    let logs = r"db-1/disk,device=sdc1,fstype=ext4,mode=rw,path=/mnt/old\ logs";
    assert_events(
        &seen["disk-full"],
        &[(12, var, "firing", 97.0), (30, var, "resolved", 60.0), (40, logs, "firing", 91.0)],
    );

    // A minute holds six steps, each at 10 or 70 MB a second. Four busy ones give exactly 50, and five give 60.
    assert_events(&seen["busy-network"], &[(24, "web-2", "firing", 60e6), (36, "web-2", "resolved", 50e6)]);

    // Six hosts use 60 + 90 + 20 each.
    let used = [(0, 1020.0), (12, 1057.0), (30, 1020.0), (40, 1021.0)];
    assert_events(&seen["gigabytes-used"], &used.map(|(round, value)| (round, "", "value", value)));
}

#[test]
fn line_protocol_gives_the_disk_and_network_alerts() {
    let topic = "telegraf-lines";
    let file = file_from_manual("format = \"influx\"", topic) + &fleet_monitors("measurement == 'disk'", "used");
    let seen = run(topic, &file, Metric::line);
    assert_disks_and_network(&seen);
    // The lines that were sent twice count once.
    assert_events(&seen["disk-readings"], &[(0, "", "value", 18.0)]);
}

#[test]
fn json_gives_the_disk_and_network_alerts() {
    let topic = "telegraf-json";
    let file = file_from_manual("node = \"tags.host\"", topic) + &fleet_monitors("name == 'disk'", "fields.used");
    let seen = run(topic, &file, Metric::json);
    assert_disks_and_network(&seen);
    // Nothing identifies a metric in JSON, so the three disks that were sent twice count twice.
    assert_events(&seen["disk-readings"], &[(0, "", "value", 18.0), (22, "", "value", 21.0), (23, "", "value", 18.0)]);
}
