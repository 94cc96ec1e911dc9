//! A user's own zone, around the arguments of their function.

use std::fmt;

use super::interval::Interval;
use crate::Region;

/// With more arguments than this known only within bounds, a point counts as outside.
const UNCERTAIN_MAX: usize = 12;

#[derive(Clone)]
pub struct Fence(pub Region);

impl Fence {
    /// 1 if every choice of arguments within these bounds is inside, and otherwise -1. The region is convex, so its
    /// corners speak for a box.
    pub fn verdict(&self, bounds: impl Iterator<Item = Interval>) -> Interval {
        let bounds: Vec<Interval> = bounds.collect();
        let uncertain: Vec<usize> = (0..bounds.len()).filter(|&at| bounds[at].low != bounds[at].high).collect();
        let mut corner: Vec<f64> = bounds.iter().map(|bound| bound.low).collect();
        let is_inside = |choices: usize| {
            for (bit, &at) in uncertain.iter().enumerate() {
                corner[at] = if choices >> bit & 1 == 1 { bounds[at].high } else { bounds[at].low };
            }
            corner.iter().all(|argument| argument.is_finite()) && (self.0)(&corner)
        };
        Interval::point(if uncertain.len() <= UNCERTAIN_MAX && (0..1 << uncertain.len()).all(is_inside) {
            1.0
        } else {
            -1.0
        })
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fence")
    }
}
