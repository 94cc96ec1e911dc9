//! A reading's series and id, in every format.

use isoline_language::{Fields, Format, Nanos, Reading, Source};
use isoline_readings::{Decoder, Files};

use crate::support::*;

pub fn with_series(names: &str) -> Fields {
    let mut fields = fields(names);
    fields.require_series();
    fields
}

pub fn readings_of(source: &Source, fields: &Fields, values: &[impl AsRef<[u8]>]) -> Vec<Reading> {
    let (mut decoder, mut readings) = (Decoder::new(source, fields).unwrap(), Vec::new());
    for value in values {
        let record = isoline_readings::Record { timestamp: Some(Nanos(1)), ..record(value) };
        decoder.decode(record, |reading| readings.push(reading.unwrap().clone()));
    }
    readings
}

fn series_of(source: &Source, values: &[&str]) -> Vec<String> {
    readings_of(source, &with_series(""), values).into_iter().map(|reading| reading.series).collect()
}

/// The readings of a file, which must be those of the records that are made of it.
pub fn readings_in(source: &Source, fields: &Fields, text: &str) -> Vec<Reading> {
    let (_folder, paths) = save(&[("data", text.as_bytes())]);
    let files = Files::new(source, &paths);
    let (mut sorted, mut records) =
        (files.readings(fields, |_, _| {}).unwrap(), files.records(fields, |_, _| {}).unwrap());
    let (mut readings, mut values) = (Vec::new(), Vec::new());
    while let Some(reading) = sorted.next_reading().unwrap() {
        readings.push(reading.clone());
        values.push(records.next_record().unwrap().unwrap().value.to_vec());
    }
    assert_eq!(readings_of(source, fields, &values), readings);
    readings
}

fn influx() -> Source {
    Source { format: Format::Influx, node: texts(&["host"]), time: Vec::new(), ..source() }
}

#[test]
fn named_fields_make_a_series_only_when_one_is_needed() {
    let source = Source { series: Some(texts(&["kind", "path"])), ..source() };
    let records = [
        r#"{"node":"a","time":1,"kind":"x/y","path":"/var"}"#,
        r#"{"node":"b","time":1,"kind":"NA","path":7}"#,
        r#"{"node":"b","time":1,"kind":null,"path":7}"#,
        r#"{"node":"b","time":1}"#,
    ];
    assert_eq!(series_of(&source, &records), [r"a/x\/y//var", "b/NA/7", "b//7", "b//"]);
    assert!(readings_of(&source, &fields(""), &records).iter().all(|reading| reading.series.is_empty()));
    let csv = Source { format: Format::Csv, columns: Some(texts(&["node", "time", "kind", "path"])), ..source };
    assert_eq!(series_of(&csv, &["a,1,NA,/\na,1,,/"]), ["a/NA//", "a///"]);
    assert_eq!(series_of(&Source { series: Some(Vec::new()), ..influx() }, &["m,host=a,k=b v=1"]), [""]);
}

