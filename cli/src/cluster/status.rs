//! `isoline status`

use std::collections::BTreeMap;
use std::io::{self, Write};

use indicatif::HumanCount;
use isoline_connector::{Definitions, Stop, wall_clock};
use isoline_coordinator::latest_status;
use isoline_language::{Nanos, SECOND, format_duration};
use isoline_schemas::{Counts, MonitorStatus, SiteStatus, Status};
use serde::Serialize;
use tabwriter::TabWriter;

use super::Connection;
use super::connection::not_yet_installed;
use crate::terminal::{note, printable, short_number, warn};

const EXAMPLES: &str = "\
Examples:
  isoline status --brokers kafka:9092
  isoline status --brokers kafka:9092 --json | jq '.monitors[] | select(.state != \"ok\")'";

/// An active coordinator speaks every second. The rest allows for clocks that disagree.
const SILENCE_MAX: Nanos = 10 * SECOND;

/// Show the state of each monitor and site
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct StatusCommand {
    /// Print one JSON object in place of the tables
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    connection: Connection,
}

impl StatusCommand {
    pub fn run(self) -> anyhow::Result<()> {
        let cluster = self.connection.cluster()?;
        let definitions = Definitions::load(&cluster, &Stop::default()).map_err(not_yet_installed)?;
        let status = latest_status(&cluster).map_err(not_yet_installed)?;
        let now = wall_clock();
        match status.as_ref().map(|status| status.time) {
            Some(time) if is_fresh(time, now) => {}
            Some(time) if time > now => warn(format_args!(
                "the coordinator's last word is dated {}, so its clock or this one is wrong, and it may be gone",
                timestamp(time)
            )),
            Some(time) => {
                warn(format_args!("no coordinator has spoken since {}, so nothing is being watched", timestamp(time)));
            }
            None => warn("no coordinator has spoken lately; start `isoline coordinator` or `isoline run`"),
        }
        for (key, why) in definitions.unreadable_retirements() {
            warn(format_args!("the retirement `{key}` cannot be read: {why}"));
        }
        let readable = definitions.current().map(|(definition, _)| (definition.name.as_str(), Ok(definition.version)));
        let unreadable = definitions.unreadable_definitions().map(|(name, why)| (name, Err(why)));
        let report = Report::new(readable.chain(unreadable).collect(), status, now);

        let mut out = io::stdout().lock();
        if self.json {
            writeln!(out, "{}", serde_json::to_string(&report)?)?;
        } else if report.monitors.is_empty() {
            note("There are no monitors; add some with `isoline apply`.");
        } else {
            report.write_tables(out)?;
        }
        Ok(())
    }
}

/// The shape of `--json`.
#[derive(Serialize)]
struct Report {
    coordinator: Coordinator,
    monitors: Vec<MonitorRow>,
    sites: Vec<SiteRow>,
}

#[derive(Serialize)]
struct Coordinator {
    active: bool,
    last_heard: Option<String>,
}

#[derive(Serialize)]
struct MonitorRow {
    name: String,
    state: String,
    detail: Option<String>,
    settled: Option<String>,
    value: Option<f64>,
    firing_groups: i64,
    pending_groups: i64,
    ticks: i64,
    syncs: i64,
    messages: i64,
    baseline: i64,
}

#[derive(Serialize)]
struct SiteRow {
    topic: String,
    location: String,
    partition: i32,
    owner: Option<String>,
    silent_ms: i64,
    lost: bool,
    #[serde(flatten)]
    counts: Counts,
}

impl Report {
    /// `versions` has each monitor's version, or the reason why its definition cannot be read.
    fn new(versions: BTreeMap<&str, Result<i64, &str>>, status: Option<Status>, now: Nanos) -> Report {
        let active = status.as_ref().is_some_and(|status| is_fresh(status.time, now));
        let coordinator = Coordinator { active, last_heard: status.as_ref().map(|status| timestamp(status.time)) };
        let Status { monitors, sites, .. } = status.unwrap_or_default();
        let monitors = versions.into_iter().map(|(name, version)| {
            let known = monitors.iter().find(|it| it.name == name && Ok(it.version) == version);
            let mut monitor =
                known.cloned().unwrap_or_else(|| MonitorStatus { name: name.into(), ..Default::default() });
            let overruled = match version {
                Err(why) => Some(("stalled", format!("its definition cannot be read: {}", first_line(why)))),
                Ok(_) if !active => Some(("stalled", "no coordinator is active".into())),
                Ok(_) if known.is_none() => Some(("starting", "the coordinator has yet to take it up".into())),
                Ok(_) => None,
            };
            if let Some((state, detail)) = overruled {
                (monitor.state, monitor.detail) = (state.into(), Some(detail));
            }
            MonitorRow::from(monitor)
        });
        // What an absent coordinator last said of the sites would look like health.
        let sites = sites.into_iter().filter(|_| active).map(SiteRow::from).collect();
        Report { coordinator, monitors: monitors.collect(), sites }
    }

