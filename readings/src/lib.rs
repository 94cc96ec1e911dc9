//! Decodes records and files into readings.
