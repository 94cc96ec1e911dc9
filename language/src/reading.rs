//! One decoded reading, holding only the fields that monitors use.

use std::ops::Range;

use crate::Nanos;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// `a.b` has two steps, and `` `a.b` `` has one.
    pub path: Vec<String>,
    pub usage: Usage,
}

/// What expressions need of a field, so that a decoder converts nothing else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub number: bool,
    pub text: bool,
}

/// The fields in use. A field's position here is its slot in a [`Reading`], and never changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields(Vec<Field>);

impl Fields {
    /// Returns the field's slot, adding the field if it is new.
    pub fn require(&mut self, path: &[String], usage: Usage) -> usize {
        let slot = self.0.iter().position(|field| field.path == path).unwrap_or_else(|| {
            self.0.push(Field { path: path.to_vec(), usage });
            self.0.len() - 1
        });
        self.0[slot].usage.number |= usage.number;
        self.0[slot].usage.text |= usage.text;
        slot
    }

    pub fn as_slice(&self) -> &[Field] {
        &self.0
    }
}

/// A buffer that a decoder refills for each reading, so that none allocates.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub time: Nanos,
    pub node: String,
    slots: Vec<Slot>,
    text: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Slot {
    number: Option<f64>,
    text: Option<Range<usize>>,
}

impl Reading {
    /// Makes every field missing.
    pub fn reset(&mut self, fields: &Fields) {
        self.slots.clear();
        self.slots.resize(fields.0.len(), Slot::default());
        self.text.clear();
        self.node.clear();
    }

    /// A number that is not finite stays missing. `true` and `false` are 1 and 0.
    pub fn set_number(&mut self, slot: usize, number: f64) {
        self.slots[slot].number = number.is_finite().then_some(number);
    }

    /// The value as it was written, trimmed. Numbers have a text too.
    pub fn set_text(&mut self, slot: usize, text: &str) {
        let start = self.text.len();
        self.text.push_str(text);
        self.slots[slot].text = Some(start..self.text.len());
    }

    pub fn number(&self, slot: usize) -> Option<f64> {
        self.slots[slot].number
    }

    pub fn text(&self, slot: usize) -> Option<&str> {
        self.slots[slot].text.clone().map(|range| &self.text[range])
    }
}
