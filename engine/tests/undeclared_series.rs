//! A site that meets series which its monitors do not declare.

use std::time::{Duration, UNIX_EPOCH};

use isoline_engine::{Coordinator, Monitors, Site};

/// Whether each event is marked, and the warnings at the end. Each minute has the disks of one host, and their use.
fn watch(minutes: impl IntoIterator<Item = Vec<(&'static str, f64)>>) -> (Vec<bool>, Vec<String>) {
    let text = "[[monitor]]\nname = 'full'\nwhen = 'mean(used) > 90'\nlast = 1\nwindow = '5m'\nevery = '1m'";
    let monitors = Monitors::parse(text, []).unwrap();
    let (mut site, mut coordinator) = (Site::new(&monitors, 0, 1), Coordinator::new(&monitors));
    for (minute, disks) in (1..).zip(minutes) {
        let time = UNIX_EPOCH + Duration::from_secs(60 * minute);
        for (disk, used) in disks {
            site.read("a", time, &[("disk", disk.into()), ("used", used.into())]).unwrap();
        }
        site.close(time).unwrap();
        site.flush();
        while !site.is_settled() {
            while let Some(message) = site.poll() {
                coordinator.receive(&message).unwrap();
            }
            while let Some(message) = coordinator.poll() {
                site.receive(&message).unwrap();
            }
        }
    }
    (coordinator.take_events().iter().map(|event| event.is_partial()).collect(), coordinator.warnings())
}

#[test]
fn events_are_marked_from_the_second_round_and_still_resolve() {
    for quiet_minutes in [0, 500] {
        let both = [10.0, 95.0, 10.0].map(|used| vec![("sda", used), ("sdb", used)]);
        let (marks, warnings) = watch(vec![vec![("sda", 10.0)]; quiet_minutes].into_iter().chain(both));
        assert_eq!(marks, [true, true]);
        let why = "the node `a` sends several series, told apart by `disk`; add `series = \"disk\"` to [source]";
        assert_eq!(warnings, [format!("in `full`, {why}")]);
    }
}

#[test]
fn resends_mark_nothing() {
    let resent = (0..1_000).map(|minute| vec![("sda", if minute == 900 { 95.0 } else { 10.0 }); 2]);
    assert_eq!(watch(resent), (vec![false, false], vec![]));
}
