//! Walks a datum, puts the wanted values into a row, and skips the rest.

use super::as_text;
use super::cursor::{Cursor, Fault, deeper};
use super::schema::{Field, Integer, Schema, Type, TypeId};
use crate::matching::Fit;
use crate::names::{Level, Match, Names, Step};
use crate::row::Row;

/// The time of a row, in nanoseconds, if its field's type says what it is.
#[derive(Clone, Copy, Default)]
pub(super) struct TypedTime {
    fit: Fit,
    pub nanos: Option<i128>,
}

/// A value that holds rows, and is read again for them.
pub(super) struct Rows<'a> {
    pub kind: &'a Type,
    pub bytes: &'a [u8],
}

pub(super) struct Walk<'a> {
    pub schema: &'a Schema,
    pub steps: &'a mut [Option<(Level, Step)>],
    pub names: &'a mut Names,
    pub row: &'a mut Row,
    pub text: &'a mut String,
    pub time_cell: Option<usize>,
    pub time: TypedTime,
    /// The cell of the name in `rows`, until that has been found.
    pub rows_cell: Option<usize>,
    pub rows: Option<Rows<'a>>,
}

impl<'a> Walk<'a> {
    /// Consumes a value of a resolved type, below which the names of `level` are wanted.
    #[inline(always)]
    pub fn pass_over(
        &mut self,
        input: &mut Cursor<'a>,
        kind: &'a Type,
        level: Option<Level>,
        depth: usize,
    ) -> Result<(), Fault> {
        match (kind, level) {
            (Type::Record(fields), Some(level)) => self.record(input, fields, level, deeper(depth)?),
            (&Type::Map(values), Some(level)) => self.map(input, values, level, deeper(depth)?),
            _ => input.skip(self.schema, kind, depth),
        }
    }

    fn record(&mut self, input: &mut Cursor<'a>, fields: &[Field], level: Level, depth: usize) -> Result<(), Fault> {
        input.count_values(fields.len())?;
        for field in fields {
            let step = match &mut self.steps[field.number] {
                Some((last, step)) if *last == level => step.clone(),
                other => {
                    input.count_text(&field.name)?;
                    other.insert((level, self.names.step(level, &field.name))).1.clone()
                }
            };
            self.member(input, field.kind, &step, depth)?;
        }
        Ok(())
    }

    fn map(&mut self, input: &mut Cursor<'a>, values: TypeId, level: Level, depth: usize) -> Result<(), Fault> {
        input.for_each_item(|input| {
            let step = self.names.step(level, input.string()?);
            self.member(input, values, &step, depth)
        })
    }

    #[inline(always)]
    fn member(&mut self, input: &mut Cursor<'a>, id: TypeId, step: &Step, depth: usize) -> Result<(), Fault> {
        let kind = input.resolve(self.schema, id)?;
        if step.has_matches() {
            self.put(input, kind, step, depth)
        } else {
            self.pass_over(input, kind, step.inside, depth)
        }
    }

    fn put(&mut self, input: &mut Cursor<'a>, kind: &'a Type, step: &Step, depth: usize) -> Result<(), Fault> {
        let before = input.rest;
        if self.rows_cell.take_if(|&mut cell| fit_of(cell, self.names.matches(step)).is_some()).is_some() {
            self.pass_over(input, kind, step.inside, depth)?;
            self.rows = Some(Rows { kind, bytes: &before[..before.len() - input.rest.len()] });
            self.row.put(self.names.matches(step), "", 0..0);
            return Ok(());
        }
        let (mut float, mut nanos) = (zmij::Buffer::new(), None);
        self.text.clear();
        let text = match kind {
            Type::Null => "",
            Type::Boolean => ["false", "true"][usize::from(input.boolean()?)],
            Type::Float => as_text::float(f32::from_le_bytes(input.take_array()?), &mut float),
            Type::Double => as_text::float(f64::from_le_bytes(input.take_array()?), &mut float),
            Type::String => input.string()?,
            Type::Enum(symbols) => input.choice(symbols)?,
            &Type::Integer(meaning) => {
                let value = input.integer()?;
                if let Integer::Timestamp { unit } = meaning {
                    nanos = Some(i128::from(value) * i128::from(unit));
                }
                as_text::integer(value, meaning, self.text)?;
                self.text.as_str()
            }
            &Type::Bytes(meaning) => {
                as_text::binary(input.bytes()?, meaning, self.text)?;
                self.text.as_str()
            }
            &Type::Fixed(size, meaning) => {
                as_text::binary(input.take(size)?, meaning, self.text)?;
                self.text.as_str()
            }
            Type::Record(_) | Type::Map(_) | Type::Array(_) | Type::Union(_) => {
                self.pass_over(input, kind, step.inside, depth)?;
                self.text.clear();
                as_text::opaque(&before[..before.len() - input.rest.len()], self.text);
                self.text.as_str()
            }
        };
        input.count_text(text)?;
        let matches = self.names.matches(step);
        // Counted from the datum's end, which tells values apart just as well.
        self.row.put(matches, text, input.rest.len()..before.len());
        if let Some(fit) = self.time_cell.and_then(|cell| fit_of(cell, matches)).filter(|&fit| fit >= self.time.fit) {
            self.time = TypedTime { fit, nanos };
        }
        Ok(())
    }
}

fn fit_of(wanted: usize, matches: &[Match]) -> Option<Fit> {
    matches.iter().filter_map(Match::cell).find_map(|(cell, fit)| (cell == wanted).then_some(fit))
}
