//! What an aggregate sees and what it makes of it.

use ordered_float::OrderedFloat;

use crate::{Formula, Nanos, RowExpr, Term};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub statistic: Statistic,
    pub input: Input,
    /// A multiple of the monitor's `every`.
    pub ago: Nanos,
}

/// `fraction` is a `Mean`, `stddev` the root of a `Variance`, `rate` a scaled `Increase`, and the `count` of a
/// condition a `Sum`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Statistic {
    Mean,
    Variance,
    Covariance,
    Correlation,
    Histogram {
        low: OrderedFloat<f64>,
        high: OrderedFloat<f64>,
        bins: usize,
    },
    Sum,
    /// Takes no argument: the filter of `count(x)` asks for `x`.
    Count,
    Change,
    Increase,
    Nodes,
    Distinct,
    Lowest,
    Highest,
    Quantile(OrderedFloat<f64>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Readings(ReadingInput),
    Nodes(NodeInput),
}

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

/// The outer of two nested aggregates sees one value of each argument per node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeInput {
    /// Evaluated over one node's readings. All its aggregates have `Input::Readings`.
    pub formula: Formula,
    /// `Count` has one here, which only has to be defined.
    pub arguments: Vec<Term>,
    /// Nodes weigh the same without one.
    pub weight: Option<Term>,
}
