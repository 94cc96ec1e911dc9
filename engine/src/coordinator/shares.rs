//! How a zone is divided among the sites.

use super::ledger::Ledger;
use crate::guard::WHOLE_SHARE;
use crate::tune;

/// Remembers which sites have needed room lately.
#[derive(Clone, Debug, Default)]
pub struct Shares {
    /// By member; empty until the first division.
    pub current: Vec<i32>,
    /// By member: violations since the last division, and a running measure of movement.
    violations: Vec<f64>,
    movement: Vec<f64>,
}

impl Shares {
    pub fn note_violation(&mut self, member: usize) {
        if let Some(count) = self.violations.get_mut(member) {
            *count += 1.0;
        }
    }

    /// Divides the zone anew, and returns the coordinator's share.
    pub fn divide(&mut self, ledger: &Ledger, members: usize) -> i32 {
        self.violations.resize(members, 0.0);
        self.movement.resize(members, 0.0);
        // A site that moves twice as fast, or has half the share, reports about twice as often.
        for ((movement, violations), &share) in self.movement.iter_mut().zip(&mut self.violations).zip(&self.current) {
            *movement =
                tune("MEMORY", 0.8) * *movement + std::mem::take(violations) * f64::from(share).powf(tune("SP", 1.0));
        }
        let live: Vec<f64> =
            (0..members).map(|member| ledger.latest.get(&member).map_or(0.0, |s| s.sums[0].to_f64())).collect();
        let (by_size, by_movement) = (proportions(&live), proportions(&self.movement));
        let mix = tune("MIX", 0.0);
        let claims = by_size.iter().zip(by_movement).map(|(size, moved)| {
            ((1.0 - mix) * size + mix * moved + tune("FLOOR", 0.001) / members as f64).powf(tune("POW", 1.0))
        });
        let portion = tune("PORTION", 0.5) * f64::from(WHOLE_SHARE);
        self.current = proportions(&claims.collect::<Vec<_>>()).iter().map(|part| (part * portion) as i32).collect();
        WHOLE_SHARE - self.current.iter().sum::<i32>()
    }
}

fn proportions(amounts: &[f64]) -> Vec<f64> {
    let total: f64 = amounts.iter().sum();
    amounts.iter().map(|amount| if total.is_normal() { amount / total } else { 1.0 / amounts.len() as f64 }).collect()
}
