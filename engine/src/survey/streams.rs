//! What is remembered of each stream: the readings that a probe takes for one series.

use foldhash::HashMap;
use isoline_language::Nanos;

use super::probe::Sighting;

/// When there are this many, the half that has been silent for longest is forgotten.
const STREAMS_MAX: usize = 200_000;

/// A stream's previous reading.
#[derive(Clone, Copy, Debug)]
pub struct Previous {
    pub time: Nanos,
    pub value: f64,
}

impl Previous {
    /// Whether the next reading looks like that of another series.
    pub fn is_contradicted_by(self, next: Sighting) -> bool {
        next.time <= self.time || (next.is_counter && next.value < self.value)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Streams<T> {
    by_hash: HashMap<u64, Entry<T>>,
    sightings: u64,
}

#[derive(Clone, Debug)]
struct Entry<T> {
    previous: Previous,
    /// The number of its last sighting.
    seen: u64,
    state: T,
}

impl<T: Default> Streams<T> {
    /// Notes the reading, and gives the one before it with the stream's state. `forget` gets the streams that make room.
    #[inline]
    pub fn advance(&mut self, sighting: Sighting, forget: impl FnMut(u64, &T)) -> (Option<Previous>, &mut T) {
        if self.by_hash.len() >= STREAMS_MAX {
            self.halve(forget);
        }
        self.sightings += 1;
        let this = Previous { time: sighting.time, value: sighting.value };
        let entry = self.by_hash.entry(sighting.stream).or_insert_with(|| Entry {
            previous: this,
            seen: 0,
            state: T::default(),
        });
        let previous = (entry.seen > 0).then_some(entry.previous);
        (entry.previous, entry.seen) = (this, self.sightings);
        (previous, &mut entry.state)
    }

    pub fn get_mut(&mut self, stream: u64) -> Option<&mut T> {
        self.by_hash.get_mut(&stream).map(|entry| &mut entry.state)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.by_hash.iter().map(|(&stream, entry)| (stream, &entry.state))
    }

    /// Whether the stream has missed several turns, if all streams take turns.
    pub fn has_fallen_silent(&self, stream: u64) -> bool {
        self.by_hash.get(&stream).is_none_or(|entry| self.sightings - entry.seen > 16 * self.by_hash.len() as u64)
    }

    #[cold]
    fn halve(&mut self, mut forget: impl FnMut(u64, &T)) {
        let mut seen: Vec<_> = self.by_hash.values().map(|entry| entry.seen).collect();
        let median = *seen.select_nth_unstable(STREAMS_MAX / 2).1;
        self.by_hash
            .extract_if(|_, entry| entry.seen < median)
            .for_each(|(stream, entry)| forget(stream, &entry.state));
    }
}
