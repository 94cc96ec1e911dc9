//! One stay in a sink's consumer group.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use isoline_connector::telemetry::{Check, Role};
use isoline_connector::{Error, Membership, Probe, Purpose, RejectedRecord, Result, Sender, Sparing, Stop, Topic};
use rdkafka::message::OwnedMessage;

use crate::backoff::{Backoff, REFUSALS_MAX};
use crate::history::replay;
use crate::reader::Reader;
use crate::{Failure, Parcel, Receiver, Sink};

const NAP: Duration = Duration::from_millis(200);
const LAG_INTERVAL: Duration = Duration::from_secs(5);
/// Skipped events are cheap to read again, so a run of them is committed only this often.
const SKIPS_PER_COMMIT: u32 = 1000;

struct Session<'a> {
    sink: &'a Sink,
    receiver: &'a mut dyn Receiver,
    stop: &'a Stop,
    membership: Membership,
    probe: Probe,
    /// It is made for the first event that is parked.
    sender: Option<Sender>,
    receiver_trouble: Sparing,
    kafka_trouble: Sparing,
    caught_up: Check,
}

/// An event that is being delivered.
struct InHand {
    record: OwnedMessage,
    parcel: Parcel,
    backoff: Backoff,
    due: Instant,
}

pub(crate) fn run(sink: &Sink, receiver: &mut dyn Receiver, stop: &Stop) -> Result<()> {
    let probe = Probe::new(&sink.cluster)?;
    let membership = Membership::join(&sink.cluster, &sink.group(), &sink.cluster.topic(Topic::Events))?;
    let (receiver_trouble, kafka_trouble) = Default::default();
    let caught_up = Check::new(Role::Sink, "has not reached the end of the events");
    let mut session =
        Session { sink, receiver, stop, membership, probe, sender: None, receiver_trouble, kafka_trouble, caught_up };
    while !stop.is_set() {
        session.serve_share()?;
    }
    Ok(())
}

impl Session<'_> {
    /// Delivers from the partitions that are held, until they change. It never waits for long, since a member that
    /// does not serve its group is put out of it.
    fn serve_share(&mut self) -> Result<()> {
        self.membership.poll_revoked()?;
        let held = self.membership.held();
        let mut reader = Reader::open(self.sink, &self.membership, &self.probe, &held)?;
        self.receiver.resume(&|handle| replay(self.sink, &self.probe, reader.places(), self.stop, handle))?;
        if !held.is_empty() {
            tracing::info!(topic = self.sink.cluster.topic(Topic::Events), partitions = ?held, "following the events");
        }
        let (mut in_hand, mut lag_due) = (None, Instant::now());
        while !self.stop.is_set() && self.still_holds(&held)? {
            // Nothing more is delivered until the last delivery is committed, so a crash repeats one event at most.
            if !self.survive(|session| reader.commit(&session.membership))? {
                self.stop.sleep(NAP);
                continue;
            }
            if Instant::now() >= lag_due {
                self.survive(|session| reader.find_ends(&session.probe))?;
                lag_due = Instant::now() + LAG_INTERVAL;
            }
            in_hand = match in_hand {
                None => self.take_next(&mut reader)?,
                Some(event) => self.attempt(event, &mut reader)?,
            };
            let is_retrying = in_hand.as_ref().is_some_and(|event| event.backoff.has_failed());
            let lag = reader.lag().map(|lag| lag.max(is_retrying.into()));
            self.sink.progress.update(|counts| (counts.lag, counts.is_retrying) = (lag, is_retrying));
            // A replacement would fare no better with the receiver, so its outage must not hold up an update.
            if lag.is_some_and(|lag| lag == 0 || is_retrying) && self.membership.has_share() {
                self.caught_up.confirm();
            }
        }
        self.survive(|session| reader.commit(&session.membership)).map(drop)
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

    fn take_next(&mut self, reader: &mut Reader) -> Result<Option<InHand>> {
        for _ in 0..SKIPS_PER_COMMIT {
            let Some(record) = reader.next()? else {
                thread::park_timeout(NAP);
                break;
            };
            match Parcel::read(&record) {
                Ok(parcel) if self.sink.wants(&parcel.event) && self.receiver.understands(&parcel.event) => {
                    return Ok(Some(InHand { record, parcel, backoff: Backoff::default(), due: Instant::now() }));
                }
                Ok(_) => self.sink.progress.update(|counts| counts.skipped += 1),
                Err(why) => {
                    self.park(&record, "malformed", &why)?;
                    reader.pass(&record);
                    break;
                }
            }
            reader.pass(&record);
        }
        Ok(None)
    }

    /// Gives the event back unless it is done with.
    fn attempt(&mut self, mut event: InHand, reader: &mut Reader) -> Result<Option<InHand>> {
        let wait = event.due.saturating_duration_since(Instant::now());
        if !wait.is_zero() {
            thread::park_timeout(wait.min(NAP));
            return Ok(Some(event));
        }
        match self.receiver.deliver(&event.parcel) {
            Ok(()) => {
                self.sink.progress.update(|counts| counts.delivered += 1);
                if event.backoff.has_failed() {
                    tracing::info!("the receiver takes events again");
                    self.receiver_trouble = Sparing::default();
                }
            }
            Err(failure) => {
                let (Failure::Outage(why) | Failure::Refusal(why)) = &failure;
                if let Some(delay) = event.backoff.after(&failure) {
                    self.receiver_trouble.warn(format_args!("{why}; trying again"));
                    self.sink.progress.update(|counts| counts.retried += 1);
                    return Ok(Some(InHand { due: Instant::now() + delay, ..event }));
                }
                self.park(&event.record, "refused", &format!("{why}, {REFUSALS_MAX} times in a row"))?;
                self.receiver.note_parked(&event.parcel);
            }
        }
        reader.pass(&event.record);
        Ok(None)
    }

    /// Returns once Kafka has the copy.
    fn park(&mut self, record: &OwnedMessage, reason: &str, detail: &str) -> Result<()> {
        let topic = self.sink.cluster.topic(Topic::Rejected);
        let copy = RejectedRecord::new(record, reason, detail).parked_by(&self.sink.name);
        let sender = match &self.sender {
            Some(sender) => sender,
            None => self.sender.insert(Sender::new(&self.sink.cluster, Purpose::Prompt)?),
        };
        copy.send(sender, &topic)?;
        sender.flush(self.stop)?;
        copy.warn(&mut Sparing::default(), &topic);
        self.sink.progress.update(|counts| counts.parked += 1);
        Ok(())
    }
}
