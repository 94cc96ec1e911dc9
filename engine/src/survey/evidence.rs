//! A stretch of one stream's readings, with all their fields.

use foldhash::{HashMap, HashSet};
use isoline_language::Nanos;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::probe::Sighting;

const ROWS_MAX: usize = 8_192;
const CELLS_MAX: usize = 128 << 10;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub rows: Vec<Sighting>,
    /// The fields that could name a series, in the order of their appearance.
    pub columns: Vec<Column>,
    positions: HashMap<String, usize>,
    /// Hashes of whole readings, or their ids, by which resends are left out.
    identities: HashSet<u64>,
    /// Resends among them.
    pub readings: usize,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// The length of the longest value.
    pub width: usize,
    /// A hash of each row's value, or 0 for none. It ends with the last row that has one.
    hashes: Vec<u32>,
}

/// From the most likely to be a measurement to the most likely to be a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Fractions,
    WholeNumbers,
    Text,
}

impl Column {
    pub fn hash(&self, row: usize) -> u32 {
        self.hashes.get(row).copied().unwrap_or(0)
    }

    fn set(&mut self, row: usize, value: &str) {
        self.hashes.resize(row, 0);
        self.hashes.push(xxh3_64(value.as_bytes()) as u32);
        self.width = self.width.max(value.len());
        match value.parse::<f64>() {
            Err(_) => self.kind = Kind::Text,
            Ok(_) if self.kind == Kind::WholeNumbers && value.contains('.') => self.kind = Kind::Fractions,
            Ok(_) => {}
        }
    }
}

impl Evidence {
    pub fn is_full(&self) -> bool {
        self.rows.len() >= ROWS_MAX || self.rows.len() * self.columns.len() >= CELLS_MAX
    }

    /// Each field is a name, a value, and whether it could name a series.
    pub fn push<'a>(
        &mut self,
        sighting: Sighting,
        id: Option<u64>,
        fields: impl Iterator<Item = (&'a str, &'a str, bool)>,
    ) {
        self.readings += 1;
        if self.is_full() {
            return;
        }
        let fields: Vec<_> = fields.collect();
        if !self.identities.insert(id.unwrap_or_else(|| identity(sighting.time, &fields))) {
            return;
        }
        for (name, value, _) in fields.into_iter().filter(|&(.., is_label)| is_label) {
            let position = self.positions.get(name).copied().unwrap_or_else(|| {
                self.positions.insert(name.into(), self.columns.len());
                self.columns.push(Column { name: name.into(), kind: Kind::WholeNumbers, width: 0, hashes: Vec::new() });
                self.columns.len() - 1
            });
            self.columns[position].set(self.rows.len(), value);
        }
        self.rows.push(sighting);
    }
}

/// The order of the fields does not matter.
fn identity(time: Nanos, fields: &[(&str, &str, bool)]) -> u64 {
    let hashes = fields.iter().map(|(name, value, _)| xxh3_64_with_seed(value.as_bytes(), xxh3_64(name.as_bytes())));
    hashes.fold(time.0 as u64, u64::wrapping_add)
}
