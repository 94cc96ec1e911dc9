//! Where each aggregate lies in a summary, and how its value follows from there.

use isoline_language::zone::{Leaf, Moments};
use isoline_language::{Aggregate, Formula, Input, Statistic, Term};
use isoline_schemas::Merged;

use super::Summary;
use crate::store::exact::Exact;
use crate::store::sketch;
use crate::store::sketch::quantile::{DROPPED_BITS_MAX, Histogram};
use crate::store::window::{Measure, Scope, Spec};
use crate::time::{Tick, tick_at_or_after};

/// The layout of a formula's summaries. Methods that take an `age` want the ticks since history began.
#[derive(Clone, Debug, Default)]
pub struct Vector {
    pub parts: Vec<Part>,
    /// The part of each of the formula's aggregates.
    part_of: Vec<usize>,
    /// How many sums a summary has.
    pub width: usize,
    /// How many parts merge.
    pub merges: usize,
}

/// A window, as it was `lag` ticks ago.
#[derive(Clone, Debug)]
pub struct Part {
    pub spec: Spec,
    pub lag: Tick,
    /// Before this age its aggregates are undefined, since their `ago` has no whole window to look at.
    pub defined_from: Tick,
    /// Before this age the part counts as empty, for its own `ago` or for one inside it.
    pub visible_from: Tick,
    /// Where its sums begin.
    pub offset: usize,
    /// Its place among the parts that merge.
    pub merge: Option<usize>,
}

impl Part {
    fn wait_for_history(&mut self, aggregate: &Aggregate) {
        let whole_from =
            |it: &Aggregate| if it.ago > 0 { tick_at_or_after(it.look_back(), self.spec.scope.every) } else { 0 };
        let inner = if let Input::Nodes(input) = &aggregate.input { &input.formula.aggregates[..] } else { &[] };
        self.defined_from = whole_from(aggregate);
        self.visible_from = inner.iter().map(whole_from).fold(self.defined_from, Tick::max);
    }
}

impl Vector {
    pub fn new(formula: &Formula, scope: &Scope) -> Self {
        let mut vector = Self::default();
        for aggregate in &formula.aggregates {
            let part = vector.require(Spec::of(aggregate, scope), aggregate.ago / scope.every);
            vector.parts[part].wait_for_history(aggregate);
            vector.part_of.push(part);
        }
        vector
    }

    /// Returns the index of the part, adding it if it is new.
    pub fn require(&mut self, spec: Spec, lag: Tick) -> usize {
        if let Some(index) = self.parts.iter().position(|part| part.spec == spec && part.lag == lag) {
            return index;
        }
        let (offset, merge) = (self.width, spec.measure.merges().then_some(self.merges));
        self.width += spec.measure.width();
        self.merges += usize::from(merge.is_some());
        self.parts.push(Part { defined_from: 0, visible_from: 0, spec, lag, offset, merge });
        self.parts.len() - 1
    }

    /// The value of each aggregate that merges, by aggregate, from every site's summary. Empty if none does.
    pub fn merged_values(&self, formula: &Formula, sites: &[&Summary]) -> Vec<f64> {
        if self.merges == 0 {
            return Vec::new();
        }
        let value = |statistic: Statistic, slot: usize| {
            let parts: Vec<&Merged> = sites.iter().filter_map(|site| Some(&site.merged.as_ref()?[slot])).collect();
            let greatest = || parts.iter().flat_map(|part| &part.numbers).copied().fold(f64::NAN, f64::max);
            match statistic {
                Statistic::Highest => greatest(),
                Statistic::Lowest => -greatest(),
                Statistic::Quantile(q) => {
                    let buckets =
                        parts.iter().flat_map(|part| part.keys.iter().copied().zip(part.numbers.iter().copied()));
                    let coarsest = parts.iter().map(|part| part.dropped_bits as u32).max().unwrap_or(0);
                    Histogram::new(buckets, coarsest.min(DROPPED_BITS_MAX)).quantile(q.0)
                }
                _ => sketch::count_distinct(&parts),
            }
        };
        let aggregates = formula.aggregates.iter().zip(&self.part_of);
        aggregates
            .map(|(aggregate, &part)| self.parts[part].merge.map_or(0.0, |slot| value(aggregate.statistic, slot)))
            .collect()
    }

    /// The greatest value in a part that merges an extreme, as its window keeps it.
    pub fn extreme_of(&self, part: usize, merged_values: &[f64]) -> f64 {
        let value = self.part_of.iter().position(|&other| other == part).map_or(f64::NAN, |index| merged_values[index]);
        if self.parts[part].spec.measure == (Measure::Extreme { lowest: true }) { -value } else { value }
    }

    /// The value of every term of the formula, with the comparisons in `unknown` taken as that.
    pub fn evaluate(
        &self,
        formula: &Formula,
        fleet: &Summary,
        merged_values: &[f64],
        age: Tick,
        unknown: &[Term],
    ) -> Vec<f64> {
        let aggregate = |index: usize, element: usize| {
            let part = &self.parts[self.part_of[index]];
            let sums = &fleet.sums[part.offset..];
            match formula.aggregates[index].statistic {
                _ if age < part.defined_from => f64::NAN,
                Statistic::Nodes | Statistic::Count => sums[0].to_f64(),
                Statistic::Sum | Statistic::Change | Statistic::Increase => sums[1].to_f64(),
                Statistic::Mean | Statistic::Histogram { .. } => sums[1 + element].over(&sums[0]),
                Statistic::Variance => variance(sums, 1, 2),
                Statistic::Covariance => covariance(sums, [1, 2], 5),
                Statistic::Correlation => {
                    let spreads = variance(sums, 1, 3).sqrt() * variance(sums, 2, 4).sqrt();
                    if spreads > 0.0 { (covariance(sums, [1, 2], 5) / spreads).clamp(-1.0, 1.0) } else { f64::NAN }
                }
                Statistic::Distinct | Statistic::Lowest | Statistic::Highest | Statistic::Quantile(_) => {
                    merged_values[index]
                }
            }
        };
        let mut values = Vec::with_capacity(formula.ops.len());
        formula.evaluate(aggregate, unknown, &mut values);
        values
    }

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
    pub fn leaves(&self, formula: &Formula, origins: &[[f64; 2]], merged_values: &[f64], age: Tick) -> Vec<Leaf> {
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

fn covariance(sums: &[Exact], [x, y]: [usize; 2], products: usize) -> f64 {
    let weight = &sums[0];
    let covariance = weight.times(&sums[products]).plus(-1.0, &sums[x].times(&sums[y])).over(&weight.times(weight));
    if covariance.is_finite() { covariance } else { f64::NAN }
}

fn variance(sums: &[Exact], x: usize, squares: usize) -> f64 {
    covariance(sums, [x, x], squares).clamp(0.0, f64::INFINITY)
}
