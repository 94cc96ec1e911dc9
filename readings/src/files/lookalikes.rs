//! Catches dates written as plain numbers, which would otherwise pass for epoch times in the 1970s.

use std::ops::Range;

use isoline_language::{MILLISECOND, Nanos, SECOND};

use super::outcome::FileError;
use crate::problem::excerpt;

/// Where the dates from 1970 to 2099 land in each such form, and what to do about it.
const LOOKALIKES: [(Range<Nanos>, &str); 3] = [
    (
        25_569 * SECOND..73_051 * SECOND,
        "a spreadsheet's day number or seconds since 1970; format the column as a date, or set `time_format` to \"unix\"",
    ),
    (
        19_700_101 * SECOND..20_991_232 * SECOND,
        "a date or seconds since 1970; set `time_format` to \"%Y%m%d\" or \"unix\"",
    ),
    (
        197_001_010_000 * MILLISECOND..209_912_312_360 * MILLISECOND,
        "a date or milliseconds since 1970; set `time_format` to \"%Y%m%d%H%M\" or \"unix_ms\"",
    ),
];

/// One time outside the suspect range shows that the numbers are not dates.
#[derive(Default)]
pub(super) enum Lookalikes {
    #[default]
    NoTimeYet,
    Suspected(Range<Nanos>, FileError),
    Cleared,
}

impl Lookalikes {
    #[inline]
    pub fn note(&mut self, time: Nanos, text: &str, file: &str, line: u64) {
        match self {
            Self::Suspected(range, _) if !range.contains(&time) => *self = Self::Cleared,
            Self::Suspected(..) | Self::Cleared => {}
            Self::NoTimeYet => {
                let suspect =
                    LOOKALIKES.into_iter().find(|(range, _)| range.contains(&time) && text.parse::<f64>().is_ok());
                *self = suspect.map_or(Self::Cleared, |(range, advice)| {
                    let problem = format!("`{}`, like all the times, may be {advice}", excerpt(text));
                    Self::Suspected(range, FileError::Unreadable { file: file.to_owned(), line, problem })
                });
            }
        }
    }

    pub fn finish(self) -> Result<(), FileError> {
        if let Self::Suspected(_, error) = self { Err(error) } else { Ok(()) }
    }
}
