//! Settles, from the whole input, how the data spells each wanted name.

use std::collections::{BTreeMap, BTreeSet};

use isoline_language::Fields;

use crate::matching::fold;
use crate::names::Names;
use crate::wanted::best_spelling;

/// It outlasts a reading of the input, so that the next one can go by it.
pub(super) struct Spellings {
    /// The caller's, with the spellings that have been settled since.
    pub fields: Fields,
    /// By name, in the order in which they came.
    seen: BTreeMap<String, Vec<String>>,
    /// Spellings that one header, or one file of records, has side by side. They are different fields.
    apart: BTreeSet<String>,
    /// A column was read as a name's, though it is spelt in another way.
    has_respelt: bool,
    is_settled: bool,
}

impl Spellings {
    pub fn new(fields: &Fields) -> Self {
        let (seen, apart) = Default::default();
        Self { fields: fields.clone(), seen, apart, has_respelt: false, is_settled: false }
    }

    /// Takes what `names` has met in one header, or in one file of records.
    pub fn note(&mut self, names: &Names) {
        for wanted in names.wanted() {
            let seen = self.seen.entry(wanted.name.clone()).or_default();
            for spelling in &wanted.seen {
                if !seen.contains(spelling) {
                    seen.push(spelling.clone());
                }
            }
            if wanted.seen.len() > 1 {
                self.apart.extend(wanted.seen.iter().cloned());
            }
        }
    }

    /// Gives a header's columns their settled spellings, since exports that differ in letter case belong together.
    pub fn respell(&mut self, columns: &mut [String], names: &Names) {
        for wanted in names.wanted() {
            let Some(settled) = &wanted.settled else { continue };
            let mut alike = columns.iter_mut().filter(|column| fold(column) == wanted.folded);
            if let (Some(column), None) = (alike.next(), alike.next())
                && column != settled
                && !self.apart.contains(column)
                && !wanted.is_rival(column)
            {
                column.clone_from(settled);
                self.has_respelt = true;
            }
        }
    }

    /// Call this once the whole input has been read. It says whether the input must be read again.
    pub fn settle(&mut self) -> bool {
        if std::mem::replace(&mut self.is_settled, true) {
            return false;
        }
        let mut is_in_doubt = self.has_respelt && !self.apart.is_empty();
        for (name, seen) in &self.seen {
            if let Some(spelling) = best_spelling(name, seen).filter(|_| !self.fields.spellings().contains_key(name)) {
                self.fields.settle_spelling(name, spelling);
                is_in_doubt |= seen.len() > 1;
            }
        }
        is_in_doubt
    }

    /// Those of the names that the input has.
    pub fn settled(&self) -> BTreeMap<String, String> {
        let is_shown = |name: &String, spelling| self.seen.get(name).is_some_and(|seen| seen.contains(spelling));
        let shown = self.fields.spellings().iter().filter(|(name, spelling)| is_shown(name, spelling));
        shown.map(|(name, spelling)| (name.clone(), spelling.clone())).collect()
    }
}
