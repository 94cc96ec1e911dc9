//! Geometric monitoring as state machines. Nothing here does IO, reads a clock or starts a thread: time and
//! randomness are passed in.
//!
//! A [`Site`] keeps the windows of one partition and speaks only when a local constraint breaks. A [`Coordinator`]
//! settles what sites say and emits events. A [`Backtest`] drives both over a list of readings.

mod backtest;
mod central;
mod coordinator;
mod event;
mod exact;
mod group;
mod guard;
mod keyspace;
mod pattern;
mod plan;
mod sampler;
mod site;
mod sketch;
#[cfg(test)]
mod tests;
mod time;
mod verdict;
mod window;

pub use backtest::{Backtest, LinkStats, Mode, MonitorStats, PatternStats, Placement, Stats};
pub use central::Tracer;
pub use coordinator::{Coordinator, NameTaken, Step, Synchronisation};
pub use event::new as bare_event;
pub use keyspace::{Share, partition_of, split_update};
pub use pattern::GROUP_EVENTS_MAX;
pub use plan::fill_from;
pub use site::{Site, TooFarAhead, can_restore, inherits_windows};
pub use window::GROUPS_MAX;
