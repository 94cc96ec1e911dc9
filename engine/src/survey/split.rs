//! Decides whether a stream is plainly several series, and by which fields. `docs/data-checks.md` has the thresholds.

use std::cmp::Reverse;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::evidence::{Column, Evidence, Kind};
use super::probe::Sighting;
use crate::store::steps::has_restarted;

/// The most fields that are tried together.
const FIELDS_MAX: usize = 4;
/// One counter dips whenever its readings overtake each other, and a measurement beside it may alternate in step by
/// chance. That does not go on for this many falls.
const FALLS_BEYOND_CHANCE: usize = 24;

/// How much it takes to be plain.
#[derive(Clone, Copy, Debug)]
pub struct Proof {
    /// The rounds of readings in which the series must be seen together.
    pub rounds: usize,
    /// Whether the evidence begins with a symptom, whose other half came too early to be kept.
    pub begins_mid_round: bool,
}

impl Proof {
    /// For evidence that has what came before the symptoms and after them.
    pub const WHOLE: Self = Self { rounds: 2, begins_mid_round: false };
}

/// Says whether the evidence is plain. If so, it adds to `series` what that lacks to tell the readings apart.
pub fn extend_series(evidence: &Evidence, proof: Proof, series: &mut Vec<String>) -> bool {
    let judge = Judge::new(evidence, proof);
    let Some(best) = judge.best_split() else { return false };
    let known: Vec<_> = evidence.columns.iter().filter(|column| series.contains(&column.name)).collect();
    if best.is_clearly_better_than(&judge.split(known)) || series.is_empty() {
        for column in &evidence.columns {
            if best.columns.iter().any(|it| it.name == column.name) && !series.contains(&column.name) {
                series.push(column.name.clone());
            }
        }
    }
    true
}

struct Judge<'a> {
    evidence: &'a Evidence,
    proof: Proof,
    /// The rows in order of time.
    order: Vec<Place>,
    shared_times: usize,
    unsplit: Symptoms,
}

#[derive(Clone, Copy)]
struct Place {
    row: usize,
    /// How many earlier times were shared by several rows.
    round: usize,
    /// How often the counter has fallen, up to and including this row.
    falls: usize,
}

#[derive(Clone, Copy, Default)]
struct Symptoms {
    repeated_times: usize,
    falls: usize,
    /// The falls that are too deep to be dips.
    restarts: usize,
}

impl Symptoms {
    fn total(self) -> usize {
        self.repeated_times + self.falls
    }
}

/// The rows, divided into series by the values of some columns.
struct Split<'a> {
    columns: Vec<&'a Column>,
    /// Those that are left within the series.
    symptoms: Symptoms,
    /// Of the series, the largest first.
    sizes: Vec<usize>,
    /// How often a series comes back after another.
    returns: usize,
    /// How often the counter has fallen in the meantime, as it must if the series have counters of their own.
    returns_over_a_fall: usize,
    /// The rounds that pass between two readings of a series, added up.
    rounds_waited: usize,
}

impl Split<'_> {
    /// One symptom less can be chance, or a restart.
    fn is_clearly_better_than(&self, other: &Self) -> bool {
        let (own, others) = (self.symptoms.total(), other.symptoms.total());
        own + 2 <= others && 2 * own <= others
    }
}

impl<'a> Judge<'a> {
    fn new(evidence: &'a Evidence, proof: Proof) -> Self {
        let mut rows: Vec<_> = (0..evidence.rows.len()).collect();
        rows.sort_by_key(|&row| evidence.rows[row].time);
        let (mut order, mut shared_times) = (Vec::<Place>::new(), 0);
        for simultaneous in rows.chunk_by(|&a, &b| evidence.rows[a].time == evidence.rows[b].time) {
            for &row in simultaneous {
                let falls =
                    |last: &Place| last.falls + usize::from(has_fallen(evidence.rows[last.row], evidence.rows[row]));
                order.push(Place { row, round: shared_times, falls: order.last().map_or(0, falls) });
            }
            shared_times += usize::from(simultaneous.len() > 1);
        }
        let mut judge = Self { evidence, proof, order, shared_times, unsplit: Symptoms::default() };
        judge.unsplit = judge.split(Vec::new()).symptoms;
        judge
    }

