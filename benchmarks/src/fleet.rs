//! The benchmark's readings and monitors, and their crossings by plain arithmetic.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use isoline_connector::{CancellationToken, Cluster, Purpose, Sender};
use isoline_integration_tests::Broker;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_avro_fast::ser::SerializerConfig;

pub const PARTITIONS: i32 = 8;
/// In seconds, as are all times here that are not named otherwise.
pub const LATENESS: i64 = 5;
const WINDOW: usize = 60;

/// Each one's name, expression and threshold.
pub const MONITORS: [(&str, &str, f64); 3] = [
    ("mean", "mean(temperature)", 20.0),
    ("stddev", "stddev(temperature)", 1.5),
    ("correlation", "correlation(temperature, load)", 0.4),
];

const SCHEMA: &str = r#"{"type": "record", "name": "Reading", "fields": [
    {"name": "node", "type": "string"}, {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "temperature", "type": "double"}, {"name": "load", "type": "double"}]}"#;

/// Every node reports once a second.
#[derive(Clone, Copy)]
pub struct Fleet {
    pub nodes: usize,
    pub seconds: i64,
    pub start: i64,
}

pub struct Reading {
    pub node: usize,
    pub time_ms: i64,
    pub temperature: f64,
    pub load: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Avro,
}

/// A monitor's name, its new state, and the second.
pub type Crossing = (String, String, i64);

impl Fleet {
    /// It ends just before now, so that retention leaves it alone.
    pub fn new(nodes: usize, seconds: i64) -> Fleet {
        Fleet { nodes, seconds, start: jiff::Timestamp::now().as_second() - seconds - 60 }
    }

    /// In order of time. The mean, the spread and the coupling to load each swing with a period of their own, and
    /// the mean crosses its threshold just before the end.
    pub fn second(self, second: i64) -> impl Iterator<Item = Reading> {
        let wave = |period: f64, shift: f64| (TAU * (second as f64 + shift) / period).sin();
        let level = 20.0 + 3.0 * wave(300.0, 40.0 - self.seconds as f64);
        let (spread, coupling) = (1.0 + 0.6 * wave(420.0, 70.0), 2.0 + 2.0 * wave(510.0, 160.0));
        let mut random = Pcg64Mcg::seed_from_u64(second as u64);
        (0..self.nodes).map(move |node| {
            let place = (node as f64 + 0.5) / self.nodes as f64;
            let load = f64::from(random.random_range(0..=1000)) / 1000.0;
            let temperature =
                level + spread * 4.0 * (place - 0.5) + coupling * (load - 0.5) + random.random_range(-0.5..0.5);
            let time_ms = 1000 * (self.start + second) + 1 + (999.0 * place) as i64;
            Reading { node, time_ms, temperature: (100.0 * temperature).round() / 100.0, load }
        })
    }

    pub fn readings(self) -> impl Iterator<Item = Reading> {
        (0..self.seconds).flat_map(move |second| self.second(second))
    }

    pub fn fill(self, broker: &Broker, topic: &str, format: Format) {
        broker.create_topic(topic, PARTITIONS);
        // These are the defaults of Kafka's Java producer.
        let like_java = vec![("compression.type".into(), "none".into()), ("batch.size".into(), "16384".into())];
        let sender = Sender::new(&Cluster::new(&broker.address(), like_java, "fill").unwrap(), Purpose::Bulk).unwrap();
        let schema = SCHEMA.parse().unwrap();
        let mut avro = SerializerConfig::new(&schema);
        for Reading { node, time_ms, temperature, load } in self.readings() {
            let node = name(node);
            let value = match format {
                Format::Json => {
                    format!(r#"{{"node":"{node}","time":{time_ms},"temperature":{temperature},"load":{load}}}"#).into()
                }
                Format::Avro => {
                    let record =
                        serde_json::json!({ "node": node, "time": time_ms, "temperature": temperature, "load": load });
                    serde_avro_fast::to_datum_vec(&record, &mut avro).unwrap()
                }
            };
            sender.send(topic, None, Some(node.as_bytes()), Some(&value)).unwrap();
        }
        sender.flush(&CancellationToken::new()).unwrap();
    }

    /// The last tick that the readings themselves close.
    pub fn horizon(self) -> i64 {
        self.start + self.seconds - LATENESS - 2
    }

    /// Those of the first `count` monitors, up to the horizon.
    pub fn crossings(self, count: usize) -> BTreeSet<Crossing> {
        let add = |mut sums: [f64; 5], terms: [f64; 5]| {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            sums
        };
        let terms = |Reading { temperature: x, load: y, .. }| [x, y, x * x, y * y, x * y];
        let by_second: Vec<_> =
            (0..self.seconds).map(|second| self.second(second).map(terms).fold([0.0; 5], add)).collect();
        let (mut crossings, mut firing) = (BTreeSet::new(), vec![false; count]);
        for tick in 1..=(self.horizon() - self.start) as usize {
            // Every node has equally many readings, so the mean of their means is that of all.
            let window = &by_second[tick.saturating_sub(WINDOW)..tick];
            let [x, y, xx, yy, xy] =
                window.iter().copied().fold([0.0; 5], add).map(|sum| sum / (window.len() * self.nodes) as f64);
            let values = [x, (xx - x * x).sqrt(), (xy - x * y) / ((xx - x * x) * (yy - y * y)).sqrt()];
            for (index, (name, _, threshold)) in monitors(count).enumerate() {
                if (values[index % 3] > threshold) != firing[index] {
                    firing[index] = !firing[index];
                    crossings.insert((
                        name,
                        if firing[index] { "firing" } else { "resolved" }.into(),
                        self.start + tick as i64,
                    ));
                }
            }
        }
        crossings
    }
}

pub fn name(node: usize) -> String {
    format!("node-{node:07}")
}

/// After the first three come the same expressions with lower thresholds, which they also cross.
fn monitors(count: usize) -> impl Iterator<Item = (String, &'static str, f64)> {
    (0..count).map(|index| {
        let ((name, expression, threshold), round) = (MONITORS[index % 3], index / 3);
        (
            if round == 0 { name.into() } else { format!("{name}-{round}") },
            expression,
            threshold * (1.0 - 0.003 * round as f64),
        )
    })
}

pub fn monitor_file(topic: &str, format: Format, count: usize) -> String {
    let mut text = format!("[source]\ntopic = '{topic}'\nnode = 'node'\ntime = 'time'\ntime_format = 'unix_ms'\n");
    if format == Format::Avro {
        text += &format!("format = 'avro'\nframing = 'bare'\nschema_text = '''{SCHEMA}'''\n");
    }
    for (name, expression, threshold) in monitors(count) {
        text += &format!(
            "[[monitor]]\nname = '{name}'\nwhen = '{expression} > {threshold}'\nwindow = '1m'\nevery = '1s'\n"
        );
    }
    text
}
