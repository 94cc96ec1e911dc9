//! The log, on standard error.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

/// These would log URLs, which may hold credentials. The exporters would also log each failure.
/// A directive matches every target that starts with it.
///
/// apache-avro would give advice on schemas that are not the operator's to change.
const SILENCED: [&str; 4] = ["reqwest=off", "hyper=off", "opentelemetry=off", "apache_avro=off"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    /// Logs at `level`, unless `ISOLINE_LOG` says otherwise.
    pub fn start(self, level: LevelFilter) {
        let filter = EnvFilter::builder().with_default_directive(level.into()).with_env_var("ISOLINE_LOG");
        let silenced = SILENCED.map(|directive| directive.parse().expect("it is a directive"));
        let filter = silenced.into_iter().fold(filter.from_env_lossy(), EnvFilter::add_directive);
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).log_internal_errors(false);
        let log = log.with_writer(io::stderr);
        match self {
            LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).init(),
            LogFormat::Json => log.json().flatten_event(true).init(),
        }
    }
}

pub fn start_logging(level: LevelFilter) {
    LogFormat::Text.start(level);
}
