//! The order in which a site visits a monitor's groups: by tick, and only where something has changed.

use std::collections::{BTreeSet, VecDeque};

use isoline_schemas::Tick;

use crate::group::Id;
use crate::store::logs::Logs;

/// How many ticks with changes a site checks past the settled one. What lies beyond a synchronisation is checked
/// again, so without a bound each would rescan the whole backlog.
const LOOKAHEAD_TICKS: usize = 256;

#[derive(Clone, Debug)]
pub struct Scan {
    /// The logs' changes up to this tick have been put on the agenda.
    frontier: Tick,
    agenda: BTreeSet<(Tick, Id)>,
    sweeps: BTreeSet<Tick>,
    /// The unsettled ticks at which the frontier has stopped.
    stops: VecDeque<Tick>,
}

impl Scan {
    /// Starts at `from`. Every group is visited there, and at each of the later `sweeps`.
    pub fn new(from: Tick, sweeps: impl IntoIterator<Item = Tick>) -> Self {
        let sweeps = sweeps.into_iter().filter(|&tick| tick > from).chain([from]).collect();
        Self { frontier: from - 1, agenda: BTreeSet::new(), sweeps, stops: VecDeque::new() }
    }

    /// Every visit up to this tick is done.
    pub fn checked(&self) -> Tick {
        self.agenda.first().map_or(self.frontier, |&(tick, _)| self.frontier.min(tick - 1))
    }

    pub fn schedule(&mut self, tick: Tick, group: Id) {
        self.agenda.insert((tick, group));
    }

    /// After a visit behind the frontier, goes on to the group's next change there.
    pub fn continue_rescan(&mut self, logs: &Logs<'_>, tick: Tick, group: Id) {
        if tick < self.frontier
            && let Some(next) = logs.next_change_of(group, tick).filter(|&next| next <= self.frontier)
        {
            self.schedule(next, group);
        }
    }

    /// The next visit up to `limit`, which stays on the agenda until `finish_visit`.
    pub fn next_visit(&mut self, logs: &Logs<'_>, limit: Tick, settled: Tick) -> Option<(Tick, Id)> {
        while self.stops.front().is_some_and(|&stop| stop <= settled) {
            self.stops.pop_front();
        }
        let mut scheduled = self.agenda.first().map(|&(tick, _)| tick);
        while scheduled.is_none_or(|tick| tick > self.frontier) {
            if self.frontier >= limit {
                return None;
            }
            let next =
                logs.next_change(self.frontier).into_iter().chain(scheduled).chain(self.sweeps.first().copied()).min();
            let Some(next) = next.filter(|&next| next <= limit) else {
                self.frontier = limit;
                return None;
            };
            if self.stops.len() >= LOOKAHEAD_TICKS {
                self.frontier = next - 1;
                return None;
            }
            self.frontier = next;
            self.stops.push_back(next);
            self.agenda.extend(logs.changed_at(next).map(|group| (next, group)));
            if self.sweeps.remove(&next) {
                self.agenda.extend(logs.groups().into_iter().map(|group| (next, group)));
            }
            scheduled = self.agenda.first().map(|&(tick, _)| tick);
        }
        self.agenda.first().copied().filter(|&(tick, _)| tick <= limit)
    }

    pub fn finish_visit(&mut self) {
        self.agenda.pop_first();
    }
}
