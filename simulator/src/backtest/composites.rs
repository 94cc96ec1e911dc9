//! Where a backtest's patterns run.

use isoline_engine::pattern::Patterns;

use crate::script::Script;

pub enum Composites {
    None,
    NotBegun(Script),
    /// They hear the monitors' events as these come out, and store nothing.
    Beside(Script, Box<Patterns>),
    /// Under chaos they run in the coordinator, and the hub has the script.
    InCoordinator,
}
