//! Counts the readings that are exact repeats of others.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashSet;
use foldhash::quality::FixedState;
use isoline_language::{Fields, Nanos, Reading};

use super::AllFields;

/// The most hashes in any one set. Past it, the count is a lower bound.
const HASHES_MAX: usize = 2_000_000;

/// The first pass finds the moments at which a node has readings that agree in the fields in use, and the second
/// compares those in all fields.
pub struct Repeats {
    slots: usize,
    readings: u64,
    time: Nanos,
    /// Hashes of the readings at `time`.
    simultaneous: Vec<Simultaneous>,
    /// Hashes of a node and a time.
    candidates: HashSet<u64>,
    whole_readings: HashSet<u64>,
    repeats: u64,
    is_lower_bound: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Simultaneous {
    moment: u64,
    values: u64,
}

impl Repeats {
    pub fn new(fields: &Fields) -> Self {
        Self {
            slots: fields.as_slice().len(),
            readings: 0,
            time: Nanos::MIN,
            simultaneous: Vec::new(),
            candidates: HashSet::default(),
            whole_readings: HashSet::default(),
            repeats: 0,
            is_lower_bound: false,
        }
    }

    #[inline]
    pub fn push(&mut self, reading: &Reading) {
        self.readings += 1;
        if reading.time != self.time || self.simultaneous.len() == HASHES_MAX {
            self.is_lower_bound |= reading.time == self.time;
            self.end_moment();
            self.time = reading.time;
        }
        if reading.id.is_none() {
            let mut values = FixedState::default().build_hasher();
            reading.series.hash(&mut values);
            (0..self.slots)
                .for_each(|slot| (reading.number(slot).map(f64::to_bits), reading.text(slot)).hash(&mut values));
            self.simultaneous.push(Simultaneous { moment: moment_of(reading), values: values.finish() });
        }
    }

    /// Ends the first pass, and says whether a second is needed.
    pub fn has_candidates(&mut self) -> bool {
        self.end_moment();
        !self.candidates.is_empty()
    }

    pub fn push_again(&mut self, reading: &Reading, all: &AllFields) {
        let moment = moment_of(reading);
        if !self.candidates.contains(&moment) {
            return;
        }
        let mut whole = FixedState::with_seed(moment).build_hasher();
        reading.series.hash(&mut whole);
        all.values(reading).for_each(|value| value.hash(&mut whole));
        if self.whole_readings.contains(&whole.finish()) {
            self.repeats += 1;
        } else if self.whole_readings.len() < HASHES_MAX {
            self.whole_readings.insert(whole.finish());
        } else {
            self.is_lower_bound = true;
        }
    }

    pub fn warning(&self) -> Option<String> {
        let Self { repeats, readings, .. } = *self;
        let bound = if self.is_lower_bound { "at least " } else { "" };
        let are = if repeats == 1 { "is an exact repeat" } else { "are exact repeats" };
        (repeats > 0).then(|| {
            format!(
                "{bound}{repeats} of {readings} readings {are}, and every copy counts; if they were sent twice, set `id` \
                 in [source] to the fields that identify a reading"
            )
        })
    }

    #[inline]
    fn end_moment(&mut self) {
        if self.simultaneous.len() > 1 {
            self.simultaneous.sort_unstable();
            for pair in self.simultaneous.windows(2).filter(|pair| pair[0] == pair[1]) {
                if self.candidates.len() < HASHES_MAX {
                    self.candidates.insert(pair[0].moment);
                } else {
                    self.is_lower_bound = true;
                }
            }
        }
        self.simultaneous.clear();
    }
}

#[inline]
fn moment_of(reading: &Reading) -> u64 {
    FixedState::default().hash_one((&reading.node, reading.time))
}
