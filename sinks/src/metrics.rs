//! A sink's counts, as metrics.

use isoline_service::telemetry::{Metric, Metrics, Tracked};
use opentelemetry::KeyValue;

use crate::{Counts, Progress, Sink};

pub(crate) struct SinkMetrics {
    name: [KeyValue; 1],
    progress: Progress,
}

pub(crate) fn track(sink: &Sink) -> Tracked<SinkMetrics> {
    METRICS.track(SinkMetrics { name: [KeyValue::new("sink", sink.name.clone())], progress: sink.progress.clone() })
}

static METRICS: Metrics<SinkMetrics> = Metrics::new(&[
    Metric::counter("isoline.sink.events", "Events that the sink has dealt with", |it, observe| {
        let Counts { delivered, parked, skipped, missed, .. } = it.progress.counts();
        for (outcome, count) in [("delivered", delivered), ("parked", parked), ("skipped", skipped), ("missed", missed)]
        {
            observe(count as f64, &[it.name[0].clone(), KeyValue::new("outcome", outcome)]);
        }
    }),
    Metric::counter("isoline.sink.retries", "Deliveries that failed and were to be made again", |it, observe| {
        observe(it.progress.counts().retried as f64, &it.name)
    }),
    Metric::gauge("isoline.sink.retrying", "1 while the event in hand cannot be delivered", |it, observe| {
        observe(it.progress.counts().is_retrying.into(), &it.name)
    }),
    Metric::gauge("isoline.sink.lag", "Offsets of the events topic that are still to be dealt with", |it, observe| {
        it.progress.counts().lag.into_iter().for_each(|lag| observe(lag as f64, &it.name))
    }),
]);
