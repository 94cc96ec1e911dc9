//! `isoline retire`

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::bail;
use isoline_connector::{CancellationToken, Cluster, Definitions, wall_clock};
use isoline_control::admin::{Changes, Sample, is_spread, monitors_in, require_monitor, timestamp};
use isoline_language::{Fields, Monitor, Nanos, Source};
use isoline_readings::Decoder;
use isoline_schemas::Retirement;

use super::Connection;
use super::connection::not_yet_installed;
use super::errors::refusal;
use crate::failure::Misuse;
use crate::terminal::printable;

const EXAMPLES: &str = "\
Examples:
  isoline retire sensor-17 --brokers kafka:9092
  isoline retire sensor-17 --monitor spread --brokers kafka:9092";

/// Drop a node's readings so far; it rejoins with its next reading
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Retire {
    /// The node's name, as its readings give it
    node: String,

    /// Drop them from this monitor only [default: all monitors]
    #[arg(long, value_name = "NAME")]
    monitor: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

impl Retire {
    pub fn run(self) -> anyhow::Result<()> {
        let node = self.node.trim();
        if node.is_empty() {
            bail!(Misuse::Call("the node's name is empty".into()));
        }
        let cluster = self.connection.cluster()?;
        let stored = Definitions::load(&cluster, &CancellationToken::new()).map_err(not_yet_installed)?;
        self.monitor.iter().try_for_each(|name| require_monitor(&stored, name)).map_err(refusal)?;
        let is_meant = |name: &str| self.monitor.as_deref().is_none_or(|meant| meant == name);
        if let Some((name, why)) = stored.unreadable_definitions().find(|(name, _)| is_meant(name)) {
            bail!("nothing was retired, because the definition of `{name}` cannot be read: {why}");
        }
        let times = newest_times(&cluster, monitors_in(&stored).filter(|monitor| is_meant(&monitor.name)))?;
        if times.is_empty() {
            bail!("there are no monitors to retire a node from");
        }

        let (mut changes, mut report) = (Changes::default(), String::new());
        for (topic, time) in times {
            let mut retirement =
                Retirement { topic: topic.into(), node: node.into(), time, monitor: self.monitor.clone() };
            let key = retirement.key();
            if let Some((_, why)) = stored.unreadable_retirements().find(|(other, _)| *other == key) {
                bail!("nothing was retired, because the node's last retirement cannot be read: {why}");
            }
            // It replaces the earlier one, so it must not bring readings back.
            retirement.time =
                stored.retirements().filter(|it| it.key() == key).fold(time, |time, it| time.max(it.time));
            changes.retire(&retirement);
            let scope = self.monitor.as_ref().map_or(format!("all monitors of `{topic}`"), |name| format!("`{name}`"));
            report += &printable(&format!("{node}: retired from {scope}, up to {}", timestamp(retirement.time)));
            report.push('\n');
        }
        changes.commit(&cluster)?;
        Ok(io::stdout().write_all(report.as_bytes())?)
    }
}

/// How far each topic's readings have come. In a replay, the wall clock would also drop those still to be sent,
/// but it is all there is to go by for readings at other locations.
fn newest_times<'a>(
    cluster: &Cluster,
    monitors: impl Iterator<Item = &'a Monitor>,
) -> anyhow::Result<BTreeMap<&'a str, Nanos>> {
    let mut sampled: Vec<&Source> = Vec::new();
    let mut newest: BTreeMap<&str, Option<Nanos>> = BTreeMap::new();
    for monitor in monitors {
        let source: &Source = &monitor.source;
        if is_spread(&monitor.locations) {
            newest.insert(&source.topic, Some(wall_clock()));
        } else if !sampled.contains(&source) {
            sampled.push(source);
            let decoder = Decoder::new(source, &Fields::default())?;
            let sample = Sample::read(cluster, &source.topic, decoder).map_err(refusal)?;
            let time = newest.entry(&source.topic).or_default();
            *time = sample.newest.max(*time);
        }
    }
    let now = wall_clock();
    Ok(newest.into_iter().map(|(topic, time)| (topic, time.map_or(now, |time| time.min(now)))).collect())
}
