//! Evaluates row expressions, without allocating.

use std::fmt::Write;

use ordered_float::OrderedFloat;
use regex::Regex;

use super::{Row, RowExpr, Subject, whole_text_regex};
use crate::step::Step;
use crate::{Fields, Reading, SECOND, Usage};

const NUMBER: Usage = Usage { number: true, text: false };
const TEXT: Usage = Usage { number: false, text: true };
const EITHER: Usage = Usage { number: true, text: true };

/// A [`RowExpr`] with its fields resolved to slots.
#[derive(Clone, Debug)]
pub struct BoundExpr {
    root: Bound,
    /// The fields under an `and` or an `or`. Anywhere else, a missing field makes the result undefined by itself.
    required: Vec<(Place, Usage)>,
    used: Vec<(Place, Usage)>,
}

#[derive(Clone, Debug)]
enum Bound {
    Value(Place),
    Time,
    Step(Box<Step<Bound>>),
    Flag(Place),
    Present(Place),
    Defined(Vec<BoundExpr>),
    Same(Place, Place),
    AmongTexts(Place, Vec<String>),
    AmongNumbers(Box<Bound>, Vec<OrderedFloat<f64>>),
    Matches(Place, Regex),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Slot(usize),
    Node,
}

impl RowExpr {
    /// Prepares for [`BoundExpr::number`] and [`BoundExpr::holds`].
    pub fn bind(&self, fields: &mut Fields) -> BoundExpr {
        let mut binder = Binder { fields, required: Vec::new(), used: Vec::new() };
        BoundExpr { root: binder.bind(self, false), required: binder.required, used: binder.used }
    }

    /// Prepares for [`BoundExpr::text`].
    pub fn bind_text(&self, fields: &mut Fields) -> BoundExpr {
        match self.kind() {
            Row::Value(subject) => {
                let place = Place::of(subject, TEXT, fields);
                BoundExpr { root: Bound::Value(place), required: Vec::new(), used: vec![(place, TEXT)] }
            }
            _ => self.bind(fields),
        }
    }
}

struct Binder<'a> {
    fields: &'a mut Fields,
    required: Vec<(Place, Usage)>,
    used: Vec<(Place, Usage)>,
}

impl Binder<'_> {
    fn bind(&mut self, expr: &RowExpr, under_logic: bool) -> Bound {
        let mut place = |subject: &Subject, usage: Usage| {
            let place = Place::of(subject, usage, self.fields);
            self.used.push((place, usage));
            if under_logic && !self.required.contains(&(place, usage)) {
                self.required.push((place, usage));
            }
            place
        };
        match expr.kind() {
            Row::Value(subject) => Bound::Value(place(subject, NUMBER)),
            Row::Time => Bound::Time,
            Row::Flag(subject) => Bound::Flag(place(subject, NUMBER)),
            Row::Same(a, b) => Bound::Same(place(a, EITHER), place(b, EITHER)),
            Row::AmongTexts(subject, texts) => Bound::AmongTexts(place(subject, TEXT), texts.clone()),
            Row::Matches(subject, pattern) => {
                Bound::Matches(place(subject, TEXT), whole_text_regex(pattern).expect("it compiled when it was parsed"))
            }
            Row::Present(subject) => Bound::Present(Place::of(subject, TEXT, self.fields)),
            Row::Defined(operands) => Bound::Defined(operands.iter().map(|each| each.bind(self.fields)).collect()),
            Row::AmongNumbers(operand, numbers) => {
                Bound::AmongNumbers(self.bind(operand, under_logic).into(), numbers.clone())
            }
            Row::Step(step) => {
                let under_logic = under_logic || matches!(step, Step::And(..) | Step::Or(..));
                Bound::Step(step.map(|operand| self.bind(operand, under_logic)).into())
            }
        }
    }
}

impl BoundExpr {
    /// The finite value, if the reading has every field that the expression uses.
    #[inline]
    pub fn number(&self, reading: &Reading) -> Option<f64> {
        if let Bound::Value(Place::Slot(slot)) = self.root {
            return reading.number(slot);
        }
        has_all(&self.required, reading).then(|| self.root.evaluate(reading)).filter(|value| !value.is_nan())
    }

