//! Linear combinations of a piece's nodes.

use std::ops::{Add, Mul, Neg, Sub};

use super::interval::Interval;

/// The position of a node in its piece.
pub type NodeId = usize;

/// Sums are kept flat, so that equal parts cancel and a large origin meets its threshold before it meets a point.
#[derive(Clone, Debug, PartialEq)]
pub struct Form {
    pub constant: f64,
    /// Sorted by node, and without zero coefficients.
    pub terms: Vec<(NodeId, f64)>,
    /// Holds the value for every real fleet in the zone.
    pub real: Interval,
    /// The total magnitude of what went into `constant`, which sets its rounding error.
    size: f64,
}

impl Form {
    pub fn constant(constant: f64) -> Self {
        Self { constant, terms: Vec::new(), real: Interval::point(constant), size: constant.abs() }
    }

    pub fn node(node: NodeId, real: Interval) -> Self {
        Self { constant: 0.0, terms: vec![(node, 1.0)], real: real.or_unbounded(), size: 0.0 }
    }

    pub fn as_constant(&self) -> Option<f64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// Records a fact about real fleets, or one that a limit of the zone ensures.
    pub fn known_within(self, range: Interval) -> Self {
        Self { real: self.real.intersect(range), ..self }
    }

    pub fn plus(mut self, other: &Self, factor: f64) -> Self {
        self.constant += other.constant * factor;
        self.size += other.size * factor.abs();
        self.real = (self.real + other.real * factor).or_unbounded();
        for &(node, coefficient) in &other.terms {
            let addend = coefficient * factor;
            match self.terms.binary_search_by_key(&node, |term| term.0) {
                Ok(at) if self.terms[at].1 == -addend => drop(self.terms.remove(at)),
                Ok(at) => self.terms[at].1 += addend,
                Err(at) if addend != 0.0 => self.terms.insert(at, (node, addend)),
                Err(_) => {}
            }
        }
        self
    }

    pub fn bounds(&self, nodes: &[Interval]) -> Interval {
        self.terms.iter().fold(Interval::point(self.constant), |sum, &(node, factor)| sum + nodes[node] * factor)
    }

    /// How far rounding may have moved the lower bound.
    pub fn rounding(&self, nodes: &[Interval]) -> f64 {
        let terms: f64 = self.terms.iter().map(|&(node, factor)| (nodes[node] * factor).low.abs()).sum();
        (self.size + terms) * 32.0 * f64::EPSILON
    }
}

impl Add<f64> for Form {
    type Output = Self;

    fn add(self, offset: f64) -> Self {
        self.plus(&Self::constant(offset), 1.0)
    }
}

impl Sub<f64> for Form {
    type Output = Self;

    fn sub(self, offset: f64) -> Self {
        self + -offset
    }
}

impl Mul<f64> for &Form {
    type Output = Form;

    fn mul(self, factor: f64) -> Form {
        Form::constant(0.0).plus(self, factor)
    }
}

impl Neg for &Form {
    type Output = Form;

    fn neg(self) -> Form {
        self * -1.0
    }
}
