use isoline_language::{Nanos, SECOND};
use isoline_schemas::{Downlink, Uplink, decode, encode};

use super::{Error, Event, Monitors, unreadable};
use crate::coordinator;
use crate::keyspace::Share;

/// Settles what the sites report, and finds the events.
///
/// After any other call, send what [`Coordinator::poll`] gives to every site, in order. It waits for the slowest site
/// for as long as that takes.
#[derive(Debug)]
pub struct Coordinator {
    inner: coordinator::Coordinator,
    monitors: Monitors,
    events: Vec<Event>,
    /// It moves only when told to, and has the coordinator repeat how far it has come.
    clock: Nanos,
}

impl Coordinator {
    /// It learns from the sites how many there are.
    #[must_use]
    pub fn new(monitors: &Monitors) -> Coordinator {
        let mut inner = coordinator::Coordinator::new(Share::WHOLE, 0, 0, []);
        inner.set_definitions(0, monitors.monitors.clone());
        inner.set_patterns(monitors.patterns.clone());
        Coordinator { inner, monitors: monitors.clone(), events: Vec::new(), clock: 0 }
    }

    /// Takes a message from a site.
    ///
    /// # Errors
    ///
    /// If it is not one, is damaged, or comes from a site with other monitors.
    pub fn receive(&mut self, message: &[u8]) -> Result<(), Error> {
        let uplink: Uplink = decode(message).map_err(unreadable)?;
        for update in uplink.sites.iter().flat_map(|site| &site.monitors) {
            if self.monitors.monitors.iter().all(|(definition, _)| definition.version != update.version) {
                return Err(Error(format!("a site has another `{}`; give all the same monitors", update.monitor)));
            }
        }
        self.inner.handle_uplink(self.clock, uplink);
        Ok(())
    }

    /// Has the coordinator repeat how far it has come, so that a site can notice a message that it has missed.
    ///
    /// If messages can be lost, call this about every second. Repeated and overtaken ones do no harm.
    pub fn flush(&mut self) {
        self.clock += SECOND;
    }

    /// The next message for all the sites. Call it until it gives `None`.
    pub fn poll(&mut self) -> Option<Vec<u8>> {
        let step = self.inner.step(self.clock, false);
        self.events.extend(step.events.into_iter().map(Event::new));
        let downlink = Downlink { directives: step.directives, progress: step.progress };
        (downlink != Downlink::default()).then(|| encode(&downlink))
    }

    /// The events that [`Coordinator::poll`] has found since the last call. Each monitor's are in order of time.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// What has gone wrong with functions so far: results that were not finite, and bounds that were false.
    #[must_use]
    pub fn warnings(&self) -> Vec<String> {
        self.inner.function_trouble().map(|(monitor, trouble)| format!("in `{monitor}`, {trouble}")).collect()
    }
}
