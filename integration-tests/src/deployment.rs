//! For running what Compose and Helm describe as plain processes.

use std::collections::BTreeMap;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::checkout::checkout;
use crate::{Process, free_port, isoline};

/// `helm` or `docker-compose`, in the checkout.
pub fn deployment_tool(program: &str) -> Command {
    let mut command = Command::new(checkout().join("scripts/conda-tool"));
    command.arg(program).current_dir(checkout());
    command
}

/// A container's isoline, which listens on a free loopback port.
pub struct Container {
    pub process: Process,
    /// Where it was told to listen.
    pub declared_address: Option<String>,
    address: String,
}

impl Container {
    /// `relocate` turns the container's paths and other hosts' addresses into this machine's.
    pub fn start(
        arguments: &[String],
        mut variables: BTreeMap<String, String>,
        relocate: impl Fn(&str) -> String,
    ) -> Container {
        let address = format!("127.0.0.1:{}", free_port());
        let declared_address = variables.insert("ISOLINE_LISTEN".into(), address.clone());
        // On loopback it would not insist.
        assert!(declared_address.is_none() || variables.contains_key("ISOLINE_TOKEN"), "{arguments:?} has no token");
        let mut command = isoline();
        command.args(arguments.iter().map(|argument| relocate(argument))).env_clear();
        command.envs(variables.iter().map(|(name, value)| (name, relocate(value))));
        Container { process: Process::spawn(&mut command), declared_address, address }
    }

    /// The body of a 200, or else what happened. The token is sent as a browser sends it.
    pub fn get(&mut self, path: &str, token: Option<&str>) -> Result<String, String> {
        assert_eq!(self.process.exit_status(), None, "{}", self.process.stderr());
        let credentials = token.map(|token| format!("Basic {}", BASE64_STANDARD.encode(format!("me:{token}"))));
        let (status, body) = crate::http_get(&format!("http://{}{path}", self.address), credentials.as_deref())?;
        if status == 200 { Ok(body) } else { Err(format!("{status}: {body}")) }
    }
}
