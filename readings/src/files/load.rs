//! Takes all the files through their format's reader and into the sorter.

use std::cell::Cell;

use encoding_rs::Encoding;
use isoline_language::{Fields, Format, Source};

use super::collector::RowCollector;
use super::context::FileContext;
use super::dates::DateOrder;
use super::decimal_marks::{self, DecimalMarks};
use super::input::{self, Content, Input};
use super::lines::Lines;
use super::outcome::{FileError, Summary};
use super::settings::{Output, Settings};
use super::sort::Sorted;
use super::spellings::Spellings;
use super::{avro_container, delimited, json_lines, line_protocol};
use crate::names::Names;
use crate::problem::SourceError;
use crate::row::Row;

pub(super) fn load(
    inputs: &mut [Input],
    settings: Settings<'_>,
    fields: &Fields,
    output: Output,
    progress: &mut dyn FnMut(u64, Option<u64>),
) -> Result<(Sorted, Summary), FileError> {
    let source = settings.source;
    let encoding = input::encoding(source)?;
    if let Some(pipe) = inputs.iter().find(|input| source.node.is_empty() && input.node.is_none()) {
        let problem = format!(
            "is needed to read {}, as a pipe has neither keys nor a file's name; set it in [source] to the field that \
             names the sender, or name one file for each node",
            pipe.name
        );
        return Err(SourceError { key: "node", problem }.into());
    }
    let total: Option<u64> = inputs.iter().map(Input::bytes).sum();

    let (mut dates, mut marks) = (DateOrder::new(), Vec::<DecimalMarks>::new());
    let (mut spellings, mut hours) = (Spellings::new(fields), None);
    'from_the_start: loop {
        let mut collector = RowCollector::new(settings, fields, output, dates, hours.take().unwrap_or_default())?;
        let bytes_read = Cell::new(0);
        let mut report = || progress(bytes_read.get(), total);
        for (index, input) in inputs.iter_mut().enumerate() {
            let file = input.name.clone();
            collector.start_file(&file, input.node.as_deref().unwrap_or_default());
            let content =
                input.open(encoding, &bytes_read).map_err(|error| FileError::Io { file: file.clone(), error })?;
            let (names, known) = (Names::new(source, &spellings.fields), marks.get(index));
            let row = Row::new(names.len());
            let mut context = FileContext {
                source,
                row,
                names,
                spellings: &mut spellings,
                collector: &mut collector,
                marks: known,
                needs_survey: false,
            };
            read_file(&file, content, encoding, &mut report, &mut context)?;

            let unseen_here = context.names.names(context.row.never_filled());
            context.spellings.note(&context.names);
            if context.needs_rereading() {
                if context.needs_survey {
                    marks = inputs.iter_mut().map(|it| survey(it, source, encoding)).collect::<Result<_, _>>()?;
                }
                dates = collector.dates.restart();
                continue 'from_the_start;
            }
            collector.finish_file()?;
            for name in unseen_here {
                collector.summary.lacking.entry(name).or_insert_with(|| (file.clone(), 0)).1 += 1;
            }
        }
        report();
        // Spellings come first, since they decide which rows there are.
        let has_new_spellings = spellings.settle();
        hours = if has_new_spellings { None } else { collector.hours.settle() };
        if has_new_spellings || hours.is_some() {
            dates = collector.dates;
            continue;
        }
        let is_nowhere =
            |name: &String| collector.summary.lacking.get(name).is_some_and(|it| it.1 == inputs.len() as u64);
        let names = Names::new(source, fields);
        let missing: Vec<String> = names.names(0..names.len()).into_iter().filter(is_nowhere).collect();
        if !missing.is_empty() {
            return Err(FileError::MissingFields { file: None, missing, found: collector.found.in_order });
        }
        collector.summary.spellings = spellings.settled();
        return collector.finish();
    }
}

pub(super) fn check(source: &Source) -> Result<(), SourceError> {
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

fn survey(input: &mut Input, source: &Source, encoding: Option<&'static Encoding>) -> Result<DecimalMarks, FileError> {
    let (file, bytes_read, mut report) = (input.name.clone(), Cell::new(0), || {});
    let content = input.open(encoding, &bytes_read).map_err(|error| FileError::Io { file: file.clone(), error })?;
    let Content::Text(text) = content else { return Ok(DecimalMarks::default()) };
    let mut lines = Lines::new(&file, text, encoding, &mut report);
    let sample = lines.sample()?;
    let has_records = json_lines::recognises(&sample) || line_protocol::recognises(&sample);
    if has_records { Ok(DecimalMarks::default()) } else { decimal_marks::survey(&mut lines, &sample, source) }
}

fn read_file<'a>(
    file: &'a str,
    content: Content<'a>,
    encoding: Option<&'static Encoding>,
    report_progress: &'a mut dyn FnMut(),
    context: &mut FileContext<'_, '_>,
) -> Result<(), FileError> {
    match content {
        Content::Text(text) => read_text(&mut Lines::new(file, text, encoding, report_progress), context),
        Content::AvroContainer(bytes) => {
            check_other_than_line_protocol(file, context)?;
            avro_container::read(file, bytes, report_progress, context)
        }
    }
}

fn read_text(lines: &mut Lines<'_>, context: &mut FileContext<'_, '_>) -> Result<(), FileError> {
    let sample = lines.sample()?;
    let Some(first) = sample.iter().map(|line| line.trim()).find(|line| !line.is_empty()) else {
        return Err(context.collector.no_usable_row("it is empty"));
    };
    if first.contains('\0') {
        return Err(context.collector.no_usable_row(
            "it is not UTF-8 text; set `encoding` in [source], such as \"utf-16le\", or save it as UTF-8 CSV",
        ));
    }
    if first == "[" || first == "{" || (first.starts_with("[{") && first.ends_with(',')) {
        return Err(context
            .collector
            .no_usable_row("it is JSON spread over several lines; put each reading on its own line, as `jq -c` does"));
    }
    let (is_influx, has_line_protocol) = (context.source.format == Format::Influx, line_protocol::recognises(&sample));
    if is_influx && has_line_protocol {
        return line_protocol::read(lines, context);
    }
    check_other_than_line_protocol(lines.file(), context)?;
    if matches!(context.source.format, Format::Avro(_)) && context.collector.output == Output::Records {
        return Err(cannot_be_sent("avro", "an Avro container file", lines.file()));
    }
    if json_lines::recognises(&sample) {
        return json_lines::read(lines, &sample, context);
    }
    let outcome = delimited::read(lines, &sample, context);
    if has_line_protocol && !context.collector.has_usable_row() {
        return Err(context.collector.no_usable_row("it is line protocol; set `format = \"influx\"` in [source]"));
    }
    outcome
}

fn check_other_than_line_protocol(file: &str, context: &FileContext<'_, '_>) -> Result<(), FileError> {
    if context.source.format == Format::Influx && context.collector.output == Output::Records {
        return Err(cannot_be_sent("influx", "line protocol", file));
    }
    if context.source.time.is_empty() {
        return Err(context
            .collector
            .no_usable_row("it is not line protocol; for other files, set `time` in [source]"));
    }
    Ok(())
}

fn cannot_be_sent(format: &str, sendable: &str, file: &str) -> FileError {
    let problem = format!(
        "is \"{format}\", so only {sendable} can be sent, which {file} is not; `backtest` reads it whatever the format"
    );
    SourceError { key: "format", problem }.into()
}
