//! Sums without rounding.
//!
//! With them, taking a node out of a total leaves no trace, a total is the same however the fleet is partitioned,
//! and moments can be taken around zero whatever the readings' offset.

use smallvec::SmallVec;

/// Stands in for a term that is not finite. No finite terms cancel it, and it converts back to infinity.
const OVERFLOW_EXPONENT: i32 = 4096;
/// Bounds the digits of a sum that was read from a record. Products of three doubles stay well inside.
const POSITION_MAX: i64 = 256;

/// An integer times a power of two, in one canonical form: signed 32-bit digits with no zero at either end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exact {
    /// The power of 2^32 that the first digit counts.
    position: i32,
    digits: SmallVec<[i32; 6]>,
}

/// A running sum whose carries are put off until it is read.
#[derive(Clone, Debug, Default)]
pub struct Accumulator {
    position: i32,
    digits: SmallVec<[i64; 8]>,
}

impl Accumulator {
    pub fn add(&mut self, term: f64) {
        let (mantissa, exponent) = decompose(term);
        self.add_scaled(mantissa, exponent);
    }

    /// Adds `weight * a * b`.
    pub fn add_product(&mut self, weight: f64, a: f64, b: f64) {
        let ((weight, weight_exponent), (a, a_exponent), (b, b_exponent)) =
            (decompose(weight), decompose(a), decompose(b));
        let exponent = weight_exponent + a_exponent + b_exponent;
        let product = i128::from(a) * i128::from(b);
        if weight.abs() == 1 {
            self.add_wide(product * i128::from(weight), exponent);
        } else {
            let (high, low) = split(product);
            self.add_wide(i128::from(high) * i128::from(weight), exponent + 53);
            self.add_wide(i128::from(low) * i128::from(weight), exponent);
        }
    }

    /// Adds `factor * value`.
    pub fn add_multiple(&mut self, factor: f64, value: &Exact) {
        let (mantissa, exponent) = decompose(factor);
        if mantissa.abs() == 1 && exponent == 0 && !value.is_zero() {
            for (sum, &digit) in self.reserve(value.position, value.digits.len()).iter_mut().zip(&value.digits) {
                *sum += mantissa * i64::from(digit);
            }
            return;
        }
        for (position, &digit) in (value.position..).zip(&value.digits) {
            self.add_wide(i128::from(mantissa) * i128::from(digit), exponent + 32 * position);
        }
    }

    pub fn total(&mut self) -> Exact {
        let mut carry = 0;
        for digit in &mut self.digits {
            let sum = *digit + carry;
            *digit = i64::from(sum as i32);
            carry = (sum - *digit) >> 32;
        }
        while carry != 0 {
            let digit = i64::from(carry as i32);
            self.digits.push(digit);
            carry = (carry - digit) >> 32;
        }
        let Some(first) = self.digits.iter().position(|&digit| digit != 0) else {
            *self = Self::default();
            return Exact::default();
        };
        let last = self.digits.iter().rposition(|&digit| digit != 0).unwrap_or(first);
        let total = Exact {
            position: self.position + first as i32,
            digits: self.digits[first..=last].iter().map(|&digit| digit as i32).collect(),
        };
        if self.digits.spilled() {
            // A wild term that has come and gone must not slow every later one.
            *self = Self::from(&total);
        }
        total
    }

    fn add_wide(&mut self, mantissa: i128, exponent: i32) {
        if let Ok(narrow) = i64::try_from(mantissa) {
            self.add_scaled(narrow, exponent);
        } else {
            let (high, low) = split(mantissa);
            self.add_scaled(low, exponent);
            self.add_scaled(high, exponent + 53);
        }
    }

    fn add_scaled(&mut self, mantissa: i64, exponent: i32) {
        if mantissa == 0 {
            return;
        }
        let shifted = i128::from(mantissa) << (exponent & 31);
        let digits = self.reserve(exponent >> 5, 3);
        digits[0] += i64::from(shifted as u32);
        digits[1] += i64::from((shifted >> 32) as u32);
        digits[2] += (shifted >> 64) as i64;
    }

