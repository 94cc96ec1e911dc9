//! The worker's traffic with the coordinator.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use isoline_connector::{
    Cluster, Error, EstimatesFollower, Mailbox, Probe, Purpose, Result, Sender, Sparing, Stop, Task, Topic, keep_trying,
};
use isoline_engine::keyspace::split_update;
use isoline_engine::protocol::broadcast::{Broadcast, StandingStates};
use isoline_engine::protocol::site::Site;
use isoline_language::MAIN_LOCATION;
use isoline_schemas::{SiteUpdate, Uplink};

use crate::Worker;
use crate::partition::Order;

/// Tombstones last an hour. A worker that has heard nothing for this long may have missed some, and loads again.
const SILENCE_MAX: Duration = Duration::from_secs(30 * 60);
/// Sites beat at the same moment. Waiting this long for the rest makes one record of their heartbeats.
const HEARTBEAT_GATHERING: Duration = Duration::from_millis(2);
/// Over a link a record's framing costs as much as several heartbeats, so stragglers are worth a longer wait.
const DISTANT_HEARTBEAT_GATHERING: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Link {
    updates: Mailbox<SiteUpdate>,
    listeners: Listeners,
    states: States,
}

type Listeners = Arc<Mutex<Vec<Mailbox<Order>>>>;
type States = Arc<Mutex<StandingStates>>;

impl Link {
    /// The estimates are loaded before this returns, so a site that starts later finds the zones that stand.
    pub fn open(worker: &Worker) -> Result<(Link, [Task; 2])> {
        let centre = &worker.location.centre;
        let shares = Probe::new(centre)?.partitions(&centre.topic(Topic::Violations))?.len() as i32;
        let (listeners, states) = (Listeners::default(), States::default());
        let (opened, wait_until_open) = mpsc::channel();
        let down = Task::spawn("link-down", {
            let (cluster, listeners, states) = (centre.clone(), listeners.clone(), states.clone());
            move |stop| {
                let mut first = match load(&cluster, stop, &states) {
                    Ok(estimates) => Some(estimates),
                    Err(error) => return opened.send(Err(error)).map_err(|_| Error::Stopped),
                };
                opened.send(Ok(())).map_err(|_| Error::Stopped)?;
                // Sites notice whatever passes them by while the topic is loaded again.
                keep_trying(stop, || {
                    while !stop.is_set() {
                        let estimates = first.take().map_or_else(|| load(&cluster, stop, &states), Ok)?;
                        hand_down(stop, estimates, &listeners, &states)?;
                    }
                    Ok(())
                })
            }
        });
        wait_until_open.recv().map_err(|error| Error::failed("follow the estimates", error))??;

        let (worker, partitions) = (worker.clone(), listeners.clone());
        let (up, updates) =
            Task::with_mailbox("link-up", move |stop, updates| send_up(stop, &worker, shares, &partitions, &updates));
        Ok((Link { updates, listeners, states }, [down, up]))
    }

    /// Starts a partition's thread, and has it hear every record that is not among the states which it preloads.
    pub fn listen(&self, spawn: impl FnOnce() -> (Task, Mailbox<Order>)) -> (Task, Mailbox<Order>) {
        let mut listeners = self.listeners.lock().unwrap();
        let (task, mailbox) = spawn();
        listeners.push(mailbox.clone());
        (task, mailbox)
    }

    pub fn preload(&self, site: &mut Site) {
        site.preload(&self.states.lock().unwrap());
    }

    pub fn send(&self, update: SiteUpdate) {
        self.updates.post(update);
    }
}

fn load(cluster: &Cluster, stop: &Stop, states: &States) -> Result<EstimatesFollower> {
    let (estimates, loaded) = EstimatesFollower::load(cluster, stop)?;
    *states.lock().unwrap() = loaded;
    Ok(estimates)
}

/// Returns when it is time to load again.
fn hand_down(stop: &Stop, mut estimates: EstimatesFollower, listeners: &Listeners, states: &States) -> Result<()> {
    let mut last_heard = Instant::now();
    while !stop.is_set() && last_heard.elapsed() < SILENCE_MAX {
        let records: Arc<[Broadcast]> = estimates.drain()?.into();
        if records.is_empty() {
            thread::park_timeout(Duration::from_secs(1));
            continue;
        }
        last_heard = Instant::now();
        // The states come first, so a site that misses these records, because it has just begun, preloads them.
        records.iter().for_each(|record| states.lock().unwrap().handle(record));
        listeners.lock().unwrap().retain(|partition| partition.post(Order::Broadcasts(records.clone())));
    }
    Ok(())
}

fn gather_heartbeats(
    sites: &mut Vec<SiteUpdate>,
    updates: &mpsc::Receiver<SiteUpdate>,
    expected: usize,
    patience: Duration,
) {
    let deadline = Instant::now() + patience;
    while sites.iter().filter(|update| update.counts.is_some()).count() < expected && Instant::now() < deadline {
        thread::park_timeout(deadline.saturating_duration_since(Instant::now()));
        sites.extend(updates.try_iter());
    }
}

fn send_up(
    stop: &Stop,
    worker: &Worker,
    shares: i32,
    partitions: &Listeners,
    updates: &mpsc::Receiver<SiteUpdate>,
) -> Result<()> {
    let sender = Sender::new(&worker.location.centre, Purpose::Prompt)?;
    let topic = worker.location.centre.topic(Topic::Violations);
    let wrap = |sites| Uplink { worker: worker.name.clone(), sites };
    let patience =
        if worker.location.name == MAIN_LOCATION { HEARTBEAT_GATHERING } else { DISTANT_HEARTBEAT_GATHERING };
    let mut dropped = Sparing::default();
    while !stop.is_set() {
        let mut sites: Vec<SiteUpdate> = updates.try_iter().collect();
        if sites.is_empty() {
            thread::park_timeout(Duration::from_secs(1));
            continue;
        }
        if sites.iter().any(|update| update.counts.is_some()) {
            let expected = partitions.lock().unwrap().len();
            gather_heartbeats(&mut sites, updates, expected, patience);
        }
        let mut by_partition: BTreeMap<i32, Vec<SiteUpdate>> = BTreeMap::new();
        for (partition, part) in sites.into_iter().flat_map(|update| split_update(update, shares)) {
            by_partition.entry(partition).or_default().push(part);
        }
        let send = |(partition, sites)| sender.send_parts(&topic, partition, sites, &wrap, &|uplink| uplink.sites);
        match by_partition.into_iter().try_for_each(send).and_then(|()| sender.check()) {
            Err(error) if sender.is_broken() => return Err(error),
            // The coordinator notices the gap and recovers.
            Err(error) => dropped.warn(error),
            Ok(()) => {}
        }
    }
    Ok(())
}
