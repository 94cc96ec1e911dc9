//! Runs the contenders in turn on the same readings.

use clap::ValueEnum;
use isoline_integration_tests::Broker;

use crate::contenders::{Course, Run};
use crate::fleet::{Fleet, Format};
use crate::table::{heading, median, quantile};

const NODES: usize = 10_000;
const AMPLE_HEAP_MIB: u32 = 2_048;
const HEAPS_MIB: [u32; 8] = [64, 96, 128, 192, 256, 384, 512, 1_024];

const JOBS: [(Contender, &str, &str); 2] =
    [(Contender::Streams, "streams", "Kafka Streams"), (Contender::Flink, "flink", "Flink")];

/// kcat is given whichever of these serves it best.
const FETCH_SETTINGS: [&[&str]; 3] = [
    &["queued.min.messages=10000000", "queued.max.messages.kbytes=2097151"],
    &["queued.min.messages=1000000", "queued.max.messages.kbytes=262144", "fetch.error.backoff.ms=1"],
    &["queued.min.messages=10000000", "queued.max.messages.kbytes=2097151", "fetch.message.max.bytes=262144"],
];

#[derive(clap::Args)]
pub struct Options {
    /// How many readings each of the 10,000 nodes has
    #[arg(long, default_value_t = 1_200, value_parser = clap::value_parser!(i64).range(100..))]
    seconds: i64,

    /// Run only these contenders
    #[arg(long, value_delimiter = ',')]
    only: Vec<Contender>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Contender {
    Kcat,
    Isoline,
    /// isoline with 100 monitors
    Hundred,
    /// Also kcat and isoline on Avro
    Avro,
    Streams,
    Flink,
}

pub fn compare(broker: &Broker, options: &Options, runs: u8) {
    let is_wanted = |contender| options.only.is_empty() || options.only.contains(&contender);
    let fleet = Fleet::new(NODES, options.seconds);
    let course = |topic, format, monitors| Course {
        broker,
        topic,
        format,
        fleet,
        monitors,
        expected: fleet.crossings(monitors),
    };
    let (json, hundred) = (&course("JSON", Format::Json, 3), &course("JSON", Format::Json, 100));
    let avro = is_wanted(Contender::Avro).then(|| course("Avro", Format::Avro, 3));
    let jobs: Vec<_> = JOBS.into_iter().filter(|&(contender, ..)| is_wanted(contender)).collect();

    let mut entries: Vec<(String, Box<dyn Fn() -> Run>)> = Vec::new();
    for course in [json].into_iter().chain(&avro) {
        fleet.fill(broker, course.topic, course.format);
        // These first runs also warm up the broker.
        if is_wanted(Contender::Kcat) {
            let tried = FETCH_SETTINGS.map(|settings| (course.kcat(settings).rate(), settings));
            let (_, best) = tried.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            eprintln!("kcat's rates with each of its settings: {tried:.0?}");
            entries.push((format!("kcat, {}", course.topic), Box::new(move || course.kcat(best))));
        }
        if is_wanted(Contender::Isoline) {
            course.isoline();
            entries.push((format!("isoline, {}", course.topic), Box::new(|| course.isoline())));
        }
    }
    if is_wanted(Contender::Hundred) {
        entries.push(("isoline, 100 monitors".into(), Box::new(|| hundred.isoline())));
    }
    for &(_, job, name) in &jobs {
        let run = move || json.jvm(job, AMPLE_HEAP_MIB, 0.0).expect("the job finishes with an ample heap");
        entries.push((format!("{name}, {AMPLE_HEAP_MIB} MiB heap"), Box::new(run)));
    }

    // They take turns, so that a slow spell of the machine falls on all alike.
    let mut results = vec![Vec::new(); entries.len()];
    for _ in 0..runs {
        entries.iter().zip(&mut results).for_each(|((_, run), results)| results.push(run()));
    }
    heading(&["Contender", "Readings/s", "Slowest to fastest run", "Readings per CPU-second", "Peak MB"]);
    entries.iter().zip(&results).for_each(|((name, _), results)| row(name, results));

    for ((_, job, name), ample) in jobs.iter().zip(&results[results.len() - jobs.len()..]) {
        let least_rate = 0.9 * median(ample.iter().map(Run::rate));
        if let Some((heap, run)) = HEAPS_MIB.iter().find_map(|&heap| Some((heap, json.jvm(job, heap, least_rate)?))) {
            row(&format!("{name}, {heap} MiB heap"), &[run]);
        }
    }
}

fn row(name: &str, runs: &[Run]) {
    let [slowest, rate, fastest] = [0.0, 0.5, 1.0].map(|share| quantile(runs.iter().map(Run::rate), share) / 1e3);
    let (cpu_rate, peak) =
        (median(runs.iter().map(Run::cpu_rate)), median(runs.iter().map(|run| run.usage.peak_bytes)));
    println!("| {name} | {rate:.0}k | {slowest:.0}k to {fastest:.0}k | {:.0}k | {:.0} |", cpu_rate / 1e3, peak / 1e6);
}
