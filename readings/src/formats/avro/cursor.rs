//! Avro's binary encoding, and the limits on reading it.

use super::schema::{Schema, Type, TypeId};
use crate::limits::{AVRO_VALUES_FREE, AVRO_VALUES_PER_BYTE, NESTING_MAX};
use crate::problem::{Reason, Rejection};

/// A few bytes can stand for a long symbol, over and over.
const TEXT_BYTES_MAX: usize = 64 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Malformed(&'static str),
    TooDeep,
    TooManyValues,
    TooMuchText,
}

const CUT_SHORT: Fault = Fault::Malformed("it ends too early");

impl Fault {
    /// `schema` names the schema that the record was read with.
    #[cold]
    pub fn into_rejection(self, schema: &str) -> Rejection {
        let too_large = |detail: String| Rejection::new(Reason::TooLarge, detail);
        match self {
            Self::Malformed(problem) => Rejection::new(Reason::Malformed, format!("not Avro of {schema}: {problem}")),
            Self::TooDeep => Rejection::new(Reason::TooDeep, format!("the limit is {NESTING_MAX} levels")),
            Self::TooManyValues => {
                too_large(format!("the limit is {AVRO_VALUES_FREE} values, and {AVRO_VALUES_PER_BYTE} more per byte"))
            }
            Self::TooMuchText => too_large(format!("its values make more than {} MiB of text", TEXT_BYTES_MAX >> 20)),
        }
    }
}

/// The depth of the members of a record, an array or a map.
#[inline]
pub(super) fn deeper(depth: usize) -> Result<usize, Fault> {
    if depth == NESTING_MAX { Err(Fault::TooDeep) } else { Ok(depth + 1) }
}

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    pub rest: &'a [u8],
    /// Some values take no bytes, so the length alone does not bound the work.
    values_left: usize,
    text_left: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let values_left = AVRO_VALUES_FREE + AVRO_VALUES_PER_BYTE * bytes.len();
        Self { rest: bytes, values_left, text_left: TEXT_BYTES_MAX }
    }

    #[inline]
    pub fn count_values(&mut self, count: usize) -> Result<(), Fault> {
        self.values_left = self.values_left.checked_sub(count).ok_or(Fault::TooManyValues)?;
        Ok(())
    }

    #[inline]
    pub fn count_text(&mut self, text: &str) -> Result<(), Fault> {
        self.text_left = self.text_left.checked_sub(text.len()).ok_or(Fault::TooMuchText)?;
        Ok(())
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Fault> {
        self.rest.split_off(..length).ok_or(CUT_SHORT)
    }

    #[inline]
    pub fn take_array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let (&taken, rest) = self.rest.split_first_chunk().ok_or(CUT_SHORT)?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline]
    pub fn boolean(&mut self) -> Result<bool, Fault> {
        match self.take_array()? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            _ => Err(Fault::Malformed("a boolean is neither 0 nor 1")),
        }
    }

    /// Seven bits to a byte, lowest first, with the sign in the lowest bit.
    #[inline]
    pub fn integer(&mut self) -> Result<i64, Fault> {
        let (mut bits, mut shift) = (0, 0);
        loop {
            let [byte] = self.take_array()?;
            if shift == 63 && byte > 1 {
                return Err(Fault::Malformed("an integer has more than 64 bits"));
            }
            bits |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((bits >> 1) as i64 ^ -((bits & 1) as i64));
            }
            shift += 7;
        }
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8], Fault> {
        let length = usize::try_from(self.integer()?).map_err(|_| Fault::Malformed("a length is negative"))?;
        self.take(length)
    }

    #[inline]
    pub fn string(&mut self) -> Result<&'a str, Fault> {
        str::from_utf8(self.bytes()?).map_err(|_| Fault::Malformed("a string is not UTF-8"))
    }

    /// A union's branch or an enum's symbol.
    #[inline]
    pub fn choice<'c, T>(&mut self, choices: &'c [T]) -> Result<&'c T, Fault> {
        let chosen = usize::try_from(self.integer()?).ok().and_then(|index| choices.get(index));
        chosen.ok_or(Fault::Malformed("the index of a union or an enum is out of range"))
    }

    /// Has `read` consume each item of an array or entry of a map. They come in blocks, of which the last is empty.
    #[inline]
    pub fn for_each_item(&mut self, mut read: impl FnMut(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        loop {
            let count = self.integer()?;
            if count == 0 {
                return Ok(());
            } else if count < 0 {
                // The block's size in bytes follows. Skipping by it would leave the items unchecked.
                self.integer()?;
            }
            let count = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX);
            self.count_values(count)?;
            (0..count).try_for_each(|_| read(self))?;
        }
    }

    /// The type of the next value, which for a union is that of its branch.
    #[inline]
    pub fn resolve<'s>(&mut self, schema: &'s Schema, id: TypeId) -> Result<&'s Type, Fault> {
        match &schema.types[id] {
            Type::Union(branches) => Ok(&schema.types[*self.choice(branches)?]),
            kind => Ok(kind),
        }
    }

    /// Passes over a value of a resolved type, which `depth` others enclose.
    #[inline(always)]
    pub fn skip(&mut self, schema: &Schema, kind: &Type, depth: usize) -> Result<(), Fault> {
        match kind {
            Type::Null => Ok(()),
            Type::Boolean => self.boolean().map(drop),
            Type::Integer(_) => self.integer().map(drop),
            Type::Float => self.take(4).map(drop),
            Type::Double => self.take(8).map(drop),
            Type::String | Type::Bytes(_) => self.bytes().map(drop),
            Type::Fixed(size, _) => self.take(*size).map(drop),
            Type::Enum(symbols) => self.choice(symbols).map(drop),
            _ => self.skip_members(schema, kind, deeper(depth)?),
        }
    }

    fn skip_members(&mut self, schema: &Schema, kind: &Type, depth: usize) -> Result<(), Fault> {
        let skip = |input: &mut Self, id| input.resolve(schema, id).and_then(|kind| input.skip(schema, kind, depth));
        match kind {
            Type::Record(fields) => {
                self.count_values(fields.len())?;
                fields.iter().try_for_each(|field| skip(self, field.kind))
            }
            Type::Array(items) => self.for_each_item(|input| skip(input, *items)),
            Type::Map(values) => self.for_each_item(|input| input.bytes().and_then(|_| skip(input, *values))),
            _ => unreachable!("a resolved type is no union, and the others have no members"),
        }
    }

    /// The bytes of the next of several datums.
    pub fn take_datum(&mut self, schema: &Schema) -> Result<&'a [u8], Fault> {
        let before = self.rest;
        self.values_left += AVRO_VALUES_FREE;
        let kind = self.resolve(schema, schema.root)?;
        self.skip(schema, kind, 0)?;
        Ok(&before[..before.len() - self.rest.len()])
    }

    pub fn finish(&self) -> Result<(), Fault> {
        if self.rest.is_empty() { Ok(()) } else { Err(Fault::Malformed("bytes are left over")) }
    }
}
