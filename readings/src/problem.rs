//! What can be wrong with a source's settings, a row or a value.

use std::fmt;

/// A `[source]` key whose value cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {problem}")]
pub struct SourceError {
    pub key: &'static str,
    pub problem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    Malformed,
    TooLarge,
    TooDeep,
    UnknownSchema,
    NoNode,
    NoTime,
    BadTime,
    /// Only for rows of files. On a topic, the site that has the clock decides this.
    TooFarAhead,
}

impl Reason {
    /// The name in metrics and in the rejected topic.
    pub fn code(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::TooLarge => "too_large",
            Self::TooDeep => "too_deep",
            Self::UnknownSchema => "unknown_schema",
            Self::NoNode => "no_node",
            Self::NoTime => "no_time",
            Self::BadTime => "bad_time",
            Self::TooFarAhead => "too_far_ahead",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Malformed => "malformed",
            Self::TooLarge => "too large",
            Self::TooDeep => "nested too deeply",
            Self::UnknownSchema => "unknown schema",
            Self::NoNode => "no node",
            Self::NoTime => "no time",
            Self::BadTime => "unreadable time",
            Self::TooFarAhead => "too far ahead",
        })
    }
}

/// Why a row or record gave no reading. The detail is short and safe to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {detail}")]
pub struct Rejection {
    pub reason: Reason,
    pub detail: String,
}

impl Rejection {
    #[cold]
    pub(crate) fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into() }
    }
}

/// The values of one field that were taken as missing because they are not finite numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NonNumbers {
    pub field: String,
    pub count: u64,
    /// The first of them, safe to print.
    pub example: String,
}

/// Shortens users' text for a message, and escapes whatever a terminal would act on.
pub(crate) fn excerpt(text: &str) -> String {
    const CHARACTERS_MAX: usize = 80;
    let mut shown = printable(text.chars().take(CHARACTERS_MAX));
    if text.chars().nth(CHARACTERS_MAX).is_some() {
        shown.push('…');
    }
    shown
}

pub(crate) fn printable(characters: impl Iterator<Item = char>) -> String {
    let mut shown = String::new();
    for character in characters {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}
