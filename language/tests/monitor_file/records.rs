//! Definitions as Avro records: those that isoline makes, those of format 1, and those that another program wrote.

use isoline_language::{Monitor, MonitorFile, Nanos, Pattern, migrate, text_for_editing};
use isoline_schemas::expression::*;
use isoline_schemas::{Definition, Millis, MonitorSettings, decode, encode};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::definitions::{AVRO, EVERY_KEY};
use crate::{monitor, only_error, when};

const EVERY_PATTERN_KEY: &str = r#"[[pattern]]
name = "p"
when = "((a and `or`) then not (c.resolved while m)) then (d or e)"
context = "chronicle"
semantics = "interval"
within = "1m"
ttl = "1d"
per_group = true
lateness = "0s"
labels = { a = "b" }

[source]
topic = "t"
"#;

/// The module returns its argument.
const OTHER_KEYS: &str = r#"[[function]]
name = "same"
module_base64 = "AGFzbQEAAAABBgFgAXwBfAMCAQAHCQEFdmFsdWUAAAoGAQQAIAAL"
lipschitz = 1.0

[source]
topic = "t"
rows = "a.b"
locations = ["east", "west"]

[[monitor]]
name = "m"
track = "same(mean(a, where = not b == true and id != 9007199254740993 and $time > 0))"
tolerance = 0.5
window = "1m"
weight = "readings"
"#;

fn call(name: &str, arguments: &[NodeIndex]) -> Node {
    Node::Call(CallNode { call: name.into(), arguments: arguments.into(), options: Default::default() })
}

fn number(number: f64) -> Node {
    Node::Number(NumberNode { number })
}

fn field(name: &str) -> Node {
    Node::Field(FieldNode { field: vec![name.into()] })
}

fn event(name: &str) -> Node {
    Node::Event(EventNode { event: name.into() })
}

/// A monitor whose `when` is the last node.
fn monitor_of(nodes: Vec<Node>) -> Definition {
    let mut record = monitor(&when("count() > 1")).record;
    record.monitor.as_mut().unwrap().when = Some(nodes.len() as NodeIndex - 1);
    Definition { nodes, ..record }
}

fn pattern_of(nodes: Vec<Node>) -> Definition {
    let mut record = Pattern::from_definition("[[pattern]]\nname = 'p'\nwhen = 'a or b'").unwrap().record;
    record.pattern.as_mut().unwrap().when = nodes.len() as NodeIndex - 1;
    Definition { nodes, ..record }
}

#[track_caller]
fn assert_refused(record: &Definition, words: &str) {
    let compiled = if record.pattern.is_some() {
        Pattern::from_record(record).map(drop)
    } else {
        Monitor::from_record(record).map(drop)
    };
    let refusal = compiled.expect_err(words);
    assert!(refusal.contains(words), "{refusal}");
}

/// The bytes that the first release wrote for version 2 of incarnation 1, with a start of 3.
fn format_1(name: &str, text: &str) -> Vec<u8> {
    let string = |text: &str| {
        let (mut length, mut bytes) = (2 * text.len(), Vec::new());
        while length > 127 {
            bytes.push(length as u8 | 128);
            length >>= 7;
        }
        [&bytes, &[length as u8][..], text.as_bytes()].concat()
    };
    let fingerprint = 0xdee1_dba4_31eb_2c45_u64.to_le_bytes();
    [&[0xC3, 0x01], &fingerprint[..], &string(name), &[2, 4], &string(text), &[2, 6]].concat()
}

#[test]
fn every_key_of_format_1_survives_in_a_record_without_text() {
    for (name, text) in [("dust", EVERY_KEY), ("m", AVRO), ("m", OTHER_KEYS), ("p", EVERY_PATTERN_KEY)] {
        let released: Definition = decode(&format_1(name, text)).unwrap();
        let migrated = Definition { text: None, ..migrate(released.clone()).unwrap() };
        let record: Definition = decode(&encode(&migrated)).unwrap();
        assert_eq!((record.incarnation, record.version, record.start), (1, 2, Some(Nanos(3))));
        assert_eq!(text_for_editing(&record, None).unwrap(), text);
        // States and checkpoints hold theirs without a migration.
        match record.pattern {
            Some(_) => assert_eq!(Pattern::from_record(&released).unwrap(), Pattern::from_record(&record).unwrap()),
            None => assert_eq!(Monitor::from_record(&released).unwrap(), Monitor::from_record(&record).unwrap()),
        }
    }
    assert!(migrate(decode(&format_1("other", AVRO)).unwrap()).unwrap_err().contains("its text defines `m`"));
}

#[test]
fn nodes_may_be_shared_and_in_any_order_that_puts_operands_first() {
    let nodes = vec![
        number(-2.0),
        field("a b"),
        call("mean", &[1]),
        call("*", &[2, 2]),
        call("^", &[0, 3]),
        call(">", &[4, 0]),
    ];
    let expected = monitor(&when("(-2) ^ (mean(`a b`) * mean(`a b`)) > -2"));
    assert_eq!(Monitor::from_record(&monitor_of(nodes)).unwrap(), expected);
}

