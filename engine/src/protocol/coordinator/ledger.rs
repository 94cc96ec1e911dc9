//! The latest report of each site about one group, and their total.

use std::collections::BTreeMap;

use crate::protocol::plan::Plan;
use crate::store::spec::Measure;
use crate::store::summary::Summary;
use crate::store::vector::Part;

/// Reports by seat.
pub type Reports = BTreeMap<usize, Summary>;

#[derive(Clone, Debug)]
pub struct Ledger {
    /// A site that is not here has nothing.
    pub latest: Reports,
    pub total: Summary,
}

impl Ledger {
    pub fn new(plan: &Plan) -> Self {
        Self { latest: Reports::new(), total: plan.empty.clone() }
    }

    pub fn enter(&mut self, seat: usize, summary: Summary) {
        self.total.add(1.0, &summary);
        let replaced = if summary.is_blank() { self.latest.remove(&seat) } else { self.latest.insert(seat, summary) };
        replaced.inspect(|replaced| self.total.add(-1.0, replaced));
    }

    /// Valid only where every site's latest report is whole and current.
    pub fn merged_values(&self, plan: &Plan) -> Vec<f64> {
        if plan.vector.merges == 0 { Vec::new() } else { plan.merged_values(&self.latest.values().collect::<Vec<_>>()) }
    }

    /// For each part that merges, a seat that has the fleet's extreme, or -1. It is valid where `merged_values` is.
    pub fn holders(&self, plan: &Plan) -> Vec<i32> {
        let holder = |slot: usize| {
            let levels = self.latest.iter().filter_map(|(&seat, summary)| {
                Some((summary.merged.as_ref()?[slot].numbers.iter().copied().reduce(f64::max)?, seat as i32))
            });
            levels.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, seat)| seat)
        };
        let is_extreme = |part: &Part| matches!(part.spec.measure, Measure::Extreme { .. });
        let merging = plan.vector.parts.iter().filter_map(|part| Some((part, part.merge?)));
        merging.map(|(part, slot)| is_extreme(part).then(|| holder(slot)).flatten().unwrap_or(-1)).collect()
    }

    /// Sets and extremes have just been merged, so their movement starts again from nothing.
    pub fn clear_changes(&mut self) {
        self.latest.values_mut().chain([&mut self.total]).for_each(|summary| summary.changes.fill(0.0));
    }
}

/// A ledger's total with further reports laid over it, which leaves the ledger as it is.
pub struct Draft<'a> {
    ledger: &'a Ledger,
    overlay: BTreeMap<usize, &'a Summary>,
    pub total: Summary,
}

impl<'a> Draft<'a> {
    pub fn new(ledger: &'a Ledger) -> Self {
        Self { ledger, overlay: BTreeMap::new(), total: ledger.total.clone() }
    }

    pub fn enter(&mut self, seat: usize, summary: &'a Summary) {
        self.total.add(1.0, summary);
        let replaced = self.overlay.insert(seat, summary).or_else(|| self.ledger.latest.get(&seat));
        replaced.inspect(|replaced| self.total.add(-1.0, replaced));
    }
}
