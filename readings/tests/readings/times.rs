use isoline_language::{Fields, Source};
use isoline_readings::Decoder;
use jiff::Timestamp;
use jiff::tz::Offset;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use crate::support::*;

fn with(format: Option<&str>, zone: Option<&str>) -> Source {
    Source { time_format: format.map(Into::into), time_zone: zone.map(Into::into), ..source() }
}

#[track_caller]
fn check(source: &Source, text: &str, expected: &str) {
    let shown = decode(source, "", record(&format!(r#"{{"node":"a","time":"{text}"}}"#))).remove(0);
    assert_eq!(shown.trim_end_matches(" a"), expected, "{text}");
}

#[test]
fn one_moment_in_many_spellings() {
    for text in [
        "2024-03-15T14:00:00Z",
        "2024-03-15t14:00:00z",
        "2024-03-15 14:00:00.000000000000",
        "2024-03-15 14:00",
        "2024-03-15T14",
        "2024-03-15T19:30:00+05:30",
        "2024-03-15T06:00:00-0800",
        "2024-03-15 16:00:00+02",
        "2024-03-15T15:00+01:00[Europe/Paris]",
        "2024-03-15 14:00:00 UTC",
        "2024-03-15 15:00:00 +0100 CET",
        "20240315T140000Z",
        "2024/3/15 2:00:00 PM",
        "2024.03.15 2:00\u{202f}pm",
        "15 March 2024 14:00",
        "15-MAR-24 14:00",
        "March 15th, 2024 at 2 p.m.",
        "15/Mar/2024:14:00:00 +0000",
        "Fri, 15 Mar 2024 14:00:00 GMT",
        "Fri Mar 15 2024 15:00:00 GMT+0100 (Central European Standard Time)",
        "1710511200",
        "1710511200.0",
        "1.7105112E+09",
        "1710511200000",
        "1710511200000000",
        "1710511200000000000",
    ] {
        check(&source(), text, "2024-03-15T14:00:00Z");
    }
}

#[test]
fn edges_of_days_and_seconds() {
    for (text, expected) in [
        ("2024-02-29", "2024-02-29T00:00:00Z"),
        ("2024-02-29 24:00:00", "2024-03-01T00:00:00Z"),
        ("2024-02-29 12:05 AM", "2024-02-29T00:05:00Z"),
        ("2024-02-29 12:05 PM", "2024-02-29T12:05:00Z"),
        ("2016-12-31T23:59:60Z", "2016-12-31T23:59:59Z"),
        ("2024-02-29 00:00:00,25", "2024-02-29T00:00:00.25Z"),
        ("2024-02-29 00:00:00.1234567899", "2024-02-29T00:00:00.123456789Z"),
        ("1710511200.000000001", "2024-03-15T14:00:00.000000001Z"),
        ("1710511200000000001", "2024-03-15T14:00:00.000000001Z"),
        ("-1.5", "1969-12-31T23:59:58.5Z"),
        ("1700-01-01", "1700-01-01T00:00:00Z"),
        ("2199-12-31 23:59:59.999999999", "2199-12-31T23:59:59.999999999Z"),
    ] {
        check(&source(), text, expected);
    }
}

#[test]
fn doubtful_and_impossible_times_are_rejected() {
    for text in [
        "1699-12-31 23:59:59",
        "2200-01-01",
        "2023-02-29",
        "2024-03-15 25:00",
        "2024-03-15 10:60",
        "2024-03-15 13:00 PM",
        "2024-03-15 10.30",
        "2024-03-15 10:00:00.",
        "2024-03-15 10:00:00 EST",
        "2024-03-15 10:00:00+25:00",
        "2024-03-150",
        "15/03/2024",
        "10:00:00",
        "1e300",
        "99999999999999999999999999",
        "-",
    ] {
        check(&source(), text, "bad_time");
    }
}

#[test]
fn a_time_format_is_followed() {
    for (format, text, expected) in [
        ("%Y %m %d %H", "2013 3 1 0", "2013-03-01T00:00:00Z"),
        ("%Y %m %d %H", "2013 12 31 23", "2013-12-31T23:00:00Z"),
        ("%d/%m/%Y", "01/02/2024", "2024-02-01T00:00:00Z"),
        ("%m/%d/%y %I:%M %p", "1/2/24 3:04 PM", "2024-01-02T15:04:00Z"),
        ("%Y%m%d%H%M%S", "20240315140001", "2024-03-15T14:00:01Z"),
        ("%F %T%.f %z", "2024-03-15 15:00:00.5 +0100", "2024-03-15T14:00:00.5Z"),
        ("%F %R %Q", "2024-03-15 15:00 Europe/Paris", "2024-03-15T14:00:00Z"),
        ("%s", "1710511200", "2024-03-15T14:00:00Z"),
        ("%d/%m/%Y", "2024-03-15", "bad_time"),
        ("unix", "301", "1970-01-01T00:05:01Z"),
        ("unix_ms", "1500", "1970-01-01T00:00:01.5Z"),
        ("unix_us", "1500", "1970-01-01T00:00:00.0015Z"),
        ("unix_ns", "1500", "1970-01-01T00:00:00.0000015Z"),
        ("unix", "1710511200000", "bad_time"),
    ] {
        check(&with(Some(format), None), text, expected);
    }
}

#[test]
fn the_time_zone_is_for_times_that_name_none() {
    let berlin = with(None, Some("Europe/Berlin"));
    check(&berlin, "2024-01-15 12:00", "2024-01-15T11:00:00Z");
    check(&berlin, "2024-07-15 12:00", "2024-07-15T10:00:00Z");
    check(&berlin, "2024-03-31 02:30", "2024-03-31T01:30:00Z");
    check(&berlin, "2024-10-27 02:30", "2024-10-27T00:30:00Z");
    check(&berlin, "2024-07-15 12:00Z", "2024-07-15T12:00:00Z");
    check(&berlin, "1710511200", "2024-03-15T14:00:00Z");
    check(&with(Some("%d.%m.%Y %H"), Some("-03:30")), "15.03.2024 10", "2024-03-15T13:30:00Z");
}

#[test]
fn unusable_settings_name_their_key() {
    let key = |source: Source| Decoder::new(&source, &Fields::default()).err().map(|error| error.key);
    for format in ["yyyy-MM-dd", "%H:%M", "%Y-%m-%d %", "unix_s", ""] {
        assert_eq!(key(with(Some(format), None)), Some("time_format"), "{format}");
    }
    for zone in ["Mars/Olympus", "UTC+2", ""] {
        assert_eq!(key(with(None, Some(zone))), Some("time_zone"), "{zone}");
    }
}

#[test]
fn random_moments_are_read_as_another_library_writes_them() {
    for seed in seeds(2000) {
        let mut random = Pcg64::seed_from_u64(seed);
        let nanos = random.random_range(-8 * 10i128.pow(18)..7 * 10i128.pow(18));
        let moment = Timestamp::from_nanosecond(nanos).unwrap();
        let offset = Offset::from_seconds(random.random_range(-56..56) * 900).unwrap();
        check(&source(), &moment.display_with_offset(offset).to_string(), &moment.to_string());
        check(&with(Some("unix"), None), &format!("{nanos}e-9"), &moment.to_string());
    }
}
