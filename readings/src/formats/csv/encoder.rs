//! Writes the rows of files as CSV records.

use isoline_language::{Fields, Source, Usage};

use super::scanner::layout;
use crate::formats::json::JsonScanner;
use crate::names::Names;
use crate::problem::SourceError;
use crate::row::Row;

/// Rewrites JSON objects as the rows that a `CsvScanner` for the same source takes.
pub(crate) struct CsvEncoder {
    json: JsonScanner,
    names: Names,
    row: Row,
    /// By column, unless it has no name.
    slots: Vec<Option<usize>>,
    delimiter: char,
    line: String,
}

impl CsvEncoder {
    pub fn new(source: &Source) -> Result<Self, SourceError> {
        let (columns, delimiter) = layout(source)?;
        let mut fields = Fields::default();
        let mut slot = |name| fields.require(std::slice::from_ref(name), Usage { number: false, text: true });
        let slots = columns.iter().map(|name| (!name.is_empty()).then(|| slot(name))).collect();
        let names = Names::new(source, &fields);
        let (json, row) = (JsonScanner::new(source), Row::new(names.len()));
        Ok(Self { json, names, row, slots, delimiter: delimiter.into(), line: String::new() })
    }

    pub fn write(&mut self, object: &[u8]) -> Option<&[u8]> {
        let mut is_read = false;
        let object = str::from_utf8(object).ok()?;
        self.json.for_each_row(object, &mut self.names, &mut self.row, |row| is_read = row.is_ok());
        self.line.clear();
        for (column, slot) in self.slots.iter().enumerate() {
            if column > 0 {
                self.line.push(self.delimiter);
            }
            let value = slot.map_or("", |slot| self.row.get(slot));
            if value.contains([self.delimiter, '"', '\r', '\n']) {
                self.line.extend(["\"", &value.replace('"', "\"\""), "\""]);
            } else {
                self.line.push_str(value);
            }
        }
        is_read.then_some(self.line.as_bytes())
    }
}
