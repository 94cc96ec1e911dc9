//! What an aggregate sees and what it makes of it.

use ordered_float::OrderedFloat;

use crate::{Formula, Nanos, Op, RowExpr, Term, Unary};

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

impl Statistic {
    /// Whether a node counts by the monitor's `weight`, as in every mean. A quantile rests on a `fraction`.
    pub(crate) fn is_weighted(self) -> bool {
        use Statistic::{Correlation, Covariance, Histogram, Mean, Quantile, Variance};
        matches!(self, Mean | Variance | Covariance | Correlation | Histogram { .. } | Quantile(_))
    }
}

impl Aggregate {
    /// How long before a tick its oldest window begins. `last` alone has no window, and adds nothing.
    pub fn look_back(&self) -> Nanos {
        let own = match &self.input {
            Input::Readings(input) => input.window,
            Input::Nodes(input) => input.formula.aggregates.iter().map(Self::look_back).max(),
        };
        self.ago + own.unwrap_or(0)
    }

    pub(crate) fn is_fraction(&self) -> bool {
        self.statistic == Statistic::Mean && self.is_of_a_condition()
    }

    pub(crate) fn is_of_a_condition(&self) -> bool {
        match &self.input {
            Input::Readings(input) => input.arguments.first().is_some_and(RowExpr::is_condition),
            Input::Nodes(input) => matches!(
                input.formula.ops[input.arguments[0]],
                Op::Compare(..) | Op::And(..) | Op::Or(..) | Op::Unary(Unary::Not, _)
            ),
        }
    }

    /// Its own input, or those of the aggregates inside it.
    pub(crate) fn reading_inputs(&self) -> Vec<&ReadingInput> {
        match &self.input {
            Input::Readings(input) => vec![input],
            Input::Nodes(input) => input.formula.aggregates.iter().flat_map(Self::reading_inputs).collect(),
        }
    }
}