    fn reserve(&mut self, position: i32, count: usize) -> &mut [i64] {
        if self.digits.is_empty() {
            self.position = position;
        } else if position < self.position {
            self.digits.insert_many(0, (position..self.position).map(|_| 0));
            self.position = position;
        }
        let start = (position - self.position) as usize;
        if self.digits.len() < start + count {
            self.digits.resize(start + count, 0);
        }
        &mut self.digits[start..start + count]
    }
}

impl From<&Exact> for Accumulator {
    fn from(value: &Exact) -> Self {
        Self { position: value.position, digits: value.digits.iter().map(|&digit| i64::from(digit)).collect() }
    }
}

impl Exact {
    pub fn is_zero(&self) -> bool {
        self.digits.is_empty()
    }

    /// `self + factor * other`.
    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        if other.is_zero() || factor == 0.0 {
            return self.clone();
        }
        let mut sum = Accumulator::from(self);
        sum.add_multiple(factor, other);
        sum.total()
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Accumulator::default();
        for (position, &digit) in (self.position..).zip(&self.digits) {
            for (other_position, &other_digit) in (other.position..).zip(&other.digits) {
                product.add_scaled(i64::from(digit) * i64::from(other_digit), 32 * (position + other_position));
            }
        }
        product.total()
    }

    pub fn to_f64(&self) -> f64 {
        let (leading, position) = self.leading();
        scale(leading, position)
    }

    /// The quotient, even where either side alone is out of a double's range.
    pub fn over(&self, divisor: &Self) -> f64 {
        let rough = |dividend: &Self| {
            let ((a, a_position), (b, b_position)) = (dividend.leading(), divisor.leading());
            scale(a / b, a_position - b_position)
        };
        let quotient = rough(self);
        // One correction, so that the mean of equal values is that value.
        if quotient.is_finite() { quotient + rough(&self.plus(-quotient, divisor)) } else { quotient }
    }

    fn leading(&self) -> (f64, i32) {
        let skipped = self.digits.len().saturating_sub(3);
        let leading = match self.digits[skipped..] {
            [] => 0.0,
            [digit] => f64::from(digit),
            ref digits => digits.iter().rev().fold(0_i128, |sum, &digit| (sum << 32) + i128::from(digit)) as f64,
        };
        (leading, self.position + skipped as i32)
    }

    /// Appends the number of digits and then, unless that is 0, their position and the digits.
    pub fn write(&self, out: &mut Vec<i32>) {
        out.push(self.digits.len() as i32);
        if !self.is_zero() {
            out.push(self.position);
            out.extend_from_slice(&self.digits);
        }
    }

    /// Reads what `write` wrote, or `None` if it is damaged.
    pub fn read_all(mut input: &[i32]) -> Option<Vec<Self>> {
        let mut sums = Vec::new();
        while let Some((&count, rest)) = input.split_first() {
            input = rest;
            if count == 0 {
                sums.push(Self::default());
                continue;
            }
            let (&position, rest) = input.split_first()?;
            let (digits, rest) = rest.split_at_checked(usize::try_from(count).ok()?)?;
            let in_range = i64::from(position).abs() + i64::from(count) <= 4 * POSITION_MAX;
            if !in_range || digits.first() == Some(&0) || digits.last() == Some(&0) {
                return None;
            }
            sums.push(Self { position, digits: digits.into() });
            input = rest;
        }
        Some(sums)
    }
}

