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
    text: String,
    cells: Vec<Cell>,
}

impl Row {
    pub fn new(cells: usize) -> Self {
        Self { text: String::new(), cells: vec![Cell::default(); cells] }
    }

    pub fn clear(&mut self) {
        self.text.clear();
        for cell in &mut self.cells {
            cell.fit = Fit::None;
            cell.text = 0..0;
        }
    }

    /// Fills the matching cells, unless they hold a better match. `origin` is the value's place in the input.
    #[inline]
    pub fn put(&mut self, matches: &[Match], value: &str, origin: Range<usize>) {
        if matches.is_empty() {
            return;
        }
        let text = self.store(trim(value));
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

/// As `str::trim`, but quicker where there is nothing to trim.
#[inline]
pub(crate) fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
        _ => text.trim(),
    }
}
