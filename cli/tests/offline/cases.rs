//! Backtests each folder of `cases/`, whose README says what one holds.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::support::{Folder, Run, checkout};

type Fields = Map<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Want {
    events: Option<Vec<Fields>>,
    #[serde(default)]
    says: Vec<String>,
    #[serde(default)]
    piped: bool,
}

#[test]
fn every_case_gives_its_answer() {
    let mut cases = entries(&checkout().join("cli/tests/offline/cases"));
    cases.retain(|path| path.is_dir());
    assert!(!cases.is_empty());

    let mut faults = Vec::new();
    for case in &cases {
        let want: Want = serde_json::from_slice(&fs::read(case.join("want.json")).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", case.display()));
        for flags in ["", "--central"] {
            if let Err(fault) = judge(&run(case, &want, flags), &want) {
                faults.push(format!("{} {flags}: {fault}", name_of(case)));
            }
        }
    }
    assert!(faults.is_empty(), "{} of {} runs failed:\n\n{}", faults.len(), 2 * cases.len(), faults.join("\n\n"));
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

fn run(case: &Path, want: &Want, flags: &str) -> Run {
    let mut data = entries(case);
    data.retain(|path| name_of(path).starts_with("readings"));
    let folder = Folder::with(&[]);
    let mut command = folder.command(&format!("backtest monitors.toml {flags}"));
    if want.piped {
        command.stdin(File::open(data.pop().unwrap()).unwrap());
    }
    // With bare file names, the folder's name cannot supply a word that the messages lack.
    Run::of(command.current_dir(case).args(data.iter().map(|path| name_of(path))))
}

fn judge(run: &Run, want: &Want) -> Result<(), String> {
    // A panic, which exits with 101, is no refusal.
    let is_status_right = if want.events.is_some() { run.status == Some(0) } else { matches!(run.status, Some(1 | 2)) };
    if !is_status_right {
        return Err(format!("the exit status is {:?}, after:\n{}", run.status, run.errors));
    }
    let said = run.errors.to_lowercase();
    if let Some(word) = want.says.iter().find(|word| !said.contains(&word.to_lowercase())) {
        return Err(format!("{word:?} is not in:\n{}", run.errors));
    }

    let mut found: Vec<Value> = run.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    found.sort_by_key(|event| ["time", "monitor", "group"].map(|key| event[key].as_str().map(str::to_owned)));
    let wanted = want.events.as_deref().unwrap_or_default();
    let has_fields = |(event, fields): (&Value, &Fields)| fields.iter().all(|(key, value)| is_same(&event[key], value));
    if found.len() != wanted.len() || !found.iter().zip(wanted).all(has_fields) {
        return Err(format!("wanted {}, and found:\n{}", serde_json::to_string(wanted).unwrap(), run.out));
    }
    Ok(())
}

fn is_same(found: &Value, wanted: &Value) -> bool {
    match (found.as_f64(), wanted.as_f64()) {
        (Some(a), Some(b)) => (a - b).abs() <= (1e-6 * a.abs().max(b.abs())).max(1e-12),
        _ => found == wanted,
    }
}
