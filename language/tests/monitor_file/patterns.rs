//! The `[[pattern]]` tables.

use isoline_language::{Context, MonitorFile, Pattern, SECOND, Semantics};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::{file, only_error, refused};

fn table(name: &str, when: &str) -> String {
    format!("[[pattern]]\nname = '{name}'\nwhen = '{when}'\n")
}

fn timed(when: &str) -> String {
    table("p", when) + "within = '1m'\n"
}

#[track_caller]
fn pattern(text: &str) -> Pattern {
    MonitorFile::parse(text).unwrap().patterns.remove(0)
}

#[test]
fn a_file_of_patterns_needs_no_source_and_has_defaults() {
    let file = MonitorFile::parse(&table("p", "a then b")).unwrap();
    assert!(file.source.is_none() && file.warnings.is_empty());
    let Pattern { context, semantics, within, ttl, per_group, lateness, .. } = file.patterns[0];
    assert_eq!((context, semantics, per_group), (Context::Recent, Semantics::Point, false));
    assert_eq!((within, ttl, lateness), (None, None, 5 * SECOND));
}

#[test]
fn operators_bind_as_documented() {
    for (when, read) in [
        ("a then b or c and d while m", "a then (b or (c and (d while m)))"),
        ("a then b then not c", "(a then b) then not c"),
        ("a then not b or c.resolved", "a then not (b or c.resolved)"),
        ("(a THEN `or`) while m", "(a then `or`) while m"),
    ] {
        assert_eq!(pattern(&timed(when)).when.to_string(), read);
    }
}

#[test]
fn mistakes_of_syntax() {
    for (when, marked, words) in [
        ("", "", "name is missing"),
        ("a then", "", "name is missing"),
        ("(a and b", "", "`)` is missing"),
        ("a b", "b", "expected `and`"),
        ("a; b", ";", "`a then b`"),
        ("a and not b", "not", "`a then not b`"),
        ("a then b within 5m", "within", "a key of its own"),
        ("mean(a) > 1", "(", "belongs in a `[[monitor]]`"),
        ("a.firing", "a.firing", "cannot name an event"),
        ("a while m.resolved", "m.resolved", "takes a monitor's name"),
    ] {
        refused(&timed(when), marked, words);
    }
}

#[test]
fn mistakes_of_keys_and_names() {
    let with = |keys: &str| table("p", "a") + keys;
    let tracked = file("track = 'mean(x)'\ntolerance = 1\nwindow = '1m'");
    for (text, words) in [
        (table("p", "a and (b then not c)"), "`then not` needs `within`"),
        ("[[pattern]]\nname = 'p'".into(), "needs a `when`"),
        (with("contxt = 'recent'"), "`context`"),
        (with("window = '1m'"), "did you mean `within`?"),
        (with("context = 'chronical'"), "chronicle"),
        (with("semantics = 'span'"), "interval"),
        (with("within = '0s'"), "within"),
        (with("per_group = 'yes'"), "per_group"),
        (with(&table("p", "b")), "another pattern is already named `p`"),
        (with(&table("q", "p.resolved")), "never resolves"),
        (with(&table("q", "a while p")), "`p` is a pattern"),
        (tracked.clone() + &table("p", "m"), "never fires"),
        (tracked + &table("m", "a"), "a monitor is already named `m`"),
        (table("p", "a then p"), "`p` names `p`"),
        (table("top", "p") + &table("p", "q or a") + &table("q", "p"), "`p` names `q`, which names `p`"),
        (table("p", &"(".repeat(100_000)), "limited to 200 words"),
        (table("p", &"(".repeat(301)), "limited to 200 words"),
        (table("p", &"(".repeat(300)), "name is missing"),
        (table("p", &["a"; 101].join(" or ")), "limited to 200 words"),
    ] {
        let error = only_error(&text).to_string();
        assert!(error.contains(words), "{words:?} is not in: {error}");
    }
}

#[test]
fn a_name_that_is_nearly_known_gets_a_warning() {
    let warnings = MonitorFile::parse(&(table("storm", "a") + &table("p", "strom then deploy"))).unwrap().warnings;
    assert!(warnings.len() == 1 && warnings[0].to_string().contains("did you mean `storm`?"), "{warnings}");
}

#[test]
fn a_wait_that_outlasts_what_leads_to_it_gets_a_warning() {
    for (when, count) in [("x then (a then not b)", 1), ("x then a then not b", 0), ("(a then not b) then x", 0)] {
        assert_eq!(MonitorFile::parse(&timed(when)).unwrap().warnings.len(), count, "{when}");
    }
}

#[test]
fn the_longest_pattern_survives_being_stored() {
    let longest = pattern(&timed(&["a"; 100].join(" then ")));
    assert_eq!(Pattern::from_record(&longest.record).unwrap(), longest);
}

#[test]
fn damaged_input_is_refused_or_survives_being_stored() {
    let whole = timed("(é and `or`) then not c.resolved while m or d")
        + "context = 'chronicle'\nsemantics = 'interval'\nttl = '1d'\nper_group = true\nlabels = { a = 'b' }\n";
    let scraps =
        ["", "", "(", ")", "`", "'", "\"", "\\", ".", "é", "\u{2003}", "\0", "\n", " then ", " not ", "p", "9"];
    let (random, mut valid) = (&mut Pcg64Mcg::seed_from_u64(1), 0);
    for _ in 0..3_000 {
        let mut letters: Vec<char> = whole.chars().collect();
        for _ in 0..random.random_range(1..3) {
            let at = random.random_range(0..letters.len() - 2);
            letters.splice(at..at + random.random_range(0..3), scraps.choose(random).unwrap().chars());
        }
        let text = String::from_iter(letters);
        match MonitorFile::parse(&text) {
            Ok(file) => {
                valid += 1;
                assert_eq!(Pattern::from_record(&file.patterns[0].record).unwrap(), file.patterns[0], "{text}");
            }
            Err(errors) => assert!(errors.render("m.toml").contains("error"), "{text}"),
        }
    }
    assert!((1..3_000).contains(&valid), "{valid}");
}
