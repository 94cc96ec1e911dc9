//! Measures takeovers with default settings: the time from a signal to a worker, or to the active coordinator, until
//! the event of a crossing that is sent straight afterwards has been committed. A second process is already running.
//!
//! ```sh
//! cargo run -p isoline-integration-tests --example takeover
//! ```

use std::thread;
use std::time::{Duration, Instant};

use isoline_connector::{Follower, Origin, Topic};
use isoline_integration_tests::{Broker, Nodes, System};

const TRIALS: usize = 3;

fn main() {
    let broker = Broker::start(&[]);
    let (system, nodes) = (System::new(&broker.address(), "isoline"), Nodes::new(&broker, "hall", 4));
    nodes.watch(&system, "mean(v) > 10");
    let mut coordinators = vec![system.start("coordinator")];
    coordinators[0].wait_for_log("is active");
    let mut workers = vec![system.start("worker")];
    let mut events = Follower::open(&system.cluster, &system.cluster.topic(Topic::Events), Origin::End).unwrap();

    let mut crossings = 0;
    for (role, processes) in [("worker", &mut workers), ("coordinator", &mut coordinators)] {
        for signal in ["KILL", "TERM"] {
            let trial = |_| {
                processes.push(system.start(role));
                processes[1].wait_for_log(if role == "worker" { "took partitions" } else { "standing by" });
                // A standby says nothing once it has joined its group.
                thread::sleep(Duration::from_secs(3));
                processes[0].signal(signal);
                let signalled = Instant::now();
                // A process that is asked to stop could still deal with the crossing itself.
                processes.remove(0).wait();
                nodes.report(crossings * 5..=crossings * 5 + 4, if crossings % 2 == 0 { 20.0 } else { 0.0 });
                crossings += 1;
                while events.drain(|_| {}).unwrap() == 0 {
                    assert!(signalled.elapsed() < Duration::from_secs(120), "nobody took over");
                    events.wait(Duration::from_millis(100));
                }
                format!("{:.1} s", signalled.elapsed().as_secs_f64())
            };
            println!("{role}, SIG{signal}: {}", (0..TRIALS).map(trial).collect::<Vec<_>>().join(", "));
        }
    }
}
