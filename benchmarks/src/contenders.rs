//! One run of each contender over a filled topic.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use isoline_connector::{Follower, Origin, Topic, read_event};
use isoline_integration_tests::{Broker, Process, System};
use tempfile::{NamedTempFile, TempDir};

use crate::fleet::{Crossing, Fleet, Format, LATENESS, MONITORS, PARTITIONS, monitor_file};
use crate::meter::{Meter, POLL_INTERVAL, Usage, run_to_end};

/// A JVM is timed only after this share of the readings, so that neither its start nor its compiler counts.
const WARM_UP_SHARE: f64 = 0.15;
const PATIENCE: Duration = Duration::from_secs(600);

/// What a topic holds, and what must be found in it.
pub struct Course<'a> {
    pub broker: &'a Broker,
    pub topic: &'a str,
    pub format: Format,
    pub fleet: Fleet,
    pub monitors: usize,
    pub expected: BTreeSet<Crossing>,
}

#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub readings: f64,
    pub usage: Usage,
}

impl Run {
    pub fn rate(&self) -> f64 {
        self.readings / self.usage.seconds
    }

    pub fn cpu_rate(&self) -> f64 {
        self.readings / self.usage.cpu_seconds
    }
}

impl Course<'_> {
    /// It prints nothing for a record, which is the least that it can do.
    pub fn kcat(&self, fetch_settings: &[&str]) -> Run {
        let readings = self.fleet.nodes as i64 * self.fleet.seconds;
        let mut kcat = self.broker.kcat();
        // Waiting to be told of the end would add the time of an empty fetch.
        kcat.args(["-C", "-q", "-o", "beginning", "-f", "", "-t", self.topic, "-c", &readings.to_string()]);
        kcat.args(fetch_settings.iter().flat_map(|setting| ["-X", setting]));
        Run { readings: readings as f64, usage: run_to_end(&mut kcat).0 }
    }

    /// A worker and a coordinator in one process, timed from before the first reading until the last event is read.
    pub fn isoline(&self) -> Run {
        let (system, file) = (System::new(&self.broker.address(), &fresh_name()), NamedTempFile::new().unwrap());
        fs::write(&file, monitor_file(self.topic, self.format, self.monitors)).unwrap();
        system.apply_from_earliest(file.path());
        let mut events = Follower::open(&system.cluster, &system.cluster.topic(Topic::Events), Origin::Start).unwrap();

        let mut process = system.start("run");
        let (mut found, began) = (BTreeSet::new(), Instant::now());
        while !process.stderr().contains("took partitions") {
            assert!(process.exit_status().is_none() && began.elapsed() < PATIENCE, "isoline did not start");
            thread::sleep(POLL_INTERVAL);
        }
        let mut meter = Meter::start(&process);
        while !self.is_complete(&found) {
            assert!(!meter.has_ended() && began.elapsed() < PATIENCE, "isoline found only {found:?}");
            events.wait(10 * POLL_INTERVAL);
            let mut take = |record: &isoline_connector::BorrowedMessage| {
                let event = read_event(record).unwrap();
                let second = event.time.parse::<jiff::Timestamp>().unwrap().as_second();
                found.extend(["firing", "resolved"].contains(&&*event.state).then_some((
                    event.monitor,
                    event.state,
                    second,
                )));
            };
            events.drain(&mut take).unwrap();
        }
        let usage = meter.read();
        process.terminate();
        Run { readings: self.readings_needed(), usage }
    }

    /// `job` is `streams` or `flink`. `None` if it runs out of memory, or falls behind `least_rate`.
    pub fn jvm(&self, job: &str, heap_mib: u32, least_rate: f64) -> Option<Run> {
        let (name, scratch) = (fresh_name(), TempDir::new().unwrap());
        self.broker.create_topic(&name, 1);
        let built = Path::new(env!("CARGO_MANIFEST_DIR")).join("jvm").join(job).join("target");
        let warm_up = (WARM_UP_SHARE * self.readings_needed()) as i64;
        let mut java = Command::new("java");
        java.args([&format!("-Xmx{heap_mib}m"), "-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError"]);
        java.arg(format!("-Djava.io.tmpdir={}", scratch.path().display()));
        java.arg("-cp").arg(format!("{0}/classes:{0}/dependency/*", built.display()));
        java.arg(format!("isoline.benchmarks.{}{}Job", job[..1].to_uppercase(), &job[1..]));
        java.args([&self.broker.address(), self.topic, &PARTITIONS.to_string(), &name, &warm_up.to_string()]);
        let mut process = Process::spawn(java.args(MONITORS.map(|(.., threshold)| threshold.to_string())));

        let readings = self.readings_needed() - warm_up as f64;
        let allowed = (readings / least_rate).min(PATIENCE.as_secs_f64());
        let (mut meter, mut is_warm) = (Meter::start(&process), false);
        let run = loop {
            let (output, usage) = (process.stdout(), meter.read());
            if !is_warm && output.contains("warm\n") {
                (meter, is_warm) = (Meter::start(&process), true);
            } else if self.is_complete(&output.split_inclusive('\n').filter_map(crossing).collect()) {
                break Some(Run { readings, usage });
            } else if meter.has_ended() || usage.seconds > allowed + if is_warm { 0.0 } else { 10.0 } {
                let log = output + &process.stderr();
                assert!(!meter.has_ended() || log.contains("OutOfMemoryError"), "{job} failed: {log}");
                break None;
            }
            thread::sleep(4 * POLL_INTERVAL);
        };
        process.signal("KILL");
        run
    }

    /// Fails on a crossing that plain arithmetic does not give.
    fn is_complete(&self, found: &BTreeSet<Crossing>) -> bool {
        let wrong = found.difference(&self.expected).find(|(.., second)| *second <= self.fleet.horizon());
        assert_eq!(wrong, None, "expected {:?}", self.expected);
        self.expected.is_subset(found)
    }

    /// Those without which the last crossing cannot be found.
    fn readings_needed(&self) -> f64 {
        let last = self.expected.iter().map(|&(.., second)| second).max().expect("the mean crosses at the end");
        (last + LATENESS - self.fleet.start) as f64 * self.fleet.nodes as f64
    }
}

fn crossing(line: &str) -> Option<Crossing> {
    let [name, state, second] = line.strip_suffix('\n')?.split(' ').collect::<Vec<_>>()[..] else { return None };
    Some((name.into(), state.into(), second.parse().ok()?))
}

/// For a run's own topics and groups.
fn fresh_name() -> String {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    format!("run-{}", RUNS.fetch_add(1, Ordering::Relaxed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn isoline_finds_the_crossings_of_a_tiny_fleet() {
        let (broker, fleet) = (&Broker::start(&[]), Fleet::new(200, 250));
        for (topic, format, monitors) in [("json", Format::Json, 3), ("avro", Format::Avro, 6)] {
            fleet.fill(broker, topic, format);
            let course = Course { broker, topic, format, fleet, monitors, expected: fleet.crossings(monitors) };
            assert!(MONITORS.iter().all(|(name, ..)| course.expected.iter().any(|crossing| crossing.0 == *name)));
            let run = course.isoline();
            assert!(run.readings > 0.95 * 200.0 * 250.0 && run.usage.peak_bytes > 1e6, "{run:?}");
        }
    }
}
