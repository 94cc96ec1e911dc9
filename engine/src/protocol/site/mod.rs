//! A site: one partition of a source topic, as one reader sees it.

mod change;
mod clock;
mod keys;
mod monitor;
mod movement;
mod node_groups;
mod outbox;
mod removal;
mod resent;
mod saving;
mod scan;
mod seat;
mod spanning_groups;
mod tombstones;
mod view;

use std::sync::Arc;

use isoline_language::{Fields, Monitor, Nanos, Reading};
use isoline_schemas::{Counts, Definition, Downlink, Member, Millis, SiteId, SiteUpdate, Tick};

pub use self::change::inherits_windows;
pub use self::clock::AHEAD_MAX;
use self::clock::Clock;
use self::keys::Keys;
use self::monitor::SiteMonitor;
use self::outbox::Outbox;
pub use self::saving::can_restore;
use self::tombstones::Tombstones;
use crate::group::{self, Id};
use crate::protocol::broadcast::StandingStates;
use crate::store::resends::Resends;
use crate::store::window::Window;
use crate::time::{BEGINNING, MILLISECOND, NEVER};

/// A site stops reading while one window's log holds more than this past the settled tick.
const UNSETTLED_BYTES_MAX: u64 = 4 << 20;
/// However large its ticks are, a site may close this many past the settled one, so that it is never idle for a
/// whole round trip.
const UNSETTLED_TICKS_MIN: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its time is more than an hour ahead of the wall clock")]
pub struct TooFarAhead;

/// Keeps the windows of some monitors over one source, and checks them as the coordinator directs.
///
/// After any `handle_*`, call [`SiteMachine::poll_update`] until it gives nothing, and send what it gives in order.
#[derive(Clone, Debug)]
pub struct SiteMachine {
    me: Member,
    partitions: i32,
    lateness: Nanos,
    fields: Fields,
    windows: Vec<Window>,
    watches: Vec<SiteMonitor>,
    clock: Clock,
    keys: Keys,
    tombstones: Tombstones,
    /// One for each `resends_within` that a window has.
    resends: Vec<Resends>,
    /// Records were lost before they were read, and it is not yet known up to what time.
    is_in_gap: bool,
    /// The time of the latest tick that any window has closed.
    closed_time: Nanos,
    /// The time of the earliest tick that any window has yet to close.
    next_tick_time: Nanos,
    /// A reading before this time is the earliest that some monitor has seen.
    earliest_bound: Nanos,
    counts: Counts,
}

impl SiteMachine {
    /// The monitors must all have the same source. `run` must be higher than that of the site's previous owner.
    pub fn new(id: SiteId, run: i64, partitions: i32, monitors: Vec<(Definition, Arc<Monitor>)>) -> Self {
        let mut site = Self::without_windows(id, run, partitions, monitors);
        for watch in &mut site.watches {
            for part in &watch.plan.vector.parts {
                let shared = site.windows.iter().position(|window| window.spec == part.spec);
                watch.windows.push(shared.unwrap_or_else(|| {
                    site.windows.push(Window::new(part.spec.clone(), &mut site.fields));
                    site.windows.len() - 1
                }));
            }
        }
        site.settle_spellings();
        site.match_resends_to_windows();
        site.raise_floors();
        site
    }

    fn without_windows(id: SiteId, run: i64, partitions: i32, monitors: Vec<(Definition, Arc<Monitor>)>) -> Self {
        Self {
            me: Member { site: id, run },
            partitions,
            lateness: monitors.first().map_or(Nanos::ZERO, |(_, monitor)| monitor.source.lateness),
            fields: Fields::default(),
            windows: Vec::new(),
            watches: monitors.into_iter().map(|(definition, monitor)| SiteMonitor::new(definition, monitor)).collect(),
            clock: Clock::new(),
            keys: Keys::default(),
            tombstones: Tombstones::default(),
            resends: Vec::new(),
            is_in_gap: false,
            closed_time: BEGINNING,
            next_tick_time: BEGINNING,
            earliest_bound: NEVER,
            counts: Counts::default(),
        }
    }

