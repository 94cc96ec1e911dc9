//! The latest report of each site about one group, and their total.

use std::collections::BTreeMap;

use crate::plan::{Plan, Summary};

/// Reports by member.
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

    pub fn enter(&mut self, member: usize, summary: Summary) {
        self.total.add(1.0, &summary);
        let replaced =
            if summary.is_blank() { self.latest.remove(&member) } else { self.latest.insert(member, summary) };
        replaced.inspect(|replaced| self.total.add(-1.0, replaced));
    }

    /// Valid only where every site's latest report is whole and current.
    pub fn merged_values(&self, plan: &Plan) -> Vec<f64> {
        if plan.vector.merges == 0 { Vec::new() } else { plan.merged_values(&self.latest.values().collect::<Vec<_>>()) }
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

    pub fn enter(&mut self, member: usize, summary: &'a Summary) {
        self.total.add(1.0, summary);
        let replaced = self.overlay.insert(member, summary).or_else(|| self.ledger.latest.get(&member));
        replaced.inspect(|replaced| self.total.add(-1.0, replaced));
    }
}
