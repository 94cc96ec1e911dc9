//! How far readings lie from their mean, and how two values move together.

use super::kind::{AggregateKind, Takes};
use crate::step::Step;
use crate::{Statistic, Unary};

pub(crate) const VARIANCE: AggregateKind =
    AggregateKind { synonyms: &["var"], ..AggregateKind::new("variance", |_| Ok(vec![Statistic::Variance])) };

pub(crate) const STDDEV: AggregateKind = AggregateKind {
    synonyms: &["std"],
    value: |formula, variance| formula.apply(Step::Unary(Unary::Sqrt, variance[0])),
    ..AggregateKind::new("stddev", |_| Ok(vec![Statistic::Variance]))
};

pub(crate) const COVARIANCE: AggregateKind = AggregateKind {
    synonyms: &["cov"],
    parameters: &["x", "y"],
    takes: Takes::Numbers,
    ..AggregateKind::new("covariance", |_| Ok(vec![Statistic::Covariance]))
};

pub(crate) const CORRELATION: AggregateKind = AggregateKind {
    synonyms: &["corr"],
    parameters: &["x", "y"],
    takes: Takes::Numbers,
    ..AggregateKind::new("correlation", |_| Ok(vec![Statistic::Correlation]))
};
