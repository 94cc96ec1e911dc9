//! Definitions that a program in another language writes and reads.

use std::io::Write;
use std::time::Duration;

use isoline_connector::{CancellationToken, Definitions, Follower, Message, Origin, Topic, wall_clock};
use isoline_integration_tests::{Broker, Nodes, OtherAvro, System};
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

const SCHEMA: &str = include_str!("../../../schemas/avro/definition.avsc");

const FILE: &str = "[source]
topic = 'foreign'
idle_after = '1h'
lost_after = '2h'

# Ask the night shift.
[[monitor]]
name = 'watch'
when = 'mean(v) > 10'
window = '4m'
every = '1m'
";

#[test]
fn a_definition_written_with_fastavro_runs_and_one_that_apply_wrote_is_read() {
    let broker = Broker::shared();
    let system = System::new(&broker.address(), "foreign-writer");
    let fleet = Nodes::new(&broker, "foreign", 2);
    fleet.report(0..=2, 20.0);
    system.cluster.create_topics().unwrap();

    let (now, topic) = (wall_clock(), system.cluster.topic(Topic::Monitors));
    let nodes = json!([
        {"field": ["v"]},
        {"call": "mean", "arguments": [0]},
        {"number": 10},
        {"call": ">", "arguments": [1, 2]},
    ]);
    let source = json!({"topic": "foreign", "idle_after_ms": 3_600_000, "lost_after_ms": 7_200_000});
    let watch = json!({
        "name": "watch", "incarnation": now, "version": now, "nodes": nodes,
        "monitor": {"source": source, "when": 3, "window_ms": 240_000, "every_ms": 60_000},
    });
    let pattern = json!({
        "name": "flap", "incarnation": now, "version": now, "pattern": {"when": 2},
        "nodes": [{"event": "watch"}, {"event": "watch.resolved"}, {"call": "then", "arguments": [0, 1]}],
    });
    let python = OtherAvro::new(&[SCHEMA]);
    let (header, datums) = (python.single_object_header(), python.write(&[watch, pattern]));
    let producer = broker.producer();
    for (key, datum) in [("watch", &datums[0]), ("flap", &datums[1]), ("misplaced", &datums[0])] {
        producer.send(BaseRecord::to(&topic).key(key).payload(&[&header[..], datum].concat())).unwrap();
    }
    producer.flush(Duration::from_secs(60)).unwrap();

    let _roles = ["worker", "coordinator"].map(|role| system.start(role));
    assert_eq!(fleet.events_by(&system, 1), ["0 firing 20"]);
    let load = || Definitions::load(&system.cluster, &CancellationToken::new()).unwrap();
    let stored = load();
    assert_eq!(stored.unreadable().collect::<Vec<_>>(), ["misplaced"]);
    assert!(stored.text_for_editing("watch").unwrap().contains("when = \"mean(v) > 10\""));
    assert!(stored.text_for_editing("flap").unwrap().contains("when = \"watch then watch.resolved\""));

    // Each time, what `apply` says and the newest record of the topic.
    let apply = |text: &str| -> (String, Value) {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        let (said, mut newest) = (system.run("apply", [file.path()]), Vec::new());
        let mut follower = Follower::open(&system.cluster, &topic, Origin::Start).unwrap();
        follower.read_to_end(&CancellationToken::new(), |record| newest = record.payload().unwrap().to_vec()).unwrap();
        (said, python.read(&[newest.strip_prefix(&header[..]).unwrap().to_vec()]).remove(0))
    };

    // The schema's defaults are those of a file, so the same monitor as text is no change.
    let (said, record) = apply(FILE);
    assert!(said.contains("unchanged"), "{said}");
    assert_eq!([&record["version"], &record["text"]], [&json!(now), &json!(FILE)]);
    assert_eq!(load().text_for_editing("watch"), Some(FILE));
    let (said, _) = apply("[[pattern]]\nname = 'flap'\nwhen = 'watch then watch.resolved'");
    assert!(said.contains("unchanged"), "{said}");

    let (_, record) = apply(&FILE.replace("> 10", "< 5"));
    assert!(record["incarnation"] == now.0 && record["version"].as_i64().unwrap() > now.0);
    assert_eq!([&record["monitor"]["when"], &record["monitor"]["window_ms"]], [3, 240_000]);
    let call = |name: &str, arguments: &[i32]| json!({"call": name, "arguments": arguments, "options": {}});
    assert_eq!(record["nodes"], json!([{"field": ["v"]}, call("mean", &[0]), {"number": 5.0}, call("<", &[1, 2])]));
}
