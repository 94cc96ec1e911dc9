//! The options that name a schema registry.

use std::env;
use std::path::PathBuf;

use isoline_connector::{Credentials, Registry, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Schema registry")]
pub struct RegistryOptions {
    /// The schema registry, for Avro in Confluent's framing
    #[arg(long, value_name = "URL", env = "ISOLINE_REGISTRY", hide_env_values = true)]
    registry: Option<String>,

    /// A file that holds USER:PASSWORD or a bearer token; ISOLINE_REGISTRY_CREDENTIALS may hold them instead
    #[arg(long, value_name = "FILE", env = "ISOLINE_REGISTRY_CREDENTIALS_FILE")]
    registry_credentials: Option<PathBuf>,

    /// The certificates to trust for the registry, in place of the system's
    #[arg(long, value_name = "FILE", env = "ISOLINE_REGISTRY_CA")]
    registry_ca: Option<PathBuf>,
}

impl RegistryOptions {
    pub fn registry(&self) -> Result<Option<Registry>> {
        let given = env::var("ISOLINE_REGISTRY_CREDENTIALS").ok().filter(|text| !text.is_empty());
        let credentials = self.registry_credentials.clone().map(Credentials::File).or(given.map(Credentials::Given));
        let url = self.registry.as_deref().filter(|url| !url.is_empty());
        url.map(|url| Registry::new(url, credentials, self.registry_ca.as_deref())).transpose()
    }
}
