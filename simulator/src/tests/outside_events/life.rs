//! Patterns that are changed, run out, or hear of something too late.

use super::Rig;

#[test]
fn a_change_keeps_what_is_half_matched_unless_it_changes_its_meaning() {
    for (keys, count) in [
        ("when = 'a then b'\nwithin = '1m'\nlabels = { team = 'x' }", 1),
        ("when = 'a then b'\nwithin = '1s'", 0),
        ("when = 'a and b'", 0),
        ("when = 'a then b'\ncontext = 'chronicle'", 0),
        ("when = 'a then b'\nsemantics = 'interval'", 0),
        ("when = 'a then b'\nper_group = true", 0),
    ] {
        let mut rig = Rig { is_forgetful: true, ..Rig::of("when = 'a then b'") };
        rig.play("a@1").define(2, &[("p", keys)]);
        assert_eq!(rig.play("b@5").found().len(), count, "{keys}");
        assert_eq!(rig.play("a@100 b@101").found().last().unwrap(), "101: a@100 b@101", "{keys}");
    }
}

#[test]
fn a_shortened_wait_runs_every_overdue_timer() {
    let keys = |within| format!("when = 'a then not b'\nper_group = true\nwithin = '{within}'");
    let mut rig = Rig::of(&keys("1m"));
    rig.play("a/x@1 a/y@2 a/z@30").define(2, &[("p", &keys("5s"))]);
    assert_eq!(rig.pass(40).found(), ["30: a/x@1", "30: a/y@2", "35: a/z@30"]);
}

#[test]
fn nothing_occurs_after_the_ttl() {
    assert_eq!(Rig::of("when = 'a'\nttl = '10s'").play("a@10 a@11").found(), ["10: a@10"]);
    let mut rig = Rig::of("when = 'a then not b'\nwithin = '5s'\nttl = '10s'\ncontext = 'chronicle'");
    assert_eq!(rig.play("a@5 a@6").pass(99).found(), ["10: a@5"]);
}

#[test]
fn an_event_from_before_a_gate_changed_is_late() {
    let mut rig = Rig::of("when = 'a while m'");
    rig.play("m@5").send("a", 3);
    assert!(rig.pass(9).found().is_empty());
    assert_eq!(rig.status().late, 1);
}

#[test]
fn a_late_event_moves_a_gate_unless_a_later_one_has() {
    for (history, late, second, count) in [
        ("m.resolved@20", "m", 10, 0),
        ("m@20", "m.resolved", 10, 1),
        ("m@5 m@20", "m.resolved", 10, 1),
        ("m@5 b@20", "m.resolved", 10, 0),
        ("m.resolved@5 b@20", "m", 10, 1),
        ("m/x@5 m/y@20 m.resolved/y@21", "m.resolved/x", 10, 0),
    ] {
        let mut rig = Rig { is_forgetful: true, ..Rig::of("when = '(a while m) or (b then c)'") };
        rig.play(history).send(late, second);
        assert_eq!((rig.pass(25).play("a@30").found().len(), rig.status().late), (count, 1), "{history}");
    }
}
