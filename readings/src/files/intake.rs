//! Where the rows of every file go: each is either put up for sorting or counted.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use isoline_language::{Fields, Source};

use super::dates::{DateOrder, Verdict};
use super::lookalikes::Lookalikes;
use super::outcome::{FileError, Summary, counted};
use super::packed;
use super::sort::{Sorted, Sorter};
use crate::NODES_COUNTED_MAX;
use crate::assemble::Assembler;
use crate::json::LISTED_FIELDS_MAX;
use crate::problem::{Reason, Rejection};
use crate::row::Row;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Output {
    Readings,
    Records,
}

/// A date that was rewritten as ISO 8601, since a record must be readable without the rest of its file.
pub(super) struct Rewritten {
    pub origin: Range<usize>,
    pub text: String,
}

#[derive(Default)]
struct CurrentFile {
    name: String,
    node: String,
    has_usable_row: bool,
    /// The count, and the first one's line and detail.
    rejected: BTreeMap<Reason, (u64, u64, String)>,
}

pub(super) struct Intake<'a> {
    pub fields: &'a Fields,
    pub output: Output,
    has_time_format: bool,
    assembler: Assembler,
    sorter: Sorter,
    file: CurrentFile,
    lookalikes: Lookalikes,
    nodes: foldhash::HashSet<Box<str>>,
    pub dates: DateOrder,
    pub summary: Summary,
    pub found: FoundNames,
}

impl<'a> Intake<'a> {
    pub fn new(
        source: &Source,
        fields: &'a Fields,
        output: Output,
        sorter: Sorter,
        dates: DateOrder,
    ) -> Result<Self, FileError> {
        Ok(Self {
            fields,
            output,
            has_time_format: source.time_format.is_some(),
            assembler: Assembler::new(source, fields)?,
            sorter,
            file: CurrentFile::default(),
            lookalikes: Lookalikes::default(),
            nodes: Default::default(),
            dates,
            summary: Summary::default(),
            found: FoundNames::default(),
        })
    }

    pub fn start_file(&mut self, name: &str, node: &str) {
        self.file = CurrentFile { name: name.to_owned(), node: node.to_owned(), ..CurrentFile::default() };
    }

    /// `write_json` appends the whole row as a JSON object, and is called only if records are wanted.
    #[inline]
    pub fn take(
        &mut self,
        row: &mut Row,
        line: u64,
        write_json: impl FnOnce(Option<&Rewritten>, &mut Vec<u8>),
    ) -> Result<(), FileError> {
        let mut rewritten = None;
        let cell = self.assembler.layout.time.start;
        if !self.has_time_format {
            match self.dates.read(row.plain(cell), &self.file.name, line)? {
                Verdict::Unchanged => {}
                Verdict::Iso(text) => rewritten = Some(Rewritten { origin: row.replace(cell, &text), text }),
                Verdict::Undecided => {
                    self.file.has_usable_row = true;
                    return Ok(());
                }
            }
        }
        let reading = match self.assembler.assemble(row, Some(self.file.node.as_bytes()), None) {
            Ok(reading) => reading,
            Err(rejection) => {
                self.reject(line, rejection);
                return Ok(());
            }
        };
        if !self.has_time_format {
            self.lookalikes.note(reading.time, row.plain(cell), &self.file.name, line);
        }
        self.file.has_usable_row = true;
        self.summary.readings += 1;
        if self.nodes.len() <= NODES_COUNTED_MAX && !self.nodes.contains(reading.node.as_str()) {
            self.nodes.insert(reading.node.as_str().into());
        }
        let write = |bytes: &mut Vec<u8>| match self.output {
            Output::Readings => packed::pack_reading(reading, self.fields, bytes),
            Output::Records => {
                packed::pack_text(&reading.node, bytes);
                write_json(rewritten.as_ref(), bytes);
            }
        };
        self.sorter.push(reading.time, write).map_err(FileError::Temporary)
    }

    pub fn reject(&mut self, line: u64, rejection: Rejection) {
        self.file.rejected.entry(rejection.reason).or_insert_with(|| (0, line, rejection.detail.clone())).0 += 1;
        self.summary.reject(&self.file.name, line, rejection);
    }

    pub fn has_usable_row(&self) -> bool {
        self.file.has_usable_row
    }

    pub fn no_usable_row(&self, cause: impl Into<String>) -> FileError {
        FileError::NoUsableRow { file: self.file.name.clone(), cause: cause.into() }
    }

    pub fn lacks_node_or_time(&self, missing: Vec<String>, found: Vec<String>) -> FileError {
        FileError::MissingFields { file: Some(self.file.name.clone()), missing, found }
    }

    /// Fails if the file gave nothing, with the commonest reason.
    pub fn finish_file(&self) -> Result<(), FileError> {
        if self.file.has_usable_row {
            return Ok(());
        }
        Err(self.no_usable_row(match self.file.rejected.iter().max_by_key(|(_, (count, ..))| count) {
            Some((reason, (count, line, detail))) => {
                format!("{} rejected ({reason}), the first on line {line}: {detail}", counted(*count, "row"))
            }
            None => "it holds no data".to_owned(),
        }))
    }

    pub fn finish(mut self) -> Result<(Sorted, Summary), FileError> {
        self.dates.finish()?;
        self.summary.early_time = self.lookalikes.finish()?;
        self.summary.nodes = Some(self.nodes.len()).filter(|&nodes| nodes <= NODES_COUNTED_MAX);
        self.summary.non_numbers = self.assembler.non_numbers().cloned().collect();
        self.summary.fields = self.found.usable();
        Ok((self.sorter.finish().map_err(FileError::Temporary)?, self.summary))
    }
}

/// The names of fields in the input, each once and safe to print.
#[derive(Default)]
pub(super) struct FoundNames {
    pub in_order: Vec<String>,
    known: HashSet<String>,
    /// Those that a header has more than once.
    pub repeated: HashSet<String>,
}

impl FoundNames {
    /// Those that can be asked for, which a name that was shortened or escaped for printing cannot.
    fn usable(mut self) -> Vec<String> {
        self.in_order.retain(|name| !name.contains(['…', '\\']) && !self.repeated.contains(name));
        self.in_order
    }

    pub fn is_full(&self) -> bool {
        self.in_order.len() == LISTED_FIELDS_MAX
    }

    pub fn extend(&mut self, names: impl IntoIterator<Item = String>) {
        for name in names {
            if !name.is_empty() && !self.is_full() && self.known.insert(name.clone()) {
                self.in_order.push(name);
            }
        }
    }
}
