//! The options that name a cluster.

use std::io::{self, IsTerminal};

use isoline_connector::{Cluster, Error};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use super::registry::RegistryOptions;
use crate::failure::Misuse;

#[derive(clap::Args)]
#[command(next_help_heading = "Kafka")]
pub struct Connection {
    /// The brokers to start from, separated by commas
    #[arg(long, short, value_name = "HOST:PORT", env = "ISOLINE_BROKERS")]
    brokers: Option<String>,

    /// A librdkafka client property, as in kcat; may be repeated
    #[arg(short = 'X', value_name = "KEY=VALUE")]
    properties: Vec<String>,

    /// The start of the names of isoline's own topics and groups
    #[arg(long, default_value = "isoline")]
    prefix: String,

    #[command(flatten)]
    registry: RegistryOptions,
}

impl Connection {
    pub fn is_given(&self) -> bool {
        self.brokers.is_some()
    }

    /// Checks the options and starts the log. It does not connect.
    pub fn cluster(&self) -> Result<Cluster, Misuse> {
        let no_brokers = || Misuse::Call("name Kafka with --brokers HOST:PORT, or set ISOLINE_BROKERS".into());
        let brokers = self.brokers.as_deref().ok_or_else(no_brokers)?;
        // clap would quote a malformed one, and it may be a password.
        let properties = self.properties.iter().map(|property| match property.split_once('=') {
            Some((key, value)) => Ok((key.trim().to_owned(), value.to_owned())),
            None => Err(Misuse::Call("-X takes KEY=VALUE, as in -X client.rack=west".into())),
        });
        let cluster = Cluster::new(brokers, properties.collect::<Result<_, _>>()?, &self.prefix);
        start_logging(LevelFilter::INFO);
        let cluster = cluster.and_then(|cluster| Ok(cluster.with_registry(self.registry.registry()?)));
        cluster.map_err(|error| Misuse::Call(error.to_string()))
    }
}

/// Explains the absence of one of isoline's own topics.
pub fn not_yet_installed(error: Error) -> anyhow::Error {
    match error {
        Error::MissingTopic(_) => {
            anyhow::anyhow!("{error}; `apply` and the roles create it, so run one or check --prefix")
        }
        _ => error.into(),
    }
}

/// Logs to standard error, at `level` unless `ISOLINE_LOG` says otherwise.
pub fn start_logging(level: LevelFilter) {
    let filter = EnvFilter::builder().with_default_directive(level.into()).with_env_var("ISOLINE_LOG").from_env_lossy();
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).log_internal_errors(false);
    log.with_writer(io::stderr).with_ansi(io::stderr().is_terminal()).init();
}
