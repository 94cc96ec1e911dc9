//! Reads a file with a JSON record on each line.

use super::intake::{FoundNames, Rewritten};
use super::lines::Lines;
use super::load::Job;
use super::outcome::FileError;
use crate::json;

/// Whether at least half the lines that are not blank start as a JSON record does.
pub(super) fn recognises(sample: &[String]) -> bool {
    let lines = || sample.iter().map(|line| line.trim()).filter(|line| !line.is_empty());
    let starts_object = |line: &&str| {
        let object = line.strip_prefix('[').unwrap_or(line).trim_start().strip_prefix('{');
        object.is_some_and(|inside| inside.trim_start().starts_with(['"', '\'', '}']))
    };
    2 * lines().filter(starts_object).count() >= lines().count()
}

pub(super) fn read(lines: &mut Lines<'_>, sample: &[String], job: &mut Job<'_, '_>) -> Result<(), FileError> {
    let (mut line, mut reader) = (String::new(), json::Reader::new(job.source));
    let mut found = FoundNames::default();
    found.extend(sample.iter().flat_map(|line| reader.field_names(line)));
    job.intake.found.extend(found.in_order.iter().cloned());

    while !job.needs_rereading() && lines.read(&mut line)? {
        // Files that were joined end to end have a byte-order mark at each joint.
        let text = line.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        let (mut result, mut has_row, known_keys) = (Ok(()), false, job.names.cache_bytes());
        reader.for_each_row(text, &mut job.names, &mut job.row, |row| {
            has_row = true;
            match row {
                Ok(_) if result.is_err() => {}
                Ok((row, parts)) => {
                    result = job.intake.take(row, lines.number(), |date, bytes| write_record(text, parts, date, bytes));
                }
                Err(rejection) => job.intake.reject(lines.number(), rejection),
            }
        });
        result?;
        // Listing is slow, so past the first lines it waits for a key that is new.
        if job.names.cache_bytes() != known_keys && !job.intake.found.is_full() {
            job.intake.found.extend(reader.field_names(text));
        }
        job.intake.summary.lines_without_rows += u64::from(!has_row && job.source.rows.is_some());
    }

    let missing = job.node_and_time_among(job.row.never_filled());
    if job.intake.has_usable_row() || missing.is_empty() || found.in_order.is_empty() {
        Ok(())
    } else {
        Err(job.intake.lacks_node_or_time(missing, found.in_order))
    }
}

fn write_record(line: &str, parts: json::Parts, date: Option<&Rewritten>, bytes: &mut Vec<u8>) {
    for mut part in parts {
        if let Some(Rewritten { origin, text }) = date.filter(|date| part.contains(&date.origin.start)) {
            bytes.extend_from_slice(&line.as_bytes()[part.start..origin.start]);
            json::write_string(text, bytes);
            part.start = origin.end;
        }
        bytes.extend_from_slice(&line.as_bytes()[part]);
    }
}
