//! Each cap is reached and counted, and full buffers cost little time.

use isoline_engine::pattern::caps::{GROUP_EVENTS_MAX, PATTERN_EVENTS_MAX, QUEUED_MAX, STEP_EVENTS_MAX};
use isoline_schemas::encode;

use super::Rig;

const FULL: i64 = GROUP_EVENTS_MAX as i64;

fn flood(rig: &mut Rig, event: &str, seconds: std::ops::Range<i64>) {
    for second in seconds.clone() {
        rig.send(event, second);
        if second % 10_000 == 0 {
            rig.pass(second);
        }
    }
    rig.pass(seconds.end - 1);
}

#[test]
fn a_full_group_drops_its_oldest() {
    let mut rig = Rig::of("when = 'a then b'\ncontext = 'chronicle'");
    flood(&mut rig, "a", 0..FULL + 7);
    assert_eq!((rig.status().buffered, rig.status().over_cap), (FULL, 7));
    assert_eq!(rig.play("b@99999").found(), ["99999: a@7 b@99999"]);
}

#[test]
fn a_full_group_and_its_largest_occurrence_each_fit_in_a_record() {
    for length in [1, 98, 198, 1_000] {
        let mut rig = Rig::of("when = 'a then b'\ncontext = 'cumulative'");
        flood(&mut rig, &format!("a/{}", "x".repeat(length)), 1_800_000_000..1_800_000_001 + FULL);
        assert!(rig.status().over_cap > 0);
        assert!(rig.store.values().all(|stored| encode(stored).len() < 900_000), "{length}");
        assert!(rig.play("b@1900000000").events[0].events.len() * (length + 70) < 900_000, "{length}");
    }
}

#[test]
fn a_full_pattern_drops_the_group_that_has_been_idle_longest() {
    let mut rig = Rig::of("when = 'a then b'\nper_group = true");
    // A long name counts as many events.
    let group = |number: i64| format!("{number:04}{}", "x".repeat(10_000));
    (0..5_100).for_each(|number| rig.send(&format!("a/{}", group(number)), number));
    let status = rig.pass(6_000).status();
    assert!(status.over_cap > 0 && status.buffered <= PATTERN_EVENTS_MAX as i64, "{status:?}");
    assert_eq!(rig.store.len() as i64, 2 + 5_100 - status.over_cap);
    rig.play(&format!("b/{}@7000 b/{}@7001", group(status.over_cap - 1), group(status.over_cap)));
    assert!(rig.found().len() == 1 && rig.found()[0].starts_with("7001:"));
}

#[test]
fn one_event_completes_only_so_much() {
    let mut rig = Rig::of("when = '(a and c) and (b and c)'\ncontext = 'unrestricted'");
    flood(&mut rig, "a", 0..900);
    flood(&mut rig, "b", 900..1_800);
    let events: usize = rig.play("c@2000").events.iter().map(|event| event.events.len()).sum();
    assert!((STEP_EVENTS_MAX / 2..=STEP_EVENTS_MAX).contains(&events), "{events}");
    assert!(rig.status().over_cap > 0 && rig.status().buffered <= FULL);
}

#[test]
fn only_so_many_inputs_wait() {
    let mut rig = Rig::of("when = 'a'");
    (0..QUEUED_MAX as i64 + 3).for_each(|second| rig.send("a", second));
    assert_eq!((rig.status().queued, rig.status().over_cap), (QUEUED_MAX as i64, 3));
}

/// Every `c` completes a match that began before all the `a`s, and so pairs with none of them.
#[test]
fn a_million_events_pass_full_buffers() {
    let mut rig = Rig::of("when = 'a then (b and c)'\ncontext = 'unrestricted'\nsemantics = 'interval'");
    rig.play("b@0");
    flood(&mut rig, "a", 1..500_000);
    flood(&mut rig, "c", 500_000..1_000_000);
    let status = rig.status();
    assert_eq!((status.occurrences, status.queued, status.buffered), (0, 0, FULL));
    assert_eq!(status.over_cap, 1_000_000 - FULL);
}
