//! `isoline delete`

use std::io::{self, Write};

use isoline_control::admin;

use super::Connection;
use super::errors::refusal;
use crate::terminal::{printable, warn};

const EXAMPLES: &str = "\
Example:
  isoline delete spread --brokers kafka:9092";

/// Remove a monitor or a pattern from a running system, and resolve whatever it has firing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Delete {
    /// The name of the monitor or the pattern
    name: String,

    #[command(flatten)]
    connection: Connection,
}

impl Delete {
    pub fn run(self) -> anyhow::Result<()> {
        let cluster = self.connection.cluster()?;
        admin::delete(&cluster, &self.name).map_err(refusal)?.warnings.iter().for_each(warn);
        Ok(writeln!(io::stdout(), "{}: deleted", printable(&self.name))?)
    }
}
