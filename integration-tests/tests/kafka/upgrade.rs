//! This version carries on from the records that the release left. `scripts/upgrade-test` runs the release itself.

use isoline_connector::Topic;
use isoline_integration_tests::upgrade::{Hall, estimates, golden};
use isoline_integration_tests::{Broker, Process, System};

/// A cluster as the release left it, with the rest of the readings waiting.
fn left_by_the_release(broker: &Broker) -> (System, Hall<'_>) {
    let (system, hall) = (System::new(&broker.address(), "upgraded"), Hall::new(broker));
    system.cluster.create_topics().unwrap();
    broker.set_topic_settings(&system.cluster.topic(Topic::Estimates), &estimates::settings_before());
    golden::restore(&system);
    hall.delete_old_readings();
    hall.report(Hall::UPGRADE_MINUTE + 1..=Hall::LAST_MINUTE);
    (system, hall)
}

#[test]
fn incidents_carry_on_and_the_estimates_topic_becomes_compacted() {
    let broker = Broker::shared();
    let (system, hall) = left_by_the_release(&broker);
    let [_coordinator, worker] = ["coordinator", "worker"].map(|role| system.start(role));
    hall.assert_carried_on(&system, &[worker]);
    estimates::assert_compacted(&broker, &system);
    hall.assert_apply_changes_nothing(&system);
}

#[test]
fn where_topics_may_not_be_changed_the_command_is_printed_and_events_still_come() {
    // The golden records name the source topic, so two tests cannot share a broker.
    let broker = Broker::start(&[]);
    let (system, hall) = left_by_the_release(&broker);
    let [mut coordinator, worker] =
        ["coordinator", "worker"].map(|role| Process::spawn(system.command(role).arg("--no-create-topics")));
    coordinator.wait_for_log(&format!(
        "kafka-configs.sh --bootstrap-server {} --alter --topic upgraded.estimates --add-config cleanup.policy=compact",
        broker.address()
    ));
    hall.assert_carried_on(&system, &[worker]);
    assert_eq!(broker.topic_settings("upgraded.estimates"), estimates::settings_before());
}
