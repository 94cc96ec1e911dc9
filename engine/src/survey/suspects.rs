//! Chooses, from data that can be read twice, the few streams that are most likely to be several series.

use std::cmp::Reverse;

use isoline_language::{Nanos, Reading};

use super::evidence::Evidence;
use super::probe::Sighting;
use super::streams::Streams;
use crate::store::steps::has_restarted;

const SUSPECTS_MAX: usize = 32;

/// This many readings without a symptom end a spell. Evidence also starts at least this many before a spell, so that a
/// cluster of coincidences is seen for what it is.
const CALM_READINGS: u64 = 128;

/// A spell is telling if it has this many of one symptom. Counters of one series also restart several times in a
/// row, and dip often if their readings overtake each other.
const TELLING_REPEATED_TIMES: u64 = 2;
const TELLING_RESTARTS: u64 = 5;
const TELLING_SYMPTOMS: u64 = 200;

#[derive(Default)]
pub struct Suspects {
    streams: Streams<History>,
    /// The worst spells of the streams that were forgotten.
    forgotten: Vec<(Spell, u64)>,
    chosen: Vec<Suspect>,
}

struct Suspect {
    stream: u64,
    from: Nanos,
    node: String,
    evidence: Evidence,
}

#[derive(Default)]
struct History {
    readings: u64,
    /// The times of the last two readings whose numbers were multiples of [`CALM_READINGS`], the older first.
    marks: [Option<Nanos>; 2],
    spell: Spell,
    worst: Spell,
}

/// Symptoms that follow closely on one another. The greater is the more suspicious.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Spell {
    is_telling: bool,
    /// Those that cannot be resends, since the value changed.
    with_new_values: u64,
    symptoms: u64,
    repeated_times: u64,
    restarts: u64,
    /// The numbers of the readings that were its first and last symptoms.
    first: u64,
    last: u64,
    evidence_from: Option<Nanos>,
}

impl History {
    /// Reading the data again takes long, so it must be likely to find something.
    fn is_suspicious(&self) -> bool {
        let Spell { is_telling, symptoms, first, last, .. } = self.worst;
        match symptoms {
            0 => false,
            // One alone is a restart or a coincidence, unless the stream is too short to show two.
            1 => (4..=8).contains(&self.readings),
            _ => is_telling || 2 * (last - first) + CALM_READINGS >= self.readings,
        }
    }
}

impl Suspects {
    #[inline]
    pub fn push(&mut self, sighting: Sighting) {
        let forgotten = &mut self.forgotten;
        let (previous, history) = self.streams.advance(sighting, |stream, history| {
            forgotten.extend(history.is_suspicious().then_some((history.worst, stream)));
            if forgotten.len() > 2 * SUSPECTS_MAX {
                keep_the_worst(forgotten);
            }
        });
        history.readings += 1;
        if history.readings.is_multiple_of(CALM_READINGS) {
            history.marks = [history.marks[1], Some(sighting.time)];
        }
        let Some(previous) = previous.filter(|previous| previous.is_contradicted_by(sighting)) else { return };
        if history.spell.symptoms == 0 || history.readings - history.spell.last > CALM_READINGS {
            history.spell = Spell { first: history.readings, evidence_from: history.marks[0], ..Spell::default() };
        }
        let spell = &mut history.spell;
        spell.last = history.readings;
        spell.symptoms += 1;
        spell.with_new_values += u64::from(sighting.value != previous.value);
        spell.repeated_times += u64::from(sighting.time == previous.time);
        spell.restarts += u64::from(sighting.is_counter && has_restarted(previous.value, sighting.value));
        spell.is_telling = spell.repeated_times >= TELLING_REPEATED_TIMES
            || spell.restarts >= TELLING_RESTARTS
            || spell.symptoms >= TELLING_SYMPTOMS;
        history.worst = history.worst.max(history.spell);
    }

    /// Ends the first pass, and says whether there is a suspect.
    pub fn choose(&mut self) -> bool {
        let mut spells = std::mem::take(&mut self.forgotten);
        spells.extend(self.streams.iter().filter(|(_, it)| it.is_suspicious()).map(|(stream, it)| (it.worst, stream)));
        keep_the_worst(&mut spells);
        self.chosen.extend(spells.into_iter().map(|(spell, stream)| Suspect {
            stream,
            from: spell.evidence_from.unwrap_or(Nanos::MIN),
            node: String::new(),
            evidence: Evidence::default(),
        }));
        !self.chosen.is_empty()
    }

    pub fn push_again<'a>(
        &mut self,
        sighting: Sighting,
        reading: &Reading,
        fields: impl Iterator<Item = (&'a str, &'a str, bool)>,
    ) {
        if let Some(suspect) =
            self.chosen.iter_mut().find(|it| it.stream == sighting.stream && it.from <= sighting.time)
        {
            suspect.node.clone_from(&reading.node);
            suspect.evidence.push(sighting, reading.id, fields);
        }
    }

    /// With each suspect's node, the most suspicious first.
    pub fn evidence(&self) -> impl Iterator<Item = (&str, &Evidence)> {
        self.chosen.iter().map(|suspect| (suspect.node.as_str(), &suspect.evidence))
    }
}

fn keep_the_worst(spells: &mut Vec<(Spell, u64)>) {
    spells.sort_unstable_by_key(|&spell| Reverse(spell));
    spells.truncate(SUSPECTS_MAX);
}
