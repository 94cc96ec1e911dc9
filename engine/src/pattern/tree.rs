//! Snoop's operators. Each event is one step, in which batches of matches rise from the leaves to the root.

use std::collections::VecDeque;
use std::sync::Arc;

use isoline_language::{Composite, Context, Nanos, Operator, Pattern, Semantics};
use isoline_schemas::{Input, Match, Part, Position};

use super::buffer::{Buffer, weight_of};
use super::caps::{GROUP_EVENTS_MAX, STEP_EVENTS_MAX};

#[derive(Debug)]
pub struct Tree {
    root: Node,
    pub buffers: usize,
    /// The buffers of `then not`, in which each match is a timer.
    timers: Vec<usize>,
    context: Context,
    semantics: Semantics,
    pub within: Option<Nanos>,
}

#[derive(Debug)]
enum Node {
    Event(String),
    While(Box<Node>, Arc<str>),
    /// With the index of its first buffer.
    Join(Box<Node>, Operator, Box<Node>, usize),
}

pub struct Moment<'a> {
    pub position: &'a Position,
    /// All that ends at this position. Timers run at a moment that has none.
    pub inputs: &'a [Input],
    pub is_firing: &'a dyn Fn(&Arc<str>) -> bool,
}

struct Step<'a> {
    tree: &'a Tree,
    moment: &'a Moment<'a>,
    buffers: &'a mut [Buffer],
    /// How many more events may go into new matches.
    room: usize,
    over_cap: i64,
}

impl Tree {
    pub fn new(pattern: &Pattern) -> Tree {
        let (mut buffers, mut timers) = (0, Vec::new());
        let root = Node::new(&pattern.when, &mut buffers, &mut timers);
        Tree { root, buffers, timers, context: pattern.context, semantics: pattern.semantics, within: pattern.within }
    }

    /// Returns the pattern's occurrences, and adds what a cap has cost to `over_cap`.
    pub fn step(&self, moment: &Moment<'_>, buffers: &mut [Buffer], over_cap: &mut i64) -> Vec<Match> {
        let mut step = Step { tree: self, moment, buffers, room: STEP_EVENTS_MAX, over_cap: 0 };
        let mut found = step.evaluate(&self.root);
        let count = found.len();
        // An occurrence has to fit in a record.
        found.retain(|it| weight_of(it) <= 2 * GROUP_EVENTS_MAX);
        *over_cap += step.over_cap + (count - found.len()) as i64;
        while buffers.iter().map(Buffer::weight).sum::<usize>() > GROUP_EVENTS_MAX {
            buffers.iter_mut().max_by_key(|buffer| buffer.weight()).and_then(Buffer::pop_oldest);
            *over_cap += 1;
        }
        found
    }

    pub fn next_timer(&self, buffers: &[Buffer]) -> Option<Nanos> {
        self.timers.iter().filter_map(|&index| Some(self.deadline(buffers[index].iter().next()?))).min()
    }

    pub fn timer_count(&self, buffers: &[Buffer]) -> usize {
        self.timers.iter().map(|&index| buffers[index].iter().len()).sum()
    }

    fn deadline(&self, initiator: &Match) -> Nanos {
        initiator.end.time.saturating_add(self.within.unwrap_or(Nanos::ZERO))
    }

    fn is_before(&self, earlier: &Match, later: &Match) -> bool {
        match self.semantics {
            Semantics::Point => earlier.end < later.end,
            Semantics::Interval => earlier.end < later.start,
        }
    }

    fn is_fresh(&self, candidate: &Match, now: Nanos) -> bool {
        self.within.is_none_or(|within| now.saturating_sub(candidate.since) <= within)
    }
}

impl Node {
    fn new(composite: &Composite, buffers: &mut usize, timers: &mut Vec<usize>) -> Node {
        match composite {
            Composite::Event(name) => Node::Event(name.clone()),
            Composite::While(inner, name) => {
                Node::While(Node::new(inner, buffers, timers).into(), name.as_str().into())
            }
            Composite::Join(left, operator, right) => {
                let [left, right] = [left, right].map(|side| Box::new(Node::new(side, buffers, timers)));
                let first = *buffers;
                *buffers += match operator {
                    Operator::Or => 0,
                    Operator::Then | Operator::ThenNot => 1,
                    Operator::And => 2,
                };
                timers.extend((*operator == Operator::ThenNot).then_some(first));
                Node::Join(left, *operator, right, first)
            }
        }
    }
}

