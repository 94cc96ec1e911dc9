//! When a partition's next checkpoint is worth its cost.

use isoline_language::{MILLISECOND, Nanos, SECOND};

const INTERVAL_MIN: Nanos = SECOND.times(10);
/// A snapshot is a copy of the windows, so partitions take theirs at different times.
const STAGGER: Nanos = MILLISECOND.times(500);
const STAGGERED_PARTITIONS: i32 = 8;
/// Keeps the offset of a slow partition clear of retention.
const INTERVAL_MAX: Nanos = SECOND.times(600);
/// A byte costs about as much to save as to read, so this bounds both the share of the work and the replay.
const BYTES_READ_PER_BYTE_SAVED: u64 = 10;

#[derive(Default)]
pub struct CheckpointSchedule {
    delay: Nanos,
    taken_at: Nanos,
    last_size: u64,
    bytes_read: u64,
    is_outdated: bool,
}

impl CheckpointSchedule {
    pub fn new(partition: i32) -> Self {
        Self { delay: i64::from(partition % STAGGERED_PARTITIONS) * STAGGER, ..Self::default() }
    }

    pub fn handle_read(&mut self, bytes: u64) {
        self.bytes_read += bytes;
    }

    /// The monitors have changed, or the last checkpoint was not stored.
    pub fn handle_outdated(&mut self) {
        self.is_outdated = true;
    }

    pub fn handle_taken(&mut self, now: Nanos) {
        (self.taken_at, self.bytes_read, self.is_outdated) = (now, 0, false);
    }

    pub fn handle_stored(&mut self, size: u64) {
        self.last_size = size;
    }

    pub fn is_due(&self, now: Nanos) -> bool {
        let has_paid_off = self.bytes_read >= BYTES_READ_PER_BYTE_SAVED * self.last_size;
        let interval = if has_paid_off { INTERVAL_MIN + self.delay } else { INTERVAL_MAX };
        self.is_outdated || (self.bytes_read > 0 && now - self.taken_at >= interval)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checkpoints_follow_the_reading_done() {
        let first_due = |partition, bytes_a_second| {
            let mut schedule = CheckpointSchedule::new(partition);
            schedule.handle_stored(1000);
            (1..10_000).find(|&second| {
                schedule.handle_read(bytes_a_second);
                schedule.is_due(second * SECOND)
            })
        };
        assert_eq!([0, 1, 100, 1_000_000].map(|bytes| first_due(0, bytes)), [None, Some(600), Some(100), Some(10)]);
        assert_eq!([2, 4, 8].map(|partition| first_due(partition, 1_000_000)), [Some(11), Some(12), Some(10)]);
    }
}
