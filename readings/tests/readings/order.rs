use isoline_readings::Files;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use crate::support::*;

#[test]
fn rows_come_in_time_order_and_then_input_order_whatever_the_memory() {
    for seed in seeds(10) {
        let mut random = Pcg64::seed_from_u64(seed);
        let rows: Vec<(u32, usize)> = (0..600).map(|number| (random.random_range(0..40), number)).collect();
        let (first, second) = rows.split_at(random.random_range(1..rows.len()));
        let delimited: String = first.iter().map(|(time, number)| format!("{time},a,{number}\n")).collect();
        let json: String =
            second.iter().map(|(time, x)| format!("{{\"time\":{time},\"node\":\"a\",\"x\":{x}}}\n")).collect();
        let (_folder, paths) = save(&[("b", format!("time,node,x\n{delimited}").as_bytes()), ("a", json.as_bytes())]);

        let mut sorted = rows.clone();
        sorted.sort_unstable();
        let expected: Vec<_> = sorted.iter().map(|(time, x)| format!("1970-01-01T00:00:{time:02}Z a {x}")).collect();
        for budget in [0, 1000, 15_000, usize::MAX] {
            let source = source();
            let (readings, _) =
                load_both_ways(&Files::new(&source, &paths).memory_budget(budget), &source, "#x").unwrap();
            assert_eq!(readings, expected, "SEED={seed}, budget {budget}");
        }
    }
}
