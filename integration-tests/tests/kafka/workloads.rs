//! Real data through real processes gives exactly the expected events.

use isoline_integration_tests::{Broker, Process, System, Workload, isoline};
use isoline_schemas::Event;

use crate::patterns::{INTEL_PATTERNS, assert_intel_occurrences};

/// Two installations read one topic: one has its monitors before the readings arrive, and one gets them afterwards.
fn applied_before_and_after(workload: &Workload, feed: impl Fn(&Broker, &System)) {
    let broker = Broker::start(&[&workload.topic_with(8)]);
    let [before, after] = ["before", "after"].map(|prefix| System::new(&broker.address(), prefix));
    let roles = [&before, &after].map(|system| ["coordinator", "worker", "worker"].map(|role| system.start(role)));

    before.apply_from_earliest(&workload.monitors);
    before.wait_for_owners(2);
    feed(&broker, &before);
    after.apply_from_earliest(&workload.monitors);

    for system in [&before, &after] {
        workload.assert_expected_events_on(system);
        system.wait_for_owners(2);
        let sites = system.wait_for_sites("every reading to be counted", |sites| {
            sites.iter().filter_map(|site| site["readings"].as_u64()).sum::<u64>() == workload.readings
        });
        assert!(sites.iter().all(|site| site["late"] == 0 && site["rejected"] == 0), "{sites:?}");
    }
    roles.into_iter().flatten().for_each(Process::terminate);
}

#[test]
fn intel_lab_fed_by_produce() {
    let Some(workload) = Workload::load("intel-lab", "intel-lab") else { return };
    applied_before_and_after(&workload, |_, system| workload.feed_by_produce(system));
}

#[test]
fn intel_lab_fed_by_kcat() {
    let Some(workload) = Workload::load("intel-lab", "intel-lab") else { return };
    applied_before_and_after(&workload, |broker, _| workload.feed_by_kcat(broker));
}

#[test]
fn intel_lab_in_the_demo() {
    let Some(workload) = Workload::load("intel-lab", "intel-lab") else { return };
    let workload = workload.with_patterns(INTEL_PATTERNS);
    let output = Process::spawn(isoline().arg("demo").arg(&workload.monitors).args(&workload.data)).succeed();
    let events: Vec<Event> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    workload.assert_expected_events(&events);
    assert_intel_occurrences(&workload, &events);
}
