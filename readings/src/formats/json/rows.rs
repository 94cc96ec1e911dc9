//! Records whose readings are under the key that `rows` names: a batch, or an envelope.

use std::mem;
use std::ops::Range;

use jiter::{Jiter, Peek};

use super::walk::{Fault, Found, Walk};
use crate::limits::SHARED_BYTES_MAX;
use crate::matching::fold;
use crate::problem::{Reason, Rejection, excerpt};

impl Walk<'_> {
    /// The record is an envelope, or an array of them. `path` is folded.
    pub(super) fn rows_under(&mut self, path: &str, each: &mut impl FnMut(Found<'_>)) -> Result<(), Fault> {
        self.template.give_up();
        let kind = self.json.peek()?;
        if kind != Peek::Array {
            return self.envelope(kind, 0, path, each);
        }
        let mut next = self.json.known_array()?;
        while let Some(element) = next {
            self.envelope(element, 1, path, each)?;
            next = self.json.array_step()?;
        }
        Ok(self.json.finish()?)
    }

    /// The values outside the rows are read first, and each row starts from them.
    fn envelope(
        &mut self,
        kind: Peek,
        depth: usize,
        path: &str,
        each: &mut impl FnMut(Found<'_>),
    ) -> Result<(), Fault> {
        let mut inside = self.json.clone();
        let whole = self.fill_row(kind, depth)?;
        if depth == 0 {
            self.json.finish()?;
        }
        let Some((kind, place)) = locate(&mut inside.clone(), path)? else {
            let detail = format!("the record has no `{}`, which `rows` names", excerpt(path));
            each(Err(Rejection::new(Reason::Malformed, detail)));
            return Ok(());
        };
        descend(&mut inside, path)?;
        let after = mem::replace(&mut self.json, inside);
        self.rows_at(kind, place, whole, each)?;
        self.json = after;
        Ok(())
    }

    /// `place` is that of the rows, which come next, and `whole` that of their envelope.
    fn rows_at(
        &mut self,
        kind: Peek,
        place: Range<usize>,
        whole: Range<usize>,
        each: &mut impl FnMut(Found<'_>),
    ) -> Result<(), Fault> {
        let shared = self.row.save();
        match kind {
            // A deletion, in change data. The tombstone that follows it removes the node.
            Peek::Null => {}
            // Each row would copy them, which takes quadratic time.
            Peek::Array if shared.bytes() > SHARED_BYTES_MAX => {
                let detail = format!("the values in use outside `rows` are limited to {} KiB", SHARED_BYTES_MAX >> 10);
                each(Err(Rejection::new(Reason::TooLarge, detail)));
            }
            Peek::Array => {
                let mut next = self.json.known_array()?;
                while let Some(element) = next {
                    self.row.restore(&shared);
                    let row = self.add_to_row(element, 1)?;
                    each(self.outcome(element, [whole.start..place.start + 1, row, place.end - 1..whole.end]));
                    next = self.json.array_step()?;
                }
            }
            _ => {
                self.add_to_row(kind, 1)?;
                each(self.outcome(kind, [whole.start..place.start, place.clone(), place.end..whole.end]));
            }
        }
        Ok(())
    }
}

/// The place of the rows of each envelope in a well-formed record.
pub(super) fn places(json: &mut Jiter<'_>, path: &str) -> Result<Vec<Range<usize>>, Fault> {
    let is_array = json.peek()? == Peek::Array;
    let (mut places, mut has_next) = (Vec::new(), !is_array || json.known_array()?.is_some());
    while has_next {
        places.extend(locate(&mut json.clone(), path)?.map(|(_, place)| place));
        json.next_skip()?;
        has_next = is_array && json.array_step()?.is_some();
    }
    Ok(places)
}

/// The kind and the place of the value at a folded path.
fn locate(json: &mut Jiter<'_>, path: &str) -> Result<Option<(Peek, Range<usize>)>, Fault> {
    let Some(kind) = descend(json, path)? else { return Ok(None) };
    let start = json.current_index();
    json.known_skip(kind)?;
    Ok(Some((kind, start..json.current_index())))
}

/// Stops before the first value at the path, or else after the value that it started at. It recurses no deeper than
/// the record's nesting, which has been checked.
fn descend(json: &mut Jiter<'_>, path: &str) -> Result<Option<Peek>, Fault> {
    let kind = json.peek()?;
    if kind != Peek::Object {
        json.known_skip(kind)?;
        return Ok(None);
    }
    let mut next = json.known_object()?;
    while let Some(key) = next {
        match path.strip_prefix(&fold(key)) {
            Some("") => return Ok(Some(json.peek()?)),
            Some(rest) if rest.starts_with('.') => {
                if let Some(kind) = descend(json, &rest[1..])? {
                    return Ok(Some(kind));
                }
            }
            _ => json.next_skip()?,
        }
        next = json.next_key()?;
    }
    Ok(None)
}
