//! Prometheus's Alertmanager, which forgets an alert unless it hears of it again.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use clap::Arg;
use isoline_connector::{CancellationToken, Result};
use isoline_schemas::Event;
use isoline_service::{LogThrottle, Task};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::select;
use tokio::sync::{Mutex, Notify};
use tokio::time::{MissedTickBehavior, interval};

use crate::alerts::{Alerts, effect_of};
use crate::client::ReceiverClient;
use crate::event::CheckedEvent;
use crate::failure::Failure;
use crate::history::History;
use crate::receiver::{Kind, Receiver};

pub const KIND: Kind = Kind {
    name: "alertmanager",
    about: "Raise and resolve alerts in Prometheus's Alertmanager",
    options: || {
        let option = Arg::new(PERIOD_OPTION).long(PERIOD_OPTION).value_name("DURATION").default_value("30s");
        let help = "How often firing alerts are sent again; one expires after ten such periods of silence";
        vec![option.value_parser(parse_period).help(help)]
    },
    printout: |_| None,
    start: |options, client| {
        Box::new(Alertmanager::new(client, *options.get_one(PERIOD_OPTION).expect("it has a default")))
    },
};

const PERIOD_OPTION: &str = "resend-every";
const ROUTE: &str = "/api/v2/alerts";
const REFUSALS: [u16; 3] = [400, 413, 422];
/// An alert lasts for this many periods, which is the time that a sink has to restart.
const PERIODS_PER_LIFETIME: u32 = 10;
const BATCH_ALERTS_MAX: usize = 200;

fn parse_period(text: &str) -> Result<Duration, &'static str> {
    let period = text.parse::<SignedDuration>().ok().filter(|period| (1..=3600).contains(&period.as_secs()));
    period.map(SignedDuration::unsigned_abs).ok_or("give a time from 1s to 1h")
}

struct Alertmanager {
    client: ReceiverClient,
    lifetime: Duration,
    /// It stays locked during a post, so that no renewal follows its alert's end.
    alerts: Arc<Mutex<Alerts>>,
    renew_now: Arc<Notify>,
    _renewer: Task,
}

impl Alertmanager {
    fn new(client: ReceiverClient, period: Duration) -> Alertmanager {
        let (client, lifetime) = (client.at(ROUTE), period * PERIODS_PER_LIFETIME);
        let alerts = Arc::new(Mutex::new(Alerts::new(lifetime)));
        let renew_now = Arc::new(Notify::new());
        let _renewer = Task::spawn({
            let (client, alerts, renew_now) = (client.clone(), alerts.clone(), renew_now.clone());
            async move |stop| {
                let (mut periods, mut trouble) = (interval(period), LogThrottle::default());
                periods.set_missed_tick_behavior(MissedTickBehavior::Delay);
                loop {
                    select! {
                        _ = periods.tick() => {}
                        () = renew_now.notified() => periods.reset(),
                        () = stop.cancelled() => return Ok(()),
                    }
                    renew(&client, &alerts, &mut trouble, &stop).await;
                }
            }
        });
        Alertmanager { client, lifetime, alerts, renew_now, _renewer }
    }
}

async fn post(client: &ReceiverClient, alerts: Vec<Value>) -> Result<(), Failure> {
    client.post(Value::Array(alerts).to_string().as_bytes(), &[], &REFUSALS).await
}

async fn renew(client: &ReceiverClient, alerts: &Mutex<Alerts>, trouble: &mut LogThrottle, stop: &CancellationToken) {
    let mut cursor = None;
    while !stop.is_cancelled() {
        let alerts = alerts.lock().await;
        let batch = alerts.renewals(&mut cursor, BATCH_ALERTS_MAX, Timestamp::now());
        if batch.is_empty() {
            return;
        }
        match post(client, batch).await {
            Ok(()) => {}
            Err(Failure::Refusal(why)) => trouble.warn(format_args!("some firing alerts were refused: {why}")),
            Err(Failure::Outage(why)) => return trouble.warn(format_args!("cannot resend the firing alerts: {why}")),
        }
    }
}

#[async_trait]
impl Receiver for Alertmanager {
    fn understands(&self, event: &Event) -> bool {
        effect_of(event).is_some()
    }

    async fn deliver(&self, checked: &CheckedEvent) -> Result<(), Failure> {
        let mut alerts = self.alerts.lock().await;
        post(&self.client, alerts.news(checked, Timestamp::now())).await?;
        alerts.record(checked);
        Ok(())
    }

    /// An alert whose end was refused then expires.
    async fn note_parked(&self, checked: &CheckedEvent) {
        self.alerts.lock().await.record(checked);
    }

    async fn resume(&self, history: &History<'_>) -> Result<()> {
        let mut alerts = Alerts::new(self.lifetime);
        history.replay(|checked| alerts.record(&checked))?;
        *self.alerts.lock().await = alerts;
        self.renew_now.notify_one();
        Ok(())
    }
}
