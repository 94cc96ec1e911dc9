//! Splits lines of delimited text into cells.

use std::ops::Range;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use crate::row::trim;

pub(super) struct Cells {
    delimiter: u8,
    text: String,
    spans: Vec<Range<usize>>,
    /// Lines without a quote do not need it, and are split several times faster.
    quoted: QuotedRow,
}

struct QuotedRow {
    reader: Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    is_open: bool,
}

impl Cells {
    /// The delimiter must be ASCII.
    pub fn new(delimiter: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(delimiter).build();
        let quoted = QuotedRow { reader, bytes: Vec::new(), ends: Vec::new(), is_open: false };
        Self { delimiter, text: String::new(), spans: Vec::new(), quoted }
    }

    /// Starts a row. Returns false if the line ends inside quotes, and the row has no cells until they close.
    pub fn start(&mut self, line: &str) -> bool {
        self.text.clear();
        self.spans.clear();
        if memchr::memchr(b'"', line.as_bytes()).is_some() {
            self.quoted.reset();
            return self.extend(line);
        }
        self.text.push_str(line);
        let mut start = 0;
        for end in memchr::memchr_iter(self.delimiter, line.as_bytes()) {
            self.spans.push(start..end);
            start = end + 1;
        }
        self.spans.push(start..line.len());
        true
    }

    /// Adds a line to a row whose quotes are open. Returns whether the row is now whole.
    pub fn extend(&mut self, line: &str) -> bool {
        self.quoted.feed(line.as_bytes());
        self.quoted.feed(b"\n");
        if self.quoted.is_open {
            return false;
        }
        self.text.push_str(str::from_utf8(&self.quoted.bytes).expect("only ASCII was taken out of the text"));
        let mut start = 0;
        for &end in &self.quoted.ends {
            // The reader leaves the quotes of a cell like the second in `1, "a"`.
            let padded = self.text[start..end].strip_prefix(' ').map(str::trim_start);
            self.spans.push(match padded {
                Some(cell) if cell.len() > 1 && cell.starts_with('"') && cell.ends_with('"') => {
                    end - cell.len() + 1..end - 1
                }
                _ => start..end,
            });
            start = end;
        }
        true
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// The cell's text, trimmed.
    #[inline]
    pub fn get(&self, column: usize) -> &str {
        trim(&self.text[self.spans[column].clone()])
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.get(column))
    }

    /// The number of cells up to the last that is not empty.
    pub fn filled_len(&self) -> usize {
        (0..self.len()).rfind(|&column| !self.get(column).is_empty()).map_or(0, |last| last + 1)
    }
}

impl QuotedRow {
    fn reset(&mut self) {
        self.reader.reset();
        self.bytes.clear();
        self.ends.clear();
        self.is_open = true;
    }

    fn feed(&mut self, mut input: &[u8]) {
        let (mut bytes, mut ends) = ([0; 512], [0; 32]);
        // To the reader, an empty input means the end of the file.
        while !input.is_empty() {
            let (result, read, written, ended) = self.reader.read_record(input, &mut bytes, &mut ends);
            input = &input[read..];
            self.bytes.extend_from_slice(&bytes[..written]);
            self.ends.extend_from_slice(&ends[..ended]);
            self.is_open = result != ReadRecordResult::Record;
        }
    }
}
