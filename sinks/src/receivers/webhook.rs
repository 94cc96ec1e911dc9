//! Any service that takes JSON.

use async_trait::async_trait;

use crate::client::{IDEMPOTENCY_KEY, ReceiverClient};
use crate::event::CheckedEvent;
use crate::failure::Failure;
use crate::receiver::{Kind, Receiver};

pub const KIND: Kind = Kind {
    name: "webhook",
    about: "Post each event's JSON, with its id as the Idempotency-Key",
    options: Vec::new,
    printout: |_| None,
    start: |_, client| Box::new(Webhook(client)),
};

/// These are about the body. A wrong URL or credential fails every event alike, and must not empty the topic.
const REFUSALS: [u16; 4] = [400, 409, 413, 422];

struct Webhook(ReceiverClient);

#[async_trait]
impl Receiver for Webhook {
    async fn deliver(&self, checked: &CheckedEvent) -> Result<(), Failure> {
        self.0.post(&checked.json, &[(IDEMPOTENCY_KEY, &checked.event.id)], &REFUSALS).await
    }
}
