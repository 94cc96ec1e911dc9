//! The number of different values: a set while it is small, and then HyperLogLog.

use isoline_schemas::Merged;

use crate::group::id_of;

/// `distinct` is exact up to this many values.
const DISTINCT_EXACT_MAX: usize = 1000;
/// 2^14 registers give a standard error of 0.81%.
const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
/// Keys fit a double's mantissa, so that windows can hold them among their other numbers.
const KEY_BITS: u32 = 53;
const RANK_BITS: u32 = KEY_BITS - INDEX_BITS;

pub fn distinct_key(text: &str) -> i64 {
    (id_of(text) >> (64 - KEY_BITS)) as i64
}

pub fn pack_distinct(mut keys: Vec<i64>) -> Merged {
    if keys.len() <= REGISTERS / 8 {
        keys.sort_unstable();
        return Merged { keys, ..Merged::default() };
    }
    let mut registers = vec![0; REGISTERS];
    keys.iter().for_each(|&key| note(&mut registers, key));
    Merged { registers, ..Merged::default() }
}

pub fn count_distinct(parts: &[&Merged]) -> f64 {
    let mut keys: Vec<i64> = parts.iter().flat_map(|part| part.keys.iter().copied()).collect();
    keys.sort_unstable();
    keys.dedup();
    if keys.len() <= DISTINCT_EXACT_MAX && parts.iter().all(|part| part.registers.is_empty()) {
        return keys.len() as f64;
    }
    let mut registers = vec![0; REGISTERS];
    keys.iter().for_each(|&key| note(&mut registers, key));
    for part in parts {
        registers.iter_mut().zip(&part.registers).for_each(|(register, &rank)| *register = rank.max(*register));
    }
    estimate(&registers).round().max((DISTINCT_EXACT_MAX + 1) as f64)
}

fn note(registers: &mut [u8], key: i64) {
    let rank = ((key >> INDEX_BITS) | 1 << RANK_BITS).trailing_zeros() as u8 + 1;
    let register = &mut registers[key as usize % REGISTERS];
    *register = rank.max(*register);
}

/// HyperLogLog with Ertl's correction for empty registers, which needs no table of biases. Full registers would
/// take 2^53 values, so they need none.
fn estimate(registers: &[u8]) -> f64 {
    let size = registers.len() as f64;
    let mut counts = [0_u32; 256];
    registers.iter().for_each(|&rank| counts[usize::from(rank)] += 1);
    let occupied = counts[1..].iter().rev().fold(0.0, |sum, &count| (sum + f64::from(count)) / 2.0);

    let mut power = f64::from(counts[0]) / size;
    let mut empty = power;
    for doubling in 0..40 {
        power *= power;
        empty += power * 2_f64.powi(doubling);
    }
    size * size / (2.0 * std::f64::consts::LN_2) / (size * empty + occupied)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(name: u32, values: std::ops::Range<u32>) -> Merged {
        pack_distinct(values.map(|value| distinct_key(&format!("{name}-{value}"))).collect())
    }

    #[test]
    fn distinct_is_exact_up_to_its_limit() {
        assert_eq!(count_distinct(&[&set(0, 0..600), &set(0, 400..1000)]), 1000.0);
    }

    #[test]
    fn the_sketch_does_not_depend_on_the_split() {
        let whole = count_distinct(&[&set(0, 0..9000)]);
        assert_eq!(count_distinct(&[&set(0, 0..100), &set(0, 50..5000), &set(0, 4000..9000)]), whole);
    }

    #[test]
    fn the_sketch_has_a_standard_error_under_one_percent() {
        for size in [1500, 10_000, 45_000, 120_000] {
            let squares = (0..20).map(|name| (count_distinct(&[&set(name, 0..size)]) / f64::from(size) - 1.0).powi(2));
            let error = (squares.sum::<f64>() / 20.0).sqrt();
            assert!(error < 0.01, "{error} at {size}");
        }
    }
}
