//! Exports that were joined end to end.

use isoline_language::Source;

use crate::support::*;

const FIRST: &str = "time,node,x,y\n2024-03-15 10:00,a,1.5,2\n";
const BOTH: [&str; 2] = ["2024-03-15T10:00:00Z a 1.5", "2024-03-15T10:01:00Z b 3.5"];

#[test]
fn a_repeated_header_sets_the_columns_anew() {
    for (second, titles) in [
        ("time,node,x,y\n2024-03-15 10:01,b,3.5,4", 0),
        ("y,x,node,time\n4,3.5,b,2024-03-15 10:01", 0),
        ("\u{feff}\"Time\",\"NODE\",Y,X\n2024-03-15 10:01,b,4,3.5", 0),
        ("x,time,node\n3.5,2024-03-15 10:01,b", 0),
        ("z,y,x,time,node\n1,1,3.5,2024-03-15 10:01,b\n,,,,\nz,y,x,time,node\nz,y,x,time,node", 0),
        ("\nExport of 2024-03-15 by time and node\nSite,North,,\n\nnode;x;time\nb;3,5;2024-03-15 10:01", 2),
    ] {
        let (readings, summary) = load(&source(), "#x", format!("{FIRST}{second}")).unwrap();
        assert_eq!(readings, BOTH, "{second}");
        assert_eq!((summary.rejected(), summary.title_lines), (0, titles), "{second}");
    }
}

#[test]
fn a_header_may_follow_rows_that_have_none() {
    let source = Source { columns: Some(texts(&["time", "node", "x"])), ..source() };
    let (readings, summary) =
        load(&source, "#x", "2024-03-15 10:00,a,1.5\nx,node,time\n3.5,b,2024-03-15 10:01").unwrap();
    assert_eq!((readings, summary.warnings()), (texts(&BOTH), Vec::new()));
}

#[test]
fn a_row_that_is_cut_off_before_a_header_is_still_rejected() {
    let text = format!("{FIRST}2024-03-15 10:02,a\nx,node,time\n3.5,b,2024-03-15 10:01\nThe end");
    let (readings, summary) = load(&source(), "#x", text).unwrap();
    assert_eq!(readings, BOTH);
    assert_eq!(summary.examples.iter().map(|example| example.line).collect::<Vec<_>>(), [3, 6]);
}

#[test]
fn decimal_marks_follow_their_column_past_a_header() {
    let filler = "2024-03-15 10:03;c;1;1\n".repeat(1100);
    let text =
        format!("time;node;x;y\n2024-03-15 10:00;a;1.234;1.234\n{filler}time;node;y;x\n2024-03-15 10:01;b;2.5;2,5");
    let (readings, _) = load(&source(), "#x #y", text).unwrap();
    assert_eq!(readings[..2], ["2024-03-15T10:00:00Z a 1234 1.234", "2024-03-15T10:01:00Z b 2.5 2.5"]);
}
