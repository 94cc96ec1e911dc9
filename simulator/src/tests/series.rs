//! Nodes with several series, and readings that are sent again, against plain arithmetic.

use isoline_language::SECOND;

use super::live::{Live, START};
use super::{HOT, Row, backtest, monitors, monitors_for, row, story};
use crate::Mode;

fn disk(second: i32, node: &str, disk: &str, v: f64) -> Row {
    row(second.into(), node, v).with("disk", disk)
}

fn in_order(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by_key(|row| row.time);
    rows
}

/// The disk `/` reads 1 every minute for two hours, and `/mnt` reads 99 in these minutes.
fn beside_a_steady_disk(minutes: &[i32]) -> Vec<Row> {
    let steady = (0..120).map(|minute| disk(60 * minute, "a", "/", 1.0));
    in_order(steady.chain(minutes.iter().map(|minute| disk(60 * minute, "a", "/mnt", 99.0))).collect())
}

#[test]
fn steps_are_taken_within_a_series() {
    let rows =
        [disk(0, "a", "x", 9e6), disk(0, "a", "y", 100.0), disk(5, "a", "x", 9e6 + 12.0), disk(5, "a", "y", 107.0)];
    assert_eq!(story("when = 'increase(v) > 0'\nwindow = '10s'", &rows), ["firing at 5: 19"]);
    assert_eq!(story("when = 'highest(increase(v)) > 0'\nwindow = '10s'", &rows), ["firing at 5: 19"]);
    assert_eq!(
        story("when = 'increase(v) > 10'\nwindow = '10s'\ngroup_by = '$series'", &rows),
        ["firing a/x at 5: 12"]
    );
}

#[test]
fn last_is_per_series_and_all_else_per_node() {
    let rows = [disk(0, "a", "x", 7.0), disk(1, "a", "x", 10.0), disk(1, "a", "y", 30.0), disk(1, "b", "x", 80.0)];
    let value = |expression: &str| {
        let told = story(&format!("when = 'sum(v) > 100 and {expression} > 0'\nlast = 1"), &rows);
        assert_eq!(told, ["firing at 1: 120"]);
        story(&format!("track = '{expression}'\ntolerance = 1e-9\nlast = 1\nstrategy = 'stream'"), &rows).pop().unwrap()
    };
    assert_eq!(value("mean(v)"), "value at 1: 50");
    assert_eq!(value("nodes()"), "value at 1: 2");
    assert_eq!(value("count()"), "value at 1: 3");
    assert_eq!(value("lowest(sum(v))"), "value at 1: 40");
    assert_eq!(value("fraction(v > 20)"), "value at 1: 0.75");
    assert_eq!(value("distinct($series)"), "value at 1: 3");
}

#[test]
fn a_series_ends_once_its_node_has_gone_on_without_it() {
    let keys = "when = 'highest(v) > 90'\nlast = 1\nevery = '1m'";
    assert_eq!(story(keys, &beside_a_steady_disk(&[1])), ["firing at 60: 99", "resolved at 420: 1"]);
    // Three of its intervals are twelve minutes.
    assert_eq!(story(keys, &beside_a_steady_disk(&[1, 5, 9])), ["firing at 60: 99", "resolved at 1320: 1"]);
    // A slow series ends once, and then its interval is known.
    let slow = story(keys, &beside_a_steady_disk(&[0, 20, 40, 60, 80, 100]));
    assert_eq!(slow, ["firing at 0: 99", "resolved at 360: 1", "firing at 1200: 99"]);
    // A window decides for itself.
    let within = story(&format!("{keys}\nwindow = '30m'"), &beside_a_steady_disk(&[1]));
    assert_eq!(within, ["firing at 60: 99", "resolved at 1860: 1"]);
}

#[test]
fn a_reading_that_the_monitor_does_not_see_also_ends_a_series() {
    let told = story("when = 'count() > 0'\nwhere = 'v > 90'\nlast = 1\nevery = '1m'", &beside_a_steady_disk(&[1]));
    assert_eq!(told, ["firing at 60: 1", "resolved at 420: 0"]);
}

