//! One test binary, so that tests which mostly wait can overlap.

mod failures;
mod live;
mod workloads;