impl Step<'_> {
    fn evaluate(&mut self, node: &Node) -> Vec<Match> {
        match node {
            Node::Event(name) => {
                let arrived = self.moment.inputs.iter().filter(|input| *input.event == **name);
                let matches = arrived.map(|input| self.leaf(input));
                matches.filter(|it| self.tree.is_fresh(it, self.moment.position.time)).collect()
            }
            Node::While(inner, monitor) => {
                let found = self.evaluate(inner);
                if !found.is_empty() && (self.moment.is_firing)(monitor) { found } else { Vec::new() }
            }
            Node::Join(left, operator, right, first) => {
                let (left, right) = (self.evaluate(left), self.evaluate(right));
                match operator {
                    Operator::Or => left.into_iter().chain(right).collect(),
                    Operator::Then => self.sequence(left, &right, *first),
                    Operator::ThenNot => self.absence(left, &right, *first),
                    Operator::And => {
                        let mut found = self.conjunction(left, *first, first + 1);
                        found.extend(self.conjunction(right, first + 1, *first));
                        found
                    }
                }
            }
        }
    }

    fn leaf(&self, input: &Input) -> Match {
        let Input { event, group, start, end, partial, .. } = input.clone();
        let since = if self.tree.semantics == Semantics::Point { end.time } else { start.time };
        Match { parts: vec![Part { event, group, time: end.time }], start, end, since, partial }
    }

    /// The right side goes first, so that nothing follows itself.
    fn sequence(&mut self, left: Vec<Match>, right: &[Match], buffer: usize) -> Vec<Match> {
        let tree = self.tree;
        let (found, _) = self.pair(right, buffer, true, |held, arrived| tree.is_before(held, arrived));
        self.store(left, buffer);
        found
    }

    fn conjunction(&mut self, mut batch: Vec<Match>, own: usize, other: usize) -> Vec<Match> {
        let (found, has_paired) = self.pair(&batch, other, other < own, |_, _| true);
        if !matches!(self.tree.context, Context::Recent | Context::Unrestricted) {
            let mut has_paired = has_paired.into_iter();
            batch.retain(|_| has_paired.next() == Some(false));
        }
        self.store(batch, own);
        found
    }

    fn absence(&mut self, left: Vec<Match>, right: &[Match], buffer: usize) -> Vec<Match> {
        let (tree, position) = (self.tree, self.moment.position);
        let waiting = &mut self.buffers[buffer];
        for arrived in right {
            waiting.take_while(|held| tree.is_before(held, arrived));
        }
        let due = waiting.take_while(|held| self.moment.inputs.is_empty() && tree.deadline(held) <= position.time);
        self.store(left, buffer);
        due.into_iter().map(|held| Match { end: position.clone(), since: position.time, ..held }).collect()
    }

    /// Pairs a batch with what a buffer holds, and uses that up as the context says. Also tells which found a partner.
    /// Those in order are always the oldest, so it looks at little but what it pairs or drops.
    fn pair(
        &mut self,
        batch: &[Match],
        buffer: usize,
        held_is_left: bool,
        is_in_order: impl Fn(&Match, &Match) -> bool,
    ) -> (Vec<Match>, Vec<bool>) {
        let (tree, now) = (self.tree, self.moment.position.time);
        let is_fresh = |held: &Match| tree.is_fresh(held, now);
        let buffer = &mut self.buffers[buffer];
        buffer.take_while(|held| !is_fresh(held));
        let (mut found, mut has_paired) = (Vec::new(), Vec::new());
        for arrived in batch {
            buffer.take_while(|held| !is_fresh(held));
            let has_partner = buffer.iter().next().is_some_and(|oldest| is_in_order(oldest, arrived));
            has_paired.push(has_partner);
            if !has_partner {
                continue;
            }
            let mut emit = |held: &[&Match]| {
                let weight: usize = held.iter().chain([&arrived]).map(|it| weight_of(it)).sum();
                let fits = weight <= self.room;
                self.room = self.room.saturating_sub(weight);
                self.over_cap += i64::from(!fits);
                found.extend(fits.then(|| join(held, arrived, held_is_left)));
                fits
            };
            match tree.context {
                Context::Chronicle => drop(buffer.pop_oldest().map(|held| emit(&[&held]))),
                Context::Cumulative => {
                    let taken = buffer.take_while(|held| is_in_order(held, arrived));
                    emit(&taken.iter().filter(|held| is_fresh(held)).collect::<Vec<_>>());
                }
                Context::Recent | Context::Continuous | Context::Unrestricted => {
                    // Past the cap it stops, so that a step's time is bounded too.
                    let mut kept = Vec::new();
                    while buffer.iter().next().is_some_and(|held| is_in_order(held, arrived)) {
                        let Some(held) = buffer.pop_oldest().filter(is_fresh) else { continue };
                        let fits = emit(&[&held]);
                        kept.push(held);
                        if !fits {
                            break;
                        }
                    }
                    buffer.put_back(kept);
                }
            }
        }
        if tree.context == Context::Continuous {
            batch.iter().for_each(|arrived| drop(buffer.take_while(|held| is_in_order(held, arrived))));
        }
        (found, has_paired)
    }

    fn store(&mut self, batch: Vec<Match>, buffer: usize) {
        let mut batch = VecDeque::from(batch);
        if self.tree.context == Context::Recent && !batch.is_empty() {
            self.buffers[buffer] = Buffer::default();
            batch.drain(..batch.len() - 1);
        }
        batch.into_iter().for_each(|arrived| self.buffers[buffer].push(arrived));
    }
}

fn join(held: &[&Match], arrived: &Match, held_is_left: bool) -> Match {
    let sides = if held_is_left { [held, &[arrived]].concat() } else { [&[arrived], held].concat() };
    Match {
        start: held.iter().map(|it| &it.start).fold(&arrived.start, Ord::min).clone(),
        end: arrived.end.clone(),
        since: held.iter().map(|it| it.since).fold(arrived.since, Ord::min),
        parts: sides.iter().flat_map(|it| it.parts.iter().cloned()).collect(),
        partial: sides.iter().any(|it| it.partial),
    }
}
