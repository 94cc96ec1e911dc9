//! Where unreadable records go.

use std::sync::Mutex;

use rdkafka::message::{Header, Message, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use crate::{Cluster, Purpose, Result, Sender, Sparing, Stop, Topic};

/// One for each source topic, with a producer of its own, so that a flood of junk delays no report.
pub(super) struct Rejected {
    topic: String,
    sender: Sender,
    rejections: Mutex<Sparing>,
    failures: Mutex<Sparing>,
}

impl Rejected {
    pub fn new(cluster: &Cluster) -> Result<Rejected> {
        let (topic, sender) = (cluster.topic(Topic::Rejected), Sender::new(cluster, Purpose::Bulk)?);
        Ok(Rejected { topic, sender, rejections: Mutex::default(), failures: Mutex::default() })
    }

    /// The value is the record's own, the key is its position, and headers hold the rest.
    pub fn write(&self, record: &impl Message, reason: &str, detail: &str) {
        let (partition, offset) = (record.partition().to_string(), record.offset().to_string());
        let position = format!("{}/{partition}/{offset}", record.topic());
        let warning = format_args!("rejected the record at {position} ({reason}: {detail}); see `{}`", self.topic);
        self.rejections.lock().unwrap().warn(warning);

        let headers = [
            ("topic", Some(record.topic().as_bytes())),
            ("partition", Some(partition.as_bytes())),
            ("offset", Some(offset.as_bytes())),
            ("key", record.key()),
            ("reason", Some(reason.as_bytes())),
            ("detail", Some(detail.as_bytes())),
        ];
        let headers =
            headers.into_iter().fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value }));
        // Compaction would take a missing value for a deletion.
        let value = record.payload().unwrap_or_default();
        let copy = BaseRecord::to(&self.topic).key(position.as_bytes()).payload(value).headers(headers);
        self.report(self.sender.send_record(copy));
    }

    /// Fails only if nothing more can be written.
    pub fn check(&self) -> Result<()> {
        match self.sender.check() {
            Err(error) if self.sender.is_broken() => return Err(error),
            outcome => self.report(outcome),
        }
        Ok(())
    }

    /// Waits for the copies written so far. One that Kafka refuses is logged, and must not hold anything up.
    pub fn catch_up(&self, stop: &Stop) {
        self.report(self.sender.catch_up(stop));
    }

    fn report(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.failures.lock().unwrap().warn(error);
        }
    }
}
