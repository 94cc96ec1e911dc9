//! When to try an event again, and when to give up on it.

use std::time::Duration;

use crate::failure::Failure;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(15);
pub(crate) const REFUSALS_MAX: u32 = 5;

#[derive(Default)]
pub(crate) struct Backoff {
    failures: u32,
    /// With no outage between them.
    refusals: u32,
}

impl Backoff {
    /// How long to wait, or `None` if the event is to be parked.
    pub fn after(&mut self, failure: &Failure) -> Option<Duration> {
        let delay = FIRST_DELAY.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST_DELAY);
        self.failures = self.failures.saturating_add(1);
        self.refusals = if matches!(failure, Failure::Refusal(_)) { self.refusals + 1 } else { 0 };
        (self.refusals < REFUSALS_MAX).then_some(delay)
    }

    pub fn has_failed(&self) -> bool {
        self.failures > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_refusals_in_a_row_end_the_attempts() {
        let (outage, refusal) = (Failure::Outage(String::new()), Failure::Refusal(String::new()));
        let mut backoff = Backoff::default();
        let delays: Vec<u128> = (0..100_000).map(|_| backoff.after(&outage).unwrap().as_millis()).collect();
        assert_eq!(delays[..7], [250, 500, 1000, 2000, 4000, 8000, 15_000]);
        assert_eq!(delays.last(), Some(&15_000));
        for last in [&outage, &refusal] {
            assert!((0..4).all(|_| backoff.after(&refusal).is_some()));
            assert_eq!(backoff.after(last).is_none(), last == &refusal);
        }
    }
}
