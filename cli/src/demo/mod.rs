//! The whole system in one process.

mod fleet;