    /// The fields that readings must be decoded with.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    pub fn monitors(&self) -> impl Iterator<Item = &Monitor> + Clone {
        self.watches.iter().map(|watch| &*watch.plan.monitor)
    }

    pub fn counts_mut(&mut self) -> &mut Counts {
        &mut self.counts
    }

    /// The reader starts past the partition's first record, so history began before anything that it will read.
    pub fn assume_older_readings(&mut self) {
        for watch in &mut self.watches {
            // History counts from a tick, and rounding up to one must not leave the first window short.
            let needed = watch.plan.history_needed().map(|needed| needed + watch.plan.monitor.every);
            watch.earliest = watch.definition.start.zip(needed).map(|(start, needed)| start - needed);
        }
    }

    /// `key` and `record_time` are those of the record that held the reading.
    pub fn handle_reading(
        &mut self,
        now: Nanos,
        reading: &Reading,
        key: Option<&[u8]>,
        record_time: Option<Nanos>,
    ) -> Result<(), TooFarAhead> {
        if reading.time - AHEAD_MAX > now {
            return Err(TooFarAhead);
        }
        if reading.time <= self.closed_time {
            self.counts.late += 1;
            let delay = Millis::of(self.clock.time.saturating_sub(reading.time).saturating_add(MILLISECOND));
            self.counts.lateness_needed_ms = self.counts.lateness_needed_ms.max(delay);
        }
        let node = group::id_of(&reading.node);
        self.insert(node, reading);
        self.note_key(node, reading, key);
        self.end_gap(reading.time.min(now));
        self.clock.handle_reading(now, node, reading.time, record_time);
        self.follow_clock();
        Ok(())
    }

    /// The reader has reached a high watermark that it asked for at `asked_at`.
    pub fn handle_watermark(&mut self, now: Nanos, asked_at: Nanos) {
        let before = self.clock.time;
        self.clock.handle_watermark(now, asked_at);
        if self.clock.time > before {
            self.end_gap(self.clock.time);
        }
        self.follow_clock();
    }

    /// The input is finite and has all been read: closes the ticks up to the first that sees the fleet's last reading.
    pub fn handle_end_of_input(&mut self, last_reading: Nanos) {
        self.expect_end_of_input(last_reading);
        self.close(|every| Tick::at_or_after(last_reading, every));
    }

    /// The fleet's last reading has this time, so a tick after it lacks what would have followed.
    pub fn expect_end_of_input(&mut self, last_reading: Nanos) {
        for watch in &mut self.watches {
            Arc::make_mut(&mut watch.plan).cut_short = Tick::cut_short(last_reading, watch.plan.monitor.every);
        }
    }

    /// A reading at `time` has shown that the monitor's values may be wrong. Its events are marked for as long as
    /// that reading bears on them, and can still resolve.
    pub fn doubt(&mut self, monitor: &str, time: Nanos, why: &str) {
        let meant = self.watches.iter_mut().filter(|watch| watch.definition.name == monitor);
        meant.for_each(|watch| watch.note_doubt(time, why));
    }

    /// Gives a new site the states that stand on the estimates topic. It must then hear every later record.
    pub fn preload(&mut self, states: &StandingStates) {
        for watch in &mut self.watches {
            let Definition { name, version, .. } = &watch.definition;
            watch.attendance.preloaded = states.of_monitor(name).filter(|it| it.version == *version).cloned().collect();
        }
    }

    /// Ignores what is not about this site's monitors.
    pub fn handle_downlink(&mut self, now: Nanos, downlink: &Downlink) {
        for directive in &downlink.directives {
            if let Some(watch) = self.watches.iter_mut().find(|w| w.is_addressed(&directive.monitor, directive.version))
            {
                watch.handle_directive(&self.me, &self.windows, directive);
            }
        }
        for progress in &downlink.progress {
            if let Some(watch) = self.watches.iter_mut().find(|w| w.is_addressed(&progress.monitor, progress.version)) {
                watch.handle_progress(&self.me, &self.windows, progress);
                progress.fleet_time.inspect(|&time| self.clock.handle_fleet_time(now, time));
            }
        }
        if !downlink.progress.is_empty() {
            self.raise_floors();
        }
    }

    /// Checks the ticks that have closed. With `heartbeat`, it gives an update even if nothing needs saying.
    pub fn poll_update(&mut self, now: Nanos, heartbeat: bool) -> Option<SiteUpdate> {
        let mut outbox = Outbox::bounded();
        let mut monitors: Vec<_> =
            self.watches.iter_mut().filter_map(|w| w.poll(&self.windows, &mut outbox, heartbeat)).collect();
        if heartbeat {
            monitors.iter_mut().zip(&self.watches).for_each(|(update, watch)| update.trouble = self.trouble_of(watch));
        }
        (!monitors.is_empty()).then(|| SiteUpdate {
            site: self.me.site.clone(),
            run: self.me.run,
            partitions: self.partitions,
            newest: if heartbeat { self.clock.newest_nodes(now) } else { Vec::new() },
            counts: heartbeat.then_some(self.counts),
            monitors,
        })
    }

    /// Whether a coordinator has given this site's seat to a later run, and so ignores this one.
    pub fn is_outranked(&self) -> bool {
        self.watches.iter().any(|watch| watch.attendance.is_outranked)
    }

    /// Whether the site is so far past the settled tick that its reader should pause.
    pub fn is_ahead(&self) -> bool {
        self.has_unsettled(UNSETTLED_BYTES_MAX)
    }

    /// Whether the coordinator has nearly caught up, so that absorbing this site would not hold another up.
    pub fn is_settled(&self) -> bool {
        !self.has_unsettled(UNSETTLED_BYTES_MAX / 16)
    }

    /// Whether every monitor has settled its ticks up to `time`.
    pub fn has_settled(&self, time: Nanos) -> bool {
        let has_settled = |watch: &SiteMonitor| watch.settled >= Tick::at_or_before(time, watch.plan.monitor.every);
        time == BEGINNING || self.watches.iter().all(has_settled)
    }

    /// Takes over the monitors of a site that has read the same partition up to the same offset.
    pub fn absorb(&mut self, other: Self) {
        let mut places = Vec::new();
        for mut window in other.windows {
            let serves = |own: &mut Window| {
                let reaches = own.log.floor <= window.log.floor && own.log.closed >= window.log.closed;
                own.spec == window.spec && reaches && own.holds_same_nodes(&mut window)
            };
            places.push(self.windows.iter_mut().position(serves).unwrap_or_else(|| {
                window.rebind(&mut self.fields);
                self.windows.push(window);
                self.windows.len() - 1
            }));
        }
        for mut watch in other.watches {
            watch.windows.iter_mut().for_each(|index| *index = places[*index]);
            self.watches.push(watch);
        }
        self.settle_spellings();
        self.adopt_resends(&other.resends.iter().map(Resends::save).collect::<Vec<_>>());
        self.clock.time = self.clock.time.max(other.clock.time);
        for (node, (key, time)) in other.keys.by_node {
            self.keys.note(node, Some(key), time);
        }
        other.tombstones.after(Nanos::MIN).for_each(|(node, time)| self.tombstones.add(node, time));
        (self.next_tick_time, self.earliest_bound) = (BEGINNING, NEVER);
        self.follow_clock();
    }

    pub fn is_empty(&self) -> bool {
        self.watches.is_empty()
    }

    pub fn groups_held(&self) -> usize {
        let followed =
            self.watches.iter().filter_map(|watch| watch.spanning_groups.as_ref()).map(|shared| shared.groups_held());
        followed.chain(self.windows.iter().map(|window| window.log.groups.len())).sum()
    }

    /// Adds a reading without consulting the clock, for a driver that knows when ticks are complete.
    pub fn insert(&mut self, node: Id, reading: &Reading) {
        self.counts.readings += 1;
        self.carry_out_tombstone(node, reading.time - Nanos(1));
        let omission = match reading.id {
            Some(_) => self.insert_unless_resent(node, reading),
            None => Window::insert_in_all(&mut self.windows, node, reading),
        };
        omission.count_in(&mut self.counts);
        let time = reading.time.max(self.closed_time + Nanos(1));
        if time < self.earliest_bound {
            self.earliest_bound = time;
            for watch in &mut self.watches {
                watch.earliest = Some(watch.earliest.map_or(time, |earliest| earliest.min(time)));
            }
        }
    }

    /// Closes, for each window, the tick that `last_tick` gives for its `every`, and those before.
    pub fn close(&mut self, last_tick: impl Fn(Nanos) -> Tick) {
        self.carry_out_due_tombstones(&last_tick);
        self.next_tick_time = NEVER;
        for window in &mut self.windows {
            let every = window.spec.scope.every;
            window.close_through(last_tick(every));
            self.closed_time = self.closed_time.max(window.log.closed.time(every));
            self.next_tick_time = self.next_tick_time.min((window.log.closed + 1).time(every));
        }
    }

    /// A tick closes when the clock is more than `lateness` past it.
    fn follow_clock(&mut self) {
        if self.clock.time > BEGINNING && self.clock.time - self.lateness > self.next_tick_time {
            let through = self.clock.time - self.lateness - Nanos(1);
            self.close(|every| Tick::at_or_before(through, every));
        }
    }

    fn settle_spellings(&mut self) {
        for (name, spelling) in self.watches.iter().flat_map(|watch| &watch.definition.spellings) {
            self.fields.settle_spelling(name, spelling);
        }
    }

    fn trouble_of(&self, watch: &SiteMonitor) -> Option<String> {
        watch.plan.monitor.functions.iter().find_map(|own| {
            // A shared window calls only one monitor's copy.
            let shares = |other: &&SiteMonitor| other.windows.iter().any(|index| watch.windows.contains(index));
            let all = self.watches.iter().filter(shares).flat_map(|other| &other.plan.monitor.functions);
            all.filter_map(|copy| copy.trouble().filter(|_| copy == own)).next()
        })
    }

    fn has_unsettled(&self, bytes: u64) -> bool {
        self.watches.iter().any(|watch| {
            let mut logs = watch.windows.iter().map(|&index| &self.windows[index].log);
            logs.any(|log| log.bytes_after(watch.settled + UNSETTLED_TICKS_MIN) > bytes)
        })
    }

    fn raise_floors(&mut self) {
        let mut floors = vec![Tick::NEVER; self.windows.len()];
        for watch in &self.watches {
            for (&index, part) in watch.windows.iter().zip(&watch.plan.vector.parts) {
                floors[index] = floors[index].min(watch.floor() - part.lag);
            }
        }
        self.windows.iter_mut().zip(floors).for_each(|(window, floor)| window.log.raise_floor(floor));
    }
}
