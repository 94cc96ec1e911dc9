//! What a kind of receiver has to provide.

use async_trait::async_trait;
use clap::{Arg, ArgMatches};
use isoline_connector::Result;
use isoline_schemas::Event;

use crate::client::ReceiverClient;
use crate::event::CheckedEvent;
use crate::failure::Failure;
use crate::history::History;

/// A kind of receiver, and its subcommand of `isoline sink`.
pub struct Kind {
    /// It also names the sink, unless the user does.
    pub name: &'static str,
    /// Its line in the help.
    pub about: &'static str,
    /// Its own options, beside those that every sink has.
    pub options: fn() -> Vec<Arg>,
    /// What to print in place of delivering, if its options ask for that.
    pub printout: fn(&ArgMatches) -> Option<String>,
    pub start: fn(&ArgMatches, ReceiverClient) -> Box<dyn Receiver>,
}

/// It is given one event at a time.
#[async_trait]
pub trait Receiver: Send + Sync {
    fn understands(&self, _: &Event) -> bool {
        true
    }

    async fn deliver(&self, checked: &CheckedEvent) -> Result<(), Failure>;

    async fn note_parked(&self, _: &CheckedEvent) {}

    /// Called before reading starts at a new place, for a receiver that must know what came before it.
    async fn resume(&self, _: &History<'_>) -> Result<()> {
        Ok(())
    }
}
