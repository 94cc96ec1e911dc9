//! The files in `../shared` are read as their publishers describe them.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::time::SystemTime;

use flate2::read::GzDecoder;
use isoline_engine::{Coordinator, Monitors, Site, Value};
use isoline_language::{Fields, Monitor, MonitorFile, Usage};
use isoline_readings::Files;

use crate::support::checkout;

const NUMBER: Usage = Usage { number: true, text: false };
const TEXT: Usage = Usage { number: false, text: true };

fn shared_files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = checkout().join("../shared").join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|end| end == extension)).collect();
    assert!(!paths.is_empty(), "{folder} has no .{extension} files");
    paths
}

/// Checks the number of rows, and how often each field is missing or `NA`.
fn check(data_set: &str, source_keys: &str, rows: u64, missing: &[(&str, Usage, usize)]) {
    let source = MonitorFile::parse(&format!("[source]\ntopic = 'readings'\n{source_keys}")).unwrap().source.unwrap();
    let mut fields = Fields::default();
    for &(name, usage, _) in missing {
        fields.require(&[name.to_owned()], usage);
    }
    let paths = shared_files(&format!("data/{data_set}"), "gz");
    let mut readings = Files::new(&source, &paths).memory_budget(8 << 20).readings(&fields, |_, _| {}).unwrap();
    let (mut count, mut latest, mut counted) = (0, None, vec![0; missing.len()]);
    while let Some(reading) = readings.next_reading().unwrap() {
        assert!(Some(reading.time) >= latest);
        (count, latest) = (count + 1, Some(reading.time));
        for (slot, missing) in counted.iter_mut().enumerate() {
            *missing +=
                usize::from(reading.number(slot).is_none() && reading.text(slot).is_none_or(|text| text == "NA"));
        }
    }
    assert_eq!((count, counted), (rows, missing.iter().map(|&(.., count)| count).collect()));
    assert_eq!(readings.summary().warnings(), [""; 0]);
}

#[test]
#[cfg_attr(not(has_shared), ignore = "needs ../shared")]
fn intel_lab() {
    let source = "
        columns = ['date', 'clock', 'epoch', 'mote', 'temperature', 'humidity', 'light', 'voltage']
        delimiter = ' '
        node = 'mote'
        time = ['date', 'clock']";
    let missing =
        [("temperature", NUMBER, 49), ("humidity", NUMBER, 48), ("light", NUMBER, 33_116), ("voltage", NUMBER, 0)];
    check("intel-lab", source, 934_376, &missing);
}

#[test]
#[cfg_attr(not(has_shared), ignore = "needs ../shared")]
fn beijing_air() {
    let source = "node = 'station'\ntime = ['year', 'month', 'day', 'hour']\ntime_format = '%Y %m %d %H'";
    check("beijing-air", source, 420_768, &[("PM2.5", NUMBER, 8739), ("CO", NUMBER, 20_701), ("wd", TEXT, 1822)]);
}

#[test]
#[cfg_attr(not(has_shared), ignore = "needs ../shared")]
fn online_retail() {
    let missing = [("CustomerID", TEXT, 34_824), ("Description", TEXT, 151), ("Quantity", NUMBER, 0)];
    check("online-retail", "node = 'InvoiceNo'\ntime = 'InvoiceDate'", 156_394, &missing);
}

#[test]
#[cfg_attr(not(has_shared), ignore = "needs ../shared")]
fn the_workloads_are_valid_and_warn_only_of_last() {
    for path in shared_files("workloads", "toml") {
        let file = MonitorFile::parse(&fs::read_to_string(path).unwrap()).unwrap();
        assert!(file.warnings.iter().all(|warning| warning.message.contains("`last` alone")), "{}", file.warnings);
        for monitor in file.monitors {
            assert_eq!(Monitor::from_record(&monitor.record).unwrap(), monitor);
        }
    }
}

/// A worker may take a partition over anywhere, and has then seen nothing of how often its counters dip.
#[test]
#[cfg_attr(not(has_shared), ignore = "needs ../shared")]
fn no_stretch_of_a_real_counter_is_taken_for_several_series() {
    const FIELDS: [&str; 6] = ["epoch", "mote", "temperature", "humidity", "light", "voltage"];
    let text = "[[monitor]]\nname = 'm'\nwhen = 'rate(epoch) > 3'\nwindow = '1h'\nevery = '1m'";
    let monitors = Monitors::parse(text, []).unwrap();
    let mut by_mote = BTreeMap::<String, Vec<(SystemTime, Vec<String>)>>::new();
    for path in shared_files("data/intel-lab", "gz") {
        for line in BufReader::new(GzDecoder::new(fs::File::open(path).unwrap())).lines() {
            let cells: Vec<String> = line.unwrap().split(' ').map(String::from).collect();
            let time: jiff::Timestamp = format!("{}T{}Z", cells[0], cells[1]).parse().unwrap();
            by_mote.entry(cells[3].clone()).or_default().push((time.into(), cells[2..].to_vec()));
        }
    }
    assert!(by_mote.len() > 50);

    let mut warnings = Vec::new();
    for (mote, rows) in &mut by_mote {
        rows.sort();
        for stretch in rows.windows(300).step_by(60) {
            let (mut site, mut coordinator) = (Site::new(&monitors, 0, 1), Coordinator::new(&monitors));
            for (time, cells) in stretch {
                let fields: Vec<(&str, Value)> = FIELDS.into_iter().zip(cells.iter().map(Value::from)).collect();
                site.read(mote, *time, &fields).unwrap();
            }
            site.flush();
            coordinator.receive(&site.poll().unwrap()).unwrap();
            warnings.extend(coordinator.warnings());
        }
    }
    assert!(warnings.is_empty(), "{} stretches, such as {:#?}", warnings.len(), &warnings[..warnings.len().min(12)]);
}
