//! An upgrade from the release, commit fc045c1, in the middle of several incidents.
//!
//! `scripts/upgrade-test` plays it with the release's own binary. The tests play its second half, from the records that
//! the release left.

pub mod estimates;
pub mod golden;
mod hall;

pub use hall::Hall;
