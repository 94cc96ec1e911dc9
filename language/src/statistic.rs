//! What an aggregate makes of the values that it sees.

use ordered_float::OrderedFloat;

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

impl Statistic {
    /// Whether a node counts by the monitor's `weight`, as in every mean. A quantile rests on a `fraction`.
    pub(crate) fn is_weighted(self) -> bool {
        use Statistic::{Correlation, Covariance, Histogram, Mean, Quantile, Variance};
        matches!(self, Mean | Variance | Covariance | Correlation | Histogram { .. } | Quantile(_))
    }
}
