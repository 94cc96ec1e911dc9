//! Hours that come twice, and zones' abbreviations.

use isoline_language::{Format, SECOND, Source};
use isoline_readings::{Decoder, Record};

use crate::support::*;

fn berlin() -> Source {
    Source { time_zone: Some("Europe/Berlin".into()), ..source() }
}

/// Each row is a node, a local time and the time in UTC that it means, on the night when Berlin's clocks went back.
#[track_caller]
fn check_rows(rows: &[String]) {
    let iso = berlin();
    let pattern = Source { time: texts(&["day", "time"]), time_format: Some("%d.%m.%Y %H:%M:%S".into()), ..berlin() };
    let parts = Source { time: texts(&["day", "time"]), ..berlin() };
    let as_csv = Source { format: Format::Csv, columns: Some(texts(&["node", "time", "utc"])), ..berlin() };
    for (source, header, row) in [
        (&iso, "node,time,utc\n", "NODE,2025-10-26 LOCAL,UTC\n"),
        (&as_csv, "", "NODE,26/10/2025 LOCAL,UTC\n"),
        (&pattern, "node,day,time,utc\n", "NODE,26.10.2025,LOCAL,UTC\n"),
        (&parts, "", "{\"time\":\"LOCAL\",\"node\":\"NODE\",\"day\":\"26.10.2025\",\"utc\":\"UTC\"}\n"),
    ] {
        let mut text = header.to_owned();
        for parts in rows.iter().map(|row| row.split(' ').collect::<Vec<_>>()) {
            let local = if parts[1].len() == 5 { format!("{}:00", parts[1]) } else { parts[1].to_owned() };
            text += &row.replace("NODE", parts[0]).replace("LOCAL", &local).replace("UTC", parts[2]);
        }
        let (readings, _) = load(source, "'utc", &text).unwrap();
        assert_eq!(readings.len(), rows.len(), "{text}");
        assert!(readings.iter().all(|shown| shown.ends_with(&format!("'{}'", &shown[11..16]))), "{text}{readings:#?}");
    }
}

#[test]
fn the_order_of_a_nodes_rows_settles_a_repeated_hour() {
    for night in [
        "01:30 23:30, 02:00 00:00, 02:30 00:30, 02:00 01:00, 02:30 01:30, 03:00 02:00",
        "01:00 23:00, 02:00 00:00, 02:00 01:00, 03:00 02:00",
        "01:00:02 23:00, 02:00:01 00:00, 02:00:03 01:00, 03:00:00 02:00",
        "01:59 23:59, 02:10:05 00:10, 02:10:03 00:10, 02:50 00:50, 02:05 01:05, 02:04:30 01:04, 03:00 02:00",
        "01:40 23:40, 02:20 00:20, 02:00 01:00, 02:40 01:40",
        "02:30 00:30, 02:00 01:00, 02:30 01:30, 03:00 02:00",
        "01:30 23:30, 02:00 00:00, 02:30 00:30",
        "02:15 01:15, 02:45 01:45, 03:15 02:15",
        "01:30 23:30, 02:00 00:00, 02:00 01:00, 02:30 00:30, 02:30 01:30, 03:00 02:00",
    ] {
        let of = |node: &str| night.split(", ").map(|times| format!("{node} {times}")).collect::<Vec<_>>();
        let mixed = |a: Vec<String>, b: Vec<String>| a.into_iter().zip(b).flat_map(<[String; 2]>::from).collect();
        let (by_node, by_series) = ([of("a"), of("b")].concat(), [of("a"), of("a")].concat());
        let mut orders = vec![of("a"), by_node, mixed(of("a"), of("b")), mixed(of("a"), of("a"))];
        // A series that ends or begins inside the hour cannot be told from the next one's rows.
        orders.extend((night.starts_with("01") && night.contains("03:00")).then_some(by_series));
        for mut rows in orders {
            check_rows(&rows);
            rows.reverse();
            check_rows(&rows);
        }
    }
}

#[test]
fn a_repeated_hour_may_be_split_between_files() {
    let first = ("first", &b"node,time,v\na,2025-10-26 01:30,1\na,2025-10-26 02:00,2\na,2025-10-26 02:30,3"[..]);
    let second = ("second", &b"node,time,v\na,2025-10-26 02:00,4\na,2025-10-26 02:30,5\na,2025-10-26 03:00,6"[..]);
    for files in [[first, second], [second, first]] {
        let (readings, _) = load_all(&berlin(), "#v", &files).unwrap();
        let shown: Vec<_> = readings.iter().map(|shown| shown[11..].replace(":00Z a", "")).collect();
        assert_eq!(shown, ["23:30 1", "00:00 2", "00:30 3", "01:00 4", "01:30 5", "02:00 6"]);
    }
}

