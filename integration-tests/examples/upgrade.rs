//! Upgrades a running system from the release to this checkout, by the steps in docs/operations.md and CHANGELOG.md.
//! `scripts/upgrade-test` runs it.

use std::env;
use std::path::Path;

use isoline_connector::Topic;
use isoline_integration_tests::upgrade::{Hall, estimates, golden};
use isoline_integration_tests::{Broker, Process, System};

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (release, saves_golden) = match &arguments[..] {
        [release] => (release, false),
        [release, flag] if flag == "--save-golden" => (release, true),
        _ => panic!("usage: upgrade RELEASED_BINARY [--save-golden]"),
    };
    let broker = Broker::start(&[]);
    let new = System::new(&broker.address(), "isoline");
    let old = new.with_binary(Path::new(release));
    let hall = Hall::new(&broker);

    leave_incidents_under_way(&broker, &old, &hall);
    if saves_golden {
        golden::save(&old);
    }
    hall.delete_old_readings();
    println!("The release has left a firing monitor, two pending `for`s, a half-matched pattern and checkpoints.");

    let (coordinators, workers) = upgrade(&old, &new, &hall);
    hall.assert_carried_on(&new, &workers);
    println!("Every event came once, and every partition was restored from a checkpoint.");
    estimates::assert_compacted(&broker, &new);
    println!("The estimates topic is compacted, and has kept its other settings.");
    hall.assert_apply_changes_nothing(&new);
    println!("Applying the same file changes nothing.");
    workers.into_iter().chain(coordinators).for_each(Process::terminate);
}

fn leave_incidents_under_way(broker: &Broker, old: &System, hall: &Hall) {
    old.apply_from_earliest(hall.monitors());
    let topic = old.cluster.topic(Topic::Estimates);
    let (made, wanted) = (broker.topic_settings(&topic), estimates::settings_before());
    assert!(made.iter().all(|(key, value)| wanted.get(key) == Some(value)), "this is not the release: {made:?}");
    broker.set_topic_settings(&topic, &wanted);

    let roles = ["worker", "coordinator"].map(|role| old.start(role));
    hall.assert_incidents_under_way(old);
    // A worker that stops takes a checkpoint of all that it has read.
    roles.into_iter().for_each(Process::terminate);
}

/// Replaces two coordinators and two workers one by one, while readings keep coming. Returns the new ones.
fn upgrade(old: &System, new: &System, hall: &Hall) -> ([Process; 2], [Process; 2]) {
    let mut active = old.start("coordinator");
    active.wait_for_log("is active");
    let mut standby = old.start("coordinator");
    standby.wait_for_log("standing by");
    let workers = ["worker"; 2].map(|role| old.start(role));
    old.wait_for_owners(2);

    new.run("check", [hall.monitors()]);
    let mut minute = Hall::UPGRADE_MINUTE;
    let mut replace = |process: Process, role: &str, sign_of_life: &str| {
        process.terminate();
        let mut successor = new.start(role);
        successor.wait_for_log(sign_of_life);
        println!("A {role} is replaced.");
        minute += 1;
        hall.report(minute..=minute);
        successor
    };
    let coordinators = [standby, active].map(|process| replace(process, "coordinator", "standing by"));
    let workers = workers.map(|process| replace(process, "worker", "took partitions"));
    hall.report(minute + 1..=Hall::LAST_MINUTE);
    (coordinators, workers)
}
