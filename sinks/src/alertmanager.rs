//! Prometheus's Alertmanager, which forgets an alert unless it hears of it again.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use isoline_connector::{Mailbox, Result, Sparing, Stop, Task};
use isoline_schemas::Event;
use jiff::Timestamp;
use serde_json::Value;

use crate::alerts::{Alerts, effect_of};
use crate::{Client, Failure, History, Parcel, Receiver};

const ROUTE: &str = "/api/v2/alerts";
const REFUSALS: [u16; 3] = [400, 413, 422];
/// An alert lasts for this many periods, which is the time that a sink has to restart.
const PERIODS_PER_LIFETIME: u32 = 10;
const BATCH_ALERTS_MAX: usize = 200;

pub(crate) struct Alertmanager {
    client: Client,
    lifetime: Duration,
    /// It stays locked during a post, so that no renewal follows its alert's end.
    alerts: Arc<Mutex<Alerts>>,
    renew_now: Mailbox<()>,
    _renewer: Task,
}

impl Alertmanager {
    pub fn new(client: Client, period: Duration) -> Alertmanager {
        let (client, lifetime) = (client.at(ROUTE), period * PERIODS_PER_LIFETIME);
        let alerts = Arc::new(Mutex::new(Alerts::new(lifetime)));
        let (_renewer, renew_now) = Task::with_mailbox("renewer", {
            let (client, alerts) = (client.clone(), alerts.clone());
            move |stop, requests| {
                let (mut due, mut trouble) = (Instant::now(), Sparing::default());
                while !stop.is_set() {
                    if requests.try_iter().count() > 0 || Instant::now() >= due {
                        due = Instant::now() + period;
                        renew(&client, &alerts, &mut trouble, stop);
                    } else {
                        thread::park_timeout(due.saturating_duration_since(Instant::now()));
                    }
                }
                Ok(())
            }
        });
        Alertmanager { client, lifetime, alerts, renew_now, _renewer }
    }
}

fn post(client: &Client, alerts: Vec<Value>) -> Result<(), Failure> {
    client.post(Value::Array(alerts).to_string().as_bytes(), &[], &REFUSALS)
}

fn renew(client: &Client, alerts: &Mutex<Alerts>, trouble: &mut Sparing, stop: &Stop) {
    let mut cursor = None;
    while !stop.is_set() {
        let alerts = alerts.lock().unwrap();
        let batch = alerts.renewals(&mut cursor, BATCH_ALERTS_MAX, Timestamp::now());
        if batch.is_empty() {
            return;
        }
        match post(client, batch) {
            Ok(()) => {}
            Err(Failure::Refusal(why)) => trouble.warn(format_args!("some firing alerts were refused: {why}")),
            Err(Failure::Outage(why)) => return trouble.warn(format_args!("cannot resend the firing alerts: {why}")),
        }
    }
}

impl Receiver for Alertmanager {
    fn understands(&self, event: &Event) -> bool {
        effect_of(event).is_some()
    }

    fn deliver(&mut self, parcel: &Parcel) -> Result<(), Failure> {
        let mut alerts = self.alerts.lock().unwrap();
        post(&self.client, alerts.news(parcel, Timestamp::now()))?;
        alerts.record(parcel);
        Ok(())
    }

    /// An alert whose end was refused then expires.
    fn note_parked(&mut self, parcel: &Parcel) {
        self.alerts.lock().unwrap().record(parcel);
    }

    fn resume(&mut self, history: &History) -> Result<()> {
        let mut alerts = Alerts::new(self.lifetime);
        history(&mut |parcel| alerts.record(&parcel))?;
        *self.alerts.lock().unwrap() = alerts;
        self.renew_now.post(());
        Ok(())
    }
}
