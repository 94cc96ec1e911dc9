//! How a call of a function fails.

/// A call that gave no value.
pub(crate) struct Fault {
    /// It follows the function's name.
    pub what: String,
    /// What it took to break a budget. Any other failure has cost no more than a value would have.
    pub fuel_wasted: u64,
}
