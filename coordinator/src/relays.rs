//! Reads what the coordinators of other partitions have for this one's patterns.

use std::collections::VecDeque;

use isoline_connector::{Cluster, Definitions, Error, Follower, Message, Origin, Probe, Result, Topic};
use isoline_engine::protocol::coordinator::CoordinatorMachine;
use isoline_schemas::{Relays, decode};

pub struct RelayInbox {
    follower: Follower,
    /// Read, and not yet handed over.
    held: VecDeque<(i64, Relays)>,
}

impl RelayInbox {
    /// Goes on from the coordinator's stored offset.
    pub fn open(
        cluster: &Cluster,
        probe: &Probe,
        partition: i32,
        coordinator: &CoordinatorMachine,
    ) -> Result<RelayInbox> {
        let topic = cluster.topic(Topic::Relays);
        let (start, end) = (probe.starts(&topic, &[partition])?[0], probe.ends(&topic, &[partition])?[0]);
        let stored = coordinator.next_relay_offset().unwrap_or(0);
        if !(start..=end).contains(&stored) {
            tracing::warn!(partition, "`{topic}` no longer has offset {stored}, so patterns may have missed inputs");
        }
        let next = if (start..=end).contains(&stored) { stored } else { start };
        let follower = Follower::open_partitions(cluster, probe, &topic, &[partition], Origin::At(next))?;
        Ok(RelayInbox { follower, held: VecDeque::new() })
    }

    /// Waits until there may be something to feed.
    pub async fn arrival(&self) {
        self.follower.arrival().await;
    }

    /// Hands over a batch, and says how many records that was. The coordinator must have been given `definitions`.
    pub fn feed(&mut self, definitions: &Definitions, coordinator: &mut CoordinatorMachine) -> Result<usize> {
        let mut unreadable = None;
        if self.held.is_empty() {
            self.follower.drain(|record| match decode(record.payload().unwrap_or_default()) {
                Ok(relays) => self.held.push_back((record.offset(), relays)),
                Err(why) => {
                    unreadable.get_or_insert(format!(
                        "cannot read offset {} of `{}`: {why}",
                        record.offset(),
                        record.topic()
                    ));
                }
            })?;
        }
        // Going on would lose occurrences, and keep a standby of the right version from taking over.
        unreadable.map_or(Ok(()), |why| Err(Error::Setting(why)))?;
        let mut count = 0;
        while let Some((offset, record)) =
            self.held.pop_front_if(|(_, it)| definitions.has_reached(it.definitions_read))
        {
            coordinator.handle_relays(offset, &record.relays);
            count += 1;
        }
        Ok(count)
    }
}
