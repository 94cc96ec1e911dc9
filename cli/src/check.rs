//! `isoline check`

use std::io::{self, Write};
use std::path::PathBuf;

use crate::cluster::{Connection, check_cluster, decoder_for};
use crate::monitor_file::LoadedFile;
use crate::terminal::{counted, note, printable};

const EXAMPLES: &str = "\
Examples:
  isoline check monitors.toml
  isoline check monitors.toml --brokers kafka:9092";

/// Validate a monitor file, and explain how each monitor will be watched; with --brokers, also check the cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// The monitor file
    monitors: PathBuf,

    #[command(flatten)]
    connection: Connection,
}

impl Check {
    pub fn run(self) -> anyhow::Result<()> {
        let file = LoadedFile::load(&self.monitors)?;
        decoder_for(&file)?;
        let mut out = io::stdout().lock();
        for monitor in &file.monitors {
            writeln!(out, "{}", monitor.name)?;
            for line in monitor.explain().lines() {
                writeln!(out, "  {}", printable(line))?;
            }
            writeln!(out)?;
        }
        note(format_args!("{} is valid, with {}.", file.name(), counted(file.monitors.len() as u64, "monitor")));
        if self.connection.is_given() {
            check_cluster(&self.connection.cluster()?, &file)?;
        }
        Ok(())
    }
}
