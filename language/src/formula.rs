//! Expressions over aggregates, with vectors written out element by element.

use std::cmp::Ordering;

use ordered_float::OrderedFloat;

use crate::{Aggregate, Function};

/// Two sides of a comparison are equal if they differ by no more than this share of the larger. Adding and dividing
/// round a little, and that must not lift the mean of many readings of 0.1 above 0.1.
pub(crate) const EQUAL_WITHIN: f64 = 1e-14;

/// The position of an operation in its [`Formula`].
pub type Term = usize;

/// Scalar operations, each after its operands. Equal subexpressions appear once.
///
/// NaN stands for "undefined", and so does any result that is not finite. Conditions are 1, 0 or NaN.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Formula {
    pub ops: Vec<Op>,
    pub aggregates: Vec<Aggregate>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(OrderedFloat<f64>),
    /// `element` is a histogram's bin, and 0 for every other aggregate.
    Aggregate {
        index: usize,
        element: usize,
    },
    Unary(Unary, Term),
    Binary(Binary, Term, Term),
    Norm(Vec<Term>),
    Call(Function, Vec<Term>),
    Compare(Comparison, Term, Term),
    And(Term, Term),
    Or(Term, Term),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Abs,
    Sqrt,
    Exp,
    Ln,
    /// `a ln a`, and 0 at 0.
    XLnX,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    /// `a ln(a/b)`, and 0 where `a` is 0.
    RelativeEntropy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
}

impl Formula {
    /// Fills `values` with the value of every term, given those of the aggregates by index and element.
    /// The comparisons in `unknown`, which must be in order, are taken as neither true nor false.
    pub fn evaluate(&self, aggregate: impl Fn(usize, usize) -> f64, unknown: &[Term], values: &mut Vec<f64>) {
        values.clear();
        for op in &self.ops {
            let value = match *op {
                Op::Constant(constant) => constant.0,
                Op::Aggregate { index, element } => aggregate(index, element),
                Op::Unary(unary, a) => unary.apply(values[a]),
                Op::Binary(binary, a, b) => binary.apply(values[a], values[b]),
                Op::Norm(ref terms) => terms.iter().fold(0.0, |norm: f64, &term| norm.hypot(values[term])),
                Op::Call(ref function, ref terms) => {
                    function.call(&terms.iter().map(|&term| values[term]).collect::<Vec<_>>())
                }
                Op::Compare(..) if unknown.binary_search(&values.len()).is_ok() => f64::NAN,
                Op::Compare(comparison, a, b) => comparison.apply_rounded(values[a], values[b]),
                Op::And(a, b) => decided_by(0.0, values[a], values[b]),
                Op::Or(a, b) => decided_by(1.0, values[a], values[b]),
            };
            values.push(if value.is_finite() { value } else { f64::NAN });
        }
    }
}

impl Op {
    pub(crate) fn operands(&self) -> Vec<Term> {
        match *self {
            Self::Constant(_) | Self::Aggregate { .. } => Vec::new(),
            Self::Unary(_, a) => vec![a],
            Self::Norm(ref terms) | Self::Call(_, ref terms) => terms.clone(),
            Self::Binary(_, a, b) | Self::Compare(_, a, b) | Self::And(a, b) | Self::Or(a, b) => vec![a, b],
        }
    }
}

/// Three-valued `and` (decided by 0) or `or` (decided by 1).
pub(crate) fn decided_by(decider: f64, a: f64, b: f64) -> f64 {
    if a == decider || b == decider {
        decider
    } else if a.is_nan() || b.is_nan() {
        f64::NAN
    } else {
        1.0 - decider
    }
}

impl Unary {
    pub fn apply(self, a: f64) -> f64 {
        match self {
            Self::Negate => -a,
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Exp => a.exp(),
            Self::Ln => a.ln(),
            Self::XLnX if a == 0.0 => 0.0,
            Self::XLnX => a * a.ln(),
            Self::Not => 1.0 - a,
        }
    }
}

impl Binary {
    pub fn apply(self, a: f64, b: f64) -> f64 {
        if a.is_nan() || b.is_nan() {
            return f64::NAN;
        }
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power if b == 2.0 => a * a,
            Self::Power => a.powf(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::RelativeEntropy if a == 0.0 => 0.0,
            Self::RelativeEntropy => a * (a / b).ln(),
        }
    }
}

impl Comparison {
    pub fn apply(self, a: f64, b: f64) -> f64 {
        a.partial_cmp(&b).map_or(f64::NAN, |order| self.holds_for(order).into())
    }

    /// For sides that arithmetic may have rounded, which are equal within 1e-14.
    pub fn apply_rounded(self, a: f64, b: f64) -> f64 {
        let is_tie = (a - b).abs() <= EQUAL_WITHIN * a.abs().max(b.abs());
        if is_tie { self.holds_for(Ordering::Equal).into() } else { self.apply(a, b) }
    }

    /// The comparison that says the same with its sides swapped.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Equal | Self::NotEqual => self,
        }
    }

    pub(crate) fn holds_for(self, order: Ordering) -> bool {
        match self {
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
        }
    }
}
