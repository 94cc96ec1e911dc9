//! Users' own functions, good and bad.

use std::fs;

use isoline_language::{Monitor, MonitorFile};
use isoline_schemas::Event;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use crate::modules::{function_table, module, network};
use crate::support::{Folder, Run, backtest, checkout, minute_of};

const SOURCE: &str = "[source]\ntopic = 'wind'\nnode = 'mast'\ntime = 'time'\n";
const ECHO: &str = "(local.get $x)";

fn monitor(name: &str, when: &str, every: &str) -> String {
    format!("[[monitor]]\nname = '{name}'\nwhen = '{when}'\nlast = 1\nwindow = '1h'\nevery = '{every}'\n")
}

/// `m.toml` has `f`, a monitor that calls it, and one that does not.
fn folder(module: &str, lipschitz: Option<f64>, when: &str, every: &str) -> Folder {
    let monitors = monitor("own", when, every) + &monitor("plain", "mean(east) > 8", "1m");
    let text = format!("{SOURCE}{}{monitors}", function_table("f", lipschitz));
    let wind = fs::read_to_string(checkout().join("examples/wind.csv")).unwrap();
    Folder::with(&[("m.toml", &text), ("f.wat", module), ("wind.csv", &wind)])
}

fn minutes(events: &[Event], monitor: &str) -> Vec<i64> {
    events.iter().filter(|event| event.monitor == monitor).map(minute_of).collect()
}

/// The minutes of `plain`'s events, in a file without functions.
fn undisturbed() -> Vec<i64> {
    let folder = Folder::with(&[("m.toml", &format!("{SOURCE}{}", monitor("plain", "mean(east) > 8", "1m")))]);
    let events = backtest(&folder.path("m.toml"), &[checkout().join("examples/wind.csv")], "--central").events;
    assert_eq!(events.len(), 2);
    minutes(&events, "plain")
}

fn run(folder: &Folder) -> Run {
    folder.run("backtest m.toml wind.csv --stats stats.json")
}

fn parse(text: &str, module: &[u8]) -> MonitorFile {
    MonitorFile::parse_with_files(text, &|_| Ok(module.to_vec())).unwrap()
}

#[test]
fn a_network_gives_the_central_events_through_chaos() {
    let (network, bound) = network();
    let folder = folder(&network, Some(bound), "f(mean(east), mean(north)) > -0.5", "1m");
    let own = |flags| minutes(&backtest(&folder.path("m.toml"), &[folder.path("wind.csv")], flags).events, "own");
    let expected = own("--central");
    assert!(expected.len() >= 2);
    for flags in ["", "--chaos 1", "--chaos 2 --strategy safe-zone", "--chaos 3 --strategy ball"] {
        assert_eq!(own(flags), expected, "{flags}");
    }
}

#[test]
fn check_says_that_a_function_without_a_bound_streams_only_outside_an_aggregate() {
    for (when, streams) in [("f(mean(east)) > 8", true), ("mean(f(east)) > 8", false)] {
        let folder = folder(&module("", 1, ECHO), None, when, "1m");
        assert_eq!(folder.run("check m.toml").out.contains("because it calls `f` outside an aggregate"), streams);
        assert_eq!(minutes(&run(&folder).events(), "own"), undisturbed());
    }
}

#[test]
fn no_state_survives_a_call() {
    let in_memory =
        "(f64.store (i32.const 0) (f64.add (f64.load (i32.const 0)) (local.get $x))) (f64.load (i32.const 0))";
    let in_global = "(global.set $sum (f64.add (global.get $sum) (local.get $x))) (global.get $sum)";
    for (declaration, body) in [("(memory 1)", in_memory), ("(global $sum (mut f64) (f64.const 0))", in_global)] {
        let text = format!("{SOURCE}{}{}", function_table("f", None), monitor("own", "f(mean(east)) > 8", "1m"));
        let file = parse(&text, module(declaration, 1, body).as_bytes());
        assert_eq!([2.0, 3.0, 2.0].map(|x| file.monitors[0].functions[0].call(&[x])), [2.0, 3.0, 2.0]);
    }
}

#[test]
fn a_definition_holds_its_own_modules_and_no_others() {
    let text = fs::read_to_string(folder("", Some(2.0), "f(mean(f(east))) > 8", "1m").path("m.toml")).unwrap();
    let [old, new] = [ECHO, "(f64.neg (local.get $x))"].map(|body| parse(&text, module("", 1, body).as_bytes()));
    let again = Monitor::from_definition(&new.monitors[0].definition).unwrap();
    assert_eq!(again, new.monitors[0]);
    assert_eq!((again.functions[0].call(&[3.0]), again.functions[0].lipschitz), (-3.0, Some(2.0)));
    assert_ne!(old.monitors[0].definition, new.monitors[0].definition);
    assert_eq!(old.monitors[1].definition, new.monitors[1].definition);

    // A compiler's debugging information is neither counted nor stored.
    let debugging = format!("(@custom \".debug_info\" \"{}\")", "x".repeat(1_500_000));
    assert_eq!(parse(&text, module(&debugging, 1, ECHO).as_bytes()).monitors[0], old.monitors[0]);
}

