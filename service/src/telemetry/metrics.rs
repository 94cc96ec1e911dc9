//! Metrics that are read off plain values when they are asked for, so that counting costs next to nothing.

use std::sync::{Once, OnceLock};

use opentelemetry::KeyValue;
use opentelemetry::metrics::{AsyncInstrument, Meter};

use super::tracking::{Tracked, Tracker};

/// One for each way out. Readers that shared a provider would each add the other's observations to their counters.
pub(super) static METERS: OnceLock<Vec<Meter>> = OnceLock::new();

fn meters() -> &'static [Meter] {
    METERS.get().map_or(&[], Vec::as_slice)
}

/// Takes one value of a metric, with its labels.
pub type Observer<'a> = &'a dyn Fn(f64, &[KeyValue]);

pub struct Metric<T> {
    is_counter: bool,
    name: &'static str,
    description: &'static str,
    read: fn(&T, Observer),
    unit: &'static str,
}

impl<T> Metric<T> {
    pub const fn counter(name: &'static str, description: &'static str, read: fn(&T, Observer)) -> Self {
        Metric { is_counter: true, name, description, read, unit: "" }
    }

    pub const fn gauge(name: &'static str, description: &'static str, read: fn(&T, Observer)) -> Self {
        Metric { is_counter: false, name, description, read, unit: "" }
    }

    pub const fn seconds(name: &'static str, description: &'static str, read: fn(&T, Observer)) -> Self {
        Metric { is_counter: false, name, description, read, unit: "s" }
    }
}

/// The metrics of one kind of thing. A thing's series last as long as it is tracked.
pub struct Metrics<T: 'static> {
    metrics: &'static [Metric<T>],
    things: Tracker<T>,
    registration: Once,
}

impl<T: Send> Metrics<T> {
    pub const fn new(metrics: &'static [Metric<T>]) -> Self {
        Metrics { metrics, things: Tracker::new(), registration: Once::new() }
    }

    pub fn track(&'static self, thing: T) -> Tracked<T> {
        self.registration.call_once(|| meters().iter().for_each(|meter| self.register(meter)));
        self.things.track(thing)
    }

    fn register(&'static self, meter: &Meter) {
        for &Metric { is_counter, name, description, read, unit } in self.metrics {
            let observe = move |instrument: &dyn AsyncInstrument<f64>| {
                self.things.read(|thing| read(thing, &|value, labels| instrument.observe(value, labels)));
            };
            if is_counter {
                meter.f64_observable_counter(name).with_description(description).with_callback(observe).build();
            } else {
                let gauge = meter.f64_observable_gauge(name).with_description(description).with_unit(unit);
                gauge.with_callback(observe).build();
            }
        }
    }
}

/// A histogram in seconds. Its series never go away, so its labels must come from a fixed set.
pub struct Durations(Vec<opentelemetry::metrics::Histogram<f64>>);

impl Durations {
    pub fn new(name: &'static str, description: &'static str, bounds: &[f64]) -> Durations {
        let build = |meter: &Meter| {
            let histogram = meter.f64_histogram(name).with_description(description).with_unit("s");
            histogram.with_boundaries(bounds.into()).build()
        };
        Durations(meters().iter().map(build).collect())
    }

    pub fn record(&self, seconds: f64, labels: &[KeyValue]) {
        self.0.iter().for_each(|histogram| histogram.record(seconds, labels));
    }
}
