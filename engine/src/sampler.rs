//! Takes from a reading what one aggregate needs.

use isoline_language::{BoundExpr, Fields, Reading, ReadingInput, Weight};

use crate::sketch;
use crate::window::{Measure, Sample};

#[derive(Clone, Debug)]
pub struct Sampler {
    filter: Option<BoundExpr>,
    arguments: Vec<BoundExpr>,
    weight: Option<BoundExpr>,
    as_text: bool,
}

impl Sampler {
    pub fn new(measure: Measure, input: &ReadingInput, fields: &mut Fields) -> Self {
        let as_text = measure == Measure::Distinct;
        let arguments = input.arguments.iter();
        Self {
            filter: input.filter.as_ref().map(|filter| filter.bind(fields)),
            arguments: arguments.map(|x| if as_text { x.bind_text(fields) } else { x.bind(fields) }).collect(),
            weight: match &input.weight {
                Weight::Expression(weight) => Some(weight.bind(fields)),
                Weight::Nodes | Weight::Readings => None,
            },
            as_text,
        }
    }

    /// `None` if the aggregate does not see the reading.
    pub fn sample(&self, reading: &Reading) -> Option<Sample> {
        if self.filter.as_ref().is_some_and(|filter| !filter.holds(reading)) {
            return None;
        }
        let mut sample = Sample { values: [0.0; 2], weight: 1.0 };
        for (value, argument) in sample.values.iter_mut().zip(&self.arguments) {
            *value = if self.as_text {
                sketch::distinct_key(argument.text(reading, &mut String::new())?) as f64
            } else {
                argument.number(reading)?
            };
        }
        if let Some(weight) = &self.weight {
            sample.weight = weight.number(reading).filter(|&weight| weight >= 0.0)?;
        }
        Some(sample)
    }
}
