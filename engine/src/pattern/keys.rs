//! The names under which patterns keep their state.

use std::sync::Arc;

/// `None` unless the pattern has `per_group` and the events have a group.
pub type GroupName = Option<Arc<str>>;

/// No monitor's name has a slash.
pub const KEY_PREFIX: &str = "pattern/";
pub const OUTSIDE_KEY: &str = "outside/";
pub const RELAYS_KEY: &str = "relays/";
