//! A field of a reading, as a program gives it.

/// A field of a reading. Make one with `into`, from an `f64`, a `bool`, a `&str` or a `&String`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Value<'a> {
    /// One that is not finite counts as missing.
    Number(f64),
    /// It also serves as a number, if it spells one. Give an integer of 2^53 or more this way, to keep all its digits.
    Text(&'a str),
}

impl From<f64> for Value<'_> {
    fn from(number: f64) -> Self {
        Value::Number(number)
    }
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Value::Number(flag.into())
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Value::Text(text)
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Value::Text(text)
    }
}
