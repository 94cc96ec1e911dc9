//! Running a sink, as one stay after another in its consumer group.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use isoline_connector::{
    CancellationToken, Error, Membership, Probe, Purpose, RejectedRecord, Result, Sender, Topic, keep_trying,
};
use isoline_service::LogThrottle;
use isoline_service::telemetry::{ReadinessCheck, Role};
use rdkafka::message::OwnedMessage;
use tokio::select;
use tokio::task::block_in_place;
use tokio::time::sleep;

use crate::backoff::{Backoff, REFUSALS_MAX};
use crate::consumer::EventConsumer;
use crate::event::CheckedEvent;
use crate::failure::Failure;
use crate::history::History;
use crate::metrics;
use crate::receiver::Receiver;
use crate::sink::Sink;

/// The longest that the session waits before it looks at its group again.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const LAG_INTERVAL: Duration = Duration::from_secs(5);
/// Skipped events are cheap to read again, so a run of them is committed only this often.
const SKIPS_PER_COMMIT: u32 = 1000;

struct Session<'a> {
    sink: &'a Sink,
    receiver: &'a dyn Receiver,
    stop: &'a CancellationToken,
    membership: Membership,
    probe: Probe,
    /// It is made for the first event that is parked.
    sender: Option<Sender>,
    receiver_trouble: LogThrottle,
    kafka_trouble: LogThrottle,
    caught_up: ReadinessCheck,
}

/// An event that is being delivered.
struct Delivery {
    record: OwnedMessage,
    checked: CheckedEvent,
    backoff: Backoff,
    due: Instant,
}

/// Runs until `stop` is cancelled. Only a wrong setting is returned.
///
/// The receiver outlives the sessions, so that alerts are kept alive while Kafka is away.
pub async fn run(sink: &Sink, receiver: &dyn Receiver, stop: &CancellationToken) -> Result<()> {
    let _metrics = metrics::track(sink);
    let attempt = || async {
        let outcome = run_session(sink, receiver, stop).await;
        sink.progress.update(|counts| (counts.lag, counts.is_retrying) = (None, false));
        outcome
    };
    keep_trying(stop, attempt).await
}

async fn run_session(sink: &Sink, receiver: &dyn Receiver, stop: &CancellationToken) -> Result<()> {
    let probe = block_in_place(|| Probe::new(&sink.cluster))?;
    let topic = sink.cluster.topic(Topic::Events);
    let membership = block_in_place(|| Membership::join(&sink.cluster, &sink.group(), &topic))?;
    let (receiver_trouble, kafka_trouble) = Default::default();
    let caught_up = ReadinessCheck::new(Role::Sink, "has not reached the end of the events");
    let mut session =
        Session { sink, receiver, stop, membership, probe, sender: None, receiver_trouble, kafka_trouble, caught_up };
    while !stop.is_cancelled() {
        session.serve_share().await?;
    }
    Ok(())
}

