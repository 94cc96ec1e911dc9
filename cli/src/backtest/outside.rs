//! The file of outside events that `--events` names.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, bail};
use isoline_language::{Pattern, origin_of};
use isoline_readings::{OUTSIDE_EVENT_BYTES_MAX, parse_outside_event};
use isoline_schemas::OutsideEvent;

use crate::monitor_file::LoadedFile;
use crate::terminal::{counted, warn};

const NAMES_LISTED_MAX: usize = 10;

/// One bad line fails the run, since one missing event can change every occurrence after it.
pub fn read(path: &Path, file: &LoadedFile) -> anyhow::Result<Vec<OutsideEvent>> {
    let (name, input): (String, io::Result<Box<dyn Read>>) = if path == Path::new("-") {
        ("standard input".into(), Ok(Box::new(io::stdin())))
    } else {
        (path.display().to_string(), File::open(path).map(|it| Box::new(it) as _))
    };
    let cannot_read = || format!("cannot read the outside events in {name}");
    let mut input = BufReader::new(input.with_context(cannot_read)?);
    let (taken, mut events, mut line) = (file.names(), Vec::new(), Vec::new());
    for number in 1u64.. {
        line.clear();
        let mut limited = input.by_ref().take(OUTSIDE_EVENT_BYTES_MAX as u64 + 1);
        if limited.read_until(b'\n', &mut line).with_context(cannot_read)? == 0 {
            break;
        }
        if line.len() <= OUTSIDE_EVENT_BYTES_MAX && line.trim_ascii().is_empty() {
            continue;
        }
        let event = match parse_outside_event(line.strip_suffix(b"\n").unwrap_or(&line), None) {
            Ok(event) => event,
            Err(rejection) => bail!("{name}, line {number}: {}", rejection.detail),
        };
        let origin = origin_of(&event.event);
        if taken.contains(origin) {
            bail!("{name}, line {number}: `{origin}` is defined in {}, so it cannot come from outside", file.name());
        }
        events.push(event);
    }
    Ok(events)
}

/// A name that is on one side only is most likely misspelt.
pub fn warn_of_unmatched_names(events: &[OutsideEvent], file: &LoadedFile) {
    let defined = file.names();
    let awaited: BTreeSet<&str> =
        file.patterns.iter().flat_map(Pattern::origins).filter(|name| !defined.contains(name)).collect();
    let given = || events.iter().map(|event| origin_of(&event.event));
    let names: BTreeSet<&str> = given().collect();
    if !awaited.is_subset(&names) {
        let absent = listed(awaited.difference(&names));
        warn(format_args!("patterns name {absent}, which neither {} nor --events has", file.name()));
    }
    let unused = given().filter(|name| !awaited.contains(name)).count() as u64;
    if unused > 0 {
        let (names, events) = (listed(names.difference(&awaited)), counted(unused, "outside event"));
        warn(format_args!("no pattern names {names} ({events})"));
    }
}

fn listed<'a>(mut names: impl Iterator<Item = &'a &'a str>) -> String {
    let first: Vec<_> = names.by_ref().take(NAMES_LISTED_MAX).map(|name| format!("`{name}`")).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
