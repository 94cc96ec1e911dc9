//! Safe zones: sets around an estimate of the fleet's vector in which a verdict cannot change.

mod ball;
mod builder;
mod convex;
mod fingerprint;
mod form;
mod goal;
mod interval;
mod leaves;
mod peel;
mod piece;
mod region;
mod terms;
#[cfg(test)]
mod tests;

use self::ball::Ball;
use self::goal::Planner;
use self::piece::Piece;
use crate::{Formula, Term};

/// How an aggregate's value follows from a point. Each `usize` is a coordinate of the point, and aggregates over
/// one window share theirs. Sums in a mean are taken around an origin close to the estimate's mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leaf {
    /// The same at every point; NaN for an `ago` that lies before the start of history.
    Fixed(f64),
    Sum(usize),
    /// `origin + point[sum + element] / point[weight]`, undefined at weight 0.
    Mean {
        weight: usize,
        sum: usize,
        origin: f64,
    },
    /// `squares / weight - (sum / weight)^2`, and never negative for a real fleet.
    Variance {
        weight: usize,
        sum: usize,
        squares: usize,
    },
    Covariance(Moments),
    Correlation(Moments),
    /// Merges but does not add. It is `value` at the estimate, where `rise` and `fall` are 0, and elsewhere lies
    /// between `value - max(point[fall], 0)` and `value + max(point[rise], 0)`. If `live` is given, it is defined
    /// only where that coordinate is positive.
    Bounded {
        value: f64,
        rise: usize,
        fall: usize,
        live: Option<usize>,
    },
    /// Known at the estimate and nowhere else.
    Opaque(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments {
    pub weight: usize,
    pub sums: [usize; 2],
    pub squares: [usize; 2],
    pub products: usize,
}

/// What a zone must keep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    /// The three-valued verdict that this condition has at the estimate.
    Verdict(Term),
    /// The three-valued verdict of `not when and resolve_when`, and whether `when` is defined.
    Resolution { when: Term, resolve_when: Term },
    /// `value` is within `tolerance` of `centre`, or stays undefined.
    Near { value: Term, centre: f64, tolerance: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Convex,
    Ball,
}

/// The estimate that a zone is built around.
#[derive(Clone, Copy, Debug)]
pub struct Centre<'a> {
    pub formula: &'a Formula,
    /// One for each of the formula's aggregates.
    pub leaves: &'a [Leaf],
    pub point: &'a [f64],
    /// Every term's value there, from exact sums. Verdicts are taken from these.
    pub values: &'a [f64],
}

/// If some points are each inside, then every weighted average of them and the estimate keeps the goal, provided
/// that a real fleet could have it. The points themselves need not be possible.
#[derive(Clone, Debug)]
pub struct Zone {
    pieces: Pieces,
    fingerprint: i32,
}

/// The zone is their intersection.
#[derive(Clone, Debug)]
enum Pieces {
    Convex(Vec<Piece>),
    Ball(Vec<Ball>),
}

impl Zone {
    /// Returns `None` if nothing but the estimate itself is known to keep the goal.
    pub fn around(centre: Centre<'_>, goal: Goal, shape: Shape) -> Option<Self> {
        let pieces = Planner::new(centre).pieces(goal)?;
        let fingerprint = fingerprint::fingerprint(&pieces, shape);
        let pieces = match shape {
            Shape::Convex => Pieces::Convex(pieces),
            Shape::Ball => Pieces::Ball(pieces.into_iter().map(Ball::new).collect()),
        };
        Some(Self { pieces, fingerprint })
    }

    /// Equal for equal zones, and almost never for others.
    pub fn fingerprint(&self) -> i32 {
        self.fingerprint
    }

    /// Allocates nothing, unless the zone is a user's own: it holds its own working space.
    pub fn contains(&mut self, point: &[f64]) -> bool {
        match &mut self.pieces {
            Pieces::Convex(pieces) => pieces.iter_mut().all(|piece| piece.contains(point)),
            Pieces::Ball(balls) => balls.iter_mut().all(|ball| ball.contains(point)),
        }
    }
}
