//! What the monitors, status and events topics say, kept in memory by a thread that the first request starts.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use isoline_connector::{
    BorrowedMessage, Cluster, Definitions, Follower, MILLISECOND, Message, Origin, Probe, REQUEST_TIMEOUT, Result,
    Sparing, Stop, Task, Topic, keep_trying, read_event,
};
use isoline_schemas::{Status, decode};
use tokio::sync::watch;

use super::history::Histories;
use super::journal::{EVENTS_MAX, Journal};
use super::refusal::Refusal;
use crate::admin::Statuses;

/// A quarter of an hour.
const STATUSES_REREAD: i64 = 900;
const RECOUNT_INTERVAL: Duration = Duration::from_secs(5);

pub struct View {
    pub cluster: Cluster,
    shared: Arc<Shared>,
    task: OnceLock<Task>,
}

struct Shared {
    /// `None` until the first attempt has ended. An error says why the topics cannot be read.
    state: Mutex<Option<Result<State, String>>>,
    /// Sent when the state is replaced, and when there are new events.
    news: watch::Sender<()>,
}

pub struct State {
    pub definitions: Definitions,
    pub statuses: Statuses,
    pub journal: Journal,
    pub histories: Histories,
    unreadable: Sparing,
}

impl View {
    pub fn new(cluster: Cluster) -> View {
        let shared = Arc::new(Shared { state: Mutex::new(None), news: watch::Sender::new(()) });
        View { cluster, shared, task: OnceLock::new() }
    }

    pub fn news(&self) -> watch::Receiver<()> {
        self.shared.news.subscribe()
    }

    /// Waits until the topics have been read once.
    pub async fn read<T>(&self, look: impl FnOnce(&State) -> T) -> Result<T, Refusal> {
        self.task.get_or_init(|| {
            let (cluster, shared) = (self.cluster.clone(), self.shared.clone());
            Task::spawn("view", move |stop| {
                keep_trying(stop, || {
                    while !stop.is_set() {
                        follow(&cluster, &shared, stop).inspect_err(|error| shared.replace(Err(error.to_string())))?;
                    }
                    Ok(())
                })
            })
        });
        let mut news = self.news();
        loop {
            match &*self.shared.state.lock().unwrap() {
                Some(Ok(state)) => return Ok(look(state)),
                Some(Err(why)) => return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why)),
                None => {}
            }
            news.changed().await.ok();
        }
    }

    /// Blocks for a short while at most, so that whoever has changed a definition reads the change back.
    pub fn catch_up(&self) {
        let topic = self.cluster.topic(Topic::Monitors);
        let Ok(ends) = Probe::uncommitted(&self.cluster).and_then(|probe| probe.ends(&topic, &[0])) else { return };
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        while self.shared.update(|state| !state.definitions.has_reached(ends[0])) == Some(true)
            && Instant::now() < deadline
        {
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Shared {
    fn replace(&self, state: Result<State, String>) {
        // Closing the old consumer takes a while, so that is done without the lock.
        let _old = self.state.lock().unwrap().replace(state);
        self.news.send_replace(());
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> Option<T> {
        self.state.lock().unwrap().as_mut()?.as_mut().ok().map(change)
    }
}

/// Returns early if the events topic gains partitions, which a follower does not notice.
fn follow(cluster: &Cluster, shared: &Shared, stop: &Stop) -> Result<()> {
    let definitions = Definitions::load(cluster, stop)?;
    let (probe, topic) = (Probe::new(cluster)?, cluster.topic(Topic::Events));
    let partitions = probe.partitions(&topic)?;
    let reread = (EVENTS_MAX / partitions.len().max(1)) as i64;
    let mut events = Follower::open_partitions(cluster, &probe, &topic, &partitions, Origin::Last(reread))?;
    let mut statuses = Follower::open(cluster, &cluster.topic(Topic::Status), Origin::Last(STATUSES_REREAD))?;
    let mut state = State {
        definitions,
        statuses: Statuses(vec![None; statuses.next_offsets().len()]),
        journal: Journal::new(events.next_offsets()),
        histories: Histories::default(),
        unreadable: Sparing::default(),
    };
    events.read_to_end(stop, |record| state.add_event(record))?;
    statuses.read_to_end(stop, |record| state.add_status(record))?;
    state.forget_deleted();
    shared.replace(Ok(state));

    let mut counted_at = Instant::now();
    while !stop.is_set() {
        if counted_at.elapsed() > RECOUNT_INTERVAL {
            if probe.partitions(&topic).is_ok_and(|now| now != partitions) {
                break;
            }
            counted_at = Instant::now();
        }
        let take_in = |state: &mut State| {
            if state.definitions.refresh()? {
                state.forget_deleted();
            }
            let new_events = events.drain(|record| state.add_event(record))?;
            if new_events > 0 {
                shared.news.send_replace(());
            }
            Result::<_>::Ok(new_events + statuses.drain(|record| state.add_status(record))?)
        };
        if shared.update(take_in).transpose()? == Some(0) {
            thread::park_timeout(Duration::from_secs(1));
        }
    }
    Ok(())
}

impl State {
    fn add_event(&mut self, record: &BorrowedMessage) {
        match read_event(record) {
            Ok(event) => {
                let written = record.timestamp().to_millis().unwrap_or_default().saturating_mul(MILLISECOND);
                self.histories.add_event(&event, written);
                self.journal.add(record.partition() as usize, record.offset(), &event);
            }
            Err(why) => self.skip(record, why),
        }
    }

    fn add_status(&mut self, record: &BorrowedMessage) {
        match decode::<Status>(record.payload().unwrap_or_default()) {
            Ok(mut status) => {
                for monitor in &mut status.monitors {
                    self.histories.add_points(&monitor.name, monitor.version, std::mem::take(&mut monitor.points));
                }
                self.statuses.0[record.partition() as usize] = Some(status);
            }
            Err(why) => self.skip(record, why.to_string()),
        }
    }

    fn skip(&mut self, record: &BorrowedMessage, why: String) {
        self.unreadable.warn(format_args!("skipped offset {} of `{}`: {why}", record.offset(), record.topic()));
    }

    fn forget_deleted(&mut self) {
        self.histories.keep_only(&self.definitions.names().collect());
    }
}
