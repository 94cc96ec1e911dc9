//! An event as Avro. Users read its schema, so `avro/event.avsc` is written by hand, with defaults and descriptions.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{DecodeError, Event};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AvroEvent {
    id: String,
    monitor: Option<String>,
    group: Option<String>,
    by: BTreeMap<String, String>,
    state: Option<String>,
    /// Milliseconds, which is the one precision that every Avro reader takes for a time.
    time: i64,
    value: Option<f64>,
    threshold: Option<f64>,
    values: Vec<Option<f64>>,
    reason: Option<String>,
    partial: bool,
    labels: BTreeMap<String, String>,
}

impl AvroEvent {
    pub const SCHEMA: &str = include_str!("../avro/event.avsc");
}

impl From<Event> for AvroEvent {
    fn from(event: Event) -> AvroEvent {
        let Event { id, monitor, group, by, state, time, value, threshold, values, reason, partial, labels } = event;
        let [monitor, state] = [monitor, state].map(|text| Some(text).filter(|text| !text.is_empty()));
        let time = time.parse().map_or(0, Timestamp::as_millisecond);
        AvroEvent { id, monitor, group, by, state, time, value, threshold, values, reason, partial, labels }
    }
}

impl TryFrom<AvroEvent> for Event {
    type Error = DecodeError;

    fn try_from(event: AvroEvent) -> Result<Event, DecodeError> {
        let AvroEvent { id, monitor, group, by, state, time, value, threshold, values, reason, partial, labels } =
            event;
        let [monitor, state] = [monitor, state].map(Option::unwrap_or_default);
        let time = Timestamp::from_millisecond(time).map_err(|why| DecodeError::Damaged(why.to_string()))?.to_string();
        Ok(Event { id, monitor, group, by, state, time, value, threshold, values, reason, partial, labels })
    }
}