    /// Tries labels first, and takes numbers only where they do clearly better.
    fn best_split(&self) -> Option<Split<'a>> {
        if self.unsplit.total() == 0 {
            return None;
        }
        let is_candidate = |column: &&'a Column| {
            let split = self.split(vec![*column]);
            split.sizes.len() > 1 && self.recurs(&split)
        };
        let candidates: Vec<_> = self.evidence.columns.iter().filter(is_candidate).collect();
        let mut best: Option<Split<'a>> = None;
        for least in [Kind::Text, Kind::WholeNumbers, Kind::Fractions] {
            let mut current = self.split(Vec::new());
            while current.columns.len() < FIELDS_MAX && current.symptoms.total() > 0 {
                let Some(finer) = self.refine(&current, candidates.iter().copied().filter(|it| it.kind >= least))
                else {
                    break;
                };
                if self.is_plain(&finer) && best.as_ref().is_none_or(|best| finer.is_clearly_better_than(best)) {
                    best = Some(self.split(finer.columns.clone()));
                }
                current = finer;
            }
        }
        best
    }

    /// Adds the one column that helps most.
    fn refine(&self, current: &Split<'a>, candidates: impl Iterator<Item = &'a Column>) -> Option<Split<'a>> {
        let splits = candidates.map(|column| (column, self.split([&current.columns[..], &[column]].concat())));
        let finer = splits.filter(|(_, split)| split.sizes.len() > current.sizes.len() && self.recurs(split));
        let rank = |(column, split): &(&Column, Split<'_>)| {
            // Of numbers, a short one such as a core's is likelier to be a label than a disk's size.
            let width = if column.kind == Kind::Text { 0 } else { column.width };
            (split.symptoms.total(), split.sizes.len(), Reverse(column.kind), width)
        };
        finer.min_by_key(rank).map(|(_, split)| split)
    }

    /// Whether the values come back round after round, as those of an id or of a shop's products do not.
    fn recurs(&self, split: &Split<'_>) -> bool {
        let returns = split.returns + usize::from(self.proof.begins_mid_round);
        let later_readings = self.order.len() - split.sizes.len();
        returns >= 2 && 3 * returns >= 2 * split.sizes.len() && split.rounds_waited <= 3 * later_readings
    }

    fn is_plain(&self, split: &Split<'_>) -> bool {
        let (before, after) = (self.unsplit, split.symptoms);
        let unseen = usize::from(self.proof.begins_mid_round);
        let by_times = self.shared_times + unseen >= self.proof.rounds
            && before.repeated_times > 0
            && 10 * after.repeated_times <= before.repeated_times
            && 2 * before.repeated_times >= self.order.len() - split.sizes[0];
        let telling_falls = match split.columns.iter().map(|column| column.kind).min() {
            // A measurement has so many values that it splits most falls away, whatever their cause.
            Some(Kind::Fractions) | None => 0,
            _ if before.falls >= FALLS_BEYOND_CHANCE => before.falls,
            // A running site tries every dip of every node, so it meets coincidences with labels too.
            Some(Kind::Text) if !self.proof.begins_mid_round => before.falls,
            Some(Kind::Text | Kind::WholeNumbers) => before.restarts,
        };
        // The first round need not have a fall.
        let by_falls = telling_falls + unseen + 1 >= self.proof.rounds
            && telling_falls > 0
            && 4 * after.falls <= before.falls
            && 2 * before.falls >= split.sizes[1]
            && 10 * split.returns_over_a_fall >= 9 * split.returns;
        by_times || by_falls
    }

    fn split(&self, columns: Vec<&'a Column>) -> Split<'a> {
        struct Series {
            size: usize,
            /// The place of its last row in `order`.
            last: usize,
        }
        let mut all = HashMap::<u64, Series>::default();
        let (mut symptoms, mut returns, mut returns_over_a_fall, mut rounds_waited) = (Symptoms::default(), 0, 0, 0);
        for (place, &Place { row, round, falls }) in self.order.iter().enumerate() {
            let key = columns.iter().fold(0, |key, column| xxh3_64_with_seed(&column.hash(row).to_le_bytes(), key));
            let series = all.entry(key).or_insert(Series { size: 0, last: place });
            if series.size > 0 {
                let last = self.order[series.last];
                let (previous, this) = (self.evidence.rows[last.row], self.evidence.rows[row]);
                symptoms.repeated_times += usize::from(this.time == previous.time);
                symptoms.falls += usize::from(has_fallen(previous, this));
                symptoms.restarts += usize::from(this.is_counter && has_restarted(previous.value, this.value));
                returns += usize::from(series.last + 1 < place);
                returns_over_a_fall += usize::from(series.last + 1 < place && falls > last.falls);
                rounds_waited += round - last.round;
            }
            *series = Series { size: series.size + 1, last: place };
        }
        let mut sizes: Vec<_> = all.values().map(|series| series.size).collect();
        sizes.sort_unstable_by_key(|&size| Reverse(size));
        Split { columns, symptoms, sizes, returns, returns_over_a_fall, rounds_waited }
    }
}

fn has_fallen(previous: Sighting, next: Sighting) -> bool {
    next.is_counter && next.value < previous.value
}
