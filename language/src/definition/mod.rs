//! Monitors and patterns as Avro records.
//!
//! A record is compiled by printing it as a monitor file and checking that. So there is one checker, and a record that
//! another program wrote meets exactly the rules and limits that text meets.

mod compile;
mod flatten;
mod print;
mod record;
mod unflatten;

pub use compile::{migrate, text_for_editing};
pub(crate) use print::print_within_limit;
pub(crate) use record::{Written, record_of_monitor, record_of_pattern};