#[test]
fn check_refuses_a_module_that_cannot_be_used() {
    let large = format!("(memory 5) (data (i32.const 0) \"{}\")", "x".repeat(300_000));
    for (module, words) in [
        (module("(import \"env\" \"now\" (func))", 1, ECHO), "it imports `env.now`"),
        (module("(memory 65536)", 1, ECHO), "more than its 4 MiB of memory"),
        (module("(memory 1) (memory 1)", 1, ECHO), "more than one memory"),
        (module("(table 1 funcref) (elem (i32.const 5) 0)", 1, ECHO), "past the end of its table"),
        (module("(func $spin (loop (br 0))) (start $spin)", 1, ECHO), "on being loaded, it ran out of fuel"),
        (module(&large, 1, ECHO), "limited to 256 KiB"),
        (module("", 2, ECHO), "`f` takes 2 arguments, but has 1"),
        (module("", 1, "(f64.const 1)").replace("$x f64", "$x i32"), "but takes [i32] and gives [f64]"),
        (module("", 1, ECHO).replace("value", "main"), "exports no function named `value`"),
        (module("", 1, "(i32.const 1)"), "not a valid module"),
        ("fn value() {}".into(), "not WebAssembly"),
    ] {
        folder(&module, None, "f(mean(east)) > 8", "1m").run("check m.toml").says(2, &[words, "m.toml:"]);
    }
}

#[test]
fn a_call_that_fails_is_reported_and_disturbs_no_other_monitor() {
    let expected = undisturbed();
    for (declarations, body, words) in [
        ("", "(loop (br 0)) (local.get $x)", "ran out of fuel"),
        ("(memory 1)", "(drop (memory.grow (i32.const 60000))) (local.get $x)", "more than its 4 MiB of memory"),
        ("(func $deep (call $deep))", "(call $deep) (local.get $x)", "trapped"),
        ("", "(f64.const nan)", "gave NaN"),
    ] {
        let run = run(&folder(&module(declarations, 1, body), None, "f(mean(east)) > 0", "1h"));
        run.says(0, &["warning: in `own`, `f("]);
        // Once from the check of the file, and once from the run.
        assert_eq!(run.errors.matches(words).count(), 2, "{}", run.errors);
        assert_eq!((minutes(&run.events(), "own"), &minutes(&run.events(), "plain")), (vec![], &expected));
    }
}

#[test]
fn failures_stop_calls_only_if_they_break_a_budget_and_only_in_their_own_monitor() {
    let slow_root = "(local $i i32) (loop (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) \
        (i32.const 5000)))) (f64.sqrt (local.get $x))";
    let spins_below_zero = "(loop (br_if 0 (f64.lt (local.get $x) (f64.const 0)))) (local.get $x)";
    let monitors = monitor("failing", "mean(f(east)) > 8", "1m") + &monitor("sound", "mean(f(north)) > 8", "1m");
    let text = format!("{SOURCE}{}{monitors}", function_table("f", None));
    for (body, calls, are_stopped) in [(slow_root, 2_500, false), (spins_below_zero, 110, true)] {
        let file = parse(&text, module("", 1, body).as_bytes());
        let [failing, sound] = [0, 1].map(|index| &file.monitors[index].functions[0]);
        assert!((0..calls).all(|_| failing.call(&[-1.0]).is_nan()));
        assert_eq!((failing.call(&[1.0]).is_nan(), sound.call(&[1.0]), sound.trouble()), (are_stopped, 1.0, None));
    }
}

#[test]
fn a_false_bound_is_reported_and_the_monitor_streams() {
    let steep = module("", 1, "(f64.mul (local.get $x) (f64.const 100))");
    // It is flat wherever `check` looks.
    let hidden = "(f64.mul (f64.max (f64.const 0) (f64.sub (local.get $x) (f64.const 1e6))) (f64.const 100))";
    for (module, when, is_found_by_check) in
        [(steep, "f(mean(east)) > 800", true), (module("", 1, hidden), "f(mean(east) + 1e6) > 800", false)]
    {
        let folder = folder(&module, Some(1.0), when, "1m");
        let check = folder.run("check m.toml");
        assert_eq!(check.errors.contains("`lipschitz = 1` is false"), is_found_by_check, "{check:?}");
        assert_eq!(check.out.contains("it can only stream"), is_found_by_check);

        // Within the claimed zone, no site would ever speak.
        let run = run(&folder);
        run.says(0, &["`lipschitz = 1` is false"]);
        assert_eq!(run.errors.contains("so it streams, and may have missed events"), !is_found_by_check);
        assert_eq!(["own", "plain"].map(|name| minutes(&run.events(), name)), [undisturbed(), undisturbed()]);
    }
}

#[test]
fn a_damaged_module_is_refused_or_runs() {
    let text = format!("{SOURCE}{}{}", function_table("f", None), monitor("own", "f(mean(a), mean(b)) > 8", "1m"));
    let source = fs::read(checkout().join("examples/power-curve/power.wat")).unwrap();
    let definition = parse(&text, &source).monitors.remove(0).definition;
    let encoded = definition.split_once("module_base64 = \"").unwrap().1.split_once('"').unwrap().0;
    let (mut random, mut accepted) = (Pcg64::seed_from_u64(1), 0);
    for turn in 0..200 {
        let (mut damaged, at) = (encoded.to_owned(), random.random_range(0..encoded.len()));
        match turn % 4 {
            0 => damaged.truncate(at / 4 * 4),
            _ => damaged.replace_range(at..=at, &random.sample(rand::distr::Alphanumeric).escape_ascii().to_string()),
        }
        match MonitorFile::parse(&definition.replace(encoded, &damaged)) {
            Ok(_) => accepted += 1,
            Err(errors) => assert!(!errors.render("m.toml").is_empty()),
        }
    }
    assert!((1..150).contains(&accepted), "{accepted}");
}
