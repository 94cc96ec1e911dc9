use isoline_language::{Fields, Source};
use isoline_readings::{Files, Reason};

use crate::support::*;

const CLEAN: &str = "time,node,x\n2024-03-15 10:00:00,a,21.5\n2024-03-15 10:00:01,Zürich,0.8\n2024-03-15 10:00:02,a,\n";
const READINGS: [&str; 3] =
    ["2024-03-15T10:00:00Z a 21.5", "2024-03-15T10:00:01Z Zürich 0.8", "2024-03-15T10:00:02Z a -"];
const JSON_LINES: &str = r#"{"time":"2024-03-15T10:00:00Z","node":"a","x":21.5}

[{"time":1710496802,"node":"a"},{"time":"15/03/2024 10:00:01","node":"Zürich","x":"0.8"}]
"#;

#[track_caller]
fn check(source: &Source, bytes: impl AsRef<[u8]>) {
    let text = String::from_utf8_lossy(bytes.as_ref());
    let (readings, summary) = load(source, "#x", &bytes).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(readings, READINGS, "{text}");
    assert_eq!((summary.rejected(), summary.non_numbers.len()), (0, 0), "{text}");
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn delimited_files_as_people_save_them() {
    let semicolons = CLEAN.replace(',', ";").replace('.', ",");
    for text in [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace(' ', "T").replace(',', " "),
        semicolons.replace("0,8", ",8"),
        semicolons.replace(';', "\t"),
        format!("sep=;\n{semicolons}"),
        CLEAN.replace("21.5", "\"21,5\""),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replacen('\n', ",\n", 1),
        CLEAN.replace("21.5", "21.5,,"),
        CLEAN.replace('\n', "\n\n,,\n \n"),
        "\n".repeat(5000) + CLEAN,
        CLEAN.replace("time,node,x", " TIME ,Node,X"),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\", \""))).collect(),
        CLEAN.replace(",a,\n", ",a,n/a\n"),
        format!("Readings by node and time\nExported,today,by \"us\n\ntime,UTC\n{CLEAN}"),
    ] {
        check(&source(), text);
    }
}

#[test]
fn encodings_and_compression() {
    for text in [CLEAN, JSON_LINES] {
        let marked = format!("\u{feff}{text}");
        check(&source(), text);
        check(&source(), &marked);
        check(&source(), utf16(&marked, u16::to_le_bytes));
        check(&source(), gzip(&utf16(&marked, u16::to_be_bytes)));
        check(&source(), [gzip(&text.as_bytes()[..20]), gzip(&text.as_bytes()[20..])].concat());

        let encoded = |name: &str| Source { encoding: Some(name.into()), ..source() };
        check(&encoded("latin1"), text.chars().map(|character| character as u8).collect::<Vec<_>>());
        check(&encoded("latin1"), &marked);
        check(&encoded("utf-16le"), utf16(text, u16::to_le_bytes));
    }
}

#[test]
fn columns_stand_in_for_a_header() {
    let source =
        Source { columns: Some(texts(&["date", "clock", "x", "node"])), time: texts(&["date", "clock"]), ..source() };
    let text = "2024-03-15 10:00:02  a\n2024-03-15 10:00:00 21.5 a\n2024-03-15 10:00:01 0.8 Zürich\n";
    check(&source, text);
    check(&source, text.replace(' ', ";").replace('.', ","));
    check(&Source { delimiter: Some(b'~'), ..source }, text.replace(' ', "~"));
}

#[test]
fn quoted_cells_hold_delimiters_quotes_and_line_breaks() {
    let text = "time,node,x\r\n1,\"a,b\",\"say \"\"hi\"\"\r\n\r\n\"\"now\"\"\"\r\n2,c,5\" disk\r\nbad,c,\r\n";
    let (readings, summary) = load(&source(), "'x", text).unwrap();
    assert_eq!(readings, ["1970-01-01T00:00:01Z a,b 'say \"hi\"\n\n\"now\"'", "1970-01-01T00:00:02Z c '5\" disk'"]);
    assert_eq!(summary.examples[0].line, 6);
}

