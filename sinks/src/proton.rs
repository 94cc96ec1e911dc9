//! IBM PROTON, which takes flat objects of strings and evaluates each string as an expression.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};

use crate::{Client, Failure, Parcel, Receiver};

const ROUTE: &str = "/rest/events";
const DEFAULT_INSTANCE_ROUTE: &str = "/ProtonOnWebServer/rest/events";
/// PROTON answers before it queues an event, so one that follows at once can overtake it.
const GAP: Duration = Duration::from_millis(20);
/// 500 is PROTON's answer to every bad event, and 413 its container's to a large one.
const REFUSALS: [u16; 2] = [413, 500];

/// An event type. The definition and the requests are both made from these, since an undeclared attribute is refused.
struct Type {
    name: &'static str,
    attributes: &'static [&'static [(&'static str, Attribute)]],
}

enum Attribute {
    Text(fn(&Parcel) -> String),
    Double(fn(&Parcel) -> Option<f64>),
    Boolean(fn(&Parcel) -> bool),
}

use Attribute::{Boolean, Double, Text};

/// `OccurrenceTime` is not among them: it is read in the server's time zone, which a sender cannot know.
const COMMON: &[(&str, Attribute)] = &[
    ("id", Text(|it| it.event.id.clone())),
    ("group", Text(|it| it.event.group.clone().unwrap_or_default())),
    ("time", Text(|it| it.event.time.clone())),
    ("timeMillis", Double(|it| Some(it.time.as_millisecond() as f64))),
    ("partial", Boolean(|it| it.event.partial)),
    ("labels", Text(|it| as_json(&it.event.labels))),
];

const EVENT: Type = Type {
    name: "IsolineEvent",
    attributes: &[
        COMMON,
        &[
            ("monitor", Text(|it| it.event.monitor.clone())),
            ("state", Text(|it| it.event.state.clone())),
            ("by", Text(|it| as_json(&it.event.by))),
            // A missing Double is stored as 0, and a null one loses every match that computes with it.
            ("value", Double(|it| it.event.value)),
            ("hasValue", Boolean(|it| it.event.value.is_some_and(f64::is_finite))),
            ("threshold", Double(|it| it.event.threshold)),
            ("hasThreshold", Boolean(|it| it.event.threshold.is_some_and(f64::is_finite))),
            ("values", Text(|it| as_json(&it.event.values))),
            ("reason", Text(|it| it.event.reason.clone().unwrap_or_default())),
        ],
    ],
};

const OCCURRENCE: Type = Type {
    name: "IsolineOccurrence",
    attributes: &[
        COMMON,
        &[("pattern", Text(|it| it.event.name().into())), ("events", Text(|it| as_json(&it.event.events)))],
    ],
};

/// PROTON answers a bad event as it does any event when our definition is not loaded. This one cannot be bad.
const PROBE: Type = Type { name: "IsolineProbe", attributes: &[&[("refusedId", Text(|it| it.event.id.clone()))]] };

fn as_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it has only text keys")
}

impl Type {
    fn attributes(&self) -> impl Iterator<Item = &(&'static str, Attribute)> {
        self.attributes.iter().copied().flatten()
    }

    fn declaration(&self) -> Value {
        let declare = |(name, attribute): &(&str, Attribute)| {
            let kind = match attribute {
                Text(_) => "String",
                Double(_) => "Double",
                Boolean(_) => "Boolean",
            };
            json!({"name": name, "type": kind, "dimension": 0})
        };
        json!({"name": self.name, "attributes": self.attributes().map(declare).collect::<Vec<_>>()})
    }

    fn request(&self, parcel: &Parcel) -> String {
        let built_in = [("Name", self.name), ("EventSource", "isoline"), ("Certainty", "1.0")];
        let mut fields = BTreeMap::from(built_in.map(|(name, text)| (name, text.to_owned())));
        for (name, attribute) in self.attributes() {
            let text = match attribute {
                // An apostrophe would end the string, and PROTON has no escape for it. This way loses nothing.
                Text(read) => Some(read(parcel).replace('%', "%25").replace('\'', "%27")),
                // `Debug` always writes a point or an exponent, without which the number is a 32-bit integer.
                Double(read) => read(parcel).filter(|number| number.is_finite()).map(|number| format!("{number:?}")),
                Boolean(read) => Some(read(parcel).to_string()),
            };
            fields.extend(text.map(|text| (*name, text)));
        }
        in_ascii(&as_json(&fields))
    }
}

/// The server decodes a body in its own default character set.
fn in_ascii(json: &str) -> String {
    let mut ascii = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(byte.into()),
            _ => write!(ascii, "\\u{unit:04x}").expect("a string grows"),
        }
    }
    ascii
}

/// A definition that declares the event types, and has no agents or consumers.
pub fn definition() -> Value {
    let events = [EVENT, OCCURRENCE, PROBE].map(|it| it.declaration());
    json!({"epn": {
        "name": "Isoline",
        "events": events,
        "contexts": {"temporal": [], "segmentation": [], "composite": []},
        "epas": [],
        "consumers": [],
        "producers": [],
    }})
}

pub(crate) struct Proton {
    client: Client,
    last_answer: Option<Instant>,
}

impl Proton {
    pub fn new(client: Client) -> Proton {
        let route = if client.has_path() { ROUTE } else { DEFAULT_INSTANCE_ROUTE };
        Proton { client: client.at(route), last_answer: None }
    }

    fn post(&mut self, kind: &Type, parcel: &Parcel) -> Result<(), Failure> {
        thread::sleep(self.last_answer.map_or(Duration::ZERO, |last| GAP.saturating_sub(last.elapsed())));
        let outcome = self.client.post(kind.request(parcel).as_bytes(), &[], &REFUSALS);
        self.last_answer = Some(Instant::now());
        outcome
    }
}

impl Receiver for Proton {
    fn deliver(&mut self, parcel: &Parcel) -> Result<(), Failure> {
        let outcome = self.post(if parcel.event.pattern.is_some() { &OCCURRENCE } else { &EVENT }, parcel);
        if let Err(Failure::Refusal(_)) = outcome {
            self.post(&PROBE, parcel).map_err(|failure| match failure {
                Failure::Refusal(why) => Failure::Outage(format!(
                    "{why} even to a probe (load the event types that `isoline sink proton --definition` prints)"
                )),
                outage => outage,
            })?;
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::super::parcel;
    use super::*;

    #[test]
    fn text_stays_text_and_an_infinity_is_not_sent() {
        let event =
            json!({"id": "1", "monitor": "m", "time": "2024-01-01T00:00:00Z", "group": "l'é🔥%27", "threshold": 3e9});
        let mut parcel = parcel(event).unwrap();
        parcel.event.value = Some(f64::INFINITY);
        let request = EVENT.request(&parcel);
        let expected = [
            r#""group":"l%27\u00e9\ud83d\udd25%2527""#,
            r#""hasValue":"false""#,
            r#""partial":"false""#,
            r#""threshold":"3000000000.0""#,
            r#""timeMillis":"1704067200000.0""#,
        ];
        assert!(expected.iter().all(|field| request.contains(field)) && !request.contains(r#""value""#), "{request}");
    }
}
