//! The author's text that is stored beside each definition.

use isoline_language::limits::COMMENT_BYTES_MAX;
use isoline_language::{MonitorFile, text_for_editing};

use crate::when;

const SOURCE: &str = "# The hall.\n[source]\ntopic = 't' # From the gateway.\nlateness = '1m'\n";
const HOT: &str = "# Too hot.\n\n[[monitor]]\nname = 'hot'\nwhen = '''\nmean(a) > 1'''\nlast = 1\n\n\
                   [monitor.labels]\nteam = 'ops'\n# floor = '2'\n";
const COLD: &str = "# Too cold.\n[[monitor]] # Rare.\nname = 'cold'\nwhen = 'mean(a) < 1'\nlast = 1\n";
const SWING: &str = "# Both.\n[[pattern]]\nname = 'swing'\nwhen = 'hot then cold'\n";

#[test]
fn each_table_keeps_its_own_comments_and_those_of_the_source() {
    let text = format!("{SOURCE}\n{HOT}\n{COLD}{SWING}");
    for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
        let file = MonitorFile::parse(&text).unwrap();
        let (excerpts, swing) = (file.excerpts(), file.patterns[0].record_for(Some("t")));
        for (record, table) in [(&file.monitors[0].record, HOT), (&file.monitors[1].record, COLD), (&swing, SWING)] {
            let shown = text_for_editing(record, Some(&excerpts[&*record.name])).unwrap();
            assert_eq!(shown.replace('\r', ""), format!("{SOURCE}\n{table}"));
        }
    }
}

#[test]
fn the_files_that_a_table_names_are_written_out() {
    let function = |name: &str| format!("[[function]]\nname = '{name}'\nmodule = 'f.wat' # Built by CI.\n");
    let source = "[source]\nformat = 'avro'\nframing = 'bare'\nschema = 'r.avsc' # Version 2.";
    let text = when("used(mean(a)) > 1").replace("[source]", source) + &function("used") + &function("idle");
    let read_file = |name: &str| match name {
        "f.wat" => Ok(r#"(module (func (export "value") (param f64) (result f64) local.get 0))"#.into()),
        _ => Ok(r#"{"type": "record", "name": "R", "fields": []}"#.into()),
    };
    let file = MonitorFile::parse_with_files(&text, &read_file).unwrap();
    let excerpt = &file.excerpts()["m"];
    assert!(excerpt.contains("# Built by CI.") && excerpt.contains("# Version 2.") && !excerpt.contains("idle"));
    assert_eq!(MonitorFile::parse(excerpt).unwrap().monitors, file.monitors);
}

#[test]
fn there_is_no_excerpt_without_headers_or_with_too_many_comments() {
    let inline = "source.topic = 't'\nmonitor = [{ name = 'm', when = 'count() > 1', last = 1 }]".to_owned();
    for text in [inline, when("count() > 1") + &"#".repeat(2 * COMMENT_BYTES_MAX)] {
        assert!(MonitorFile::parse(&text).unwrap().excerpts().is_empty());
    }
}