#[test]
fn a_records_timestamp_settles_a_repeated_hour() {
    const FIRST: i64 = 1_761_438_600;
    for (minutes_later, expected) in [(-2, "00:30"), (0, "00:30"), (40, "00:30"), (58, "01:30"), (61, "01:30")] {
        let timestamp = Some((FIRST + 60 * minutes_later) * SECOND);
        let record = Record { timestamp, ..record(r#"{"node":"a","time":"2025-10-26 02:30"}"#) };
        assert_eq!(decode(&berlin(), "", record), [format!("2025-10-26T{expected}:00Z a")]);
    }
}

#[test]
fn abbreviations_of_the_zone_are_read() {
    let read = |zone: Option<&str>, format: Option<&str>, text: &str| {
        let source = Source { time_zone: zone.map(Into::into), time_format: format.map(Into::into), ..source() };
        let json = format!(r#"{{"node":"a","time":"{text}"}}"#);
        let outcome = decode_with(&mut Decoder::new(&source, &fields("")).unwrap(), &fields(""), record(&json));
        outcome[0].clone().unwrap_or_else(|rejection| rejection.detail)
    };
    let (berlin, dated) = (Some("Europe/Berlin"), Some("%a %b %e %H:%M:%S %Z %Y"));
    for (zone, format, text, expected) in [
        (berlin, None, "2025-07-01 10:00:00 CEST", "2025-07-01T08:00:00Z"),
        (berlin, None, "2025-07-01 10:00:00 cet", "2025-07-01T09:00:00Z"),
        (berlin, None, "2025-10-26 02:30 CEST", "2025-10-26T00:30:00Z"),
        (berlin, None, "2025-10-26 02:30 CET", "2025-10-26T01:30:00Z"),
        (berlin, None, "Tue Jul  1 10:00:00 CEST 2025", "2025-07-01T08:00:00Z"),
        (berlin, None, "Tue  1 Jul 10:00:00 CEST 2025", "2025-07-01T08:00:00Z"),
        (berlin, None, "Tue Jul  1 10:00:00 PM CEST 2025", "2025-07-01T20:00:00Z"),
        (berlin, None, "Tue 01 Jul 2025 10:00:00 AM CEST", "2025-07-01T08:00:00Z"),
        (berlin, None, "Tue Jul  1 10:00:00 2025", "2025-07-01T08:00:00Z"),
        (None, None, "Tue Jul  1 10:00:00 UTC 2025", "2025-07-01T10:00:00Z"),
        (None, None, "Tue Jul  1 10:00:00 -03 2025", "2025-07-01T13:00:00Z"),
        (Some("Asia/Kolkata"), None, "2025-07-01 10:00 IST", "2025-07-01T04:30:00Z"),
        (Some("Europe/Dublin"), None, "2025-07-01 10:00 IST", "2025-07-01T09:00:00Z"),
        (Some("America/New_York"), None, "2050-11-06 01:30 EST", "2050-11-06T06:30:00Z"),
        (berlin, dated, "Sun Oct 26 02:30:00 CET 2025", "2025-10-26T01:30:00Z"),
        (None, dated, "Sun Oct 26 02:30:00 UTC 2025", "2025-10-26T02:30:00Z"),
        (berlin, Some("%d/%m/%Y %H:%M (%Z)"), "01/07/2025 10:00 (CEST)", "2025-07-01T08:00:00Z"),
        (None, Some("%F %T %z %Z"), "2025-07-01 10:00:00 +0200 CEST", "2025-07-01T08:00:00Z"),
        (berlin, Some("%d/%m/%Y %H:%M"), "01/07/2025 10:00 CEST", "2025-07-01T08:00:00Z"),
    ] {
        assert_eq!(read(zone, format, text), format!("{expected} a"), "{text}");
    }
    assert!(
        read(berlin, None, "2025-07-01 10:00 PDT").contains("`PDT`, which is not an abbreviation of Europe/Berlin")
    );
    assert!(read(berlin, dated, "Tue Jul  1 10:00:00 PDT 2025").contains("not an abbreviation of Europe/Berlin"));
    assert!(read(None, None, "2025-07-01 10:00 CEST").contains("needs the zone's name in `time_zone`"));
    assert!(read(berlin, Some("%F %H:%M"), "2025-07-01 10:00 PM").contains("not a time in the `time_format`"));
}
