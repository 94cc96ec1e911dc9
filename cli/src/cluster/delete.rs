//! `isoline delete`

use std::io::{self, Write};

use isoline_connector::{Definitions, Stop};

use super::Connection;
use super::connection::not_yet_installed;
use super::store::{Changes, monitors_in, require_monitor};
use crate::terminal::{printable, warn};

const EXAMPLES: &str = "\
Example:
  isoline delete spread --brokers kafka:9092";

/// Remove a monitor from a running system, and resolve whatever it has firing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Delete {
    /// The monitor's name
    name: String,

    #[command(flatten)]
    connection: Connection,
}

impl Delete {
    pub fn run(self) -> anyhow::Result<()> {
        let cluster = self.connection.cluster()?;
        let stored = Definitions::load(&cluster, &Stop::default()).map_err(not_yet_installed)?;
        require_monitor(&stored, &self.name)?;
        if stored.unreadable().any(|name| name == self.name) {
            warn(format_args!("deleting `{}`, whose definition this isoline cannot read", self.name));
        }
        let remaining: Vec<_> = monitors_in(&stored).filter(|monitor| monitor.name != self.name).collect();
        let mut changes = Changes::default();
        changes.delete(&self.name);
        changes.drop_idle_retirements(&stored, &remaining);
        changes.commit(&cluster)?;
        Ok(writeln!(io::stdout(), "{}: deleted", printable(&self.name))?)
    }
}
