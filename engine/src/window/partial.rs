//! A few numbers that stand for some of one node's readings, and that merge without subtraction.

use super::spec::Measure;
use super::totals::Totals;
use crate::sketch;

/// A partial's numbers: the count of readings, the measure's own, and last the sum of weights, if there is one.
///
/// | measure | its own numbers |
/// | --- | --- |
/// | sums and means | the sum, its rounding error |
/// | spread | an origin, and the sums of x and x² around it |
/// | joint spread | two origins, and the sums of x, y, x², y² and xy around them |
/// | extreme | the greatest value |
/// | keyed | the key, and how many readings have it |
///
/// The origin is one of the readings, so a large offset costs no precision.
pub type Partial = [f64; 9];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weighting {
    Equal,
    ByReadings,
    Given,
}

/// What an aggregate takes from one reading. For `distinct`, the first value is a key.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub values: [f64; 2],
    pub weight: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub measure: Measure,
    weighting: Weighting,
    /// How many of a partial's numbers are in use.
    pub stride: usize,
}

impl Layout {
    pub fn new(measure: Measure, weighting: Weighting) -> Self {
        let own = match measure {
            Measure::Nodes | Measure::Count => 0,
            Measure::Extreme { .. } => 1,
            Measure::Sum | Measure::Steps { .. } | Measure::Mean => 2,
            Measure::Histogram { .. } | Measure::Distinct | Measure::Quantiles => 2,
            Measure::Spread => 3,
            Measure::JointSpread => 7,
        };
        Self { measure, weighting, stride: 1 + own + usize::from(weighting == Weighting::Given) }
    }

    /// Whether readings are counted by key, beside the partials.
    pub fn is_keyed(self) -> bool {
        matches!(self.measure, Measure::Histogram { .. } | Measure::Distinct | Measure::Quantiles)
    }

    pub fn single(self, sample: Sample) -> Partial {
        let [x, y] = sample.values;
        let mut partial = Partial::default();
        partial[0] = 1.0;
        [partial[1], partial[2]] = match self.measure {
            Measure::JointSpread => [x, y],
            Measure::Extreme { lowest: true } => [-x, 0.0],
            Measure::Histogram { low, high, bins } => [bin_of(x, low.0, high.0, bins) as f64, 1.0],
            Measure::Quantiles => [sketch::quantile_bucket(x) as f64, 1.0],
            Measure::Distinct => [x, 1.0],
            _ => [x, 0.0],
        };
        if self.weighting == Weighting::Given {
            partial[self.stride - 1] = sample.weight;
        }
        partial
    }

    /// Leaves the key of `into`, and the count under it, alone.
    pub fn merge(self, into: &mut [f64], other: &[f64]) {
        if other[0] == 0.0 {
            return;
        }
        if into[0] == 0.0 {
            return into[..self.stride].copy_from_slice(&other[..self.stride]);
        }
        let count = other[0];
        into[0] += count;
        if self.weighting == Weighting::Given {
            into[self.stride - 1] += other[self.stride - 1];
        }
        match self.measure {
            Measure::Sum | Measure::Steps { .. } | Measure::Mean => {
                let sum = into[1] + other[1];
                let taken = sum - into[1];
                into[2] += other[2] + ((into[1] - (sum - taken)) + (other[1] - taken));
                into[1] = sum;
            }
            Measure::Spread => {
                let shift = other[1] - into[1];
                into[2] += other[2] + count * shift;
                into[3] += other[3] + shift * (2.0 * other[2] + count * shift);
            }
            Measure::JointSpread => {
                let (dx, dy) = (other[1] - into[1], other[2] - into[2]);
                into[3] += other[3] + count * dx;
                into[4] += other[4] + count * dy;
                into[5] += other[5] + dx * (2.0 * other[3] + count * dx);
                into[6] += other[6] + dy * (2.0 * other[4] + count * dy);
                into[7] += other[7] + dx * other[4] + dy * other[3] + count * dx * dy;
            }
            Measure::Extreme { .. } => into[1] = into[1].max(other[1]),
            Measure::Nodes | Measure::Count | Measure::Histogram { .. } | Measure::Distinct | Measure::Quantiles => {}
        }
    }

    /// Adds one node to its group's totals, or with `sign` -1 takes it out. The same partial always gives the same
    /// terms. `keys` has the node's counts by bin or bucket.
    pub fn contribute(self, node: &Partial, keys: &[(i64, f64)], sign: f64, totals: &mut Totals) {
        let count = node[0];
        if count == 0.0 {
            return;
        }
        let weight = match self.weighting {
            Weighting::Equal => 1.0,
            Weighting::ByReadings => count,
            Weighting::Given => (node[self.stride - 1] / count).min(f64::MAX),
        };
        // Under `ByReadings` the weight cancels, which keeps counts exact.
        let share_of = |sum: f64| if self.weighting == Weighting::ByReadings { sum } else { weight * (sum / count) };
        let signed = sign * weight;
        let sums = &mut totals.sums;
        sums[0].add(if self.measure == Measure::Count { sign * count } else { signed });
        match self.measure {
            Measure::Nodes | Measure::Count | Measure::Distinct => {}
            Measure::Sum | Measure::Steps { .. } => {
                sums[1].add_product(sign, node[1], 1.0);
                sums[1].add_product(sign, node[2], 1.0);
            }
            Measure::Mean => sums[1].add_product(sign, share_of(node[1] + node[2]), 1.0),
            Measure::Spread => {
                let (x, mean) = (node[1], node[2] / count);
                sums[1].add_product(signed, x, 1.0);
                sums[1].add_product(signed, mean, 1.0);
                add_moment(&mut sums[2], signed, [x; 2], [mean; 2], node[3] / count);
            }
            Measure::JointSpread => {
                let (origins, means) = ([node[1], node[2]], [node[3] / count, node[4] / count]);
                for axis in 0..2 {
                    sums[1 + axis].add_product(signed, origins[axis], 1.0);
                    sums[1 + axis].add_product(signed, means[axis], 1.0);
                    add_moment(
                        &mut sums[3 + axis],
                        signed,
                        [origins[axis]; 2],
                        [means[axis]; 2],
                        node[5 + axis] / count,
                    );
                }
                add_moment(&mut sums[5], signed, origins, means, node[7] / count);
            }
            Measure::Histogram { .. } => {
                keys.iter().for_each(|&(bin, readings)| sums[1 + bin as usize].add(sign * share_of(readings)));
            }
            Measure::Quantiles => {
                keys.iter().for_each(|&(bucket, readings)| totals.weigh(bucket, sign * share_of(readings)));
            }
            Measure::Extreme { .. } => totals.count_extreme(node[1], sign),
        }
    }
}

/// Adds the mean of `xy` around zero, given the means of x, y and `xy` around the origins.
fn add_moment(sum: &mut crate::exact::Accumulator, weight: f64, origins: [f64; 2], means: [f64; 2], product: f64) {
    sum.add_product(weight, origins[0], origins[1]);
    sum.add_product(weight, origins[0], means[1]);
    sum.add_product(weight, origins[1], means[0]);
    sum.add_product(weight, product, 1.0);
}

/// Multiplying first puts a value that lies on an edge, such as 0.3 of `[0, 1)` in tenths, in the bin above.
pub fn bin_of(value: f64, low: f64, high: f64, bins: usize) -> usize {
    (((value - low) * bins as f64 / (high - low)) as usize).min(bins - 1)
}
