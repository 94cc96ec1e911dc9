//! The options of a role's HTTP server.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{env, fs};

use isoline_service::server::Listener;

use super::errors::explain;
use crate::failure::Misuse;

#[derive(clap::Args)]
#[command(next_help_heading = "HTTP")]
pub struct Listen {
    /// The IP address and port to serve on; any but loopback needs a token [default: 127.0.0.1 and port 7420, or
    /// 7421 for a worker and 7422 for a sink, or a free port if that is taken]
    #[arg(long, value_name = "ADDRESS", env = "ISOLINE_LISTEN", value_parser = address)]
    listen: Option<SocketAddr>,

    /// A file with the token that every route but /healthz and /readyz then needs; or set ISOLINE_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Answer only requests addressed to localhost, even if they have the token: for a container whose port is
    /// published on loopback
    #[arg(long)]
    localhost_only: bool,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse().map_err(|_| "give an IP address and a port, as in 127.0.0.1:7420 or [::1]:7420")
}

impl Listen {
    pub fn bind(&self, usual_port: u16) -> anyhow::Result<Listener> {
        let listener =
            Listener::bind(self.listen, usual_port, self.token()?.as_deref()).map_err(|error| explain(error.into()))?;
        Ok(if self.localhost_only { listener.for_localhost_only() } else { listener })
    }

    fn token(&self) -> Result<Option<String>, Misuse> {
        let Some(path) = &self.token_file else {
            return Ok(env::var_os("ISOLINE_TOKEN").map(|token| token.to_string_lossy().into()));
        };
        let unusable = |why: String| Misuse::Call(format!("cannot take the token from {}: {why}", path.display()));
        let token = fs::read_to_string(path).map_err(|error| unusable(error.to_string()))?;
        if token.trim().is_empty() { Err(unusable("it is empty".into())) } else { Ok(Some(token)) }
    }
}
