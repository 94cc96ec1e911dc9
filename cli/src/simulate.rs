//! `isoline simulate`

use std::iter::Skip;
use std::thread;
use std::time::{Duration, Instant};

use isoline_connector::{CancellationToken, Probe, Purpose, Sender};
use isoline_language::{Nanos, SECOND};
use jiff::Timestamp;
use serde_json::Value;

use crate::cluster::Connection;
use crate::demo::fleet::{Fleet, RACKS};
use crate::terminal::{counted, note};

const EXAMPLES: &str = "\
Examples:
  isoline apply examples/live-fleet.toml --brokers kafka:9092
  isoline simulate racks --brokers kafka:9092
  isoline simulate racks --nodes 5000 --brokers kafka:9092";

/// Each second plays this much of the demo's story, so the whole of it takes two minutes.
const STEP: Nanos = SECOND.times(60);
/// The first time through, most of the calm before the fault is left out.
const FIRST_STEP: usize = 15;
const NODES_MAX: i64 = 100_000;

/// Send a simulated data hall's readings to a topic until interrupted; its cooling fails every two minutes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Simulate {
    /// The topic, which must exist
    topic: String,

    /// How many racks there are, each of which reports once a second
    #[arg(long, value_name = "N", default_value_t = RACKS as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(RACKS as i64..=NODES_MAX))]
    nodes: u32,

    /// What each rack's name has before its number. Fleets at different locations need different names
    #[arg(long, value_name = "TEXT", default_value = "rack-")]
    node_prefix: String,

    #[command(flatten)]
    connection: Connection,
}

impl Simulate {
    pub fn run(self) -> anyhow::Result<()> {
        let cluster = self.connection.cluster()?;
        Probe::new(&cluster)?.partitions(&self.topic)?;
        let sender = Sender::new(&cluster, Purpose::Bulk)?;
        note(format_args!("Sending {} a second to `{}`.", counted(self.nodes.into(), "reading"), self.topic));
        let mut halls = Halls::new(self.nodes as usize);
        let mut due = Instant::now();
        loop {
            for (rack, json) in halls.step(&self.node_prefix, Timestamp::now()) {
                sender.send(&self.topic, None, Some(rack.as_bytes()), Some(json.as_bytes()))?;
            }
            sender.flush(&CancellationToken::new())?;
            // Time that was lost is not made up in a burst.
            due = Instant::now().max(due + Duration::from_secs(1));
            thread::sleep(due.saturating_duration_since(Instant::now()));
        }
    }
}

/// As many of the demo's halls as hold the racks. They fail together, again and again.
struct Halls {
    racks: usize,
    halls: Vec<Skip<Fleet>>,
}

impl Halls {
    fn new(racks: usize) -> Halls {
        let hall = |seed| Fleet::new(seed, Nanos::ZERO, STEP).endless().skip(FIRST_STEP * RACKS);
        Halls { racks, halls: (1..=racks.div_ceil(RACKS) as u64).map(hall).collect() }
    }

    /// Each rack's name and its next reading.
    fn step(&mut self, prefix: &str, now: Timestamp) -> impl Iterator<Item = (String, String)> {
        let time = format!("{now:.3}");
        // Every hall moves on by a whole step, even if only some of its racks are wanted.
        let readings: Vec<_> = self.halls.iter_mut().flat_map(|hall| hall.take(RACKS)).collect();
        (1..=self.racks).zip(readings).map(move |(number, reading)| {
            let rack = format!("{prefix}{number:02}");
            let mut record: Value = serde_json::from_str(&reading.json).expect("the fleet writes JSON");
            record["time"] = time.as_str().into();
            record["rack"] = rack.as_str().into();
            (rack, record.to_string())
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_rack_reports_and_the_fault_comes_soon_and_recurs() {
        for racks in [RACKS, RACKS + 9, 3 * RACKS - 1] {
            let mut halls = Halls::new(racks);
            let is_uneven = |_| {
                let (names, records): (HashSet<_>, Vec<_>) = halls.step("r", Timestamp::UNIX_EPOCH).unzip();
                assert_eq!(names.len(), racks);
                assert!(names.contains("r01"));
                assert!(records.iter().step_by(2).all(|json| json.contains("east")), "a rack has changed its aisle");
                let temperature = |json: &String| serde_json::from_str::<Value>(json).unwrap()["temperature"].as_f64();
                let mean = |power| {
                    records.iter().map(|json| temperature(json).unwrap().powi(power)).sum::<f64>() / racks as f64
                };
                (mean(2) - mean(1).powi(2)).sqrt() > 1.6
            };
            let uneven: Vec<bool> = (0..360).map(is_uneven).collect();
            let onsets: Vec<usize> = (1..uneven.len()).filter(|&at| uneven[at] && !uneven[at - 1]).collect();
            assert!(onsets.len() == 3 && (10..20).contains(&onsets[0]), "{racks} racks: {onsets:?}");
        }
    }
}
