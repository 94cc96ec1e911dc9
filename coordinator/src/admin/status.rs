//! The state of each monitor, pattern and site, from the definitions and what the coordinator last said.

use std::collections::BTreeMap;

use isoline_connector::{
    Cluster, DefinedPattern, Definitions, Error, Follower, Message, Origin, Stop, Topic, wall_clock,
};
use isoline_language::{Nanos, SECOND};
use isoline_schemas::{Counts, InputCounts, MonitorStatus, PatternStatus, SiteStatus, Status, decode};
use serde::Serialize;
use utoipa::ToSchema;

use super::locations::{LocationRow, location_rows};
use super::{Result, load_definitions, not_installed, timestamp};
use crate::expiry::expiry_of;

/// An active coordinator speaks every second. The rest allows for clocks that disagree.
const SILENCE_MAX: Nanos = 10 * SECOND;

/// The shape of `status --json`.
#[derive(Debug, Serialize, ToSchema)]
pub struct Report {
    pub coordinator: CoordinatorRow,
    pub monitors: Vec<MonitorRow>,
    pub patterns: Vec<PatternRow>,
    #[schema(value_type = BTreeMap<String, i64>)]
    pub inputs: InputCounts,
    /// Left out for a fleet that is all in one cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub locations: Vec<LocationRow>,
    pub sites: Vec<SiteRow>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct CoordinatorRow {
    pub active: bool,
    pub last_heard: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct MonitorRow {
    pub name: String,
    pub state: String,
    pub detail: Option<String>,
    pub settled: Option<String>,
    pub value: Option<f64>,
    pub firing_groups: i64,
    pub pending_groups: i64,
    pub ticks: i64,
    pub syncs: i64,
    pub messages: i64,
    pub baseline: i64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SiteRow {
    pub topic: String,
    pub location: String,
    pub partition: i32,
    pub owner: Option<String>,
    pub silent_ms: i64,
    pub lost: bool,
    pub reports: i64,
    #[serde(flatten)]
    #[schema(value_type = BTreeMap<String, i64>)]
    pub counts: Counts,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PatternRow {
    pub name: String,
    /// `starting`, `ok` or `stalled`.
    pub state: String,
    pub detail: Option<String>,
    pub settled: Option<String>,
    /// The input that holds `settled` back.
    pub slowest: Option<String>,
    pub queued: i64,
    pub buffered: i64,
    pub timers: i64,
    pub occurrences: i64,
    pub last: Option<String>,
    pub late: i64,
    pub over_cap: i64,
    pub expires: Option<String>,
}

pub fn status(cluster: &Cluster) -> Result<Report> {
    let definitions = load_definitions(cluster)?;
    Ok(Report::of(&definitions, latest_status(cluster).map_err(not_installed)?))
}

/// It may be old, so look at its time.
pub fn latest_status(cluster: &Cluster) -> isoline_connector::Result<Option<Status>> {
    let topic = cluster.topic(Topic::Status);
    let mut newest = BTreeMap::new();
    Follower::open(cluster, &topic, Origin::Last(1))?.read_to_end(&Stop::default(), |record| {
        newest.insert(record.partition(), decode(record.payload().unwrap_or_default()));
    })?;
    let newest = newest.into_values().collect::<std::result::Result<Vec<Status>, _>>();
    newest.map(merged).map_err(|error| Error::failed(format!("read the last record of `{topic}`"), error))
}

/// Joins the latest status of each partition. One that has fallen silent is left out, since it would pass for news.
pub(crate) fn merged(statuses: impl IntoIterator<Item = Status>) -> Option<Status> {
    let mut statuses: Vec<Status> = statuses.into_iter().collect();
    statuses.sort_by_key(|status| status.time);
    let mut whole = statuses.pop()?;
    for part in statuses.into_iter().filter(|part| whole.time.saturating_sub(part.time) < SILENCE_MAX) {
        whole.monitors.extend(part.monitors);
        whole.patterns.extend(part.patterns);
        whole.sites.extend(part.sites);
        // Only one partition's coordinator counts them.
        if part.inputs != InputCounts::default() {
            whole.inputs = part.inputs;
        }
    }
    // A site speaks to each partition that has one of its monitors. Its main reader is the one that has read most.
    whole.sites.sort_by(|a, b| (&a.topic, &a.site, b.counts.readings).cmp(&(&b.topic, &b.site, a.counts.readings)));
    whole.sites.dedup_by(|other, kept| {
        let is_same = (&other.topic, &other.site) == (&kept.topic, &kept.site);
        if is_same {
            (kept.reports, kept.lost) = (kept.reports + other.reports, kept.lost || other.lost);
        }
        is_same
    });
    Some(whole)
}

impl Report {
    pub(crate) fn of(definitions: &Definitions, status: Option<Status>) -> Report {
        let readable = definitions.current().map(|(definition, _)| (definition.name.as_str(), Ok(definition.version)));
        let unreadable = definitions.unreadable_definitions().map(|(name, why)| (name, Err(why)));
        let mut report =
            Report::new(readable.chain(unreadable).collect(), definitions.patterns(), status, wall_clock());
        for (key, why) in definitions.unreadable_retirements() {
            report.warnings.push(format!("the retirement `{key}` cannot be read: {why}"));
        }
        report
    }

    /// `versions` has each monitor's version, or the reason why its definition cannot be read.
    fn new<'a>(
        versions: BTreeMap<&str, std::result::Result<i64, &str>>,
        defined: impl Iterator<Item = &'a DefinedPattern>,
        status: Option<Status>,
        now: Nanos,
    ) -> Report {
        let last_heard = status.as_ref().map(|status| status.time);
        let silence = silence(last_heard, now);
        let active = silence.is_none();
        let Status { monitors, patterns, sites, inputs, .. } = status.unwrap_or_default();
        let overrule = |is_known: bool| match is_known {
            _ if !active => Some(("stalled", "no coordinator is active".to_owned())),
            false => Some(("starting", "the coordinator has yet to take it up".to_owned())),
            true => None,
        };
        let monitors = versions.into_iter().map(|(name, version)| {
            let known = monitors.iter().find(|it| it.name == name && Ok(it.version) == version);
            let mut monitor =
                known.cloned().unwrap_or_else(|| MonitorStatus { name: name.into(), ..Default::default() });
            let overruled = match version {
                Err(why) => Some(("stalled", format!("its definition cannot be read: {}", first_line(why)))),
                Ok(_) => overrule(known.is_some()),
            };
            if let Some((state, detail)) = overruled {
                (monitor.state, monitor.detail) = (state.into(), Some(detail));
            }
            MonitorRow::from(monitor)
        });
        let patterns = defined.map(|defined| {
            let known = patterns.iter().find(|it| it.name == defined.0.name && it.version == defined.0.version);
            PatternRow::new(defined, known.cloned().unwrap_or_default(), overrule(known.is_some()))
        });
        // What an absent coordinator last said of the sites would look like health.
        let sites: Vec<_> = sites.into_iter().filter(|_| active).map(SiteRow::from).collect();
        Report {
            coordinator: CoordinatorRow { active, last_heard: last_heard.map(timestamp) },
            monitors: monitors.collect(),
            patterns: patterns.collect(),
            inputs,
            locations: location_rows(&sites),
            sites,
            warnings: silence.into_iter().collect(),
        }
    }
}

impl PatternRow {
    fn new(defined: &DefinedPattern, status: PatternStatus, overruled: Option<(&str, String)>) -> Self {
        let PatternStatus { settled, slowest, queued, buffered, timers, last, occurrences, late, over_cap, .. } =
            status;
        let waiting =
            || Some(("starting", format!("it is waiting for `{}`", slowest.as_ref().filter(|_| settled.is_none())?)));
        let (state, detail) = overruled.or_else(waiting).unzip();
        let (name, state) = (defined.0.name.clone(), state.unwrap_or("ok").into());
        let [settled, last, expires] = [settled, last, expiry_of(defined)].map(|time| time.map(timestamp));
        Self {
            name,
            state,
            detail,
            settled,
            slowest,
            queued,
            buffered,
            timers,
            occurrences,
            last,
            late,
            over_cap,
            expires,
        }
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

impl From<SiteStatus> for SiteRow {
    fn from(SiteStatus { topic, site, owner, silent_ms, lost, reports, counts }: SiteStatus) -> Self {
        Self { topic, location: site.location, partition: site.partition, owner, silent_ms, lost, reports, counts }
    }
}

/// A warning, unless a coordinator has just spoken.
fn silence(last_heard: Option<Nanos>, now: Nanos) -> Option<String> {
    Some(match last_heard {
        Some(time) if now.abs_diff(time) < SILENCE_MAX as u64 => return None,
        Some(time) if time > now => format!(
            "the coordinator's last word is dated {}, so its clock or this one is wrong, and it may be gone",
            timestamp(time)
        ),
        Some(time) => format!("no coordinator has spoken since {}, so nothing is being watched", timestamp(time)),
        None => "no coordinator has spoken lately; start `isoline coordinator` or `isoline run`".into(),
    })
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn states(version: std::result::Result<i64, &str>, now: Nanos) -> Vec<String> {
        let monitor = MonitorStatus { name: "a".into(), version: 1, state: "ok".into(), ..MonitorStatus::default() };
        let status = Status { monitors: vec![monitor], ..Status::default() };
        Report::new([("a", version)].into(), [].iter(), Some(status), now)
            .monitors
            .into_iter()
            .map(|row| row.state)
            .collect()
    }

    #[test]
    fn old_news_does_not_pass_for_health() {
        assert_eq!(states(Ok(1), SECOND), ["ok"]);
        assert_eq!(states(Ok(2), SECOND), ["starting"]);
        assert_eq!(states(Ok(1), SILENCE_MAX), ["stalled"]);
        assert_eq!(states(Ok(1), -SILENCE_MAX), ["stalled"]);
        assert_eq!(states(Err("it is damaged"), SECOND), ["stalled"]);
    }
}
