//! Windows to and from snapshots. Totals are not saved: being exact, they come out the same when added up again.

use isoline_schemas::{SavedDeletion, SavedEntry, SavedGroup, SavedLayer, SavedSeries};

use super::log::{Entry, Log};
use super::series::Series;
use super::sliding::{Deletion, Key, Sliding};
use super::{Feed, Window};
use crate::exact::Exact;
use crate::group::Id;

impl Window {
    pub fn save(&mut self, layers: &mut Vec<SavedLayer>) {
        match &mut self.feed {
            Feed::Readings(sliding) => save_sliding(sliding, &self.log, layers),
            Feed::Nodes(nested) => {
                layers.push(save_log(&self.log));
                nested.inner.iter_mut().for_each(|inner| inner.save(layers));
            }
        }
    }

    /// Fills a new window. `None` if the layers are not those of such a window.
    pub fn restore(&mut self, layers: &mut impl Iterator<Item = SavedLayer>) -> Option<()> {
        match &mut self.feed {
            Feed::Readings(sliding) => restore_sliding(sliding, &mut self.log, layers)?,
            Feed::Nodes(nested) => {
                restore_log(&mut self.log, &layers.next()?)?;
                nested.inner.iter_mut().try_for_each(|inner| inner.restore(layers))?;
                nested.recount(&mut self.log);
            }
        }
        self.log.reindex();
        Some(())
    }
}

fn save_sliding(sliding: &mut Sliding, log: &Log, layers: &mut Vec<SavedLayer>) {
    let layout = sliding.shape.layout;
    let save_series = |(key, series): &(Key, Series)| SavedSeries {
        group: key.group as i64,
        node: key.node as i64,
        ..series.save(layout)
    };
    let series = sliding.series().map(save_series).collect();
    let deletions = sliding.deletions.iter().flat_map(|(&node, deletions)| {
        deletions.iter().map(move |&Deletion { tick, cut }| SavedDeletion { node: node as i64, tick, cut })
    });
    layers.push(SavedLayer { series, deletions: deletions.collect(), ..save_log(log) });
    if let Some((expiry, expiry_log)) = sliding.expiry.as_deref_mut() {
        save_sliding(expiry, expiry_log, layers);
    }
}

fn restore_sliding(sliding: &mut Sliding, log: &mut Log, layers: &mut impl Iterator<Item = SavedLayer>) -> Option<()> {
    let layer = layers.next()?;
    restore_log(log, &layer)?;
    for saved in layer.series {
        sliding.adopt(log, &saved)?;
    }
    for SavedDeletion { node, tick, cut } in layer.deletions {
        sliding.schedule_deletion(node as Id, Deletion { tick, cut });
    }
    if let Some((expiry, expiry_log)) = sliding.expiry.as_deref_mut() {
        restore_sliding(expiry, expiry_log, layers)?;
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
    });
    SavedLayer { closed: log.closed, floor: log.floor, groups: groups.collect(), ..SavedLayer::default() }
}

fn restore_log(log: &mut Log, layer: &SavedLayer) -> Option<()> {
    (log.closed, log.floor) = (layer.closed, layer.floor);
    let width = log.measure.width();
    for saved in &layer.groups {
        let group = log.admit(saved.id as Id, &saved.name);
        for SavedEntry { tick, sums, level, keys, numbers } in &saved.entries {
            let sums = Exact::read_all(sums).filter(|sums| sums.len() == width)?.into();
            let keys = keys.iter().copied().zip(numbers.iter().copied()).collect();
            group.entries.push_back(Entry { tick: *tick, sums, level: *level, keys });
        }
    }
    Some(())
}
