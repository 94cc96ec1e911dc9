//! What the newest records of a source topic show.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use isoline_connector::{
    Cluster, Error, Follower, MILLISECOND, Message, Origin, Stop, fetch_schema, source_record, wall_clock,
};
use isoline_engine::{Backtest, MAIN_LOCATION, Mode, Placement, Site};
use isoline_language::{Fields, Format, Monitor, Nanos, Reading, Source, format_duration};
use isoline_readings::Decoder;
use isoline_schemas::SiteId;

use super::first_definition;
use super::status::{timestamp, whole_seconds};
use crate::failure::Misuse;
use crate::monitor_file::LoadedFile;
use crate::terminal::{counted, printable, warn};

const RECORDS_PER_PARTITION: i64 = 2_000;
/// Listing a record's fields is much slower than decoding it.
const LISTED_PER_PARTITION: u32 = 200;
const FIELDS_SHOWN_MAX: usize = 100;

/// Every reading that is behind its site's clock is late for this monitor, so the site measures the longest delay.
const STRICTEST_MONITOR: &str = "
[source]
topic = 'sample'
lateness = '0s'

[[monitor]]
name = 'sample'
when = 'nodes() > 0'
last = 1
every = '1ms'";

#[derive(Default)]
pub struct Sample {
    pub records: u64,
    pub newest: Option<Nanos>,
    oldest: Option<Nanos>,
    readings: u64,
    /// Records with anything that cannot be read.
    rejected: u64,
    /// The number of the last of them.
    last_rejected: Option<u64>,
    first_rejection: Option<String>,
    /// The first partition on which each node was seen.
    nodes: HashMap<String, i32>,
    split_nodes: HashSet<String>,
    /// One more than is shown, if there are more.
    fields: Vec<String>,
    unseen_fields: Vec<String>,
    sites: HashMap<i32, Site>,
    lateness_needed_ms: i64,
}

impl Sample {
    pub fn take(cluster: &Cluster, file: &LoadedFile) -> anyhow::Result<Sample> {
        Sample::read(cluster, &file.source()?.topic, decoder_for(file)?)
    }

    pub fn read(cluster: &Cluster, topic: &str, mut decoder: Decoder) -> anyhow::Result<Sample> {
        let mut sample = Sample::default();
        let mut follower = Follower::open(cluster, topic, Origin::Last(RECORDS_PER_PARTITION))?;
        let mut listed = HashMap::<i32, u32>::new();
        let mut fetched = Ok(());
        follower.read_to_end(&Stop::default(), |message| {
            let Some(record) = source_record(message, &decoder).filter(|_| fetched.is_ok()) else { return };
            if let Some(id) = decoder.needed_schema(record) {
                fetched = fetch_schema(cluster, topic, id).map(|texts| decoder.add_schema(id, texts.as_deref()));
            }
            let written = message.timestamp().to_millis().and_then(|millis| millis.checked_mul(MILLISECOND));
            sample.records += 1;
            decoder.decode(record, |decoded| match decoded {
                Ok(reading) => sample.add(wall_clock(), reading, message.partition(), written),
                Err(rejection) => sample.reject(rejection),
            });
            let listed = listed.entry(message.partition()).or_default();
            if *listed < LISTED_PER_PARTITION {
                *listed += 1;
                sample.note_fields(decoder.list_fields(record));
            }
        })?;
        if let Err(Error::Setting(message)) = fetched {
            return Err(Misuse::Call(message).into());
        }
        fetched?;
        if sample.readings > 0 {
            sample.unseen_fields = decoder.unseen_fields();
        }
        Ok(sample)
    }

    fn add(&mut self, now: Nanos, reading: &Reading, partition: i32, written: Option<Nanos>) {
        let site = self.sites.entry(partition).or_insert_with(|| strictest_site(partition));
        if let Err(why) = site.handle_reading(now, reading, None, written) {
            return self.reject(format_args!("from `{}`, and {why}", reading.node));
        }
        self.lateness_needed_ms = self.lateness_needed_ms.max(site.counts_mut().lateness_needed_ms);
        self.readings += 1;
        self.oldest = Some(reading.time.min(self.oldest.unwrap_or(Nanos::MAX)));
        self.newest = self.newest.max(Some(reading.time));
        if *self.nodes.entry(reading.node.clone()).or_insert(partition) != partition {
            self.split_nodes.insert(reading.node.clone());
        }
    }

    fn note_fields(&mut self, names: Vec<String>) {
        for name in names {
            if self.fields.len() <= FIELDS_SHOWN_MAX && !self.fields.contains(&name) {
                self.fields.push(name);
            }
        }
    }

    fn reject(&mut self, why: impl ToString) {
        self.rejected += u64::from(self.last_rejected.replace(self.records) != Some(self.records));
        self.first_rejection.get_or_insert_with(|| why.to_string());
    }

