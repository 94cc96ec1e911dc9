//! Monitors that are applied to a running system, over a small fleet whose records' timestamps are its clock.

use std::io::Write;
use std::ops::RangeInclusive;
use std::time::Duration;

use isoline_connector::wall_clock;
use isoline_integration_tests::{Broker, Process, System, wait_for};
use isoline_language::SECOND;
use isoline_schemas::Event;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use tempfile::NamedTempFile;

/// Four nodes, two on each of two partitions, that report once a minute. Minute 0 was a day ago.
pub struct Fleet {
    topic: &'static str,
    producer: BaseProducer,
    minute_zero: i64,
}

impl Fleet {
    pub fn new(broker: &Broker, topic: &'static str) -> Fleet {
        let producer = broker.client_config().set("enable.idempotence", "true").create().unwrap();
        Fleet { topic, producer, minute_zero: wall_clock() / SECOND / 60 - 24 * 60 }
    }

    pub fn report(&self, minutes: RangeInclusive<i64>, value: f64) {
        let json = format!(r#"{{"v":{value},"w":{}}}"#, -value);
        for (minute, node) in minutes.flat_map(|minute| (0..4).map(move |node| (minute, node))) {
            let key = format!("node-{node}");
            let record = BaseRecord::to(self.topic).partition(node % 2).key(&key).payload(&json);
            self.producer.send(record.timestamp((self.minute_zero + minute) * 60_000)).unwrap();
        }
        self.producer.flush(Duration::from_secs(60)).unwrap();
    }

    /// The monitor's events so far, once it has settled at `minute`, each as `MINUTE STATE VALUE`.
    #[track_caller]
    pub fn events_by(&self, system: &System, monitor: &str, minute: i64) -> Vec<String> {
        system.wait_until_settled(monitor, (self.minute_zero + minute) * 60 * SECOND);
        let describe = |event: Event| {
            let minute = event.time.parse::<jiff::Timestamp>().unwrap().as_second() / 60 - self.minute_zero;
            format!("{minute} {} {}", event.state, event.value.unwrap())
        };
        system.verdicts().into_iter().filter(|event| event.monitor == monitor).map(describe).collect()
    }
}

/// The fleet's time does not run on by itself, so a slow machine makes nothing late.
pub fn monitor_file(topic: &str, name: &str, when: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    let source = format!("[source]\ntopic = '{topic}'\nidle_after = '1h'\nlost_after = '2h'");
    writeln!(file, "{source}\n[[monitor]]\nname = '{name}'\nwhen = '{when}'\nwindow = '4m'\nevery = '1m'").unwrap();
    file
}

#[test]
fn monitors_start_at_the_latest_reading_and_come_and_change_while_others_run() {
    let broker = Broker::start(&["hall:2", "yard:2"]);
    let system = System::new(&broker.address(), "isoline");
    let mut roles = Process::spawn(system.command("run").env("ISOLINE_LOG", "debug"));
    let apply = |topic, name, when| system.run("apply", [monitor_file(topic, name, when).path()]);

    // An old crossing is history, but the windows hold what came just before the monitor.
    let hall = Fleet::new(&broker, "hall");
    hall.report(0..=9, 20.0);
    hall.report(10..=297, 0.0);
    hall.report(298..=300, 20.0);
    assert_eq!(apply("hall", "hot", "mean(v) > 10"), "hot: added\n");
    hall.report(301..=305, 20.0);
    assert_eq!(hall.events_by(&system, "hot", 304), ["300 firing 15"]);
    let sites = system.wait_for_sites("counts", |sites| sites.iter().any(|site| site["readings"] != 0));
    assert!(sites.iter().all(|site| site["readings"].as_u64().unwrap() < 300), "it read all history: {sites:?}");

    // One newcomer uses another field of the same topic, and one another topic.
    assert_eq!(apply("hall", "hot", "mean(v) > 10"), "hot: unchanged\n");
    apply("hall", "low", "mean(w) < -6");
    apply("yard", "other", "sum(v) > 3");
    let yard = Fleet::new(&broker, "yard");
    yard.report(0..=2, 1.0);
    hall.report(306..=307, 20.0);
    assert_eq!(hall.events_by(&system, "low", 306), ["305 firing -20"]);
    assert_eq!(yard.events_by(&system, "other", 1), ["0 firing 4"]);
    (0..2).for_each(|partition| roles.wait_for_log(&format!("now share a reader of hall/{partition}")));
    hall.report(308..=315, 0.0);
    assert_eq!(hall.events_by(&system, "hot", 314), ["300 firing 15", "309 resolved 10"]);
    assert_eq!(hall.events_by(&system, "low", 314), ["305 firing -20", "310 resolved -5"]);

    // A change carries on from where the old definition stopped.
    assert_eq!(apply("hall", "hot", "mean(v) > 1"), "hot: changed\n");
    wait_for("the change to take hold", || {
        let status = system.status();
        (status["monitors"][0]["state"] == "ok").then_some(()).ok_or(status.to_string())
    });
    hall.report(316..=318, 8.0);
    assert_eq!(hall.events_by(&system, "hot", 317), ["300 firing 15", "309 resolved 10", "316 firing 2"]);

    let follower = Process::spawn(system.command("events").arg("--from-beginning"));
    let stored = system.events();
    let printed = wait_for("`events` to print them all", || {
        let output = follower.stdout();
        if output.matches('\n').count() >= stored.len() { Ok(output) } else { Err(output) }
    });
    assert_eq!(printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Event>>(), stored);
}
