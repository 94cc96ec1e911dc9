//! Windows reduce a site's readings to totals by group and tick. A tick costs what changed at it.

mod buckets;
mod deletions;
mod format_1;
pub mod lifetimes;
mod nested;
mod node;
mod rescale;
mod saving;
mod series;
mod sliding;

use foldhash::HashSet;
use isoline_language::{Fields, Input, Nanos, Reading};
use isoline_schemas::Tick;

use self::deletions::Deletion;
use self::nested::Nested;
pub use self::nested::node_sample;
pub use self::sliding::GROUPS_MAX;
use self::sliding::Sliding;
use crate::group::Id;
use crate::store::log::Log;
use crate::store::sampler::Omission;
use crate::store::spec::Spec;

#[derive(Clone, Debug)]
pub struct Window {
    pub spec: Spec,
    pub log: Log,
    feed: Feed,
}

#[derive(Clone, Debug)]
enum Feed {
    Readings(Box<Sliding>),
    /// The inner windows have a group for each node.
    Nodes(Box<Nested>, Vec<Window>),
}

impl Window {
    pub fn new(spec: Spec, fields: &mut Fields) -> Self {
        let feed = match &spec.input {
            Input::Readings(input) => Feed::Readings(Sliding::new(&spec, input, fields).into()),
            Input::Nodes(input) => {
                let nested = Nested::new(&spec, input);
                let inner = nested.vector.parts.iter().map(|part| Window::new(part.spec.clone(), fields)).collect();
                Feed::Nodes(nested.into(), inner)
            }
        };
        Self { log: Log::new(spec.measure), spec, feed }
    }

    /// Prepares for readings that are decoded with other fields.
    pub fn rebind(&mut self, fields: &mut Fields) {
        match (&mut self.feed, &self.spec.input) {
            (Feed::Readings(sliding), Input::Readings(input)) => {
                sliding.rebind(Sliding::new(&self.spec, input, fields))
            }
            (Feed::Nodes(_, inner), _) => inner.iter_mut().for_each(|inner| inner.rebind(fields)),
            (Feed::Readings(_), Input::Nodes(_)) => unreachable!("a feed follows its spec"),
        }
    }

    /// Whether two windows of one spec agree on their nodes, as they do unless one has had a node retired or was
    /// filled from a topic that had already dropped some readings.
    pub fn holds_same_nodes(&mut self, other: &mut Self) -> bool {
        match (&mut self.feed, &mut other.feed) {
            (Feed::Readings(own), Feed::Readings(other)) => own.holds_same_nodes(other),
            (Feed::Nodes(_, own), Feed::Nodes(_, other)) => {
                own.iter_mut().zip(other).all(|(a, b)| a.holds_same_nodes(b))
            }
            _ => false,
        }
    }

    /// Returns the gravest way in which any of them left the reading out.
    pub fn insert_in_all<'a>(windows: impl IntoIterator<Item = &'a mut Self>, node: Id, reading: &Reading) -> Omission {
        let insert = |window: &mut Self| match &mut window.feed {
            Feed::Readings(sliding) => sliding.insert(&mut window.log, node, reading),
            Feed::Nodes(_, inner) => Self::insert_in_all(inner, node, reading),
        };
        windows.into_iter().map(insert).max().unwrap_or(Omission::None)
    }

    /// The nodes that hold readings.
    pub fn nodes(&self) -> HashSet<Id> {
        match &self.feed {
            Feed::Readings(sliding) => sliding.node_ids().collect(),
            Feed::Nodes(_, inner) => inner.iter().flat_map(Self::nodes).collect(),
        }
    }

    /// Drops the node's readings up to `time`, from the first open tick at or after it.
    pub fn delete(&mut self, node: Id, time: Nanos) {
        let tick = Tick::at_or_after(time, self.spec.scope.every).max(self.log.closed + 1);
        match &mut self.feed {
            Feed::Readings(sliding) => sliding.delete(node, Deletion { tick, cut: time }),
            Feed::Nodes(_, inner) => inner.iter_mut().for_each(|inner| inner.delete(node, time)),
        }
    }

    pub fn close_through(&mut self, tick: Tick) {
        if tick <= self.log.closed {
            return;
        }
        match &mut self.feed {
            Feed::Readings(sliding) => sliding.close_through(&mut self.log, tick),
            Feed::Nodes(nested, inner) => {
                inner.iter_mut().for_each(|window| window.close_through(tick));
                nested.close_through(inner.iter().map(|window| &window.log), &mut self.log, tick);
                for (window, part) in inner.iter_mut().zip(&nested.vector.parts) {
                    window.log.raise_floor(self.log.closed - part.lag);
                }
            }
        }
    }
}
