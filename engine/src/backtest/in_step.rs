//! Sites that keep pace with each other and a network that takes no time: a live system with nothing amiss.

use isoline_language::Reading;

use super::hub::Hub;
use super::{Closing, Fleet};
use crate::group;
use crate::site::Site;

pub struct InStep {
    hub: Hub,
    sites: Vec<Site>,
}

impl InStep {
    pub fn new(hub: Hub) -> Self {
        Self { sites: (0..hub.sites).map(|partition| hub.new_site(partition, 0)).collect(), hub }
    }
}

impl Fleet for InStep {
    fn hub(&mut self) -> &mut Hub {
        &mut self.hub
    }

    fn insert(&mut self, site: usize, reading: &Reading) {
        self.sites[site].insert(group::id_of(&reading.node), reading);
    }

    #[cfg(test)]
    fn delete(&mut self, site: usize, node: &str, time: isoline_language::Nanos) {
        self.sites[site].handle_tombstone(node.as_bytes(), time);
    }

    fn close(&mut self, closing: Closing) {
        self.sites.iter_mut().for_each(|site| site.close(|every| closing.last_tick(every)));
        // One heartbeat a tick is usually enough. More are needed only after a synchronisation at an earlier tick.
        let mut heartbeat = true;
        loop {
            for site in &mut self.sites {
                let mut heartbeat = heartbeat;
                while let Some(update) = site.poll_update(0, std::mem::take(&mut heartbeat)) {
                    self.hub.stats.count_update(&update);
                    self.hub.deliver(0, update);
                }
            }
            let downlink = self.hub.step(0);
            self.sites.iter_mut().for_each(|site| site.handle_downlink(0, &downlink));
            let is_quiet = downlink.directives.is_empty();
            if is_quiet && closing.is_settled(&self.hub) {
                return;
            }
            if is_quiet && heartbeat && downlink.progress.is_empty() {
                // Only a monitor whose first tick is still to come can be unsettled now.
                return;
            }
            heartbeat = is_quiet;
        }
    }

    fn finish(&mut self, closing: Closing) {
        self.close(closing);
        self.sites.iter_mut().for_each(|site| self.hub.stats.count_omissions(site.counts_mut()));
    }
}
