//! Reads a file of InfluxDB's line protocol.

use super::intake::FoundNames;
use super::lines::Lines;
use super::load::Job;
use super::outcome::FileError;
use crate::influx;
use crate::problem::{Reason, Rejection};

/// Whether more than half the lines, but for comments and blank ones, are line protocol.
pub(super) fn recognises(sample: &[String]) -> bool {
    let lines = || sample.iter().map(|line| line.trim()).filter(|line| !line.is_empty() && !line.starts_with('#'));
    2 * lines().filter(|line| !influx::field_names(line).is_empty()).count() > lines().count()
}

pub(super) fn read(lines: &mut Lines<'_>, job: &mut Job<'_, '_>) -> Result<(), FileError> {
    let (mut line, reader) = (String::new(), influx::Reader::new(job.source, job.intake.fields));
    let mut found = FoundNames::default();
    while !job.needs_rereading() && lines.read(&mut line)? {
        let (mut outcome, known_keys) = (Ok(None), job.names.cache_bytes());
        reader.for_each_row(&line, &mut job.names, &mut job.row, |row| {
            outcome = match row {
                Ok(row) if job.source.time.is_empty() && row.line_time().is_none() => {
                    Ok(Some(Rejection::new(Reason::NoTime, "the line has no timestamp")))
                }
                Ok(row) => job.intake.take(row, lines.number(), |_, bytes| bytes.extend_from_slice(line.as_bytes())),
                Err(rejection) => Ok(Some(rejection)),
            };
        });
        if let Some(rejection) = outcome? {
            job.intake.reject(lines.number(), rejection);
        }
        if job.names.cache_bytes() != known_keys && !found.is_full() {
            found.extend(influx::field_names(&line));
        }
    }
    job.intake.found.extend(found.in_order.iter().cloned());
    job.finish_records(found)
}
