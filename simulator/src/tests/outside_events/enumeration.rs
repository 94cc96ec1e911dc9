//! Random patterns and histories, against the definition of each operator as a set of combinations.

use isoline_language::Context;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Rig, sorted};
use crate::tests::seeds;

enum Expression {
    Name(&'static str),
    /// While `m` is firing.
    Gated(Box<Expression>),
    Pair(Box<Expression>, &'static str, Box<Expression>),
}

/// A second, and a place in the sorted history. Timers have the last place.
type Instant = (i64, usize);

#[derive(Clone)]
struct Combination {
    first: Instant,
    last: Instant,
    counts_from: i64,
    text: String,
}

struct Case {
    expression: Expression,
    /// Seconds, names and groups, sorted.
    history: Vec<(i64, &'static str, &'static str)>,
    within: Option<i64>,
    is_interval: bool,
    per_group: bool,
}

impl Expression {
    fn random(random: &mut Pcg64Mcg, depth: u32, operators: &[&'static str]) -> Expression {
        let inner = if depth == 0 || random.random_bool(0.3) {
            Self::Name(["a", "b", "c"].choose(random).unwrap())
        } else {
            let [left, right] = [(); 2].map(|()| Box::new(Self::random(random, depth - 1, operators)));
            Self::Pair(left, operators.choose(random).unwrap(), right)
        };
        if random.random_bool(0.1) { Self::Gated(inner.into()) } else { inner }
    }

    fn text(&self) -> String {
        match self {
            Self::Name(name) => (*name).to_owned(),
            Self::Gated(inner) => format!("({} while m)", inner.text()),
            Self::Pair(left, operator, right) => format!("({} {operator} {})", left.text(), right.text()),
        }
    }
}

impl Case {
    fn random(random: &mut Pcg64Mcg) -> Case {
        let within = random.random_bool(0.7).then(|| random.random_range(1..8));
        let operators = &["and", "or", "then", "then", "then not"][..if within.is_some() { 5 } else { 4 }];
        let event = |_| {
            let name = ["a", "a", "b", "b", "c", "c", "m", "m.resolved"].choose(random).unwrap();
            (random.random_range(1..16), *name, *["", "/x", "/x", "/y"].choose(random).unwrap())
        };
        let mut history: Vec<_> = (0..14).map(event).collect();
        history.sort();
        let expression = Expression::random(random, 2, operators);
        Case { expression, history, within, is_interval: random.random(), per_group: random.random() }
    }

    fn run(&self, context: Context, is_forgetful: bool, random: &mut Pcg64Mcg) -> Rig {
        let within = self.within.map_or(String::new(), |within| format!("within = '{within}s'"));
        let (when, semantics) = (self.expression.text(), if self.is_interval { "interval" } else { "point" });
        let keys =
            format!("context = '{context}'\nsemantics = '{semantics}'\nper_group = {}\n{within}", self.per_group);
        let (own, above) = (format!("when = '{when}'\n{keys}"), format!("when = 'p then c'\n{keys}"));
        let mut rig = Rig { is_forgetful, ..Rig::new(&[("p", &own), ("above", &above)]) };
        let mut history = self.history.clone();
        history.shuffle(random);
        history.iter().for_each(|(second, name, group)| rig.send(&format!("{name}{group}"), *second));
        (0..40).for_each(|second| _ = rig.pass(second));
        rig
    }

    fn expected(&self) -> Vec<String> {
        let groups: &[_] = if self.per_group { &[Some(""), Some("/x"), Some("/y")] } else { &[None] };
        let all = groups.iter().flat_map(|&group| self.combinations(&self.expression, group));
        sorted(all.map(|it| format!("{}:{}", it.last.0, it.text)).collect())
    }

    fn combinations(&self, expression: &Expression, only: Option<&str>) -> Vec<Combination> {
        let (left, operator, right) = match expression {
            Expression::Name(wanted) => {
                let events = self.history.iter().enumerate();
                let named = events.filter(|(_, (_, name, group))| name == wanted && only.is_none_or(|it| it == *group));
                let single = |(place, &(second, name, group))| {
                    let text = format!(" {name}{group}@{second}");
                    Combination { first: (second, place), last: (second, place), counts_from: second, text }
                };
                return named.map(single).collect();
            }
            Expression::Gated(inner) => {
                return self
                    .combinations(inner, only)
                    .into_iter()
                    .filter(|it| self.is_firing(it.last.0, only))
                    .collect();
            }
            Expression::Pair(left, operator, right) => {
                (self.combinations(left, only), *operator, self.combinations(right, only))
            }
        };
        let precedes = |l: &Combination, r: &Combination| l.last < if self.is_interval { r.first } else { r.last };
        match operator {
            "or" => [left, right].concat(),
            "then not" => (left.iter().map(|l| (l, l.last.0 + self.within.unwrap())))
                .filter(|(l, due)| !right.iter().any(|r| precedes(l, r) && r.last.0 <= *due))
                .map(|(l, due)| Combination { last: (due, usize::MAX), counts_from: due, ..l.clone() })
                .collect(),
            _ => (left.iter().flat_map(|l| right.iter().map(move |r| (l, r))))
                .filter(|(l, r)| operator == "and" || precedes(l, r))
                .map(|(l, r)| Combination {
                    first: l.first.min(r.first),
                    last: l.last.max(r.last),
                    counts_from: l.counts_from.min(r.counts_from),
                    text: format!("{}{}", l.text, r.text),
                })
                .filter(|it| self.within.is_none_or(|within| it.last.0 - it.counts_from <= within))
                .collect(),
        }
    }

    fn is_firing(&self, now: i64, only: Option<&str>) -> bool {
        ["", "/x", "/y"].into_iter().filter(|group| group.is_empty() || only.is_none_or(|it| it == *group)).any(|of| {
            let latest = self.history.iter().rfind(|it| it.0 <= now && it.1.starts_with('m') && it.2 == of);
            latest.is_some_and(|it| it.1 == "m")
        })
    }
}

#[test]
fn unrestricted_finds_every_combination_and_no_other() {
    let mut total = 0;
    for seed in seeds(2_000) {
        let random = &mut Pcg64Mcg::seed_from_u64(seed);
        let case = Case::random(random);
        let rig = case.run(Context::Unrestricted, false, random);
        assert_eq!(sorted(rig.found()), case.expected(), "SEED={seed}: {}", case.expression.text());
        total += rig.found().len();
    }
    assert!(total > 0 || seeds(2_000).count() == 1);
}

#[test]
fn neither_restoring_at_every_step_nor_the_order_of_arrival_changes_anything() {
    for seed in seeds(300) {
        let random = &mut Pcg64Mcg::seed_from_u64(seed);
        let (case, context) = (Case::random(random), *Context::ALL.choose(random).unwrap());
        let (plain, mut forgetful) = (case.run(context, false, random), case.run(context, true, random));
        assert_eq!(plain.events, forgetful.events, "SEED={seed}");
        let ids: std::collections::BTreeSet<_> = plain.events.iter().map(|event| &event.id).collect();
        assert_eq!(ids.len(), plain.events.len(), "SEED={seed}");

        forgetful.send("a", 99);
        forgetful.pass(40).define(2, &[]);
        let left: Vec<_> = forgetful.pass(41).store.keys().map(|key| &key.name).collect();
        assert_eq!(left, ["outside/"], "SEED={seed}: deleted patterns leave nothing");
    }
}
