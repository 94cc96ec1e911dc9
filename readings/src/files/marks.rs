//! Gathers the decimal marks in each column of delimited text.

use std::collections::HashMap;

use isoline_language::Source;

use super::cells::Cells;
use super::header::{self, Header};
use super::lines::Lines;
use super::numbers::Evidence;
use super::outcome::FileError;
use crate::assemble::Missing;
use crate::names::fold;

/// A file's marks by the name of the column, which a repeated header may move. Parts of the file that have different
/// delimiters come from different programs, and have no say in each other's.
#[derive(Clone, Default)]
pub(super) struct Marks(HashMap<u8, Part>);

#[derive(Clone, Default)]
struct Part {
    columns: HashMap<String, Evidence>,
    whole: Evidence,
}

impl Marks {
    /// Those of each named column of the header, and those of the file.
    pub fn below(&self, header: &Header) -> (Vec<Evidence>, Evidence) {
        let part = self.0.get(&header.delimiter);
        let of_column =
            |name: &String| part.and_then(|part| part.columns.get(&fold(name)).copied()).unwrap_or_default();
        (header.named().iter().map(of_column).collect(), part.map(|part| part.whole).unwrap_or_default())
    }
}

/// Those of the first rows.
pub(super) fn in_sample(rows: &[String], header: &Header, source: &Source) -> Marks {
    let mut tally = Tally::new(header.clone(), source, Marks::default());
    rows.iter().for_each(|row| tally.note(row));
    tally.take_marks()
}

/// Those of the whole file.
pub(super) fn survey(lines: &mut Lines<'_>, sample: &[String], source: &Source) -> Result<Marks, FileError> {
    let header = header::find(source, sample);
    let (header_lines, mut line) = (header.lines as u64, String::new());
    let mut tally = Tally::new(header, source, Marks::default());
    while lines.read(&mut line)? {
        if lines.number() > header_lines {
            tally.note(&line);
        }
    }
    Ok(tally.take_marks())
}

struct Tally<'a> {
    source: &'a Source,
    /// Those from above the header.
    marks: Marks,
    header: Header,
    columns: Vec<Evidence>,
    cells: Cells,
    missing: Missing,
}

impl<'a> Tally<'a> {
    fn new(header: Header, source: &'a Source, marks: Marks) -> Self {
        let (columns, cells) = (vec![Evidence::default(); header.named().len()], Cells::new(header.delimiter));
        Self { source, marks, header, columns, cells, missing: Missing::new(source) }
    }

    /// Neither a row that will be rejected nor a spelling of "no value" has a say.
    fn note(&mut self, row: &str) {
        if let Some(header) = header::repeated(self.source, self.header.delimiter, row, 0) {
            *self = Self::new(header, self.source, self.take_marks());
        } else if self.cells.start(row) && self.cells.fit(self.header.names.len(), self.columns.len()) {
            let cells = self.cells.iter().zip(&mut self.columns);
            let telling = cells.filter(|(cell, _)| cell.contains(['.', ',']) && !self.missing.includes(cell));
            telling.for_each(|(cell, column)| column.note(cell));
        }
    }

    fn take_marks(&mut self) -> Marks {
        let part = self.marks.0.entry(self.header.delimiter).or_default();
        part.whole.add(Evidence::of_file(&self.columns));
        for (name, &found) in self.header.names.iter().zip(&self.columns) {
            part.columns.entry(fold(name)).or_default().add(found);
        }
        std::mem::take(&mut self.marks)
    }
}
