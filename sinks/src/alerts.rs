//! What events mean to Alertmanager.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::time::Duration;

use isoline_schemas::Event;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::event::CheckedEvent;

const STALL_ALERT: &str = "IsolineStalled";
/// An occurrence has no end, and its alert must outlast a route's `group_wait` and `group_interval` to be notified.
const OCCURRENCE_LIFETIME: Duration = Duration::from_secs(10 * 60);

type Labels = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Raises,
    Ends,
    Occurs,
}

pub(crate) fn effect_of(event: &Event) -> Option<Effect> {
    match event.state.as_str() {
        _ if event.pattern.is_some() => Some(Effect::Occurs),
        "firing" | "stalled" => Some(Effect::Raises),
        "resolved" | "recovered" => Some(Effect::Ends),
        _ => None,
    }
}

fn is_about_stall(event: &Event) -> bool {
    matches!(event.state.as_str(), "stalled" | "recovered")
}

/// What an alert is about. Labels cannot serve, since a monitor may be given others while it fires.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Subject {
    monitor: String,
    is_stall: bool,
    group: Option<String>,
    by: Labels,
}

impl Subject {
    pub fn of(event: &Event) -> Subject {
        let (monitor, group, by) = (event.monitor.clone(), event.group.clone(), event.by.clone());
        Subject { monitor, is_stall: is_about_stall(event), group, by }
    }
}

struct Alert {
    labels: Labels,
    annotations: BTreeMap<&'static str, String>,
    start: Timestamp,
}

impl Alert {
    fn of(CheckedEvent { event, time, .. }: &CheckedEvent) -> Alert {
        let annotations = [
            ("id", Some(event.id.clone()).filter(|id| !id.is_empty())),
            ("value", event.value.map(|value| json!(value).to_string())),
            ("threshold", event.threshold.map(|threshold| json!(threshold).to_string())),
            ("values", (!event.values.is_empty()).then(|| json!(event.values).to_string())),
            ("reason", event.reason.clone()),
            ("partial", event.partial.then(|| "true".into())),
            ("events", (!event.events.is_empty()).then(|| json!(event.events).to_string())),
        ];
        let annotations = annotations.into_iter().filter_map(|(name, text)| Some((name, text?))).collect();
        Alert { labels: labels_of(event), annotations, start: *time }
    }

    /// Alertmanager refuses an alert that ends before it starts, and takes the year 1 for no time at all.
    fn until(&self, end: Timestamp, now: Timestamp) -> Value {
        let end = end.max(Timestamp::UNIX_EPOCH);
        let start = self.start.min(now).clamp(Timestamp::UNIX_EPOCH, end);
        let Alert { labels, annotations, .. } = self;
        json!({"labels": labels, "annotations": annotations, "startsAt": start.to_string(), "endsAt": end.to_string()})
    }
}

fn labels_of(event: &Event) -> Labels {
    let own = match is_about_stall(event) {
        true => vec![("alertname", STALL_ALERT), ("monitor", event.name())],
        false => vec![("alertname", event.name())],
    };
    let given = event.labels.iter().chain(&event.by).map(|(name, value)| (name.as_str(), value.as_str()));
    let group = event.group.as_deref().filter(|_| event.by.is_empty()).map(|group| ("group", group));
    let mut labels = Labels::new();
    for (name, value) in own.into_iter().chain(given).chain(group) {
        let mut name = label_name(name);
        // Overwriting could make two groups one alert.
        while labels.contains_key(&name) {
            name.push('_');
        }
        labels.insert(name, value.into());
    }
    labels
}

/// Every version of Alertmanager takes `[a-zA-Z_][a-zA-Z0-9_]*`.
fn label_name(name: &str) -> String {
    let name = name.trim_start_matches('$').replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if name.starts_with(|letter: char| !letter.is_ascii_digit()) { name } else { format!("_{name}") }
}

/// The alerts that are firing.
pub(crate) struct Alerts {
    firing: BTreeMap<Subject, Alert>,
    /// How long one lasts after it was last sent.
    lifetime: Duration,
}

