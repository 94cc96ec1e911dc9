//! The start and the end of the data, counters, ties and quantiles, against plain arithmetic.

use isoline_language::{Nanos, SECOND, Strategy};

use super::live::{Live, START};
use super::{Row, backtest, monitors, row, story};
use crate::Mode;

const NONE: [&str; 0] = [];

/// One node's values, a second apart from second 1 on.
fn each_second(values: &[f64]) -> Vec<Row> {
    (1..).zip(values).map(|(second, &v)| row(f64::from(second), "a", v)).collect()
}

fn at(readings: &[(f64, f64)]) -> Vec<Row> {
    readings.iter().map(|&(second, v)| row(second, "a", v)).collect()
}

#[test]
fn what_is_true_of_an_empty_fleet_waits_for_a_whole_window() {
    let rows = each_second(&[1.0; 9]);
    assert_eq!(story("when = 'sum(v) < 4'\nwindow = '4s'", &rows), NONE);
    assert_eq!(story("when = 'sum(v) < 5'\nwindow = '4s'", &rows), ["firing at 5: 4"]);
    assert_eq!(story("when = '5 > sum(v)'\nwindow = '3500ms'", &rows), ["firing at 5: 5"]);
    assert_eq!(story("when = 'count(sum(v) < 4) > 0'\nwindow = '4s'", &rows), NONE);
    assert_eq!(story("when = 'sum(v) < 5 or mean(v) > 0'\nwindow = '4s'", &rows), ["firing at 1: 1"]);
    // These are not true of an empty fleet, or have no window.
    assert_eq!(story("when = 'mean(v) < 5'\nwindow = '4s'", &rows), ["firing at 1: 1"]);
    assert_eq!(story("when = 'sum(v) < 5'\nlast = 2", &rows), ["firing at 1: 1"]);
}

#[test]
fn the_edge_is_the_sources_and_not_a_groups() {
    let mut rows = each_second(&[9.0; 9]);
    rows.push(row(9.0, "new", 1.0));
    assert_eq!(story("when = 'sum(v) < 4'\nwindow = '4s'\ngroup_by = '$node'", &rows), ["firing new at 9: 1"]);
}

#[test]
fn a_last_tick_after_the_last_reading_is_not_whole() {
    for group_by in ["", "group_by = '$node'"] {
        let keys = format!("when = 'count() < 4'\nwindow = '4s'\nevery = '4s'\n{group_by}");
        assert_eq!(story(&keys, &each_second(&[1.0; 13])), NONE);
        let on_the_tick = [each_second(&[1.0; 13]), at(&[(16.0, 1.0)])].concat();
        assert_eq!(story(&keys, &on_the_tick).len(), 1);
    }
}

#[test]
fn ago_waits_until_the_old_window_is_whole() {
    let keys = |when: &str| format!("when = '{when}'\nwindow = '4s'");
    let rows = each_second(&[1.0; 12]);
    assert_eq!(story(&keys("sum(v) > sum(v, ago = 2s)"), &rows), NONE);
    assert_eq!(story(&keys("sum(v, ago = 2s) > 0"), &rows), ["firing at 7: 4"]);
    assert_eq!(story(&keys("count(sum(v, ago = 2s) > 0) > 0"), &rows), ["firing at 7: 1"]);
}

#[test]
fn a_window_is_whole_if_the_topic_reaches_back_to_its_start() {
    let mut live = Live::new(monitors(&["when = 'count() < 100'\nwindow = '3500ms'"]), 1);
    live.hub.definitions[0].0.start = Some(START + 10 * SECOND);
    live.hub.restart(0, live.now);
    live.restart(0);
    live.site(0).assume_older_readings();
    live.feed(30, &[(0, "a", 1.0), (0, "b", 1.0)]);
    assert_eq!(live.events(), ["firing at 10"]);
}

#[test]
fn a_step_counts_over_two_windows_by_the_windows_share() {
    let keys = "when = 'increase(v) > 0'\nwindow = '10s'";
    assert_eq!(story(keys, &at(&[(0.0, 100.0), (10.0, 160.0)])), ["firing at 10: 60"]);
    assert_eq!(story(keys, &at(&[(0.0, 100.0), (12.0, 160.0)])), ["firing at 12: 50"]);
    assert_eq!(story(keys, &at(&[(0.0, 100.0), (20.0, 160.0)])), ["firing at 20: 30"]);
    assert_eq!(story(keys, &at(&[(0.0, 100.0), (20.5, 160.0)])), NONE);
    assert_eq!(story(keys, &at(&[(0.0, 100.0), (20.0, 8.0)])), ["firing at 20: 4"]);
}

