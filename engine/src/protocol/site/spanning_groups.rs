//! Checks groups that span sites: stays silent while a group keeps to its zone, and reports where it does not.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use isoline_schemas::{GroupState, Instruction, Report, Tick};

use super::movement::Movement;
use super::outbox::Outbox;
use super::scan::Scan;
use super::seat::Seat;
use super::view::View;
use crate::group::{self, Id};
use crate::protocol::plan::Plan;
use crate::protocol::safe_zone::{self, SafeZone};
use crate::store::summary::Summary;

/// A site stops after this many unsettled violations in one group. The coordinator has probably run out of slack by
/// then, and further reports would be wasted.
const VIOLATIONS_AHEAD_MAX: usize = 6;

#[derive(Clone, Debug)]
pub struct SpanningGroups {
    seat: Seat,
    pub scan: Scan,
    cold: Stage,
    /// Only groups with a report or an instruction.
    groups: HashMap<Id, SpanningGroup>,
    /// Groups that may need nothing kept, once the tick has settled.
    leaving: VecDeque<(Tick, Id)>,
}

#[derive(Clone, Debug)]
struct Stage {
    from: Tick,
    constraint: Constraint,
}

/// When the site has to report a group.
#[derive(Clone, Debug)]
enum Constraint {
    /// At every change, with all that the exact value needs.
    Stream,
    /// When it leaves its share of the zone.
    Zone { zone: Box<SafeZone>, share: i32 },
    /// At every change, because the coordinator has a zone that this site cannot derive. A site that never drifts
    /// keeps to any zone.
    UnknownZone,
}

impl Constraint {
    fn within(zone: Option<SafeZone>, fingerprint: i32, share: i32) -> Self {
        match zone.filter(|zone| zone.fingerprint() == fingerprint) {
            Some(zone) => Self::Zone { zone: Box::new(zone), share },
            None => Self::UnknownZone,
        }
    }
}

#[derive(Clone, Debug)]
struct SpanningGroup {
    name: Arc<str>,
    checked: Tick,
    /// Empty while the group is cold.
    stages: VecDeque<Stage>,
    /// The last settled report and all later ones. Each tick is checked against the latest before it.
    reports: VecDeque<(Tick, Summary)>,
    ask: Option<Tick>,
    movement: Movement,
    unreported_changes: i64,
}

impl SpanningGroups {
    pub fn open(seat: Seat, plan: &Plan) -> Self {
        let cold =
            |zone| Constraint::within(SafeZone::cold(plan, seat.age()), zone, safe_zone::cold_share(seat.members));
        Self {
            scan: Scan::new(seat.from, []),
            cold: Stage { from: seat.from, constraint: seat.cold_zone.map_or(Constraint::Stream, cold) },
            groups: HashMap::default(),
            leaving: VecDeque::new(),
            seat,
        }
    }

    /// `None` if the instruction does not fit the monitor.
    pub fn follow(&mut self, view: &View<'_>, instruction: &Instruction) -> Option<()> {
        let id = group::id_of(&instruction.group);
        let group = self.groups.entry(id).or_insert_with(|| SpanningGroup::new(instruction.group.as_str().into()));
        // The timer in a standing estimate is never behind the seat, since no tick settles past an open ask.
        group.ask = instruction.ask;
        if let Some(ask) = instruction.ask {
            self.scan.schedule(ask, id);
        }
        // An estimate that stood before the site took its seat binds it from there on.
        let Some(from) = instruction.from.map(|from| from.max(self.seat.from)) else { return Some(()) };

        let mut stage = Stage { from, constraint: Constraint::Stream };
        if let Some(estimate) = &instruction.estimate {
            let summary = Summary::from_wire(estimate.summary.clone(), &view.plan.vector)?;
            if estimate.merged_values.len() != view.plan.merged_values(&[]).len() {
                return None;
            }
            let state = GroupState { firing: instruction.firing, tracked: instruction.tracked, pending_since: None };
            let zone = SafeZone::around(view.plan, summary, estimate.merged_values.clone(), &state, self.seat.age());
            stage.constraint = Constraint::within(zone, estimate.zone, *estimate.shares.get(self.seat.index)?);
        }
        // The coordinator drops what was reported for `from` and later, so agreement needs the site to forget it too.
        // An estimate that is not exact leaves the reports standing, and only has their ticks checked again.
        if instruction.exact {
            group.stages.clear();
            group.reports.retain(|&(tick, _)| tick < from);
            group.reports.iter_mut().for_each(|(_, summary)| summary.changes.fill(0.0));
            let since = |it| Movement::since(from - 1, id, &view.logs, &view.plan.vector, it, self.seat.index);
            group.movement = instruction.estimate.as_ref().map(since).unwrap_or_default();
            group.checked = from - 1;
        } else {
            group.stages.retain(|earlier| earlier.from < from);
            group.checked = group.checked.min(from - 1);
        }
        if instruction.forget {
            self.leaving.push_back((from, id));
        } else {
            group.stages.push_back(stage);
        }
        self.scan.schedule(from, id);
        Some(())
    }

