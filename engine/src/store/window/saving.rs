//! Windows to and from snapshots. Totals are not saved: being exact, they come out the same when added up again.

use isoline_schemas::{SavedDeletion, SavedEntry, SavedGroup, SavedLayer, SavedSeries};

use super::deletions::Deletion;
use super::node::Node;
use super::sliding::{Key, Sliding};
use super::{Feed, Window, format_1};
use crate::group::Id;
use crate::store::entry::Entry;
use crate::store::exact::Exact;
use crate::store::log::Log;
use crate::store::sketch::quantile::DROPPED_BITS_MAX;
use crate::store::spec::Measure;

impl Window {
    pub fn save(&mut self, layers: &mut Vec<SavedLayer>) {
        match &mut self.feed {
            Feed::Readings(sliding) => save_sliding(sliding, &self.log, layers),
            Feed::Nodes(_, inner) => {
                layers.push(save_log(&self.log));
                inner.iter_mut().for_each(|inner| inner.save(layers));
            }
        }
    }

    /// Fills a new window from a snapshot of `format`. `None` if the layers are not those of such a window.
    pub fn restore(&mut self, format: i32, layers: &mut impl Iterator<Item = SavedLayer>) -> Option<()> {
        let mut layer = layers.next()?;
        if format == 1 && self.spec.measure == Measure::Quantiles {
            let layout = if let Feed::Readings(sliding) = &self.feed { Some(sliding.shape.layout) } else { None };
            format_1::upgrade_quantile(&mut layer, layout)?;
        }
        match &mut self.feed {
            Feed::Readings(sliding) => restore_sliding(sliding, &mut self.log, layer, layers)?,
            Feed::Nodes(nested, inner) => {
                restore_log(&mut self.log, &layer)?;
                inner.iter_mut().try_for_each(|inner| inner.restore(format, layers))?;
                nested.recount(inner.iter().map(|window| &window.log), &mut self.log);
            }
        }
        self.log.reindex();
        Some(())
    }
}

fn save_sliding(sliding: &mut Sliding, log: &Log, layers: &mut Vec<SavedLayer>) {
    let layout = sliding.shape.layout;
    let save_node = |(key, node): &(Key, Node)| {
        let (group, node_id) = (key.group as i64, key.node as i64);
        node.save(layout).map(|series| SavedSeries { group, node: node_id, ..series }).collect::<Vec<_>>()
    };
    let series = sliding.nodes().flat_map(save_node).collect();
    let (lives, sightings) = sliding.lifetimes.as_ref().map(|lifetimes| lifetimes.save()).unwrap_or_default();
    let deletions = sliding.deletions.by_node.iter().flat_map(|(&node, deletions)| {
        deletions.iter().map(move |&Deletion { tick, cut }| SavedDeletion { node: node as i64, tick, cut })
    });
    layers.push(SavedLayer { series, deletions: deletions.collect(), lives, sightings, ..save_log(log) });
    if let Some((expiry, expiry_log)) = sliding.expiry.as_deref_mut() {
        save_sliding(expiry, expiry_log, layers);
    }
}

/// `later` are the layers after the window's own.
fn restore_sliding(
    sliding: &mut Sliding,
    log: &mut Log,
    layer: SavedLayer,
    later: &mut impl Iterator<Item = SavedLayer>,
) -> Option<()> {
    restore_log(log, &layer)?;
    sliding.restore(log, &layer.series)?;
    sliding.lifetimes.iter_mut().for_each(|lifetimes| lifetimes.restore(&layer.lives, &layer.sightings));
    for SavedDeletion { node, tick, cut } in layer.deletions {
        sliding.deletions.schedule(node as Id, Deletion { tick, cut });
    }
    if let Some((expiry, expiry_log)) = sliding.expiry.as_deref_mut() {
        restore_sliding(expiry, expiry_log, later.next()?, later)?;
    }
    Some(())
}

fn save_log(log: &Log) -> SavedLayer {
    let save_entry = |entry: &Entry| {
        let mut sums = Vec::new();
        entry.sums.iter().for_each(|sum| sum.write(&mut sums));
        let (keys, numbers) = entry.keys.iter().copied().unzip();
        SavedEntry { tick: entry.tick, sums, level: entry.level, keys, numbers }
    };
    let groups = log.groups.iter().map(|(&id, group)| SavedGroup {
        id: id as i64,
        name: group.name.to_string(),
        entries: group.entries.iter().map(save_entry).collect(),
        dropped_bits: group.totals.dropped_bits() as i32,
    });
    SavedLayer { closed: log.closed, floor: log.floor, groups: groups.collect(), ..SavedLayer::default() }
}

fn restore_log(log: &mut Log, layer: &SavedLayer) -> Option<()> {
    (log.closed, log.floor) = (layer.closed, layer.floor);
    let width = log.measure.width();
    for saved in &layer.groups {
        let group = log.admit(saved.id as Id, &saved.name);
        if saved.dropped_bits != 0 {
            let dropped_bits = u32::try_from(saved.dropped_bits).ok().filter(|&bits| bits <= DROPPED_BITS_MAX)?;
            group.totals.restart_buckets(dropped_bits);
        }
        for SavedEntry { tick, sums, level, keys, numbers } in &saved.entries {
            let sums = Exact::read_all(sums).filter(|sums| sums.len() == width)?.into();
            let keys = keys.iter().copied().zip(numbers.iter().copied()).collect();
            group.entries.push_back(Entry { tick: *tick, sums, level: *level, keys });
        }
    }
    Some(())
}
