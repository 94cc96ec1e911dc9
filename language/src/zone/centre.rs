//! The estimate that a zone is built around, and how aggregates follow from points near it.

use crate::Formula;

/// The estimate that a zone is built around.
#[derive(Clone, Copy, Debug)]
pub struct Centre<'a> {
    pub formula: &'a Formula,
    /// One for each of the formula's aggregates.
    pub leaves: &'a [Leaf],
    pub point: &'a [f64],
    /// Every term's value there, from exact sums. Verdicts are taken from these.
    pub values: &'a [f64],
}

/// How an aggregate's value follows from a point. Each `usize` is a coordinate of the point, and aggregates over
/// one window share theirs. Sums in a mean are taken around an origin close to the estimate's mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leaf {
    /// The same at every point; NaN for an `ago` that lies before the start of history.
    Fixed(f64),
    Sum(usize),
    /// `origin + point[sum + element] / point[weight]`, undefined at weight 0.
    Mean {
        weight: usize,
        sum: usize,
        origin: f64,
    },
    /// `squares / weight - (sum / weight)^2`, and never negative for a real fleet.
    Variance {
        weight: usize,
        sum: usize,
        squares: usize,
    },
    Covariance(Moments),
    Correlation(Moments),
    /// Merges but does not add. It is `value` at the estimate, where `rise` and `fall` are 0, and elsewhere lies
    /// between `value - max(point[fall], 0)` and `value + max(point[rise], 0)`. If `live` is given, it is defined
    /// only where that coordinate is positive.
    Bounded {
        value: f64,
        rise: usize,
        fall: usize,
        live: Option<usize>,
    },
    /// Known at the estimate and nowhere else.
    Opaque(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments {
    pub weight: usize,
    pub sums: [usize; 2],
    pub squares: [usize; 2],
    pub products: usize,
}
