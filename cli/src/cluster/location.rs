//! The options that put a worker at a location.

use std::path::PathBuf;

use isoline_connector::Cluster;
use isoline_worker::Worker;

use super::Connection;
use super::connection::{brokers_in, client_properties};
use crate::failure::Misuse;

#[derive(clap::Args)]
#[command(next_help_heading = "Location")]
pub struct LocationOptions {
    /// Read the monitors that list this name in `locations`, from a cluster other than the centre at --brokers
    #[arg(long, value_name = "NAME", env = "ISOLINE_LOCATION")]
    location: Option<String>,

    /// The location's own brokers, which keep its readings, checkpoints and rejected records
    #[arg(long, value_name = "HOST:PORT", env = "ISOLINE_SOURCE_BROKERS", hide_env_values = true)]
    #[arg(requires = "location")]
    source_brokers: Option<String>,

    /// Like -X, for the location's brokers, which get nothing from -X or -F; may be repeated
    #[arg(long, value_name = "KEY=VALUE", requires = "location")]
    source_property: Vec<String>,

    /// Like -F, for the location's brokers
    #[arg(long, value_name = "FILE", env = "ISOLINE_SOURCE_PROPERTIES_FILE", requires = "location")]
    source_properties_file: Option<PathBuf>,
}

impl LocationOptions {
    pub fn worker(&self, connection: &Connection, centre: Cluster) -> Result<Worker, Misuse> {
        let Some(name) = &self.location else { return Ok(Worker::new(centre)) };
        let file = self.source_properties_file.as_deref();
        let properties = client_properties(file, "--source-property", &self.source_property)?;
        let no_brokers = || Misuse::Call("name the location's own cluster with --source-brokers HOST:PORT".into());
        let brokers = self.source_brokers.clone().or_else(|| brokers_in(&properties)).ok_or_else(no_brokers)?;
        let source = connection.cluster_at(&brokers, properties);
        let source = source.map_err(|error| Misuse::Call(format!("for the source cluster, {error}")))?;
        Worker::at(name, source, centre).map_err(|error| Misuse::Call(error.to_string()))
    }
}
