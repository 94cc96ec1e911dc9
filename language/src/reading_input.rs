//! Which readings an aggregate sees, and how much each node counts.

use crate::{Nanos, RowExpr};

/// An aggregate sees the readings that pass `filter` and for which every argument, and the weight, has a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReadingInput {
    pub arguments: Vec<RowExpr>,
    /// The monitor's `where` and the aggregate's own, together.
    pub filter: Option<RowExpr>,
    pub window: Option<Nanos>,
    pub last: Option<usize>,
    /// Always `Nodes` for statistics that are not means, so that equal windows compare equal.
    pub weight: Weight,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Weight {
    Nodes,
    Readings,
    Expression(RowExpr),
}
