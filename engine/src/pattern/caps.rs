//! The caps that bound what a pattern holds.

/// How many events one group's buffers hold. Past it, the oldest of the fullest buffer goes. They are stored as
/// one Kafka record, which has to stay under 1 MB.
pub const GROUP_EVENTS_MAX: usize = 2_000;

/// How many events all of a pattern's groups hold. Past it, the group that has been idle longest goes.
pub const PATTERN_EVENTS_MAX: usize = 1_000_000;
/// How many events the matches that one event completes may hold between them.
pub const STEP_EVENTS_MAX: usize = 100_000;
/// How many inputs may wait for a slower one.
pub const QUEUED_MAX: usize = 1_000_000;
