//! Summaries as points, which is how zones see them.

use isoline_language::zone::{Leaf, Moments};
use isoline_language::{Formula, Statistic};

use crate::store::exact::Exact;
use crate::store::spec::Measure;
use crate::store::summary::Summary;
use crate::store::vector::{Part, Vector};

impl Vector {
    /// For each part, the means that its moments are taken around in a zone about `estimate`.
    pub fn origins(&self, estimate: &Summary) -> Vec<[f64; 2]> {
        let origins = |part: &Part| {
            let sums = &estimate.sums[part.offset..];
            let mean = |index: usize| Some(sums[index].over(&sums[0])).filter(|mean| mean.is_finite()).unwrap_or(0.0);
            match part.spec.measure {
                Measure::Mean | Measure::Spread => [mean(1), 0.0],
                Measure::JointSpread => [mean(1), mean(2)],
                _ => [0.0; 2],
            }
        };
        self.parts.iter().map(origins).collect()
    }

    /// Writes a summary as a point: its sums, shifted to `origins` before they are rounded, and then its changes.
    pub fn project(&self, summary: &Summary, origins: &[[f64; 2]], point: &mut Vec<f64>) {
        point.clear();
        for (part, &[x, y]) in self.parts.iter().zip(origins) {
            let sums = &summary.sums[part.offset..][..part.spec.measure.width()];
            match (part.spec.measure, sums) {
                (Measure::Mean, [weight, sum]) => point.extend([weight.to_f64(), sum.plus(-x, weight).to_f64()]),
                (Measure::Spread, [weight, sum, squares]) => {
                    let shifted = sum.plus(-x, weight);
                    point.extend([weight, &shifted, &squares.plus(-x, sum).plus(-x, &shifted)].map(Exact::to_f64));
                }
                (Measure::JointSpread, [weight, xs, ys, xx, yy, xy]) => {
                    let (dx, dy) = (xs.plus(-x, weight), ys.plus(-y, weight));
                    let (xx, yy) = (xx.plus(-x, xs).plus(-x, &dx), yy.plus(-y, ys).plus(-y, &dy));
                    point.extend([weight, &dx, &dy, &xx, &yy, &xy.plus(-x, ys).plus(-y, &dx)].map(Exact::to_f64));
                }
                _ => point.extend(sums.iter().map(Exact::to_f64)),
            }
        }
        point.extend_from_slice(&summary.changes);
    }

    /// How each aggregate follows from the points that `project` writes.
    pub fn leaves(&self, formula: &Formula, origins: &[[f64; 2]], merged_values: &[f64], age: i64) -> Vec<Leaf> {
        let leaf = |index: usize| {
            let part = &self.parts[self.part_of[index]];
            let at = part.offset;
            let moments = Moments { weight: at, sums: [at + 1, at + 2], squares: [at + 3, at + 4], products: at + 5 };
            let (outward, inward) =
                part.merge.map_or((0, 0), |slot| (self.width + 2 * slot, self.width + 2 * slot + 1));
            let bounded = |rise, fall, live| Leaf::Bounded { value: merged_values[index], rise, fall, live };
            match formula.aggregates[index].statistic {
                _ if age < part.defined_from => Leaf::Fixed(f64::NAN),
                Statistic::Nodes | Statistic::Count => Leaf::Sum(at),
                Statistic::Sum | Statistic::Change | Statistic::Increase => Leaf::Sum(at + 1),
                Statistic::Mean | Statistic::Histogram { .. } => {
                    Leaf::Mean { weight: at, sum: at + 1, origin: origins[self.part_of[index]][0] }
                }
                Statistic::Variance => Leaf::Variance { weight: at, sum: at + 1, squares: at + 2 },
                Statistic::Covariance => Leaf::Covariance(moments),
                Statistic::Correlation => Leaf::Correlation(moments),
                Statistic::Distinct => bounded(outward, inward, None),
                Statistic::Highest => bounded(outward, inward, Some(at)),
                Statistic::Lowest => bounded(inward, outward, Some(at)),
                Statistic::Quantile(_) => Leaf::Opaque(merged_values[index]),
            }
        };
        (0..formula.aggregates.len()).map(leaf).collect()
    }
}
