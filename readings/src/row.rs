//! The wanted values of one row, as text: what every format produces.

use std::ops::Range;

use crate::names::{Fit, Match};

#[derive(Clone, Default)]
struct Cell {
    fit: Fit,
    text: Range<usize>,
    origin: Range<usize>,
    ever_filled: bool,
}

pub(crate) struct Row {
    /// The input, and after it the values that had to be rewritten. One copy is cheaper than one for each value.
    text: String,
    input_bytes: usize,
    cells: Vec<Cell>,
}

/// The values that a row had, for other rows of the same input to start from.
pub(crate) struct Saved {
    text_bytes: usize,
    cells: Vec<Cell>,
}

impl Saved {
    pub fn bytes(&self) -> usize {
        self.cells.iter().map(|cell| cell.text.len()).sum()
    }
}

impl Row {
    pub fn new(cells: usize) -> Self {
        Self { text: String::new(), input_bytes: 0, cells: vec![Cell::default(); cells] }
    }

    /// Takes the input of the rows to come.
    pub fn load(&mut self, input: &str) {
        self.text.clear();
        self.text.push_str(input);
        self.input_bytes = input.len();
    }

    /// Starts a row.
    pub fn clear(&mut self) {
        self.text.truncate(self.input_bytes);
        for cell in &mut self.cells {
            cell.fit = Fit::None;
            cell.text = 0..0;
        }
    }

    pub fn save(&self) -> Saved {
        Saved { text_bytes: self.text.len(), cells: self.cells.clone() }
    }

    /// Starts a row with the saved values.
    pub fn restore(&mut self, saved: &Saved) {
        self.text.truncate(saved.text_bytes);
        for (cell, saved) in self.cells.iter_mut().zip(&saved.cells) {
            *cell = Cell { ever_filled: cell.ever_filled, ..saved.clone() };
        }
    }

    /// Fills the matching cells, unless they hold a better match. `origin` is the value's place in the input.
    pub fn put(&mut self, matches: &[Match], value: &str, origin: Range<usize>) {
        let text = self.store(value);
        self.put_part(matches, text, origin);
    }

    /// As `put`, for a value that is a part of the input.
    #[inline(always)]
    pub fn put_part(&mut self, matches: &[Match], part: Range<usize>, origin: Range<usize>) {
        let text = trim(&self.text, part);
        for &Match { cell, fit } in matches {
            if fit >= self.cells[cell].fit {
                self.cells[cell] = Cell { fit, text: text.clone(), origin: origin.clone(), ever_filled: true };
            }
        }
    }

    /// The trimmed value, which is empty if the row has none.
    #[inline]
    pub fn get(&self, cell: usize) -> &str {
        &self.text[self.cells[cell].text.clone()]
    }

    /// Changes a value, in every cell that holds it, and returns its origin.
    pub fn replace(&mut self, cell: usize, value: &str) -> Range<usize> {
        let origin = self.cells[cell].origin.clone();
        let text = self.store(value);
        for cell in self.cells.iter_mut().filter(|cell| cell.fit != Fit::None && cell.origin == origin) {
            cell.text = text.clone();
        }
        origin
    }

    /// The cells that no row so far has named, not even with a missing value.
    pub fn never_filled(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&cell| !self.cells[cell].ever_filled)
    }

    #[inline]
    fn store(&mut self, value: &str) -> Range<usize> {
        let start = self.text.len();
        self.text.push_str(value);
        start..self.text.len()
    }
}

/// Narrows a part of `text` to what is between its surrounding spaces.
#[inline]
pub(crate) fn trim(text: &str, part: Range<usize>) -> Range<usize> {
    let bytes = text.as_bytes();
    if part.is_empty() || (bytes[part.start].is_ascii_graphic() && bytes[part.end - 1].is_ascii_graphic()) {
        return part;
    }
    trim_spaces(text, part)
}

fn trim_spaces(text: &str, part: Range<usize>) -> Range<usize> {
    let rest = text[part.clone()].trim_start();
    let start = part.end - rest.len();
    start..start + rest.trim_end().len()
}
