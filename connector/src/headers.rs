//! The headers of records that others may have written.

use std::panic::{self, AssertUnwindSafe};

use rdkafka::message::{Headers, Message};

/// The value of the last header of that name.
pub fn header<'a>(record: &'a impl Message, name: &str) -> Option<&'a [u8]> {
    let headers = record.headers()?;
    // The client panics on a name that is not UTF-8, and no record may stop a role.
    let read = |index| panic::catch_unwind(AssertUnwindSafe(|| headers.try_get(index))).ok().flatten();
    (0..headers.count()).rev().filter_map(read).find(|header| header.key == name)?.value
}
