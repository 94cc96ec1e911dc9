//! Each node's mean, averaged over the nodes.

use super::kind::{AggregateKind, Takes};
use crate::Statistic;

pub(crate) const MEAN: AggregateKind =
    AggregateKind { synonyms: &["avg", "average"], ..AggregateKind::new("mean", |_| Ok(vec![Statistic::Mean])) };

/// A condition counts as 1 or 0, so its mean is the fraction for which it holds.
pub(crate) const FRACTION: AggregateKind = AggregateKind {
    parameters: &["condition"],
    takes: Takes::Condition,
    ..AggregateKind::new("fraction", |_| Ok(vec![Statistic::Mean]))
};
