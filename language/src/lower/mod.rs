//! Checks the types of expressions and compiles them.
//!
//! There are three scopes: one reading, one node (the argument of an outer aggregate) and the fleet. `algebra` holds
//! what they share.

mod aggregates;
mod algebra;
mod builder;
mod calls;
mod fleet;
mod rank;
mod readings;

pub(crate) use aggregates::Selection;
pub use calls::function_name_problem;
pub(crate) use fleet::FormulaScope;
pub(crate) use readings::ReadingScope;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::limits::MONITOR_OPERATIONS_MAX;
use crate::step::Step;
use crate::syntax::Expr;
use crate::{Diagnostic, Function, Span};

/// Stands in for a result whose error has been reported, so that checking goes on around it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failed;

pub(crate) type Checked<T> = Result<T, Failed>;

/// The diagnostics and functions of a file so far, and the operations and calls of the monitor in hand.
#[derive(Default)]
pub(crate) struct Report {
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    pub functions: BTreeMap<String, Checked<Function>>,
    pub operations: usize,
    pub called: BTreeMap<Arc<str>, Function>,
}

impl Report {
    pub fn fail<T>(&mut self, error: Diagnostic) -> Checked<T> {
        self.reject(error);
        Err(Failed)
    }

    pub fn reject(&mut self, error: Diagnostic) {
        self.errors.push(error);
    }

    pub fn spend(&mut self, operations: usize, span: &Span) -> Checked<()> {
        if self.operations > MONITOR_OPERATIONS_MAX {
            return Err(Failed);
        }
        self.operations = self.operations.saturating_add(operations);
        if self.operations > MONITOR_OPERATIONS_MAX {
            let message = format!("a monitor is limited to {MONITOR_OPERATIONS_MAX} operations");
            return self.fail(Diagnostic::error(span, message).help("use shorter vectors, or split the monitor"));
        }
        Ok(())
    }
}

enum Value<S> {
    Number(S),
    Condition(S),
    Vector(Vec<S>),
}

trait Scope: Sized {
    type Scalar: Clone;

    fn report(&mut self) -> &mut Report;

    fn push(&mut self, step: Step<Self::Scalar>) -> Self::Scalar;

    fn as_constant(&self, scalar: &Self::Scalar) -> Option<f64>;

    /// Handles what is particular to the scope, and leaves the rest to [`algebra::lower`].
    fn lower(&mut self, expr: &Expr) -> Checked<Value<Self::Scalar>>;

    /// Whether a condition may stand for 1 or 0.
    fn counts_conditions(&self) -> bool {
        true
    }

    fn condition(&mut self, expr: &Expr) -> Checked<Self::Scalar> {
        algebra::condition(self, expr)
    }

    /// Adds a step, or its value if all its operands are constant.
    fn step(&mut self, step: Step<Self::Scalar>, span: &Span) -> Checked<Self::Scalar> {
        let operands = step.operands();
        self.report().spend(operands.len().saturating_sub(1).max(1), span)?;
        if operands.iter().any(|operand| self.as_constant(operand).is_none()) {
            return Ok(self.push(step));
        }
        let value = step.evaluate(|operand| self.as_constant(operand).unwrap_or(f64::NAN));
        if value.is_nan() {
            return self.report().fail(Diagnostic::error(span, "this never has a finite value"));
        }
        Ok(self.push(Step::constant(value)))
    }
}

/// Unlike `collect`, goes on after a failure, to report the errors of the rest.
pub(crate) fn all<T>(results: impl Iterator<Item = Checked<T>>) -> Checked<Vec<T>> {
    let results: Vec<_> = results.collect();
    results.into_iter().collect()
}
