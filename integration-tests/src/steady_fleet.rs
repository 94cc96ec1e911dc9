//! A fleet in which every group is firing far from its threshold, so that any message is the cost of a restart.

use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::{Broker, System};

const SITES: usize = 4;

#[derive(Clone, Copy)]
pub enum Grouping {
    /// Each group has a node at every site.
    AcrossSites,
    /// Each group is one node.
    ByNode,
}

/// It has a topic of four partitions and one monitor, both called `name`.
pub struct SteadyFleet {
    pub name: String,
    pub groups: usize,
    grouping: Grouping,
    producer: BaseProducer,
}

impl SteadyFleet {
    pub fn new(broker: &Broker, name: &str, groups: usize, grouping: Grouping) -> SteadyFleet {
        broker.create_topic(name, SITES as i32);
        SteadyFleet { name: name.into(), groups, grouping, producer: broker.producer() }
    }

    /// The keys are lines of TOML. Those of the monitor must give it a window.
    pub fn watch(&self, system: &System, source_keys: &str, monitor_keys: &str) {
        let (name, file) = (&self.name, NamedTempFile::new().unwrap());
        let group_by = match self.grouping {
            Grouping::AcrossSites => "rack",
            Grouping::ByNode => "$node",
        };
        let source = format!("[source]\ntopic = '{name}'\n{source_keys}");
        let monitor = format!("[[monitor]]\nname = '{name}'\nwhen = 'mean(v) > 10'\ngroup_by = '{group_by}'");
        fs::write(&file, format!("{source}\n{monitor}\n{monitor_keys}")).unwrap();
        system.apply_from_earliest(file.path());
    }

    /// Sends a reading from each node.
    pub fn report(&self, time: Timestamp) {
        let nodes = match self.grouping {
            Grouping::AcrossSites => self.groups * SITES,
            Grouping::ByNode => self.groups,
        };
        for node in 0..nodes {
            // Values that never moved would cost nothing to stream, and the monitor would not take up zones.
            let v = 19.5 + ((time.as_second() + node as i64) % 11) as f64 / 10.0;
            let (key, value) = (node.to_string(), format!(r#"{{"rack":"r{}","v":{v}}}"#, node / SITES));
            let record = BaseRecord::to(&self.name).partition((node % SITES) as i32).key(&key).payload(&value);
            self.producer.send(record.timestamp(time.as_millisecond())).unwrap();
        }
        self.producer.flush(Duration::from_secs(60)).unwrap();
    }

    /// `status` is what `status --json` prints.
    pub fn counts_in(&self, status: &Value) -> MessageCounts {
        let monitor = status["monitors"].as_array().unwrap().iter().find(|row| row["name"] == self.name).unwrap();
        let sites = || status["sites"].as_array().unwrap().iter().filter(|row| row["topic"] == self.name);
        MessageCounts {
            messages: monitor["messages"].as_i64().unwrap(),
            reports: sites().map(|site| site["reports"].as_i64().unwrap()).collect(),
            owners: sites().map(|site| site["owner"].as_str().map(String::from)).collect(),
        }
    }
}

/// Since the coordinator started. The lists are by partition.
#[derive(Debug, PartialEq)]
pub struct MessageCounts {
    /// In both directions. A directive counts once for each site.
    pub messages: i64,
    pub reports: Vec<i64>,
    owners: Vec<Option<String>>,
}

impl MessageCounts {
    /// The partitions that a worker holds.
    pub fn sites_of(&self, process_id: u32) -> Vec<usize> {
        let suffix = format!(":{process_id}");
        (0..self.owners.len()).filter(|&at| self.owners[at].as_ref().is_some_and(|it| it.ends_with(&suffix))).collect()
    }

    pub fn reports_since(&self, earlier: &MessageCounts) -> Vec<i64> {
        self.reports.iter().zip(&earlier.reports).map(|(now, then)| now - then).collect()
    }
}
