//! What a site keeps of its readings: windows for each node, and a log of each group's totals.

pub mod exact;
pub mod resends;
pub mod sampler;
pub mod sketch;
pub mod steps;
pub mod window;