#[test]
fn a_lone_comma_or_point_is_read_as_the_rest_of_the_file_shows() {
    for (delimiter, cells, expected) in [
        (";", &["1,234"][..], "1.234"),
        (";", &["1.234"], "1.234"),
        (";", &["1,234", "1.234", "-1.234,5", "1 234,5", "2,5e3"], "1.234 1234 -1234.5 1234.5 2500"),
        ("\t", &["1,234", "0,125"], "1.234 0.125"),
        ("\t", &["1,234", "1.234", "2.5"], "1234 1.234 2.5"),
        (",", &["\"1,234\"", "\"1,234,567.5\""], "1234 1234567.5"),
        (";", &["1.250", "950", "1.234.567"], "1250 950 1234567"),
        (",", &["1.250", "12.345.678"], "1.25 -"),
        (";", &["21.375", "21,5;x"], "21.375"),
        ("\t", &["1,234"], "-"),
        (";", &["2,5", "192.168.100.200", "1,2,3"], "2.5 - -"),
    ] {
        let rows: String = cells.iter().map(|cell| format!("0{delimiter}a{delimiter}{cell}\n")).collect();
        let (readings, summary) = load(&source(), "#x", format!("time{delimiter}node{delimiter}x\n{rows}")).unwrap();
        let values: Vec<_> = readings.iter().map(|reading| reading.rsplit(' ').next().unwrap()).collect();
        assert_eq!(values.join(" "), expected, "{cells:?}");
        let counted: u64 = summary.non_numbers.iter().map(|values| values.count).sum();
        assert_eq!(counted as usize, values.iter().filter(|&&value| value == "-").count());
    }
}

