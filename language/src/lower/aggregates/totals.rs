//! Sums and counts over the whole fleet.

use super::kind::{AggregateKind, Takes};
use crate::Statistic;

pub(crate) const SUM: AggregateKind = AggregateKind::new("sum", |_| Ok(vec![Statistic::Sum]));

pub(crate) const COUNT: AggregateKind =
    AggregateKind { takes: Takes::Countable, ..AggregateKind::new("count", |_| Ok(vec![Statistic::Count])) };

pub(crate) const NODES: AggregateKind =
    AggregateKind { parameters: &[], ..AggregateKind::new("nodes", |_| Ok(vec![Statistic::Nodes])) };
