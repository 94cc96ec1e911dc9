//! `backtest --locations`: where each node is, and what crosses each link.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;
use std::str::FromStr;

use indicatif::HumanCount;
use isoline_language::limits::{LOCATIONS_MAX, NAME_BYTES_MAX};
use isoline_language::{Fields, Usage};
use isoline_readings::{NODES_COUNTED_MAX, SortedReadings};
use isoline_simulator::{Placement, Stats};
use tabwriter::{Alignment, TabWriter};

use crate::failure::Misuse;
use crate::terminal::{counted, note, printable, warn};

/// Every site is simulated in this process, and every synchronisation visits them all.
pub const SITES_MAX: usize = 10_000;
const _: () = assert!(SITES_MAX <= NODES_COUNTED_MAX);

#[derive(Clone)]
pub enum Spread {
    ByHash(usize),
    ByField(String),
}

impl FromStr for Spread {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.parse::<f64>().is_err() || text.starts_with(char::is_alphabetic) {
            let is_field = path_of(text).iter().all(|step| !step.is_empty());
            return is_field.then(|| Self::ByField(text.into())).ok_or("give a field's name or a number".into());
        }
        let count = text.parse().ok().filter(|count| (1..=LOCATIONS_MAX).contains(count));
        count.map(Self::ByHash).ok_or(format!("there can be 1 to {LOCATIONS_MAX} locations"))
    }
}

/// As in an expression, `a.b` has two steps and `` `a.b` `` has one.
fn path_of(field: &str) -> Vec<String> {
    match field.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')) {
        Some(name) => vec![name.into()],
        None => field.split('.').map(String::from).collect(),
    }
}

#[derive(Default)]
pub struct Locations {
    names: Vec<String>,
    /// Positions in `names`. A hash places any other node.
    by_node: HashMap<String, usize>,
}

impl Locations {
    pub fn numbered(count: usize) -> Self {
        let width = count.to_string().len();
        Self { names: (1..=count).map(|number| format!("location-{number:0width$}")).collect(), ..Self::default() }
    }

    /// Puts each node at the first location that its readings name. `read` gives them with the fields asked for.
    pub fn survey(
        field: &str,
        mut fields: Fields,
        read: impl FnOnce(&Fields) -> anyhow::Result<SortedReadings>,
    ) -> anyhow::Result<Self> {
        let slot = fields.require(&path_of(field), Usage { text: true, number: false });
        let mut readings = read(&fields)?;
        let field = printable(field.trim_matches('`'));
        let refuse = |problem: &str| Err(Misuse::Call(format!("--locations: `{field}` {problem}")).into());
        let (mut found, mut positions) = (Self::default(), HashMap::<String, usize>::new());
        let (mut blank, mut moved) = (BTreeSet::new(), BTreeSet::new());
        while let Some(reading) = readings.next_reading()? {
            match (reading.text(slot), found.by_node.get(&reading.node)) {
                (None, Some(_)) => {}
                (None, None) => _ = blank.insert(reading.node.clone()),
                (Some(name), Some(&first)) if found.names[first] == name => {}
                (Some(_), Some(_)) => _ = moved.insert(reading.node.clone()),
                (Some(name), None) if name.len() > NAME_BYTES_MAX => {
                    return refuse(&format!(
                        "has a value of over {NAME_BYTES_MAX} bytes, which cannot name a location"
                    ));
                }
                (Some(name), None) => {
                    let position = *positions.entry(name.into()).or_insert(found.names.len());
                    if position == LOCATIONS_MAX {
                        return refuse(&format!("has more than {LOCATIONS_MAX} values; name a field with fewer"));
                    } else if position == found.names.len() {
                        found.names.push(name.into());
                    }
                    blank.remove(&reading.node);
                    found.by_node.insert(reading.node.clone(), position);
                }
            }
        }
        if found.names.is_empty() {
            return refuse("has no value in any reading");
        }
        if let Some(nodes) = such_as(&blank) {
            warn(format_args!("`{field}` never has a value for {nodes}; a hash chose the location"));
        }
        if let Some(nodes) = such_as(&moved) {
            warn(format_args!(
                "`{field}` changes for {nodes}. Here a node stays at its first location; in a running system it \
                 would count once at each, so give it a name for each"
            ));
        }
        Ok(found)
    }

    /// A running system would ignore a location that the file does not list, and wait for one that has no workers.
    pub fn warn_unless_they_are(&self, listed: &[String]) {
        let (found, listed): (BTreeSet<_>, BTreeSet<_>) = (self.names.iter().collect(), listed.iter().collect());
        if let Some(name) = found.difference(&listed).next() {
            warn(format_args!("the data has the location `{}`, which `locations` does not list", printable(name)));
        }
        if let Some(name) = listed.difference(&found).next() {
            warn(format_args!("`locations` lists `{name}`, where the data has no node, so its link is left out"));
        }
    }

    pub fn placement(&self, partitions: usize) -> Result<Placement, Misuse> {
        if self.names.len() * partitions > SITES_MAX {
            let (locations, most) = (self.names.len(), SITES_MAX / self.names.len());
            return Err(Misuse::Call(format!(
                "there can be {SITES_MAX} sites in all, so with {locations} locations --partitions is at most {most}"
            )));
        }
        Ok(Placement::Locations { names: self.names.clone(), partitions })
    }

    pub fn of(&self, node: &str) -> Option<usize> {
        self.by_node.get(node).copied()
    }
}

fn such_as(nodes: &BTreeSet<String>) -> Option<String> {
    Some(format!("{}, such as `{}`", counted(nodes.len() as u64, "node"), printable(nodes.first()?)))
}

pub fn print_links(stats: &Stats) {
    if stats.links.is_empty() {
        return;
    }
    let mut text = String::from("LOCATION\tREADINGS\tMESSAGES\tSHARE\tBYTES UP\tBYTES DOWN\tBYTES A READING\t\n");
    for (name, link) in &stats.links {
        let messages = link.reports + link.directives;
        let [share, bytes_each] = match link.readings as f64 {
            0.0 => ["-".into(), "-".into()],
            readings => [
                format!("{:.2}%", 100.0 * messages as f64 / readings),
                format!("{:.2}", (link.bytes_up + link.bytes_down) as f64 / readings),
            ],
        };
        let [readings, messages, up, down] = [link.readings, messages, link.bytes_up, link.bytes_down].map(HumanCount);
        text += &format!("{}\t{readings}\t{messages}\t{share}\t{up}\t{down}\t{bytes_each}\t\n", printable(name));
    }
    let mut table = TabWriter::new(Vec::new()).alignment(Alignment::Right);
    table.write_all(text.as_bytes()).expect("it is written to memory");
    let table = table.into_inner().expect("it is written to memory");
    note("On each link, against forwarding every reading:");
    String::from_utf8_lossy(&table).lines().for_each(|line| note(format_args!("  {}", line.trim_end())));
    note(
        "Heartbeats and Kafka's own overhead come on top, even when nothing happens, and can be most of the traffic.\n\
         See docs/performance.md for their size.",
    );
}
