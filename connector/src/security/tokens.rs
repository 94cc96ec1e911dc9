//! Keeps a fresh token in every client of a cluster.
//!
//! Tokens are handed over, not asked for. rdkafka's token callback runs only in a client that is being polled, never
//! runs in an admin client, and cannot pass the extensions that some clusters require.

use std::ffi::{CString, c_char};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::admin::AdminClient;
use rdkafka::bindings::rd_kafka_oauthbearer_set_token;
use rdkafka::client::Client;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};
use rdkafka::types::RDKafkaRespErr;

use super::Issuer;
use crate::{Error, MILLISECOND, Result, Sparing, wall_clock};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_DELAY: Duration = Duration::from_secs(2);

pub(crate) struct Tokens {
    issuer: Issuer,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    holders: Vec<Weak<dyn Holder>>,
}

pub(crate) struct Token {
    value: CString,
    extensions: Vec<CString>,
    /// By the wall clock, which is librdkafka's and the broker's, and which goes on while a machine sleeps.
    renew_at_ms: i64,
    expires_at_ms: i64,
}

impl Tokens {
    /// Nothing is fetched until there is a client. The thread that renews ends with the last reference and client.
    pub(crate) fn start(issuer: Issuer) -> Arc<Tokens> {
        let tokens = Arc::new(Tokens { issuer, state: Mutex::default() });
        let own = tokens.clone();
        let renewer = thread::Builder::new().name("tokens".into()).spawn(move || {
            let mut trouble = Sparing::default();
            while Arc::strong_count(&own) > 1 || own.has_clients() {
                if let Err(error) = own.renew_if_due() {
                    trouble.warn(format_args!("{error}; trying again"));
                    thread::sleep(RETRY_DELAY);
                }
                thread::sleep(CHECK_INTERVAL);
            }
        });
        renewer.expect("the system can start a thread");
        tokens
    }

    /// Gives the client a token now, and each later one for as long as it lives.
    pub(crate) fn supply(&self, client: Arc<dyn Holder>) -> Result<()> {
        let mut state = self.state.lock().unwrap();
        if state.token.as_ref().is_none_or(|token| token.expires_at_ms <= now_ms()) {
            state.replace(self.fetch()?)?;
        }
        state.token.iter().try_for_each(|token| client.take(token))?;
        state.holders.retain(|holder| holder.strong_count() > 0);
        state.holders.push(Arc::downgrade(&client));
        Ok(())
    }

    fn has_clients(&self) -> bool {
        self.state.lock().unwrap().holders.iter().any(|holder| holder.strong_count() > 0)
    }

    fn renew_if_due(&self) -> Result<()> {
        if self.state.lock().unwrap().token.as_ref().is_some_and(|token| token.renew_at_ms <= now_ms()) {
            // A slow provider must not hold up new clients while the old token still serves.
            let token = self.fetch()?;
            self.state.lock().unwrap().replace(token)?;
        }
        Ok(())
    }

    fn fetch(&self) -> Result<Token> {
        let started = Instant::now();
        let (value, lifetime) = self.issuer.issue()?;
        let (asked_at_ms, lifetime_ms) = (now_ms() - started.elapsed().as_millis() as i64, lifetime.as_millis() as i64);
        let for_c = |text: &String| CString::new(text.as_str()).map_err(|_| unusable());
        Ok(Token {
            value: for_c(&value)?,
            extensions: self.issuer.extensions.iter().map(for_c).collect::<Result<_>>()?,
            renew_at_ms: asked_at_ms + lifetime_ms / 2,
            expires_at_ms: asked_at_ms + lifetime_ms,
        })
    }
}

impl State {
    fn replace(&mut self, token: Token) -> Result<()> {
        self.holders.iter().filter_map(Weak::upgrade).try_for_each(|holder| holder.take(&token))?;
        self.token = Some(token);
        Ok(())
    }
}

fn now_ms() -> i64 {
    wall_clock() / MILLISECOND
}

fn unusable() -> Error {
    Error::failed("use the token", "it has expired, or it or `sasl.oauthbearer.extensions` has illegal characters")
}

/// A client of any kind.
pub(crate) trait Holder: Send + Sync {
    fn take(&self, token: &Token) -> Result<()>;
}

impl<C: ConsumerContext> Holder for BaseConsumer<C> {
    fn take(&self, token: &Token) -> Result<()> {
        set_token(self.client(), token)
    }
}

impl<C: ProducerContext> Holder for BaseProducer<C> {
    fn take(&self, token: &Token) -> Result<()> {
        set_token(self.client(), token)
    }
}

impl<C: ClientContext> Holder for AdminClient<C> {
    fn take(&self, token: &Token) -> Result<()> {
        set_token(self.inner(), token)
    }
}

#[expect(unsafe_code, reason = "rdkafka has no safe way to give an admin client a token")]
fn set_token<C: ClientContext>(client: &Client<C>, token: &Token) -> Result<()> {
    let mut extensions: Vec<*const c_char> = token.extensions.iter().map(|text| text.as_ptr()).collect();
    // It is never shown, since it may quote the token.
    let mut complaint: [c_char; 512] = [0; 512];
    // SAFETY: the borrow keeps the client alive, and any thread may make this call. The strings end in NUL and are
    // copied before it returns, and both lengths are those of their buffers.
    let code = unsafe {
        rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            token.value.as_ptr(),
            token.expires_at_ms,
            // The broker takes the principal from the token. This one is only for librdkafka's log.
            c"isoline".as_ptr(),
            extensions.as_mut_ptr(),
            extensions.len(),
            complaint.as_mut_ptr(),
            complaint.len(),
        )
    };
    if code == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR { Ok(()) } else { Err(unusable()) }
}
