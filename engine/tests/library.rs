//! The public interface, as a program outside the workspace sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use isoline_engine::{Coordinator, Error, Event, Function, Monitors, Site, Value, Zone};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

const NODES: usize = 6;
const SECONDS: u64 = 300;

type Changes = Vec<(SystemTime, bool)>;

fn at(second: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(second)
}

fn monitor(when: &str) -> String {
    format!("[[monitor]]\nname = 'm'\nwhen = '{when}'\nlast = 1\n")
}

fn parse(text: &str) -> Monitors {
    Monitors::parse(text, []).unwrap()
}

fn x(node: usize, second: u64) -> f64 {
    3.0 + 2.0 * (second as f64 / 20.0 + (node % 2) as f64).sin() + 0.1 * (second as f64 + node as f64).sin()
}

fn total(nodes: impl IntoIterator<Item = usize>, second: u64) -> f64 {
    nodes.into_iter().map(|node| x(node, second)).sum()
}

fn mean(second: u64) -> f64 {
    total(0..NODES, second) / NODES as f64
}

fn changes_of(holds: impl Fn(u64) -> bool) -> Changes {
    let seconds = (1..=SECONDS).filter(|&second| holds(second) != (second > 1 && holds(second - 1)));
    let changes: Changes = seconds.map(|second| (at(second), holds(second))).collect();
    assert!(changes.len() >= 4);
    changes
}

fn changes_in<'a>(events: impl IntoIterator<Item = &'a Event>) -> Changes {
    events.into_iter().map(|event| (event.time(), event.state() == Some("firing"))).collect()
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, words: &str) {
    let message = result.err().expect("it is refused").to_string();
    assert!(message.contains(words), "{message}");
}

/// Three sites, on links that lose, repeat and hold back messages, each with the chance `faults`.
struct Fleet {
    sites: Vec<Site>,
    coordinator: Coordinator,
    faults: f64,
    random: Pcg64,
    /// With the site that each is for, if it is not for the coordinator.
    in_flight: Vec<(Option<usize>, Vec<u8>)>,
}

impl Fleet {
    fn new(monitors: &Monitors) -> Fleet {
        let sites = (0..3).map(|index| Site::new(monitors, index, 3)).collect();
        let (coordinator, random) = (Coordinator::new(monitors), Pcg64::seed_from_u64(0));
        Fleet { sites, coordinator, faults: 0.0, random, in_flight: Vec::new() }
    }

    fn run(&mut self) -> Vec<Event> {
        for second in 1..=SECONDS {
            for node in 0..NODES {
                let fields = [("x", x(node, second).into()), ("rack.side", ["even", "odd"][node % 2].into())];
                self.sites[node % 3].read(&node.to_string(), at(second), &fields).unwrap();
            }
            self.sites.iter_mut().for_each(|site| site.close(at(second)).unwrap());
            if second % 10 == 0 {
                assert!((0..1_000).any(|_| self.settles()), "it is stuck before {second}");
            }
        }
        self.coordinator.take_events()
    }

    fn settles(&mut self) -> bool {
        self.sites.iter_mut().for_each(Site::flush);
        self.coordinator.flush();
        (0..20).for_each(|_| self.exchange());
        self.sites.iter().all(Site::is_settled)
    }

    fn exchange(&mut self) {
        for site in &mut self.sites {
            self.in_flight.extend(std::iter::from_fn(|| site.poll()).map(|message| (None, message)));
        }
        while let Some(message) = self.coordinator.poll() {
            self.in_flight.extend((0..self.sites.len()).map(|index| (Some(index), message.clone())));
        }
        for (to, message) in std::mem::take(&mut self.in_flight) {
            if !self.random.random_bool(self.faults) {
                match to {
                    Some(index) => self.sites[index].receive(&message).unwrap(),
                    None => self.coordinator.receive(&message).unwrap(),
                }
            }
            if self.random.random_bool(self.faults) {
                self.in_flight.push((to, message));
            }
        }
    }
}

/// A site's first message, and its coordinator's answer.
fn first_messages(monitors: &Monitors, count: u16) -> [Vec<u8>; 2] {
    let (mut site, mut coordinator) = (Site::new(monitors, 0, count), Coordinator::new(monitors));
    site.read("a", at(1), &[("x", 1.0.into())]).unwrap();
    site.close(at(1)).unwrap();
    site.flush();
    let up = site.poll().unwrap();
    coordinator.receive(&up).unwrap();
    coordinator.flush();
    [up, coordinator.poll().unwrap()]
}

