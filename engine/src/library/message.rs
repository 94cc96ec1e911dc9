//! Kafka checks the bytes of a record. A user's transport may not, so each message ends in a checksum.

use isoline_schemas::{Record, decode, encode};
use xxhash_rust::xxh3::xxh3_64;

use super::Error;

pub(super) fn seal<T: Record>(record: &T) -> Vec<u8> {
    let mut message = encode(record);
    message.extend(checksum(&message));
    message
}

pub(super) fn open<T: Record>(message: &[u8]) -> Result<T, Error> {
    let intact = message.split_last_chunk().filter(|&(body, &sum)| checksum(body) == sum);
    let (body, _) = intact.ok_or_else(|| Error("the message is damaged, or is not isoline's".into()))?;
    decode(body).map_err(|why| Error(format!("cannot read the message: {why}")))
}

fn checksum(body: &[u8]) -> [u8; 4] {
    (xxh3_64(body) as u32).to_le_bytes()
}
