//! A site's clock: how far the readings' own time is known to have come.

use std::collections::VecDeque;

use isoline_language::{Nanos, SECOND};
use isoline_schemas::{Millis, NodeTime};

use crate::group::Id;
use crate::time::{BEGINNING, NEVER};

/// A reading further ahead of the wall clock than this is rejected.
pub const AHEAD_MAX: Nanos = SECOND.times(3600);
/// The clock rises to the oldest of this many consecutive readings, so that a lone node's backlog moves it.
const STREAK: u32 = 1000;
/// The time that a producer replaying old data gets to flush one partition after another.
const REPLAY_GRACE: Nanos = SECOND.times(5);
/// A fleet whose time trails the wall clock by no more than this is live.
const LIVE_DELAY_MAX: Nanos = SECOND.times(3);

/// Never goes back and never passes the wall clock.
#[derive(Clone, Debug)]
pub struct Clock {
    pub time: Nanos,
    /// The last readings of the two newest nodes, newest first.
    pub newest: [Option<LastReading>; 2],
    pub streak_length: u32,
    pub streak_oldest: Nanos,
    /// Each rise of the fleet's time, and when the site learnt of it.
    fleet_times: VecDeque<(Nanos, Nanos)>,
}

#[derive(Clone, Copy, Debug)]
pub struct LastReading {
    pub node: Id,
    pub time: Nanos,
    /// How far this reading may move the clock.
    pub vouched: Nanos,
    pub read_at: Nanos,
}

impl Clock {
    pub fn new() -> Self {
        Self {
            time: BEGINNING,
            newest: [None; 2],
            streak_length: 0,
            streak_oldest: NEVER,
            fleet_times: VecDeque::new(),
        }
    }

    pub fn handle_reading(&mut self, now: Nanos, node: Id, time: Nanos, record_time: Option<Nanos>) {
        // In a backlog the wall clock holds nothing back, but the record's timestamp says what it showed then.
        let written = record_time.filter(|&written| time.saturating_sub(written) <= AHEAD_MAX);
        let vouched = time.min(now).min(written.unwrap_or(NEVER));
        let reading = Some(LastReading { node, time, vouched, read_at: now });

        let time_of = |slot: &Option<LastReading>| slot.map_or(BEGINNING, |last| last.time);
        match self.newest.iter().position(|slot| slot.is_some_and(|last| last.node == node)) {
            Some(index) => self.newest[index] = reading,
            None if time >= time_of(&self.newest[1]) => self.newest[1] = reading,
            None => {}
        }
        if time_of(&self.newest[1]) > time_of(&self.newest[0]) {
            self.newest.swap(0, 1);
        }
        // The second-newest, so that one device cannot drag the clock.
        if let [Some(first), Some(second)] = self.newest {
            self.time = self.time.max(first.vouched.min(second.vouched));
        }

        self.streak_oldest = self.streak_oldest.min(vouched);
        self.streak_length += 1;
        if self.streak_length >= STREAK {
            self.time = self.time.max(self.streak_oldest);
            (self.streak_length, self.streak_oldest) = (0, NEVER);
        }
    }

    pub fn handle_fleet_time(&mut self, now: Nanos, time: Nanos) {
        if self.fleet_times.back().is_none_or(|&(_, known)| known < time) {
            self.fleet_times.push_back((now, time));
        }
        // A site in a backlog reaches no watermark, and must not hoard times meanwhile.
        while self.fleet_times.get(1).is_some_and(|&(learnt, _)| learnt < now - 12 * REPLAY_GRACE) {
            self.fleet_times.pop_front();
        }
    }

    /// The site has read all that its partition held at `asked_at`.
    pub fn handle_watermark(&mut self, now: Nanos, asked_at: Nanos) {
        let known_at = |moment: Nanos| self.fleet_times.iter().rev().find(|&&(learnt, _)| learnt <= moment).copied();
        let Some((learnt, earlier)) = known_at(asked_at - REPLAY_GRACE) else { return };
        // For a fleet that was live then, `lateness` already covers readings on their way.
        let was_live = learnt - earlier <= LIVE_DELAY_MAX && asked_at - REPLAY_GRACE - learnt <= LIVE_DELAY_MAX;
        let adopted = known_at(asked_at).filter(|_| was_live).map_or(earlier, |(_, latest)| latest);
        self.time = self.time.max(adopted.min(now));
    }

    pub fn newest_nodes(&self, now: Nanos) -> Vec<NodeTime> {
        let node_time = |last: &LastReading| NodeTime {
            time: last.time,
            age_ms: Millis::of((now - last.read_at).max(Nanos::ZERO)),
        };
        self.newest.iter().flatten().map(node_time).collect()
    }
}
