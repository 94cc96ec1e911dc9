//! Gathers the decimal marks in each column of delimited text.

use isoline_language::Source;

use super::cells::Cells;
use super::header::{self, Header};
use super::lines::Lines;
use super::numbers::Evidence;
use super::outcome::FileError;
use crate::assemble::Missing;

/// Those of the first rows.
pub(super) fn in_sample(rows: &[String], header: &Header, source: &Source) -> Vec<Evidence> {
    let mut tally = Tally::new(header, source);
    rows.iter().for_each(|row| tally.note(row));
    tally.columns
}

/// Those of the whole file.
pub(super) fn survey(lines: &mut Lines<'_>, sample: &[String], source: &Source) -> Result<Vec<Evidence>, FileError> {
    let header = header::find(source, sample);
    let (mut tally, mut line) = (Tally::new(&header, source), String::new());
    while lines.read(&mut line)? {
        if lines.number() > header.lines as u64 {
            tally.note(&line);
        }
    }
    Ok(tally.columns)
}

struct Tally {
    columns: Vec<Evidence>,
    header_cells: usize,
    cells: Cells,
    missing: Missing,
}

impl Tally {
    fn new(header: &Header, source: &Source) -> Self {
        Self {
            columns: vec![Evidence::default(); header.named().len()],
            header_cells: header.names.len(),
            cells: Cells::new(header.delimiter),
            missing: Missing::new(source),
        }
    }

    /// Neither a row that will be rejected nor a spelling of "no value" has a say.
    fn note(&mut self, row: &str) {
        if self.cells.start(row) && self.cells.fit(self.header_cells, self.columns.len()) {
            let cells = self.cells.iter().zip(&mut self.columns);
            let telling = cells.filter(|(cell, _)| cell.contains(['.', ',']) && !self.missing.includes(cell));
            telling.for_each(|(cell, column)| column.note(cell));
        }
    }
}
