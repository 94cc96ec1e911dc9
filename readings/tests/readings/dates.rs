use isoline_language::{SECOND, Source};
use isoline_readings::{Decoder, Files, Reason};

use crate::support::*;

fn file(times: &[&str]) -> String {
    times.iter().fold("time,node\n".to_owned(), |text, time| text + time + ",a\n")
}

#[track_caller]
fn check(times: &[&str], expected: &[&str]) {
    let (readings, _) = load(&source(), "", file(times)).unwrap();
    assert_eq!(readings, expected.iter().map(|time| format!("{time}:00Z a")).collect::<Vec<_>>());
}

#[test]
fn any_row_decides_the_order_of_day_and_month() {
    check(&["01/03/2024 10:00:00", "15/03/2024 10:00:00"], &["2024-03-01T10:00", "2024-03-15T10:00"]);
    check(&["3/1/2024 10:00 PM", "03/15/2024 10:00 AM"], &["2024-03-01T22:00", "2024-03-15T10:00"]);
    check(&["15.03.2024", "1.4.2024", "2024-05-02"], &["2024-03-15T00:00", "2024-04-01T00:00", "2024-05-02T00:00"]);
    check(&["03-04-24", "03-15-24"], &["2024-03-04T00:00", "2024-03-15T00:00"]);
    check(&["05/05/2024", "32/13/2024"], &["2024-05-05T00:00"]);
}

#[test]
fn a_later_file_decides_for_an_earlier_one_and_nothing_counts_twice() {
    let (first, second) = (file(&["junk", "2024-01-01", "02/03/2024"]), file(&["13/03/2024"]));
    let (readings, summary) = load_all(&source(), "", &[("1", first.as_bytes()), ("2", second.as_bytes())]).unwrap();
    assert_eq!(readings, ["2024-01-01T00:00:00Z a", "2024-03-02T00:00:00Z a", "2024-03-13T00:00:00Z a"]);
    assert_eq!(summary.rejected(), 1);
}

#[test]
fn a_date_in_a_column_of_its_own_is_iso_for_monitors_too() {
    let source = Source { time: texts(&["date", "clock"]), ..source() };
    let (readings, _) = load(&source, "'date", "node,clock,date\na,9:30,15/03/2024\n").unwrap();
    assert_eq!(readings, ["2024-03-15T09:30:00Z a '2024-03-15'"]);
}

#[test]
fn ambiguous_dates_are_an_error_whose_advice_works() {
    for (text, format, expected) in [
        ("01/02/2024 10:00:00", "%d/%m/%Y %H:%M:%S", "2024-02-01T10:00:00Z a"),
        ("1/2/2024 3:04 PM", "%m/%d/%Y %I:%M %p", "2024-01-02T15:04:00Z a"),
        ("24-03-15", "%y-%m-%d", "2024-03-15T00:00:00Z a"),
        ("20240315", "%Y%m%d", "2024-03-15T00:00:00Z a"),
        ("2024031510", "%Y%m%d%H", "2024-03-15T10:00:00Z a"),
        ("202403151030", "%Y%m%d%H%M", "2024-03-15T10:30:00Z a"),
        ("45366.5", "unix", "1970-01-01T12:36:06.5Z a"),
    ] {
        assert_fails(load(&source(), "", file(&[text])), &["line 2", text, "`time_format`", &format!("\"{format}\"")]);
        let source = Source { time_format: Some(format.into()), ..source() };
        assert_eq!(load(&source, "", file(&[text])).unwrap().0, [expected]);
    }
}

#[test]
fn small_epoch_times_are_not_taken_for_dates() {
    check(&["45360", "60"], &["1970-01-01T00:01", "1970-01-01T12:36"]);
    check(&["1970-01-01 12:36"], &["1970-01-01T12:36"]);
    check(&["2024031540", "2024031600"], &["2034-02-20T06:59", "2034-02-20T07:00"]);
}

