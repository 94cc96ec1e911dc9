//! A consumer group, used only to share out a topic's partitions.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use crate::{Client, Cluster, Diagnostics, Error, Result, is_lasting};

/// A newcomer is first given nothing, while the others let go of its share.
const HANDOVER_TIME: Duration = Duration::from_secs(3);

/// Holds partitions and fetches nothing: each is read from several offsets at once, by other consumers. It leaves
/// the group when it is dropped.
pub struct Membership {
    group: String,
    consumer: Client<BaseConsumer<Rebalancer>>,
}

impl Membership {
    pub fn join(cluster: &Cluster, group: &str, topic: &str) -> Result<Membership> {
        let mut settings = vec![
            ("group.id", group),
            ("enable.auto.commit", "false"),
            // Added partitions have no owner until the group's leader has seen them.
            ("topic.metadata.refresh.interval.ms", "3000"),
        ];
        let rebalancer = Rebalancer::default();
        if cluster.property("group.protocol") == Some("consumer") {
            // The newer protocol leaves the settings to the broker, and need not announce an empty share.
            rebalancer.state.lock().unwrap().admitted_at = Some(Instant::now());
        } else {
            settings.extend([
                ("group.protocol", "classic"),
                ("partition.assignment.strategy", "cooperative-sticky"),
                ("session.timeout.ms", "10000"),
                ("heartbeat.interval.ms", "1000"),
            ]);
        }
        let consumer = cluster.notifying_consumer(&settings, rebalancer.diagnostics.arrivals.clone(), rebalancer)?;
        consumer.subscribe(&[topic]).map_err(|error| Error::kafka(format!("join the group `{group}`"), error))?;
        Ok(Membership { group: group.into(), consumer })
    }

    /// Serves the group, and returns the partitions that are being taken away. The group hands them on only after the
    /// next call, so that their owner can wind them up first.
    pub fn poll_revoked(&self) -> Result<BTreeSet<i32>> {
        self.let_go();
        while let Some(outcome) = self.consumer.context().diagnostics.poll(&self.consumer) {
            if let Some(error) = outcome.err().filter(is_lasting) {
                return Err(Error::kafka(format!("take part in the group `{}`", self.group), error));
            }
        }
        Ok(mem::take(&mut self.consumer.context().state.lock().unwrap().revoked))
    }

    /// Waits until the group may have changed.
    pub async fn change(&self) {
        self.consumer.context().diagnostics.arrival().await;
    }

    pub fn held(&self) -> BTreeSet<i32> {
        self.consumer.context().state.lock().unwrap().held.clone()
    }

    /// Whether the group has given this member its share, which may be nothing.
    pub fn has_share(&self) -> bool {
        let state = self.consumer.context().state.lock().unwrap();
        !state.held.is_empty() || state.admitted_at.is_some_and(|moment| moment.elapsed() > HANDOVER_TIME)
    }

    /// The group takes offsets only from a member.
    pub fn client(&self) -> &BaseConsumer<impl ConsumerContext + use<>> {
        &self.consumer
    }

    fn let_go(&self) {
        if mem::take(&mut self.consumer.context().state.lock().unwrap().owes_answer) {
            answer(&self.consumer, false);
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.consumer.context().state.lock().unwrap().is_leaving = true;
        self.let_go();
    }
}

#[derive(Default)]
struct Rebalancer {
    diagnostics: Diagnostics,
    state: Mutex<GroupState>,
}

#[derive(Default)]
struct GroupState {
    held: BTreeSet<i32>,
    revoked: BTreeSet<i32>,
    admitted_at: Option<Instant>,
    owes_answer: bool,
    is_leaving: bool,
}

impl ClientContext for Rebalancer {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.diagnostics.log(level, facility, message);
    }

    fn stats_raw(&self, statistics: &[u8]) {
        self.diagnostics.stats_raw(statistics);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.diagnostics.error(error, reason);
    }
}

impl ConsumerContext for Rebalancer {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, change: RDKafkaRespErr, list: &mut TopicPartitionList) {
        self.diagnostics.note_callback();
        let is_assignment = change == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        let mut state = self.state.lock().unwrap();
        state.admitted_at.get_or_insert_with(Instant::now);
        for partition in list.elements().iter().map(|element| element.partition()) {
            if is_assignment {
                state.held.insert(partition);
            } else {
                state.held.remove(&partition);
                state.revoked.insert(partition);
            }
        }
        if is_assignment || state.is_leaving {
            answer(consumer, is_assignment);
        } else {
            state.owes_answer = true;
            // Whoever is polling must come round again without waiting.
            self.diagnostics.arrivals.notify_one();
        }
    }
}

/// The group goes on only once it has an answer. An empty one starts no fetcher.
fn answer(consumer: &BaseConsumer<Rebalancer>, is_assignment: bool) {
    let nothing = TopicPartitionList::new();
    let answered = match (consumer.rebalance_protocol(), is_assignment) {
        (RebalanceProtocol::Cooperative, true) => consumer.incremental_assign(&nothing),
        (RebalanceProtocol::Cooperative, false) => consumer.incremental_unassign(&nothing),
        (_, true) => consumer.assign(&nothing),
        (_, false) => consumer.unassign(),
    };
    if let Err(error) = answered {
        tracing::warn!("cannot follow a rebalance: {error}");
    }
}
