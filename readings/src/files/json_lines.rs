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
        let text = line.trim();
        if text.is_empty() {
            continue;
        }
        let (mut result, mut has_row, known_keys) = (Ok(()), false, job.names.cache_bytes());
        reader.for_each_row(text, &mut job.names, &mut job.row, |row| {
            has_row = true;
            let rejection = match row {
                Ok(_) if result.is_err() => None,
                Ok((row, parts)) => {
                    let write = |changes: &[Rewritten], bytes: &mut Vec<u8>| write_record(text, parts, changes, bytes);
                    job.intake.take(row, lines.number(), write).unwrap_or_else(|error| {
                        result = Err(error);
                        None
                    })
                }
                Err(rejection) => Some(rejection),
            };
            if let Some(rejection) = rejection {
                job.intake.reject(lines.number(), rejection);
            }
        });
        result?;
        // Listing is slow, so past the first lines it waits for a key that is new.
        if job.names.cache_bytes() != known_keys && !job.intake.found.is_full() {
            job.intake.found.extend(reader.field_names(text));
        }
        job.intake.summary.lines_without_rows += u64::from(!has_row && job.source.rows.is_some());
    }

    job.finish_records(found)
}

fn write_record(line: &str, parts: json::Parts, changes: &[Rewritten], bytes: &mut Vec<u8>) {
    let mut changes: Vec<_> = changes.iter().collect();
    changes.sort_by_key(|change| change.origin.start);
    for mut part in parts {
        let whole = part.clone();
        for Rewritten { origin, text } in changes.iter().filter(|change| whole.contains(&change.origin.start)) {
            bytes.extend_from_slice(&line.as_bytes()[part.start..origin.start]);
            json::write_string(text, bytes);
            part.start = origin.end;
        }
        bytes.extend_from_slice(&line.as_bytes()[part]);
    }
}
