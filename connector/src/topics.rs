//! isoline's own topics, and their creation.

use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;

use crate::cluster::{Diagnostics, RECORD_BYTES_MAX};
use crate::probe::patiently;
use crate::{Cluster, Error, Probe, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Definitions, by name.
    Monitors,
    /// Reports and heartbeats, from workers to the coordinator.
    Violations,
    /// Directives and progress, from the coordinator to every worker.
    Estimates,
    /// Workers' claims on sites.
    Checkpoints,
    /// What a coordinator needs in order to take over.
    State,
    /// What the coordinator says about itself.
    Status,
    Events,
    /// Records that could not be read, by position.
    Rejected,
}

const TEN_MINUTES: &str = "600000";
const HOUR: &str = "3600000";
const WEEK: &str = "604800000";

impl Topic {
    pub const ALL: [Topic; 8] = [
        Topic::Monitors,
        Topic::Violations,
        Topic::Estimates,
        Topic::Checkpoints,
        Topic::State,
        Topic::Status,
        Topic::Events,
        Topic::Rejected,
    ];

    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Topic::Monitors => "monitors",
            Topic::Violations => "violations",
            Topic::Estimates => "estimates",
            Topic::Checkpoints => "checkpoints",
            Topic::State => "state",
            Topic::Status => "status",
            Topic::Events => "events",
            Topic::Rejected => "rejected",
        }
    }

    fn settings(self) -> &'static [(&'static str, &'static str)] {
        match self {
            // The newest segment is never compacted and is read at every start, so it must not grow old.
            Topic::Monitors | Topic::Checkpoints | Topic::State => {
                &[("cleanup.policy", "compact"), ("segment.ms", TEN_MINUTES), ("min.cleanable.dirty.ratio", "0.1")]
            }
            Topic::Violations | Topic::Estimates | Topic::Status => {
                &[("cleanup.policy", "delete"), ("segment.ms", TEN_MINUTES), ("retention.ms", HOUR)]
            }
            Topic::Events => &[("cleanup.policy", "delete")],
            // A record that is reread is rejected again, and compaction removes the copy.
            Topic::Rejected => &[("cleanup.policy", "compact,delete"), ("segment.ms", HOUR), ("retention.ms", WEEK)],
        }
    }
}

impl Cluster {
    /// Creates those of isoline's topics that are missing, with one partition and the cluster's default replication.
    pub fn create_topics(&self) -> Result<()> {
        let probe = Probe::new(self)?;
        let mut missing = Vec::new();
        for topic in Topic::ALL {
            match probe.partitions(&self.topic(topic)) {
                Ok(_) => {}
                Err(Error::MissingTopic(name)) => missing.push((topic, name)),
                Err(error) => return Err(error),
            }
        }
        if missing.is_empty() {
            return Ok(());
        }

        let record_bytes_max = RECORD_BYTES_MAX.to_string();
        let requests: Vec<NewTopic> = (missing.iter())
            .map(|(topic, name)| {
                let request = NewTopic::new(name, 1, TopicReplication::Fixed(-1));
                let request = request.set("max.message.bytes", &record_bytes_max);
                topic.settings().iter().fold(request, |request, (key, value)| request.set(key, value))
            })
            .collect();
        let failed = |error| Error::kafka("create isoline's topics", error);
        let admin: AdminClient<_> = self.config(&[]).create_with_context(Diagnostics::default()).map_err(failed)?;
        let timeout = Some(Duration::from_secs(20));
        let options = AdminOptions::new().request_timeout(timeout).operation_timeout(timeout);
        for outcome in futures_executor::block_on(admin.create_topics(&requests, &options)).map_err(failed)? {
            match outcome {
                Ok(name) => tracing::debug!("created the topic `{name}`"),
                Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((name, code)) => return Err(Error::failed(format!("create the topic `{name}`"), code)),
            }
        }
        // Brokers learn of a new topic a moment after the controller has answered.
        missing.iter().try_for_each(|(_, name)| patiently(|| probe.partitions(name)).map(drop))
    }
}
