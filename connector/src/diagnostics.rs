//! What librdkafka tells a client beside its records: errors, log lines, and that something has arrived.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use tokio::sync::Notify;

/// Whether a consumer cannot get over this error by itself.
pub fn is_lasting(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::*;
    match error {
        KafkaError::MessageConsumption(code) => {
            !matches!(code, AllBrokersDown | BrokerTransportFailure | Resolve | OperationTimedOut | RequestTimedOut)
        }
        KafkaError::PartitionEOF(_) => false,
        _ => true,
    }
}

/// Keeps librdkafka's complaints out of the log, where every client would repeat them, and remembers the last one.
#[derive(Default)]
pub struct Diagnostics {
    last_reason: Mutex<Option<String>>,
    /// A failed login or handshake. The disconnections around it must not hide it.
    refusal: Mutex<Option<String>>,
    was_called: AtomicBool,
    pub(crate) arrivals: Arc<Notify>,
}

impl Diagnostics {
    /// Polls without waiting, and gives `None` only if the queue is empty. A plain poll also gives it after each log
    /// line or rebalance, and a queue that is left with something in it never tells of an arrival.
    pub fn poll<'a, C: ConsumerContext>(
        &self,
        consumer: &'a BaseConsumer<C>,
    ) -> Option<KafkaResult<BorrowedMessage<'a>>> {
        loop {
            // A request for a token is passed over without any callback.
            let outcome = consumer.poll(Duration::ZERO).or_else(|| consumer.poll(Duration::ZERO));
            if outcome.is_some() || !self.was_called.swap(false, Ordering::Relaxed) {
                return outcome;
            }
        }
    }

    /// Waits until there may be something to poll. Await it only after a poll has given `None`.
    pub async fn arrival(&self) {
        self.arrivals.notified().await;
    }

    pub(crate) fn note_callback(&self) {
        self.was_called.store(true, Ordering::Relaxed);
    }

    pub(crate) fn take_refusal(&self) -> Option<String> {
        self.refusal.lock().unwrap().take()
    }

    pub fn last_reason(&self) -> Option<String> {
        self.last_reason.lock().unwrap().clone()
    }
}

impl ClientContext for Diagnostics {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.note_callback();
        match level {
            // These come only when the user asks for them, with the `debug` property.
            RDKafkaLogLevel::Debug => tracing::info!("librdkafka {facility}: {message}"),
            _ => tracing::debug!("librdkafka {facility}: {message}"),
        }
    }

    fn stats_raw(&self, _: &[u8]) {
        self.note_callback();
    }

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, PartitionEOF};
        if let Some(advice) = advice_on_refusal(&error, reason) {
            *self.refusal.lock().unwrap() = Some(format!("{advice} ({})", without_connection_details(reason)));
        }
        if !matches!(error, KafkaError::Global(AllBrokersDown | PartitionEOF)) {
            *self.last_reason.lock().unwrap() = Some(without_connection_details(reason).into());
        }
    }
}

impl ConsumerContext for Diagnostics {}

/// Gives `None` for a connection that merely broke, even in the middle of a handshake.
fn advice_on_refusal(error: &KafkaError, reason: &str) -> Option<&'static str> {
    if reason.contains("certificate verify failed") {
        Some("the broker's certificate is not trusted, or is for another host; check `ssl.ca.location`")
    } else if reason.contains("SSL alert number") {
        Some("the broker refused the TLS handshake; check `ssl.certificate.location` and `ssl.key.location`")
    } else if *error == KafkaError::Global(RDKafkaErrorCode::Authentication)
        && !["Disconnected", "transport failure", "Timed out"].iter().any(|outage| reason.contains(outage))
    {
        Some("the broker refused the login; check `sasl.mechanism` and the credentials")
    } else {
        None
    }
}

/// Cuts `host:9092/bootstrap: Connect failed (after 0ms in state CONNECT)` down to `Connect failed`.
fn without_connection_details(reason: &str) -> &str {
    let reason = reason.split_once("/bootstrap: ").map_or(reason, |(_, rest)| rest);
    reason.split_once(" (after ").map_or(reason, |(cause, _)| cause)
}

#[cfg(test)]
mod tests {
    use rdkafka::consumer::Consumer;

    use super::*;
    use crate::Cluster;

    #[test]
    fn log_lines_do_not_pass_for_an_empty_queue() {
        let broker = rdkafka::mocking::MockCluster::new(1).unwrap();
        let cluster =
            Cluster::new(&broker.bootstrap_servers(), vec![("debug".into(), "conf".into())], "isoline").unwrap();
        // It logs a line for each property while it is being made.
        let consumer = cluster.consumer(&[]).unwrap();
        assert!(consumer.poll(Duration::ZERO).is_none());
        assert!(consumer.context().was_called.swap(false, Ordering::Relaxed));

        assert!(consumer.context().poll(&consumer).is_none());
        assert!(consumer.poll(Duration::ZERO).is_none());
        assert!(!consumer.context().was_called.load(Ordering::Relaxed), "a line was left in the queue");
    }
}
