//! The API on Apache Kafka.

use isoline_control::admin::timestamp;
use isoline_integration_tests::{Broker, Nodes, System};
use serde_json::json;

use super::client::Served;

#[test]
fn a_standby_that_starts_later_tells_the_same_story() {
    let broker = Broker::shared();
    let system = System::new(&broker.address(), "api");
    broker.create_topic("api.events", 3);
    let nodes = Nodes::new(&broker, "api-readings", 2);
    let active = Served::start(system.command("run").env_remove("ISOLINE_TOKEN"));
    let file = |topic: &str| {
        let source = format!("[source]\ntopic = '{topic}'\nidle_after = '1h'\nlost_after = '2h'");
        format!("{source}\n[[monitor]]\nname = 'watch'\nwhen = 'mean(v) > 5'\nwindow = '1m'\nevery = '1m'")
    };
    active.call("POST apply", &[], file("api-missing")).refuses(409, "`api-missing` does not exist");
    active.call("POST apply?start=earliest", &[], file("api-readings")).ok();
    let before = active.get_when("events", |_| true);
    let mut stream = active.stream(&format!("?after={}", before["cursor"].as_str().unwrap()), &[]);

    nodes.report(0..=2, 1.0);
    nodes.report(3..=5, 9.0);
    nodes.report(6..=9, 1.0);
    let firing = stream.read_until(|event| event["state"] == "firing");
    let resolved = stream.read_until(|event| event["state"] == "resolved");
    let [from, to] = [3, 6].map(|minute| timestamp(nodes.time(minute)));
    let history = active.get_when("monitors/watch/history", |it| it["settled"].as_str() > Some(&to));
    assert_eq!(history["spans"], json!([{"from": from, "to": to}]));
    assert!(
        history["points"].as_array().unwrap().iter().any(|point| point["time"].as_str() < Some(&from)),
        "{history}"
    );

    let standby = Served::start(system.command("coordinator").env_remove("ISOLINE_TOKEN"));
    let reread = standby.get("monitors/watch/history");
    assert_eq!(reread["spans"], history["spans"]);
    let points = reread["points"].as_array().unwrap();
    assert!(history["points"].as_array().unwrap().iter().all(|point| points.contains(point)), "{reread}");
    let mut resumed = standby.stream("", &[&format!("Last-Event-ID: {}", firing.id)]);
    assert_eq!(resumed.read_until(|event| event["state"] != "stalled" && event["state"] != "recovered"), resolved);
    standby.get_when("status", |it| it["coordinator"]["active"] == true && it["sites"][1].is_object());

    broker.grow_topic("api.events", 4);
    let gap = stream.read_until(|data| data["message"].is_string());
    assert_eq!((&*gap.kind, gap.id.split('.').count()), ("gap", 4));
}
