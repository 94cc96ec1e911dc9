//! Finds the wanted values in Avro, by name, with each record's own writer schema.

mod framing;
mod input;
mod listing;
mod scanner;
mod schema;
mod spelling;

use isoline_language::{Framing, Source};

use crate::names::{Names, fold};
use crate::problem::{Reason, Rejection, SourceError, excerpt};
use crate::row::Row;
use crate::{Record, SHARED_BYTES_MAX};
use framing::Writers;
use input::{Fault, Input};
use scanner::{Instant, Rows, Scanner};
use schema::Type;

/// A row, and its time in nanoseconds if the schema says what the time's field means.
type Found<'a> = Result<(&'a Row, Option<i128>), Rejection>;

/// Use one reader with one `Names`, as it remembers what they matched.
pub(crate) struct Reader {
    pub writers: Writers,
    /// The name in `rows`, folded, and its cell.
    rows: Option<(String, usize)>,
    time_cell: Option<usize>,
    text: String,
}

impl Reader {
    /// Adds the name in `rows` to those that are wanted.
    pub fn new(source: &Source, framing: &Framing, names: &mut Names) -> Result<Self, SourceError> {
        let time_cell = (source.time.len() == 1).then_some(names.layout.time.start);
        let rows = source.rows.as_deref().map(|rows| (fold(rows), names.add(rows)));
        Ok(Self { writers: Writers::new(framing)?, rows, time_cell, text: String::new() })
    }

    /// Avro has no syntax that shows damage where it begins, so a record gives no row until all of it has been read.
    pub fn for_each_row(
        &mut self,
        record: Record<'_>,
        names: &mut Names,
        row: &mut Row,
        mut each: impl FnMut(Found<'_>),
    ) {
        if names.trim_cache() {
            self.writers.forget_steps();
        }
        let (writer, datum) = match self.writers.open(record) {
            Ok(opened) => opened,
            Err(rejection) => return each(Err(rejection)),
        };
        row.clear();
        let mut scanner = Scanner {
            schema: &writer.schema,
            steps: &mut writer.steps,
            names,
            row,
            text: &mut self.text,
            time_cell: self.time_cell,
            instant: Instant::default(),
            rows_cell: None,
            rows: None,
        };
        if let Err(fault) = scanner.datum(datum, self.rows.as_ref(), &mut each) {
            each(Err(fault.into_rejection(&writer.name)));
        }
    }

    pub fn field_names(&mut self, record: Record<'_>) -> Vec<String> {
        let Ok((writer, datum)) = self.writers.open(record) else { return Vec::new() };
        listing::field_names(&writer.schema, datum, self.rows.as_ref().map(|(name, _)| name.as_str()))
    }
}

impl<'a> Scanner<'a> {
    /// `rows` has the name in the source's `rows`, and its cell.
    fn datum(
        &mut self,
        datum: &'a [u8],
        rows: Option<&(String, usize)>,
        each: &mut impl FnMut(Found<'_>),
    ) -> Result<(), Fault> {
        // Each pass has the limits of the whole datum, as the one that checks it does.
        let (mut input, mut of_rows) = (Input::new(datum), Input::new(datum));
        let kind = input.resolve(self.schema, self.schema.root)?;
        let mut of_envelopes = input.clone();
        self.rows_cell = rows.map(|&(_, cell)| cell);
        self.pass_over(&mut input, kind, Some(Names::TOP), 0)?;
        input.finish()?;
        match (rows, kind) {
            (None, Type::Array(_)) => self.rows_in(&Rows { kind, bytes: of_envelopes.rest }, &mut of_rows, each),
            (None, _) => {
                each(self.outcome(kind));
                Ok(())
            }
            (Some((name, cell)), &Type::Array(items)) => of_envelopes.for_each_item(|input| {
                self.row.clear();
                (self.instant, self.rows_cell) = (Instant::default(), Some(*cell));
                let kind = input.resolve(self.schema, items)?;
                self.pass_over(input, kind, Some(Names::TOP), 1)?;
                self.rows_of_envelope(name, &mut of_rows, each)
            }),
            (Some((name, _)), _) => self.rows_of_envelope(name, &mut of_rows, each),
        }
    }

    /// For the envelope that has just been passed over.
    fn rows_of_envelope(
        &mut self,
        name: &str,
        input: &mut Input<'a>,
        each: &mut impl FnMut(Found<'_>),
    ) -> Result<(), Fault> {
        let Some(rows) = self.rows.take() else {
            let detail = format!("the record has no `{}`, which `rows` names", excerpt(name));
            each(Err(Rejection::new(Reason::Malformed, detail)));
            return Ok(());
        };
        self.rows_in(&rows, input, each)
    }

    /// Each row starts from the values outside the rows.
    fn rows_in(
        &mut self,
        rows: &Rows<'a>,
        input: &mut Input<'a>,
        each: &mut impl FnMut(Found<'_>),
    ) -> Result<(), Fault> {
        input.rest = rows.bytes;
        match *rows.kind {
            // A deletion, in change data. The tombstone that follows it removes the node.
            Type::Null => {}
            Type::Array(items) => {
                let (shared, instant) = (self.row.save(), self.instant);
                if shared.bytes() > SHARED_BYTES_MAX {
                    let detail =
                        format!("the values in use outside `rows` are limited to {} KiB", SHARED_BYTES_MAX >> 10);
                    each(Err(Rejection::new(Reason::TooLarge, detail)));
                    return Ok(());
                }
                input.for_each_item(|input| {
                    self.row.restore(&shared);
                    self.instant = instant;
                    let kind = input.resolve(self.schema, items)?;
                    self.pass_over(input, kind, Some(Names::TOP), 1)?;
                    each(self.outcome(kind));
                    Ok(())
                })?;
            }
            _ => {
                self.pass_over(input, rows.kind, Some(Names::TOP), 1)?;
                each(self.outcome(rows.kind));
            }
        }
        Ok(())
    }

    fn outcome(&self, kind: &Type) -> Found<'_> {
        if kind.has_fields() {
            return Ok((self.row, self.instant.nanos));
        }
        Err(Rejection::new(Reason::Malformed, "a reading must be an Avro record or map"))
    }
}
