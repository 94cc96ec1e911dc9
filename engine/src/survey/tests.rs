use isoline_language::{Fields, MonitorFile, Reading, SECOND};
use isoline_schemas::{Definition, SiteId};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{AllFields, Delivery, Findings, Survey};
use crate::protocol::site::SiteMachine;

/// A second, a node, and the values of the fields, with commas between them.
type Row = (i64, String, String);

fn row(second: i64, node: &str, values: String) -> Row {
    (second, node.into(), values)
}

fn reading_of((second, node, values): &Row, header: &[String], fields: &Fields) -> Reading {
    let mut reading = Reading::default();
    reading.reset(fields);
    (reading.time, reading.node) = (*second * SECOND, node.clone());
    for (name, value) in header.iter().zip(values.split(',')).filter(|(_, value)| !value.is_empty()) {
        let Some(slot) = fields.as_slice().iter().position(|field| field.path[0] == *name) else { continue };
        if fields.as_slice()[slot].usage.text {
            reading.set_text(slot, value);
        }
        value.parse().into_iter().for_each(|number| reading.set_number(slot, number));
    }
    reading
}

fn survey(keys: &str, header: &str, rows: impl IntoIterator<Item = Row>) -> Findings {
    let file = MonitorFile::parse_embedded(&format!("[[monitor]]\nname = 'm'\nevery = '1m'\n{keys}"), &[]).unwrap();
    let monitors = file.monitors.iter().map(|monitor| (Definition::default(), monitor.clone().into())).collect();
    let fields = SiteMachine::new(SiteId { location: "main".into(), partition: 0 }, 0, 1, monitors).fields().clone();
    let header: Vec<_> = header.split(',').map(String::from).collect();
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|row| row.0);
    let mut survey = Survey::new(file.source.as_ref().unwrap(), &file.monitors, &fields, Delivery::Files);
    rows.iter().for_each(|row| survey.push(&reading_of(row, &header, &fields)));
    if survey.needs_all_fields() {
        let mut all = AllFields::new(&fields);
        all.extend(&header, fields.spellings());
        rows.iter().for_each(|row| survey.push_again(&reading_of(row, &header, all.fields()), &all));
    }
    survey.finish()
}

/// The value that the refusal gives for `series`.
fn series(keys: &str, header: &str, rows: impl IntoIterator<Item = Row>) -> Option<String> {
    let refusal = survey(keys, header, rows).refusal?;
    Some(refusal.split_once("add `series = ").unwrap().1.split_once('`').unwrap().0.replace('"', ""))
}

const FULL: &str = "when = 'highest(used) > 90'\nlast = 1\nwindow = '5m'";
const BUSY: &str = "when = 'rate(total) > 1'\nwindow = '5m'";

fn two_disks(node: &str, minutes: std::ops::Range<i64>) -> impl Iterator<Item = Row> {
    minutes.flat_map(move |it| ["500.5,sda,95", "20.5,sdb,10"].map(|values| row(60 * it, node, values.into())))
}

#[test]
fn two_rounds_show_two_series_and_one_does_not() {
    for (rounds, expected) in [(1, None), (2, Some("disk")), (3, Some("disk")), (9_000, Some("disk"))] {
        assert_eq!(series(FULL, "size,disk,used", two_disks("a", 0..rounds)).as_deref(), expected, "{rounds}");
    }
}

#[test]
fn a_second_disk_is_found_late_in_the_data_and_among_hosts_that_resend() {
    let resent = |host: i64| (0..600).map(move |it| row(60 * (it / 2), &host.to_string(), "500.5,sda,5".into()));
    let early = (-20_000..0).map(|it| row(60 * it, "a", "500.5,sda,95".into()));
    let rows = (0..99).flat_map(resent).chain(early).chain(two_disks("a", 0..3));
    assert_eq!(series(FULL, "size,disk,used", rows).as_deref(), Some("disk"));
}

