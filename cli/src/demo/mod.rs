//! `isoline demo`: the real worker and coordinator in one process, on librdkafka's in-process broker.

mod feeder;
mod fleet;
mod observer;

use std::path::PathBuf;
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, bail, ensure};
use indicatif::HumanCount;
use isoline_connector::{Cluster, Task, Topic, Worker, wall_clock};
use isoline_coordinator::admin::{Changes, first_definition, first_pattern_definition};
use isoline_language::{Nanos, SECOND};
use isoline_schemas::Status;
use rdkafka::mocking::MockCluster;
use tracing::level_filters::LevelFilter;

use crate::cluster::{read_records, start_logging};
use crate::monitor_file::LoadedFile;
use crate::progress;
use crate::terminal::{counted, note};
use feeder::Feeder;
use fleet::Fleet;
use observer::Observer;

const EXAMPLES: &str = "\
Examples:
  isoline demo
  isoline demo examples/fleet.toml examples/fleet.csv";

const PARTITIONS_MAX: usize = 8;

/// 2026-01-05T08:00:00Z. A fixed past gives the same events on every run.
const FLEET_START: Nanos = 1_767_600_000 * SECOND;

/// The two hours take twelve seconds. Much faster, and the coordinator would be working off a backlog, which costs
/// messages that a live fleet does not.
const FLEET_SPEED: Nanos = 600;

const CLIENT_PROPERTIES: [(&str, &str); 3] = [
    // This broker sits out an empty fetch even when a record arrives meanwhile.
    ("fetch.wait.max.ms", "2"),
    // It delays a classic group's first member by three seconds.
    ("group.protocol", "consumer"),
    // The feeder makes its own batches.
    ("linger.ms", "1"),
];

/// Run the whole system on an embedded broker, over a simulated fleet or over files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Demo {
    /// A monitor file [default: two monitors on a simulated data hall]
    #[arg(requires = "data")]
    monitors: Option<PathBuf>,

    /// Delimited text or JSON Lines, plain or gzipped, in any order
    data: Vec<PathBuf>,
}

impl Demo {
    pub fn run(self) -> anyhow::Result<()> {
        start_logging(LevelFilter::WARN);
        let Some(monitors) = &self.monitors else {
            let file = LoadedFile::parse("the demo's monitors", fleet::MONITORS)?;
            let mut fleet = Fleet::new(1, FLEET_START, SECOND);
            note(format_args!(
                "Simulating two hours in a hall of {} racks. A stuck damper will send one aisle's cold air to the \
                 other,\nwhile the mean temperature stays put and no rack reads anything unusual.\n",
                fleet::RACKS
            ));
            return replay(&file, fleet::RACKS, fleet.len() as u64, Some(FLEET_SPEED), |feeder| {
                let Some(reading) = fleet.next() else { return Ok(false) };
                feeder.send(reading.time, &reading.node, reading.json.as_bytes()).map(|()| true)
            });
        };
        let file = LoadedFile::load(monitors)?;
        let mut records = read_records(&file, &self.data)?;
        replay(&file, records.summary().nodes.unwrap_or(usize::MAX), records.total(), None, |feeder| {
            let Some(record) = records.next_record()? else { return Ok(false) };
            feeder.send(record.time, record.node, record.value).map(|()| true)
        })
    }
}

/// `send_next` gives the feeder one reading, in time order, and returns false when there is none left.
fn replay(
    file: &LoadedFile,
    nodes: usize,
    readings: u64,
    speed: Option<Nanos>,
    mut send_next: impl FnMut(&mut Feeder) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    // A site with fewer than two nodes has to wait seconds for the others' time.
    let partitions = (nodes / 2).clamp(1, PARTITIONS_MAX);
    let broker = MockCluster::new(1).context("cannot start the embedded broker")?;
    let properties = CLIENT_PROPERTIES.map(|(key, value)| (key.into(), value.into()));
    let cluster = Cluster::new(&broker.bootstrap_servers(), properties.into(), "isoline-demo")?;
    let own_topics = Topic::ALL.map(|topic| (cluster.topic(topic), 1));
    for (name, partitions) in iter::once((file.source()?.topic.clone(), partitions as i32)).chain(own_topics) {
        broker.create_topic(&name, partitions, 1).with_context(|| format!("cannot create the topic `{name}`"))?;
    }
    let now = wall_clock();
    let mut changes = Changes::default();
    file.monitors.iter().for_each(|monitor| changes.define(&first_definition(monitor, now, None)));
    // A `ttl` runs by the wall clock, which says nothing about a replay.
    file.patterns.iter().for_each(|pattern| changes.define(&first_pattern_definition(pattern, None, now, None)));
    changes.commit(&cluster)?;

    let mut observer = Observer::new(&cluster, &file.monitors)?;
    let worker = Worker::new(cluster.clone());
    let mut roles = [
        Task::spawn("worker", {
            let worker = worker.clone();
            move |stop| worker.run(stop)
        }),
        Task::spawn("standby", {
            let cluster = cluster.clone();
            move |stop| isoline_coordinator::run(&cluster, isoline_connector::EventFormat::Json, stop)
        }),
    ];
    let mut attend = |observer: &mut Observer| {
        roles.iter_mut().try_for_each(Task::check)?;
        observer.catch_up()?;
        thread::park_timeout(Duration::from_millis(2));
        anyhow::Ok(())
    };

    let bar = progress::count("feeding", Some(readings));
    let mut feeder = Feeder::new(&cluster, &worker, &file.source()?.topic, partitions, speed)?;
    let mut has_more = true;
    while has_more || !feeder.is_all_read() {
        if has_more && feeder.has_room() {
            while has_more && !feeder.is_batch_full() {
                has_more = send_next(&mut feeder)?;
            }
            feeder.end_batch()?;
            bar.set_position(feeder.sent());
        }
        attend(&mut observer)?;
    }
    drop(bar);

    let Some(last_reading) = feeder.newest() else { bail!("the data has no readings") };
    observer.end_at(last_reading);
    worker.end_input(last_reading);
    while !observer.has_seen_the_end() {
        attend(&mut observer)?;
    }
    let (events, status) = observer.finish()?;
    roles.iter().for_each(Task::request_stop);
    summarise(readings, partitions, events, &status)
}

fn summarise(readings: u64, partitions: usize, events: u64, status: &Status) -> anyhow::Result<()> {
    let messages: i64 = status.monitors.iter().map(|monitor| monitor.messages).sum();
    let baseline: i64 = status.monitors.iter().map(|monitor| monitor.baseline).sum();
    let (readings, partitions) = (counted(readings, "reading"), counted(partitions as u64, "partition"));
    note(format_args!("\n{readings} on {partitions} gave {}.", counted(events, "event")));
    note(format_args!(
        "That took {}: {:.1}% of the {} that one summary per partition per tick would take.",
        counted(messages as u64, "message"),
        100.0 * messages as f64 / baseline.max(1) as f64,
        HumanCount(baseline as u64)
    ));
    let lost: i64 =
        status.sites.iter().map(|site| site.counts.late + site.counts.rejected + site.counts.over_cap).sum();
    ensure!(lost == 0, "{} late, rejected or past a cap, so the events may be wrong", counted(lost as u64, "reading"));
    let capped = status.patterns.iter().find(|pattern| pattern.over_cap > 0);
    capped
        .map_or(Ok(()), |pattern| bail!("the pattern `{}` reached a cap, so occurrences may be missing", pattern.name))
}
