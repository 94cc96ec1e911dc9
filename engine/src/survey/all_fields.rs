//! The fields in use, widened to all that the data has.

use std::collections::BTreeMap;

use isoline_language::{Fields, Reading, Usage};

/// Records whose keys never repeat must not make readings grow for ever.
const FURTHER_FIELDS_MAX: usize = 256;

const TEXT: Usage = Usage { number: false, text: true };

/// The fields in use keep their slots, so expressions that were bound to them also work on the wider readings.
#[derive(Clone, Debug)]
pub struct AllFields {
    fields: Fields,
    /// By slot, with dots between their steps.
    names: Vec<String>,
    slots_max: usize,
}

impl AllFields {
    pub fn new(in_use: &Fields) -> Self {
        let mut fields = in_use.clone();
        for field in in_use.as_slice() {
            fields.require(&field.path, TEXT);
        }
        let names: Vec<_> = in_use.as_slice().iter().map(|field| field.path.join(".")).collect();
        Self { fields, slots_max: names.len() + FURTHER_FIELDS_MAX, names }
    }

    /// Adds fields by their dotted names, and says whether anything has changed.
    ///
    /// `spellings` are those found for the names in use. Without them, adding `Temp` would take its values from `temp`.
    pub fn extend(&mut self, names: &[String], spellings: &BTreeMap<String, String>) -> bool {
        let before = (self.names.len(), self.fields.spellings().len());
        spellings.iter().for_each(|(name, spelling)| self.fields.settle_spelling(name, spelling));
        for name in names {
            if self.names.len() < self.slots_max && !self.names.contains(name) {
                self.fields.require(std::slice::from_ref(name), TEXT);
                self.names.push(name.clone());
            }
        }
        (self.names.len(), self.fields.spellings().len()) != before
    }

    /// What to decode with.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// The name and the text of each field that the reading has.
    pub fn values<'a>(&'a self, reading: &'a Reading) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.names.iter().enumerate().filter_map(|(slot, name)| Some((name.as_str(), reading.text(slot)?)))
    }
}