#[test]
fn a_file_is_the_node_if_no_field_is() {
    let source = Source { node: Vec::new(), ..source() };
    let files = [("pump.1.csv.gz", &gzip(b"time\n2\n")[..]), ("pump.2", br#"{"time":1}"#)];
    assert_eq!(
        load_all(&source, "", &files).unwrap().0,
        ["1970-01-01T00:00:01Z pump.2", "1970-01-01T00:00:02Z pump.1"]
    );
}

#[test]
fn a_column_does_not_stand_in_for_its_twin() {
    let (readings, _) = load(&source(), "#x #X", "time,node,x,X\n0,a,,2\n").unwrap();
    assert_eq!(readings, ["1970-01-01T00:00:00Z a - 2"]);
}

#[test]
fn records_hold_every_column() {
    let text = ";time;node;PM2.5;code;id;note;gap\n9;15.03.2024 10:00;7;,50;007;12e4567;\"a \"\"b\"\"\";NA\n";
    let (_folder, paths) = save(&[("data", text.as_bytes())]);
    let mut records = Files::new(&source(), &paths).records(&Fields::default(), |_, _| {}).unwrap();
    assert_eq!(
        str::from_utf8(records.next_record().unwrap().unwrap().value).unwrap(),
        r#"{"time":"2024-03-15 10:00","node":7,"PM2.5":0.50,"code":"007","id":"12e4567","note":"a \"b\"","gap":"NA"}"#
    );
}

#[test]
fn all_that_is_left_out_is_summarised() {
    let bad_times = "soon,a,1\n".repeat(5);
    let text = format!("Title\n\ntime,node,x\n1,a,warm\n2,a\n3,a,1,2\n4,,1\n{bad_times}5,a,cold\n6,a,\"cut of");
    let (folder, paths) = save(&[("data", text.as_bytes())]);
    let (readings, summary) = load_both_ways(&Files::new(&source(), &paths), &source(), "#x").unwrap();
    assert_eq!((readings.len(), summary.rows(), summary.rejected_by_reason[&Reason::BadTime]), (2, 11, 5));
    assert_eq!(
        summary.warnings().join("\n").replace(folder.path().to_str().unwrap(), ""),
        "skipped 1 line above the header
times such as `1` land in the 1970s; set `time_format` to their form or unit, or to \"unix\" if that is meant
rejected 3 of 11 rows (malformed)
  /data, line 5: 2 fields when split at ',', but the header has 3
  /data, line 6: 4 fields when split at ',', but the header has 3
  /data, line 14: the file ends inside quotes
rejected 1 of 11 rows (no node)
  /data, line 7: `node` has no value
rejected 5 of 11 rows (unreadable time)
  /data, line 8: `soon` is not a time in a known form; set `time_format`
  /data, line 9: `soon` is not a time in a known form; set `time_format`
  /data, line 10: `soon` is not a time in a known form; set `time_format`
`x` is not a number in 2 rows, and counts as missing there; the first has `warm`"
    );
}

#[test]
fn progress_rises_to_the_size_of_the_files() {
    let long = CLEAN.to_owned() + &"2024-03-15 10:00:03,a,1\n".repeat(30_000);
    let packed = gzip(CLEAN.as_bytes());
    let (_folder, paths) = save(&[("long", long.as_bytes()), ("packed", &packed)]);
    let mut calls = Vec::new();
    Files::new(&source(), &paths).readings(&fields("#x"), |read, total| calls.push((read, total))).unwrap();
    let total = (long.len() + packed.len()) as u64;
    assert!(calls.is_sorted() && calls[0].0 < total / 2, "{calls:?}");
    assert_eq!(calls.last(), Some(&(total, Some(total))));
}

#[test]
fn a_decimal_mark_counts_wherever_its_row_is() {
    let filler = "5;a;0\n".repeat(1_500);
    for (doubtful, telling, expected) in
        [("1.234", "2,5", "1234"), ("1,234", "2.5", "1234"), ("1.234", "2.5", "1.234"), ("1.234.567", "7", "1234567")]
    {
        let (doubtful, telling) = (format!("0;a;{doubtful}\n"), format!("1;a;{telling}\n"));
        for rows in [[&doubtful, &telling, &filler], [&doubtful, &filler, &telling], [&filler, &telling, &doubtful]] {
            let text = rows.iter().fold("time;node;x\n".to_owned(), |text, rows| text + rows);
            let other = br#"{"time": 9, "node": "b", "x": 1}"#;
            let (readings, _) = load_all(&source(), "#x", &[("a", other), ("b", text.as_bytes())]).unwrap();
            assert_eq!((readings[0].rsplit(' ').next().unwrap(), readings.len()), (expected, 1_503));
        }
    }
}

#[test]
fn a_late_decimal_mark_counts_in_a_column_that_is_only_sent() {
    let text = format!("time;node;x\n{}2;a;0,5\n", "1;a;1.234\n".repeat(1_500));
    let ((_folder, paths), source) = (save(&[("data", text.as_bytes())]), source());
    let mut records = Files::new(&source, &paths).records(&Fields::default(), |_, _| {}).unwrap();
    assert_eq!(records.next_record().unwrap().unwrap().value, br#"{"time":1,"node":"a","x":1234}"#);
}

#[test]
fn a_spelling_of_no_value_decides_no_decimal_mark() {
    let source = Source { missing: texts(&["-999.9"]), ..source() };
    let (readings, _) = load(&source, "#x", "time;node;x\n0;a;1.234\n1;a;-999.9\n2;a;0,5\n").unwrap();
    assert!(readings[0].ends_with(" 1234"), "{readings:?}");
}

#[test]
fn a_delete_and_a_file_that_lacks_a_field_are_told_of() {
    let changes = "{\"after\": {\"time\": 1710496800, \"node\": \"a\", \"x\": 2}}\n{\"after\": null}\n";
    let files = [("changes", changes.as_bytes()), ("renamed.csv", b"time,node,y\n2,b,3\n")];
    let (_, summary) = load_all(&Source { rows: Some("after".into()), ..source() }, "#x", &files).unwrap();
    let [delete, lack] = &summary.warnings()[..] else { panic!("{summary:?}") };
    assert!(delete.starts_with("skipped 1 line with nothing under `rows`"), "{delete}");
    assert!(lack.starts_with("no row has `x` in 1 file") && lack.ends_with("renamed.csv"), "{lack}");
}
