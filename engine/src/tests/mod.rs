//! Tests that drive whole systems of sites and a coordinator.

mod arithmetic;
mod clocks;
mod generate;
mod golden;
mod live;
mod locations;
mod patterns;
mod properties;
mod recovery;
mod traffic;

use isoline_language::{Fields, Monitor, MonitorFile, Nanos, Reading, SECOND};
use isoline_schemas::Event;

use crate::internal::{Backtest, Mode, Placement, Stats};

const HOT: &str = "when = 'mean(v) > 10'\nwindow = '30s'";

/// A reading, or with no fields a tombstone.
#[derive(Clone, Debug)]
struct Row {
    time: Nanos,
    node: String,
    fields: Vec<(&'static str, String)>,
}

fn row(second: f64, node: &str, v: f64) -> Row {
    Row { time: (second * SECOND as f64) as Nanos, node: node.to_owned(), fields: vec![("v", v.to_string())] }
}

impl Row {
    fn decode(&self, fields: &Fields) -> Reading {
        let mut reading = Reading::default();
        reading.reset(fields);
        (reading.time, reading.node) = (self.time, self.node.clone());
        for (slot, field) in fields.as_slice().iter().enumerate() {
            if let Some((_, text)) = self.fields.iter().find(|(name, _)| field.path == [*name]) {
                reading.set_text(slot, text);
                text.parse().into_iter().for_each(|number| reading.set_number(slot, number));
            }
        }
        reading
    }
}

/// Monitors from the keys of each, named `m0`, `m1` and so on.
fn monitors(keys: &[&str]) -> Vec<Monitor> {
    let tables = keys.iter().enumerate().map(|(index, keys)| format!("[[monitor]]\nname = 'm{index}'\n{keys}\n"));
    let text = format!("[source]\ntopic = 'readings'\n{}", tables.collect::<String>());
    MonitorFile::parse(&text).unwrap_or_else(|errors| panic!("{}", errors.render("generated"))).monitors
}

fn backtest(monitors: &[Monitor], rows: &[Row], mode: Mode, partitions: usize) -> (Vec<Event>, Stats) {
    let mut backtest = Backtest::new(monitors.to_vec(), mode, Placement::Partitions(partitions));
    let mut events = Vec::new();
    for row in rows {
        if row.fields.is_empty() {
            backtest.delete(&row.node, row.time);
        } else {
            backtest.push(&row.decode(backtest.fields()));
        }
        events.extend(backtest.take_events());
    }
    backtest.finish();
    events.extend(backtest.take_events());
    (events, backtest.stats())
}

/// `SEED=41` replays one run, and `SEEDS=100000` asks for more than the quick sample.
pub fn seeds(sample: u64) -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text: String| text.parse::<u64>().expect("a whole number"));
    let first = number("SEED");
    first.unwrap_or(0)..first.unwrap_or(0) + number("SEEDS").unwrap_or(if first.is_some() { 1 } else { sample })
}
