//! Whether an alert with `resolve_when` can ever resolve, which takes `when` false and `resolve_when` true at once.

use super::table::Table;
use crate::syntax::{Expr, Infix, Kind};
use crate::{Comparison, Diagnostic};

/// A rule with more cases than this gets the benefit of the doubt.
const CASES_MAX: usize = 10_000;

/// Call this only for a monitor that has no errors.
pub(super) fn check(table: &mut Table<'_>) {
    let (Ok(Some(when)), Ok(Some(resolve_when))) = (table.expression("when"), table.expression("resolve_when")) else {
        return;
    };
    if !can_resolve(&when, &resolve_when) {
        let message = "`resolve_when` cannot hold while `when` is false, so this alert never resolves";
        let help = "say when all is well again, as in `mean(x) < 70` for an alert on `mean(x) > 80`";
        table.report.warnings.push(Diagnostic::warning(&table.span_of("resolve_when"), message).help(help));
    }
}

/// Expressions that are spelt differently are taken to be unrelated, so a `false` is certain.
fn can_resolve(when: &Expr, resolve_when: &Expr) -> bool {
    let mut quantities = Quantities::default();
    let (when, resolve_when) = (quantities.logic_of(when), quantities.logic_of(resolve_when));
    let choices: Vec<_> = quantities.0.iter().map(Quantity::telling_values).collect();
    let cases = choices.iter().fold(1_usize, |cases, values| cases.saturating_mul(values.len()));
    cases > CASES_MAX
        || (0..cases).any(|mut case| {
            let pick = |values: &Vec<f64>| {
                let value = values[case % values.len()];
                case /= values.len();
                value
            };
            let values: Vec<_> = choices.iter().map(pick).collect();
            !when.holds(&values) && resolve_when.holds(&values)
        })
}

enum Logic {
    /// The position of a quantity, against a constant.
    Compare(usize, Comparison, f64),
    And(Box<[Logic; 2]>),
    Or(Box<[Logic; 2]>),
}

impl Logic {
    fn holds(&self, values: &[f64]) -> bool {
        match self {
            Self::Compare(quantity, comparison, constant) => comparison.apply(values[*quantity], *constant) == 1.0,
            Self::And(operands) => operands.iter().all(|operand| operand.holds(values)),
            Self::Or(operands) => operands.iter().any(|operand| operand.holds(values)),
        }
    }
}

struct Quantity {
    spelling: String,
    thresholds: Vec<f64>,
}

impl Quantity {
    /// One on each threshold, and one in each range that they leave.
    fn telling_values(&self) -> Vec<f64> {
        let mut values = self.thresholds.clone();
        values.sort_by(f64::total_cmp);
        values.dedup();
        let between: Vec<_> = values.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
        [values, between, vec![f64::MIN, f64::MAX]].concat()
    }
}

#[derive(Default)]
struct Quantities(Vec<Quantity>);

impl Quantities {
    fn logic_of(&mut self, expr: &Expr) -> Logic {
        match &expr.kind {
            Kind::Infix(Infix::And, a, b) => Logic::And([self.logic_of(a), self.logic_of(b)].into()),
            Kind::Infix(Infix::Or, a, b) => Logic::Or([self.logic_of(a), self.logic_of(b)].into()),
            Kind::Infix(Infix::Compare(comparison), a, b) => match (constant(a), constant(b)) {
                (_, Some(threshold)) => self.compare(a.to_string(), *comparison, threshold),
                (Some(threshold), None) => self.compare(b.to_string(), comparison.mirrored(), threshold),
                (None, None) if a.to_string() < b.to_string() => self.compare(format!("{a}, {b}"), *comparison, 0.0),
                (None, None) => self.compare(format!("{b}, {a}"), comparison.mirrored(), 0.0),
            },
            _ => self.compare(expr.to_string(), Comparison::Greater, 0.0),
        }
    }

    fn compare(&mut self, spelling: String, comparison: Comparison, threshold: f64) -> Logic {
        let position = self.0.iter().position(|known| known.spelling == spelling).unwrap_or_else(|| {
            self.0.push(Quantity { spelling, thresholds: Vec::new() });
            self.0.len() - 1
        });
        self.0[position].thresholds.push(threshold);
        Logic::Compare(position, comparison, threshold)
    }
}

fn constant(expr: &Expr) -> Option<f64> {
    match &expr.kind {
        Kind::Number(number) => Some(*number),
        Kind::Negate(operand) => constant(operand).map(|number| -number),
        _ => None,
    }
}
