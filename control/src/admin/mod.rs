//! What users do to a running system. Nothing here prints: each function returns plain values.

mod apply;
mod delete;
mod kept_records;
mod locations;
mod plan;
mod sample;
mod send;
mod spellings;
mod status;
mod statuses;
mod store;

pub use apply::{Applied, ApplyOptions, apply};
pub use delete::{Deleted, delete};
use isoline_connector::{Cluster, Definitions, Error, Stop};
use isoline_language::{Nanos, SECOND, format_duration};
pub use locations::{LocationRow, SILENCE_WORTH_TELLING_MS, is_spread, locations_of};
pub use plan::{Change, Outcome, first_definition, first_pattern_definition};
pub use sample::{FIELDS_SHOWN_MAX, Sample, fields_of};
pub use send::{Sent, send};
pub use status::{CoordinatorRow, MonitorRow, PatternRow, Report, SiteRow, status};
pub use statuses::latest_status;
pub use store::{Changes, monitors_in, require_monitor};
pub(crate) use {apply::decoder_of, delete::delete_if, statuses::Statuses, store::no_such};

pub type Result<T> = std::result::Result<T, AdminError>;

#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    /// The request is wrong in itself, or does not fit what is applied.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// A stored definition that matters is damaged, or from a newer version.
    #[error("{0}")]
    Unreadable(String),
    #[error("{0}; `apply` and the roles create it, so run one or check --prefix")]
    NotInstalled(Error),
    #[error("{outcome}: {cause}")]
    Write { outcome: &'static str, cause: Error },
    #[error(transparent)]
    Kafka(#[from] Error),
}

/// For an error about one of isoline's own topics.
fn not_installed(error: Error) -> AdminError {
    if matches!(error, Error::MissingTopic(_)) { AdminError::NotInstalled(error) } else { error.into() }
}

fn load_definitions(cluster: &Cluster) -> Result<Definitions> {
    Definitions::load(cluster, &Stop::default()).map_err(not_installed)
}

/// The applied patterns that name this monitor, pattern or outside event.
fn patterns_naming(stored: &Definitions, origin: &str) -> Vec<String> {
    stored.patterns().filter(|(_, it)| it.origins().contains(origin)).map(|(_, it)| it.name.clone()).collect()
}

/// RFC 3339, to the millisecond at most.
pub fn timestamp(time: Nanos) -> String {
    let time = jiff::Timestamp::from_millisecond(time.div_euclid(1_000_000));
    time.expect("every i64 of nanoseconds is in range").to_string()
}

/// Rounded up, and written as a monitor file would have it.
pub fn whole_seconds(millis: i64) -> String {
    format_duration((millis.saturating_add(999) / 1000).saturating_mul(SECOND))
}