#[test]
fn the_nodes_decide_and_text_is_shown_only_if_it_agrees() {
    let mut record = monitor_of(vec![number(5.0), field("a"), call("mean", &[1]), call(">", &[2, 0])]);
    let agreeing = when("mean( a )>5") + "# Ask the night shift.\n";
    assert_eq!(text_for_editing(&record, Some(&agreeing)).unwrap(), agreeing);
    let expected = monitor(&agreeing);
    let with_a_pattern = format!("{agreeing}[[pattern]]\nname = 'p'\nwhen = 'a or b'");
    for text in [when("mean(a) > 6"), "not TOML".into(), String::new(), with_a_pattern] {
        assert_eq!(text_for_editing(&record, Some(&text)).unwrap(), expected.definition);
        record.text = Some(text);
        assert_eq!(Monitor::from_record(&record).unwrap(), expected);
    }
}

#[test]
fn a_mistake_in_nodes_gets_the_error_that_it_gets_in_text() {
    let record = monitor_of(vec![field("a"), call("maen", &[0]), number(1.0), call(">", &[1, 2])]);
    let error = only_error(&when("maen(a) > 1"));
    let expected = format!("`when`: {} ({})", error.message, error.help.unwrap());
    assert_eq!(Monitor::from_record(&record).unwrap_err(), expected);
}

#[test]
fn nodes_that_no_text_stands_for_are_refused() {
    let doubling = [field("a")].into_iter().chain((0..100).map(|below| call("+", &[below, below])));
    let deep = [field("a")].into_iter().chain((0..100_000).map(|below| call("-", &[below])));
    for (nodes, words) in [
        (vec![call("mean", &[7])], "there is no node 7"),
        (vec![call("mean", &[-1])], "there is no node -1"),
        (vec![call("mean", &[0])], "node 0 uses node 0"),
        (vec![call("-", &[1]), call("-", &[0])], "node 0 uses node 1"),
        (doubling.collect(), "limited to 128 KiB"),
        (deep.collect(), "limited to a depth of 200"),
        (vec![field("a".repeat(100_000).as_str()), call("[]", &[0; 100_000])], "limited to 128 KiB"),
        (vec![field("a"), call("count", &[]), number(1.0), call(">", &[1, 2])], "nothing uses node 0"),
        (vec![number(f64::NAN)], "NaN is not a finite number"),
        (vec![Node::Integer(IntegerNode { integer: "1 + 1".into() })], "not a whole number"),
        (vec![Node::Duration(DurationNode { duration_ms: Millis(-1) })], "cannot be negative"),
        (vec![Node::Duration(DurationNode { duration_ms: Millis(i64::MAX) })], "longer than the limit"),
        (vec![Node::Field(FieldNode { field: Vec::new() })], "needs a name"),
        (vec![Node::Variable(VariableNode { variable: "node".into() })], "is not `$node`"),
        (vec![field("a"), call("1 < mean", &[0])], "neither an operator nor"),
        (vec![field("a"), call(">", &[0])], "takes 2 arguments, but has 1"),
        (vec![event("a")], "belongs in a pattern"),
    ] {
        assert_refused(&monitor_of(nodes), words);
    }
    let doubling = [event("a")].into_iter().chain((0..100).map(|below| call("or", &[below, below])));
    for (nodes, words) in [
        (doubling.collect(), "limited to 128 KiB"),
        (vec![event("a or b")], "cannot name an event"),
        (vec![number(1.0)], "only events and calls"),
        (vec![event("a"), call("then", &[0])], "takes two arguments"),
        (vec![event("a"), call(">", &[0, 0])], "`>` is not `and`"),
        (vec![event("a"), call("or", &[0, 0]), call("while", &[0, 1])], "must be a monitor's name"),
        (vec![event("a"), call("then not", &[0, 0])], "needs `within`"),
    ] {
        assert_refused(&pattern_of(nodes), words);
    }
}

#[test]
fn settings_are_checked_as_keys_are() {
    let refused = |change: fn(&mut MonitorSettings), words| {
        let mut record = monitor(&when("mean(a) > 1")).record;
        change(record.monitor.as_mut().unwrap());
        assert_refused(&record, words);
    };
    refused(|it| it.every_ms = Millis(0), "`every` must be longer than zero");
    refused(|it| it.window_ms = Some(Millis(i64::MIN)), "is not a duration");
    refused(|it| it.for_ms = Millis(i64::MAX), "longer than the limit");
    refused(|it| it.last = Some(-1), "`last`");
    refused(|it| it.tolerance = Some(f64::NAN), "must be a finite number");
    refused(|it| it.group_by = vec![2], "node 2 is none of those");
    refused(|it| (it.weight, it.weight_by_readings) = (Some(0), true), "cannot have both");
    refused(|it| it.source.topic = "t\"\nrows = \"a".into(), "is not a Kafka topic name");
    refused(|it| it.source.locations.clear(), "`locations` takes 1 to");
    assert_refused(&Definition::default(), "either a `monitor` or a `pattern`");
}

#[test]
fn damaged_records_are_refused_or_can_be_edited() {
    let records = [EVERY_KEY, OTHER_KEYS].map(|text| encode(&monitor(text).record));
    let (random, mut valid) = (&mut Pcg64Mcg::seed_from_u64(1), 0);
    for _ in 0..1_000 {
        let mut bytes = records.choose(random).unwrap().clone();
        let at = random.random_range(10..bytes.len());
        bytes[at] = random.random_range(0..128);
        let Ok(record) = decode::<Definition>(&bytes) else { continue };
        let Ok(compiled) = Monitor::from_record(&record) else { continue };
        assert_eq!(MonitorFile::parse(&text_for_editing(&record, None).unwrap()).unwrap().monitors, [compiled]);
        valid += 1;
    }
    assert!((1..1_000).contains(&valid), "{valid}");
}
