//! What the newest records of a source topic show, for `check` and `apply`.

use std::collections::{HashMap, HashSet};

use anyhow::bail;
use isoline_connector::{Cluster, Follower, Message, Origin, Probe, Stop, source_record};
use isoline_engine::{Backtest, Mode, Placement};
use isoline_language::{Fields, Nanos};
use isoline_readings::{Decoder, Rejection};

use super::status::timestamp;
use crate::failure::Misuse;
use crate::monitor_file::LoadedFile;
use crate::terminal::{counted, note, printable};

const RECORDS_PER_PARTITION: i64 = 2_000;

#[derive(Default)]
pub struct Sample {
    pub records: u64,
    pub newest: Option<Nanos>,
    readings: u64,
    rejected: u64,
    first_rejection: Option<Rejection>,
    /// The first partition on which each node was seen.
    nodes: HashMap<String, i32>,
    split_nodes: HashSet<String>,
    unseen_fields: Vec<String>,
}

impl Sample {
    pub fn take(cluster: &Cluster, file: &LoadedFile) -> anyhow::Result<Sample> {
        let mut decoder = decoder_for(file)?;
        let mut sample = Sample::default();
        let mut follower = Follower::open(cluster, &file.source.topic, Origin::Last(RECORDS_PER_PARTITION))?;
        follower.read_to_end(&Stop::default(), |message| {
            let Some(record) = source_record(message) else { return };
            sample.records += 1;
            decoder.decode(record, |decoded| match decoded {
                Ok(reading) => sample.add(&reading.node, reading.time, message.partition()),
                Err(rejection) => {
                    sample.rejected += 1;
                    sample.first_rejection.get_or_insert(rejection);
                }
            });
        })?;
        if sample.readings > 0 {
            sample.unseen_fields = decoder.unseen_fields();
        }
        Ok(sample)
    }

    fn add(&mut self, node: &str, time: Nanos, partition: i32) {
        self.readings += 1;
        self.newest = self.newest.max(Some(time));
        if *self.nodes.entry(node.into()).or_insert(partition) != partition {
            self.split_nodes.insert(node.into());
        }
    }

    /// Prints whatever would keep the monitors from giving the right events.
    pub fn warn(&self) {
        let warn = |warning: String| note(format_args!("warning: {}", printable(&warning)));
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
    }
}

/// The fields that the file's monitors use.
pub fn fields_of(file: &LoadedFile) -> Fields {
    Backtest::new(file.monitors.clone(), Mode::Central, Placement::Partitions(1)).fields().clone()
}

/// It fails if the file's `[source]` cannot be used, as a worker's would.
fn decoder_for(file: &LoadedFile) -> Result<Decoder, Misuse> {
    Decoder::new(&file.source, &fields_of(file)).map_err(|error| Misuse::Call(format!("{}: {error}", file.name())))
}

/// The part of `check` that needs the cluster. It changes nothing there.
pub fn check_source(cluster: &Cluster, file: &LoadedFile) -> anyhow::Result<()> {
    let topic = &file.source.topic;
    let partitions = counted(Probe::new(cluster)?.partitions(topic)?.len() as u64, "partition");
    let sample = Sample::take(cluster, file)?;
    sample.warn();
    match sample.newest {
        None if sample.records == 0 => note(format_args!("`{topic}` has {partitions}, and is empty.")),
        None => bail!("none of the newest records of `{topic}` can be read; check the file's [source]"),
        Some(newest) => {
            let (readings, nodes) = (counted(sample.readings, "reading"), counted(sample.nodes.len() as u64, "node"));
            let newest = timestamp(newest);
            note(format_args!("`{topic}` has {partitions}. It ends with {readings} from {nodes}, up to {newest}."));
        }
    }
    Ok(())
}
