//! The matches that wait at one side of an operator.

use std::collections::VecDeque;

use isoline_schemas::Match;

use super::keys::GroupName;

/// Long names count as several events, so that the caps also bound the bytes.
const BYTES_PER_EVENT: usize = 100;

pub fn weight_of(found: &Match) -> usize {
    let bytes = |event: &str, group: &GroupName| event.len() + group.as_deref().map_or(0, str::len);
    let parts: usize = found.parts.iter().map(|part| 1 + bytes(&part.event, &part.group) / BYTES_PER_EVENT).sum();
    let ends: usize = [&found.start, &found.end].iter().map(|end| bytes(&end.event, &end.group)).sum();
    parts + ends / (2 * BYTES_PER_EVENT)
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

    pub fn pop_oldest(&mut self) -> Option<Match> {
        self.matches.pop_front().inspect(|removed| self.weight -= weight_of(removed))
    }

    /// Takes the oldest, for as long as they are wanted.
    pub fn take_while(&mut self, is_wanted: impl Fn(&Match) -> bool) -> Vec<Match> {
        let count = self.matches.iter().take_while(|held| is_wanted(held)).count();
        (0..count).filter_map(|_| self.pop_oldest()).collect()
    }

    /// Puts back what was the oldest.
    pub fn put_back(&mut self, taken: Vec<Match>) {
        self.weight += taken.iter().map(weight_of).sum::<usize>();
        taken.into_iter().rev().for_each(|held| self.matches.push_front(held));
    }
}

impl FromIterator<Match> for Buffer {
    fn from_iter<I: IntoIterator<Item = Match>>(matches: I) -> Buffer {
        let matches: VecDeque<Match> = matches.into_iter().collect();
        Buffer { weight: matches.iter().map(weight_of).sum(), matches }
    }
}
