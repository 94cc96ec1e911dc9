//! Builds a zone, and tests points against it.

use super::ball::Ball;
use super::goal::Planner;
use super::piece::Piece;
use super::{Centre, Goal, Shape, fingerprint};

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