    /// Only ticks at which a group's summary or its zone changes are visited. At any other, the test would give what it
    /// gave before.
    pub fn check(&mut self, view: &View<'_>, outbox: &mut Outbox) {
        let limit = view.logs.closed.min(self.seat.until);
        while !outbox.is_full()
            && let Some((tick, id)) = self.scan.next_visit(&view.logs, limit, view.settled)
        {
            if self.is_too_far(id, tick, view.settled) {
                break;
            }
            self.scan.finish_visit();
            if tick > view.settled {
                self.visit(view, tick, id, outbox);
            }
        }
        while let Some((_, id)) = self.leaving.pop_front_if(|&mut (tick, _)| tick <= view.settled) {
            if self.groups.get(&id).is_some_and(|group| group.is_spent(view.settled)) {
                self.groups.remove(&id);
            }
        }
    }

    pub fn groups_held(&self) -> usize {
        self.groups.len()
    }

    fn is_too_far(&self, id: Id, tick: Tick, settled: Tick) -> bool {
        self.groups.get(&id).is_some_and(|group| {
            let has_zone = matches!(group.stages.back().unwrap_or(&self.cold).constraint, Constraint::Zone { .. });
            let reports_up_to = |limit: Tick| group.reports.partition_point(|&(reported, _)| reported <= limit);
            let is_new = tick > group.checked && group.ask.is_none_or(|ask| tick <= ask);
            has_zone && is_new && reports_up_to(tick - 1) >= reports_up_to(settled) + VIOLATIONS_AHEAD_MAX
        })
    }

    fn visit(&mut self, view: &View<'_>, tick: Tick, id: Id, outbox: &mut Outbox) {
        let mut unknown = None;
        let group = match self.groups.get_mut(&id) {
            Some(group) => group,
            None => unknown.insert(SpanningGroup::new(view.logs.name(id).cloned().unwrap_or_default())),
        };
        // Whatever follows an ask is checked afresh after the synchronisation.
        if group.ask.is_some_and(|ask| ask < tick) {
            return;
        }
        group.forget_settled(view.settled);
        let is_new = tick > group.checked;
        if is_new {
            group.checked = tick;
            group.unreported_changes += i64::from(view.logs.next_change_of(id, tick - 1) == Some(tick));
            self.scan.continue_rescan(&view.logs, tick, id);
        }
        let summary = match group.ask {
            Some(ask) if ask == tick => group.answer(view, tick, id),
            _ if is_new => group.violation(view, tick, id, &mut self.cold),
            _ => None,
        };
        outbox.is_awaited |= group.ask == Some(tick);
        let Some(summary) = summary else { return };

        let stands_for = std::mem::take(&mut group.unreported_changes);
        outbox.report(Report { group: group.name.to_string(), tick, summary: summary.to_wire(), stands_for });
        if group.stages.is_empty() && summary.is_empty() {
            self.leaving.push_back((tick, id));
        }
        match group.reports.binary_search_by_key(&tick, |&(tick, _)| tick) {
            Ok(index) => group.reports[index].1 = summary,
            Err(index) => group.reports.insert(index, (tick, summary)),
        }
        self.groups.extend(unknown.map(|group| (id, group)));
    }
}

impl SpanningGroup {
    fn new(name: Arc<str>) -> Self {
        let (stages, reports, movement) = Default::default();
        Self { name, checked: Tick::BEGINNING, stages, reports, ask: None, movement, unreported_changes: 0 }
    }

    /// The summary that the coordinator asked for, unless a report already sent will do.
    fn answer(&self, view: &View<'_>, tick: Tick, id: Id) -> Option<Summary> {
        let will_do = |(reported, sent): &(Tick, Summary)| *reported == tick && sent.is_whole(&view.plan.vector);
        (!self.reports.iter().any(will_do)).then(|| view.logs.summary(id, tick, true))
    }

    /// The summary at `tick`, if it has to be reported. A report restores the site's part of the balance, since its
    /// distance from its last report is then zero.
    fn violation(&mut self, view: &View<'_>, tick: Tick, id: Id, cold: &mut Stage) -> Option<Summary> {
        let plan = view.plan;
        let stage = self.stages.iter_mut().rev().find(|stage| stage.from <= tick).unwrap_or(cold);
        let known = self.reports.iter().rev().find(|&&(reported, _)| reported <= tick).map(|(_, summary)| summary);
        let is_streaming = matches!(stage.constraint, Constraint::Stream);
        let mut now = view.logs.summary(id, tick, is_streaming);
        if is_streaming {
            return known.map_or(!now.is_empty(), |known| *known != now).then_some(now);
        }
        self.movement.measure(tick, id, &view.logs, &mut now.changes);
        let known = known.unwrap_or(&plan.empty);
        let Constraint::Zone { zone, share } = &mut stage.constraint else {
            return (!now.minus(known).is_blank()).then_some(now);
        };
        // A cold group may come and go unseen, unless the coordinator holds a report of it and must learn of its end.
        let minds_presence = zone.presence.is_some() || !known.is_empty();
        let has_come_or_gone = minds_presence && plan.presence(&now) != plan.presence(known);
        (has_come_or_gone || !zone.allows(plan, &now, known, *share)).then_some(now)
    }

    fn forget_settled(&mut self, settled: Tick) {
        while self.reports.get(1).is_some_and(|&(tick, _)| tick <= settled) {
            self.reports.pop_front();
        }
        while self.stages.get(1).is_some_and(|stage| stage.from <= settled) {
            self.stages.pop_front();
        }
    }

    /// Whether the group is as it would be had nobody ever spoken of it.
    fn is_spent(&self, settled: Tick) -> bool {
        let is_silent = self.reports.back().is_none_or(|(tick, summary)| *tick <= settled && summary.is_empty());
        self.stages.is_empty() && self.ask.is_none() && is_silent
    }
}