#[test]
fn the_types_can_cross_threads() {
    fn check<T: Send + Sync + 'static>() {}
    check::<(Coordinator, Error, Event, Function, Monitors, Site, Value<'static>)>();
}

#[test]
fn wrong_monitors_and_functions_are_refused() {
    let text = monitor("f(mean(x)) > 1");
    let function = |name, arity| Function::new(name, arity, |arguments| arguments[0]);
    assert_refused(Monitors::parse(&text, []), "`f`");
    assert_refused(Monitors::parse(&text, [function("f", 2)]), "f(mean(x))");
    assert_refused(Monitors::parse(&text, [function("f", 0)]), "must take 1 to");
    assert_refused(Monitors::parse(&text, [function("f", 1), function("f", 1)]), "two functions");
    for name in ["mean", "", "a b"] {
        assert_refused(Monitors::parse(&text, [function(name, 1)]), "cannot have that name");
    }
    for bound in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_refused(Monitors::parse(&text, [function("f", 1).with_lipschitz(bound)]), "Lipschitz");
    }
    assert_refused(Monitors::parse("", []), "[[monitor]]");
    let pattern = "[[pattern]]\nname = 'p'\nwhen = 'm then other'";
    assert_refused(Monitors::parse(&(text + pattern), [function("f", 1)]), "`other`");
}

#[test]
fn late_readings_and_impossible_times_are_refused() {
    let mut site = Site::new(&parse(&monitor("mean(x) > 1")), 0, 1);
    site.close(at(10)).unwrap();
    site.close(at(5)).unwrap();
    assert_refused(site.read("a", at(10), &[]), "had been closed");
    site.read("a", at(10) + Duration::from_nanos(1), &[]).unwrap();
    for time in [UNIX_EPOCH - Duration::from_secs(1), at(1 << 40)] {
        assert_refused(site.read("a", time, &[]), "1970");
        assert_refused(site.close(time), "1970");
    }
}

#[test]
fn damaged_and_misdirected_messages_are_refused_without_effect() {
    let monitors = parse(&monitor("mean(x) > 3"));
    let [up, down] = first_messages(&monitors, 1);
    let mut fleet = Fleet::new(&monitors);
    let damaged = |message: &[u8], at: usize| {
        let mut flipped = message.to_vec();
        flipped[at] ^= 1;
        [flipped, message[..at].to_vec()]
    };
    for message in (0..up.len()).flat_map(|at| damaged(&up, at)) {
        assert_refused(fleet.coordinator.receive(&message), "damaged");
    }
    for message in (0..down.len()).flat_map(|at| damaged(&down, at)) {
        assert_refused(fleet.sites[0].receive(&message), "damaged");
    }
    assert_refused(fleet.coordinator.receive(b"{\"x\": 1}"), "not isoline's");
    assert_refused(fleet.coordinator.receive(&down), "cannot read");
    assert_refused(fleet.sites[0].receive(&up), "cannot read");
    assert_eq!(changes_in(&fleet.run()), changes_of(|second| mean(second) > 3.0));
}

#[test]
fn parties_that_were_set_up_differently_are_refused() {
    let text = monitor("f(mean(x)) > 1");
    let with =
        |text: &str, bound| Monitors::parse(text, [Function::new("f", 1, |x| x[0]).with_lipschitz(bound)]).unwrap();
    let (ours, longer) = (with(&text, 1.0), text.clone() + &text.replace("'m'", "'n'"));
    for theirs in [with(&text.replace('>', "<"), 1.0), with(&longer, 1.0), with(&text, 2.0)] {
        for (sender, receiver) in [(&ours, &theirs), (&theirs, &ours)] {
            let [up, down] = first_messages(sender, 1);
            assert_refused(Coordinator::new(receiver).receive(&up), "other monitors");
            assert_refused(Site::new(receiver, 0, 1).receive(&down), "other monitors");
        }
    }
    let mut coordinator = Coordinator::new(&ours);
    coordinator.receive(&first_messages(&with(&format!("# A remark\n{text}"), 1.0), 1)[0]).unwrap();
    let mut site = Site::new(&ours, 1, 2);
    site.flush();
    assert_refused(coordinator.receive(&site.poll().unwrap()), "site 1 is one of 2");
}

