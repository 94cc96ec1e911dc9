//! Reads a time by a strftime pattern.

use isoline_language::SECOND;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil};

use super::zone::Clock;
use crate::problem::{SourceError, excerpt};

/// jiff writes `%Z` but does not read it, so the pattern is cut there.
pub(super) struct Pattern {
    text: String,
    /// The pattern up to `%Z`, and the whole of it without that.
    around_zone: Option<(String, String)>,
}

impl Pattern {
    /// A pattern that cannot read what it writes would reject every row.
    pub fn new(text: &str) -> Result<Self, SourceError> {
        let around_zone = text.split_once("%Z").map(|(before, after)| (before.to_owned(), format!("{before}{after}")));
        let readable = around_zone.as_ref().map_or(text, |(_, without)| without);
        let round_trip = || {
            let sample = civil::datetime(2024, 11, 25, 10, 30, 45, 123_000_000).to_zoned(TimeZone::UTC)?;
            clock(&strtime::parse(readable, strtime::format(readable, &sample)?)?)
        };
        round_trip().map_err(|error| SourceError {
            key: "time_format",
            problem: format!(
                "must be unix, unix_ms, unix_us, unix_ns or a pattern with a whole date, such as \"%d/%m/%Y %H:%M:%S\" ({error})"
            ),
        })?;
        Ok(Self { text: text.to_owned(), around_zone })
    }

    pub fn has_zone(&self) -> bool {
        self.around_zone.is_some()
    }

    /// The time, and the word for its zone if it has one. Without `%Z`, that may follow the time after a space.
    pub fn read<'a>(&self, text: &'a str) -> Option<(Clock, Option<&'a str>)> {
        let Some((before, without)) = &self.around_zone else {
            let (parts, length) = BrokenDownTime::parse_prefix(&self.text, text).ok()?;
            let (clock, rest) = (clock(&parts).ok()?, text.get(length..)?);
            let zone = rest.strip_prefix(' ').filter(|_| clock.offset.is_none());
            return (rest.is_empty() || zone.is_some()).then_some((clock, zone));
        };
        let (start, rest) = text.split_at_checked(BrokenDownTime::parse_prefix(before, text).ok()?.1)?;
        let end = if rest.starts_with(['+', '-']) {
            rest.trim_start_matches(|next: char| next.is_ascii_digit() || "+-:".contains(next))
        } else {
            rest.trim_start_matches(|next: char| next.is_ascii_alphabetic())
        };
        let zone = Some(&rest[..rest.len() - end.len()]).filter(|zone| !zone.is_empty())?;
        Some((clock(&strtime::parse(without, [start, end].concat()).ok()?).ok()?, Some(zone)))
    }

    pub fn mismatch(&self) -> String {
        format!("not a time in the `time_format` \"{}\"", excerpt(&self.text))
    }
}

fn clock(parts: &BrokenDownTime) -> Result<Clock, jiff::Error> {
    let (time, offset): (Timestamp, _) = if parts.timestamp().is_some() || parts.offset().is_some() {
        (parts.to_timestamp()?, Some(0))
    } else if parts.iana_time_zone().is_some() {
        (parts.to_zoned()?.timestamp(), Some(0))
    } else {
        (Offset::UTC.to_timestamp(parts.to_datetime()?)?, None)
    };
    let (seconds, nanosecond) = (time.as_second(), i64::from(time.subsec_nanosecond()));
    // A time before 1970 has a negative fraction, and its zone is that of the second before.
    let borrow = i64::from(nanosecond < 0);
    Ok(Clock {
        seconds: seconds - borrow,
        nanosecond: nanosecond + borrow * SECOND.0,
        offset,
        has_time_of_day: parts.hour().is_some(),
    })
}
