//! How many different values there are.

use super::kind::{AggregateKind, Takes};
use crate::Statistic;

pub(crate) const DISTINCT: AggregateKind = AggregateKind {
    synonyms: &["count_distinct"],
    takes: Takes::Numbers,
    ..AggregateKind::new("distinct", |_| Ok(vec![Statistic::Distinct]))
};
