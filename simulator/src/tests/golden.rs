//! Snapshots and a definition that were stored once, and must keep their meaning.
//!
//! `UPDATE_SCHEMAS=1` writes a snapshot that is missing. Never replace one that a release has written.

use std::fs;
use std::path::Path;

use isoline_engine::event;
use isoline_language::{Monitor, MonitorFile, SECOND};
use isoline_schemas::{Event, decode, encode};

use super::live::{Live, START};
use super::{Row, backtest, monitors, row};
use crate::Mode;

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
/// Over Telegraf's records, whose series format 1 did not tell apart, and with the windows that it laid out otherwise.
const TAGGED_MONITORS: [&str; 8] = [
    "when = 'sum(v) > 100'\nlast = 1",
    "when = 'nodes() > 4'\nlast = 1",
    "when = 'increase(v) > 800'\nwindow = '30s'",
    "when = 'highest(v) > 50 and fraction(v > 50) > 0.1'\nwindow = '30s'",
    "when = 'count(v > 50 or w > 99) + sum(v > 50 or w > 99) > 20'\nwindow = '30s'",
    "when = 'quantile(v, 0.9) > 4 * quantile(v, 0.2)'\nwindow = '30s'\nevery = '10s'\nweight = 'w'",
    "when = 'quantile(mean(v), 0.9) > 2 * quantile(mean(v), 0.5, ago = 10s)'\nwindow = '20s'",
    "when = 'quantile(v > 0, 0.5) * sum(v) > 2000'\nwindow = '30s'\nevery = '10s'",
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

fn check_snapshot(file: &str, monitors: Vec<Monitor>, readings_at: impl Fn(i64) -> Vec<Row>) {
    let feed = |live: &mut Live, seconds: std::ops::Range<i64>| {
        for second in seconds {
            readings_at(second).into_iter().for_each(|row| live.write(0, row));
            live.wait(1);
        }
    };
    let mut live = Live::new(monitors.clone(), 1);
    feed(&mut live, 0..SNAPSHOT_SECOND);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests/golden").join(file);
    if std::env::var_os("UPDATE_SCHEMAS").is_some() && !path.exists() {
        fs::write(&path, encode(&live.site(0).snapshot())).unwrap();
    }
    let partition = &mut live.partitions[0];
    partition.checkpoint = Some((decode(&fs::read(path).unwrap()).unwrap(), partition.position));
    live.restart(0);
    feed(&mut live, SNAPSHOT_SECOND..100);

    let rows: Vec<Row> = (0..100).flat_map(&readings_at).collect();
    let (expected, _) = backtest(&monitors, &rows, Mode::Central, 1);
    let second_of = |event: &Event| (event::time_of(event) - START) / SECOND;
    for Monitor { name, definition, .. } in &monitors {
        let [found, wanted] = [&live.hub.events, &expected].map(|events| {
            let events = events.iter().filter(|event| event.monitor == *name && second_of(event) < 90);
            let mut events: Vec<_> =
                events.map(|it| ((second_of(it), &it.group, &it.state), it.value.unwrap())).collect();
            events.sort_by_key(|&(what, _)| what);
            events
        });
        // Format 1 knew a quantile's readings only to within 0.5%.
        let tolerance = if definition.contains("quantile") { 0.005 } else { 1e-9 };
        let agrees = found.iter().zip(&wanted).all(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() <= tolerance * b.1.abs());
        assert!(found.len() == wanted.len() && agrees, "{definition}{found:?}\n{wanted:?}");
        let soon_after = SNAPSHOT_SECOND..=SNAPSHOT_SECOND + 20;
        assert!(wanted.iter().any(|((second, ..), _)| soon_after.contains(second)), "{definition}");
    }
}

#[test]
fn a_stored_snapshot_carries_on_to_the_events_of_a_central_evaluation() {
    check_snapshot("snapshot.bin", monitors(&MONITORS), |second| readings_at(second).collect());
}

#[test]
fn a_snapshot_that_names_no_series_carries_on_with_them() {
    let tables = (0..).zip(TAGGED_MONITORS).map(|(index, keys)| format!("[[monitor]]\nname = 'm{index}'\n{keys}\n"));
    let text = format!("[source]\ntopic = 'readings'\nnode = 'tags.host'\n{}", tables.collect::<String>());
    let with_a_disk = |mut row: Row| {
        row.fields.push(("disk", "/var".into()));
        row
    };
    let monitors = MonitorFile::parse(&text).unwrap().monitors;
    check_snapshot("snapshot-with-tags.bin", monitors, |second| readings_at(second).map(with_a_disk).collect());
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
