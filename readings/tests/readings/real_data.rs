//! Published data sets, against the counts that come with them.

use std::path::Path;

use isoline_language::Source;
use isoline_readings::Files;

use crate::support::*;

/// Checks the number of rows, and how often each field is missing or `NA`.
fn check(folder: &str, source: &Source, names: &str, rows: u64, missing: &[usize]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data").join(folder);
    let Ok(entries) = folder.read_dir() else {
        assert!(std::env::var_os("CI").is_none(), "{} is absent", folder.display());
        return eprintln!("skipped: {} is absent", folder.display());
    };
    let paths: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "gz"))
        .collect();
    let mut readings = Files::new(source, &paths).memory_budget(8 << 20).readings(&fields(names), |_, _| {}).unwrap();
    let (mut count, mut latest, mut counted) = (0, i64::MIN, vec![0; missing.len()]);
    while let Some(reading) = readings.next_reading().unwrap() {
        assert!(reading.time >= latest);
        (count, latest) = (count + 1, reading.time);
        for (slot, missing) in counted.iter_mut().enumerate() {
            *missing +=
                usize::from(reading.number(slot).is_none() && reading.text(slot).is_none_or(|text| text == "NA"));
        }
    }
    assert_eq!((count, &counted[..]), (rows, missing));
    assert_eq!(readings.summary().warnings(), [""; 0]);
}

#[test]
fn intel_lab() {
    let source = Source {
        columns: Some(texts(&["date", "clock", "epoch", "mote", "temperature", "humidity", "light", "voltage"])),
        delimiter: Some(b' '),
        node: texts(&["mote"]),
        time: texts(&["date", "clock"]),
        ..source()
    };
    check("intel-lab", &source, "#temperature #humidity #light #voltage", 934_376, &[49, 48, 33_116, 0]);
}

#[test]
fn beijing_air() {
    let source = Source {
        node: texts(&["station"]),
        time: texts(&["year", "month", "day", "hour"]),
        time_format: Some("%Y %m %d %H".into()),
        ..source()
    };
    check("beijing-air", &source, "#PM2.5 #CO 'wd", 420_768, &[8739, 20_701, 1822]);
}

#[test]
fn online_retail() {
    let source = Source { node: texts(&["InvoiceNo"]), time: texts(&["InvoiceDate"]), ..source() };
    check("online-retail", &source, "'CustomerID 'Description #Quantity", 156_394, &[34_824, 151, 0]);
}
