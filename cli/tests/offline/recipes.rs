//! Runs each recipe as it stands in `docs/recipes.md`, on twelve hosts that report once a minute.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, backtest, checkout, minute_of, time_at};

/// The page's `[source]`, and then its monitors.
fn blocks() -> Vec<String> {
    let page = fs::read_to_string(checkout().join("docs/recipes.md")).unwrap();
    page.split("```toml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned()).collect()
}

/// `records` gives a host's records at a minute. The recipe must fire at one minute and resolve at another.
#[track_caller]
fn check(name: &str, minutes: i64, records: impl Fn(i64, i64) -> Vec<Value>, group: Option<&str>, span: (i64, i64)) {
    let blocks = blocks();
    let recipe = blocks.iter().find(|block| block.contains(&format!("name = \"{name}\"\n"))).unwrap();
    let mut data = String::new();
    for (minute, host) in (0..minutes).flat_map(|minute| (0..12).map(move |host| (minute, host))) {
        for mut record in records(host, minute) {
            record["time"] = time_at(minute).to_string().into();
            record["host"] = format!("host-{host}").into();
            data += &format!("{record}\n");
        }
    }
    let folder = Folder::with(&[("m.toml", &format!("{}{recipe}", blocks[0])), ("d.jsonl", &data)]);
    let errors = folder.run("check m.toml").errors;
    assert!(!errors.contains("warning"), "{errors}");

    for flags in ["--central", "", "--chaos 1 --partitions 3"] {
        let events = backtest(&folder.path("m.toml"), &[folder.path("d.jsonl")], flags).events;
        let found: Vec<_> = events.iter().map(|it| (&*it.state, minute_of(it), it.group.as_deref())).collect();
        assert_eq!(found, [("firing", span.0, group), ("resolved", span.1, group)], "{flags}");
    }
}

#[test]
fn every_recipe_has_a_test() {
    for block in &blocks()[1..] {
        let name = block.split('"').nth(1).unwrap();
        assert!(include_str!("recipes.rs").contains(&format!("check(\"{name}\"")), "{name}");
    }
}

#[test]
fn a_silent_node() {
    let records = |host, minute| if host == 3 && (20..40).contains(&minute) { vec![] } else { vec![json!({})] };
    // Its last reading, from minute 19, leaves the window at 24.
    check("silent-host", 60, records, Some("host-3"), (24, 40));
}

#[test]
fn a_stuck_sensor() {
    let records = |host, minute| {
        let is_stuck = host == 5 && (20..70).contains(&minute);
        vec![json!({ "temperature": if is_stuck { 21.55 } else { 21.0 + (minute % 7) as f64 / 10.0 } })]
    };
    check("stuck-sensor", 90, records, Some("host-5"), (49, 70));
}

#[test]
fn hosts_over_a_limit() {
    let records =
        |host, minute| vec![json!({ "cpu": if host < 3 && (10 + 5 * host..40).contains(&minute) { 95 } else { 40 } })];
    // A host's mean is over 80 while four of its five readings are high. The third host starts at minute 20.
    check("many-busy-hosts", 60, records, None, (23, 41));
}

#[test]
fn an_error_ratio_through_counter_resets() {
    let records = |host, minute: i64| {
        let booted = if host % 2 == 0 { minute / 12 * 12 } else { 0 };
        let errors: i64 = (booted..=minute).map(|minute| if (20..30).contains(&minute) { 10 } else { 1 }).sum();
        vec![json!({ "requests_total": 100 * (minute - booted + 1), "errors_total": errors })]
    };
    // Three bad minutes of five make 32 errors in 500 requests, and two make 23.
    check("error-ratio", 60, records, None, (22, 32));
}

#[test]
fn a_drop_against_yesterday() {
    const DAY: i64 = 24 * 60;
    const OUTAGE: i64 = DAY + 12 * 60;
    let records = |_, minute| {
        let usual = if (8 * 60..20 * 60).contains(&(minute % DAY)) { 10 } else { 2 };
        vec![json!({ "orders": if (OUTAGE..OUTAGE + 180).contains(&minute) { 3 } else { usual } })]
    };
    // The evenings' fall is no event. The hour's total is under 70% while it holds 26 minutes of the outage.
    check("orders-dropped", 2 * DAY, records, None, (OUTAGE + 25, OUTAGE + 180 + 34));
}

#[test]
fn load_imbalance() {
    let records =
        |host, minute| vec![json!({ "cpu": if (20..40).contains(&minute) { 10 + host % 2 * 60 } else { 40 } })];
    // The mean stays at 40, and each skewed minute in the window adds 6 to the deviation.
    check("imbalance", 60, records, None, (23, 41));
}

#[test]
fn a_shift_in_distribution() {
    let records = |host, minute| {
        vec![json!({ "latency_ms": if (100..130).contains(&minute) { 20 + host % 2 * 200 } else { 120 } })]
    };
    // The mean stays at 120. Two shifted minutes of ten give a divergence of 0.35, and three give 0.64.
    check("latency-shift", 150, records, None, (102, 137));
}

#[test]
fn two_metrics_from_narrow_records() {
    let records = |_, minute| {
        let used = if (20..30).contains(&minute) { 950 } else { 800 };
        let metrics = [("disk_used", used), ("disk_size", 1_000), ("uptime", 60 * minute)];
        metrics.map(|(metric, value)| json!({ "metric": metric, "value": value })).to_vec()
    };
    check("storage-full", 60, records, None, (20, 30));
}
