//! Names that differ in letter case, and texts that differ though they look like one number or one path.

use std::collections::BTreeMap;

use isoline_language::{Fields, Source};
use isoline_readings::Decoder;

use crate::series::{readings_in, readings_of, with_series};
use crate::support::*;

fn records(members: &[&str]) -> Vec<String> {
    members.iter().map(|members| format!(r#"{{"node":"a","time":1710496800,{members}}}"#)).collect()
}

fn on_topic(fields: &Fields, members: &[&str]) -> Vec<Option<f64>> {
    readings_of(&source(), fields, &records(members)).iter().map(|reading| reading.number(0)).collect()
}

fn pairs(spellings: BTreeMap<String, String>) -> Vec<String> {
    spellings.into_iter().map(|(name, spelling)| format!("{name}={spelling}")).collect()
}

#[test]
fn a_decoder_obeys_settled_spellings() {
    let members = [r#""t":1"#, r#""T":2"#, r#""t":3,"T":4"#, r#""t":5"#];
    for (spelling, expected) in
        [("T", [None, Some(2.0), Some(4.0), None]), ("t", [Some(1.0), None, Some(3.0), Some(5.0)])]
    {
        let mut fields = fields("#T");
        fields.settle_spelling("T", spelling);
        assert_eq!(on_topic(&fields, &members), expected);
    }
}

#[test]
fn an_unsettled_name_matches_loosely_until_its_own_spelling_comes() {
    let members = [r#""t":1"#, r#""t":2,"T":3"#, r#""t":4"#, r#""t":5"#];
    assert_eq!(on_topic(&fields("#T"), &members), [Some(1.0), Some(3.0), None, None]);
    assert_eq!(on_topic(&fields("#T #t"), &members), [None, Some(3.0), None, None]);

    let mut decoder = Decoder::new(&source(), &fields("#T #a/b #absent")).unwrap();
    for value in records(&[r#""t":1,"A":{" B":1}"#, r#""T":1,"a.B":1"#]) {
        decoder.decode(record(&value), |reading| assert!(reading.is_ok()));
    }
    assert_eq!(pairs(decoder.spellings()), ["T=T", "a.b=A.B", "node=node", "time=time"]);
}

#[test]
fn the_whole_input_settles_a_spelling() {
    let text = records(&[r#""t":1,"Temp":7"#, r#""T":2"#, r#""t":3,"more":{"deep":1}"#]).join("\n");
    let (_folder, paths) = save(&[("data", text.as_bytes())]);
    let (source, fields) = (source(), fields("#T #temp"));
    let mut sorted = isoline_readings::Files::new(&source, &paths).readings(&fields, |_, _| {}).unwrap();
    let shown: Vec<_> =
        (0..3).map(|_| show(sorted.next_reading().unwrap().unwrap(), &fields)[23..].to_owned()).collect();
    assert_eq!(shown, ["- 7", "2 -", "- -"]);
    assert_eq!(pairs(sorted.summary().spellings.clone()), ["T=T", "node=node", "temp=Temp", "time=time"]);
    assert_eq!(sorted.summary().fields, ["node", "time", "t", "Temp", "T", "more.deep"]);
    assert_eq!(sorted.summary().warnings(), ["some rows have `t`, which is taken to be another field than `T`"]);
}

#[test]
fn exports_that_differ_in_letter_case_belong_together_unless_one_has_both() {
    let (upper, lower) = (("upper", &b"TIME,Node,T\n1,a,1"[..]), ("lower", &b"time,node,t\n2,a,2"[..]));
    let values = |files: &[(&str, &[u8])]| {
        let (readings, _) = load_all(&source(), "#T", files).unwrap();
        readings.iter().map(|shown| &shown[23..]).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(values(&[lower, upper]), "1 2");
    assert_eq!(values(&[lower, upper, ("both", b"time,node,t,T\n3,a,4,3")]), "1 - 3");
}

#[test]
fn names_that_look_like_one_number_stay_apart() {
    let source = Source { series: Some(texts(&["s"])), id: Some(texts(&["i"])), ..source() };
    let text = "time;node;s;i;g;x\n1;1.100;1.100;1.100;1.100;1.100\n1;1100;1100;1100;1100;2,5";
    let readings = readings_in(&source, &with_series("'g #x"), text);
    let shown: Vec<_> = readings.iter().map(|it| (&*it.node, &*it.series, it.text(0), it.number(1))).collect();
    assert_eq!(
        shown,
        [("1.100", "1.100/1.100", Some("1.100"), Some(1100.0)), ("1100", "1100/1100", Some("1100"), Some(2.5))]
    );
    assert_ne!(readings[0].id, readings[1].id);
}

#[test]
fn nodes_whose_parts_differ_stay_apart() {
    let source = Source { node: texts(&["site", "unit"]), ..source() };
    let readings = readings_in(&source, &fields(""), "time,site,unit\n1,north/hall,fan\n1,north,hall/fan");
    assert_eq!([&readings[0].node, &readings[1].node], [r"north\/hall/fan", "north/hall/fan"]);
}
