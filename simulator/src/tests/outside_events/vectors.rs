//! Worked examples of Snoop's operators. `a2` is the second `a`, and `6 a1 b1` an occurrence at the sixth event.

use isoline_language::Context;

use super::{Rig, second, sorted};

const HISTORY: &str = "a1 a2 b1 c1 b2 d1 c2 d2";
const LEFT: &str = "((a and b) then c) then (b and d)";
const RIGHT: &str = "(a and b) then (c then (b and d))";
const CONTEXTS: [&str; 5] = ["unrestricted", "recent", "chronicle", "continuous", "cumulative"];

/// Each event comes a second after the one before.
fn run(patterns: &[(&str, &str)], context: &str, semantics: &str, history: &str) -> Vec<String> {
    let keys = |when| format!("when = '{when}'\ncontext = '{context}'\nsemantics = '{semantics}'");
    let keys: Vec<String> = patterns.iter().map(|(_, when)| keys(when)).collect();
    let mut rig = Rig::new(&patterns.iter().zip(&keys).map(|((name, _), keys)| (*name, &**keys)).collect::<Vec<_>>());
    let history: Vec<&str> = history.split(' ').collect();
    (1..).zip(&history).for_each(|(step, event)| _ = rig.play(&format!("{}@{step}", &event[..1])));
    let describe = |whole: &isoline_schemas::Event| {
        let parts: Vec<_> = whole.events.iter().map(|part| history[second(&part.time) as usize - 1]).collect();
        format!("{} {}", second(&whole.time), parts.join(" "))
    };
    sorted(rig.events.iter().filter(|event| event.name() == "p").map(describe).collect())
}

/// `expected` is in the order of [`CONTEXTS`].
#[track_caller]
fn check(when: &str, history: &str, semantics: &[&str], expected: [&str; 5]) {
    for (context, expected) in CONTEXTS.into_iter().zip(expected) {
        let expected = sorted(expected.split_terminator(',').map(|it| it.trim().to_owned()).collect());
        for semantics in semantics {
            assert_eq!(run(&[("p", when)], context, semantics, history), expected, "{when}, {context}, {semantics}");
        }
    }
}

const BOTH: &[&str] = &["point", "interval"];

#[test]
fn the_main_example_has_its_counts_whether_nested_or_named() {
    let named_left = [("p", "abc then bd"), ("abc", "ab then c"), ("ab", "a and b"), ("bd", "b and d")];
    let named_right = [("p", "ab then cbd"), ("cbd", "c then bd"), ("ab", "a and b"), ("bd", "b and d")];
    // The 16 is the count that Avci, Kadekodi and Paul published.
    for (when, named, semantics, counts) in [
        (LEFT, named_left, "point", [16, 2, 2, 4, 1]),
        (LEFT, named_left, "interval", [4, 1, 1, 2, 0]),
        (RIGHT, named_right, "point", [24, 2, 2, 4, 1]),
        (RIGHT, named_right, "interval", [4, 0, 1, 2, 0]),
    ] {
        for (context, count) in CONTEXTS.into_iter().zip(counts) {
            let steps = |patterns: &[(&str, &str)]| -> Vec<String> {
                run(patterns, context, semantics, HISTORY).iter().map(|it| it[..1].to_owned()).collect()
            };
            assert_eq!(steps(&[("p", when)]).len(), count, "{when}, {context}, {semantics}");
            assert_eq!(steps(&named), steps(&[("p", when)]), "{when}, {context}, {semantics}");
        }
    }
}

#[test]
fn the_main_example_under_point_semantics() {
    let unrestricted = "
        6 a1 b1 c1 b1 d1, 6 a2 b1 c1 b1 d1, 6 a1 b1 c1 b2 d1, 6 a2 b1 c1 b2 d1,
        8 a1 b1 c1 b1 d2, 8 a2 b1 c1 b1 d2, 8 a1 b1 c1 b2 d2, 8 a2 b1 c1 b2 d2,
        8 a1 b1 c2 b1 d2, 8 a2 b1 c2 b1 d2, 8 a1 b1 c2 b2 d2, 8 a2 b1 c2 b2 d2,
        8 a1 b2 c2 b1 d2, 8 a2 b2 c2 b1 d2, 8 a1 b2 c2 b2 d2, 8 a2 b2 c2 b2 d2";
    let recent = "6 a2 b1 c1 b2 d1, 8 a2 b2 c2 b2 d2";
    let chronicle = "6 a1 b1 c1 b1 d1, 8 a2 b2 c2 b2 d2";
    let continuous = "6 a1 b1 c1 b1 d1, 6 a2 b1 c1 b1 d1, 6 a1 b1 c1 b2 d1, 6 a2 b1 c1 b2 d1";
    check(LEFT, HISTORY, &["point"], [unrestricted, recent, chronicle, continuous, "6 a1 a2 b1 c1 b1 b2 d1"]);
}

