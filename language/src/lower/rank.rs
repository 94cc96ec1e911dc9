//! Decides `quantile`, `lowest` or `highest` against a constant by a fraction, which adds across sites.

use super::builder::Builder;
use crate::row::Row;
use crate::step::Step;
use crate::{Aggregate, Comparison, Input, RowExpr, Statistic, Term};

use Comparison::{Greater, GreaterOrEqual, Less, LessOrEqual};

/// A fraction often equals `q` exactly, as 19 of 20 does 0.95, and rounding must not put it just under.
const TIE_ALLOWANCE: f64 = 1e-12;

/// `fraction(x <counted> threshold) <verdict> level`.
pub(super) struct ByFraction {
    pub fraction: Aggregate,
    pub verdict: Comparison,
    pub level: f64,
}

/// A comparison with the same verdict as `a <comparison> b`, if one side is a rank and the other a constant.
pub(super) fn by_fraction(builder: &Builder, comparison: Comparison, a: Term, b: Term) -> Option<ByFraction> {
    let formula = builder.formula();
    let (rank, comparison, threshold) = match formula.constant_at(a) {
        Some(threshold) => (formula.aggregate_at(b)?, comparison.mirrored(), threshold),
        None => (formula.aggregate_at(a)?, comparison, formula.constant_at(b)?),
    };
    // `above` and `below` divide the values between them, with the threshold itself on one side.
    let (above, below, wants_above) = match comparison {
        Greater | LessOrEqual => (Greater, LessOrEqual, comparison == Greater),
        GreaterOrEqual | Less => (GreaterOrEqual, Less, comparison == GreaterOrEqual),
        Comparison::Equal | Comparison::NotEqual => return None,
    };
    let any = |wanted: bool| if wanted { Greater } else { LessOrEqual };
    let (counted, verdict, level) = match rank.statistic {
        Statistic::Quantile(q) if q.0 < 1.0 => {
            (below, if wants_above { Less } else { GreaterOrEqual }, q.0 * (1.0 - TIE_ALLOWANCE))
        }
        // A fraction of none is exactly 0, while one of all may round to just under 1.
        Statistic::Highest | Statistic::Quantile(_) => (above, any(wants_above), 0.0),
        Statistic::Lowest => (below, any(!wants_above), 0.0),
        _ => return None,
    };
    let mut input = rank.input.clone();
    match &mut input {
        Input::Readings(input) => {
            input.arguments[0] = RowExpr::new(Row::Rounded(counted, input.arguments[0].clone(), threshold.into()));
        }
        Input::Nodes(input) => {
            let mut inner = Builder::resume(std::mem::take(&mut input.formula));
            let threshold = inner.step(Step::constant(threshold));
            input.arguments[0] = inner.step(Step::Compare(counted, input.arguments[0], threshold));
            input.formula = inner.formula().clone();
        }
    }
    Some(ByFraction { fraction: Aggregate { statistic: Statistic::Mean, input, ago: rank.ago }, verdict, level })
}
