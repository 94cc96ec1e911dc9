//! The local constraint: how far a party may drift before it must speak.

use isoline_language::zone::{Centre, Goal, Shape, Zone};
use isoline_language::{Op, Rule, Strategy};
use isoline_schemas::GroupState;

use crate::protocol::plan::Plan;
use crate::store::summary::Summary;
use crate::verdict::Presence;

/// Shares are whole numbers that add up to this, so that every party computes the same ones.
pub const WHOLE_SHARE: i32 = 1 << 16;
/// Drifts are stretched a little, so that rounding cannot carry an exact count over its threshold unseen.
const STRETCH: f64 = 1.0 + 1e-9;

/// A zone around an estimate. A party with share `s` may hold a drift `d` while `estimate + d / s` is inside. The
/// fleet is then at a weighted average of points inside, where the verdict is that of the estimate.
#[derive(Clone, Debug)]
pub struct SafeZone {
    zone: Zone,
    origins: Vec<[f64; 2]>,
    centre: Vec<f64>,
    point: Vec<f64>,
    pub estimate: Summary,
    pub merged_values: Vec<f64>,
    /// What the group's presence must stay; `None` around a cold group, which is quiet whether present or not.
    pub presence: Option<Presence>,
}

impl SafeZone {
    /// `None` if every change has to be reported.
    pub fn around(
        plan: &Plan,
        estimate: Summary,
        merged_values: Vec<f64>,
        state: &GroupState,
        age: i64,
    ) -> Option<Self> {
        let (monitor, vector) = (&plan.monitor, &plan.vector);
        let shape = match monitor.strategy {
            _ if plan.must_stream => return None,
            Strategy::Stream => return None,
            Strategy::Ball => Shape::Ball,
            Strategy::Auto | Strategy::SafeZone => Shape::Convex,
        };
        let goal = match monitor.rule {
            Rule::Alert { when, resolve_when: Some(resolve_when), .. } if state.firing => {
                Goal::Resolution { when, resolve_when }
            }
            Rule::Alert { when, .. } => Goal::Verdict(when),
            Rule::Track { value, tolerance } => {
                Goal::Near { value, centre: state.tracked.unwrap_or(f64::NAN), tolerance }
            }
        };
        let seen = plan.observe(&estimate, &merged_values, age);
        let origins = vector.origins(&estimate);
        let mut centre = Vec::new();
        vector.project(&estimate, &origins, &mut centre);
        let leaves = vector.leaves(&monitor.formula, &origins, &merged_values, age);
        let around = Centre { formula: &monitor.formula, leaves: &leaves, point: &centre, values: &seen.values };
        let zone = Zone::around(around, goal, shape)?;
        Some(Self { zone, origins, centre, point: Vec::new(), estimate, merged_values, presence: Some(seen.presence) })
    }

    /// The zone of a group that nobody has spoken of. Only a monitor that is false of an empty group has one.
    pub fn cold(plan: &Plan, age: i64) -> Option<Self> {
        let Rule::Alert { when, .. } = plan.monitor.rule else { return None };
        // Sites derive this one unasked, so they would not learn that a function's bound had been found false.
        if plan.monitor.formula.ops.iter().any(|op| matches!(op, Op::Call(..))) {
            return None;
        }
        let (empty, merged_values) = (plan.empty.clone(), plan.merged_values(&[]));
        if !plan.is_grouped() || plan.observe(&empty, &merged_values, age).values[when] != 0.0 {
            return None;
        }
        Some(Self { presence: None, ..Self::around(plan, empty, merged_values, &GroupState::default(), age)? })
    }

    pub fn fingerprint(&self) -> i32 {
        self.zone.fingerprint()
    }

    /// Whether a party with `share` may be at `now` while the others take it to be at `known`.
    pub fn allows(&mut self, plan: &Plan, now: &Summary, known: &Summary, share: i32) -> bool {
        self.allows_drift(plan, &now.minus(known), share)
    }

    /// Whether the coordinator, with `share`, may hold the latest reports adding up to `total`.
    pub fn allows_total(&mut self, plan: &Plan, total: &Summary, share: i32) -> bool {
        let drift = total.minus(&self.estimate);
        self.presence.is_none_or(|presence| presence == plan.presence(total)) && self.allows_drift(plan, &drift, share)
    }

    fn allows_drift(&mut self, plan: &Plan, drift: &Summary, share: i32) -> bool {
        if drift.is_blank() {
            return true;
        }
        if share <= 0 {
            return false;
        }
        plan.vector.project(drift, &self.origins, &mut self.point);
        let scale = STRETCH * f64::from(WHOLE_SHARE) / f64::from(share);
        self.point.iter_mut().zip(&self.centre).for_each(|(drift, centre)| *drift = centre + scale * *drift);
        self.zone.contains(&self.point)
    }
}

/// Each site's share of a cold group.
pub fn cold_share(sites: usize) -> i32 {
    WHOLE_SHARE / 2 / sites.max(1) as i32
}
