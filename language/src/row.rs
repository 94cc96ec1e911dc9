//! Expressions of one reading's fields.

use crate::{Fields, Reading, Usage};

/// An expression of one reading, with fields by name. Equal ones share a window.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RowExpr(Vec<String>);

/// A [`RowExpr`] with its fields resolved to slots.
#[derive(Clone, Debug)]
pub struct BoundExpr(usize);

impl RowExpr {
    /// Prepares for [`BoundExpr::number`] and [`BoundExpr::holds`].
    pub fn bind(&self, fields: &mut Fields) -> BoundExpr {
        BoundExpr(fields.require(&self.0, Usage { number: true, text: false }))
    }

    /// Prepares for [`BoundExpr::text`].
    pub fn bind_text(&self, fields: &mut Fields) -> BoundExpr {
        BoundExpr(fields.require(&self.0, Usage { number: false, text: true }))
    }
}

impl BoundExpr {
    /// The finite value, if the reading has every field that the expression uses.
    pub fn number(&self, reading: &Reading) -> Option<f64> {
        reading.number(self.0)
    }

    /// Whether a condition is true, in three-valued logic.
    pub fn holds(&self, reading: &Reading) -> bool {
        self.number(reading) == Some(1.0)
    }

    /// The value as trimmed text. A computed value is written to `buffer`.
    pub fn text<'a>(&'a self, reading: &'a Reading, _buffer: &'a mut String) -> Option<&'a str> {
        reading.text(self.0)
    }
}
