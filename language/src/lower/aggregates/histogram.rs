//! The fraction of readings in each of some equal bins.

use super::kind::{AggregateKind, Constants, Takes};
use crate::limits::BINS_MAX;
use crate::lower::report::Checked;
use crate::lower::selection::whole_number;
use crate::{Diagnostic, Statistic};

pub(crate) const HISTOGRAM: AggregateKind = AggregateKind {
    constants: &["low", "high", "bins"],
    takes: Takes::Numbers,
    ..AggregateKind::new("histogram", statistics)
};

fn statistics(Constants { values, written, report }: &mut Constants<'_>) -> Checked<Vec<Statistic>> {
    let (low, high) = (values[0], values[1]);
    if low >= high || !(high - low).is_finite() {
        let span = written[0].span.start..written[1].span.end;
        let error = Diagnostic::error(&span, "a histogram's `low` must be below its `high`, by a finite amount");
        return report.fail(error.help("write `histogram(x, low, high, bins)`"));
    }
    let bins = whole_number("bins", values[2], BINS_MAX, &written[2].span, report)?;
    Ok(vec![Statistic::Histogram { low: low.into(), high: high.into(), bins }])
}
