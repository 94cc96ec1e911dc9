//! `isoline apply`

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::bail;
use isoline_connector::{Cluster, Definitions, Purpose, Sender, Stop, Topic, load_state, wall_clock};
use isoline_language::{Monitor, Nanos, Start};
use isoline_schemas::{Definition, MonitorState, encode};

use super::Connection;
use super::sample::Sample;
use crate::monitor_file::LoadedFile;

const EXAMPLES: &str = "\
Examples:
  isoline apply monitors.toml --brokers kafka:9092
  isoline apply monitors.toml --brokers kafka:9092 --start earliest";

/// Add a file's monitors to a running system, or replace those of the same names
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Apply {
    /// The monitor file
    monitors: PathBuf,

    /// Where new monitors begin, whatever their `start` says. A changed one carries on from where it was
    #[arg(long)]
    start: Option<StartOption>,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StartOption {
    /// At the topic's newest reading, with windows filled from before it
    Latest,
    /// At the topic's oldest reading
    Earliest,
}

impl Apply {
    pub fn run(self) -> anyhow::Result<()> {
        let file = LoadedFile::load(&self.monitors)?;
        let cluster = self.connection.cluster()?;
        let sample = Sample::take(&cluster, &file)?;
        sample.warn();
        cluster.create_topics()?;
        let current = Definitions::load(&cluster, &Stop::default())?;
        if let Some(name) = current.unreadable().find(|name| file.monitors.iter().any(|it| it.name == *name)) {
            bail!("`{name}` has a definition that this version of isoline cannot read, so nothing was applied");
        }
        let current: HashMap<&String, &Definition> = current.current().map(|(it, _)| (&it.name, it)).collect();
        let is_changed = |monitor: &Monitor| current.get(&monitor.name).is_some_and(|it| it.text != monitor.definition);
        let states = if file.monitors.iter().any(is_changed) { monitor_states(&cluster)? } else { HashMap::new() };

        let now = wall_clock();
        // Records that cannot be read say nothing about time, but they do show that there is a history to skip.
        let latest = (sample.records > 0).then(|| sample.newest.map_or(now, |newest| newest.min(now)));
        let (mut definitions, mut report) = (Vec::new(), String::new());
        for monitor in &file.monitors {
            let outcome = match current.get(&monitor.name) {
                None => {
                    definitions.push(first_definition(monitor, now, latest.filter(|_| self.starts_at_latest(monitor))));
                    "added"
                }
                Some(old) if is_changed(monitor) => {
                    definitions.push(next_definition(monitor, now, old, states.get(&monitor.name)));
                    "changed"
                }
                Some(_) => "unchanged",
            };
            report += &format!("{}: {outcome}\n", monitor.name);
        }
        write_definitions(&cluster, &definitions)?;
        Ok(io::stdout().write_all(report.as_bytes())?)
    }

    fn starts_at_latest(&self, monitor: &Monitor) -> bool {
        self.start.map_or(monitor.start == Start::Latest, |start| matches!(start, StartOption::Latest))
    }
}

fn monitor_states(cluster: &Cluster) -> anyhow::Result<HashMap<String, MonitorState>> {
    let state = load_state(cluster, &Stop::default())?;
    Ok(state.into_iter().filter_map(|(key, stored)| Some((key.name, stored.monitor?))).collect())
}

pub fn first_definition(monitor: &Monitor, now: Nanos, start: Option<Nanos>) -> Definition {
    Definition { name: monitor.name.clone(), incarnation: now, version: now, text: monitor.definition.clone(), start }
}

fn next_definition(monitor: &Monitor, now: Nanos, old: &Definition, state: Option<&MonitorState>) -> Definition {
    let state = state.filter(|state| state.definition.incarnation == old.incarnation);
    Definition {
        incarnation: old.incarnation,
        // The old one may come from a machine whose clock is ahead.
        version: now.max(old.version + 1),
        ..first_definition(monitor, now, state.and_then(|state| state.settled).or(old.start))
    }
}

/// They travel in one batch, so that workers see them together and fill their windows in one pass.
pub fn write_definitions(cluster: &Cluster, definitions: &[Definition]) -> anyhow::Result<()> {
    let sender = Sender::new(cluster, Purpose::Bulk)?;
    let topic = cluster.topic(Topic::Monitors);
    for definition in definitions {
        sender.send(&topic, None, Some(definition.name.as_bytes()), Some(&encode(definition)))?;
    }
    sender.flush(&Stop::default())?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_carries_on_from_where_its_own_incarnation_settled() {
        let text = "[source]\ntopic = 't'\n[[monitor]]\nname = 'a'\nwhen = 'sum(v) > 1'\nwindow = '1m'";
        let monitor = Monitor::from_definition(text).unwrap();
        let old = first_definition(&monitor, 100, Some(7));
        let state_of = |definition: &Definition| MonitorState {
            definition: definition.clone(),
            settled: Some(50),
            history: None,
            partial_until: None,
            partitions: 1,
            stalled: false,
            stalls: 0,
        };

        let next = next_definition(&monitor, 90, &old, Some(&state_of(&old)));
        assert_eq!((next.incarnation, next.version, next.start), (100, 101, Some(50)));
        let deleted = first_definition(&monitor, 3, None);
        assert_eq!(next_definition(&monitor, 200, &old, Some(&state_of(&deleted))).start, Some(7));
        assert_eq!(next_definition(&monitor, 200, &old, None).start, Some(7));
    }
}
