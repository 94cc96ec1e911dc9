use isoline_language::{Nanos, SECOND, Source};
use isoline_readings::{Decoder, NESTING_MAX, NonNumbers, RECORD_BYTES_MAX, Record};

use crate::support::*;

const START: &str = "1970-01-01T00:00:00Z a";

/// What the fields come to in a record with these further members.
fn values(names: &str, members: &str) -> String {
    let shown = decode(&source(), names, record(&format!(r#"{{"node":"a","time":0,{members}}}"#))).join("; ");
    shown.strip_prefix(START).unwrap_or(&shown).trim().to_owned()
}

#[test]
fn values_are_converted_only_as_they_are_used() {
    assert_eq!(values("#x 'y #'z", r#""x":1.50,"y":1.50,"z":1.50"#), "1.5 '1.50' 1.5'1.50'");
    assert_eq!(values("#x 'y #z", r#""x":" -2e3 ","y":" caf\u00e9\n","z":"+.5""#), "-2000 'café' 0.5");
    assert_eq!(values("#'x #y #z", r#""x":true,"y":false,"z":"TRUE""#), "1'true' 0 1");
    assert_eq!(values("'x", r#""x":123456789012345678901234567890"#), "'123456789012345678901234567890'");
    assert_eq!(values("#x 'y", r#""x":[1],"y":{"k": 1}"#), r#"- '{"k": 1}'"#);
}

#[test]
fn spellings_of_no_value_are_missing() {
    for spelling in ["null", "NaN", r#""""#, r#"" ""#, r#""NULL""#] {
        assert_eq!(values("#'x", &format!(r#""x":{spelling}"#)), "-", "{spelling}");
    }
    for text in ["NA", "na", "N/a", "nan"] {
        assert_eq!(values("#x 'y", &format!(r#""x":"{text}","y":"{text}""#)), format!("- '{text}'"));
    }
    let namibia = r#"{"node":"NA","time":0,"y":"NA"}"#;
    assert_eq!(decode(&source(), "'y", record(namibia)), ["1970-01-01T00:00:00Z NA 'NA'"]);
    assert_eq!(decode(&Source { missing: texts(&["NA"]), ..source() }, "'y", record(namibia)), ["no_node"]);
    let source = Source { missing: texts(&["-999", "None"]), ..source() };
    let json = r#"{"node":"a","time":0,"x":-999.0,"y":"none","z":-99}"#;
    assert_eq!(decode(&source, "#x 'y #z", record(json)), [format!("{START} - - -99")]);
}

#[test]
fn non_numbers_are_counted_where_only_a_number_is_of_use() {
    let fields = fields("#x #'y 'z");
    let mut decoder = Decoder::new(&source(), &fields).unwrap();
    for value in [r#""hot\u001b[2J""#, "1e999", "-Infinity", "{}", "null", r#""NA""#, "1"] {
        let json = format!(r#"{{"node":"a","time":0,"x":{value},"y":{value},"z":{value}}}"#);
        assert!(decode_with(&mut decoder, &fields, record(&json))[0].is_ok());
    }
    let expected = NonNumbers { field: "x".into(), count: 4, example: r"hot\u{1b}[2J".into() };
    assert_eq!(decoder.non_numbers().collect::<Vec<_>>(), [&expected]);
}

#[test]
fn paths_reach_nested_objects_and_flat_keys() {
    for members in [r#""a":{"b":{"c":1}}"#, r#""a.b.c":1"#, r#""a.b":{"c":1}"#, r#""A":{"c":9," b.C":1}"#] {
        assert_eq!(values("#a/b/c", members), "1", "{members}");
    }
    assert_eq!(values("#a/b", r#""a":[{"b":1}],"b":2,"c":{"a":{"b":3}}"#), "-");
    assert_eq!(values("#PM2.5", r#""PM2":3,"PM2.5":4"#), "4");

    let source = Source { node: texts(&["tags.site", "tags.host"]), time: texts(&["at.ms"]), ..source() };
    let json = r#"{"fields":{"load":2},"tags":{"host":7,"site":"x"},"at":{"ms":1710496800000}}"#;
    assert_eq!(decode(&source, "#fields/load", record(json)), ["2024-03-15T10:00:00Z x/7 2"]);
}

#[test]
fn an_exact_name_beats_a_loose_one() {
    assert_eq!(values("#größe", r#"" GRÖßE ":1"#), "1");
    assert_eq!(values("#x #X", r#""x":1,"X":2"#), "1 2");
    assert_eq!(values("#x", r#""x":null,"X":2"#), "-");
    assert_eq!(values("#a/b #a.b", r#""a":{"b":1},"a.b":2"#), "1 2");
    assert_eq!(values("#x", r#""x":1,"\u0078":2"#), "2");
}

#[test]
fn names_still_match_after_many_different_keys() {
    let noise: String = (0..50_000).map(|number| format!(r#""key{number}":0,"#)).collect();
    let element = format!(r#"{{{noise}"node":"a","time":0,"a":{{"b":5}}}}"#);
    let shown = decode(&source(), "#a/b", record(&format!("[{element},{element}]")));
    assert_eq!(shown, [format!("{START} 5"), format!("{START} 5")]);
}

#[test]
fn each_element_of_an_array_is_a_row() {
    let json = r#"[{"node":"a","time":0,"x":1}, 5, {"time":0}, {"node":"a","time":0}, {"node":"#;
    let expected = [&format!("{START} 1"), "malformed", "no_node", &format!("{START} -"), "malformed"];
    assert_eq!(decode(&source(), "#x", record(json)), expected);
    assert!(decode(&source(), "#x", record("[]")).is_empty());
}

#[test]
fn the_key_and_timestamp_stand_in_for_node_and_time() {
    let source = Source { node: Vec::new(), time: Vec::new(), ..source() };
    let check =
        |key: Option<&[u8]>, timestamp| decode(&source, "", Record { key, timestamp, ..record("{}") }).remove(0);
    assert_eq!(check(Some(b" a "), Some(SECOND)), "1970-01-01T00:00:01Z a");
    assert_eq!(check(Some(&[0, 0, 0, 10]), Some(Nanos::ZERO)), "1970-01-01T00:00:00Z 0x0000000a");
    assert_eq!(check(Some(&[0xff]), Some(Nanos::ZERO)), "1970-01-01T00:00:00Z 0xff");
    assert_eq!(check(None, Some(Nanos::ZERO)), "no_node");
    assert_eq!(check(Some(b"a"), None), "no_time");
    assert_eq!(check(Some(b"a"), Some(Nanos::MAX)), "bad_time");
}

#[test]
fn bad_records_are_rejected_with_a_reason() {
    for (value, reason) in [
        (&b""[..], "malformed"),
        (b"junk", "malformed"),
        (b"null", "malformed"),
        (b"{\"node\":\"\xff\",\"time\":0}", "malformed"),
        (br#"{"node":"a","time":0} {}"#, "malformed"),
        (br#"{"node":"a","time":0,"unused":[1,]}"#, "malformed"),
        (br#"{"node":null,"time":0}"#, "no_node"),
        (br#"{"node":"a"}"#, "no_time"),
        (br#"{"node":"a","time":"noon"}"#, "bad_time"),
    ] {
        assert_eq!(decode(&source(), "", record(value)), [reason], "{}", String::from_utf8_lossy(value));
    }
}

#[test]
fn size_and_nesting_have_limits() {
    let nested = |depth| values("", &format!(r#""x":{}{}"#, "[".repeat(depth), "]".repeat(depth)));
    assert_eq!(nested(NESTING_MAX - 1), "");
    assert_eq!(nested(NESTING_MAX), "too_deep");
    assert_eq!(decode(&source(), "", record(&r#"{"a":"#.repeat(1_000_000))), ["too_deep"]);

    let mut json = br#"{"node":"a","time":0}"#.to_vec();
    json.resize(RECORD_BYTES_MAX, b' ');
    assert_eq!(decode(&source(), "", record(&json)), [START]);
    json.push(b' ');
    assert_eq!(decode(&source(), "", record(&json)), ["too_large"]);
}

#[test]
fn the_decoder_says_which_fields_there_are() {
    let fields = fields("#x #y #a/b");
    let mut decoder = Decoder::new(&source(), &fields).unwrap();
    let json = r#"[{"node":"a","x":null,"a":{"c":[1]}},{"node":"b","z":1}]"#;
    decode_with(&mut decoder, &fields, record(json));
    assert_eq!(decoder.unseen_fields(), ["y", "a.b", "time"]);
    assert_eq!(decoder.list_fields(record(&json)), ["node", "x", "a.c", "z"]);
}
