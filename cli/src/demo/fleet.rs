//! A simulated data hall. Each rack reports its load and the temperature of its air, which follows the load.
//!
//! For a while a stuck damper sends one aisle's cold air to the other. The mean temperature stays where it was, and
//! every rack reads what a healthy one might. Only the spread and the link to the load give the fault away.

use std::f64::consts::TAU;

use isoline_language::{Nanos, SECOND};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

pub const MONITORS: &str = include_str!("fleet.toml");
pub const RACKS: usize = 32;
pub const DURATION: Nanos = MINUTE.times(120);

const MINUTE: Nanos = SECOND.times(60);
const SET_POINT: f64 = 22.0;
const MEAN_LOAD: f64 = 55.0;

/// Gives its readings in time order, for [`DURATION`].
pub struct Fleet {
    racks: Vec<Rack>,
    noise: Pcg64,
    start: Nanos,
    period: Nanos,
    sent: usize,
    total: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FleetReading {
    pub time: Nanos,
    pub node: String,
    pub json: String,
}

struct Rack {
    usual_load: f64,
    load_cycle_minutes: f64,
    load_phase: f64,
    /// What its place in the hall adds to its temperature.
    draught: f64,
}

impl Fleet {
    /// Each rack reports once a `period`.
    pub fn new(seed: u64, start: Nanos, period: Nanos) -> Self {
        let mut noise = Pcg64::seed_from_u64(seed);
        let racks = (0..RACKS).map(|index| Rack::new(index, &mut noise)).collect();
        Self { racks, noise, start, period, sent: 0, total: (DURATION / period) as usize * RACKS }
    }

    /// The damper sticks again in each further [`DURATION`].
    pub fn endless(self) -> Self {
        Self { total: usize::MAX, ..self }
    }
}

impl Iterator for Fleet {
    type Item = FleetReading;

    fn next(&mut self) -> Option<FleetReading> {
        if self.sent == self.total {
            return None;
        }
        let index = self.sent % RACKS;
        // The racks take turns, on whole seconds.
        let elapsed = (self.sent as i64 * self.period / RACKS as i64 / SECOND + 1) * SECOND;
        self.sent += 1;

        let minute = elapsed.0 as f64 / MINUTE.0 as f64;
        let rack = &self.racks[index];
        let load = rack.load(minute);
        let healthy = 0.08 * (load - MEAN_LOAD) + rack.draught;
        let (aisle, offset) = if index.is_multiple_of(2) { ("east", 2.1) } else { ("west", -2.1) };
        let faulty = offset + 0.1 * healthy;
        let temperature = SET_POINT + healthy + fault(minute) * (faulty - healthy);

        let temperature = temperature + self.noise.random_range(-0.1..0.1);
        let load = load + self.noise.random_range(-2.0..2.0);
        let time = self.start + elapsed;
        let node = format!("rack-{:02}", index + 1);
        let stamp = jiff::Timestamp::from_nanosecond(time.into()).expect("every i64 of nanoseconds is in range");
        let json = format!(
            r#"{{"time":"{stamp}","rack":"{node}","aisle":"{aisle}","temperature":{temperature:.2},"load":{load:.0}}}"#
        );
        Some(FleetReading { time, node, json })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.total - self.sent;
        (left, Some(left))
    }
}

impl ExactSizeIterator for Fleet {}

impl Rack {
    fn new(index: usize, random: &mut Pcg64) -> Self {
        // Most racks are near the mean load, and a few are far from it. Both aisles have their share of each.
        let rank = 2.0 * index as f64 / (RACKS - 1) as f64 - 1.0;
        Self {
            usual_load: MEAN_LOAD + 12.0 * rank + 20.0 * rank.powi(5),
            load_cycle_minutes: random.random_range(40.0..90.0),
            load_phase: random.random_range(0.0..TAU),
            draught: random.random_range(-0.3..0.3),
        }
    }

    fn load(&self, minute: f64) -> f64 {
        self.usual_load + 3.0 * (TAU * minute / self.load_cycle_minutes + self.load_phase).sin()
    }
}

/// How far the damper is from where it should be, from 0 to 1.
fn fault(minute: f64) -> f64 {
    let minute = minute % (DURATION / MINUTE) as f64;
    let ramp = |from: f64| {
        let part = ((minute - from) / 8.0).clamp(0.0, 1.0);
        part * part * (3.0 - 2.0 * part)
    };
    ramp(25.0) - ramp(75.0)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::Value;

    use super::*;

    /// 2026-01-05T08:00:00Z
    const START: Nanos = SECOND.times(1_767_600_000);

    fn check_example(name: &str, expected: &str) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(name);
        if std::env::var_os("UPDATE_EXAMPLES").is_some() {
            std::fs::write(&path, expected).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == expected, "{name} is stale: run with UPDATE_EXAMPLES=1");
    }

    #[test]
    fn the_example_is_this_fleet() {
        let mut csv = String::from("time,rack,temperature,load\n");
        for reading in Fleet::new(1, START, MINUTE) {
            let row: Value = serde_json::from_str(&reading.json).unwrap();
            let time = row["time"].as_str().unwrap();
            csv += &format!("{time},{},{},{}\n", reading.node, row["temperature"], row["load"]);
        }
        check_example("fleet.csv", &csv);
        check_example("fleet.toml", MONITORS);
    }

    #[test]
    fn no_rack_leaves_the_range_of_the_healthy_hall() {
        let temperature = |reading: &FleetReading| {
            serde_json::from_str::<Value>(&reading.json).unwrap()["temperature"].as_f64().unwrap()
        };
        for seed in 0..20 {
            let fleet = Fleet::new(seed, Nanos::ZERO, MINUTE);
            assert_eq!(fleet.len(), 120 * RACKS);
            let readings: Vec<_> = fleet.collect();
            assert!(readings.is_sorted_by_key(|reading| reading.time));

            let (healthy, faulty): (Vec<_>, Vec<_>) =
                readings.iter().partition(|reading| fault(reading.time.seconds() / MINUTE.seconds()) < 0.2);
            let lowest = healthy.iter().copied().map(temperature).fold(f64::MAX, f64::min);
            let highest = healthy.iter().copied().map(temperature).fold(f64::MIN, f64::max);
            for reading in faulty {
                assert!((lowest - 0.1..highest + 0.1).contains(&temperature(reading)), "seed {seed}: {reading:?}");
            }
        }
    }
}