#[test]
fn series_that_report_together_or_whose_node_is_silent_do_not_end() {
    let hourly = (0..3).flat_map(|hour| ["x", "y"].map(|name| disk(3600 * hour, "a", name, 1.0)));
    let rows = in_order(hourly.chain((0..120).map(|minute| disk(60 * minute, "b", "x", 0.0))).collect());
    assert_eq!(story("when = 'sum(v) > 5'\nlast = 3\nevery = '1m'", &rows), ["firing at 7200: 6"]);
}

#[test]
fn a_group_ends_with_its_series_or_its_node() {
    let keys = "when = 'highest(v) > 90'\nlast = 1\nevery = '1m'\ngroup_by = '$series'";
    assert_eq!(story(keys, &beside_a_steady_disk(&[1])), ["firing a//mnt at 60: 99", "resolved a//mnt at 420 retired"]);
    let tombstone = Row { fields: Vec::new(), ..row(70.0, "a/1", 0.0) };
    let rows = [disk(0, "a/1", "x", 99.0), tombstone, disk(180, "b", "x", 1.0)];
    let told = story(&format!("{keys}\nwindow = '1h'"), &rows);
    assert_eq!(told, [r"firing a\/1/x at 0: 99", r"resolved a\/1/x at 120 retired"]);
}

#[test]
fn a_resend_counts_once_within_each_monitors_longest_window() {
    let order = |second: f64, node: &str, id: &str| row(second, node, 10.0).with("id", id);
    let rows =
        [order(1.0, "a", "7"), order(1.0, "a", "7"), order(1.0, "b", "7"), order(5.0, "a", "7"), order(11.0, "a", "7")];
    let sums = |window: &str| story(&format!("track = 'sum(v)'\ntolerance = 1\nwindow = '{window}'"), &rows);
    assert_eq!(sums("10s"), ["value at 1: 20", "value at 11: 10"]);
    assert_eq!(sums("4s"), ["value at 1: 20", "value at 5: 10", "value at 9: 0", "value at 11: 10"]);

    let both = monitors_for(&rows, &["when = 'sum(v) > 25'\nwindow = '10s'", "when = 'sum(v) > 5'\nwindow = '2s'"]);
    for mode in [Mode::Central, Mode::InStep] {
        let (events, stats) = backtest(&both, &rows, mode, 1);
        let firings = events.iter().filter(|event| event.state == "firing");
        assert_eq!((firings.map(|event| &*event.monitor).collect(), stats.left_out["resent"]), (vec!["m1"; 3], 2));
    }
}

#[test]
fn ids_are_forgotten_with_their_windows() {
    let rows: Vec<Row> = (0..20_000)
        .map(|id| Row { time: START + id * SECOND / 100, ..row(0.0, "a", 1.0).with("id", &id.to_string()) })
        .collect();
    let mut live = Live::new(monitors_for(&rows, &["when = 'count() > 999'\nwindow = '5s'"]), 1);
    for row in rows {
        live.run_until(row.time + SECOND);
        live.write(0, row);
    }
    assert!((500..5000).contains(&live.site(0).snapshot().resends[0].ids.len()));
}

#[test]
fn a_doubt_marks_events_for_a_window_and_lets_them_resolve() {
    let mut live = Live::new(monitors(&[HOT]), 1);
    let feed = |live: &mut Live, seconds, v| live.feed(seconds, &[(0, "a", v), (0, "b", v)]);
    live.site(0).doubt("m0", START, "the readings are odd");
    feed(&mut live, 1, 20.0);
    live.checkpoint(0);
    live.restart(0);
    feed(&mut live, 19, 0.0);
    assert_eq!(live.status().detail.as_deref(), Some("partial: the readings are odd"));
    feed(&mut live, 20, 0.0);
    feed(&mut live, 20, 400.0);
    assert_eq!(live.events(), ["firing at 0 partial", "resolved at 1 partial", "firing at 40"]);
    assert_eq!(live.status().detail, None);
}
