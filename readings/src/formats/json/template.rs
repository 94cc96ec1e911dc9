//! A short cut for records that differ from the one before only in their values, as most on a topic do.
//!
//! Where the bytes between the values are those of a record that was parsed in full, the keys, the nesting and the
//! syntax are the same too. Only the values are left to check, and any doubt goes back to the full parser.

use std::ops::Range;

use crate::names::Match;
use crate::row::Row;

/// Keeps a template small whatever the records hold.
const VALUES_MAX: usize = 4096;

/// Longer numbers are left to the full parser, which has a limit of its own.
const NUMBER_BYTES_MAX: usize = 64;

#[derive(Default)]
pub(super) struct Template {
    values: Vec<Value>,
    /// Everything in the record but its values.
    frame: Vec<u8>,
    matches: Vec<Match>,
    /// Where the last value that was noted ended in its record.
    noted_up_to: usize,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Unusable,
    Learning,
    Ready,
}

struct Value {
    /// The part of the frame between the previous value and this one.
    before: Range<usize>,
    matches: Range<usize>,
}

impl Template {
    pub fn start_learning(&mut self) {
        self.values.clear();
        self.frame.clear();
        self.matches.clear();
        self.noted_up_to = 0;
        self.state = State::Learning;
    }

    /// Notes a value that is neither an object nor an array.
    #[inline]
    pub fn note(&mut self, record: &str, place: Range<usize>, matches: &[Match]) {
        if self.values.len() == VALUES_MAX {
            self.give_up();
        }
        if self.state == State::Learning {
            let (frame, first_match) = (self.frame.len(), self.matches.len());
            self.frame.extend_from_slice(&record.as_bytes()[self.noted_up_to..place.start]);
            self.matches.extend_from_slice(matches);
            self.values.push(Value { before: frame..self.frame.len(), matches: first_match..self.matches.len() });
            self.noted_up_to = place.end;
        }
    }

    pub fn give_up(&mut self) {
        self.state = State::Unusable;
    }

    /// Call this once the whole record has proved well-formed.
    pub fn finish_learning(&mut self, record: &str) {
        if self.state == State::Learning {
            self.frame.extend_from_slice(&record.as_bytes()[self.noted_up_to..]);
            self.state = State::Ready;
        }
    }

    /// Fills the row, which has the record loaded. If the record does not fit the template, the row is left half filled.
    pub fn fill(&self, record: &str, row: &mut Row) -> Option<()> {
        if self.state != State::Ready {
            return None;
        }
        row.clear();
        let record = record.as_bytes();
        let (mut end, mut frame_end) = (0, 0);
        for Value { before, matches } in &self.values {
            let rest = record[end..].strip_prefix(&self.frame[before.clone()])?;
            let start = end + before.len();
            let (length, quote) = match rest {
                [b'"', inside @ ..] => (plain_string_length(inside)? + 2, 1),
                [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => (4, 0),
                [b'f', b'a', b'l', b's', b'e', ..] => (5, 0),
                _ => (number_length(rest)?, 0),
            };
            (end, frame_end) = (start + length, before.end);
            if !matches.is_empty() {
                row.put_part(&self.matches[matches.clone()], start + quote..end - quote, start..end);
            }
        }
        (record[end..] == self.frame[frame_end..]).then_some(())
    }
}

/// The length up to the closing quote, unless there is an escape or a control character on the way.
#[inline]
fn plain_string_length(inside: &[u8]) -> Option<usize> {
    inside.iter().position(|&byte| byte == b'"' || byte == b'\\' || byte < b' ').filter(|&end| inside[end] == b'"')
}

/// Follows the grammar in RFC 8259, section 6.
#[inline]
fn number_length(text: &[u8]) -> Option<usize> {
    let after_digits = |start: usize| {
        let digits = text[start..].iter().position(|byte| !byte.is_ascii_digit())?;
        (digits > 0).then_some(start + digits)
    };
    let start = usize::from(text.first() == Some(&b'-'));
    let mut end = if text.get(start) == Some(&b'0') { start + 1 } else { after_digits(start)? };
    if text.get(end) == Some(&b'.') {
        end = after_digits(end + 1)?;
    }
    if let Some(b'e' | b'E') = text.get(end) {
        end = after_digits(end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-'))))?;
    }
    (end <= NUMBER_BYTES_MAX).then_some(end)
}
