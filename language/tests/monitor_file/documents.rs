//! The files in the manual and the workloads are valid.

use std::fs;
use std::path::{Path, PathBuf};

use isoline_language::{Monitor, MonitorFile};

fn from_root(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

#[test]
fn the_examples_in_the_manual_are_valid() {
    let manual =
        ["docs/monitors.md", "docs/patterns.md"].map(|page| fs::read_to_string(from_root(page)).unwrap()).concat();
    let examples: Vec<_> = manual.split("```toml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(examples.len() > 1);
    for example in examples {
        let source = if example.contains("[source]") { "" } else { "[source]\ntopic = 't'\n" };
        let warnings = MonitorFile::parse(&format!("{source}{example}")).unwrap().warnings;
        assert!(warnings.is_empty(), "{warnings}");
    }
}

#[test]
fn the_workloads_are_valid_and_warn_only_of_last() {
    let Ok(entries) = fs::read_dir(from_root("../shared/workloads")) else {
        assert!(std::env::var_os("CI").is_none(), "../shared/workloads is absent");
        return eprintln!("skipped: ../shared/workloads is absent");
    };
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("toml".as_ref()));
    let files: Vec<_> = paths.map(|path| MonitorFile::parse(&fs::read_to_string(path).unwrap()).unwrap()).collect();
    assert!(!files.is_empty());
    for file in files {
        assert!(file.warnings.iter().all(|warning| warning.message.contains("`last` alone")), "{}", file.warnings);
        for monitor in file.monitors {
            assert_eq!(Monitor::from_record(&monitor.record).unwrap(), monitor);
        }
    }
}
