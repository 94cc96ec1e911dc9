//! Sketches for `distinct` and `quantile`.
//!
//! Both depend only on the values seen, not on their order or on how they were split among sites. That, and a layout
//! that must stay fixed on the wire, is why they are written here.

mod distinct;
pub mod quantile;

pub use self::distinct::{count_distinct, distinct_key, pack_distinct};
