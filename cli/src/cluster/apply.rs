//! `isoline apply`

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::bail;
use isoline_connector::{Cluster, Defined, Definitions, Error, Stop, load_state, wall_clock};
use isoline_language::{Monitor, Nanos, Start};
use isoline_schemas::{Definition, MonitorState};

use super::Connection;
use super::sample::Sample;
use super::store::{Changes, monitors_in};
use crate::monitor_file::LoadedFile;
use crate::terminal::note;

const EXAMPLES: &str = "\
Examples:
  isoline apply monitors.toml --brokers kafka:9092
  isoline apply monitors.toml --brokers kafka:9092 --prune --dry-run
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

    /// Also delete the monitors of the file's topic that the file does not name
    #[arg(long)]
    prune: bool,

    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,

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
        sample.warn(file.source()?);
        if !self.dry_run {
            cluster.create_topics()?;
        }
        let stored = match Definitions::load(&cluster, &Stop::default()) {
            Err(Error::MissingTopic(_)) if self.dry_run => None,
            loaded => Some(loaded?),
        };
        let (changes, report) = self.plan(&cluster, &file, &sample, stored.as_ref())?;

        // A closed pipe must not keep the change from being made.
        let shown = io::stdout().write_all(report.as_bytes());
        if self.dry_run {
            note("This was a dry run, so nothing was written.");
        } else {
            changes.commit(&cluster)?;
        }
        Ok(shown?)
    }

    /// What to write, and a line about each monitor.
    fn plan(
        &self,
        cluster: &Cluster,
        file: &LoadedFile,
        sample: &Sample,
        stored: Option<&Definitions>,
    ) -> anyhow::Result<(Changes, String)> {
        let is_named = |name: &str| file.monitors.iter().any(|monitor| monitor.name == name);
        let mut unreadable = stored.into_iter().flat_map(Definitions::unreadable_definitions);
        if let Some((name, why)) = unreadable.find(|(name, _)| self.prune || is_named(name)) {
            bail!("nothing was applied, because the stored definition of `{name}` cannot be read: {why}");
        }
        let current: HashMap<&String, &Defined> =
            stored.into_iter().flat_map(Definitions::current).map(|defined| (&defined.0.name, defined)).collect();
        // Both are in today's spelling, whichever version stored the old one.
        let is_changed =
            |new: &Monitor| current.get(&new.name).is_some_and(|(_, old)| old.definition != new.definition);
        let states = if file.monitors.iter().any(is_changed) { monitor_states(cluster)? } else { HashMap::new() };

        let now = wall_clock();
        // Records that cannot be read say nothing about time, but they do show that there is a history to skip.
        let latest = (sample.records > 0).then(|| sample.newest.map_or(now, |newest| newest.min(now)));
        let (mut changes, mut report) = (Changes::default(), String::new());
        for monitor in &file.monitors {
            let outcome = match current.get(&monitor.name) {
                None => {
                    changes.define(&first_definition(monitor, now, latest.filter(|_| self.starts_at_latest(monitor))));
                    "added".into()
                }
                Some((definition, old)) if is_changed(monitor) => {
                    changes.define(&next_definition(monitor, now, definition, states.get(&monitor.name)));
                    format!("changed ({})", differing_keys(old, monitor).join(", "))
                }
                Some(_) => "unchanged".into(),
            };
            report += &format!("{}: {outcome}\n", monitor.name);
        }
        if let Some(stored) = stored {
            let others = monitors_in(stored).filter(|monitor| !is_named(&monitor.name));
            // A file has one source, so it cannot speak for the monitors of other topics.
            let (pruned, mut remaining): (Vec<_>, Vec<_>) = others.partition(|monitor| {
                self.prune && Some(&monitor.source.topic) == file.source.as_ref().map(|it| &it.topic)
            });
            for monitor in pruned {
                changes.delete(&monitor.name);
                report += &format!("{}: deleted\n", monitor.name);
            }
            remaining.extend(&file.monitors);
            changes.drop_idle_retirements(stored, &remaining);
        }
        Ok((changes, report))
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

/// The keys that only one of the definitions has, or that they give different values.
fn differing_keys(old: &Monitor, new: &Monitor) -> Vec<String> {
    #[derive(serde::Deserialize)]
    struct Tables {
        source: BTreeMap<String, toml::Value>,
        monitor: [BTreeMap<String, toml::Value>; 1],
    }
    let [old, new] = [old, new].map(|monitor| {
        let Tables { source, monitor: [mut keys] } =
            toml::from_str(&monitor.definition).expect("a definition is a monitor file with one monitor");
        keys.extend(source.into_iter().map(|(key, value)| (format!("source.{key}"), value)));
        keys
    });
    let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    keys.into_iter().filter(|&key| old.get(key) != new.get(key)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_differ_by_meaning_and_not_by_spelling() {
        let monitor = |source: &str, keys: &str| {
            Monitor::from_definition(&format!("[source]\ntopic = 't'\n{source}\n[[monitor]]\nname = 'a'\n{keys}"))
                .unwrap()
        };
        let old = monitor("", "when = 'sum(v) > 1'\nwindow = '1m'\nfor = '5s'");
        let new = monitor("lateness = '1m'", "when = 'sum(v) > 2'\nwindow = '60s'\nevery = '1s'");
        assert_eq!(differing_keys(&old, &new), ["for", "source.lateness", "when"]);
    }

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
