//! How files are to be read.

use isoline_language::{Nanos, Source};

#[derive(Clone, Copy)]
pub(super) struct Settings<'a> {
    pub source: &'a Source,
    /// How many bytes of rows are sorted in memory.
    pub memory_bytes: usize,
    /// The clock by which rows are too far ahead, if any are to be rejected for that.
    pub now: Option<Nanos>,
}

/// What is made of each row: a reading for a backtest, or a record to send.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Output {
    Readings,
    Records,
}
