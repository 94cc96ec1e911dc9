//! The keys of `[source]` that say how a topic's records are encoded.

use super::ReadFile;
use super::table::Table;
use crate::limits::{NAMED_FILE_BYTES_MAX, SCHEMA_BYTES_MAX};
use crate::lower::Checked;
use crate::{Format, Framing};

const FRAMINGS: &str = "\"confluent\" if a schema registry holds the schemas, else \"single-object\" or \"bare\"";

pub(super) fn read(table: &mut Table<'_>, read_file: ReadFile<'_>) -> Checked<Format> {
    let name = table.text("format")?.map(|text| text.value.trim().to_lowercase());
    let format = match name.as_deref() {
        None | Some("json") => Format::Json,
        Some("influx") => Format::Influx,
        Some("csv") => Format::Csv,
        Some("avro") => Format::Avro(framing(table, read_file)?),
        Some(other) => {
            let help = "a topic holds \"json\", \"avro\", \"influx\" or \"csv\"; files need no `format`";
            return table.fail("format", format!("unknown format `{other}`"), help);
        }
    };
    if format == Format::Csv && !table.has("columns") {
        let help = "records have no header, so name their columns, as in `columns = [\"time\", \"host\", \"cpu\"]`";
        return table.fail("format", "`format = \"csv\"` needs `columns`", help);
    }
    let foreign_keys: &[&str] = match format {
        Format::Avro(_) => &[],
        Format::Json => &["framing", "schema", "schema_text"],
        Format::Influx | Format::Csv => &["rows", "framing", "schema", "schema_text"],
    };
    if let Some(key) = foreign_keys.iter().find(|key| table.has(key)) {
        let message = format!("`{key}` has no meaning for {} records", format.name());
        return table.fail(key, message, "remove it, or set the `format` that the topic has");
    }
    Ok(format)
}

fn framing(table: &mut Table<'_>, read_file: ReadFile<'_>) -> Checked<Framing> {
    let name = table.text("framing")?.map(|text| text.value.trim().to_lowercase());
    match name.as_deref() {
        Some("confluent") => match ["schema", "schema_text"].into_iter().find(|key| table.has(key)) {
            Some(key) => table.fail(key, "with \"confluent\" framing, schemas come from the registry", "remove this"),
            None => Ok(Framing::Confluent),
        },
        Some("single-object") => schema(table, read_file).map(Framing::SingleObject),
        Some("bare") => schema(table, read_file).map(Framing::Bare),
        Some(other) => table.fail("framing", format!("unknown framing `{other}`"), format!("use {FRAMINGS}")),
        None => table.fail("format", "`format = \"avro\"` needs a `framing`", format!("set `framing` to {FRAMINGS}")),
    }
}

fn schema(table: &mut Table<'_>, read_file: ReadFile<'_>) -> Checked<String> {
    if table.has("schema") && table.has("schema_text") {
        return table.fail("schema_text", "the schema is given twice", "keep either `schema` or `schema_text`");
    }
    let written = table.parsed("schema_text", |text| compact(text.as_bytes()))?;
    let from_file = table.parsed("schema", |name| match read_file(name) {
        Ok(bytes) => compact(&bytes),
        Err(_) if name.trim_start().starts_with('{') => {
            Err("`schema` names a file; a schema that is written out goes in `schema_text`".into())
        }
        Err(cause) => Err(format!("cannot read `{name}`: {cause}")),
    })?;
    match written.or(from_file) {
        Some(schema) => Ok(schema),
        None => table.fail(
            "framing",
            "this framing needs the `schema` that the records were written with",
            "name its file, relative to this one, as in `schema = \"reading.avsc\"`",
        ),
    }
}

/// One spelling, so that reformatting a schema's file does not change a monitor.
fn compact(bytes: &[u8]) -> Result<String, String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let too_long = || format!("a schema is limited to {} KiB, not counting its layout", SCHEMA_BYTES_MAX >> 10);
    if bytes.len() > NAMED_FILE_BYTES_MAX {
        return Err(too_long());
    }
    let mut schema: serde_json::Value =
        serde_json::from_slice(bytes).map_err(|error| format!("the schema is not JSON in UTF-8: {error}"))?;
    schema.sort_all_objects();
    Some(schema.to_string()).filter(|text| text.len() <= SCHEMA_BYTES_MAX).ok_or_else(too_long)
}
