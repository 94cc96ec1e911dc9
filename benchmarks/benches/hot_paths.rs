//! What is done for every reading and every tick: `cargo bench -p isoline-benchmarks`

use std::time::{Duration, UNIX_EPOCH};

use divan::counter::ItemsCount;
use divan::{Bencher, black_box};
use isoline_engine::{Coordinator, Monitors, Site};
use isoline_language::{Fields, MonitorFile, Usage};
use isoline_readings::{Decoder, Record};

const AGGREGATES: [&str; 6] = ["count()", "mean(x)", "stddev(x)", "correlation(x, y)", "highest(x)", "distinct(x)"];

fn main() {
    divan::main();
}

#[divan::bench(args = ["json", "csv", "influx", "avro"])]
fn decode_a_record(bencher: Bencher, format: &str) {
    let avro = [&b"\x0anode1\x80\x80\x80\x80\x80\x60"[..], &21.37_f64.to_le_bytes()].concat();
    let (keys, value): (&str, &[u8]) = match format {
        "json" => ("time = 'time'", br#"{"node":"node1","time":1700000000123,"x":21.37}"#),
        "csv" => ("time = 'time'\ncolumns = ['node', 'time', 'x']", b"node1,1700000000123,21.37"),
        "influx" => ("", b"hall,node=node1 x=21.37 1700000000123000000"),
        _ => (
            r#"time = 'time'
            framing = 'bare'
            schema_text = '''{"type": "record", "name": "R", "fields": [{"name": "node", "type": "string"},
                {"name": "time", "type": "long"}, {"name": "x", "type": "double"}]}'''"#,
            &avro,
        ),
    };
    let file =
        MonitorFile::parse(&format!("[source]\ntopic = 't'\nformat = '{format}'\nnode = 'node'\n{keys}")).unwrap();
    let mut fields = Fields::default();
    fields.require(&["x".into()], Usage { number: true, text: false });
    let mut decoder = Decoder::new(&file.source.unwrap(), &fields).unwrap();
    let record = Record { key: None, value, timestamp: None, schema_header: None };
    bencher.bench_local(|| {
        decoder.decode(black_box(record), |reading| assert_eq!(reading.unwrap().number(0), Some(21.37)))
    });
}

/// A reading from each of 1,000 nodes enters a full window, one leaves, and the site tests its zone.
#[divan::bench(args = AGGREGATES)]
fn slide_a_window(bencher: Bencher, aggregate: &str) {
    ticks(bencher, aggregate, 1_000, 1_000);
}

/// It should not depend on the nodes that did not report.
#[divan::bench(args = [10, 1_000, 100_000])]
fn close_a_tick_with_one_reading(bencher: Bencher, nodes: usize) {
    ticks(bencher, "correlation(x, y, window = 100d)", nodes, 1);
}

/// Times a second in which `reporting` of the nodes report, after one in which all did.
fn ticks(bencher: Bencher, aggregate: &str, nodes: usize, reporting: usize) {
    let text = format!("[[monitor]]\nname = 'm'\nwhen = '{aggregate} > 1e9'\nwindow = '1m'");
    let monitors = Monitors::parse(&text, []).unwrap();
    let (mut site, mut coordinator) = (Site::new(&monitors, 0, 1), Coordinator::new(&monitors));
    let (names, mut second): (Vec<_>, u64) = ((0..nodes).map(|node| node.to_string()).collect(), 0);
    let mut tick = |reporting: usize| {
        second += 1;
        let time = UNIX_EPOCH + Duration::from_secs(second);
        for (name, mixed) in names[..reporting].iter().zip((second * 7_919..).step_by(31)) {
            let [x, y] = [mixed % 997, mixed % 89].map(|number| (number as f64 / 100.0).into());
            site.read(name, time, &[("x", x), ("y", y)]).unwrap();
        }
        site.close(time).unwrap();
        site.flush();
        while !site.is_settled() {
            std::iter::from_fn(|| site.poll()).for_each(|message| coordinator.receive(&message).unwrap());
            std::iter::from_fn(|| coordinator.poll()).for_each(|message| site.receive(&message).unwrap());
        }
    };
    tick(nodes);
    (0..100).for_each(|_| tick(reporting));
    bencher.counter(ItemsCount::new(reporting)).bench_local(|| tick(reporting));
}
