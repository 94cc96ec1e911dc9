//! The worker's traffic with the coordinator.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use isoline_engine::internal::split_update;
use isoline_language::MAIN_LOCATION;
use isoline_schemas::{Directive, Downlink, Member, SiteUpdate, Uplink, decode};
use rdkafka::message::Message;

use super::Worker;
use super::partition::Order;
use crate::{
    Error, Follower, Mailbox, Origin, Probe, Purpose, Result, Sender, Sparing, Stop, Task, Topic, keep_trying,
};

/// Sites beat at the same moment. Waiting this long for the rest makes one record of their heartbeats.
const HEARTBEAT_GATHERING: Duration = Duration::from_millis(2);
/// Over a link a record's framing costs as much as several heartbeats, so stragglers are worth a longer wait.
const DISTANT_HEARTBEAT_GATHERING: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct Link {
    updates: Mailbox<SiteUpdate>,
    listeners: Listeners,
    openings: Openings,
}

type Listeners = Arc<Mutex<Vec<Mailbox<Order>>>>;
/// The directive that opened each monitor's newest round.
type Openings = Arc<Mutex<HashMap<String, Directive>>>;

impl Link {
    /// The end of the estimates is found before this returns, so no answer to a site's first update can be missed.
    pub fn open(worker: &Worker) -> Result<(Link, [Task; 2])> {
        let centre = &worker.location.centre;
        let shares = Probe::new(centre)?.partitions(&centre.topic(Topic::Violations))?.len() as i32;
        let (listeners, openings) = (Listeners::default(), Openings::default());
        let (opened, wait_until_open) = mpsc::channel();
        let down = Task::spawn("link-down", {
            let (cluster, listeners, openings) = (centre.clone(), listeners.clone(), openings.clone());
            move |stop| {
                let open = || Follower::open(&cluster, &cluster.topic(Topic::Estimates), Origin::End);
                let mut first = match open() {
                    Ok(estimates) => Some(estimates),
                    Err(error) => return opened.send(Err(error)).map_err(|_| Error::Stopped),
                };
                opened.send(Ok(())).map_err(|_| Error::Stopped)?;
                // Retention overtakes a worker that is cut off for long. Its sites notice what they have missed.
                keep_trying(stop, || hand_down(stop, first.take().map_or_else(open, Ok)?, &listeners, &openings))
            }
        });
        wait_until_open.recv().map_err(|error| Error::failed("follow the estimates", error))??;

        let (worker, partitions) = (worker.clone(), listeners.clone());
        let (up, updates) =
            Task::with_mailbox("link-up", move |stop, updates| send_up(stop, &worker, shares, &partitions, &updates));
        Ok((Link { updates, listeners, openings }, [down, up]))
    }

    pub fn listen(&self, partition: Mailbox<Order>) {
        self.listeners.lock().unwrap().push(partition);
    }

    /// Whether the coordinator follows a higher run of the same site for this monitor, and so ignores `me`.
    pub fn is_outranked(&self, monitor: &str, version: i64, me: &Member) -> bool {
        let openings = self.openings.lock().unwrap();
        let directive = openings.get(monitor).filter(|directive| directive.version == version);
        let mut members = directive.into_iter().flat_map(|it| &it.opening).flat_map(|opening| &opening.members);
        members.any(|member| member.site == me.site && member.run > me.run)
    }

    pub fn send(&self, update: SiteUpdate) {
        self.updates.post(update);
    }
}

fn hand_down(stop: &Stop, mut estimates: Follower, listeners: &Listeners, openings: &Openings) -> Result<()> {
    let mut unreadable = Sparing::default();
    while !stop.is_set() {
        let mut downlinks = Vec::new();
        let count = estimates.drain(|record| match decode::<Downlink>(record.payload().unwrap_or_default()) {
            Ok(downlink) => downlinks.push(downlink),
            Err(why) => {
                unreadable.warn(format_args!("skipped offset {} of `{}`: {why}", record.offset(), record.topic()))
            }
        })?;
        if count == 0 {
            thread::park_timeout(Duration::from_secs(1));
        } else {
            note_openings(&mut openings.lock().unwrap(), &downlinks);
            let downlinks: Arc<[Downlink]> = downlinks.into();
            listeners.lock().unwrap().retain(|partition| partition.post(Order::Downlinks(downlinks.clone())));
        }
    }
    Ok(())
}

fn note_openings(openings: &mut HashMap<String, Directive>, downlinks: &[Downlink]) {
    for directive in downlinks.iter().flat_map(|downlink| &downlink.directives).filter(|it| it.opening.is_some()) {
        if openings.get(&directive.monitor).is_none_or(|known| known.round < directive.round) {
            openings.insert(directive.monitor.clone(), directive.clone());
        }
    }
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
