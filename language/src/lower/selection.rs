//! The settings that an aggregate takes from its monitor, and that its options may override.

use super::{Checked, Report};
use crate::limits::{LAST_MAX, TICKS_MAX};
use crate::{Diagnostic, Input, Nanos, ReadingInput, RowExpr, Span, Weight, format_duration};

/// Which readings an aggregate sees, and how much each node counts.
#[derive(Clone)]
pub(crate) struct Selection {
    pub filter: Option<RowExpr>,
    pub window: Option<Nanos>,
    pub last: Option<usize>,
    pub weight: Weight,
}

impl Selection {
    pub fn check_ticks(name: &str, length: Nanos, every: Nanos, span: &Span, report: &mut Report) -> Checked<Nanos> {
        if length <= every.saturating_mul(TICKS_MAX) {
            return Ok(length);
        }
        let (length, every) = (format_duration(length), format_duration(every));
        let message =
            format!("`{name}` is limited to {TICKS_MAX} ticks, and {length} has more with a tick every {every}");
        report.fail(Diagnostic::error(span, message).help("make `every` longer"))
    }

    pub fn check_last(last: f64, span: &Span, report: &mut Report) -> Checked<usize> {
        whole_number("last", last, LAST_MAX, span, report)
    }

    pub(super) fn input(&self, arguments: Vec<RowExpr>) -> Input {
        let Self { filter, window, last, weight } = self.clone();
        Input::Readings(ReadingInput { arguments, filter, window, last, weight })
    }
}

pub(super) fn whole_number(name: &str, value: f64, most: usize, span: &Span, report: &mut Report) -> Checked<usize> {
    if value.fract() == 0.0 && (1.0..=most as f64).contains(&value) {
        return Ok(value as usize);
    }
    report.fail(Diagnostic::error(span, format!("`{name}` must be a whole number from 1 to {most}")))
}
