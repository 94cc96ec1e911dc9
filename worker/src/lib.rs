//! The worker: runs a site for each partition that it holds.
//!
//! | thread | how many | job |
//! | --- | --- | --- |
//! | the caller's | one | follows the definitions |
//! | `link` | two | one sends what sites report, and one hands them the directives |
//! | `topic` | one for each source topic | stays in the topic's group, and does everything that waits for the broker |
//! | `checkpoints` | one for each source topic | encodes and stores snapshots |
//! | `sweeper` | one | winds up the topics that have lost their last monitor |
//! | `partition` | one for each partition held | decodes readings and drives the sites |
//! | `schema` | one for each schema being fetched | asks the registry, once |
//!
//! This crate is internal to isoline, and its interface may change in any version.

#![doc(hidden)]

mod checkpoint;
mod feed;
mod inspector;
mod link;
mod location;
mod metrics;
mod opening;
mod partition;
mod reader;
mod rejected;
mod schemas;
mod topic;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use isoline_connector::telemetry::{Check, Role};
use isoline_connector::{Cluster, Defined, Definitions, Mailbox, Result, Stop, Task, keep_trying};
use isoline_language::{MAIN_LOCATION, Nanos};
use link::Link;
use location::Location;
use schemas::Schemas;
use topic::Duties;

/// Clones stand for the same worker, so one thread can watch it while another runs it.
#[derive(Clone)]
pub struct Worker {
    location: Location,
    name: String,
    schemas: Schemas,
    positions: Arc<Mutex<HashMap<(String, i32), i64>>>,
    input_end: Arc<OnceLock<Nanos>>,
}

impl Worker {
    /// One that reads from the centre's own cluster.
    pub fn new(cluster: Cluster) -> Worker {
        Worker::with_location(Location::main(cluster))
    }

    /// One that keeps everything that holds a reading in `source`, and uses that cluster's schema registry.
    pub fn at(location: &str, source: Cluster, centre: Cluster) -> Result<Worker> {
        Location::new(location, source, centre).map(Worker::with_location)
    }

    fn with_location(location: Location) -> Worker {
        let name = isoline_connector::process_name();
        let schemas = Schemas::new(location.source.clone());
        Worker { location, name, schemas, positions: Arc::default(), input_end: Arc::default() }
    }

    /// Waits for its clusters to answer, and fails if they refuse it.
    pub fn wait_for_access(&self, stop: &Stop) -> Result<()> {
        self.location.wait_for_access(stop)
    }

    /// Runs until `stop` is set, and then leaves its groups. It fails only on a wrong setting.
    pub fn run(&self, stop: &Stop) -> Result<()> {
        keep_trying(stop, || self.serve(stop))
    }

    /// The offset up to which all monitors have read a partition, if this worker holds it.
    pub fn position(&self, topic: &str, partition: i32) -> Option<i64> {
        self.positions.lock().unwrap().get(&(topic.into(), partition)).copied()
    }

    /// Says that the whole input has been read and that its last reading was at `time`, so that sites need not wait for
    /// the clock to close their last ticks. Only whoever writes the input can know that.
    pub fn end_input(&self, time: Nanos) {
        self.input_end.get_or_init(|| time);
    }

    fn serve(&self, stop: &Stop) -> Result<()> {
        let following = Check::new(Role::Worker, "is reading the definitions");
        self.location.prepare(stop)?;
        let mut definitions = Definitions::load(&self.location.centre, stop)?;
        let (link, mut link_tasks) = Link::open(self)?;
        tracing::info!(worker = self.name, "the worker is ready for partitions");

        let location = self.location.clone();
        let (_sweeper, unwanted) = Task::with_mailbox("sweeper", move |stop, ending| sweep(stop, &location, &ending));
        let mut topics = BTreeMap::new();
        self.share_out(&definitions, &link, &mut topics, &unwanted);
        while !stop.is_set() {
            if definitions.refresh()? {
                self.share_out(&definitions, &link, &mut topics, &unwanted);
            }
            link_tasks.iter_mut().chain(topics.values_mut().map(|(task, _)| task)).try_for_each(Task::check)?;
            following.confirm();
            thread::park_timeout(Duration::from_millis(200));
        }
        topics.values().for_each(|(task, _)| task.request_stop());
        Ok(())
    }

    /// Gives each source topic's thread its monitors.
    fn share_out(
        &self,
        definitions: &Definitions,
        link: &Link,
        topics: &mut BTreeMap<String, (Task, Mailbox<Duties>)>,
        unwanted: &Mailbox<Task>,
    ) {
        let mut by_topic: BTreeMap<String, Vec<Defined>> = BTreeMap::new();
        for defined in definitions.current().filter(|(_, monitor)| monitor.locations.contains(&self.location.name)) {
            by_topic.entry(defined.1.source.topic.clone()).or_default().push(defined.clone());
        }
        if by_topic.is_empty() && (self.location.name != MAIN_LOCATION || definitions.current().next().is_some()) {
            tracing::warn!("no monitor lists `{}` in its `locations`, so this worker is idle", self.location.name);
        }
        for (_, (task, _)) in topics.extract_if(.., |name, _| !by_topic.contains_key(name)) {
            task.request_stop();
            unwanted.post(task);
        }
        for (name, monitors) in by_topic {
            let retirements = definitions.retirements().filter(|retirement| retirement.topic == name);
            let duties = Duties { monitors, retirements: retirements.cloned().collect() };
            if let Some((_, mailbox)) = topics.get(&name) {
                mailbox.post(duties);
            } else {
                topics.insert(name.clone(), topic::spawn(self, link, name, duties));
            }
        }
    }

    fn set_position(&self, topic: &str, partition: i32, offset: Option<i64>) {
        let (mut positions, key) = (self.positions.lock().unwrap(), (topic.into(), partition));
        match offset {
            Some(offset) => positions.insert(key, offset),
            None => positions.remove(&key),
        };
    }
}

/// Sweeps at the start, for monitors that were deleted while no worker ran, and after each topic's last checkpoint.
fn sweep(stop: &Stop, location: &Location, ending: &mpsc::Receiver<Task>) -> Result<()> {
    while !stop.is_set() {
        keep_trying(stop, || checkpoint::sweep(location, stop))?;
        while !stop.is_set() && ending.try_iter().count() == 0 {
            thread::park();
        }
    }
    Ok(())
}
