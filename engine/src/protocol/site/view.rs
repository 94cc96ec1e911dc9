//! What a site knows of one monitor, for checking its groups.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use isoline_language::{Monitor, Nanos};
use isoline_schemas::{
    Definition, Directive, Doubt, Instruction, Member, MonitorUpdate, Progress, Report, Round, Signal, Tick,
};

use crate::group::Id;
use crate::protocol::plan::Plan;
use crate::store::logs::Logs;
use crate::store::window::Window;
use crate::store::window::lifetimes::SILENCE_MIN;
use crate::time::BEGINNING;

pub struct View<'a> {
    pub plan: &'a Plan,
    pub logs: Logs<'a>,
    pub settled: Tick,
    /// The ticks since history began, which decides the parts that `logs` shows.
    pub age: i64,
}
