//! A pattern's buffers for each group, with their timers and the cap on them all.

use std::collections::{BTreeMap, BTreeSet};

use isoline_language::Nanos;
use isoline_schemas::{Buffers, Match};

use super::buffer::Buffer;
use super::caps::PATTERN_EVENTS_MAX;
use super::keys::GroupName;
use super::tree::{Moment, Tree};

#[derive(Debug)]
pub struct Groups {
    tree: Tree,
    /// Only those that hold something.
    by_name: BTreeMap<GroupName, Group>,
    by_touch: BTreeSet<(Nanos, GroupName)>,
    by_timer: BTreeSet<(Nanos, GroupName)>,
    weight: usize,
    /// Whether each that has changed was stored before.
    changed: BTreeMap<GroupName, bool>,
}

#[derive(Debug)]
struct Group {
    touched: Nanos,
    buffers: Vec<Buffer>,
}

impl Group {
    fn weight(&self) -> usize {
        self.buffers.iter().map(Buffer::weight).sum()
    }
}

impl Groups {
    pub fn new(tree: Tree, stored: impl IntoIterator<Item = Buffers>) -> Groups {
        let (by_name, by_touch, by_timer, changed) = Default::default();
        let mut groups = Groups { tree, by_name, by_touch, by_timer, weight: 0, changed };
        for Buffers { group, touched, matches } in stored {
            groups.insert(group, Group { touched, buffers: matches.into_iter().map(Buffer::from_iter).collect() });
        }
        groups
    }

    /// Carries on under a tree that has the same buffers.
    pub fn replace_tree(&mut self, tree: Tree) {
        self.tree = tree;
        let timer = |(name, group): (&GroupName, &Group)| Some((self.tree.next_timer(&group.buffers)?, name.clone()));
        self.by_timer = self.by_name.iter().filter_map(timer).collect();
    }

    pub fn clear(&mut self) {
        while let Some(name) = self.by_name.keys().next().cloned() {
            self.take(&name);
        }
    }

    pub fn next_timer(&self) -> Option<&(Nanos, GroupName)> {
        self.by_timer.first()
    }

    pub fn timer_count(&self) -> usize {
        self.by_timer.iter().map(|(_, name)| self.tree.timer_count(&self.by_name[name].buffers)).sum()
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn step(&mut self, name: &GroupName, moment: &Moment<'_>, over_cap: &mut i64) -> Vec<Match> {
        let now = moment.position.time;
        let empty = (0..self.tree.buffers).map(|_| Buffer::default());
        let mut buffers = self.take(name).map_or_else(|| empty.collect(), |group| group.buffers);
        let found = self.tree.step(moment, &mut buffers, over_cap);
        self.insert(name.clone(), Group { touched: now, buffers });

        while let Some((touched, idlest)) = self.by_touch.first().cloned() {
            // A shortened `within` leaves timers overdue, and those still have to run.
            let has_expired = self.tree.within.is_some_and(|within| now.saturating_sub(touched) > within)
                && self.tree.next_timer(&self.by_name[&idlest].buffers).is_none();
            if !has_expired && self.weight <= PATTERN_EVENTS_MAX {
                break;
            }
            let lost = self.take(&idlest).filter(|_| !has_expired);
            *over_cap += lost.iter().flat_map(|group| &group.buffers).map(|it| it.iter().len() as i64).sum::<i64>();
        }
        found
    }

    /// What to store since the last call. `None` deletes.
    pub fn take_changes(&mut self) -> impl Iterator<Item = (GroupName, Option<Buffers>)> {
        std::mem::take(&mut self.changed).into_iter().filter_map(|(name, was_stored)| {
            let stored = self.by_name.get(&name).map(|group| Buffers {
                group: name.clone(),
                touched: group.touched,
                matches: group.buffers.iter().map(|buffer| buffer.iter().cloned().collect()).collect(),
            });
            (was_stored || stored.is_some()).then_some((name, stored))
        })
    }

    pub fn forget_changes(&mut self) {
        self.changed.clear();
    }

    fn insert(&mut self, name: GroupName, group: Group) {
        if group.weight() > 0 {
            self.weight += group.weight();
            self.by_touch.insert((group.touched, name.clone()));
            self.by_timer.extend(self.tree.next_timer(&group.buffers).map(|time| (time, name.clone())));
            self.by_name.insert(name, group);
        }
    }

    fn take(&mut self, name: &GroupName) -> Option<Group> {
        let group = self.by_name.remove(name);
        self.changed.entry(name.clone()).or_insert(group.is_some());
        let group = group?;
        self.weight -= group.weight();
        self.by_touch.remove(&(group.touched, name.clone()));
        if let Some(time) = self.tree.next_timer(&group.buffers) {
            self.by_timer.remove(&(time, name.clone()));
        }
        Some(group)
    }
}
