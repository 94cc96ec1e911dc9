//! A made-up fleet whose monitors fire and resolve every few minutes, so that any fault strikes near a crossing.

use std::f64::consts::TAU;
use std::fmt::Write;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

const NODES: i64 = 24;
const RACKS: i64 = 4;
const REPORT_INTERVAL_SECONDS: i64 = 20;
const DURATION_SECONDS: i64 = 12 * 3600;
/// 2021-03-01T00:00:00Z
const START_SECOND: i64 = 1_614_556_800;

/// One monitor for each kind of state that a crash could lose.
pub const MONITORS: &str = "
[source]
topic = 'generated'
node = 'node'
time = 'time'

[[monitor]]
name = 'hot'
when = 'mean(temperature) > 24'
resolve_when = 'mean(temperature) < 22'
window = '5m'
every = '1m'

[[monitor]]
name = 'uneven'
when = 'variance(temperature) > 9'
window = '3m'
every = '1m'

[[monitor]]
name = 'rack-hot'
when = 'mean(temperature) > 25'
group_by = 'rack'
window = '2m'
every = '1m'
for = '3m'

[[monitor]]
name = 'node-failing'
when = 'sum(errors) > 4'
group_by = '$node'
window = '10m'
every = '1m'
for = '2m'

[[pattern]]
name = 'spreading'
when = 'rack-hot then hot'
within = '1h'

[[pattern]]
name = 'passed'
when = 'spreading then hot.resolved'
context = 'chronicle'
within = '2h'
";

/// As CSV. The whole hall warms and cools every 40 minutes, and each rack also has a slower swing of its own.
pub fn readings(seed: u64) -> String {
    let mut dice = Pcg64::seed_from_u64(seed);
    let mut text = String::from("time,node,rack,temperature,errors\n");
    for round in (0..DURATION_SECONDS).step_by(REPORT_INTERVAL_SECONDS as usize) {
        for node in 0..NODES {
            let (second, rack) = (round + node % REPORT_INTERVAL_SECONDS, node % RACKS);
            let swing = |minutes: i64| (TAU * second as f64 / (60 * minutes) as f64).sin();
            let temperature = 22.0 + 5.0 * swing(40) + 4.0 * swing(50 + 13 * rack) + dice.random_range(-1.0..1.0);
            let errors = u8::from(dice.random_bool(0.07));
            let time = jiff::Timestamp::from_second(START_SECOND + second).unwrap();
            writeln!(text, "{time},node-{node},rack-{rack},{temperature:.3},{errors}").unwrap();
        }
    }
    text
}
