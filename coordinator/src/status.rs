//! Finding what the active coordinator last said.

use isoline_connector::{Cluster, Error, Follower, Message, Origin, Result, Stop, Topic};
use isoline_schemas::{Status, decode};

/// It may be old, so look at its time.
pub fn latest_status(cluster: &Cluster) -> Result<Option<Status>> {
    let topic = cluster.topic(Topic::Status);
    let mut newest = None;
    Follower::open(cluster, &topic, Origin::Last(1))?
        .read_to_end(&Stop::default(), |record| newest = Some(decode(record.payload().unwrap_or_default())))?;
    newest.transpose().map_err(|error| Error::failed(format!("read the last record of `{topic}`"), error))
}
