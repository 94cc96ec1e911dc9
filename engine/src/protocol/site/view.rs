//! What a site knows of one monitor, for checking its groups.

use isoline_schemas::Tick;

use crate::protocol::plan::Plan;
use crate::store::logs::Logs;

pub struct View<'a> {
    pub plan: &'a Plan,
    pub logs: Logs<'a>,
    pub settled: Tick,
    /// The ticks since history began, which decides the parts that `logs` shows.
    pub age: i64,
}
