//! What a backtest says about itself, beside its events.

use std::io::{self, Write};

use indicatif::HumanCount;
use isoline_engine::Stats;
use isoline_readings::Summary;
use serde::Serialize;

use crate::data_files::print_warnings;
use crate::terminal::{counted, note};

#[derive(Serialize)]
struct StatsFile<'a> {
    rejected: u64,
    non_numeric: u64,
    /// Always 0, since a backtest sorts its input.
    late: u64,
    #[serde(flatten)]
    engine: &'a Stats,
}

pub fn write_json(mut out: impl Write, input: &Summary, engine: &Stats) -> io::Result<()> {
    let non_numeric = input.non_numbers.iter().map(|field| field.count).sum();
    let stats = StatsFile { rejected: input.rejected(), non_numeric, late: 0, engine };
    writeln!(out, "{}", serde_json::to_string(&stats)?)
}

pub fn print(input: &Summary, stats: &Stats, events: u64, has_traffic: bool) {
    print_warnings(input);
    if stats.undefined > 0 {
        let readings = counted(stats.undefined, "reading");
        note(format_args!(
            "warning: an aggregate left out {readings} for which its argument was not finite or the weight negative"
        ));
    }
    if stats.over_cap > 0 {
        let readings = counted(stats.over_cap, "reading");
        note(format_args!(
            "warning: left out {readings} whose group was past the cap on groups; events may be missing"
        ));
    }
    note(format_args!("{} gave {}.", counted(stats.readings, "reading"), counted(events, "event")));
    if has_traffic && !stats.monitors.is_empty() {
        note("Messages, against a baseline of one summary per site per tick:");
        traffic(stats).iter().for_each(note);
    }
}

fn traffic(stats: &Stats) -> Vec<String> {
    let rows: Vec<_> = (stats.monitors.iter())
        .map(|(name, monitor)| {
            let share = match monitor.baseline {
                0 => String::new(),
                baseline => format!("  ({:.1}%)", 100.0 * monitor.messages as f64 / baseline as f64),
            };
            [name.clone(), HumanCount(monitor.messages).to_string(), HumanCount(monitor.baseline).to_string(), share]
        })
        .collect();
    let [names, counts, baselines] =
        [0, 1, 2].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.iter()
        .map(|[name, count, baseline, share]| {
            format!("  {name:<names$}  {count:>counts$} of {baseline:>baselines$}{share}")
        })
        .collect()
}
