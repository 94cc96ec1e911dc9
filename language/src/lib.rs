//! The monitor file, its expressions and their safe zones. Nothing here reads a clock or does IO.
//!
//! This crate is internal to isoline, and its interface may change in any version.

mod aggregate;
mod formula;
mod monitor;
mod reading;
mod source;
pub mod zone;

pub use aggregate::{Aggregate, Input, NodeInput, ReadingInput, Statistic, Weight};
pub use formula::{Binary, Comparison, Formula, Op, Term, Unary};
pub use monitor::{GroupField, Monitor, Rule, Start, Strategy};
pub use reading::{Field, Fields, Reading, Usage};
pub use source::Source;

/// A length of time, or a moment since the Unix epoch, in nanoseconds.
pub type Nanos = i64;

pub const SECOND: Nanos = 1_000_000_000;

mod row;
pub use row::{BoundExpr, RowExpr};
