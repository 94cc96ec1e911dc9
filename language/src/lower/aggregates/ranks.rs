//! The reading at some place in the order of them all.

use super::kind::{AggregateKind, Constants};
use crate::lower::report::Checked;
use crate::{Diagnostic, Statistic};

pub(crate) const LOWEST: AggregateKind =
    AggregateKind { synonyms: &["minimum"], ..AggregateKind::new("lowest", |_| Ok(vec![Statistic::Lowest])) };

pub(crate) const HIGHEST: AggregateKind =
    AggregateKind { synonyms: &["maximum"], ..AggregateKind::new("highest", |_| Ok(vec![Statistic::Highest])) };

pub(crate) const QUANTILE: AggregateKind =
    AggregateKind { synonyms: &["percentile"], constants: &["q"], ..AggregateKind::new("quantile", quantile) };

fn quantile(Constants { values, written, report }: &mut Constants<'_>) -> Checked<Vec<Statistic>> {
    if values[0] > 0.0 && values[0] <= 1.0 {
        return Ok(vec![Statistic::Quantile(values[0].into())]);
    }
    let error = Diagnostic::error(&written[0].span, "a quantile's `q` must be above 0 and at most 1");
    report.fail(error.help("the 95th percentile is 0.95, and the least value is `lowest(x)`"))
}
