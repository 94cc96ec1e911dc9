//! `isoline sink`

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use isoline_connector::telemetry::{Role, Telemetry};
use isoline_language::is_name;
use isoline_sinks::{Client, Counts, Kind, Progress, Sink, proton_definition};
use jiff::SignedDuration;

use super::Connection;
use super::errors::explain;
use super::listen::Listen;
use super::roles::stop_on_signal;
use crate::failure::Misuse;

const EXAMPLES: &str = "\
Examples:
  isoline sink alertmanager http://alertmanager:9093 --brokers kafka:9092
  isoline sink webhook https://example.org/hook --name pager --only spread,dry-air --brokers kafka:9092
  isoline sink proton --definition > isoline.json
  isoline sink proton http://proton:8080/ProtonOnWebServer --brokers kafka:9092

Each variable ISOLINE_SINK_HEADER_NAME adds a header, with - for each _ in NAME:
  ISOLINE_SINK_HEADER_AUTHORIZATION='Bearer ...'";

const USUAL_PORT: u16 = 7422;

/// How long a stopping sink waits for a receiver or a broker. Leaving sooner only repeats the event in hand.
const STOP_GRACE: Duration = Duration::from_secs(3);

/// Deliver the events to another system, in order and at least once
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct SinkCommand {
    #[command(subcommand)]
    receiver: Receiver,
}

#[derive(clap::Subcommand)]
enum Receiver {
    /// Raise and resolve alerts in Prometheus's Alertmanager
    #[command(after_help = EXAMPLES)]
    Alertmanager {
        /// How often firing alerts are sent again; one expires after ten such periods of silence
        #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = period)]
        resend_every: Duration,

        #[command(flatten)]
        options: Options,
    },
    /// Post each event's JSON, with its id as the Idempotency-Key
    #[command(after_help = EXAMPLES)]
    Webhook(Options),
    /// Feed an instance of IBM PROTON
    #[command(after_help = EXAMPLES)]
    Proton {
        /// Print a PROTON definition that declares isoline's event types, and deliver nothing
        #[arg(long)]
        definition: bool,

        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
struct Options {
    /// The receiver. Use the variable if the URL holds a secret
    #[arg(env = "ISOLINE_SINK_URL", hide_env_values = true)]
    url: Option<String>,

    /// Names the consumer group PREFIX.sink.NAME; each receiver needs its own [default: the kind of sink]
    #[arg(long, value_parser = name)]
    name: Option<String>,

    /// Deliver only the events of these monitors and patterns
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = name)]
    only: Vec<String>,

    /// If this name has never run, start with the events that the topic already holds
    #[arg(long)]
    from_beginning: bool,

    /// A PEM file with the receiver's CA, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,

    #[command(flatten)]
    listen: Listen,

    #[command(flatten)]
    connection: Connection,
}

fn name(text: &str) -> Result<String, &'static str> {
    is_name(text).then(|| text.into()).ok_or("a name is short, and made of letters, digits, `-` and `_`")
}

fn period(text: &str) -> Result<Duration, &'static str> {
    let period = text.parse::<SignedDuration>().ok().filter(|period| (1..=3600).contains(&period.as_secs()));
    period.map(SignedDuration::unsigned_abs).ok_or("give a time from 1s to 1h")
}

impl SinkCommand {
    pub fn run(self) -> anyhow::Result<()> {
        match self.receiver {
            Receiver::Alertmanager { resend_every, options } => {
                options.run(Kind::Alertmanager { resend_every }, "alertmanager")
            }
            Receiver::Webhook(options) => options.run(Kind::Webhook, "webhook"),
            Receiver::Proton { definition: true, .. } => Ok(writeln!(io::stdout(), "{:#}", proton_definition())?),
            Receiver::Proton { options, .. } => options.run(Kind::Proton, "proton"),
        }
    }
}

impl Options {
    fn run(self, kind: Kind, default_name: &str) -> anyhow::Result<()> {
        let url = self.url.ok_or_else(|| Misuse::Call("give the receiver's URL, or set ISOLINE_SINK_URL".into()))?;
        let client = Client::new(&url, env::vars_os(), self.ca_file.as_deref()).map_err(explain)?;
        let progress = Progress::default();
        let sink = Sink {
            cluster: self.connection.cluster()?,
            name: self.name.unwrap_or_else(|| default_name.into()),
            only: self.only.into_iter().collect(),
            from_beginning: self.from_beginning,
            progress: progress.clone(),
        };
        let listener = self.listen.bind(USUAL_PORT)?;
        let _telemetry = Telemetry::start(listener, &[Role::Sink], Default::default()).map_err(explain)?;
        let stop = stop_on_signal()?;
        let (finish, finished) = mpsc::channel();
        thread::spawn({
            let stop = stop.clone();
            move || finish.send(sink.cluster.wait_for_access(false, &stop).and_then(|()| sink.run(kind, client, &stop)))
        });
        loop {
            let is_stopping = stop.is_set();
            match finished.recv_timeout(if is_stopping { STOP_GRACE } else { Duration::from_millis(100) }) {
                Ok(outcome) => break outcome.map_err(explain)?,
                Err(mpsc::RecvTimeoutError::Disconnected) => anyhow::bail!("the sink has crashed"),
                Err(_) if is_stopping => {
                    break tracing::warn!("gave up waiting; the last event may be delivered again");
                }
                Err(_) => {}
            }
        }
        let Counts { delivered, retried, parked, skipped, .. } = progress.counts();
        tracing::info!(delivered, parked, skipped, retried, "the sink has stopped");
        Ok(())
    }
}