#[test]
fn tags_make_one_series_in_any_order_and_format() {
    let expected = ["a/disk,device=sda1,path=/var", "a/disk,device=sda2,path=/", r"a/my\ disk,path=C:\x\,y\=z"];
    let lines = "disk,host=a,path=/var,device=sda1 v=1 1\ndisk,device=sda2,host=a,path=/ v=1 2\nmy\\ disk,path=C:\\x\\,y\\=z,host=a v=1 3";
    assert_eq!(series_of(&influx(), &[lines]), expected);

    let json = [
        r#"{"fields":{"v":1},"name":"disk","tags":{"path":"/var","host":"a","device":"sda1"},"time":1}"#,
        r#"{"fields":{"v":1},"name":"disk","tags":{"path":"/","host":"a","device":"sda2"},"time":2}"#,
        r#"{"name":"my disk","tags":{"device":null,"host":"a","path":"C:\\x,y=z"},"time":3}"#,
    ];
    let telegraf = Source { node: texts(&["tags.host"]), ..source() };
    assert_eq!(series_of(&telegraf, &json), expected);
    let batch = format!(r#"{{"metrics":[{}]}}"#, json.join(","));
    assert_eq!(series_of(&Source { rows: Some("metrics".into()), ..telegraf.clone() }, &[&batch]), expected);

    let columns =
        "time,name,tags.path,tags.host,tags.device\n1,disk,/var,a,sda1\n2,disk,/,a,sda2\n3,my disk,\"C:\\x,y=z\",a,";
    for text in [columns, &json.join("\n")] {
        let series: Vec<_> = readings_in(&telegraf, &with_series(""), text).into_iter().map(|it| it.series).collect();
        assert_eq!(series, expected);
    }
}

#[test]
fn an_id_is_a_stable_hash_of_its_fields_or_of_the_line() {
    let ids = |readings: Vec<Reading>| readings.into_iter().map(|reading| reading.id).collect::<Vec<_>>();
    let hash = |text: &str| Some(xxhash_rust::xxh3::xxh3_64(text.as_bytes()));
    let source = Source { id: Some(texts(&["boot", "seq"])), ..source() };
    let file = "node,time,boot,seq\na,1,1,23\na,2,12,3\na,3,NA,3\na,4,,3";
    assert_eq!(ids(readings_in(&source, &fields(""), file)), [hash("1/23"), hash("12/3"), hash("NA/3"), None]);

    let lines = ["m,host=a v=1 5\r\n  m,host=a v=1 5\nm,host=a v=2 5\nm,host=a v=1"];
    let (first, second) = (hash("m,host=a v=1 5"), hash("m,host=a v=2 5"));
    assert_eq!(ids(readings_of(&influx(), &fields(""), &lines)), [first, first, second, None]);
    assert_eq!(ids(readings_of(&Source { id: Some(Vec::new()), ..influx() }, &fields(""), &lines)), [None; 4]);
}

#[test]
fn a_long_number_keeps_its_digits() {
    let readings = readings_in(&source(), &fields("#v #w"), "node,time,v,w\na,1,-9007199254740993,9007199254740991");
    assert_eq!((readings[0].text(0), readings[0].text(1)), (Some("-9007199254740993"), None));
    assert_eq!(readings[0].number(1), Some(9007199254740991.0));
}

#[test]
fn sorted_readings_can_be_gone_through_again() {
    let rows: String = (0..500).map(|row| format!("n{row},{}\n", 1_700_000_000 + row * 7 % 100)).collect();
    let (source, (_folder, paths)) = (source(), save(&[("data", format!("node,time\n{rows}").as_bytes())]));
    for budget in [1000, 1 << 20] {
        let mut sorted = Files::new(&source, &paths).memory_budget(budget).readings(&fields(""), |_, _| {}).unwrap();
        let mut take = |count| {
            let taken: Vec<_> = (0..count).map_while(|_| sorted.next_reading().unwrap().cloned()).collect();
            sorted.rewind().unwrap();
            taken
        };
        let (some, all, again) = (take(7), take(1000), take(1000));
        assert_eq!((all.len(), &all[..7], &all), (500, &some[..], &again));
    }
}

#[test]
fn a_file_of_line_protocol_reads_as_its_topic_does() {
    let text = "# DML\ndisk,path=/,host=a used=2i 1710496801000000000\r\n\ndisk,host=a,path=/ used=1i 1710496800000000000\nbroken\ndisk,host=a used=3i\n";
    let readings = readings_in(&influx(), &with_series("#used"), text);
    let shown: Vec<_> = readings.iter().map(|it| (&*it.series, it.number(0), it.id.is_some())).collect();
    assert_eq!(shown, [("a/disk,path=/", Some(1.0), true), ("a/disk,path=/", Some(2.0), true)]);
    let (_, summary) = load(&influx(), "#used", text).unwrap();
    assert_eq!(
        summary.examples.iter().map(|it| it.rejection.reason.code()).collect::<Vec<_>>(),
        ["malformed", "no_time"]
    );
    assert_eq!(summary.fields, ["measurement", "path", "host", "used", "time"]);
    assert_fails(load(&source(), "", text), &["it is line protocol", "format = \"influx\""]);
    assert_fails(load(&influx(), "", "time,host\n1,a"), &["not line protocol", "`time`"]);
}

#[test]
fn rows_applies_to_each_envelope_of_an_array() {
    let source = Source { rows: Some("points".into()), ..source() };
    let array = r#"[{"node":"g","unit":"C","points":[{"time":1},{"time":2}]}, {"points":{"time":3,"v":1},"node":"h"},{"node":"i"},{"points":null}]"#;
    let expected =
        ["1970-01-01T00:00:01Z g 'C'", "1970-01-01T00:00:02Z g 'C'", "1970-01-01T00:00:03Z h -", "malformed"];
    assert_eq!(decode(&source, "'unit", record(array)), expected);
    let (readings, summary) = load(&source, "'unit", array).unwrap();
    assert_eq!((readings, summary.fields), (texts(&expected[..3]), texts(&["time", "v", "node", "unit"])));
}