#[test]
fn other_numbers_that_land_in_the_1970s_get_a_warning() {
    for (time, count) in [("240315", 1), ("15032024", 1), ("240315103000", 1), ("60", 1), ("0", 0), ("1710496800", 0)] {
        assert_eq!(load(&source(), "", file(&[time])).unwrap().1.warnings().len(), count, "{time}");
    }
}

#[test]
fn a_unit_that_is_too_fine_shows_in_files_and_on_topics() {
    for (format, time, is_early) in [
        ("unix_ms", "1710496800", true),
        ("unix_us", "1710496800", true),
        ("unix_ns", "1710496800000", true),
        ("unix_ms", "1710496800000", false),
        ("unix", "60", false),
    ] {
        let (source, expected) = (Source { time_format: Some(format.into()), ..source() }, is_early.then_some(time));
        assert_eq!(load(&source, "", file(&[time])).unwrap().1.early_time.as_deref(), expected, "{format}");
        let mut decoder = Decoder::new(&source, &fields("")).unwrap();
        decoder.decode(record(&format!(r#"{{"node":"a","time":{time}}}"#)), |reading| assert!(reading.is_ok()));
        assert_eq!(decoder.early_time(), expected, "{format}");
    }
    let mut decoder = Decoder::new(&crate::formats::influx(), &fields("")).unwrap();
    decoder.decode(record("m,node=a,host=a v=1 86400"), |reading| assert!(reading.is_ok()));
    assert_eq!(decoder.early_time(), Some("86400"));
}

#[test]
fn a_row_over_an_hour_ahead_of_the_clock_is_rejected() {
    let source = source();
    let at_ten = |times: &[&str]| {
        let (_folder, paths) = save(&[("data", file(times).as_bytes())]);
        load_both_ways(&Files::new(&source, &paths).at(1_710_496_800 * SECOND), &source, "")
    };
    let (readings, summary) = at_ten(&["2024-03-15T11:00:00Z", "2024-03-15T11:00:01Z", "4294967295"]).unwrap();
    assert_eq!(readings, ["2024-03-15T11:00:00Z a"]);
    assert_eq!(summary.rejected_by_reason, [(Reason::TooFarAhead, 2)].into());
    assert!(summary.warnings()[2].ends_with("2106-02-07T06:28:15Z, is more than an hour ahead of the clock"));
    assert_fails(at_ten(&["2024031510"]), &["%Y%m%d%H"]);
}

#[test]
fn a_stray_time_does_not_hide_dates_that_are_written_as_numbers() {
    for times in [
        &["0", "45366.5"][..],
        &["-1", "45366.5"],
        &["2024-03-15 10:00", "45366.5"],
        &[&["7"][..], &["45366.5"; 11]].concat(),
    ] {
        assert_fails(load(&source(), "", file(times)), &["line 3", "day number"]);
    }
}

#[test]
fn both_orders_in_one_input_are_an_error() {
    let loaded = load(&source(), "", file(&["13/01/2024", "01/13/2024"]));
    assert_fails(loaded, &["line 3", "01/13/2024", "line 2", "13/01/2024", "`time_format`"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_can_be_read_again_once_the_order_is_known() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let filler = vec!["02/03/2024"; 40_000];
    let text = file(&[&filler[..], &["13/03/2024"], &filler[..]].concat());
    let (reader, mut writer) = std::io::pipe().unwrap();
    let writing = std::thread::spawn(move || writer.write_all(text.as_bytes()).unwrap());
    let mut readings = isoline_readings::Files::new(&source(), &[format!("/dev/fd/{}", reader.as_raw_fd())])
        .readings(&fields(""), |_, total| assert_eq!(total, None))
        .unwrap();
    writing.join().unwrap();
    assert_eq!((readings.total(), readings.summary().rejected()), (80_001, 0));
    assert_eq!(show(readings.next_reading().unwrap().unwrap(), &fields("")), "2024-03-02T00:00:00Z a");
}
