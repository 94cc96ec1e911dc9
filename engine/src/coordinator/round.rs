//! A stretch of one monitor's life with fixed sites. Nothing in it is stored: a new round starts from the settled state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_language::{Nanos, Rule};
use isoline_schemas::{self as wire, GroupState, Instruction, Member, MonitorUpdate, Point, Signal, SignalKind};

use super::claims::Claims;
use super::insight::Synchronisation;
use super::instance::Instance;
use crate::guard::Guard;
use crate::plan::{Plan, Summary};
use crate::time::Tick;
use crate::verdict::{self, Outcome};

/// Sites whose windows are this many ticks past the settled one are working off a backlog.
const BACKLOG_TICKS: Tick = 2000;

pub type States = BTreeMap<Arc<str>, GroupState>;

#[derive(Debug)]
pub struct Round {
    pub id: wire::Round,
    /// In order of site.
    pub members: Vec<Member>,
    pub terms: Terms,
    pub settled: Tick,
    /// By member.
    marks: Vec<Mark>,
    cold: Option<Guard>,
    pub instances: BTreeMap<Arc<str>, Instance>,
    /// The instances that hold `settled` back until they are done.
    busy: BTreeSet<Arc<str>>,
    wakes: BTreeSet<(Tick, Arc<str>)>,
    /// Groups within one node that were resumed, and that no site has yet said it holds.
    unheld: States,
    pub out: Output,
}

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub history: Tick,
    pub from: Tick,
    pub until: Tick,
    /// Readings are known to be missing.
    pub partial: bool,
}

/// What a member has last said of its progress.
#[derive(Clone, Copy, Debug)]
struct Mark {
    serial: i64,
    checked: Tick,
    closed: Tick,
}

#[derive(Debug, Default)]
pub struct Output {
    /// That of the last directive; the opening has 1.
    pub serial: i64,
    /// Those still to be sent, of which the last has `serial`.
    pub instructions: Vec<Instruction>,
    /// They take effect when their tick settles.
    decisions: BTreeMap<Tick, Vec<Decision>>,
    /// The coordinator's clock.
    pub now: Nanos,
    pub syncs: Vec<Synchronisation>,
    /// Present only if someone is watching.
    pub points: Option<Vec<Point>>,
    pub reading: Option<Reading>,
    pub claims: Claims,
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub group: Arc<str>,
    pub state: GroupState,
    pub outcome: Option<Outcome>,
}

/// An ungrouped monitor as it was when last found exactly.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub value: f64,
    pub is_unknown: bool,
}

/// What an instance needs of its round.
pub struct Context<'a> {
    pub plan: &'a Plan,
    pub cold: Option<&'a Guard>,
    pub members: usize,
    /// The ticks since history began.
    pub age: Tick,
    pub partial: bool,
    pub has_backlog: bool,
    /// The last directive that every site has followed.
    pub serial_followed: i64,
    /// The last tick that every site has checked.
    pub checked: Tick,
    pub out: &'a mut Output,
}

impl Output {
    /// Returns the instruction's serial.
    pub fn instruct(&mut self, instruction: Instruction) -> i64 {
        self.instructions.push(instruction);
        self.serial += 1;
        self.serial
    }

    pub fn decide(&mut self, tick: Tick, decision: Decision) {
        self.decisions.entry(tick).or_default().push(decision);
    }
}

impl<'a> Context<'a> {
    fn new(plan: &'a Plan, cold: Option<&'a Guard>, terms: Terms, members: usize, out: &'a mut Output) -> Self {
        let (age, partial) = (terms.from - terms.history, terms.partial);
        Self { plan, cold, members, age, partial, has_backlog: false, serial_followed: 0, checked: terms.from - 1, out }
    }
}

impl Round {
    pub fn open(id: wire::Round, members: Vec<Member>, terms: Terms, plan: &Plan, states: &States, now: Nanos) -> Self {
        let settled = terms.from - 1;
        let mut out = Output { serial: 1, now, ..Output::default() };
        let cold = Guard::cold(plan, terms.from - terms.history);
        let (mut instances, mut unheld) = (BTreeMap::new(), States::new());
        if plan.monitor.is_per_node() {
            for (group, &GroupState { firing, tracked, .. }) in states {
                out.instruct(Instruction { group: group.to_string(), firing, tracked, ..Instruction::default() });
            }
            unheld.clone_from(states);
        } else {
            let mut context = Context::new(plan, cold.as_ref(), terms, members.len(), &mut out);
            let whole_fleet = (!plan.is_grouped() && states.is_empty()).then(|| ("".into(), GroupState::default()));
            for (group, state) in states.clone().into_iter().chain(whole_fleet) {
                let mut instance = Instance::new(group.clone(), settled, &context);
                instance.resume(state, &mut context);
                instances.insert(group, instance);
            }
        }
        let marks = vec![Mark { serial: 0, checked: settled, closed: settled }; members.len()];
        let busy = instances.keys().cloned().collect();
        Self { id, members, terms, settled, marks, cold, instances, busy, wakes: BTreeSet::new(), unheld, out }
    }