    fn write_tables(&self, out: impl Write) -> io::Result<()> {
        let mut out = TabWriter::new(out);
        writeln!(out, "MONITOR\tSTATE\tLAST VALUE\tSETTLED\tMESSAGES\tBASELINE\tNOTE")?;
        for monitor in &self.monitors {
            writeln!(out, "{}", monitor.cells().map(|cell| printable(&cell)).join("\t"))?;
        }
        if !self.sites.is_empty() {
            writeln!(out, "\nSITE\tOWNER\tREADINGS\tLAG\tLATE\tREJECTED\tNOTE")?;
        }
        for site in &self.sites {
            writeln!(out, "{}", site.cells().map(|cell| printable(&cell)).join("\t"))?;
        }
        out.flush()
    }
}

impl From<MonitorStatus> for MonitorRow {
    fn from(status: MonitorStatus) -> Self {
        let MonitorStatus { name, state, detail, value, firing_groups, pending_groups, .. } = status;
        let MonitorStatus { ticks, syncs, messages, baseline, .. } = status;
        let settled = status.settled.map(timestamp);
        Self { name, state, detail, settled, value, firing_groups, pending_groups, ticks, syncs, messages, baseline }
    }
}

impl MonitorRow {
    fn cells(&self) -> [String; 7] {
        let groups = (self.firing_groups > 1).then(|| format!("{} groups are firing", count(self.firing_groups)));
        [
            self.name.clone(),
            self.state.clone(),
            self.value.map_or("-".into(), short_number),
            self.settled.clone().unwrap_or("-".into()),
            count(self.messages),
            count(self.baseline),
            join([self.detail.clone(), groups]),
        ]
    }
}

impl From<SiteStatus> for SiteRow {
    fn from(SiteStatus { topic, site, owner, silent_ms, lost, counts }: SiteStatus) -> Self {
        Self { topic, location: site.location, partition: site.partition, owner, silent_ms, lost, counts }
    }
}

impl SiteRow {
    fn cells(&self) -> [String; 7] {
        let Counts { readings, rejected, non_numeric, undefined, late, lateness_needed_ms, over_cap, lag } =
            self.counts;
        let notes = [
            self.lost.then(|| "lost, so it counts as empty".into()),
            self.owner.is_none().then(|| "no worker has been heard from".into()),
            (self.silent_ms > 5000).then(|| format!("silent for {}", whole_seconds(self.silent_ms))),
            (late > 0).then(|| format!("lateness = \"{}\" would have sufficed", whole_seconds(lateness_needed_ms))),
            (non_numeric > 0).then(|| format!("values that were not numbers: {}", count(non_numeric))),
            (undefined > 0)
                .then(|| format!("readings with an undefined argument or a negative weight: {}", count(undefined))),
            (over_cap > 0).then(|| format!("readings past the cap on groups: {}", count(over_cap))),
        ];
        let [readings, lag, late, rejected] = [readings, lag, late, rejected].map(count);
        let owner = self.owner.clone().unwrap_or("-".into());
        [format!("{}/{}", self.topic, self.partition), owner, readings, lag, late, rejected, join(notes)]
    }
}

fn is_fresh(time: Nanos, now: Nanos) -> bool {
    now.abs_diff(time) < SILENCE_MAX as u64
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// Rounded up, and written as a monitor file would have it.
pub fn whole_seconds(millis: i64) -> String {
    format_duration((millis.saturating_add(999) / 1000).saturating_mul(SECOND))
}

fn count(count: i64) -> String {
    HumanCount(count.max(0) as u64).to_string()
}

fn join(notes: impl IntoIterator<Item = Option<String>>) -> String {
    notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// RFC 3339, to the millisecond at most.
pub fn timestamp(time: Nanos) -> String {
    let time = jiff::Timestamp::from_millisecond(time.div_euclid(1_000_000));
    time.expect("every i64 of nanoseconds is in range").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn states(version: Result<i64, &str>, now: Nanos) -> Vec<String> {
        let monitor = MonitorStatus { name: "a".into(), version: 1, state: "ok".into(), ..MonitorStatus::default() };
        let status = Status { patterns: Vec::new(), time: 0, monitors: vec![monitor], sites: Vec::new() };
        Report::new([("a", version)].into(), Some(status), now).monitors.into_iter().map(|row| row.state).collect()
    }

    #[test]
    fn old_news_does_not_pass_for_health() {
        assert_eq!(states(Ok(1), SECOND), ["ok"]);
        assert_eq!(states(Ok(2), SECOND), ["starting"]);
        assert_eq!(states(Ok(1), SILENCE_MAX), ["stalled"]);
        assert_eq!(states(Ok(1), -SILENCE_MAX), ["stalled"]);
        assert_eq!(states(Err("it is damaged"), SECOND), ["stalled"]);
    }

    #[test]
    fn a_site_shows_everything_that_it_left_out() {
        let counts = Counts {
            readings: 9,
            rejected: 1,
            undefined: 0,
            non_numeric: 2,
            late: 3,
            lateness_needed_ms: 7001,
            over_cap: 4,
            lag: 5,
        };
        let site = isoline_schemas::SiteId { location: "main".into(), partition: 6 };
        let status = SiteStatus { topic: "t".into(), site, owner: Some("w".into()), silent_ms: 0, lost: true, counts };
        let notes = "lost, so it counts as empty; lateness = \"8s\" would have sufficed; \
            values that were not numbers: 2; readings past the cap on groups: 4";
        assert_eq!(SiteRow::from(status).cells(), ["t/6", "w", "9", "5", "3", "1", notes]);
    }
}
