//! Readings are replayed while processes are killed and frozen and the broker restarts: those of four real workloads
//! side by side, and those of a generated fleet.
//!
//! One schedule runs by default. For many, and a summary of each:
//!
//! ```sh
//! ISOLINE_CRASH_SEEDS=1-50 cargo test -p isoline-integration-tests crashes -- --nocapture
//! ```

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use isoline_integration_tests::{Broker, Process, System, Workload};
use isoline_schemas::Event;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use crate::patterns::{INTEL_PATTERNS, assert_intel_occurrences};

/// The least that a broker allows by default, to keep the schedule short.
const GROUP_TIMEOUT: Duration = Duration::from_secs(6);
/// Each fault has a slice of the readings, which takes at least this long to send.
const SLICE_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(&'static str),
    Freeze(&'static str),
    RestartBroker,
}

struct Roles<'a> {
    system: &'a System,
    running: Vec<(&'static str, Process)>,
    /// The logs of those that were killed.
    past_logs: String,
}

impl Roles<'_> {
    fn start(system: &System, role: &str) -> Process {
        Process::spawn(system.command(role).arg(format!("-Xsession.timeout.ms={}", GROUP_TIMEOUT.as_millis())))
    }

    /// Any worker, or the active coordinator if there is one.
    fn victim(&self, role: &str, dice: &mut Pcg64) -> usize {
        let mut candidates: Vec<usize> = (0..self.running.len()).filter(|&it| self.running[it].0 == role).collect();
        candidates.shuffle(dice);
        let is_active = |&index: &usize| {
            let log = self.running[index].1.stderr();
            log.rfind("is active") > log.rfind("standing by")
        };
        candidates.into_iter().max_by_key(is_active).unwrap()
    }

    fn kill_and_replace(&mut self, index: usize) {
        let (role, process) = &mut self.running[index];
        assert_eq!(process.exit_status(), None, "a {role} has ended by itself");
        process.signal("KILL");
        self.past_logs += &mem::replace(process, Roles::start(self.system, role)).stderr();
    }
}

/// Returns the events, once they have been compared with those that the workloads expect.
fn run_schedule(seed: u64, workloads: &[Workload]) -> Vec<Event> {
    let mut dice = Pcg64::seed_from_u64(seed);
    let mut faults = vec![Fault::Freeze("worker"), Fault::Freeze("coordinator"), Fault::RestartBroker];
    faults.extend([Fault::Kill("worker"); 6].into_iter().chain([Fault::Kill("coordinator"); 4]));
    faults.shuffle(&mut dice);
    println!("seed {seed}: {faults:?}");

    let mut broker = Broker::start_restartable(&[]);
    let system = System::new(&broker.address(), "isoline");
    let running = ["coordinator", "coordinator", "worker", "worker", "worker"];
    let running = running.into_iter().map(|role| (role, Roles::start(&system, role))).collect();
    let mut roles = Roles { system: &system, running, past_logs: String::new() };
    for workload in workloads {
        broker.create_topic(workload.source_topic(), 8);
        system.apply_from_earliest(&workload.monitors);
    }
    system.wait_for_owners(3);

    // The last slice has no fault of its own, so that a process frozen before it thaws during the replay.
    let (started, slices) = (Instant::now(), faults.len() + 1);
    let mut frozen: Option<usize> = None;
    for slice in 0..slices {
        let share = |offset: f64| (slice as f64 + offset) / slices as f64;
        let fault = faults.get(slice);
        thread::scope(|scope| {
            for workload in workloads {
                let producer = broker.producer();
                scope.spawn(move || workload.feed_share(&producer, share(0.0)..share(1.0), SLICE_TIME));
            }
            thread::sleep(SLICE_TIME.mul_f64(dice.random_range(0.0..0.3)));
            frozen.take().into_iter().for_each(|index| roles.running[index].1.signal("CONT"));
            thread::sleep(SLICE_TIME.mul_f64(dice.random_range(0.0..0.4)));
            match fault {
                Some(Fault::Kill(role)) => roles.kill_and_replace(roles.victim(role, &mut dice)),
                Some(Fault::Freeze(role)) => {
                    let index = *frozen.insert(roles.victim(role, &mut dice));
                    roles.running[index].1.signal("STOP");
                    thread::sleep(GROUP_TIMEOUT + Duration::from_secs(2));
                }
                Some(Fault::RestartBroker) | None => {}
            }
        });
        if let Some(Fault::RestartBroker) = fault {
            broker.restart();
        }
        // Some faults strike before the system has got over the one before.
        if frozen.is_some() || dice.random_bool(0.7) {
            workloads.iter().for_each(|workload| workload.wait_until_share_settled(&system, share(0.8)));
        }
        println!("{:4} s: after {fault:?}", started.elapsed().as_secs());
    }

    let sent: u64 = workloads.iter().map(|workload| workload.readings + workload.feed_epilogue(&broker)).sum();
    workloads.iter().for_each(|workload| workload.assert_expected_events_on(&system));
    let sites = system.wait_for_sites("every reading to be counted once", |sites| {
        sites.iter().filter_map(|site| site["readings"].as_u64()).sum::<u64>() == sent
    });
    assert!(sites.iter().all(|site| site["late"] == 0 && site["rejected"] == 0), "{sites:?}");

    let logs = roles.running.iter().fold(roles.past_logs.clone(), |logs, (_, process)| logs + &process.stderr());
    assert!(!logs.contains("cannot use a checkpoint") && !logs.contains("does not fit"), "{logs}");
    let restores = workloads.iter().map(|workload| {
        let text = format!("from a checkpoint topic=\"{}\"", workload.source_topic());
        logs.lines().filter(|line| line.contains(&text) && !line.ends_with(" offset=0")).count()
    });
    let restores: Vec<usize> = restores.collect();
    assert!(restores.iter().all(|&count| count >= 8), "too few sites were restored: {restores:?}");
    let stalls = system.events().iter().filter(|event| event.state == "stalled").count();
    println!("seed {seed}: exact, with {restores:?} sites restored and {stalls} `stalled` events");
    roles.running.into_iter().for_each(|(_, process)| process.terminate());
    system.events()
}

fn seeds() -> RangeInclusive<u64> {
    let seeds = env::var("ISOLINE_CRASH_SEEDS").unwrap_or("1".into());
    let (first, last) = seeds.split_once('-').unwrap_or((&seeds, &seeds));
    let [first, last] = [first, last].map(|seed| seed.parse().expect("ISOLINE_CRASH_SEEDS is like `7` or `1-50`"));
    first..=last
}

#[test]
fn every_event_of_a_generated_fleet_comes_once_through_a_schedule_of_faults() {
    for seed in seeds() {
        run_schedule(seed, &[Workload::generate(seed).without_idling()]);
    }
}

#[test]
#[cfg_attr(not(has_shared), ignore = "needs ../shared")]
fn every_event_of_the_real_workloads_comes_once_through_a_schedule_of_faults() {
    let intel = Workload::load_together(&["intel-lab", "intel-lab-alerts", "intel-lab-everyday"], "intel-lab");
    let retail = Workload::load("online-retail", "online-retail");
    let workloads = [intel.with_patterns(INTEL_PATTERNS), retail].map(Workload::without_idling);
    for seed in seeds() {
        assert_intel_occurrences(&workloads[0], &run_schedule(seed, &workloads));
    }
}