    /// Prints whatever would keep the monitors from giving the right events.
    pub fn warn(&self, source: &Source) {
        if let Some(rejection) = &self.first_rejection {
            let newest = counted(self.records, "record");
            warn(format!("{} of the topic's newest {newest} cannot be read; the first is {rejection}", self.rejected));
        }
        for field in &self.unseen_fields {
            warn(format!("none of the topic's newest records has the field `{field}`"));
        }
        if let Some(example) = self.split_nodes.iter().min() {
            let nodes = counted(self.split_nodes.len() as u64, "node");
            warn(format!("found {nodes} on more than one partition, such as `{example}`; key the records by node"));
        }
        // A site rounds a delay up by a millisecond.
        if self.lateness_needed_ms - 1 > source.lateness / MILLISECOND {
            let (given, needed) = (format_duration(source.lateness), whole_seconds(self.lateness_needed_ms));
            warn(format!("readings come more than {given} out of order; set lateness = \"{needed}\" in [source]"));
        }
    }

    pub fn describe_fields(&self) -> Option<String> {
        let shown: Vec<_> = self.fields.iter().take(FIELDS_SHOWN_MAX).map(|name| format!("`{name}`")).collect();
        let more = if self.fields.len() > shown.len() { " and more" } else { "" };
        (!shown.is_empty()).then(|| format!("Its records have the fields {}{more}.", shown.join(", ")))
    }

    /// A few sentences on the readings, if there are any.
    pub fn describe(&self, source: &Source) -> Option<String> {
        let (readings, nodes) = (counted(self.readings, "reading"), counted(self.nodes.len() as u64, "node"));
        let (oldest, newest) = (timestamp(self.oldest?), timestamp(self.newest?));
        let clock = match &source.time[..] {
            [] if source.format == Format::Influx => "the lines' timestamps, or else the records'".into(),
            [] => "the records' timestamps".into(),
            fields => format!("`{}`", printable(&fields.join("` and `"))),
        };
        let placement = if self.split_nodes.is_empty() { "No node spans" } else { "Nodes span" };
        let order = match self.lateness_needed_ms {
            0 => "any `lateness` will do".into(),
            millis => format!("these readings need lateness = \"{}\"", whole_seconds(millis)),
        };
        let times = format!("Their times, read from {clock}, run from {oldest} to {newest}.");
        Some(format!("It ends with {readings} from {nodes}.\n{times}\n{placement} partitions, and {order}."))
    }
}

fn strictest_site(partition: i32) -> Site {
    let monitor = Monitor::from_definition(STRICTEST_MONITOR).expect("the monitor above is valid");
    let id = SiteId { location: MAIN_LOCATION.into(), partition };
    Site::new(id, 0, partition + 1, vec![(first_definition(&monitor, 0, None), Arc::new(monitor))])
}

/// The fields that the file's monitors use.
pub fn fields_of(file: &LoadedFile) -> Fields {
    Backtest::new(file.monitors.clone(), Mode::Central, Placement::Partitions(1)).fields().clone()
}

/// It fails if the file's `[source]` cannot be used, as a worker's would.
pub fn decoder_for(file: &LoadedFile) -> Result<Decoder, Misuse> {
    Decoder::new(file.source()?, &fields_of(file)).map_err(|error| Misuse::Call(format!("{}: {error}", file.name())))
}

#[cfg(test)]
mod tests {
    use isoline_language::SECOND;

    use super::*;

    const NOW: Nanos = 1_800_000_000 * SECOND;

    /// Each reading is a partition, a node and its age in seconds.
    fn sample_of(readings: &[(i32, &str, i64)]) -> Sample {
        let mut sample = Sample::default();
        for &(partition, node, age) in readings {
            let mut reading = Reading::default();
            (reading.node, reading.time) = (node.into(), NOW - age * SECOND);
            sample.add(NOW, &reading, partition, None);
        }
        sample
    }

    fn describe(sample: &Sample) -> String {
        sample.describe(&Monitor::from_definition(STRICTEST_MONITOR).unwrap().source).unwrap()
    }

    #[test]
    fn lateness_is_measured_against_each_partitions_own_clock() {
        let in_order = sample_of(&[(0, "a", 10), (0, "b", 10), (1, "c", 900), (1, "d", 900), (0, "a", 10)]);
        assert!(describe(&in_order).ends_with("No node spans partitions, and any `lateness` will do."));
        let delayed = sample_of(&[(0, "a", 10), (0, "b", 10), (0, "c", 50), (1, "c", 5)]);
        assert!(describe(&delayed).ends_with("Nodes span partitions, and these readings need lateness = \"41s\"."));
    }

    #[test]
    fn a_reading_that_a_worker_would_reject_is_not_the_newest() {
        let sample = sample_of(&[(0, "a", 10), (0, "b", -7200)]);
        assert_eq!((sample.newest, sample.rejected), (Some(NOW - 10 * SECOND), 1));
    }
}
