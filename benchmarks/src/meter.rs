//! What a process has used, as Linux accounts for it.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use isoline_integration_tests::Process;

pub const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// `/proc` counts CPU time in these.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub seconds: f64,
    /// In user and system mode, on all threads.
    pub cpu_seconds: f64,
    /// Resident, at the highest since the process began.
    pub peak_bytes: f64,
}

pub struct Meter {
    process: u32,
    since: Instant,
    cpu_before: f64,
    peak_bytes: f64,
}

impl Meter {
    /// It counts from now.
    pub fn start(process: &Process) -> Meter {
        let mut meter = Meter { process: process.id(), since: Instant::now(), cpu_before: 0.0, peak_bytes: 0.0 };
        meter.cpu_before = meter.read().cpu_seconds;
        meter
    }

    /// The process must not have been waited for.
    pub fn read(&mut self) -> Usage {
        let ticks: f64 = self.stat()[11..13].iter().map(|field| field.parse::<f64>().unwrap()).sum();
        self.peak_bytes = memory(&self.process.to_string(), "VmHWM").unwrap_or(self.peak_bytes);
        let cpu_seconds = ticks / TICKS_PER_SECOND - self.cpu_before;
        Usage { seconds: self.since.elapsed().as_secs_f64(), cpu_seconds, peak_bytes: self.peak_bytes }
    }

    pub fn has_ended(&self) -> bool {
        self.stat()[0] == "Z"
    }

    /// The fields after the program's name.
    fn stat(&self) -> Vec<String> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process)).unwrap();
        stat.rsplit_once(") ").unwrap().1.split(' ').map(String::from).collect()
    }
}

/// In bytes. A process that has ended has none.
pub fn memory(process: &str, kind: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(kind))?;
    Some(1024.0 * line.split_whitespace().nth(1)?.parse::<f64>().ok()?)
}

/// Runs a command that must succeed, and also returns its output.
pub fn run_to_end(command: &mut Command) -> (Usage, String) {
    let process = Process::spawn(command);
    let mut meter = Meter::start(&process);
    while !meter.has_ended() {
        meter.read();
        thread::sleep(POLL_INTERVAL);
    }
    (meter.read(), process.succeed())
}
