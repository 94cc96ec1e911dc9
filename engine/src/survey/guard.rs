//! Watches a running site's readings for series that the source does not declare.

use foldhash::HashMap;
use isoline_language::{Nanos, Reading, SeriesBy};

use super::evidence::Evidence;
use super::probe::{Probe, Sighting};
use super::series_line;
use super::split::{Proof, extend_series};
use super::streams::Streams;
use super::wording::{listed, shown};
use crate::protocol::site::SiteMachine;

/// For each probe. Other streams wait for a later symptom.
const TRIALS_MAX: usize = 64;

/// A stream's first trial ends after this many readings, and each later one takes twice as many as the one before.
const FIRST_TRIAL_READINGS: usize = 256;
/// Trials and the pauses between them stop growing after this many.
const ACQUITTALS_MAX: u32 = 5;

/// A stream with irregular times needs this many rounds, since two of its coincidences will one day come in a row.
const IRREGULAR_ROUNDS: usize = 6;

/// After this many readings without a symptom, a stream that had several series is taken to have one.
const REHABILITATION_READINGS: u32 = 256;

/// Tells a site to doubt each monitor that mixes up a node's series.
///
/// Give each reading to [`SeriesGuard::notice`], and those that it asks for to [`SeriesGuard::examine`]. Make a new
/// one when the site's monitors or fields change.
#[derive(Debug)]
pub struct SeriesGuard {
    posts: Vec<Post>,
}

#[derive(Debug)]
struct Post {
    probe: Probe,
    streams: Streams<Standing>,
    trials: HashMap<u64, Trial>,
}

#[derive(Debug, Default)]
struct Standing {
    /// The last two gaps between its times, the older first.
    gaps: [Nanos; 2],
    acquittals: u32,
    /// How many symptoms are let pass before the next trial.
    excused: usize,
    /// What `status` says, if it has several series.
    conviction: Option<Box<str>>,
    readings_since_symptom: u32,
}

#[derive(Debug)]
struct Trial {
    began: Nanos,
    proof: Proof,
    evidence: Evidence,
    symptoms: usize,
    /// The number of rows at which the evidence is next weighed.
    next_hearing: usize,
}

impl Standing {
    /// A stream that is new, or keeps a steady beat, has no history of coincidences.
    fn rounds_needed(&self) -> usize {
        let [older, newer] = self.gaps;
        let is_regular = older == Nanos::ZERO || newer.distance(older) <= older / 10;
        if is_regular && self.acquittals == 0 { Proof::WHOLE.rounds } else { IRREGULAR_ROUNDS }
    }
}

impl SeriesGuard {
    pub fn new(site: &SiteMachine) -> Self {
        let source = site.monitors().next().map(|monitor| &monitor.source);
        let probes = (source.filter(|source| source.series_by() == SeriesBy::Unstated))
            .map(|source| Probe::all(source, site.monitors(), &mut site.fields().clone()));
        let post = |probe| Post { probe, streams: Streams::default(), trials: HashMap::default() };
        Self { posts: probes.into_iter().flatten().map(post).collect() }
    }

    /// Says whether the reading is wanted with all its fields.
    #[inline]
    pub fn notice(&mut self, reading: &Reading, site: &mut SiteMachine) -> bool {
        self.posts.iter_mut().fold(false, |is_wanted, post| post.notice(reading, site) | is_wanted)
    }

    /// `fields` has the name and the text of every field of the reading.
    pub fn examine(&mut self, reading: &Reading, fields: &[(&str, &str)], site: &mut SiteMachine) {
        self.posts.iter_mut().for_each(|post| post.examine(reading, fields, site));
    }
}

impl Post {
    fn notice(&mut self, reading: &Reading, site: &mut SiteMachine) -> bool {
        let Some(sighting) = self.probe.sight(reading) else { return false };
        let (Some(previous), standing) = self.streams.advance(sighting, |_, _| {}) else { return false };
        if sighting.time > previous.time {
            standing.gaps = [standing.gaps[1], sighting.time - previous.time];
        }
        if !previous.is_contradicted_by(sighting) {
            standing.readings_since_symptom = standing.readings_since_symptom.saturating_add(1);
            if standing.readings_since_symptom == REHABILITATION_READINGS {
                standing.conviction = None;
            }
            return self.trials.contains_key(&sighting.stream);
        }
        standing.readings_since_symptom = 0;
        if let Some(why) = &standing.conviction {
            self.probe.monitors.iter().for_each(|monitor| site.doubt(monitor, sighting.time, why));
            return false;
        }
        if let Some(trial) = self.trials.get_mut(&sighting.stream) {
            trial.symptoms += 1;
            return true;
        }
        if standing.excused > 0 {
            standing.excused -= 1;
            return false;
        }
        let proof = Proof { rounds: standing.rounds_needed(), begins_mid_round: true };
        self.open_trial(sighting, proof)
    }

    fn open_trial(&mut self, sighting: Sighting, proof: Proof) -> bool {
        if self.trials.len() == TRIALS_MAX {
            self.trials.retain(|&stream, _| !self.streams.has_fallen_silent(stream));
        }
        let has_room = self.trials.len() < TRIALS_MAX;
        if has_room {
            let trial =
                Trial { began: sighting.time, proof, evidence: Evidence::default(), symptoms: 1, next_hearing: 0 };
            self.trials.insert(sighting.stream, trial);
        }
        has_room
    }

    fn examine(&mut self, reading: &Reading, fields: &[(&str, &str)], site: &mut SiteMachine) {
        let Some(sighting) = self.probe.sight(reading) else { return };
        let Some(standing) = self.streams.get_mut(sighting.stream) else { return };
        // A record of many readings may have been noticed whole before the verdict.
        if let Some(why) = &standing.conviction {
            return self.probe.monitors.iter().for_each(|monitor| site.doubt(monitor, sighting.time, why));
        }
        let Some(trial) = self.trials.get_mut(&sighting.stream) else { return };
        trial.evidence.push(sighting, reading.id, self.probe.labels(fields.iter().copied()));
        let rows = trial.evidence.rows.len();
        let is_over =
            trial.evidence.is_full() || trial.evidence.readings >= FIRST_TRIAL_READINGS << standing.acquittals;
        if rows < trial.next_hearing && !is_over {
            return;
        }
        trial.next_hearing = rows + 1 + rows / 8;
        let mut series = Vec::new();
        if extend_series(&trial.evidence, trial.proof, &mut series) {
            let (node, fields, line) = (shown(&reading.node), listed(&series), series_line(&series));
            let why = format!("the node `{node}` sends several series, told apart by {fields}; add {line} to [source]");
            for monitor in &self.probe.monitors {
                [trial.began, sighting.time].into_iter().for_each(|time| site.doubt(monitor, time, &why));
            }
            standing.conviction = Some(why.into());
        } else if !is_over {
            return;
        } else {
            // A node may have so many series that the trial ended within a round. A longer one then follows at once.
            let was_too_short =
                standing.acquittals < ACQUITTALS_MAX && trial.symptoms + IRREGULAR_ROUNDS >= trial.evidence.readings;
            standing.acquittals = ACQUITTALS_MAX.min(standing.acquittals + 1);
            standing.excused = if was_too_short { 0 } else { trial.symptoms << standing.acquittals };
        }
        self.trials.remove(&sighting.stream);
    }
}
