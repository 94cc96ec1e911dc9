use std::sync::Arc;

use isoline_language::limits::ARGUMENTS_MAX;
use isoline_language::{self as language, Region, function_name_problem};

use super::Error;

/// A function that expressions can call, inside or outside an aggregate.
///
/// A monitor that calls it outside an aggregate has every change reported, unless the function has a
/// [bound](Function::with_lipschitz) or a [zone](Function::with_zone).
#[derive(Clone, Debug)]
pub struct Function(language::Function);

/// A set of a function's arguments, in which sites may stay silent.
///
/// It must be convex: with any two points, it holds all that lie between them. Otherwise events can be missed.
pub trait Zone: Send + Sync + 'static {
    /// Whether the arguments are in the set. They are finite, but need not be ones that a real fleet could have.
    fn contains(&self, arguments: &[f64]) -> bool;
}

impl Function {
    /// `value` takes `arity` finite numbers, and must always give the same result for the same ones. A result that is
    /// not finite makes the value undefined.
    pub fn new(name: &str, arity: usize, value: impl Fn(&[f64]) -> f64 + Send + Sync + 'static) -> Function {
        Function(language::Function::of_closure(name, arity, Arc::new(value)))
    }

    /// Claims that the value moves at most `bound` per unit of Euclidean distance between arguments.
    ///
    /// The coordinator tests the claim whenever it learns the fleet's value, and a false one appears among its
    /// [warnings](super::Coordinator::warnings).
    #[must_use]
    pub fn with_lipschitz(mut self, bound: f64) -> Function {
        self.0.lipschitz = Some(bound);
        self
    }

    /// Gives the zone for a comparison of the function with a constant, as in `risk(mean(a), mean(b)) > 1`.
    ///
    /// `around` takes the fleet's present arguments and that constant. Its zone must hold those arguments, and
    /// throughout it the value must be on the same side of the constant as there. With `None`, the bound is used if
    /// there is one. Sites and the coordinator each call it, so it must always give the same zone for the same input.
    #[must_use]
    pub fn with_zone<Z: Zone>(mut self, around: impl Fn(&[f64], f64) -> Option<Z> + Send + Sync + 'static) -> Function {
        self.0.region = Some(Arc::new(move |arguments, threshold| {
            around(arguments, threshold).map(|zone| Arc::new(move |point: &[f64]| zone.contains(point)) as Region)
        }));
        self
    }

    pub(super) fn checked(self) -> Result<language::Function, Error> {
        let language::Function { name, arity, lipschitz, .. } = &self.0;
        let problem = match function_name_problem(name) {
            Some(help) => format!("cannot have that name: {help}"),
            None if !(1..=ARGUMENTS_MAX).contains(arity) => format!("must take 1 to {ARGUMENTS_MAX} arguments"),
            None if lipschitz.is_some_and(|bound| !(bound.is_finite() && bound > 0.0)) => {
                "needs a Lipschitz bound that is finite and above zero".into()
            }
            None => return Ok(self.0),
        };
        Err(Error(format!("the function `{name}` {problem}")))
    }
}
