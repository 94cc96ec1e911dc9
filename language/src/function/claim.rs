//! Puts a function's `lipschitz` to the test. Samples can show that it is false, and never that it is true.

use super::{Fault, Function};
use crate::limits::FUEL_MAX;
use crate::syntax::Number;

/// Two values may differ by this share of their size through rounding, even in single precision.
const ROUNDING: f64 = 1e-6;
const SAMPLES: usize = 60;

/// A function's value at some arguments; NaN if it has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    pub arguments: Vec<f64>,
    pub value: f64,
}

impl Function {
    /// What is wrong with the function at points of many sizes: whether `lipschitz` is false, and what else.
    pub(crate) fn try_out(&self) -> Option<(bool, String)> {
        let (mut failure, mut has_value, mut previous) = (None, false, None);
        for sample in 0..SAMPLES {
            let size = 10_f64.powi(sample as i32 % 5 - 1);
            // Half are positive throughout, as many functions need.
            let coordinate = |x: f64| size * if sample % 2 == 0 { x.abs() } else { x };
            let arguments: Vec<f64> = scattered(sample, self.arity).map(coordinate).collect();
            match self.try_call(&arguments) {
                Ok(value) => {
                    let here = Evaluation { arguments, value };
                    if let Some(proof) = self.test_near(&here, previous.as_ref(), sample) {
                        return Some((true, proof));
                    }
                    (has_value, previous) = (true, Some(here));
                }
                Err(Fault { what, fuel_wasted }) => {
                    let described = format!("`{}` {what}", self.spelt_call(&arguments));
                    if fuel_wasted == FUEL_MAX {
                        return Some((false, described));
                    }
                    failure.get_or_insert(described);
                }
            }
        }
        failure.filter(|_| !has_value).map(|failure| (false, format!("{failure}, and no sample gave a value")))
    }

    /// Why `lipschitz` is false, if that shows between `here`, the `previous` point and a few nearby that `seed` picks.
    pub fn test_near(&self, here: &Evaluation, previous: Option<&Evaluation>, seed: usize) -> Option<String> {
        let bound = self.lipschitz?;
        let claim = format!("`lipschitz = {}` is false", Number(bound));
        if here.value.is_nan() {
            return Some(format!("{claim}: `{}` has no value", self.spelt_call(&here.arguments)));
        }
        let nearby = [1e-1, 1e-3].into_iter().enumerate().filter_map(|(index, reach)| {
            let steps = here.arguments.iter().zip(scattered(seed.wrapping_mul(2).wrapping_add(index), self.arity));
            let arguments: Vec<f64> = steps.map(|(at, step)| at + reach * step * (1.0 + at.abs())).collect();
            Some(Evaluation { value: self.try_call(&arguments).ok()?, arguments })
        });
        previous.cloned().into_iter().chain(nearby).find_map(|other| {
            let gaps = here.arguments.iter().zip(&other.arguments).map(|(a, b)| a - b);
            let (distance, rise) = (gaps.fold(0.0, f64::hypot), (here.value - other.value).abs());
            let allowed = bound * distance + ROUNDING * (here.value.abs() + other.value.abs() + bound * distance);
            (rise > allowed).then(|| {
                let [a, b] = [here, &other].map(|it| format!("`{}` is {}", self.spelt_call(&it.arguments), it.value));
                format!("{claim}: {a} and {b}, a slope of {:.3e}", rise / distance)
            })
        })
    }
}

/// The `index`th of a sequence of points that spread evenly over the cube from -1 to 1. Each has three decimals, so
/// that a message can quote it.
fn scattered(index: usize, dimensions: usize) -> impl Iterator<Item = f64> {
    let turn = (index % 1_000_003 + 1) as f64;
    // These roots are irrational, and differ in their fractions.
    let step = |axis: usize| (4.0 * axis as f64 + 2.0).sqrt();
    (0..dimensions).map(move |axis| ((turn * step(axis)).fract() * 2_000.0 - 1_000.0).round() / 1_000.0)
}
