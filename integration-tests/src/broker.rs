//! One Apache Kafka broker.

use std::net::TcpListener;
use std::process::Command;

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use tempfile::TempDir;

use crate::{Process, checkout, wait_for};

/// A loopback port on which nothing listens.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).unwrap().port()
}

pub struct Broker {
    script: Process,
    port: u16,
    /// Only for a broker that can be restarted.
    data: Option<TempDir>,
}

impl Broker {
    /// Each topic is written `NAME:PARTITIONS`.
    pub fn start(topics: &[&str]) -> Broker {
        Broker::start_on(free_port(), topics)
    }

    pub fn start_on(port: u16, topics: &[&str]) -> Broker {
        Broker { script: run_script(port, topics, None), port, data: None }
    }

    pub fn start_restartable(topics: &[&str]) -> Broker {
        let (port, data) = (free_port(), TempDir::new().unwrap());
        Broker { script: run_script(port, topics, Some(&data)), port, data: Some(data) }
    }

    pub fn restart(&mut self) {
        let data = self.data.as_ref().expect("the broker was started as restartable");
        self.script.signal("TERM");
        self.script.wait();
        self.script = run_script(self.port, &[], Some(data));
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// For a client of the test's own.
    pub fn client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.address());
        config
    }

    pub fn create_topic(&self, name: &str, partitions: i32) {
        let admin: AdminClient<_> = self.client_config().create().unwrap();
        let topics = [NewTopic::new(name, partitions, TopicReplication::Fixed(1))];
        let outcomes = futures_executor::block_on(admin.create_topics(&topics, &AdminOptions::new())).unwrap();
        assert_eq!(outcomes, [Ok(name.into())]);
    }

    pub fn kcat(&self) -> Command {
        let mut kcat = Command::new("kcat");
        kcat.args(["-b", &self.address()]);
        kcat
    }
}

fn run_script(port: u16, topics: &[&str], data: Option<&TempDir>) -> Process {
    let mut command = Command::new(checkout().join("scripts/kafka"));
    command.arg(port.to_string()).args(topics).env_remove("KAFKA_DATA");
    let mut script = Process::spawn(command.envs(data.map(|data| ("KAFKA_DATA", data.path()))));
    wait_for("the broker", || {
        assert_eq!(script.exit_status(), None, "the broker did not start");
        script.stdout().starts_with("ready").then_some(()).ok_or_else(|| script.stderr())
    });
    script
}
