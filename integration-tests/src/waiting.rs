//! Waiting on a condition, which is the only way that tests wait.

use std::thread;
use std::time::{Duration, Instant};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// Asks until there is an answer. An `Err` says how things stand, and is shown if they never get there.
#[track_caller]
pub fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match ask() {
            Ok(answer) => return answer,
            Err(state) => assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}: {state}"),
        }
        thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(50), Duration::from_secs(1)));
    }
}
