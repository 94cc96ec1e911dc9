//! Delivering the events topic to other systems: in order, and at least once.
//!
//! This crate is internal to isoline, and its interface may change in any version.

#![doc(hidden)]

mod alertmanager;
mod alerts;
mod backoff;
mod client;
mod history;
mod metrics;
mod proton;
mod reader;
mod session;
mod webhook;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use client::Client;
use isoline_connector::{Cluster, Result, Stop, keep_trying, read_event};
use isoline_schemas::Event;
use jiff::Timestamp;
pub use proton::definition as proton_definition;
use rdkafka::message::Message;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Proton,
    Webhook,
    Alertmanager { resend_every: Duration },
}

pub struct Sink {
    pub cluster: Cluster,
    /// Sinks of one name share a consumer group, and so a place in the topic.
    pub name: String,
    /// The monitors and patterns whose events are delivered. Empty means all.
    pub only: BTreeSet<String>,
    /// Where a name that has no place yet starts.
    pub from_beginning: bool,
    pub progress: Progress,
}

/// What a sink has done since its process started, and how it stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub delivered: u64,
    /// Attempts that failed and were to be made again.
    pub retried: u64,
    pub parked: u64,
    /// Events of other names, and those that mean nothing to this kind of receiver.
    pub skipped: u64,
    /// Offsets that retention removed before they were read.
    pub missed: u64,
    /// Offsets yet to be dealt with: 0 when caught up or standing by, and `None` while Kafka does not say.
    pub lag: Option<u64>,
    /// Whether the event in hand has failed to be delivered.
    pub is_retrying: bool,
}

/// A view of the counts for other threads.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Counts>>);

impl Progress {
    pub fn counts(&self) -> Counts {
        *self.0.lock().unwrap()
    }

    fn update(&self, change: impl FnOnce(&mut Counts)) {
        change(&mut self.0.lock().unwrap());
    }
}

impl Sink {
    /// Runs until `stop` is set. Only a wrong setting is returned.
    pub fn run(&self, kind: Kind, client: Client, stop: &Stop) -> Result<()> {
        tracing::info!(receiver = %client, group = self.group(), "delivering");
        let _metrics = metrics::post(self);
        // It outlives the sessions, so that alerts are kept alive while Kafka is away.
        let mut receiver: Box<dyn Receiver> = match kind {
            Kind::Proton => Box::new(proton::Proton::new(client)),
            Kind::Webhook => Box::new(webhook::Webhook(client)),
            Kind::Alertmanager { resend_every } => Box::new(alertmanager::Alertmanager::new(client, resend_every)),
        };
        keep_trying(stop, || {
            let outcome = session::run(self, &mut *receiver, stop);
            self.progress.update(|counts| (counts.lag, counts.is_retrying) = (None, false));
            outcome
        })
    }

    fn group(&self) -> String {
        self.cluster.name(&format!("sink.{}", self.name))
    }

    fn wants(&self, event: &Event) -> bool {
        self.only.is_empty() || self.only.contains(event.name())
    }
}

/// An event that has what every receiver relies on.
struct Parcel {
    event: Event,
    time: Timestamp,
    /// The record itself if it is JSON, which may hold fields of a later version.
    json: Vec<u8>,
}

impl Parcel {
    fn read(record: &impl Message) -> Result<Parcel, String> {
        let event = read_event(record)?;
        if event.id.is_empty() || !event.id.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("it has no `id` of printable ASCII".into());
        } else if event.name().is_empty() {
            return Err("it names no `monitor` or `pattern`".into());
        }
        let time = event.time.parse().map_err(|_| "its `time` is not in RFC 3339")?;
        let json = match record.payload() {
            Some(value) if value.starts_with(b"{") => value.to_vec(),
            _ => serde_json::to_vec(&event).expect("an event has only text keys"),
        };
        Ok(Parcel { event, time, json })
    }
}

/// Why an attempt failed, in words that hold no secret.
#[derive(Debug, PartialEq, Eq)]
enum Failure {
    /// No event would have got through, so giving up on this one would gain nothing.
    Outage(String),
    /// The receiver works, and objects to this event.
    Refusal(String),
}

trait Receiver {
    fn understands(&self, _: &Event) -> bool {
        true
    }

    fn deliver(&mut self, parcel: &Parcel) -> Result<(), Failure>;

    fn note_parked(&mut self, _: &Parcel) {}

    /// Called before reading starts at a new place, for a receiver that must know what came before it.
    fn resume(&mut self, _: &History) -> Result<()> {
        Ok(())
    }
}

/// Hands over, in order, the wanted events before the sink's place.
type History<'a> = dyn Fn(&mut dyn FnMut(Parcel)) -> Result<()> + 'a;

#[cfg(test)]
fn parcel(json: serde_json::Value) -> Result<Parcel, String> {
    let (value, time) = (Some(json.to_string().into_bytes()), rdkafka::Timestamp::NotAvailable);
    Parcel::read(&rdkafka::message::OwnedMessage::new(value, None, "t".into(), time, 0, 0, None))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_event_needs_an_id_a_name_and_a_time() {
        let whole = json!({"id": "1f", "monitor": "hot", "time": "2024-01-01T00:00:00Z"});
        assert!(parcel(whole.clone()).is_ok());
        for (field, value) in [("id", ""), ("id", "a\r\nb: c"), ("monitor", ""), ("time", "noon")] {
            let mut event = whole.clone();
            event[field] = value.into();
            assert!(parcel(event).err().unwrap().contains(field));
        }
    }
}