#[test]
fn each_group_has_its_own_events() {
    let events = Fleet::new(&parse(&(monitor("mean(x) > 3") + "group_by = 'rack.side'"))).run();
    for (first, group) in ["even", "odd"].into_iter().enumerate() {
        let found = changes_in(events.iter().filter(|event| event.group() == Some(group)));
        assert_eq!(found, changes_of(|second| total((first..NODES).step_by(2), second) > 9.0));
    }
}

#[test]
fn a_pattern_joins_events() {
    let text = monitor("mean(x) > 3") + "[[pattern]]\nname = 'over'\nwhen = 'm then m.resolved'";
    let events = Fleet::new(&parse(&text)).run();
    let found = events.iter().filter(|event| event.name() == "over").map(|event| (event.time(), event.state()));
    let ends = changes_of(|second| mean(second) > 3.0).into_iter().filter(|change| !change.1);
    assert_eq!(Vec::from_iter(found), Vec::from_iter(ends.map(|(time, _)| (time, None))));
}

#[test]
fn only_a_false_bound_gives_a_warning() {
    let warnings = |bound| {
        let steep = Function::new("steep", 1, |x| 10.0 * x[0]).with_lipschitz(bound);
        let mut fleet = Fleet::new(&Monitors::parse(&monitor("steep(mean(x)) > 30"), [steep]).unwrap());
        assert_eq!(changes_in(&fleet.run()), changes_of(|second| mean(second) > 3.0));
        fleet.coordinator.warnings().concat()
    };
    assert_eq!(warnings(10.0), "");
    let warning = warnings(0.1);
    assert!(warning.contains("in `m`") && warning.contains("is false"), "{warning}");
}

#[test]
fn lost_repeated_and_overtaken_messages_change_no_event() {
    let monitors = parse(&monitor("mean(x) > 3"));
    for seed in 0..10 {
        let mut fleet = Fleet { faults: 0.1, random: Pcg64::seed_from_u64(seed), ..Fleet::new(&monitors) };
        assert_eq!(changes_in(&fleet.run()), changes_of(|second| mean(second) > 3.0), "seed {seed}");
    }
}

/// One side of the line on which two arguments add up to `threshold`. It counts the points that it has let pass.
struct Side {
    threshold: f64,
    is_over: bool,
    passed: Arc<AtomicUsize>,
}

impl Zone for Side {
    fn contains(&self, arguments: &[f64]) -> bool {
        let is_inside = (arguments[0] + arguments[1] > self.threshold) == self.is_over;
        self.passed.fetch_add(is_inside.into(), Relaxed);
        is_inside
    }
}

/// Checks the events, and says how many points the zone let pass.
fn watch_with_zone(text: &str, holds: impl Fn(u64) -> bool) -> usize {
    let passed = Arc::new(AtomicUsize::new(0));
    let counter = passed.clone();
    let add = Function::new("add", 2, |x| x[0] + x[1]).with_zone(move |x, threshold| {
        Some(Side { threshold, is_over: x[0] + x[1] > threshold, passed: counter.clone() })
    });
    let events = Fleet::new(&Monitors::parse(text, [add]).unwrap()).run();
    assert_eq!(changes_in(&events), changes_of(holds), "{text}");
    passed.load(Relaxed)
}

#[test]
fn a_users_zone_gives_the_events_of_plain_arithmetic() {
    let sum = |second| total(0..NODES, second);
    let highest = |second| (0..NODES).map(|node| x(node, second)).fold(f64::MIN, f64::max);
    let square = |second| (0..NODES).map(|node| x(node, second).powi(2)).sum::<f64>() / NODES as f64;
    for strategy in ["auto", "safe-zone", "ball"] {
        let text = |when| format!("{}strategy = '{strategy}'", monitor(when));
        let passed = watch_with_zone(&text("add(mean(x), mean(x^2)) > 13"), |t| mean(t) + square(t) > 13.0);
        assert!(passed > 0, "{strategy} never used the zone");
        watch_with_zone(&text("13 < add(mean(x), mean(x)^2)"), |t| mean(t) + mean(t).powi(2) > 13.0);
        watch_with_zone(&text("add(sum(x), count()) > 25"), |t| sum(t) + NODES as f64 > 25.0);
        watch_with_zone(&text("add(sum(x), mean(x)) <= 20"), |t| sum(t) + mean(t) <= 20.0);
        watch_with_zone(&text("add(highest(x), -2 * mean(x)) > -2"), |t| highest(t) - 2.0 * mean(t) > -2.0);
        watch_with_zone(&text("add(variance(x), mean(x)) > 4"), |t| square(t) - mean(t).powi(2) + mean(t) > 4.0);
    }
}
