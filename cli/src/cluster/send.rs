//! `isoline send`

use std::io::{self, Write};

use isoline_control::admin;

use super::Connection;
use super::errors::refusal;
use crate::terminal::warn;

const EXAMPLES: &str = "\
Examples:
  isoline send deploy --brokers kafka:9092
  isoline send door-open --group hall-2 --time 2026-01-05T08:00:00Z --brokers kafka:9092";

/// Send an outside event to the patterns
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct SendCommand {
    /// The event's name, as patterns give it
    event: String,

    /// When it happened, in ISO 8601 or as an epoch number [default: now]
    #[arg(long)]
    time: Option<String>,

    /// Its group, for patterns with `per_group`
    #[arg(long)]
    group: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

impl SendCommand {
    pub fn run(self) -> anyhow::Result<()> {
        let cluster = self.connection.cluster()?;
        let json = serde_json::json!({ "event": self.event, "time": self.time, "group": self.group });
        let sent = admin::send(&cluster, json.to_string().as_bytes()).map_err(refusal)?;
        sent.warnings.iter().for_each(warn);
        Ok(writeln!(io::stdout(), "{}: sent, at {}", sent.event, sent.time)?)
    }
}
