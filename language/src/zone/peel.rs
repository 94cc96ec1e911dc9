//! Restates a limit on a function as limits on its arguments, which loses nothing to bounds.

use super::builder::{Builder, Meaning};
use super::convex::{Curve, Surface};
use super::form::{Form, NodeId};
use super::piece::{Limit, Node};

/// Asks that `sign * (x - level)` stay above zero.
#[derive(Clone, Copy)]
struct Side {
    sign: f64,
    level: f64,
    strict: bool,
}

impl Builder<'_> {
    /// Keeps `form` above zero, or at it if not `strict`.
    pub fn require(&mut self, form: Form, strict: bool) -> Option<()> {
        let limit = Limit { form, strict };
        if limit.allows(limit.form.real.low) {
            return Some(());
        }
        let peeled = match limit.form.terms[..] {
            [] => return limit.allows(limit.form.constant).then_some(()),
            [(node, factor)] => {
                let (sign, level) = (factor.signum(), -limit.form.constant / factor);
                // A function of an argument that is off zero may still underflow to it.
                let level = if strict && level == 0.0 { sign * f64::MIN_POSITIVE } else { level };
                self.peel(node, Side { sign, level, strict })
            }
            _ => self.peel_squares(&limit),
        };
        if !peeled? {
            self.piece.limits.push(limit);
        }
        Some(())
    }

    fn keep_side(&mut self, form: Form, side: Side) -> Option<()> {
        self.require(&(form - side.level) * side.sign, side.strict)
    }

    /// Returns whether it has added limits that take the place of this one.
    fn peel(&mut self, node: NodeId, side: Side) -> Option<bool> {
        let above = side.sign > 0.0;
        match self.piece.nodes[node].clone() {
            Node::Curve { curve, argument, .. } => {
                let Some(level) = curve.inverse(side.level) else { return Some(false) };
                let side = Side { level, sign: if curve.rises() { side.sign } else { -side.sign }, ..side };
                match curve {
                    Curve::EvenPower(_) => self.keep_max_side([-&argument, argument], side)?,
                    _ => self.keep_side(argument, side)?,
                }
            }
            Node::Surface { surface: Surface::Max, arguments, .. } => self.keep_max_side(arguments, side)?,
            Node::Between([low, high]) => self.keep_side(if above { low } else { high }, side)?,
            Node::Named(_) => return self.peel_named(node, side),
            Node::Input(_) | Node::Surface { .. } | Node::Norm { .. } | Node::Inside { .. } => return Some(false),
        }
        Some(true)
    }

    fn keep_max_side(&mut self, [a, b]: [Form; 2], side: Side) -> Option<()> {
        if side.sign < 0.0 {
            self.keep_side(a, side)?;
            return self.keep_side(b, side);
        }
        let always = |form: &Form| form.real.low > side.level || (form.real.low == side.level && !side.strict);
        let first = always(&a) || (!always(&b) && self.value(&a) > self.value(&b));
        self.keep_side(if first { a } else { b }, side)
    }

    fn peel_named(&mut self, node: NodeId, side: Side) -> Option<bool> {
        let away_from_zero = side.level * side.sign >= 0.0;
        match self.meanings.get(&node)?.clone() {
            Meaning::OddPower(base, p) => {
                self.keep_side(base, Side { level: side.level.abs().powf(p.recip()).copysign(side.level), ..side })?;
            }
            Meaning::Quotient(a, b) => {
                let cleared = &a.plus(&b, -side.level) * side.sign;
                // A covariance that is kept from zero keeps both variances from it.
                let proves = away_from_zero && self.value(&cleared) > 0.0 && self.unproven.remove(&node).is_some();
                self.require(cleared, side.strict || proves)?;
            }
            Meaning::Product(a, b) if away_from_zero && self.value(&a) * self.value(&b) * side.sign > 0.0 => {
                let mean = self.geometric_mean(&(&a * side.sign), &b)?;
                self.require(mean - side.level.abs().sqrt(), side.strict)?;
            }
            Meaning::Product(..) => return Some(false),
        }
        Some(true)
    }

    /// A sum of squares becomes a norm, whose half-space touches the sphere.
    fn peel_squares(&mut self, Limit { form, strict }: &Limit) -> Option<bool> {
        let sign = -form.constant.signum();
        let root = |&(node, factor): &(NodeId, f64)| match &self.piece.nodes[node] {
            Node::Curve { curve: Curve::EvenPower(2.0), argument, .. } if factor * sign > 0.0 => {
                Some(argument * factor.abs().sqrt())
            }
            _ => None,
        };
        let Some(roots) = form.terms.iter().map(root).collect() else { return Some(false) };
        let norm = self.norm(roots)?;
        self.keep_side(norm, Side { sign, level: form.constant.abs().sqrt(), strict: *strict })?;
        Some(true)
    }
}
