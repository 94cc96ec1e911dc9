//! Backtests: how fast they are, and how they grow.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use isoline_integration_tests::isoline;
use tempfile::TempDir;

use crate::fleet::{Fleet, Format, Reading, monitor_file, name};
use crate::meter::{Usage, run_to_end};
use crate::table::{heading, median};

/// A group for each `rack` of ten nodes.
const GROUPED: &str = "[[monitor]]\nname = 'rack'\nwhen = 'sum(load) > 45'\nwindow = '1m'\ngroup_by = 'rack'";

pub fn against_gzip(runs: u8) {
    let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    let Ok(entries) = fs::read_dir(shared.join("data/intel-lab")) else {
        return eprintln!("skipped the Intel workload: ../shared is absent");
    };
    let data: Vec<_> =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("gz".as_ref())).collect();
    let mut gzip = Command::new("sh");
    gzip.args(["-c", r#"exec gzip -dc "$@" >/dev/null"#, "sh"]).args(&data);
    let mut backtest = isoline();
    backtest.arg("backtest").arg(shared.join("workloads/intel-lab.toml")).args(&data);

    heading(&["The Intel workload", "Seconds", "CPU-seconds", "Peak MB"]);
    for (name, command) in [("`gzip -dc`", &mut gzip), ("`isoline backtest`", &mut backtest)] {
        let Usage { seconds, cpu_seconds, peak_bytes } = typical(command, runs);
        println!("| {name} | {seconds:.2} | {cpu_seconds:.2} | {:.0} |", peak_bytes / 1e6);
    }
}

pub fn scale(runs: u8) {
    let (three, grouped) = (monitor_file("t", Format::Json, 3), monitor_file("t", Format::Json, 0) + GROUPED);
    heading(&["Ten times the", "Seconds", "Ratio", "Peak MB", "Ratio"]);
    for (what, monitors, sizes) in [
        ("nodes: 100,000 to 1,000,000", &three, [(100_000, 3), (1_000_000, 3)]),
        ("groups: 10,000 to 100,000", &grouped, [(100_000, 3), (1_000_000, 3)]),
        ("rows: 1,000,000 to 10,000,000", &three, [(10_000, 100), (10_000, 1_000)]),
    ] {
        let [small, large] = sizes.map(|(nodes, seconds)| {
            let folder = write_files(Fleet::new(nodes, seconds), monitors);
            typical(&mut backtest(folder.path()), runs)
        });
        let times = format!("{:.2} to {:.2} | {:.1}", small.seconds, large.seconds, large.seconds / small.seconds);
        let (before, after) = (small.peak_bytes / 1e6, large.peak_bytes / 1e6);
        println!("| {what} | {times} | {before:.0} to {after:.0} | {:.1} |", after / before);
    }
}

/// For [`backtest`].
pub fn write_files(fleet: Fleet, monitors: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("monitors.toml"), monitors).unwrap();
    let mut out = BufWriter::new(File::create(folder.path().join("readings.csv")).unwrap());
    writeln!(out, "node,rack,time,temperature,load").unwrap();
    for Reading { node, time_ms, temperature, load } in fleet.readings() {
        writeln!(out, "{},{},{time_ms},{temperature},{load}", name(node), node / 10).unwrap();
    }
    out.flush().unwrap();
    folder
}

pub fn backtest(folder: &Path) -> Command {
    let mut command = isoline();
    command.current_dir(folder).args(["backtest", "monitors.toml", "readings.csv"]);
    command
}

/// The median of each figure.
fn typical(command: &mut Command, runs: u8) -> Usage {
    let all: Vec<Usage> = (0..runs).map(|_| run_to_end(command).0).collect();
    let of = |figure: fn(&Usage) -> f64| median(all.iter().map(figure));
    Usage { seconds: of(|it| it.seconds), cpu_seconds: of(|it| it.cpu_seconds), peak_bytes: of(|it| it.peak_bytes) }
}
