//! What a source's `format` means to the commands that need no cluster.

use std::fs;

use crate::support::Folder;

const DATA: &str = "at,id,v\n2026-01-05T08:00:00Z,a,1\n2026-01-05T08:00:00Z,b,2\n2026-01-05T08:01:00Z,a,7\n";

fn monitors(keys: &str) -> String {
    let monitor = "name = 'm'\nwhen = 'sum(v) > 5'\nwindow = '5m'\nevery = '1m'";
    format!("[source]\ntopic = 't'\nnode = 'id'\ntime = 'at'\n{keys}\n[[monitor]]\n{monitor}")
}

#[test]
fn the_demo_writes_what_the_source_reads_or_refuses() {
    let folder = |keys| Folder::with(&[("m.toml", &monitors(keys)), ("d.csv", DATA)]);
    let expected = folder("format = 'influx'").run("backtest m.toml d.csv").events();
    assert_eq!(expected.iter().map(|event| event.value).collect::<Vec<_>>(), [Some(10.0)]);
    for keys in ["format = 'csv'\ncolumns = ['v', 'id', 'at']", "rows = 'payload.after'"] {
        let run = folder(keys).run("demo m.toml d.csv");
        assert!(!run.errors.contains("kafka-configs.sh"), "{}", run.errors);
        let events = run.events();
        let seen: Vec<_> = events.iter().map(|event| (&event.time, event.value)).collect();
        assert_eq!(seen, [(&expected[0].time, expected[0].value)], "{keys}");
    }
    for (keys, cause) in [("format = 'influx'", "format"), ("format = 'avro'\nframing = 'confluent'", "framing")] {
        folder(keys).run("demo m.toml d.csv").says(2, &[&format!("m.toml: `{cause}` is"), "`backtest`"]);
    }
}

#[test]
fn a_schema_is_found_beside_the_monitor_file() {
    let schema = r#"{"type": "record", "name": "R", "fields": [{"name": "v", "type": "double"}]}"#;
    let folder = Folder::with(&[("r.avsc", schema)]);
    fs::create_dir(folder.path("in")).unwrap();
    fs::write(folder.path("in/m.toml"), monitors("format = 'avro'\nframing = 'bare'\nschema = 'r.avsc'")).unwrap();
    folder.run("check in/m.toml").says(2, &["cannot read `r.avsc`", "m.toml:7:"]);
    fs::rename(folder.path("r.avsc"), folder.path("in/r.avsc")).unwrap();
    folder.run("check in/m.toml").says(0, &["is valid"]);
}
