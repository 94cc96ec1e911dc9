//! How far a topic that feeds the patterns has been read.

use isoline_schemas::{StateKey, Stored};

/// Records that change nothing may be read again after a takeover, up to this many.
const UNSTORED_MAX: i64 = 1_000;

#[derive(Debug)]
pub struct Bookmark {
    key: &'static str,
    /// The offset of the next record, if any has been read.
    pub next: Option<i64>,
    stored: i64,
    must_store: bool,
}

impl Bookmark {
    /// Takes its own record out of the stored ones.
    pub fn restore(key: &'static str, stored: &mut Vec<(StateKey, Stored)>) -> Bookmark {
        let next = stored.extract_if(.., |(other, _)| other.name == key).find_map(|(_, record)| record.offset);
        Bookmark { key, next, stored: next.unwrap_or(0), must_store: false }
    }

    pub fn pass(&mut self, offset: i64, has_effect: bool) {
        self.next = Some(offset + 1);
        self.must_store |= has_effect || offset >= self.stored + UNSTORED_MAX;
    }

    pub fn take_change(&mut self) -> Option<(StateKey, Option<Stored>)> {
        self.stored = self.next.filter(|_| std::mem::take(&mut self.must_store))?;
        let key = StateKey { name: self.key.to_owned(), group: None };
        Some((key, Some(Stored { offset: self.next, ..Stored::default() })))
    }
}
