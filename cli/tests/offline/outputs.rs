//! What `--stats` and `--report` may replace.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use crate::support::{Folder, Run};

const MONITORS: &str = "[source]\ntopic = 't'\nnode = 'host'\ntime = 'time'
[[monitor]]\nname = 'busy'\nwhen = 'sum(load) > 100'\nwindow = '1m'\nevery = '1m'";
const DATA: &str = "time,host,load\n2026-01-05T00:01:00Z,a,200\n";

/// As the first release wrote them, with the middle left out.
const OLD_STATS: &str = r#"{"rejected":0,"non_numeric":0,"late":0,"outside_events":0,"readings":9,"monitors":{}}"#;
const OLD_REPORT: &str = "<!doctype html>\n<html lang=\"en\">\n  <head>\n    <title>Backtest · isoline</title>\n";

fn folder(existing: &str) -> Folder {
    Folder::with(&[("m.toml", MONITORS), ("d.txt", DATA), ("out", existing)])
}

fn text(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path(name)).unwrap()
}

#[test]
fn an_output_replaces_only_one_of_its_kind() {
    let (line, page) = (r#"{"host":"a","readings":3}"#, "<!doctype html><title>Shop</title>");
    for (flag, own, other) in [("--stats", OLD_STATS, OLD_REPORT), ("--report", OLD_REPORT, OLD_STATS)] {
        for precious in [DATA, line, page, other, &format!("{OLD_STATS}\n{OLD_STATS}")] {
            let folder = folder(precious);
            folder.run(&format!("backtest m.toml {flag} out d.txt")).says(2, &["out, which is not an earlier output"]);
            assert_eq!(text(&folder, "out"), precious);
        }
        for replaceable in ["", own] {
            let folder = folder(replaceable);
            for _ in 0..2 {
                folder.run(&format!("backtest m.toml {flag} out d.txt")).says(0, &[]);
                assert!(text(&folder, "out").contains(r#""readings":1,"#));
            }
        }
    }
}

#[test]
fn a_run_that_is_stopped_leaves_the_earlier_output_and_nothing_else() {
    let folder = folder(OLD_STATS);
    let rows: String = (0..20_000).map(|it| format!("{},a,{}\n", 1_767_571_200 + 60 * it, 200 * (it % 2))).collect();
    fs::write(folder.path("d.txt"), format!("time,host,load\n{rows}")).unwrap();
    // Its events fill the pipe, so it cannot finish.
    let mut run = folder.command("backtest m.toml d.txt --stats out").stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(text(&folder, "out"), OLD_STATS);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 3);
}

#[test]
fn links_and_permissions_are_kept() {
    let folder = folder(OLD_STATS);
    let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;
    fs::set_permissions(folder.path("out"), Permissions::from_mode(0o640)).unwrap();
    symlink("out", folder.path("stats")).unwrap();
    symlink("new", folder.path("report")).unwrap();
    folder.run("backtest m.toml d.txt --stats stats --report report").says(0, &[]);
    assert!(folder.path("stats").is_symlink() && text(&folder, "out").contains(r#""readings":1,"#));
    assert!(folder.path("report").is_symlink());
    assert_eq!((mode("out"), mode("new")), (0o640, mode("d.txt")));
}

#[test]
fn standard_output_gets_the_stats_after_the_events() {
    let (folder, arguments) = (folder(""), "backtest m.toml d.txt --stats /dev/stdout");
    let piped = folder.run(arguments).out;
    assert!(matches!(piped.lines().collect::<Vec<_>>()[..], [a, b] if a.contains("firing") && b.contains("rejected")));
    Run::of(folder.command(arguments).stdout(File::create(folder.path("out")).unwrap())).says(0, &[]);
    assert_eq!(text(&folder, "out"), piped);
}