#[test]
fn only_what_would_mix_up_the_series_is_refused() {
    for keys in [
        format!("{FULL}\ngroup_by = 'disk'"),
        format!("{FULL}\nwhere = \"disk == 'sda'\""),
        "when = 'highest(used) > 90'\nwindow = '5m'".into(),
        "when = 'nodes() < 1'\nlast = 1".into(),
    ] {
        assert_eq!(series(&keys, "size,disk,used", two_disks("a", 0..9)), None, "{keys}");
    }
    assert_eq!(
        series("when = 'count(highest(used) > 90) > 0'\nlast = 1", "size,disk,used", two_disks("a", 0..9)).as_deref(),
        Some("disk")
    );
    // The values recur and tell the readings apart, but they are what is measured.
    assert_eq!(series(FULL, "used", (0..20).map(|it| row(it / 2, "a", (it % 2).to_string()))), None);
}

#[test]
fn counters_that_take_turns_are_found_by_their_falls() {
    for (rounds, totals) in [(2, [40, 50_000]), (2, [50_000, 40]), (50, [100_000, 99_000])] {
        let rows =
            (0..2 * rounds).map(|it| row(30 * it, "a", format!("eth{},{}", it % 2, totals[it as usize % 2] + it)));
        assert_eq!(series(BUSY, "port,total", rows).as_deref(), Some("port"), "{totals:?}");
    }
}

#[test]
fn several_fields_may_be_needed_together() {
    let kinds = ["GET,200", "GET,500", "PUT,200", "PUT,500"];
    for spacing in [0, 1] {
        let values = |it: i64| format!("eu,{},{}", kinds[it as usize % 4], 1_000 * (it % 4) + it);
        let rows = (0..40).map(|it| row(60 * (it / 4) + spacing * (it % 4), "a", values(it)));
        let found = series(BUSY, "zone,method,code,total", rows);
        assert_eq!(found.as_deref(), Some("[method, code]"), "{spacing}");
    }
}

#[test]
fn a_counter_that_restarts_is_one_series() {
    for life in [2, 3, 10, 100] {
        let rows = (0..400).map(|it| row(60 * it, "a", format!("boot-{},{}", it / life, 10 * (it % life))));
        assert_eq!(series(BUSY, "boot,total", rows), None, "{life}");
    }
}

#[test]
fn a_counter_whose_readings_overtake_each_other_is_one_series() {
    for seed in 0..20 {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        // The light changes slowly, and flickers between two levels.
        let reading = |it: i64| {
            let delay = if random.random_range(0..20) == 0 { 3 } else { 0 };
            row(30 * it, "a", format!("{},{}", it / 20 + random.random_range(0..2), 100 + it - delay))
        };
        assert_eq!(series(BUSY, "light,total", (0..2_000).map(reading).collect::<Vec<_>>()), None, "{seed}");
    }
}

#[test]
fn orders_that_coincide_are_one_series() {
    for seed in 0..60 {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let (seconds, products) = ([200, 2_000, 20_000, 200_000][seed as usize % 4], [3, 10, 200][seed as usize % 3]);
        let order = |id| {
            let [shop, product, payment, amount] = [5, products, 2, 50].map(|count| random.random_range(0..count));
            row(random.random_range(0..seconds), &shop.to_string(), format!("o{id},p{product},m{payment},{amount}"))
        };
        let rows: Vec<_> = (0..3_000).map(order).collect();
        assert_eq!(series("when = 'mean(amount) > 9'\nlast = 20", "id,product,payment,amount", rows), None, "{seed}");
    }
}

#[test]
fn a_sender_is_slow_if_most_of_its_gaps_are() {
    let warnings =
        |seconds: &[i64]| survey(BUSY, "total", seconds.iter().map(|&it| row(it, "a", it.to_string()))).warnings;
    assert_eq!(warnings(&[0, 60, 120, 9_000, 9_060]), [""; 0]);
    assert_eq!(warnings(&[0, 301, 602, 903]), [""; 0]);
    assert_eq!(
        warnings(&[0, 890, 1_790, 90_000, 90_895]),
        ["in `m`, `a` sends only every 15m, which is slower than the window of 5m, so its steps are lost; \
          window = \"15m\" would do"]
    );
}

#[test]
fn a_repeat_agrees_in_every_field() {
    let warnings = |items: &[&str]| {
        let rows = items.iter().map(|item| row(0, "a", format!("{item},5")));
        survey("when = 'sum(amount) > 9'\nwindow = '5m'", "item,amount", rows).warnings
    };
    assert_eq!(warnings(&["tea", "jam"]), [""; 0]);
    assert!(warnings(&["tea", "jam", "tea", "tea"])[0].starts_with("2 of 4 readings are exact repeats"));
}
