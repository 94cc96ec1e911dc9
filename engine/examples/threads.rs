//! Four sites on threads, a coordinator, and channels between them. No Kafka.
//!
//! A line's load is that of its most strained part, and each part's strain is linear in the fleet's mean current and
//! temperature. So the arguments at which the load is under a threshold are an intersection of half-spaces.

use std::error::Error;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use isoline_engine::{Coordinator, Event, Function, Monitors, Site, Zone};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

const MONITORS: &str = r#"
[[monitor]]
name = "overload"
when = "load(mean(current), mean(temperature)) > 1"
last = 1
"#;

const SITES: u16 = 4;
const NODES_PER_SITE: u16 = 25;
const SECONDS: u32 = 7_200;
/// Each part's strain for an ampere and for a degree.
const PARTS: [[f64; 2]; 3] = [[0.020, 0.002], [0.012, 0.012], [0.001, 0.021]];

fn strain(part: &[f64; 2], arguments: &[f64]) -> f64 {
    part[0] * arguments[0] + part[1] * arguments[1]
}

fn load(arguments: &[f64]) -> f64 {
    PARTS.iter().map(|part| strain(part, arguments)).fold(f64::MIN, f64::max)
}

/// Where all of these parts' strains are over the threshold, or where none is.
struct HalfSpaces {
    parts: Vec<[f64; 2]>,
    threshold: f64,
    is_over: bool,
}

impl HalfSpaces {
    /// Under the threshold, every part must stay so. Over it, the most strained part is enough.
    fn around(arguments: &[f64], threshold: f64) -> Option<HalfSpaces> {
        let is_over = load(arguments) > threshold;
        let parts = PARTS.into_iter().filter(|part| !is_over || strain(part, arguments) == load(arguments));
        Some(HalfSpaces { parts: parts.collect(), threshold, is_over })
    }
}

impl Zone for HalfSpaces {
    fn contains(&self, arguments: &[f64]) -> bool {
        self.parts.iter().all(|part| (strain(part, arguments) > self.threshold) == self.is_over)
    }
}

fn measure(node: u16, second: u32) -> [f64; 2] {
    let (time, phase) = (f64::from(second), f64::from(node));
    let current = 35.0 + 12.0 * (time / 400.0).sin() + 5.0 * (time / 7.0 + phase).sin();
    [current, 35.0 + 9.0 * (time / 900.0).cos() + 2.0 * (time / 11.0 + phase).cos()]
}

fn time_of(second: u32) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(second.into())
}

fn run_site(mut site: Site, index: u16, up: &Sender<Vec<u8>>, down: &Receiver<Vec<u8>>) -> Outcome<()> {
    for second in 1..=SECONDS {
        for node in index * NODES_PER_SITE..(index + 1) * NODES_PER_SITE {
            let [current, temperature] = measure(node, second);
            let fields = [("current", current.into()), ("temperature", temperature.into())];
            site.read(&node.to_string(), time_of(second), &fields)?;
        }
        site.close(time_of(second))?;
        // A live site would not wait. This one would otherwise race through its two hours ahead of the others.
        if second % 60 == 0 {
            site.flush();
            while !site.is_settled() {
                while let Some(message) = site.poll() {
                    up.send(message)?;
                }
                site.receive(&down.recv()?)?;
            }
        }
    }
    Ok(())
}

/// The events, and how many messages the sites sent.
fn watch() -> Outcome<(Vec<Event>, u32)> {
    let monitors = Monitors::parse(MONITORS, [Function::new("load", 2, load).with_zone(HalfSpaces::around)])?;
    let (up, from_sites) = mpsc::channel();
    let (mut to_sites, mut threads) = (Vec::new(), Vec::new());
    for index in 0..SITES {
        let (site, up, (to_site, down)) = (Site::new(&monitors, index, SITES), up.clone(), mpsc::channel());
        to_sites.push(to_site);
        threads.push(thread::spawn(move || run_site(site, index, &up, &down)));
    }
    drop(up);

    let (mut coordinator, mut messages) = (Coordinator::new(&monitors), 0);
    for message in from_sites {
        messages += 1;
        coordinator.receive(&message)?;
        while let Some(message) = coordinator.poll() {
            // A site that has finished no longer listens.
            to_sites.retain(|site| site.send(message.clone()).is_ok());
        }
    }
    threads.into_iter().try_for_each(|thread| thread.join().expect("no site panics"))?;
    Ok((coordinator.take_events(), messages))
}

fn main() -> Outcome<()> {
    let (events, messages) = watch()?;
    for event in events {
        let second = event.time().duration_since(UNIX_EPOCH)?.as_secs();
        println!("{second:>5} s  {} {}", event.name(), event.state().unwrap_or_default());
    }
    println!("The sites sent {messages} messages, against {} summaries.", u32::from(SITES) * SECONDS);
    Ok(())
}

#[test]
fn the_events_are_those_of_plain_arithmetic_on_few_messages() {
    let nodes = SITES * NODES_PER_SITE;
    let is_over = |second| {
        let mean = |field: usize| (0..nodes).map(|node| measure(node, second)[field]).sum::<f64>() / f64::from(nodes);
        second > 0 && load(&[mean(0), mean(1)]) > 1.0
    };
    let changes = (1..=SECONDS).filter(|&second| is_over(second) != is_over(second - 1));
    let expected: Vec<_> = changes.map(|second| (time_of(second), is_over(second))).collect();

    let (events, messages) = watch().unwrap();
    let found: Vec<_> = events.iter().map(|event| (event.time(), event.state() == Some("firing"))).collect();
    assert!(expected.len() >= 4);
    assert_eq!(found, expected);
    assert!(messages < u32::from(SITES) * SECONDS / 4, "{messages}");
}

#[test]
fn the_program_runs() {
    main().unwrap();
}
