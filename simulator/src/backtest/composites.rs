//! Where a backtest's patterns run.

use std::mem;

use isoline_engine::event;
use isoline_engine::keyspace::Share;
use isoline_engine::pattern::Patterns;
use isoline_engine::time::NEVER;
use isoline_language::Nanos;
use isoline_schemas::{PatternStatus, Tick};

use crate::script::Script;

pub enum Composites {
    None,
    NotBegun(Script),
    /// They hear the monitors' events as these come out, and store nothing.
    Beside(Script, Box<Patterns>),
    /// Under chaos they run in the coordinator, and the hub has the script.
    InCoordinator,
}
