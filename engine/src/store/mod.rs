//! What a site keeps of its readings.
//!
//! A [`window`] holds each node's readings as [`partial`]s, and adds them up to a group's [`totals`]. At each tick where
//! those change, it writes an [`entry`] in its [`log`]. A monitor's [`vector`] says which windows it needs, and their
//! entries at one tick make up a [`summary`].

pub mod entry;
mod evaluation;
pub mod exact;
pub mod log;
pub mod logs;
pub mod partial;
pub mod resends;
pub mod sampler;
pub mod sketch;
pub mod spec;
pub mod steps;
pub mod summary;
pub mod totals;
pub mod vector;
pub mod window;
