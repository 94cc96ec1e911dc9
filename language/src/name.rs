//! The names that users give to things.

use crate::limits::NAME_BYTES_MAX;

/// The location of a fleet that is all in one cluster.
pub const MAIN_LOCATION: &str = "main";

/// Whether it can name a monitor, a pattern, an outside event or a location.
pub fn is_name(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_') && (1..=NAME_BYTES_MAX).contains(&name.len())
}
