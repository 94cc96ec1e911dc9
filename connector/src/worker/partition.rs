//! The thread that drives the sites of one partition. It never waits for the broker's answer.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use isoline_language::{Nanos, SECOND};
use isoline_schemas::{Downlink, SiteId};

use super::Worker;
use super::feed::Feed;
use super::link::Link;
use super::reader::{Reader, Watermark};
use super::rejected::Rejected;
use crate::{Defined, Error, Result, Stop, wall_clock};

pub(super) enum Order {
    /// Monitors with one source, and a feed that fills their windows.
    Add(Vec<Defined>, Feed),
    Remove(String),
    Downlinks(Arc<[Downlink]>),
    Watermark(Watermark),
    PartitionCount(i32),
}

pub(super) struct Partition {
    pub worker: Worker,
    pub link: Link,
    pub rejected: Arc<Rejected>,
    pub topic: String,
    pub id: SiteId,
    pub run: i64,
    pub partition_count: i32,
}

impl Partition {
    pub fn run(mut self, stop: &Stop, orders: &mpsc::Receiver<Order>) -> Result<()> {
        let mut readers: Vec<Reader> = Vec::new();
        let (mut last_beat, mut position) = (0, None);
        while !stop.is_set() {
            let now = wall_clock();
            for order in orders.try_iter() {
                self.obey(now, order, &mut readers)?;
            }
            let mut has_more = self.read(now, &mut readers)?;
            if let Some(&time) = self.worker.input_end.get() {
                readers.iter_mut().for_each(|reader| reader.site.handle_end_of_input(time));
            }

            // Beating on the second brings all partitions' heartbeats together.
            let heartbeat = std::mem::replace(&mut last_beat, now / SECOND) != now / SECOND;
            for update in readers.iter_mut().filter_map(|reader| reader.poll_update(now, heartbeat)) {
                self.link.send(update);
                // An update has a bounded size, so the site may have more to say.
                has_more = true;
            }
            let reached = readers.iter().map(|reader| reader.span().end).min();
            if std::mem::replace(&mut position, reached) != reached {
                self.worker.set_position(&self.topic, self.id.partition, reached);
            }
            if !has_more {
                thread::park_timeout(Duration::from_nanos((SECOND - now % SECOND) as u64));
            }
        }
        Ok(())
    }

    fn obey(&mut self, now: Nanos, order: Order, readers: &mut Vec<Reader>) -> Result<()> {
        match order {
            Order::Add(monitors, feed) => {
                readers.push(Reader::new(self.id.clone(), self.run, self.partition_count, monitors, feed)?);
            }
            Order::Remove(name) => readers.retain_mut(|reader| {
                if reader.names.remove(&name) {
                    reader.site.remove_monitor(&name);
                }
                !reader.site.is_empty()
            }),
            Order::Downlinks(downlinks) => {
                for downlink in downlinks.iter() {
                    self.check_run(downlink, readers)?;
                    readers.iter_mut().for_each(|reader| reader.site.handle_downlink(now, downlink));
                }
            }
            Order::Watermark(watermark) => readers.iter_mut().for_each(|reader| reader.handle_watermark(watermark)),
            Order::PartitionCount(count) => {
                self.partition_count = count;
                readers.iter_mut().for_each(|reader| reader.site.set_partitions(count));
            }
        }
        Ok(())
    }

    /// A worker that thaws may claim a partition that it has lost, and silence the true owner until that claims again.
    fn check_run(&self, downlink: &Downlink, readers: &[Reader]) -> Result<()> {
        for directive in &downlink.directives {
            let mut members = directive.opening.iter().flat_map(|opening| &opening.members);
            if members.any(|member| member.site == self.id && member.run > self.run)
                && readers.iter().any(|reader| reader.names.contains(&directive.monitor))
            {
                let action = format!("keep partition {} of `{}`", self.id.partition, self.topic);
                return Err(Error::failed(action, "another worker has claimed it"));
            }
        }
        Ok(())
    }

    /// Gives each reader a batch, merges those that meet, and says whether more may be waiting.
    fn read(&self, now: Nanos, readers: &mut Vec<Reader>) -> Result<bool> {
        let mut has_more = false;
        let mut index = 0;
        while index < readers.len() {
            let same_source =
                |&(other, reader): &(usize, &Reader)| other != index && reader.source == readers[index].source;
            let others: Vec<_> =
                readers.iter().enumerate().filter(same_source).map(|(_, reader)| reader.span()).collect();
            has_more |= readers[index].read(now, &others, &self.rejected)?;

            match (0..readers.len()).find(|&other| other != index && readers[other].can_absorb(&readers[index])) {
                Some(other) => {
                    let younger = readers.remove(index.max(other));
                    tracing::debug!("{:?} now share a reader of {}/{}", younger.names, self.topic, self.id.partition);
                    readers[index.min(other)].absorb(younger)?;
                }
                None => index += 1,
            }
        }
        Ok(has_more)
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        self.worker.set_position(&self.topic, self.id.partition, None);
    }
}