    /// `None` if a report does not fit the monitor.
    pub fn receive(&mut self, plan: &Plan, member: usize, update: MonitorUpdate) -> Option<()> {
        self.marks[member] = Mark { serial: update.serial, checked: update.checked, closed: update.closed };
        let context = Context::new(plan, self.cold.as_ref(), self.terms, self.members.len(), &mut self.out);
        for report in update.reports {
            let summary = Summary::from_wire(report.summary, &plan.vector)?;
            let known = self.instances.get_key_value(report.group.as_str()).map(|(group, _)| group.clone());
            let group = known.unwrap_or_else(|| report.group.into());
            let instance = self
                .instances
                .entry(group.clone())
                .or_insert_with(|| Instance::new(group.clone(), self.settled, &context));
            instance.receive(&context, member, update.serial, report.tick, summary, report.stands_for);
            self.busy.insert(group);
        }
        update.signals.into_iter().for_each(|signal| self.receive_signal(plan, signal));
        Some(())
    }

    fn receive_signal(&mut self, plan: &Plan, Signal { group, tick, kind, values }: Signal) {
        let state = match kind {
            SignalKind::Held => {
                self.unheld.remove(group.as_str());
                return;
            }
            SignalKind::Resolved | SignalKind::Expired if self.terms.partial => return,
            SignalKind::Resolved | SignalKind::Expired | SignalKind::Retired => GroupState::default(),
            SignalKind::Firing => GroupState { firing: true, ..GroupState::default() },
            SignalKind::Value => GroupState { tracked: values.get(1).copied(), ..GroupState::default() },
        };
        let is_event = kind == SignalKind::Value || matches!(plan.monitor.rule, Rule::Alert { .. });
        let outcome = is_event.then_some(Outcome { kind, values });
        self.out.decide(tick, Decision { group: group.into(), state, outcome });
    }

    /// Acts on all that has been received, and returns the decisions that have settled, by tick and group.
    pub fn advance(&mut self, plan: &Plan) -> Vec<(Tick, Decision)> {
        let least = |of: fn(&Mark) -> i64| self.marks.iter().map(of).min().unwrap_or(self.settled);
        let mut context = Context {
            has_backlog: least(|mark| mark.closed) - least(|mark| mark.checked) > BACKLOG_TICKS,
            serial_followed: least(|mark| mark.serial),
            checked: least(|mark| mark.checked).min(self.terms.until),
            ..Context::new(plan, self.cold.as_ref(), self.terms, self.members.len(), &mut self.out)
        };
        while self.wakes.first().is_some_and(|&(tick, _)| tick <= context.checked) {
            self.busy.extend(self.wakes.pop_first().map(|(_, group)| group));
        }

        let mut settled = context.checked;
        self.busy.retain(|group| {
            let Some(instance) = self.instances.get_mut(group) else { return false };
            instance.advance(&mut context);
            settled = settled.min(instance.done);
            self.wakes.extend(instance.wake.map(|tick| (tick, group.clone())));
            let is_busy = instance.is_busy(&context);
            if !is_busy && instance.is_spent() {
                self.instances.remove(group);
            }
            is_busy
        });
        if settled >= self.terms.from {
            decide_unheld(std::mem::take(&mut self.unheld), self.terms.from, &mut context);
        }
        self.settled = self.settled.max(settled);

        let mut decisions = Vec::new();
        while let Some(entry) = self.out.decisions.first_entry().filter(|entry| *entry.key() <= self.settled) {
            let (tick, mut of_tick) = entry.remove_entry();
            of_tick.sort_by(|a, b| a.group.cmp(&b.group));
            decisions.extend(of_tick.into_iter().map(|decision| (tick, decision)));
        }
        decisions
    }
}

/// No site has a reading of these groups, so nobody else will evaluate them.
fn decide_unheld(unheld: States, tick: Tick, context: &mut Context<'_>) {
    let plan = context.plan;
    for (group, before) in unheld {
        let mut state = before;
        let seen = plan.observe_at(tick, &plan.empty, &plan.merged_values(&[]), context.age);
        let outcome = verdict::step(&plan.monitor, &mut state, tick, &seen, context.partial);
        // Restating what was resumed would undo a site's word that the group has ended at this very tick.
        if state != before {
            context.out.decide(tick, Decision { group, state, outcome });
        }
    }
}
