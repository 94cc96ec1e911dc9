//! Counts the messages that restarting one of four workers costs, while 1,000 groups are steadily firing. Settings are
//! the defaults. Name a binary to measure another build than this one.
//!
//! ```sh
//! cargo run -p isoline-integration-tests --example restart_cost [BINARY]
//! ```

use std::env;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use isoline_integration_tests::{Broker, Grouping, MessageCounts, Process, SteadyFleet, System, settled_in, wait_for};
use jiff::{SignedDuration, Timestamp};

const GROUPS: usize = 1000;
const REPORT_INTERVAL: Duration = Duration::from_secs(5);
/// A restart is over once the monitors have settled this much more time without a message.
const QUIET: SignedDuration = SignedDuration::from_secs(15);

fn main() {
    let broker = Broker::start(&[]);
    let mut system = System::new(&broker.address(), "isoline");
    if let Some(binary) = env::args().nth(1) {
        system = system.with_binary(Path::new(&binary));
    }
    let fleets = [("across-sites", Grouping::AcrossSites), ("by-node", Grouping::ByNode)];
    let fleets = Arc::new(fleets.map(|(name, grouping)| SteadyFleet::new(&broker, name, GROUPS, grouping)));
    fleets.iter().for_each(|fleet| fleet.watch(&system, "", "window = '1m'"));
    let _coordinator = system.start("coordinator");
    let mut workers: Vec<Process> = (0..4).map(|_| system.start("worker")).collect();
    let reporting = Arc::downgrade(&fleets);
    thread::spawn(move || {
        while let Some(fleets) = reporting.upgrade() {
            fleets.iter().for_each(|fleet| fleet.report(Timestamp::now()));
            drop(fleets);
            thread::sleep(REPORT_INTERVAL);
        }
    });

    let mut before = wait_until_quiet(&system, &*fleets, &workers);
    println!("| Groups | Signal | Messages | Reports of the restarted site | Reports of the others |");
    println!("| --- | --- | ---: | ---: | ---: |");
    for signal in ["KILL", "TERM"] {
        let mut stopped = workers.remove(0);
        stopped.signal(signal);
        stopped.wait();
        workers.push(system.start("worker"));
        let after = wait_until_quiet(&system, &*fleets, &workers);
        for ((fleet, before), after) in fleets.iter().zip(&before).zip(&after) {
            let (messages, mut others) = (after.messages - before.messages, after.reports_since(before));
            let own = others.remove(before.sites_of(stopped.id())[0]);
            println!("| {} | SIG{signal} | {messages} | {own} | {others:?} |", fleet.name);
        }
        before = after;
    }
    assert_eq!(system.verdicts().len(), fleets.len() * GROUPS, "each group fires once and never resolves");
}

/// Waits until each worker has one site of each fleet, and the counts have stopped rising.
fn wait_until_quiet(system: &System, fleets: &[SteadyFleet], workers: &[Process]) -> Vec<MessageCounts> {
    let counts = || {
        let status = system.status();
        fleets.iter().map(|fleet| fleet.counts_in(&status)).collect::<Vec<_>>()
    };
    wait_for("the messages to stop", || {
        let (earlier, until) = (counts(), Timestamp::now() + QUIET);
        if !earlier.iter().all(|it| workers.iter().all(|worker| it.sites_of(worker.id()).len() == 1)) {
            return Err(format!("{earlier:?}"));
        }
        for fleet in fleets {
            system.wait_for_row(&fleet.name, |row| row["firing_groups"] == GROUPS && settled_in(row) >= Some(until));
        }
        let later = counts();
        if later == earlier { Ok(later) } else { Err(format!("{earlier:?} became {later:?}")) }
    })
}
