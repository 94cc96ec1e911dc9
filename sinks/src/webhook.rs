//! Any service that takes JSON.

use crate::client::IDEMPOTENCY_KEY;
use crate::{Client, Failure, Parcel, Receiver};

/// These are about the body. A wrong URL or credential fails every event alike, and must not empty the topic.
const REFUSALS: [u16; 4] = [400, 409, 413, 422];

pub(crate) struct Webhook(pub Client);

impl Receiver for Webhook {
    fn deliver(&mut self, parcel: &Parcel) -> Result<(), Failure> {
        self.0.post(&parcel.json, &[(IDEMPOTENCY_KEY, &parcel.event.id)], &REFUSALS)
    }
}
