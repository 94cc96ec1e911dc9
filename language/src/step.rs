//! The scalar operations that mean the same on a reading as on aggregates.

use ordered_float::OrderedFloat;

use crate::operator::decided_by;
use crate::{Binary, Comparison, Function, Unary};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step<T> {
    Constant(OrderedFloat<f64>),
    Unary(Unary, T),
    Binary(Binary, T, T),
    Norm(Vec<T>),
    Call(Function, Vec<T>),
    Compare(Comparison, T, T),
    And(T, T),
    Or(T, T),
}

impl<T> Step<T> {
    pub fn constant(value: f64) -> Self {
        // Adding zero turns -0 into 0.
        Self::Constant(OrderedFloat(value + 0.0))
    }

    /// NaN stands for "undefined", in operands and in the result.
    #[inline]
    pub fn evaluate(&self, value: impl Fn(&T) -> f64) -> f64 {
        let logic = |decider: f64, a: &T, b: &T| match value(a) {
            a if a == decider => decider,
            a => decided_by(decider, a, value(b)),
        };
        let result = match self {
            Self::Constant(constant) => constant.0,
            Self::Unary(unary, a) => unary.apply(value(a)),
            Self::Binary(binary, a, b) => binary.apply(value(a), value(b)),
            Self::Norm(elements) => elements.iter().fold(0.0, |norm: f64, element| norm.hypot(value(element))),
            Self::Call(function, arguments) => function.call(&arguments.iter().map(&value).collect::<Vec<_>>()),
            Self::Compare(comparison, a, b) => comparison.apply(value(a), value(b)),
            Self::And(a, b) => logic(0.0, a, b),
            Self::Or(a, b) => logic(1.0, a, b),
        };
        if result.is_finite() { result } else { f64::NAN }
    }

    pub fn map<U>(&self, mut convert: impl FnMut(&T) -> U) -> Step<U> {
        match self {
            Self::Constant(constant) => Step::Constant(*constant),
            Self::Unary(unary, a) => Step::Unary(*unary, convert(a)),
            Self::Binary(binary, a, b) => Step::Binary(*binary, convert(a), convert(b)),
            Self::Norm(elements) => Step::Norm(elements.iter().map(convert).collect()),
            Self::Call(function, arguments) => Step::Call(function.clone(), arguments.iter().map(convert).collect()),
            Self::Compare(comparison, a, b) => Step::Compare(*comparison, convert(a), convert(b)),
            Self::And(a, b) => Step::And(convert(a), convert(b)),
            Self::Or(a, b) => Step::Or(convert(a), convert(b)),
        }
    }

    pub fn operands(&self) -> Vec<&T> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Unary(_, a) => vec![a],
            Self::Norm(elements) | Self::Call(_, elements) => elements.iter().collect(),
            Self::Binary(_, a, b) | Self::Compare(_, a, b) | Self::And(a, b) | Self::Or(a, b) => vec![a, b],
        }
    }
}
