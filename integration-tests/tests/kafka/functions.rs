//! Users' functions, which reach a running system inside its definitions.

use std::fs;

use isoline_integration_tests::{Broker, System, wait_for};
use tempfile::TempDir;

use crate::live::Fleet;

const TOPIC: &str = "functions-hall";

/// Applies `steady`, and monitors that may call `f`. The files are gone before any worker could open them.
fn apply(system: &System, body: &str, monitors: &[(&str, &str)]) -> String {
    let mut text = format!("[source]\ntopic = '{TOPIC}'\nidle_after = '1h'\nlost_after = '2h'\n");
    text += "[[function]]\nname = 'f'\nmodule = 'f.wat'\nlipschitz = 2\n";
    for (name, when) in [("steady", "mean(v) > 10")].iter().chain(monitors) {
        text += &format!("[[monitor]]\nname = '{name}'\nwhen = '{when}'\nwindow = '4m'\nevery = '1m'\n");
    }
    let folder = TempDir::new().unwrap();
    let module = format!("(module (func (export \"value\") (param f64) (result f64) (local.get 0) {body}))");
    fs::write(folder.path().join("f.wat"), module).unwrap();
    fs::write(folder.path().join("m.toml"), text).unwrap();
    system.run("apply", [folder.path().join("m.toml").to_str().unwrap(), "--start=earliest"])
}

fn wait_for_status(system: &System, monitor: &str, field: &str, words: &str) {
    wait_for(words, || {
        let status = system.status();
        let row = status["monitors"].as_array().unwrap().iter().find(|row| row["name"] == monitor);
        row.and_then(|row| row[field].as_str()).filter(|text| text.contains(words)).map(drop).ok_or(status.to_string())
    });
}

#[test]
fn a_function_is_added_and_replaced_while_another_monitor_runs() {
    let broker = Broker::shared();
    broker.create_topic(TOPIC, 2);
    let (system, hall) = (System::new(&broker.address(), "functions"), Fleet::new(&broker, TOPIC));
    hall.report(0..=5, 4.0);
    assert_eq!(apply(&system, "", &[]), "steady: added\n");
    let (mut coordinator, worker) = (system.start("coordinator"), system.start("worker"));
    assert!(hall.events_by(&system, "steady", 4).is_empty());

    let own = [("own", "f(mean(v)) > 10")];
    assert_eq!(apply(&system, "(f64.mul (f64.const 2))", &own), "steady: unchanged\nown: added\n");
    hall.report(6..=12, 6.0);
    assert_eq!(hall.events_by(&system, "own", 11), ["8 firing 11"]);

    assert_eq!(apply(&system, "(f64.add (f64.const 1))", &own), "steady: unchanged\nown: changed (function.f)\n");
    wait_for_status(&system, "own", "state", "firing");
    hall.report(13..=14, 6.0);
    assert_eq!(hall.events_by(&system, "own", 13), ["8 firing 11", "12 resolved 7"]);

    worker.terminate();
    let _worker = system.start("worker");
    hall.report(15..=20, 14.0);
    assert_eq!(hall.events_by(&system, "own", 19)[2..], ["16 firing 11"]);

    // It is flat where `check` looks, steep above a million, and has no value below minus a million.
    let bad = "(f64.sub (f64.const 1e6)) (f64.max (f64.const 0)) (f64.mul (f64.const 100))
        (f64.add (f64.mul (f64.const 0) (f64.sqrt (f64.add (local.get 0) (f64.const 1e6)))))";
    apply(&system, bad, &[("steep", "f(mean(v) + 1e6) > 500")]);
    apply(&system, bad, &[("undefined", "sum(f(v - 2e6)) > 1")]);
    assert_eq!(hall.events_by(&system, "steep", 19), ["8 firing 550"]);
    wait_for_status(&system, "steep", "detail", "`lipschitz = 2` is false");
    wait_for_status(&system, "undefined", "detail", "gave NaN");
    hall.report(21..=26, 0.0);
    assert_eq!(hall.events_by(&system, "steep", 25)[1..], ["23 resolved 350"]);
    assert_eq!(hall.events_by(&system, "steady", 25), ["17 firing 12", "22 resolved 7"]);
    coordinator.wait_for_log("in `steep`, `lipschitz = 2` is false");
    assert_eq!(coordinator.stderr().matches("in `steep`").count(), 1);
}
