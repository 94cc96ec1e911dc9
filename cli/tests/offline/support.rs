use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use isoline_schemas::Event;
use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;

/// 2026-01-05T00:00:00Z, where generated data starts.
const START_SECOND: i64 = 1_767_571_200;

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn time_at(minute: i64) -> Timestamp {
    Timestamp::from_second(START_SECOND + 60 * minute).unwrap()
}

pub fn second_of(event: &Event) -> i64 {
    event.time.parse::<Timestamp>().unwrap().as_second()
}

pub fn minute_of(event: &Event) -> i64 {
    (second_of(event) - START_SECOND) / 60
}

/// A working directory for the binary.
pub struct Folder(TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, text) in files {
            fs::write(folder.path(name), text).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_isoline"));
        command.current_dir(&self.0).args(arguments.split_whitespace()).stdin(Stdio::null());
        // With it, `check` would go on to a cluster.
        command.env_remove("ISOLINE_BROKERS");
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub out: String,
    pub errors: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        Self {
            status: status.code(),
            out: String::from_utf8(stdout).unwrap(),
            errors: String::from_utf8(stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn says(&self, status: i32, phrases: &[&str]) {
        assert_eq!(self.status, Some(status), "{self:#?}");
        for phrase in phrases {
            assert!(self.errors.contains(phrase), "{phrase:?} is not in:\n{}", self.errors);
        }
        assert!(status == 0 || self.out.is_empty(), "{self:#?}");
    }

    #[track_caller]
    pub fn events(&self) -> Vec<Event> {
        assert_eq!(self.status, Some(0), "{}", self.errors);
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub struct Outcome {
    pub events: Vec<Event>,
    pub stats: Value,
}

impl Outcome {
    pub fn count(&self, monitor: &str, of: &str) -> u64 {
        self.stats["monitors"][monitor][of].as_u64().unwrap()
    }
}

#[track_caller]
pub fn backtest(monitors: &Path, data: &[impl AsRef<OsStr>], flags: &str) -> Outcome {
    let folder = Folder::with(&[]);
    let run = Run::of(folder.command(&format!("backtest --stats stats.json {flags}")).arg(monitors).args(data));
    assert_eq!(run.status, Some(0), "{} {flags}: {}", monitors.display(), run.errors);
    let events = run.events();
    assert!(events.is_sorted_by_key(second_of), "{flags}: the events are not in time order");
    Outcome { events, stats: serde_json::from_slice(&fs::read(folder.path("stats.json")).unwrap()).unwrap() }
}
