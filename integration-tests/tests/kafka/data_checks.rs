//! What `check`, `apply` and a worker make of records that do not fit their monitors.

use std::fs;
use std::time::Duration;

use isoline_connector::{CancellationToken, Definitions, wall_clock};
use isoline_integration_tests::{Broker, System, wait_for};
use isoline_language::SECOND;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use tempfile::NamedTempFile;

const FULL: &str = "when = 'mean(used) > 90'\nlast = 1";

/// A topic with the host `a`, and a monitor of the same name. Minute 0 was a day ago.
struct Topic<'a> {
    system: &'a System,
    name: &'static str,
    producer: BaseProducer,
    minute_zero: i64,
}

impl<'a> Topic<'a> {
    fn new(broker: &Broker, system: &'a System, name: &'static str) -> Self {
        broker.create_topic(name, 1);
        let producer = broker.client_config().set("enable.idempotence", "true").create().unwrap();
        Topic { system, name, producer, minute_zero: wall_clock() / SECOND / 60 - 24 * 60 }
    }

    fn send(&self, minute: i64, value: &str) {
        let record = BaseRecord::to(self.name).key("a").payload(value);
        self.producer.send(record.timestamp((self.minute_zero + minute) * 60_000)).unwrap();
        self.producer.flush(Duration::from_secs(60)).unwrap();
    }

    fn send_two_disks(&self, minute: i64, used: u32) {
        for disk in ["sda", "sdb"] {
            self.send(minute, &format!(r#"{{"disk": "{disk}", "used": {used}}}"#));
        }
    }

    /// The exit status of `check` or `apply`, and all that it prints.
    fn run(&self, command: &str, source: &str, keys: &str) -> (Option<i32>, String) {
        let (name, file) = (self.name, NamedTempFile::new().unwrap());
        let source = format!("[source]\ntopic = '{name}'\nidle_after = '1h'\nlost_after = '2h'\n{source}");
        let monitor = format!("name = '{name}'\nwindow = '5m'\nevery = '1m'\nstart = 'earliest'\n{keys}");
        fs::write(&file, format!("{source}\n[[monitor]]\n{monitor}")).unwrap();
        let output = self.system.command(command).arg(file.path()).output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    #[track_caller]
    fn assert_says(&self, command: &str, source: &str, keys: &str, status: i32, phrase: &str) {
        let (found, said) = self.run(command, source, keys);
        assert!(found == Some(status) && said.contains(phrase), "{command} gave {found:?}: {said}");
    }

    /// The state of each event up to `minute`, and whether it is marked.
    fn events_by(&self, minute: i64) -> Vec<(String, bool)> {
        self.system.wait_until_settled(self.name, (self.minute_zero + minute) * 60 * SECOND);
        let events = self.system.verdicts().into_iter().filter(|event| event.monitor == self.name);
        events.map(|event| (event.state, event.partial)).collect()
    }
}

#[test]
fn check_and_apply_refuse_undeclared_series_and_warn_of_the_rest() {
    let broker = Broker::start(&[]);
    let system = System::new(&broker.address(), "isoline");
    let disks = Topic::new(&broker, &system, "disks");
    (0..3).for_each(|minute| disks.send_two_disks(minute, 95));
    disks.send_two_disks(2, 95);
    let epochs = Topic::new(&broker, &system, "epochs");
    epochs.send(0, r#"{"uptime": 86400, "used": 1}"#);
    for command in ["check", "apply"] {
        disks.assert_says(command, "", FULL, 2, "add `series = \"disk\"` to [source]");
    }
    assert!(Definitions::load(&system.cluster, &CancellationToken::new()).is_err(), "a refusal creates no topic");
    for command in ["check", "apply"] {
        let keys = format!("{FULL}\nwhere = \"disk == 'sdc'\"");
        disks.assert_says(command, "", &keys, 0, "`disk` has the values `sda` and `sdb`");
        disks.assert_says(command, "series = 'disk'", FULL, 0, "2 of 8 readings are exact repeats");
        epochs.assert_says(command, "time = 'uptime'", FULL, 0, "1970");
    }
}

#[test]
fn a_running_monitor_marks_its_events_when_series_appear_and_keeps_its_spellings() {
    let broker = Broker::start(&[]);
    let system = System::new(&broker.address(), "isoline");
    let (disks, heat) = (Topic::new(&broker, &system, "disks"), Topic::new(&broker, &system, "heat"));
    disks.assert_says("apply", "", FULL, 0, "disks: added");
    heat.send(0, r#"{"Temp": 20}"#);
    heat.assert_says("apply", "", "when = 'highest(temp) > 90'", 0, "heat: added");
    let _run = system.start("run");

    for (minute, used) in (0..).zip([10, 95, 95, 10, 10, 10]) {
        disks.send_two_disks(minute, used);
    }
    assert_eq!(disks.events_by(3), [("firing".into(), true), ("resolved".into(), true)]);
    wait_for("`status` to say why", || {
        let status = system.run("status", [""; 0]);
        status.contains("add `series = \"disk\"`").then_some(()).ok_or(status)
    });

    (1..5).for_each(|minute| heat.send(minute, r#"{"TEMP": 5000}"#));
    assert_eq!(heat.events_by(2), []);
    heat.send(5, r#"{"temp": 20}"#);
    heat.assert_says("apply", "", "when = 'highest(temp) > 90'", 0, "heat: unchanged");
    // The new version has the same windows, so the worker changes it in place.
    heat.assert_says("apply", "", "when = 'highest(temp) > 90'\nlabels = { team = 'x' }", 0, "heat: changed");
    wait_for("the exact spelling to count", {
        let mut minutes = 6..;
        let heat = &heat;
        move || {
            let minute = minutes.next().unwrap();
            heat.send(minute, r#"{"temp": 99}"#);
            let events = heat.events_by(minute - 2);
            (events == [("firing".into(), false)]).then_some(()).ok_or(format!("{events:?}"))
        }
    });
}
