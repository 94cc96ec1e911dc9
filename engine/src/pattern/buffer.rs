//! The matches that wait at one side of an operator.

use std::collections::VecDeque;

use isoline_schemas::Match;

/// Long names count as several events, so that the caps also bound the bytes.
const BYTES_PER_EVENT: usize = 100;

pub fn weight_of(found: &Match) -> usize {
    let bytes = found.parts.iter().map(|part| part.event.len() + part.group.as_deref().map_or(0, str::len));
    bytes.map(|bytes| 1 + bytes / BYTES_PER_EVENT).sum()
}

/// In the order of their ends.
#[derive(Debug, Default)]
pub struct Buffer {
    matches: VecDeque<Match>,
    weight: usize,
}

impl Buffer {
    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Match> {
        self.matches.iter()
    }

    pub fn push(&mut self, arrived: Match) {
        self.weight += weight_of(&arrived);
        self.matches.push_back(arrived);
    }

    pub fn remove(&mut self, index: usize) -> Option<Match> {
        self.matches.remove(index).inspect(|removed| self.weight -= weight_of(removed))
    }

    /// Takes the oldest, for as long as they are wanted.
    pub fn take_while(&mut self, is_wanted: impl Fn(&Match) -> bool) -> Vec<Match> {
        let count = self.matches.iter().take_while(|held| is_wanted(held)).count();
        (0..count).filter_map(|_| self.remove(0)).collect()
    }

    pub fn take_all(&mut self, is_wanted: impl Fn(&Match) -> bool) -> Vec<Match> {
        let (taken, kept): (Vec<_>, Vec<_>) = self.matches.drain(..).partition(is_wanted);
        *self = kept.into_iter().collect();
        taken
    }
}

impl FromIterator<Match> for Buffer {
    fn from_iter<I: IntoIterator<Item = Match>>(matches: I) -> Buffer {
        let matches: VecDeque<Match> = matches.into_iter().collect();
        Buffer { weight: matches.iter().map(weight_of).sum(), matches }
    }
}
