//! Patterns in `backtest` and `check`.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::support::{Folder, Run, minute_of, time_at};

const MONITOR: &str = "[source]\ntopic = 't'\nnode = 'host'\ntime = 'time'\n\
    [[monitor]]\nname = 'busy'\nwhen = 'sum(load) > 100'\nwindow = '1m'\nevery = '1m'\n";
const SEQUENCE: &str = "[[pattern]]\nname = 'p'\nwhen = 'a then b'\nwithin = '10m'\n";

fn lines(events: &[(&str, i64)]) -> String {
    events
        .iter()
        .map(|(event, minute)| format!("{{\"event\": \"{event}\", \"time\": \"{}\"}}\n", time_at(*minute)))
        .collect()
}

fn folder(patterns: &str, events: &str) -> Folder {
    Folder::with(&[("m.toml", patterns), ("e.jsonl", events)])
}

fn minutes(run: &Run) -> Vec<i64> {
    run.events().iter().filter(|event| event.pattern.is_some()).map(minute_of).collect()
}

fn stats(folder: &Folder) -> Value {
    serde_json::from_slice(&fs::read(folder.path("s.json")).unwrap()).unwrap()
}

#[test]
fn patterns_alone_need_no_data_and_take_events_in_any_order() {
    let events = lines(&[("b", 4), ("b", 30), ("a", 1), ("b", 0), ("a", 3), ("b", 2)]).replace('\n', "\r\n\n");
    let folder = folder(SEQUENCE, events.trim_end());
    for flags in ["", "--central", "--chaos 1", "--site-per-node"] {
        let run = folder.run(&format!("backtest m.toml --events e.jsonl --stats s.json {flags}"));
        run.says(0, &["6 outside events gave 2 events.", "The pattern `p` occurred 2 times."]);
        assert!(!run.errors.contains("warning"), "{}", run.errors);
        assert_eq!(minutes(&run), [2, 4], "{flags}");
        assert_eq!(stats(&folder)["patterns"], json!({"p": {"occurrences": 2, "over_cap": 0, "undecided": 0}}));
        assert_eq!(stats(&folder)["outside_events"], 6);
    }
    let run = Run::of(folder.command("backtest m.toml --events -").stdin(File::open(folder.path("e.jsonl")).unwrap()));
    let mut first: Value = serde_json::from_str(run.out.lines().next().unwrap()).unwrap();
    assert!(first.as_object_mut().unwrap().remove("id").is_some());
    let [a, b] = [1, 2].map(|minute| time_at(minute).to_string());
    assert_eq!(
        first,
        json!({"pattern": "p", "time": b, "events": [{"event": "a", "time": a}, {"event": "b", "time": b}]})
    );
}

#[test]
fn outside_events_meet_monitors_before_during_and_after_the_data() {
    let patterns = format!("{MONITOR}[[pattern]]\nname = 'p'\nwhen = 'a while busy'");
    let folder = folder(&patterns, &lines(&[("a", 0), ("a", 2), ("a", 3), ("a", 90)]));
    let rows: String =
        (1..).zip([1, 200, 1, 200]).map(|(minute, load)| format!("{},h,{load}\n", time_at(minute))).collect();
    fs::write(folder.path("d.csv"), format!("time,host,load\n{rows}")).unwrap();
    for flags in ["", "--central", "--chaos 1"] {
        let run = folder.run(&format!("backtest m.toml d.csv --events e.jsonl {flags}"));
        run.says(0, &["4 readings and 4 outside events gave 5 events."]);
        assert_eq!(minutes(&run), [2, 90], "{flags}");
    }
    folder.run("backtest m.toml d.csv").says(0, &["warning: patterns name `a`", "occurred 0 times"]);
}

#[test]
fn a_bad_line_fails_the_run_with_its_number() {
    for (line, words) in [
        ("a,2026-01-05", "not a JSON object"),
        (r#"{"event": "a"}"#, "no `time`"),
        (r#"{"time": 1}"#, "no `event`"),
        (r#"{"event": "a", "time": "\u001b[2J"}"#, "is not a time"),
        (r#"{"event": "p.resolved", "time": 1}"#, "`p` is defined in m.toml"),
        (&" ".repeat(2 << 20), "at most 1 MiB"),
    ] {
        let run =
            folder(SEQUENCE, &format!("{}\n{line}\n", lines(&[("a", 1)]))).run("backtest m.toml --events e.jsonl");
        run.says(1, &["e.jsonl, line 3: ", words]);
        assert!(!run.errors.contains('\x1b'));
    }
}

#[test]
fn a_wrong_call_is_refused() {
    let folder = folder(SEQUENCE, "");
    fs::write(folder.path("plain.toml"), MONITOR).unwrap();
    fs::write(folder.path("both.toml"), format!("{MONITOR}{SEQUENCE}")).unwrap();
    folder.run("backtest m.toml").says(2, &["--events FILE"]);
    folder.run("backtest m.toml e.jsonl").says(2, &["--events FILE"]);
    folder.run("backtest m.toml d.csv --events e.jsonl").says(2, &["no `[source]`"]);
    folder.run("backtest m.toml --events e.jsonl --stats e.jsonl").says(2, &["would overwrite"]);
    folder.run("backtest plain.toml --events e.jsonl").says(2, &["no `[[pattern]]`"]);
    folder.run("backtest both.toml --events -").says(2, &["cannot both"]);
    folder.run("backtest m.toml --events absent.jsonl").says(1, &["cannot read", "absent.jsonl"]);
    folder.run("backtest m.toml --events e.jsonl").says(0, &["0 outside events gave 0 events."]);
}

#[test]
fn misspelt_names_caps_and_unfinished_waits_are_reported() {
    let patterns = "[[pattern]]\nname = 'p'\nwhen = 'a then not ack'\nwithin = '7d'\ncontext = 'chronicle'";
    let events: Vec<_> = (0..2_003).map(|minute| ("a", minute)).chain([("akc", 5)]).collect();
    let folder = folder(patterns, &lines(&events));
    let phrases = ["patterns name `ack`", "no pattern names `akc` (1 outside event)", "a cap 3 times", "2,000 waits"];
    folder.run("backtest m.toml --events e.jsonl --stats s.json").says(0, &phrases);
    assert_eq!(stats(&folder)["patterns"]["p"], json!({"occurrences": 0, "over_cap": 3, "undecided": 2_000}));
}

#[test]
fn check_shows_how_a_pattern_is_read_and_what_comes_from_outside() {
    folder(SEQUENCE, "").run("check m.toml").says(0, &["is valid, with 1 pattern."]);
    let above = "[[pattern]]\nname = 'q'\nwhen = 'p then busy.resolved or deploy while freeze'";
    let run = folder(&format!("{MONITOR}{SEQUENCE}{above}"), "").run("check m.toml");
    run.says(0, &["with 1 monitor and 2 patterns."]);
    for phrase in ["p then (busy.resolved or (deploy while freeze))", "within 10m", "them: `deploy`, `freeze`.\n"] {
        assert!(run.out.contains(phrase), "{phrase:?} is not in:\n{}", run.out);
    }
}
