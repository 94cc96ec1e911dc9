//! The convex functions from which every expression is put together. A concave one is the negative of one of these.

use std::f64::consts::E;

use super::interval::Interval;

/// Where a tangent is taken instead when the one at 0 is vertical.
const NEAR_ZERO: f64 = 1e-4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Curve {
    Exp,
    NegativeLn,
    XLnX,
    EvenPower(f64),
    /// `max(a, 0)^p`, with `p` above 1 or below 0.
    Power(f64),
    /// `-a^p`, with `p` between 0 and 1.
    NegativeRoot(f64),
}

#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub from: f64,
    pub value: f64,
    pub slope: f64,
}

impl Line {
    pub fn at(self, a: f64) -> f64 {
        self.value + self.slope * (a - self.from)
    }

    pub fn least(self, a: Interval) -> f64 {
        self.value + ((a + -self.from) * self.slope).low
    }
}

impl Curve {
    pub const SQUARE: Self = Self::EvenPower(2.0);

    pub fn at(self, a: f64) -> f64 {
        match self {
            Self::Exp => a.exp(),
            Self::NegativeLn => -a.ln(),
            Self::XLnX if a == 0.0 => 0.0,
            Self::XLnX => a * a.ln(),
            Self::EvenPower(2.0) => a * a,
            Self::EvenPower(p) => a.powf(p),
            Self::Power(p) => a.max(0.0).abs().powf(p),
            Self::NegativeRoot(p) => -a.powf(p),
        }
    }

    /// May be vertical.
    pub fn tangent(self, a: f64) -> Line {
        let slope = match self {
            Self::Exp => a.exp(),
            Self::NegativeLn => -a.abs().recip(),
            Self::XLnX => a.ln() + 1.0,
            Self::EvenPower(p) => p * a.powf(p - 1.0),
            Self::Power(p) => p * a.max(0.0).abs().powf(p - 1.0),
            Self::NegativeRoot(p) => -p * a.powf(p - 1.0),
        };
        Line { from: a, value: self.at(a), slope }
    }

    /// A line under the curve that touches it at `a` or, where it cannot, close by.
    pub fn support(self, a: f64) -> Line {
        let vertical = a <= 0.0 && matches!(self, Self::XLnX | Self::NegativeRoot(_));
        self.tangent(if vertical { NEAR_ZERO } else { a })
    }

    pub fn range(self, a: Interval) -> Interval {
        let lowest_at = match self {
            Self::XLnX => E.recip(),
            Self::EvenPower(_) => 0.0,
            _ if self.rises() => a.low,
            _ => a.high,
        };
        Interval::new(self.at(a.nearest(lowest_at)), a.greatest(|a| self.at(a))).or_unbounded()
    }

    /// For large arguments.
    pub fn rises(self) -> bool {
        match self {
            Self::Exp | Self::XLnX | Self::EvenPower(_) => true,
            Self::NegativeLn | Self::NegativeRoot(_) => false,
            Self::Power(p) => p > 0.0,
        }
    }

    /// The argument that gives `value`; of an even power's two, the positive one.
    pub fn inverse(self, value: f64) -> Option<f64> {
        let argument = match self {
            Self::Exp => value.ln(),
            Self::NegativeLn => (-value).exp(),
            Self::EvenPower(p) | Self::Power(p) if value >= 0.0 => value.powf(p.recip()),
            Self::NegativeRoot(p) if value <= 0.0 => (-value).powf(p.recip()),
            _ => return None,
        };
        argument.is_finite().then_some(argument)
    }
}

/// Jointly convex functions of two arguments. Their tangent planes pass through 0.
#[derive(Clone, Copy, Debug)]
pub enum Surface {
    Max,
    /// `a ln(a/b)` where both are between their `floors` and `knee`. It is no less for greater arguments, and goes on
    /// along its tangent planes for smaller ones, which no real fleet has. A low knee keeps those planes gentle.
    RelativeEntropy {
        floors: [f64; 2],
        knee: f64,
    },
    /// `tilt * (a + b) - sqrt(a * b)`, for arguments that are not negative.
    NegativeGeometricMean {
        tilt: f64,
    },
}

impl Surface {
    pub fn at(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Max => a.max(b),
            Self::RelativeEntropy { floors, knee } => {
                let ratios = Interval::new(floors[0] / knee, knee / floors[1]);
                let plane = |ratio: f64| if a == 0.0 { -b * ratio } else { a * ratio.ln() + (a - b * ratio) };
                let planes = if a > 0.0 && b > 0.0 { plane(ratios.nearest(a / b)) } else { ratios.greatest(plane) };
                // The most that those planes fall short, which is where the other argument is at its floor.
                let past_a = if a > knee { a * (a / knee).ln() - (a - knee) } else { 0.0 };
                let past_b = if b > knee { floors[0] * (b / knee - 1.0 - (b / knee).ln()) } else { 0.0 };
                planes + past_a + past_b
            }
            Self::NegativeGeometricMean { tilt } => tilt * (a + b) - a.sqrt() * b.sqrt(),
        }
    }

    /// The slopes of a plane under the surface that touches it at `(a, b)` or, where it cannot, close by.
    pub fn support(self, a: f64, b: f64) -> [f64; 2] {
        let ratio = match (a > 0.0, b > 0.0) {
            (true, true) => a / b,
            (false, true) => NEAR_ZERO,
            (_, false) => 1.0,
        };
        match self {
            Self::Max if a == b => [0.5, 0.5],
            Self::Max => [f64::from(a > b), f64::from(a < b)],
            Self::RelativeEntropy { floors, knee } => {
                let ratio = Interval::new(floors[0] / knee, knee / floors[1]).nearest(ratio);
                [ratio.ln() + 1.0, -ratio]
            }
            Self::NegativeGeometricMean { tilt } => [tilt - 0.5 / ratio.sqrt(), tilt - 0.5 * ratio.sqrt()],
        }
    }

    pub fn bounds(self, slopes: [f64; 2], a: Interval, b: Interval) -> Interval {
        Interval::new((a * slopes[0] + b * slopes[1]).low, a.greatest(|a| b.greatest(|b| self.at(a, b))))
    }

    pub fn range(self, a: Interval, b: Interval) -> Interval {
        let bounds = self.bounds(self.support(a.middle(), b.middle()), a, b);
        match self {
            Self::Max => Interval::new(a.low.max(b.low), bounds.high),
            Self::NegativeGeometricMean { tilt: 0.0 } => Interval::new(self.at(a.high, b.high), bounds.high),
            _ => bounds,
        }
        .or_unbounded()
    }
}

#[cfg(test)]
mod tests {
    use super::Surface;

    #[test]
    fn relative_entropy_is_exact_below_its_knee_and_no_less_above() {
        let (floors, knee) = ([0.01, 0.02], 0.1);
        let surface = Surface::RelativeEntropy { floors, knee };
        let from = |floor: f64| (0..30).map(move |step| floor * 1.2_f64.powi(step));
        for (a, b) in from(floors[0]).flat_map(|a| from(floors[1]).map(move |b| (a, b))) {
            let excess = surface.at(a, b) - a * (a / b).ln();
            assert!(excess > -1e-12 && (excess < 1e-12 || a.max(b) > knee), "{excess} at {a}, {b}");
        }
    }
}
