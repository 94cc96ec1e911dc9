//! Gathers the decimal marks in each column of delimited text.

use std::collections::HashMap;

use isoline_language::Source;

use super::header::{self, Header};
use super::lines::Lines;
use super::outcome::FileError;
use crate::formats::csv::cells::Cells;
use crate::formats::csv::numbers::MarksSeen;
use crate::matching::fold;
use crate::missing::MissingValues;

/// A file's marks by the name of the column, which a repeated header may move. Parts of the file that have different
/// delimiters come from different programs, and have no say in each other's.
#[derive(Clone, Default)]
pub(super) struct DecimalMarks(HashMap<u8, MarksByColumn>);

#[derive(Clone, Default)]
struct MarksByColumn {
    columns: HashMap<String, MarksSeen>,
    whole: MarksSeen,
}

impl DecimalMarks {
    /// Those of each named column of the header, and those of the file.
    pub fn below(&self, header: &Header) -> (Vec<MarksSeen>, MarksSeen) {
        let part = self.0.get(&header.delimiter);
        let of_column =
            |name: &String| part.and_then(|part| part.columns.get(&fold(name)).copied()).unwrap_or_default();
        (header.named().iter().map(of_column).collect(), part.map(|part| part.whole).unwrap_or_default())
    }
}

/// Those of the first rows.
pub(super) fn in_sample(rows: &[String], header: &Header, source: &Source) -> DecimalMarks {
    let mut tally = MarkCounter::new(header.clone(), source, DecimalMarks::default());
    rows.iter().for_each(|row| tally.note(row));
    tally.take_marks()
}

/// Those of the whole file.
pub(super) fn survey(lines: &mut Lines<'_>, sample: &[String], source: &Source) -> Result<DecimalMarks, FileError> {
    let header = header::find(source, sample);
    let (header_lines, mut line) = (header.lines as u64, String::new());
    let mut tally = MarkCounter::new(header, source, DecimalMarks::default());
    while lines.read(&mut line)? {
        if lines.number() > header_lines {
            tally.note(&line);
        }
    }
    Ok(tally.take_marks())
}

struct MarkCounter<'a> {
    source: &'a Source,
    /// Those from above the header.
    marks: DecimalMarks,
    header: Header,
    columns: Vec<MarksSeen>,
    cells: Cells,
    missing: MissingValues,
}

impl<'a> MarkCounter<'a> {
    fn new(header: Header, source: &'a Source, marks: DecimalMarks) -> Self {
        let (columns, cells) = (vec![MarksSeen::default(); header.named().len()], Cells::new(header.delimiter));
        Self { source, marks, header, columns, cells, missing: MissingValues::new(source) }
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

    fn take_marks(&mut self) -> DecimalMarks {
        let part = self.marks.0.entry(self.header.delimiter).or_default();
        part.whole.add(MarksSeen::of_file(&self.columns));
        for (name, &found) in self.header.names.iter().zip(&self.columns) {
            part.columns.entry(fold(name)).or_default().add(found);
        }
        std::mem::take(&mut self.marks)
    }
}
