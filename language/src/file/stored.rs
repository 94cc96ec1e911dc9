//! Reads a definition back.

use std::sync::Arc;

use super::definition::{PATTERN_HEADER, strategy_line, without_strategy};
use crate::{Diagnostic, Diagnostics, Monitor, MonitorFile, Pattern, Start, Strategy};

impl Monitor {
    /// Reads [`Monitor::definition`] back. A definition has no `start`, so that is the default.
    pub fn from_definition(definition: &str) -> Result<Self, Diagnostics> {
        let MonitorFile { monitors, text, .. } = MonitorFile::parse(definition)?;
        the_only(monitors, "monitor", &text)
    }

    /// Leaves the definition as it is, since `start` only matters when a monitor is applied.
    pub fn with_start(self, start: Start) -> Self {
        Self { start, ..self }
    }

    pub fn with_strategy(self, strategy: Strategy) -> Self {
        let definition = format!("{}{}", without_strategy(&self.definition), strategy_line(strategy));
        Self { strategy, definition, ..self }
    }
}

impl Pattern {
    pub fn from_definition(definition: &str) -> Result<Self, Diagnostics> {
        let MonitorFile { patterns, text, .. } = MonitorFile::parse(definition)?;
        the_only(patterns, "pattern", &text)
    }

    /// Whether a stored definition is a pattern's, even one that this version cannot read.
    pub fn is_definition(definition: &str) -> bool {
        definition.starts_with(PATTERN_HEADER)
    }
}

fn the_only<T>(found: Vec<T>, kind: &str, text: &Arc<str>) -> Result<T, Diagnostics> {
    <[T; 1]>::try_from(found).map(|[only]| only).map_err(|found| {
        let message = format!("a definition holds one {kind}, but this has {}", found.len());
        Diagnostics::new(text, vec![Diagnostic::error(&(0..0), message)])
    })
}
