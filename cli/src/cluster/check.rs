//! The part of `check` that needs the cluster. It changes nothing there.

use anyhow::bail;
use isoline_connector::{Cluster, Probe};

use super::sample::Sample;
use crate::monitor_file::LoadedFile;
use crate::terminal::{counted, note, printable, warn};

pub fn check_cluster(cluster: &Cluster, file: &LoadedFile) -> anyhow::Result<()> {
    let topic = &file.source()?.topic;
    let partitions = counted(Probe::new(cluster)?.partitions(topic)?.len() as u64, "partition");
    let sample = Sample::take(cluster, file)?;
    sample.warn(file.source()?);
    match sample.describe(file.source()?) {
        Some(description) => note(format_args!("`{topic}` has {partitions}. {description}")),
        None if sample.records == 0 => note(format_args!("`{topic}` has {partitions}, and is empty.")),
        None => note(format_args!("`{topic}` has {partitions}.")),
    }
    if let Some(fields) = sample.describe_fields() {
        note(fields);
    }
    let own_topics = check_own_topics(cluster);
    if sample.records > 0 && sample.newest.is_none() {
        bail!("none of the newest records of `{topic}` can be read; check the file's [source]");
    }
    own_topics
}

fn check_own_topics(cluster: &Cluster) -> anyhow::Result<()> {
    if !cluster.creates_topics() {
        // It then creates nothing, and fails with the commands for what is missing.
        cluster.create_topics()?;
    }
    let Some(faults) = cluster.topic_faults()? else {
        note("isoline's own topics do not exist yet; `apply` and the roles create them.");
        return Ok(());
    };
    for fault in &faults {
        warn(&fault.problem);
        note(format_args!("  {}", printable(&fault.remedy)));
    }
    if faults.iter().any(|fault| fault.is_grave) {
        bail!("isoline's own topics have settings that can lose events; mend them as shown above");
    } else if faults.is_empty() {
        note("isoline's own topics have the right settings.");
    }
    Ok(())
}
