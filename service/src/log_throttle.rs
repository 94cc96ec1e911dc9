//! Keeps lasting trouble from flooding the log.

use std::fmt::Display;
use std::mem;
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

const WARNING_INTERVAL: Duration = Duration::from_secs(30);

/// Logs a kind of trouble at once, and then at most twice a minute.
#[derive(Default)]
pub struct LogThrottle {
    last: Option<Instant>,
    left_out: u64,
}

impl LogThrottle {
    pub fn warn(&mut self, message: impl Display) {
        if let Some(left_out) = self.admit() {
            tracing::warn!(left_out, "{message}");
        }
    }

    /// If it is time for a warning, gives its field `left_out`: how many were left out since the last, if any.
    pub fn admit(&mut self) -> Option<Option<NonZeroU64>> {
        if self.last.is_some_and(|last| last.elapsed() < WARNING_INTERVAL) {
            self.left_out += 1;
            return None;
        }
        self.last = Some(Instant::now());
        Some(NonZeroU64::new(mem::take(&mut self.left_out)))
    }
}
