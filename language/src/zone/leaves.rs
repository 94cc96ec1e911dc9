//! Writes each kind of aggregate in terms of a point's coordinates.

use std::collections::BTreeMap;

use super::builder::Builder;
use super::convex::{Curve, Surface};
use super::form::Form;
use super::interval::Interval;
use super::{Leaf, Moments};

/// How far a weight may move from its estimate, as a factor. A mean's movement is overstated by as much.
const WEIGHT_CHANGE_MAX: f64 = 4.0 / 3.0;
/// The same for the ratio of two weights.
const WEIGHT_RATIO_CHANGE_MAX: f64 = 5.0 / 3.0;

impl Leaf {
    pub(super) fn weight(&self) -> Option<usize> {
        match *self {
            Self::Mean { weight, .. } | Self::Variance { weight, .. } => Some(weight),
            Self::Covariance(moments) | Self::Correlation(moments) => Some(moments.weight),
            Self::Fixed(_) | Self::Sum(_) | Self::Bounded { .. } | Self::Opaque(_) => None,
        }
    }
}

/// Remembers the form of each coordinate, so that aggregates over one window share theirs.
#[derive(Default)]
pub struct Leaves {
    forms: BTreeMap<(usize, Option<usize>), Form>,
}

impl Leaves {
    pub fn form(&mut self, builder: &mut Builder<'_>, leaf: Leaf, element: usize) -> Option<Form> {
        match leaf {
            Leaf::Fixed(value) => Some(Form::constant(value)),
            Leaf::Sum(sum) => self.coordinate(builder, sum + element, None),
            Leaf::Mean { weight, sum, origin } => Some(self.coordinate(builder, sum + element, Some(weight))? + origin),
            Leaf::Variance { weight, sum, squares } => {
                let [mean, squares] = self.means(builder, [sum, squares], weight)?;
                variance(builder, mean, squares)
            }
            Leaf::Covariance(moments) => {
                let [x, y, products] =
                    self.means(builder, [moments.sums[0], moments.sums[1], moments.products], moments.weight)?;
                let product = builder.scaled_product(&x, &y, deviations(builder.estimate, moments))?;
                Some(products.plus(&product, -1.0))
            }
            Leaf::Correlation(moments) => self.correlation(builder, moments),
            Leaf::Bounded { value, rise, fall, live } => {
                if let Some(live) = live {
                    builder.guard(live, Interval::new(f64::MIN_POSITIVE, f64::INFINITY));
                }
                let (rise, fall) = (self.coordinate(builder, rise, None)?, self.coordinate(builder, fall, None)?);
                let (rise, fall) = (builder.max(rise, Form::constant(0.0))?, builder.max(fall, Form::constant(0.0))?);
                Some(builder.between(-&fall, rise)? + value)
            }
            Leaf::Opaque(_) => None,
        }
    }

    fn coordinate(&mut self, builder: &mut Builder<'_>, sum: usize, weight: Option<usize>) -> Option<Form> {
        if let Some(form) = self.forms.get(&(sum, weight)) {
            return Some(form.clone());
        }
        let form = match weight {
            Some(weight) => mean(builder, sum, weight)?,
            None => builder.input([(sum, 1.0), (sum, 0.0)])?,
        };
        self.forms.insert((sum, weight), form.clone());
        Some(form)
    }

    fn means<const N: usize>(
        &mut self,
        builder: &mut Builder<'_>,
        sums: [usize; N],
        weight: usize,
    ) -> Option<[Form; N]> {
        let means: Option<Vec<_>> = sums.iter().map(|&sum| self.coordinate(builder, sum, Some(weight))).collect();
        means?.try_into().ok()
    }

    /// With both variables scaled to variance 1, the covariance and the mean of the two variances are the difference
    /// and the sum of the variances along the diagonals. So most of their curvature cancels against a threshold.
    fn correlation(&mut self, builder: &mut Builder<'_>, moments: Moments) -> Option<Form> {
        let Moments { weight, sums, squares, products } = moments;
        let [sx, sy] = deviations(builder.estimate, moments).map(f64::recip);
        (sx * sx * sy * sy).is_normal().then_some(())?;
        let [x, y, xx, yy, xy] = self.means(builder, [sums[0], sums[1], squares[0], squares[1], products], weight)?;
        let (x, y, xx, yy, xy) = (&x * sx, &y * sy, &xx * (sx * sx), &yy * (sy * sy), &xy * (sx * sy));

        let mut diagonal = |sign: f64| {
            let squares = xx.clone().plus(&yy, 1.0).plus(&xy, 2.0 * sign);
            Some(&variance(builder, x.clone().plus(&y, sign), squares)? * 0.25)
        };
        let (along, across) = (diagonal(1.0)?, diagonal(-1.0)?);
        let variances = [variance(builder, x, xx)?, variance(builder, y, yy)?];
        let [vx, vy] = variances.clone();
        let arithmetic_less_geometric = builder.surface(Surface::NegativeGeometricMean { tilt: 0.5 }, vx, vy)?;
        let covariance = along.clone().plus(&across, -1.0);
        let deviations = along.plus(&across, 1.0).plus(&arithmetic_less_geometric, -1.0);

        let correlation =
            builder.over_positive(covariance, deviations.known_within(Interval::NON_NEGATIVE), [1.0; 2])?;
        builder.unproven.insert(correlation.terms.first()?.0, variances);
        Some(correlation.known_within(Interval::symmetric(1.0)))
    }
}

fn mean(builder: &mut Builder<'_>, sum: usize, weight: usize) -> Option<Form> {
    let in_cone = builder.piece.divisor.is_some();
    let ratio = Some(builder.estimate[weight] / builder.divisor()).filter(|&ratio| ratio > 0.0)?;
    if in_cone && ratio == 1.0 {
        builder.guard(weight, Interval::point(1.0));
        return builder.input([(sum, 1.0), (sum, 0.0)]);
    }
    let change = if in_cone { WEIGHT_RATIO_CHANGE_MAX } else { WEIGHT_CHANGE_MAX };
    builder.guard(weight, Interval::new(ratio / change, ratio * change));
    let start = builder.estimate[sum] / builder.estimate[weight];
    // How far the mean would have moved had its weight stayed. Rounding must not make that other than 0 here.
    let moved = builder.input([(sum, ratio.recip()), (weight, -start / ratio)])?;
    let moved = moved.clone() - builder.value(&moved);
    let (less, more) = (&moved * change.recip(), &moved * change);
    let (low, high) = (builder.min(&less, &more)?, builder.max(less, more)?);
    Some(builder.between(low, high)? + start)
}

fn variance(builder: &mut Builder<'_>, mean: Form, squares: Form) -> Option<Form> {
    Some(squares.plus(&builder.curve(Curve::SQUARE, mean)?, -1.0).known_within(Interval::NON_NEGATIVE))
}

fn deviations(point: &[f64], moments: Moments) -> [f64; 2] {
    let mean = |sum: usize| point[sum] / point[moments.weight];
    [0, 1].map(|which| (mean(moments.squares[which]) - mean(moments.sums[which]).powi(2)).sqrt())
}
