//! Delimited text. Files share its cells and its numbers, and detect the layout that a record's source must give.

pub(crate) mod cells;
mod encoder;
pub(crate) mod numbers;
mod scanner;

pub(crate) use encoder::CsvEncoder;
pub(crate) use scanner::CsvScanner;
