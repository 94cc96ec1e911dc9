//! A site that starts again takes its seat in the zones that stand on the compacted estimates topic.
//! `examples/restart_cost.rs` measures the same on a larger fleet.

use std::collections::BTreeSet;

use isoline_connector::Topic;
use isoline_integration_tests::{Broker, Grouping, SteadyFleet, System, settled_in, wait_for};
use jiff::Timestamp;

const GROUPS: usize = 20;

/// The keys of the monitor's states that compaction would leave.
fn standing_keys(system: &System, monitor: &str) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    for record in system.records(Topic::Estimates) {
        let key = String::from_utf8(record.key.expect("every record has a key")).unwrap();
        match record.value {
            Some(_) => keys.insert(key),
            None => keys.remove(&key),
        };
    }
    keys.retain(|key| key.starts_with(&format!("{monitor}/")));
    keys
}

#[test]
fn a_restart_costs_no_report_from_other_sites_and_a_deletion_leaves_no_state() {
    let broker = Broker::shared();
    let system = System::new(&broker.address(), "steady");
    let fleet = SteadyFleet::new(&broker, "steady", GROUPS, Grouping::AcrossSites);
    // Time moves only with the readings, so the counts do not depend on the machine's speed.
    fleet.watch(&system, "idle_after = '1h'\nlost_after = '2h'", "window = '4m'\nevery = '1m'");
    let _coordinator = system.start("coordinator");
    let [stopping, _staying] = ["worker"; 2].map(|role| system.start(role));
    system.wait_for_owners(2);

    let mut minute = Timestamp::now().as_second() / 60 - 24 * 60;
    let time_of = |minute: i64| Timestamp::from_second(60 * minute).unwrap();
    fleet.report(time_of(minute));
    let mut counts_after = |minutes: usize| {
        for _ in 0..minutes {
            fleet.report(time_of(minute + 1));
            system.wait_for_row(&fleet.name, |row| settled_in(row) >= Some(time_of(minute)));
            minute += 1;
        }
        fleet.counts_in(&system.status())
    };
    let before = counts_after(10);
    assert_eq!(standing_keys(&system, &fleet.name).len(), GROUPS + 1, "each group has a state, beside the seating");
    assert_eq!(counts_after(2), before, "steady values cost nothing");

    let moved = before.sites_of(stopping.id());
    assert_eq!(moved.len(), 2);
    stopping.terminate();
    system.wait_for_owners(1);
    let expected: Vec<i64> = (0..4).map(|site| if moved.contains(&site) { GROUPS as i64 } else { 0 }).collect();
    assert_eq!(counts_after(3).reports_since(&before), expected, "a site that moves reports once for each group");
    assert_eq!(system.verdicts().len(), GROUPS);

    assert_eq!(broker.topic_settings("steady.estimates")["cleanup.policy"], "compact");
    system.run("delete", [&fleet.name]);
    wait_for("the tombstones", || match standing_keys(&system, &fleet.name) {
        keys if keys.is_empty() => Ok(()),
        keys => Err(format!("{keys:?}")),
    });
}