#[test]
fn the_main_example_under_interval_semantics() {
    let unrestricted = "6 a1 b1 c1 b2 d1, 6 a2 b1 c1 b2 d1, 8 a1 b1 c1 b2 d2, 8 a2 b1 c1 b2 d2";
    let continuous = "6 a1 b1 c1 b2 d1, 6 a2 b1 c1 b2 d1";
    check(LEFT, HISTORY, &["interval"], [unrestricted, "6 a2 b1 c1 b2 d1", "8 a1 b1 c1 b2 d2", continuous, ""]);
}

#[test]
fn the_inner_operators_of_the_main_example() {
    let all = "3 a1 b1, 3 a2 b1, 5 a1 b2, 5 a2 b2";
    check("a and b", HISTORY, BOTH, [all, "3 a2 b1, 5 a2 b2", "3 a1 b1, 5 a2 b2", "3 a1 b1, 3 a2 b1", "3 a1 a2 b1"]);
    let all = "4 a1 b1 c1, 4 a2 b1 c1, 7 a1 b1 c2, 7 a2 b1 c2, 7 a1 b2 c2, 7 a2 b2 c2";
    let (recent, chronicle) = ("4 a2 b1 c1, 7 a2 b2 c2", "4 a1 b1 c1, 7 a2 b2 c2");
    check("a and b then c", HISTORY, BOTH, [all, recent, chronicle, "4 a1 b1 c1, 4 a2 b1 c1", "4 a1 a2 b1 c1"]);
    let all = "6 b1 d1, 6 b2 d1, 8 b1 d2, 8 b2 d2";
    check("b and d", HISTORY, BOTH, [all, "6 b2 d1, 8 b2 d2", "6 b1 d1, 8 b2 d2", "6 b1 d1, 6 b2 d1", "6 b1 b2 d1"]);
}

#[test]
fn single_operators() {
    let (history, all) = ("a1 a2 b1 b2 a3", "3 a1 b1, 3 a2 b1, 4 a1 b2, 4 a2 b2");
    let chronicle = "3 a1 b1, 4 a2 b2";
    check("a then b", history, BOTH, [all, "3 a2 b1, 4 a2 b2", chronicle, "3 a1 b1, 3 a2 b1", "3 a1 a2 b1"]);
    let (all, recent) = (format!("{all}, 5 a3 b1, 5 a3 b2"), "3 a2 b1, 4 a2 b2, 5 a3 b2");
    check("a and b", history, BOTH, [&all, recent, chronicle, "3 a1 b1, 3 a2 b1, 5 a3 b2", "3 a1 a2 b1, 5 a3 b2"]);
    check("a or b", history, BOTH, ["1 a1, 2 a2, 3 b1, 4 b2, 5 a3"; 5]);
    let chain = "2 a1 a2, 3 a2 a3";
    check("a then a", "a1 a2 a3", BOTH, ["2 a1 a2, 3 a1 a3, 3 a2 a3", chain, chain, chain, chain]);
}

#[test]
fn the_semantics_part_where_a_composite_follows() {
    check("a then (b then c)", "a1 b1 c1", BOTH, ["3 a1 b1 c1"; 5]);
    check("b then (a then c)", "a1 b1 c1", &["point"], ["3 b1 a1 c1"; 5]);
    check("b then (a then c)", "a1 b1 c1", &["interval"], [""; 5]);
}

#[test]
fn only_in_recent_does_a_newer_event_restart_a_timer() {
    for context in Context::ALL {
        let mut rig = Rig::of(&format!("when = 'a then not b'\nwithin = '4s'\ncontext = '{context}'"));
        let all = ["9: a@5", "10: a@6", "16: a@12"];
        assert_eq!(rig.play("a@5 a@6 a@12").pass(99).found(), all[usize::from(context == Context::Recent)..]);
    }
}

#[test]
fn a_sequence_matches_again_in_order_only_and_by_name_at_equal_times() {
    let found = |when: &str, history| Rig::of(&format!("when = '{when}'\nwithin = '10s'")).play(history).found();
    assert_eq!(found("a then b", "a@1 b@2 a@3 b@4"), ["2: a@1 b@2", "4: a@3 b@4"]);
    assert_eq!(found("a then b", "a@1 b@11 b@12"), ["11: a@1 b@11"]);
    assert!(found("a then b", "b@1 a@2").is_empty());
    for history in ["a@1 b@1", "b@1 a@1"] {
        assert_eq!(found("a then b", history), ["1: a@1 b@1"]);
        assert!(found("b then a", history).is_empty());
    }
}
