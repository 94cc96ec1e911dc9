//! Kafka for every role: clients, topics, security and the schema registry.
//!
//! Everything runs on plain threads. A consumer unparks the thread that opened it when a record arrives, so a loop
//! drains what it has and then parks: it costs nothing while idle, and reacts at once.
//!
//! This crate is internal to isoline, and its interface may change in any version.

#![doc(hidden)]

mod cluster;
mod definitions;
mod error;
mod estimates;
mod events;
mod follower;
mod headers;
pub mod http;
mod membership;
mod probe;
mod registry;
mod rejection;
mod security;
mod sender;
pub mod server;
mod source;
mod state;
mod task;
pub mod telemetry;
mod topics;

use std::time::{SystemTime, UNIX_EPOCH};

use isoline_language::Nanos;

pub use cluster::{Cluster, Diagnostics, REQUEST_TIMEOUT, is_lasting};
pub use definitions::{Defined, DefinedPattern, Definitions, compile, compile_pattern, expiry_of};
pub use error::{Error, Result};
pub use estimates::{EstimatesFollower, send_broadcast};
pub use events::{EventFormat, EventWriter, read_event};
pub use follower::{Cursor, Follower, Origin};
pub use headers::header;
pub use isoline_language::MILLISECOND;
pub use membership::Membership;
pub use probe::{Probe, partition_list, position};
pub use rdkafka::message::{BorrowedMessage, Message, OwnedMessage};
pub use registry::{Credentials, Registry};
pub use rejection::RejectedRecord;
pub use security::{Properties, read_properties};
pub use sender::{Purpose, Sender};
pub use source::{fetch_schema, record_time, source_record};
pub use state::{claim_key, load_partition_state, load_state};
pub use task::{Mailbox, Sparing, Stop, Task, keep_trying, until_answered};
pub use topics::{Topic, TopicFault};

/// `HOST:PID`
pub fn process_name() -> String {
    format!("{}:{}", gethostname::gethostname().to_string_lossy(), std::process::id())
}

pub fn wall_clock() -> Nanos {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as Nanos)
}
