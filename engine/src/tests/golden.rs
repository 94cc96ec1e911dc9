//! A snapshot and a definition that were stored once, and must keep their meaning.
//!
//! `UPDATE_SCHEMAS=1` writes the snapshot if it is missing. Never replace one that a release has written.

use std::fs;
use std::path::Path;

use isoline_language::{Monitor, SECOND};
use isoline_schemas::{Event, decode, encode};

use super::live::{Live, START};
use super::{Row, backtest, monitors, row};
use crate::event;
use crate::internal::Mode;

/// Windows of every kind. Each monitor fires while its window still holds readings from before the snapshot.
const MONITORS: [&str; 19] = [
    "when = 'nodes() > 4'\nwindow = '30s'",
    "when = 'count(v > 50) > 10'\nwindow = '30s'",
    "when = 'sum(v) > 2000'\nwindow = '30s'",
    "when = 'change(v) > 100'\nwindow = '30s'",
    "when = 'increase(v) > 800'\nwindow = '30s'",
    "when = 'mean(v) > 30'\nwindow = '30s'\nweight = 'readings'",
    "when = 'stddev(v) > 20'\nwindow = '30s'\nevery = '2s'",
    "when = 'covariance(v, w) > 20'\nwindow = '30s'",
    "when = 'entropy(histogram(v, 0, 100, 4)) > 0.5'\nwindow = '30s'",
    "when = 'distinct(v) > 14'\nwindow = '30s'",
    "when = 'highest(v) - lowest(v) > 50'\nwindow = '30s'",
    "when = 'quantile(v, 0.9) - quantile(v, 0.1) > 30'\nwindow = '30s'",
    "when = 'mean(v) > 30'\nlast = 20",
    "when = 'mean(v) > 30'\nlast = 20\nwindow = '15s'",
    "when = 'mean(v) - mean(v, ago = 20s) > 20'\nwindow = '10s'",
    "when = 'count(mean(v) > 20) > 3'\nwindow = '30s'",
    "when = 'sum(v) > 1000'\nwindow = '30s'\ngroup_by = 'hall'\nexpire_after = '1m'",
    "when = 'mean(v) > 0'\nwindow = '30s'\ngroup_by = '$node'\nfor = '50s'",
    "when = 'sum(v, where = hall == \"west\") > 1000'\nwindow = '30s'",
];
const SNAPSHOT_SECOND: i64 = 40;

/// Four nodes whose values jump soon after the snapshot, when a fifth joins them.
fn readings_at(second: i64) -> impl Iterator<Item = Row> {
    let has_jumped = second >= SNAPSHOT_SECOND + 5;
    (0..4 + i64::from(has_jumped)).map(move |node| {
        let v = 1 + (second * 7 + node * 3) % 11 + if has_jumped { 70 } else { 0 };
        let mut row = Row { time: START + second * SECOND, ..row(0.0, &format!("n{node}"), v as f64) };
        row.fields.extend([("w", (second % 50).to_string()), ("hall", ["east", "west"][node as usize % 2].into())]);
        row
    })
}

fn feed(live: &mut Live, seconds: std::ops::Range<i64>) {
    for second in seconds {
        readings_at(second).for_each(|row| live.write(0, row));
        live.wait(1);
    }
}

#[test]
fn a_stored_snapshot_carries_on_to_the_events_of_a_central_evaluation() {
    let mut live = Live::new(monitors(&MONITORS), 1);
    feed(&mut live, 0..SNAPSHOT_SECOND);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests/golden/snapshot.bin");
    if std::env::var_os("UPDATE_SCHEMAS").is_some() && !path.exists() {
        fs::write(&path, encode(&live.site(0).snapshot())).unwrap();
    }
    let partition = &mut live.partitions[0];
    partition.checkpoint = Some((decode(&fs::read(path).unwrap()).unwrap(), partition.position));
    live.restart(0);
    feed(&mut live, SNAPSHOT_SECOND..100);

    let rows: Vec<Row> = (0..100).flat_map(readings_at).collect();
    let (expected, _) = backtest(&monitors(&MONITORS), &rows, Mode::Central, 1);
    let second_of = |event: &Event| (event::time_of(event) - START) / SECOND;
    for (index, keys) in MONITORS.iter().enumerate() {
        let of_monitor = |event: &&Event| event.monitor == format!("m{index}") && second_of(event) < 90;
        let describe = |it: &Event| format!("{} {:?} {} {:.6?}", second_of(it), it.group, it.state, it.value);
        let [found, wanted] = [&live.hub.events, &expected].map(|events| {
            let mut lines: Vec<String> = events.iter().filter(of_monitor).map(describe).collect();
            lines.sort();
            lines
        });
        assert_eq!(found, wanted, "{keys}");
        let soon_after = SNAPSHOT_SECOND..SNAPSHOT_SECOND + 20;
        assert!(expected.iter().filter(of_monitor).any(|event| soon_after.contains(&second_of(event))), "{keys}");
    }
}

#[test]
fn a_stored_definition_keeps_its_spelling_and_its_events() {
    let text = include_str!("golden/definition.toml");
    let monitor = Monitor::from_definition(text).unwrap();
    assert_eq!(monitor.definition, text);

    let value_at = |second| {
        if second < 10 {
            20.0
        } else if second < 20 {
            7.0
        } else {
            1.0
        }
    };
    let rows: Vec<Row> = (0..30).map(|second| row(second.into(), "a", value_at(second))).collect();
    let (events, _) = backtest(&[monitor], &rows, Mode::Central, 1);
    let describe = |it: &Event| format!("{} {} {} {}", it.id, it.time, it.state, it.labels["team"]);
    assert_eq!(
        events.iter().map(describe).collect::<Vec<_>>(),
        [
            "e7c905f12edee11a54ad09110ea6e3cb 1970-01-01T00:00:04Z firing ops",
            "9ca4b3c642e818f4f15563fbbe8845a5 1970-01-01T00:00:22Z resolved ops"
        ]
    );
}