/// An odd mantissa (or 0) and a power of two.
fn decompose(value: f64) -> (i64, i32) {
    let bits = value.to_bits();
    let fraction = (bits & ((1 << 52) - 1)) as i64;
    let (magnitude, exponent) = match (bits >> 52) as i32 & 0x7ff {
        0 if fraction == 0 => return (0, 0),
        0 => (fraction, -1074),
        // Always positive, since a NaN's sign is not to be relied on when the term is taken out again.
        0x7ff => return (1, OVERFLOW_EXPONENT),
        biased => (fraction | 1 << 52, biased - 1075),
    };
    let zeros = magnitude.trailing_zeros();
    let magnitude = magnitude >> zeros;
    (if value < 0.0 { -magnitude } else { magnitude }, exponent + zeros as i32)
}

fn split(wide: i128) -> (i64, i64) {
    ((wide >> 53) as i64, (wide & ((1 << 53) - 1)) as i64)
}

/// `value * 2^(32 * position)`, in two steps because the power alone may be out of range.
fn scale(value: f64, position: i32) -> f64 {
    let half = f64::from_bits(((1023 + 16 * position.clamp(-60, 60)) as u64) << 52);
    value * half * half
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;

    fn sum(terms: &[f64]) -> Exact {
        let mut sum = Accumulator::default();
        terms.iter().for_each(|&term| sum.add(term));
        sum.total()
    }

    #[test]
    fn every_double_comes_back_as_it_was() {
        for value in [0.0, 1.0, -1.0, 0.1, -2_147_483_648.0, 2_147_483_648.0, 5e-324, f64::MAX, f64::MIN, 1e150] {
            assert_eq!(sum(&[value]).to_f64(), value);
        }
    }

    #[test]
    fn terms_that_are_taken_out_leave_no_trace() {
        for seed in 0..200 {
            let mut random = Pcg64Mcg::seed_from_u64(seed);
            let terms: Vec<[f64; 3]> = (0..20).map(|_| [(); 3].map(|()| f64::from_bits(random.random()))).collect();
            let mut total = Accumulator::default();
            total.add(0.1);
            for sign in [1.0, -1.0] {
                for &[weight, a, b] in terms.iter().filter(|[weight, ..]| weight.is_finite()) {
                    total.add_product(sign * weight, a, b);
                }
                total.total();
            }
            assert_eq!(total.total(), sum(&[0.1]), "seed {seed}");
        }
    }

    #[test]
    fn products_agree_with_integers() {
        for seed in 0..200 {
            let mut random = Pcg64Mcg::seed_from_u64(seed);
            let [a, b, c] = [(); 3].map(|()| random.random_range(-(1_i64 << 40)..1 << 40));
            let mut product = Accumulator::default();
            product.add_product(a as f64, b as f64, c as f64);
            let product = product.total();
            assert_eq!(product, sum(&[a as f64]).times(&sum(&[b as f64])).times(&sum(&[c as f64])), "seed {seed}");
            let expected = (i128::from(a) * i128::from(b) * i128::from(c)) as f64;
            assert!((product.to_f64() / expected - 1.0).abs() < 1e-15, "seed {seed}");
        }
    }

    #[test]
    fn the_mean_of_equal_values_is_that_value() {
        assert_eq!(sum(&[0.1; 3]).over(&sum(&[3.0])), 0.1);
        assert_eq!(sum(&[f64::MAX; 2]).over(&sum(&[2.0])), f64::MAX);
    }

    #[test]
    fn a_term_that_is_not_finite_makes_the_sum_so() {
        assert_eq!(sum(&[1.0, f64::NAN, f64::NEG_INFINITY]).to_f64(), f64::INFINITY);
    }

    #[test]
    fn damaged_digits_are_refused() {
        let sums = [sum(&[0.1, 1e30]), Exact::default(), sum(&[-7.0])];
        let mut written = Vec::new();
        sums.iter().for_each(|sum| sum.write(&mut written));
        assert_eq!(Exact::read_all(&written).unwrap(), sums);
        for damaged in [&[2, 0, 1][..], &[-1, 0], &[1, i32::MAX, 1], &[1, 0, 0]] {
            assert_eq!(Exact::read_all(damaged), None);
        }
    }
}
