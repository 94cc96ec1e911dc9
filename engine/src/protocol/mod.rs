//! Geometric monitoring: how sites and a coordinator find every verdict while sites are mostly silent.

pub mod broadcast;
pub mod coordinator;
mod guard;
pub mod plan;
pub mod recovery;
pub mod site;
