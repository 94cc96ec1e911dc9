//! Real data through real processes gives exactly the expected events.

use isoline_integration_tests::{Broker, Process, System, Workload, isoline};
use isoline_schemas::Event;

use crate::patterns::{INTEL_PATTERNS, assert_intel_occurrences};

/// `begin` feeds the readings and applies the monitors, in either order.
fn with_two_workers(begin: impl Fn(&Workload, &Broker, &System)) {
    let workload = Workload::load("intel-lab", "intel-lab");
    let broker = Broker::start(&[&workload.topic_with(8)]);
    let system = System::new(&broker.address(), "isoline");
    let roles = ["coordinator", "worker", "worker"].map(|role| system.start(role));
    begin(&workload, &broker, &system);

    workload.assert_expected_events_on(&system);
    system.wait_for_owners(2);
    let sites = system.wait_for_sites("every reading to be counted", |sites| {
        sites.iter().filter_map(|site| site["readings"].as_u64()).sum::<u64>() == workload.readings
    });
    assert!(sites.iter().all(|site| site["late"] == 0 && site["rejected"] == 0), "{sites:?}");
    roles.into_iter().for_each(Process::terminate);
}

#[test]
#[cfg_attr(not(has_shared), ignore = "needs ../shared")]
fn intel_lab_fed_by_produce_after_its_monitors() {
    with_two_workers(|workload, _, system| {
        system.apply_from_earliest(&workload.monitors);
        system.wait_for_owners(2);
        workload.feed_by_produce(system);
    });
}

#[test]
#[cfg_attr(not(has_shared), ignore = "needs ../shared")]
fn intel_lab_fed_by_kcat_before_its_monitors() {
    with_two_workers(|workload, broker, system| {
        workload.feed_by_kcat(broker);
        system.apply_from_earliest(&workload.monitors);
    });
}

#[test]
#[cfg_attr(not(has_shared), ignore = "needs ../shared")]
fn intel_lab_in_the_demo() {
    let workload = Workload::load("intel-lab", "intel-lab");
    let workload = workload.with_patterns(INTEL_PATTERNS);
    let output = Process::spawn(isoline().arg("demo").arg(&workload.monitors).args(&workload.data)).succeed();
    let events: Vec<Event> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    workload.assert_expected_events(&events);
    assert_intel_occurrences(&workload, &events);
}
