//! The engine by itself, through its public interface.

use std::fs;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use isoline_engine::{Coordinator, Monitors, Site};
use serde_json::Value;

use crate::files;
use crate::fleet::{Fleet, Format, Reading, monitor_file, name};
use crate::meter::{memory, run_to_end};
use crate::table::heading;

/// It must come first, while the process has no freed memory to use again.
pub fn bytes_per_node() {
    let fleet = Fleet::new(50_000, 130);
    let newest = "[[monitor]]\nname = 'm'\nwhen = 'mean(temperature) > 20'\nlast = 1";
    let mut kept = Vec::new();
    heading(&["Monitors, with a reading a second", "Bytes per node"]);
    for (what, text) in [
        ("A mean of the last reading", newest),
        ("A mean over 1m", &monitor_file("t", Format::Json, 1)),
        ("The benchmark's three", &monitor_file("t", Format::Json, 3)),
    ] {
        let before = memory("self", "VmRSS").unwrap();
        let mut sites = [Site::new(&Monitors::parse(text, []).unwrap(), 0, 1)];
        (0..fleet.seconds).for_each(|second| read_second(fleet, second, &mut sites));
        println!("| {what} | {:.0} |", (memory("self", "VmRSS").unwrap() - before) / fleet.nodes as f64);
        kept.push(sites);
    }
}

pub fn sites() {
    let (fleet, text) = (Fleet::new(10_000, 600), monitor_file("t", Format::Json, 3));
    let folder = files::write_files(fleet, &text);
    heading(&[
        "Sites",
        "Messages",
        "Share of the baseline",
        "Synchronisations",
        "kB/s to the coordinator",
        "Its share of a core",
    ]);
    for count in [10, 100, 1_000] {
        run_to_end(files::backtest(folder.path()).args(["--stats", "stats.json", "--partitions", &count.to_string()]));
        let stats: Value = serde_json::from_slice(&fs::read(folder.path().join("stats.json")).unwrap()).unwrap();
        let total = |key| stats["monitors"].as_object().unwrap().values().map(|it| it[key].as_f64().unwrap()).sum();
        let [messages, baseline, syncs]: [f64; 3] = ["messages", "baseline", "syncs"].map(total);
        let (bytes, busy) = coordinator_load(fleet, &Monitors::parse(&text, []).unwrap(), count);
        let [bytes, busy] = [bytes as f64 / 1e3, 100.0 * busy.as_secs_f64()].map(|it| it / fleet.seconds as f64);
        println!("| {count} | {messages} | {:.1}% | {syncs} | {bytes:.1} | {busy:.3}% |", 100.0 * messages / baseline);
    }
}

/// The bytes that it takes in and the time that it works, with a heartbeat from each site every second.
fn coordinator_load(fleet: Fleet, monitors: &Monitors, count: u16) -> (usize, Duration) {
    let mut sites: Vec<Site> = (0..count).map(|index| Site::new(monitors, index, count)).collect();
    let (mut coordinator, mut bytes, mut busy) = (Coordinator::new(monitors), 0, Duration::ZERO);
    for second in 0..fleet.seconds {
        read_second(fleet, second, &mut sites);
        sites.iter_mut().for_each(Site::flush);
        while !sites.iter().all(Site::is_settled) {
            let up: Vec<Vec<u8>> = sites.iter_mut().flat_map(|site| std::iter::from_fn(|| site.poll())).collect();
            let began = Instant::now();
            up.iter().for_each(|message| coordinator.receive(message).unwrap());
            let down: Vec<Vec<u8>> = std::iter::from_fn(|| coordinator.poll()).collect();
            busy += began.elapsed();
            bytes += up.iter().map(Vec::len).sum::<usize>();
            down.iter().for_each(|message| sites.iter_mut().for_each(|site| site.receive(message).unwrap()));
        }
    }
    (bytes, busy)
}

fn read_second(fleet: Fleet, second: i64, sites: &mut [Site]) {
    let time = |millis: i64| -> SystemTime { UNIX_EPOCH + Duration::from_millis(millis as u64) };
    for Reading { node, time_ms, temperature, load } in fleet.second(second) {
        let fields = [("temperature", temperature.into()), ("load", load.into())];
        sites[node % sites.len()].read(&name(node), time(time_ms), &fields).unwrap();
    }
    sites.iter_mut().for_each(|site| site.close(time(1000 * (fleet.start + second + 1))).unwrap());
}