impl Alerts {
    pub fn new(lifetime: Duration) -> Alerts {
        Alerts { firing: BTreeMap::new(), lifetime }
    }

    /// What to post for the event.
    pub fn news(&self, checked: &CheckedEvent, now: Timestamp) -> Vec<Value> {
        let (alert, known) = (Alert::of(checked), self.firing.get(&Subject::of(&checked.event)));
        match effect_of(&checked.event) {
            Some(Effect::Occurs) => vec![alert.until(now + OCCURRENCE_LIFETIME, now)],
            Some(Effect::Raises) => vec![alert.until(now + self.lifetime, now)],
            Some(Effect::Ends) => {
                let (labels, start) =
                    known.map(|it| (it.labels.clone(), it.start)).unwrap_or((alert.labels, alert.start));
                vec![Alert { labels, start, annotations: alert.annotations }.until(checked.time.min(now), now)]
            }
            None => Vec::new(),
        }
    }

    pub fn record(&mut self, checked: &CheckedEvent) {
        match effect_of(&checked.event) {
            Some(Effect::Raises) => self.firing.insert(Subject::of(&checked.event), Alert::of(checked)),
            Some(Effect::Ends) => self.firing.remove(&Subject::of(&checked.event)),
            _ => None,
        };
    }

    /// What to post to prolong up to `count` alerts after `cursor`, which it moves past them.
    pub fn renewals(&self, cursor: &mut Option<Subject>, count: usize, now: Timestamp) -> Vec<Value> {
        let after = cursor.take().map_or(Bound::Unbounded, Bound::Excluded);
        let batch: Vec<_> = self.firing.range((after, Bound::Unbounded)).take(count).collect();
        *cursor = batch.last().map(|(subject, _)| (*subject).clone());
        batch.iter().map(|(_, alert)| alert.until(now + self.lifetime, now)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::checked_event;

    fn event(state: &str, time: &str, by: Value, labels: Value) -> CheckedEvent {
        checked_event(json!({"id": "1", "monitor": "hot", "state": state, "time": time, "by": by, "labels": labels}))
            .unwrap()
    }

    #[test]
    fn label_names_are_valid_and_none_hides_another() {
        let by = json!({"$node": "n", "PM2.5": "p", "team": "b", "1st": "f", "": "e"});
        let checked = event("firing", "2024-01-01T00:00:00Z", by, json!({"team": "a", "alertname": "x"}));
        let expected = json!({"alertname": "hot", "alertname_": "x", "team": "a", "team_": "b", "node": "n",
            "PM2_5": "p", "_1st": "f", "_": "e"});
        assert_eq!(json!(labels_of(&checked.event)), expected);
    }

    #[test]
    fn an_event_from_the_future_ends_its_alert_now() {
        let (now, mut alerts) = ("2024-01-01T00:00:00Z", Alerts::new(Duration::from_secs(60)));
        alerts.record(&event("firing", "2024-01-01T00:30:00Z", json!({}), json!({})));
        let news = alerts.news(&event("resolved", "2024-01-01T00:40:00Z", json!({}), json!({})), now.parse().unwrap());
        assert_eq!([&news[0]["startsAt"], &news[0]["endsAt"]], [now, now]);
    }

    #[test]
    fn renewals_cover_each_alert_once() {
        let (mut alerts, mut cursor) = (Alerts::new(Duration::from_secs(60)), None);
        (0..5).for_each(|n| {
            alerts.record(&event("firing", "2024-01-01T00:00:00Z", json!({"n": n.to_string()}), json!({})))
        });
        let batches = [(); 4].map(|()| alerts.renewals(&mut cursor, 2, Timestamp::UNIX_EPOCH));
        assert_eq!(batches.each_ref().map(Vec::len), [2, 2, 1, 0]);
        assert!(
            batches.concat().iter().zip(0..).all(|(alert, n)| alert["labels"]["n"].as_str() == Some(&n.to_string()))
        );
    }
}
