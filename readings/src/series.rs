//! Names a series by its measurement and tags, as line protocol does: `disk,device=sda1,path=/var`.

use crate::assemble::Missing;
use crate::row::Row;

/// A row holds its measurement as the tag with this key, which sorts before all others.
pub(crate) const MEASUREMENT_KEY: &str = "";

#[derive(Default)]
pub(crate) struct TagWriter {
    order: Vec<usize>,
    text: String,
}

impl TagWriter {
    /// The tags are sorted, and those without a value left out, so that one series has one name.
    pub fn write(&mut self, row: &Row, missing: &Missing) -> &str {
        self.order.clear();
        // Of two tags with one key the last counts, as a row's own does over its envelope's.
        self.order.extend((0..row.tag_count()).rev());
        self.order.sort_by_key(|&index| row.tag(index).0);
        self.order.dedup_by_key(|&mut index| row.tag(index).0);
        self.text.clear();
        for (key, value) in self.order.iter().map(|&index| row.tag(index)) {
            if missing.includes(value) {
                continue;
            }
            if key == MEASUREMENT_KEY {
                push_escaped(value, &[',', ' '], &mut self.text);
            } else {
                self.text.push(',');
                push_escaped(key, &[',', '=', ' '], &mut self.text);
                self.text.push('=');
                push_escaped(value, &[',', '=', ' '], &mut self.text);
            }
        }
        &self.text
    }
}

fn push_escaped(part: &str, special: &[char], text: &mut String) {
    let mut characters = part.chars().peekable();
    while let Some(character) = characters.next() {
        // A backslash stands for itself, as in a Windows path, unless it could be taken for an escape.
        let could_escape = |next: &char| *next == '\\' || special.contains(next);
        if special.contains(&character) || (character == '\\' && characters.peek().is_none_or(could_escape)) {
            text.push('\\');
        }
        text.push(character);
    }
}
