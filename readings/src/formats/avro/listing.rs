//! Names the fields of a datum.

use std::collections::HashSet;

use super::cursor::{Cursor, Fault, deeper};
use super::schema::{Schema, Type, TypeId};
use crate::limits::LISTED_FIELDS_MAX;
use crate::matching::fold;
use crate::problem::excerpt;

/// The dotted names of the values, each once, as far as the datum is well-formed. `rows` is folded.
pub(super) fn field_names(schema: &Schema, datum: &[u8], rows: Option<&str>) -> Vec<String> {
    let mut listing = Listing { schema, rows, listed: HashSet::new(), names: Vec::new() };
    // The names before a fault are still worth showing, and decoding reports the fault.
    let _ = listing.list(&mut Cursor::new(datum), schema.root, "", 0);
    listing.names
}

struct Listing<'a> {
    schema: &'a Schema,
    rows: Option<&'a str>,
    listed: HashSet<String>,
    names: Vec<String>,
}

impl Listing<'_> {
    fn list(&mut self, input: &mut Cursor<'_>, id: TypeId, name: &str, depth: usize) -> Result<(), Fault> {
        let name = if self.rows.is_some_and(|rows| rows == fold(name)) { "" } else { name };
        let inner =
            |key: &str| if name.is_empty() { excerpt(key) } else { excerpt(&format!("{name}.{}", excerpt(key))) };
        match input.resolve(self.schema, id)? {
            Type::Record(fields) => {
                input.count_values(fields.len())?;
                fields.iter().try_for_each(|field| self.list(input, field.kind, &inner(&field.name), deeper(depth)?))
            }
            Type::Map(values) => input.for_each_item(|input| {
                let name = inner(input.string()?);
                self.list(input, *values, &name, deeper(depth)?)
            }),
            Type::Array(items) if name.is_empty() => {
                input.for_each_item(|input| self.list(input, *items, name, deeper(depth)?))
            }
            kind => {
                input.skip(self.schema, kind, depth)?;
                if !name.is_empty() && self.names.len() < LISTED_FIELDS_MAX && self.listed.insert(name.to_owned()) {
                    self.names.push(name.to_owned());
                }
                Ok(())
            }
        }
    }
}
