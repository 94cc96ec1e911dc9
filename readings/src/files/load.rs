//! Takes all the files through their format's reader and into the sorter.

use std::cell::Cell;

use encoding_rs::Encoding;
use isoline_language::{Fields, Source};

use super::dates::DateOrder;
use super::input::{self, Input};
use super::intake::{Intake, Output};
use super::lines::Lines;
use super::numbers::Evidence;
use super::outcome::{FileError, Summary};
use super::sort::{Sorted, Sorter};
use super::spellings::Spellings;
use super::{Files, delimited, json_lines, marks};
use crate::names::Names;
use crate::problem::SourceError;
use crate::row::Row;

/// What the reader of one file works with.
pub(super) struct Job<'a, 'f> {
    pub source: &'a Source,
    pub names: Names,
    pub row: Row,
    pub spellings: &'a mut Spellings,
    pub intake: &'a mut Intake<'f>,
    /// The decimal marks of each column, if the whole file has been surveyed for them.
    pub marks: Option<&'a [Evidence]>,
    /// A number has come that cannot be read without that.
    pub needs_survey: bool,
}

impl Job<'_, '_> {
    pub fn needs_rereading(&self) -> bool {
        self.needs_survey || self.intake.dates.needs_rereading()
    }

    /// The fields of the node and the time among these cells.
    pub fn node_and_time_among(&self, cells: impl Iterator<Item = usize>) -> Vec<String> {
        let (node, time) = (&self.names.layout.node, &self.names.layout.time);
        self.names.names(cells.filter(|cell| node.contains(cell) || time.contains(cell)))
    }
}

pub(super) fn load(
    files: &Files<'_>,
    fields: &Fields,
    output: Output,
    progress: &mut dyn FnMut(u64, Option<u64>),
) -> Result<(Sorted, Summary), FileError> {
    let source = files.source;
    check(source)?;
    let encoding = input::encoding(source)?;
    let mut inputs = files.inputs.borrow_mut();
    if inputs.is_empty() {
        *inputs = files.paths.iter().map(|path| Input::new(path)).collect::<Result<_, _>>()?;
    }
    let total: Option<u64> = inputs.iter().map(Input::bytes).sum();

    let (mut dates, mut marks) = (DateOrder::new(), Vec::<Vec<Evidence>>::new());
    let mut spellings = Spellings::new(fields);
    'from_the_start: loop {
        let mut intake = Intake::new(source, fields, output, Sorter::new(files.memory_bytes), dates)?;
        let bytes_read = Cell::new(0);
        let mut report = || progress(bytes_read.get(), total);
        for (index, input) in inputs.iter_mut().enumerate() {
            let file = input.name.clone();
            intake.start_file(&file, &input.node);
            let text =
                input.open(encoding, &bytes_read).map_err(|error| FileError::Io { file: file.clone(), error })?;
            let (names, known) = (Names::new(source, &spellings.fields), marks.get(index).map(Vec::as_slice));
            let row = Row::new(names.len());
            let mut job = Job {
                source,
                row,
                names,
                spellings: &mut spellings,
                intake: &mut intake,
                marks: known,
                needs_survey: false,
            };
            read_file(&mut Lines::new(&file, text, encoding, &mut report), &mut job)?;

            let unseen_here = job.names.names(job.row.never_filled());
            job.spellings.note(&job.names);
            if job.needs_rereading() {
                if job.needs_survey {
                    marks = inputs.iter_mut().map(|it| survey(it, source, encoding)).collect::<Result<_, _>>()?;
                }
                dates = intake.dates.restart();
                continue 'from_the_start;
            }
            intake.finish_file()?;
            for name in unseen_here {
                intake.summary.lacking.entry(name).or_insert_with(|| (file.clone(), 0)).1 += 1;
            }
        }
        report();
        if spellings.settle() {
            dates = intake.dates;
            continue;
        }
        let is_nowhere = |name: &String| intake.summary.lacking.get(name).is_some_and(|it| it.1 == inputs.len() as u64);
        let names = Names::new(source, fields);
        let missing: Vec<String> = names.names(0..names.len()).into_iter().filter(is_nowhere).collect();
        if !missing.is_empty() {
            return Err(FileError::MissingFields { file: None, missing, found: intake.found.in_order });
        }
        intake.summary.spellings = spellings.settled();
        return intake.finish();
    }
}

fn check(source: &Source) -> Result<(), SourceError> {
    if source.time.is_empty() {
        let problem =
            "is needed to read files, as their rows have no timestamp; set it in [source] to the time's field";
        return Err(SourceError { key: "time", problem: problem.to_owned() });
    }
    if source.delimiter.is_some_and(|delimiter| !delimiter.is_ascii() || b"\"\r\n".contains(&delimiter)) {
        let problem = "must be one ASCII character, and not a quote or a line ending";
        return Err(SourceError { key: "delimiter", problem: problem.to_owned() });
    }
    Ok(())
}

fn survey(input: &mut Input, source: &Source, encoding: Option<&'static Encoding>) -> Result<Vec<Evidence>, FileError> {
    let (file, bytes_read, mut report) = (input.name.clone(), Cell::new(0), || {});
    let text = input.open(encoding, &bytes_read).map_err(|error| FileError::Io { file: file.clone(), error })?;
    let mut lines = Lines::new(&file, text, encoding, &mut report);
    let sample = lines.sample()?;
    if json_lines::recognises(&sample) { Ok(Vec::new()) } else { marks::survey(&mut lines, &sample, source) }
}

fn read_file(lines: &mut Lines<'_>, job: &mut Job<'_, '_>) -> Result<(), FileError> {
    let sample = lines.sample()?;
    let Some(first) = sample.iter().map(|line| line.trim()).find(|line| !line.is_empty()) else {
        return Err(job.intake.no_usable_row("it is empty"));
    };
    if first.contains('\0') {
        return Err(job.intake.no_usable_row(
            "it is not UTF-8 text; set `encoding` in [source], such as \"utf-16le\", or save it as UTF-8 CSV",
        ));
    }
    if first == "[" || first == "{" || (first.starts_with("[{") && first.ends_with(',')) {
        return Err(job
            .intake
            .no_usable_row("it is JSON spread over several lines; put each reading on its own line, as `jq -c` does"));
    }
    if json_lines::recognises(&sample) {
        json_lines::read(lines, &sample, job)
    } else {
        delimited::read(lines, &sample, job)
    }
}
