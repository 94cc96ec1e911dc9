//! Takes all the files through their format's reader and into the sorter.

use std::cell::Cell;

use encoding_rs::Encoding;
use isoline_language::{Fields, Format, Source};

use super::dates::DateOrder;
use super::input::{self, Input};
use super::intake::{FoundNames, Intake, Output};
use super::lines::Lines;
use super::marks::{self, Marks};
use super::outcome::{FileError, Summary};
use super::sort::Sorted;
use super::spellings::Spellings;
use super::{Files, delimited, json_lines, line_protocol};
use crate::names::Names;
use crate::problem::{SourceError, excerpt};
use crate::row::Row;

/// What the reader of one file works with.
pub(super) struct Job<'a, 'f> {
    pub source: &'a Source,
    pub names: Names,
    pub row: Row,
    pub spellings: &'a mut Spellings,
    pub intake: &'a mut Intake<'f>,
    /// The decimal marks of each column, if the whole file has been surveyed for them.
    pub marks: Option<&'a Marks>,
    /// A number has come that cannot be read without that.
    pub needs_survey: bool,
}

impl Job<'_, '_> {
    pub fn needs_rereading(&self) -> bool {
        self.needs_survey || self.intake.dates.needs_rereading()
    }

    /// Ends a file whose lines name their own fields, of which it has those in `found`.
    pub fn finish_records(&mut self, found: FoundNames) -> Result<(), FileError> {
        for wanted in self.names.wanted() {
            if let Some(other) = wanted.seen.iter().find(|&seen| wanted.settled.as_ref().is_some_and(|it| it != seen)) {
                self.intake.summary.other_spellings.insert(wanted.name.clone(), excerpt(other));
            }
        }
        let missing = self.node_and_time_among(self.row.never_filled());
        if self.intake.has_usable_row() || missing.is_empty() || found.in_order.is_empty() {
            return Ok(());
        }
        Err(self.intake.lacks_node_or_time(missing, found.in_order))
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
    if let Some(pipe) = inputs.iter().find(|input| source.node.is_empty() && input.node.is_none()) {
        let problem = format!(
            "is needed to read {}, as a pipe has neither keys nor a file's name; set it in [source] to the field that \
             names the sender, or name one file for each node",
            pipe.name
        );
        return Err(SourceError { key: "node", problem }.into());
    }
    let total: Option<u64> = inputs.iter().map(Input::bytes).sum();

    let (mut dates, mut marks) = (DateOrder::new(), Vec::<Marks>::new());
    let (mut spellings, mut hours) = (Spellings::new(fields), None);
    'from_the_start: loop {
        let mut intake = Intake::new(files, fields, output, dates, hours.take().unwrap_or_default())?;
        let bytes_read = Cell::new(0);
        let mut report = || progress(bytes_read.get(), total);
        for (index, input) in inputs.iter_mut().enumerate() {
            let file = input.name.clone();
            intake.start_file(&file, input.node.as_deref().unwrap_or_default());
            let text =
                input.open(encoding, &bytes_read).map_err(|error| FileError::Io { file: file.clone(), error })?;
            let (names, known) = (Names::new(source, &spellings.fields), marks.get(index));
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
        // Spellings come first, since they decide which rows there are.
        let has_new_spellings = spellings.settle();
        hours = if has_new_spellings { None } else { intake.hours.settle() };
        if has_new_spellings || hours.is_some() {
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
    if source.time.is_empty() && source.format != Format::Influx {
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

fn survey(input: &mut Input, source: &Source, encoding: Option<&'static Encoding>) -> Result<Marks, FileError> {
    let (file, bytes_read, mut report) = (input.name.clone(), Cell::new(0), || {});
    let text = input.open(encoding, &bytes_read).map_err(|error| FileError::Io { file: file.clone(), error })?;
    let mut lines = Lines::new(&file, text, encoding, &mut report);
    let sample = lines.sample()?;
    let has_records = json_lines::recognises(&sample) || line_protocol::recognises(&sample);
    if has_records { Ok(Marks::default()) } else { marks::survey(&mut lines, &sample, source) }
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
    let (is_influx, has_line_protocol) = (job.source.format == Format::Influx, line_protocol::recognises(&sample));
    if is_influx && has_line_protocol {
        return line_protocol::read(lines, job);
    }
    if is_influx && job.intake.output == Output::Records {
        let problem = format!(
            "is \"influx\", so only line protocol can be sent, which {} is not; `backtest` reads it whatever the format",
            lines.file()
        );
        return Err(SourceError { key: "format", problem }.into());
    }
    if job.source.time.is_empty() {
        return Err(job.intake.no_usable_row("it is not line protocol; for other files, set `time` in [source]"));
    }
    if json_lines::recognises(&sample) {
        return json_lines::read(lines, &sample, job);
    }
    let outcome = delimited::read(lines, &sample, job);
    if has_line_protocol && !job.intake.has_usable_row() {
        return Err(job.intake.no_usable_row("it is line protocol; set `format = \"influx\"` in [source]"));
    }
    outcome
}
