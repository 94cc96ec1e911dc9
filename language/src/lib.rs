//! The monitor file, its expressions and their safe zones. Nothing here reads a clock, and the only IO is
//! looking up a time zone.
//!
//! This crate is internal to isoline, and its interface may change in any version.

#![doc(hidden)]

mod aggregate;
mod diagnostic;
mod duration;
mod edge;
mod explain;
mod file;
mod formula;
mod function;
pub mod limits;
mod lower;
mod monitor;
mod parts;
mod pattern;
mod reading;
mod row;
mod source;
mod step;
mod syntax;
pub mod zone;

pub use aggregate::{Aggregate, Input, NodeInput, ReadingInput, Statistic, Weight};
pub use diagnostic::{Diagnostic, Diagnostics, Severity, Span};
pub use duration::{format_duration, parse_duration};
pub use edge::Edge;
pub use file::{MonitorFile, ReadFile, naming_problems};
pub use formula::{Binary, Comparison, Formula, Op, Term, Unary};
pub use function::{Closure, Evaluation, Function, Region, RegionMaker};
pub use lower::function_name_problem;
pub use monitor::{GroupField, Monitor, Rule, Shown, Start, Strategy};
pub use parts::{first_part, join_parts, join_tags};
pub use pattern::{Composite, Context, Operator, Pattern, RESOLVED, Semantics, dependency_order, origin_of};
pub use reading::{Field, Fields, Reading, Usage, means_no_value};
pub use row::{BoundExpr, RowExpr};
pub use source::{Format, Framing, IdBy, SeriesBy, Source};

/// A length of time, or a moment since the Unix epoch, in nanoseconds.
pub type Nanos = i64;

pub const SECOND: Nanos = 1_000_000_000;
pub const MILLISECOND: Nanos = SECOND / 1000;

/// The location of a fleet that is all in one cluster.
pub const MAIN_LOCATION: &str = "main";

/// Whether it can name a monitor, a pattern, an outside event or a location.
pub fn is_name(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_')
        && (1..=limits::NAME_BYTES_MAX).contains(&name.len())
}