#[test]
fn only_a_deep_fall_is_a_restart() {
    let increase =
        |before: f64, after: f64| story("when = 'abs(increase(v)) > 0'\nwindow = '9s'", &each_second(&[before, after]));
    assert_eq!(increase(100.0, 90.0), ["firing at 2: 10"]);
    assert_eq!(increase(100.0, 89.0), ["firing at 2: 89"]);
    assert_eq!(increase(-10.0, -9.5), ["firing at 2: 0.5"]);
}

#[test]
fn sides_that_differ_by_rounding_are_equal() {
    let rows: Vec<Row> =
        (0..900).map(|index| row(f64::from(index / 3), ["a", "b", "c"][index as usize % 3], 0.1)).collect();
    for when in ["mean(v) > 0.1", "mean(v) < 0.1", "count(mean(v) > 0.1) > 0", "highest(v * 3) > 0.3"] {
        let keys = format!("when = '{when}'\nwindow = '7s'");
        assert_eq!(story(&keys, &rows), NONE, "{when}");
        let with_zones = monitors(&[&keys]).remove(0).with_strategy(Strategy::SafeZone);
        let messages = backtest(&[with_zones], &rows, Mode::InStep, 3).1.monitors["m0"].messages;
        assert!(messages < 40, "{when} took {messages} messages");
    }
    assert_eq!(story("when = 'mean(v) >= 0.1'\nwindow = '7s'", &rows), ["firing at 0: 0.1"]);
    assert_eq!(story("when = 'mean(v) > 0.09999999999999'\nwindow = '7s'", &rows), ["firing at 0: 0.1"]);
}

/// Sixty readings a second from five nodes. Their spread narrows and widens by orders of magnitude.
fn pressures() -> Vec<Row> {
    let reading = |index: u32| {
        let spread = [50.0, 0.0, 0.001, 30_000.0, 5.0][index as usize / 2400];
        row(
            f64::from(index / 60),
            &format!("n{}", index % 5),
            101_325.0 + spread * f64::from(index * 7919 % 10_007) / 10_007.0,
        )
    };
    (0..12_000).map(reading).collect()
}

#[test]
fn a_quantile_follows_the_range_of_its_window_wherever_it_is_evaluated() {
    let rows = pressures();
    let monitors = monitors(&["track = 'quantile(v, 0.3)'\ntolerance = 1e-9\nwindow = '20s'"]);
    let values = |mode, partitions| -> Vec<(Nanos, f64)> {
        let events = backtest(&monitors, &rows, mode, partitions).0;
        events.iter().map(|event| (isoline_engine::event::time_of(event), event.value.unwrap())).collect()
    };
    let central = values(Mode::Central, 1);
    assert_eq!([values(Mode::InStep, 1), values(Mode::Chaos(3), 4)], [central.clone(), central.clone()]);
    assert!(central.len() > 20);
    for (time, found) in central {
        let window = rows.iter().filter(|row| (time - 20 * SECOND + Nanos(1)..=time).contains(&row.time));
        let mut window: Vec<f64> = window.map(|row| row.field("v").unwrap().parse().unwrap()).collect();
        window.sort_by(f64::total_cmp);
        let (low, exact, high) = (window[0], window[window.len() * 3 / 10 - 1], window[window.len() - 1]);
        assert!((low..=high).contains(&found) && (found - exact).abs() <= (high - low) / 75.0, "{found} for {exact}");
    }
}

#[test]
fn a_quantile_is_shown_on_the_side_of_its_verdict() {
    let rows: Vec<Row> = (0..2000).map(|index| row(1.0, "a", 1000.0 + f64::from(index))).collect();
    for (when, holds) in [("> 1998.5", (|v| v > 1998.5) as fn(f64) -> bool), ("< 1999.5", |v| v < 1999.5)] {
        let monitors = monitors(&[&format!("when = 'quantile(v, 0.5) {when}'\nwindow = '5s'")]);
        let value = backtest(&monitors, &rows, Mode::InStep, 1).0[0].value.unwrap();
        assert!(holds(value) && (value - 1999.0).abs() < 16.0, "{value} {when}");
    }
}