impl Session<'_> {
    /// Delivers from the partitions that are held, until they change. It never waits for long, since a member that
    /// does not serve its group is put out of it.
    async fn serve_share(&mut self) -> Result<()> {
        self.membership.poll_revoked()?;
        let held = self.membership.held();
        let mut consumer = block_in_place(|| EventConsumer::open(self.sink, &self.membership, &self.probe, &held))?;
        let history = History { sink: self.sink, probe: &self.probe, places: consumer.places(), stop: self.stop };
        self.receiver.resume(&history).await?;
        if !held.is_empty() {
            tracing::info!(topic = self.sink.cluster.topic(Topic::Events), partitions = ?held, "following the events");
        }
        let (mut delivery, mut lag_due) = (None, Instant::now());
        while !self.stop.is_cancelled() && self.still_holds(&held)? {
            // Nothing more is delivered until the last delivery is committed, so a crash repeats one event at most.
            if !self.survive(|session| consumer.commit(&session.membership))? {
                self.pause(POLL_INTERVAL).await;
                continue;
            }
            if Instant::now() >= lag_due {
                self.survive(|session| block_in_place(|| consumer.find_ends(&session.probe)))?;
                lag_due = Instant::now() + LAG_INTERVAL;
            }
            delivery = match delivery {
                None => self.take_next(&mut consumer).await?,
                Some(event) => self.attempt(event, &mut consumer).await?,
            };
            let is_retrying = delivery.as_ref().is_some_and(|event| event.backoff.has_failed());
            let lag = consumer.lag().map(|lag| lag.max(is_retrying.into()));
            self.sink.progress.update(|counts| (counts.lag, counts.is_retrying) = (lag, is_retrying));
            // A replacement would fare no better with the receiver, so its outage must not hold up an update.
            if lag.is_some_and(|lag| lag == 0 || is_retrying) && self.membership.has_share() {
                self.caught_up.confirm();
            }
        }
        self.survive(|session| consumer.commit(&session.membership)).map(drop)
    }

    /// It ends early if the group changes, or the sink is to stop.
    async fn pause(&self, duration: Duration) {
        select! {
            () = sleep(duration) => {}
            () = self.membership.change() => {}
            () = self.stop.cancelled() => {}
        }
    }

    fn still_holds(&self, held: &BTreeSet<i32>) -> Result<bool> {
        Ok(self.membership.poll_revoked()?.is_empty() && self.membership.held() == *held)
    }

    /// Returns whether the call worked. Starting over after a rebalance or a broker's restart would repeat an event.
    fn survive(&mut self, call: impl FnOnce(&Self) -> Result<()>) -> Result<bool> {
        match call(self) {
            Ok(()) => Ok(true),
            Err(error @ Error::Setting(_)) => Err(error),
            Err(error) => {
                self.kafka_trouble.warn(format_args!("{error}; trying again"));
                Ok(false)
            }
        }
    }

    async fn take_next(&mut self, consumer: &mut EventConsumer<'_>) -> Result<Option<Delivery>> {
        for _ in 0..SKIPS_PER_COMMIT {
            let Some(record) = consumer.next()? else {
                select! {
                    () = consumer.arrival() => {}
                    () = self.pause(POLL_INTERVAL) => {}
                }
                break;
            };
            match CheckedEvent::read(&record) {
                Ok(checked) if self.sink.wants(&checked.event) && self.receiver.understands(&checked.event) => {
                    return Ok(Some(Delivery { record, checked, backoff: Backoff::default(), due: Instant::now() }));
                }
                Ok(_) => self.sink.progress.update(|counts| counts.skipped += 1),
                Err(why) => {
                    self.park(&record, "malformed", &why)?;
                    consumer.pass(&record);
                    break;
                }
            }
            consumer.pass(&record);
        }
        Ok(None)
    }

    /// Gives the event back unless it is done with.
    async fn attempt(&mut self, mut event: Delivery, consumer: &mut EventConsumer<'_>) -> Result<Option<Delivery>> {
        let wait = event.due.saturating_duration_since(Instant::now());
        if !wait.is_zero() {
            self.pause(wait.min(POLL_INTERVAL)).await;
            return Ok(Some(event));
        }
        match self.receiver.deliver(&event.checked).await {
            Ok(()) => {
                self.sink.progress.update(|counts| counts.delivered += 1);
                if event.backoff.has_failed() {
                    tracing::info!("the receiver takes events again");
                    self.receiver_trouble = LogThrottle::default();
                }
            }
            Err(failure) => {
                let (Failure::Outage(why) | Failure::Refusal(why)) = &failure;
                if let Some(delay) = event.backoff.after(&failure) {
                    self.receiver_trouble.warn(format_args!("{why}; trying again"));
                    self.sink.progress.update(|counts| counts.retried += 1);
                    return Ok(Some(Delivery { due: Instant::now() + delay, ..event }));
                }
                self.park(&event.record, "refused", &format!("{why}, {REFUSALS_MAX} times in a row"))?;
                self.receiver.note_parked(&event.checked).await;
            }
        }
        consumer.pass(&event.record);
        Ok(None)
    }

    /// Returns once Kafka has the copy.
    fn park(&mut self, record: &OwnedMessage, reason: &str, detail: &str) -> Result<()> {
        let topic = self.sink.cluster.topic(Topic::Rejected);
        let copy = RejectedRecord::new(record, reason, detail).parked_by(&self.sink.name);
        let sender = match &self.sender {
            Some(sender) => sender,
            None => self.sender.insert(block_in_place(|| Sender::new(&self.sink.cluster, Purpose::Prompt))?),
        };
        copy.send(sender, &topic)?;
        block_in_place(|| sender.flush(self.stop))?;
        copy.warn(&mut LogThrottle::default(), &topic);
        self.sink.progress.update(|counts| counts.parked += 1);
        Ok(())
    }
}
