//! Reads the text of a time as nanoseconds since the Unix epoch.

mod calendar;
mod epoch;

use isoline_language::{Nanos, SECOND, Source};
use jiff::fmt::strtime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::problem::{Reason, Rejection, SourceError, excerpt};
pub(crate) use calendar::full_year;

/// The starts of 1700 and 2200. An `i64` reaches 22 years further back and 62 further on: room for windows.
const EARLIEST: Nanos = -8_520_336_000 * SECOND;
const END: Nanos = 7_258_118_400 * SECOND;

pub(crate) const OUT_OF_RANGE: &str = "not between the years 1700 and 2200";

pub(crate) fn in_range(nanos: i128) -> Option<Nanos> {
    Nanos::try_from(nanos).ok().filter(|nanos| (EARLIEST..END).contains(nanos))
}

/// A whole number, in the unit that its size suggests. One that is out of range stays so.
pub(crate) fn epoch_by_size(text: &str) -> Option<Nanos> {
    epoch::parse(text, None).map(|nanos| nanos.try_into().unwrap_or(Nanos::MAX))
}

/// What is read without a `time_format`. It may be out of range.
pub(crate) fn in_any_form(text: &str, zone: Option<&TimeZone>) -> Option<i128> {
    epoch::parse(text, None).or_else(|| calendar::parse(text, zone))
}

enum Format {
    Any,
    /// The unit is ten to this power, in nanoseconds.
    Epoch(i32),
    Pattern(String),
}

pub(crate) struct TimeParser {
    format: Format,
    zone: Option<TimeZone>,
}

impl TimeParser {
    pub fn new(source: &Source) -> Result<Self, SourceError> {
        let format = match source.time_format.as_deref() {
            None => Format::Any,
            Some("unix") => Format::Epoch(9),
            Some("unix_ms") => Format::Epoch(6),
            Some("unix_us") => Format::Epoch(3),
            Some("unix_ns") => Format::Epoch(0),
            Some(pattern) => Format::Pattern(checked_pattern(pattern)?),
        };
        Ok(Self { format, zone: source.time_zone.as_deref().map(time_zone).transpose()? })
    }

    pub fn parse(&self, text: &str) -> Result<Nanos, Rejection> {
        let nanos = match &self.format {
            Format::Any => in_any_form(text, self.zone.as_ref())
                .ok_or_else(|| bad_time(text, "not a time in a known form; set `time_format`"))?,
            Format::Epoch(unit) => epoch::parse(text, Some(*unit))
                .ok_or_else(|| bad_time(text, "not a number, which `time_format` says it is"))?,
            Format::Pattern(pattern) => by_pattern(pattern, text, self.zone.as_ref())
                .map_err(|_| bad_time(text, &format!("not a time in the `time_format` \"{}\"", excerpt(pattern))))?
                .as_nanosecond(),
        };
        in_range(nanos).ok_or_else(|| bad_time(text, &format!("{OUT_OF_RANGE}; check `time_format`")))
    }
}

#[cold]
fn bad_time(text: &str, problem: &str) -> Rejection {
    Rejection::new(Reason::BadTime, format!("`{}` is {problem}", excerpt(text)))
}

fn by_pattern(pattern: &str, text: &str, zone: Option<&TimeZone>) -> Result<Timestamp, jiff::Error> {
    let parts = strtime::parse(pattern, text)?;
    if parts.timestamp().is_some() || parts.offset().is_some() {
        parts.to_timestamp()
    } else if parts.iana_time_zone().is_some() {
        Ok(parts.to_zoned()?.timestamp())
    } else {
        zone.unwrap_or(&TimeZone::UTC).to_timestamp(parts.to_datetime()?)
    }
}

/// A pattern that cannot read what it writes would reject every row.
fn checked_pattern(pattern: &str) -> Result<String, SourceError> {
    let round_trip = || {
        let sample = civil::datetime(2024, 11, 25, 10, 30, 45, 123_000_000).to_zoned(TimeZone::UTC)?;
        by_pattern(pattern, &strtime::format(pattern, &sample)?, None)
    };
    round_trip().map(|_| pattern.to_owned()).map_err(|error| SourceError {
        key: "time_format",
        problem: format!(
            "must be unix, unix_ms, unix_us, unix_ns or a pattern with a whole date, such as \"%d/%m/%Y %H:%M:%S\" ({error})"
        ),
    })
}

fn time_zone(name: &str) -> Result<TimeZone, SourceError> {
    // Only bare offsets go to the general parser, which would take "UTC+2" the POSIX way, as two hours behind.
    let zone =
        if name.starts_with(['+', '-']) { DateTimeParser::new().parse_time_zone(name) } else { TimeZone::get(name) };
    zone.map_err(|_| SourceError {
        key: "time_zone",
        problem: format!(
            "must be a name such as \"Europe/Berlin\" or an offset such as \"+02:00\", not \"{}\"",
            excerpt(name)
        ),
    })
}
