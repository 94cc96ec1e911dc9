//! One group's running totals over its nodes.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry as Slot;

use foldhash::HashMap;
use ordered_float::OrderedFloat;

use super::log::Entry;
use super::spec::Measure;
use crate::exact::Accumulator;
use crate::time::Tick;

#[derive(Clone, Debug)]
pub struct Totals {
    pub sums: Box<[Accumulator]>,
    merged: Option<Box<Tallies>>,
}

#[derive(Clone, Debug, Default)]
struct Tallies {
    /// Readings by distinct value.
    values: HashMap<i64, f64>,
    /// Values that have come (1) or gone (-1) since the last entry.
    toggled: BTreeMap<i64, f64>,
    /// Nodes by their extreme.
    extremes: BTreeMap<OrderedFloat<f64>, f64>,
    buckets: BTreeMap<i64, Accumulator>,
}

impl Totals {
    pub fn new(measure: Measure) -> Self {
        Self { sums: vec![Accumulator::default(); measure.width()].into(), merged: None }
    }

    /// Leaves alone what merges.
    pub fn clear_sums(&mut self) {
        self.sums.iter_mut().for_each(Accumulator::clear);
    }

    pub fn count_value(&mut self, key: i64, readings: f64) {
        let tallies = self.merged.get_or_insert_default();
        let toggle = match tallies.values.entry(key) {
            Slot::Vacant(slot) => {
                slot.insert(readings);
                1.0
            }
            Slot::Occupied(mut slot) => {
                *slot.get_mut() += readings;
                if *slot.get() != 0.0 {
                    return;
                }
                slot.remove();
                -1.0
            }
        };
        tally(&mut tallies.toggled, key, toggle);
    }

    pub fn count_extreme(&mut self, value: f64, nodes: f64) {
        tally(&mut self.merged.get_or_insert_default().extremes, OrderedFloat(value), nodes);
    }

    pub fn weigh(&mut self, bucket: i64, weight: f64) {
        self.merged.get_or_insert_default().buckets.entry(bucket).or_default().add(weight);
    }

    pub fn distinct_values(&self) -> impl Iterator<Item = i64> {
        self.merged.iter().flat_map(|tallies| tallies.values.keys().copied())
    }

    pub fn take_entry(&mut self, measure: Measure, tick: Tick) -> Entry {
        let sums = self.sums.iter_mut().map(Accumulator::total).collect();
        let mut entry = Entry { tick, sums, level: None, keys: Box::default() };
        let Some(tallies) = &mut self.merged else { return entry };
        match measure {
            Measure::Distinct => {
                entry.level = (!tallies.values.is_empty()).then_some(tallies.values.len() as f64);
                entry.keys = std::mem::take(&mut tallies.toggled).into_iter().collect();
            }
            Measure::Extreme { .. } => entry.level = tallies.extremes.last_key_value().map(|(value, _)| value.0),
            _ => {
                let mut weights = Vec::with_capacity(tallies.buckets.len());
                tallies.buckets.retain(|&bucket, weight| {
                    let weight = weight.total();
                    weights.extend((!weight.is_zero()).then(|| (bucket, weight.to_f64())));
                    !weight.is_zero()
                });
                entry.keys = weights.into();
            }
        }
        entry
    }
}

/// Adds to a count, and drops the key when that makes it 0.
pub fn tally<K: Ord + Copy>(counts: &mut BTreeMap<K, f64>, key: K, amount: f64) {
    let count = counts.entry(key).or_default();
    *count += amount;
    if *count == 0.0 {
        counts.remove(&key);
    }
}
