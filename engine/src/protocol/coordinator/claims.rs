//! Tests the bounds that users claim for their functions, wherever the fleet is found exactly.

use std::collections::BTreeMap;

use isoline_language::{Evaluation, Formula, Op, Term};

#[derive(Debug, Default)]
pub struct Claims {
    /// By the call's term.
    previous: BTreeMap<Term, Evaluation>,
    tests: usize,
    pub disproof: Option<String>,
}

impl Claims {
    /// `values` are those of the formula's terms.
    pub fn test(&mut self, formula: &Formula, values: &[f64]) {
        for (term, op) in formula.ops.iter().enumerate() {
            let Op::Call(function, arguments) = op else { continue };
            let here = Evaluation { arguments: arguments.iter().map(|&at| values[at]).collect(), value: values[term] };
            if self.disproof.is_none() && here.arguments.iter().all(|argument| !argument.is_nan()) {
                self.tests += 1;
                self.disproof = function.test_near(&here, self.previous.get(&term), self.tests);
                self.previous.insert(term, here);
            }
        }
    }
}