    /// Whether the reading has every field that the expression uses. It may have no value even so, as in `1 / 0`.
    pub fn has_fields(&self, reading: &Reading) -> bool {
        has_all(&self.used, reading)
    }

    /// Whether a condition is true, in three-valued logic.
    #[inline]
    pub fn holds(&self, reading: &Reading) -> bool {
        self.root.evaluate(reading) == 1.0
    }

    /// The value as trimmed text. A computed value is written to `buffer`.
    pub fn text<'a>(&'a self, reading: &'a Reading, buffer: &'a mut String) -> Option<&'a str> {
        if let Bound::Value(place) = self.root {
            return place.text(reading);
        }
        buffer.clear();
        // Adding zero turns -0 into 0.
        write!(buffer, "{}", self.number(reading)? + 0.0).ok()?;
        Some(buffer)
    }
}

fn has_all(fields: &[(Place, Usage)], reading: &Reading) -> bool {
    fields.iter().all(|&(place, usage)| place.has(usage, reading))
}

impl Bound {
    /// Keeps the commonest operands out of a call.
    #[inline]
    fn operand(&self, reading: &Reading) -> f64 {
        match self {
            Self::Value(Place::Slot(slot)) => reading.number(*slot).unwrap_or(f64::NAN),
            Self::Step(step) => match **step {
                Step::Constant(constant) => constant.0,
                _ => self.evaluate(reading),
            },
            _ => self.evaluate(reading),
        }
    }

    /// NaN stands for "undefined".
    fn evaluate(&self, reading: &Reading) -> f64 {
        let truth = match self {
            Self::Value(place) => return place.number(reading).unwrap_or(f64::NAN),
            Self::Time => return (reading.time / SECOND) as f64 + (reading.time % SECOND) as f64 / SECOND as f64,
            Self::Step(step) => return step.evaluate(|operand| operand.operand(reading)),
            Self::Flag(place) => place.number(reading).filter(|&n| n == 0.0 || n == 1.0).map(|n| n == 1.0),
            Self::Present(place) => Some(place.has(EITHER, reading)),
            Self::Defined(operands) => Some(operands.iter().all(|operand| operand.number(reading).is_some())),
            Self::Same(a, b) => same(*a, *b, reading),
            Self::AmongTexts(place, texts) => {
                place.text(reading).map(|text| texts.binary_search_by(|listed| listed.as_str().cmp(text)).is_ok())
            }
            Self::AmongNumbers(operand, numbers) => {
                let number = operand.operand(reading);
                (!number.is_nan()).then(|| numbers.binary_search(&OrderedFloat(number)).is_ok())
            }
            Self::Matches(place, regex) => place.text(reading).map(|text| regex.is_match(text)),
        };
        truth.map_or(f64::NAN, f64::from)
    }
}

fn same(a: Place, b: Place, reading: &Reading) -> Option<bool> {
    match (a.number(reading), b.number(reading)) {
        (Some(a), Some(b)) => Some(a == b),
        _ => Some(a.text(reading)? == b.text(reading)?),
    }
}

impl Place {
    fn of(subject: &Subject, usage: Usage, fields: &mut Fields) -> Self {
        match subject {
            Subject::Field(path) => Self::Slot(fields.require(path, usage)),
            Subject::Node => Self::Node,
        }
    }

    fn number(self, reading: &Reading) -> Option<f64> {
        match self {
            Self::Slot(slot) => reading.number(slot),
            Self::Node => reading.node.parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    fn text(self, reading: &Reading) -> Option<&str> {
        match self {
            Self::Slot(slot) => reading.text(slot),
            Self::Node => Some(&reading.node),
        }
    }

    fn has(self, usage: Usage, reading: &Reading) -> bool {
        (usage.number && self.number(reading).is_some()) || (usage.text && self.text(reading).is_some())
    }
}
