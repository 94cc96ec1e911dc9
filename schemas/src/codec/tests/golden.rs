//! Bytes that were written once and must be read for ever.
//!
//! `golden/` holds a record for each schema, named by its kind and fingerprint, and its values as JSON. For a new
//! schema, `UPDATE_SCHEMAS=1 cargo test -p isoline-schemas --lib golden` adds the pair. It never replaces one.

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use super::sample;
use crate::codec::*;
use crate::{Event, Nanos};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("golden")
}

pub fn check<T: Record + PartialEq + Debug>(kind: &str) {
    let path_of =
        |schema: &Schema| folder().join(format!("{kind}-{:016x}.bin", u64::from_le_bytes(*schema.rabin_fingerprint())));
    let current = path_of(&T::schemas()[0]);
    if std::env::var_os("UPDATE_SCHEMAS").is_some() && !current.exists() {
        let record: T = sample(&T::schemas()[0]);
        fs::write(&current, encode(&record)).unwrap();
        fs::write(current.with_extension("json"), serde_json::to_string(&record).unwrap() + "\n").unwrap();
    }
    assert!(T::schemas().iter().all(|schema| path_of(schema).exists()), "{kind} lacks a golden record: see golden.rs");

    for path in fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if name.starts_with(&format!("{kind}-")) && name.ends_with(".bin") {
            let mut bytes = fs::read(&path).unwrap();
            let values: T = serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
            assert_eq!(decode(&bytes), Ok(values), "{name}");

            // The same datum under a schema that this version does not know.
            bytes[MARKER.len()] ^= 1;
            assert!(matches!(decode::<T>(&bytes), Err(DecodeError::Newer { .. })), "{name}");
        }
    }
}

#[test]
fn every_kind_of_record_is_still_read_and_a_newer_one_is_refused() {
    check_golden_records();
}

#[test]
fn retirement_keys_never_change() {
    let key = |monitor: Option<&str>| {
        Retirement { topic: "hall".into(), node: "a/7".into(), time: Nanos(1), monitor: monitor.map(Into::into) }.key()
    };
    assert_eq!([key(None), key(Some("hot"))], ["retired/hall/*/a/7", "retired/hall/hot/a/7"]);
}

#[test]
fn events_keep_their_json() {
    let text = |text: &str| text.to_owned();
    let plain = Event {
        id: text("1f"),
        monitor: text("hot"),
        state: text("resolved"),
        time: text("2004-03-02T07:39:30Z"),
        ..Event::default()
    };
    let full = Event {
        group: Some(text("west")),
        by: [(text("hall"), text("west"))].into(),
        value: Some(13.5),
        threshold: Some(5.0),
        values: vec![Some(13.5), None],
        reason: Some(text("deleted")),
        partial: true,
        labels: [(text("team"), text("ops"))].into(),
        ..plain.clone()
    };
    let golden = fs::read_to_string(folder().join("events.jsonl")).unwrap();
    assert_eq!([&plain, &full].map(|event| serde_json::to_string(event).unwrap() + "\n").concat(), golden);
    let from_newer = golden.replace(r#""id""#, r#""novelty":[1],"id""#);
    assert_eq!(
        from_newer.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Event>>(),
        [plain, full]
    );
}
