//! Stands in for PROTON's event endpoint. It refuses what PROTON refuses, and flags what PROTON would accept and misread.

use std::collections::BTreeMap;

use isoline_integration_tests::HttpRequest;
use serde_json::{Map, Value, json};

const ROUTE: &str = "/ProtonOnWebServer/rest/events";
const BUILT_IN: [(&str, &str); 11] = [
    ("Name", "String"),
    ("OccurrenceTime", "Date"),
    ("DetectionTime", "Date"),
    ("EventId", "UUID"),
    ("Certainty", "Double"),
    ("EventSource", "String"),
    ("Annotation", "String"),
    ("Duration", "Double"),
    ("Cost", "Double"),
    ("ExpirationTime", "Date"),
    ("Chronon", "internal"),
];
/// These keys make PROTON read a body as another format.
const FORMAT_KEYS: [&str; 3] = ["$class", "contextResponses", "data"];

#[derive(Default)]
pub struct Engine {
    /// For each event type, the types of its declared attributes.
    types: BTreeMap<String, BTreeMap<String, String>>,
    /// With defaults in place of what was left out.
    pub stored: Vec<Value>,
    pub misread: Vec<String>,
    pub refused: usize,
}

impl Engine {
    pub fn load(&mut self, definition: &Value) {
        let (epn, text) = (&definition["epn"], |value: &Value| value.as_str().unwrap().to_owned());
        assert!(!text(&epn["name"]).contains('.'));
        assert!(["epas", "consumers", "producers"].iter().all(|member| epn[member].is_array()));
        assert!(["temporal", "segmentation", "composite"].iter().all(|member| epn["contexts"][member].is_array()));
        for event in epn["events"].as_array().unwrap() {
            let mut attributes = BTreeMap::new();
            for attribute in event["attributes"].as_array().unwrap() {
                let name = text(&attribute["name"]);
                assert!(!BUILT_IN.iter().any(|it| it.0 == name) && !FORMAT_KEYS.contains(&name.as_str()), "{name}");
                assert_eq!(attribute["dimension"], 0);
                assert_eq!(attributes.insert(name, text(&attribute["type"])), None);
            }
            self.types.insert(text(&event["name"]), attributes);
        }
    }

    pub fn answer(&mut self, request: &HttpRequest) -> (u16, String) {
        let content_type = request.headers.get("content-type").and_then(|it| it.split(';').next());
        let status = match () {
            () if request.path != ROUTE => 404,
            () if request.method != "POST" => 405,
            () if content_type != Some("application/json") => 415,
            () if self.take(&request.body).is_some() => return (200, String::new()),
            () => 500,
        };
        self.refused += 1;
        (status, "Could not parse json".into())
    }

    fn take(&mut self, body: &[u8]) -> Option<()> {
        let mut objects = serde_json::Deserializer::from_slice(body).into_iter::<Map<String, Value>>();
        let sent = objects.next()?.ok()?;
        let declared = self.types.get(sent.get("Name")?.as_str()?)?;
        let mut misread = Vec::new();
        misread.extend(objects.next().map(|_| "only the first object is read".to_owned()));
        misread.extend((!body.is_ascii()).then(|| "the server's character set may not be UTF-8".to_owned()));
        let mut stored: Map<_, _> = declared.iter().map(|(name, kind)| (name.clone(), default(kind))).collect();
        for (name, value) in &sent {
            let built_in = BUILT_IN.iter().find(|it| it.0 == name).map(|it| it.1);
            let kind = declared.get(name).map(String::as_str).or(built_in)?;
            if value.is_null() {
                continue;
            }
            let text = value.as_str()?;
            if kind == "String" && text.matches('\'').count() % 2 == 1 || kind == "Date" && text.contains('T') {
                return None;
            }
            match evaluate(kind, text) {
                Some(value) => drop(stored.insert(name.clone(), value)),
                None => misread.push(format!("{name}: {text}")),
            }
        }
        self.stored.push(stored.into());
        self.misread.extend(misread);
        Some(())
    }
}

fn default(kind: &str) -> Value {
    match kind {
        "String" => json!(""),
        "Boolean" => json!(true),
        "Date" => Value::Null,
        _ => json!(0.0),
    }
}

/// `None` if PROTON would store something other than was meant. A date always may be, by the server's time zone.
fn evaluate(kind: &str, text: &str) -> Option<Value> {
    match kind {
        "String" if !text.contains('\'') => Some(text.into()),
        "Double" if text.contains(['.', 'e']) => text.parse::<f64>().ok().filter(|it| it.is_finite()).map(Value::from),
        "Integer" | "Long" => text.parse::<i32>().ok().map(Value::from),
        "Boolean" => text.parse::<bool>().ok().map(Value::from),
        _ => None,
    }
}

#[test]
fn it_is_as_strict_as_the_engine() {
    let types = [("s", "String"), ("d", "Double"), ("l", "Long"), ("b", "Boolean")];
    let types = BTreeMap::from([("T".to_owned(), types.map(|(name, kind)| (name.into(), kind.into())).into())]);
    let outcome = |body: &str| {
        let mut engine = Engine { types: types.clone(), ..Engine::default() };
        engine.take(body.as_bytes()).map(|()| engine.misread.len())
    };
    let with = |field: &str| outcome(&format!(r#"{{"Name":"T",{field}}}"#));
    for good in [r#""s":"\u00e9\\\"""#, r#""d":"1e-7""#, r#""d":null"#, r#""b":"false""#] {
        assert_eq!(with(good), Some(0), "{good}");
    }
    for refused in
        [r#""x":"1""#, r#""d":1.5"#, r#""b":true"#, r#""s":"it's""#, r#""OccurrenceTime":"2023-11-14T22:13:20Z""#]
    {
        assert_eq!(with(refused), None, "{refused}");
    }
    for body in ["", "{}", r#"{"Name":"t"}"#, r#"[{"Name":"T"}]"#, r#"{"Name":"T""#] {
        assert_eq!(outcome(body), None, "{body}");
    }
    let numbers = [r#""d":"3000000000""#, r#""d":"NaN""#, r#""d":"null""#, r#""d":"1.0+1""#, r#""l":"1700000000123""#];
    let others =
        [r#""s":"it''s""#, r#""s":"é""#, r#""b":"no""#, r#""EventId":"7""#, r#""OccurrenceTime":"1700000000123""#];
    for misread in numbers.into_iter().chain(others).chain([r#""s":""}{"Name":"T""#]) {
        assert_eq!(with(misread), Some(1), "{misread}");
    }
}
