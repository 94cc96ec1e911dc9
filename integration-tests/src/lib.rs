//! A harness that runs real isoline processes against Apache Kafka, started by `scripts/kafka`.
//!
//! It needs Java, Maven, Python and kcat. When a test fails, the log of each process is printed.
//!
//! This crate is internal to isoline, and its interface may change in any version.

#![doc(hidden)]

mod broker;
mod deployment;
mod http;
mod nodes;
mod other_avro;
mod process;
mod proxy;
mod registry;
mod system;
mod workload;

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

pub use broker::{Broker, free_port};
pub use deployment::{Container, deployment_tool};
pub use http::{HttpRequest, HttpServer, http_get};
pub use nodes::Nodes;
pub use other_avro::OtherAvro;
pub use process::{Process, isoline};
pub use proxy::{Proxy, Traffic};
pub use registry::RegistryStandIn;
pub use system::System;
pub use workload::Workload;

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(300);

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is inside the workspace")
}

/// Asks until there is an answer. An `Err` says how things stand, and is shown if they never get there.
#[track_caller]
pub fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match ask() {
            Ok(answer) => return answer,
            Err(state) => assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}: {state}"),
        }
        thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(50), Duration::from_secs(1)));
    }
}
