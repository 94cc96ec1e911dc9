//! Records that hold rows of delimited text. Unlike a file's, their layout is given and never detected.

use isoline_language::{Fields, Source, Usage};

use crate::assemble::Missing;
use crate::files::cells::Cells;
use crate::files::numbers::{Evidence, NumberStyle};
use crate::names::{Match, Names, fold};
use crate::problem::{Reason, Rejection, SourceError, excerpt};
use crate::row::Row;
use crate::{ROW_BYTES_MAX, json};

pub(crate) struct Reader {
    columns: Vec<String>,
    /// By column.
    matches: Vec<Vec<Match>>,
    delimiter: u8,
    style: NumberStyle,
    missing: Missing,
    cells: Cells,
    buffer: String,
}

impl Reader {
    pub fn new(source: &Source, names: &mut Names) -> Result<Self, SourceError> {
        let (columns, delimiter) = layout(source)?;
        let matches = |name: &String| {
            let step = names.step(Names::TOP, name);
            names.matches(&step).to_vec()
        };
        Ok(Self {
            matches: columns.iter().map(matches).collect(),
            columns: columns.to_vec(),
            delimiter,
            style: NumberStyle::new(Evidence::default(), Evidence::default(), delimiter),
            missing: Missing::new(source),
            cells: Cells::new(delimiter),
            buffer: String::new(),
        })
    }

    /// Calls `each` for every row but empty ones and headers. A row that has no clear end takes the rest of the
    /// record with it, as one rejection.
    pub fn for_each_row(&mut self, text: &str, row: &mut Row, mut each: impl FnMut(Result<&Row, Rejection>)) {
        row.load("");
        let mut lines = text.lines().flat_map(|line| line.split('\r'));
        while let Some(line) = lines.next() {
            if let Err(rejection) = self.split(line, &mut lines) {
                return each(Err(rejection));
            }
            if self.cells.filled_len() > 0 && !self.is_header() {
                each(self.fill(row).map(|()| &*row));
            }
        }
    }

    pub fn field_names(&self) -> Vec<String> {
        self.columns.iter().filter(|name| !name.is_empty()).map(|name| excerpt(name)).collect()
    }

    fn split<'a>(&mut self, first: &str, rest: &mut impl Iterator<Item = &'a str>) -> Result<(), Rejection> {
        let mut bytes = 0;
        let mut admit = |line: &str| {
            bytes += line.len() + 1;
            let too_long =
                || Rejection::new(Reason::TooLarge, format!("a row is limited to {} MiB", ROW_BYTES_MAX >> 20));
            if bytes > ROW_BYTES_MAX + 1 { Err(too_long()) } else { Ok(()) }
        };
        admit(first)?;
        let mut is_whole = self.cells.start(first);
        while !is_whole {
            let unclosed = || Rejection::new(Reason::Malformed, format!("a quote is not closed: `{}`", excerpt(first)));
            let line = rest.next().ok_or_else(unclosed)?;
            admit(line)?;
            if !self.cells.may_continue_with(line) {
                return Err(unclosed());
            }
            is_whole = self.cells.extend(line);
        }
        Ok(())
    }

    fn is_header(&self) -> bool {
        let is_named =
            |(name, cell): (&String, &str)| name.is_empty() || (name.len() == cell.len() && fold(name) == fold(cell));
        self.cells.len() >= self.columns.len()
            && self.columns.iter().zip(self.cells.iter()).all(is_named)
            && self.columns.iter().any(|name| !name.is_empty())
    }

    fn fill(&mut self, row: &mut Row) -> Result<(), Rejection> {
        let (found, wanted) = (self.cells.len(), self.columns.len());
        if !(self.cells.filled_len()..=found).contains(&wanted) {
            let delimiter = char::from(self.delimiter);
            let detail = format!("`columns` has {wanted} names, but splitting at {delimiter:?} gives {found}");
            return Err(Rejection::new(Reason::Malformed, detail));
        }
        row.clear();
        for (cell, matches) in self.cells.iter().zip(&self.matches).filter(|(_, matches)| !matches.is_empty()) {
            let (value, plain) = self.style.forms(cell, &self.missing, &mut self.buffer);
            row.put_with_plain(matches, value, plain, 0..0);
        }
        Ok(())
    }
}

/// Rewrites JSON objects as the rows that a `Reader` for the same source takes.
pub(crate) struct Writer {
    json: json::Reader,
    names: Names,
    row: Row,
    /// By column, unless it has no name.
    slots: Vec<Option<usize>>,
    delimiter: char,
    line: String,
}

impl Writer {
    pub fn new(source: &Source) -> Result<Self, SourceError> {
        let (columns, delimiter) = layout(source)?;
        let mut fields = Fields::default();
        let mut slot = |name| fields.require(std::slice::from_ref(name), Usage { number: false, text: true });
        let slots = columns.iter().map(|name| (!name.is_empty()).then(|| slot(name))).collect();
        let names = Names::new(source, &fields);
        let (json, row) = (json::Reader::new(source), Row::new(names.len()));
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

fn layout(source: &Source) -> Result<(&[String], u8), SourceError> {
    let absent = || SourceError { key: "columns", problem: "is needed for CSV records, which have no header".into() };
    Ok((source.columns.as_deref().ok_or_else(absent)?, source.delimiter.unwrap_or(b',')))
}
