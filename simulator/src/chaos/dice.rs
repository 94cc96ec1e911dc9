//! The simulator's only source of chance.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

pub struct Dice {
    random: Pcg64Mcg,
    /// How often each kind of fault strikes, per turn.
    pub fault_rate: f64,
    /// Everyone does all that they can, and no fault strikes.
    pub is_healing: bool,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let fault_rate = [0.001, 0.005, 0.02][random.random_range(0..3)];
        Self { random, fault_rate, is_healing: false }
    }

    /// Whether a fault strikes one of `among` parties that share the rate.
    pub fn strikes(&mut self, among: usize) -> bool {
        !self.is_healing && self.chance(self.fault_rate / among as f64)
    }

    /// Whether a party that acts with this probability does so now.
    pub fn acts(&mut self, probability: f64) -> bool {
        self.is_healing || self.chance(probability)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability.min(1.0))
    }

    pub fn pick(&mut self, range: RangeInclusive<usize>) -> usize {
        self.random.random_range(range)
    }

    /// How many of the things that wait are done now.
    pub fn portion(&mut self, waiting: usize) -> usize {
        if self.acts(0.5) { waiting } else { self.pick(0..=waiting) }
    }

    /// Takes some messages off one of `links` links, now and then losing, repeating or swapping one.
    pub fn carry<T: Clone>(&mut self, link: &mut VecDeque<T>, links: usize) -> Vec<T> {
        let count = self.portion(link.len());
        let mut arrived: Vec<T> = link.drain(..count).collect();
        if count > 0 && self.strikes(links.div_ceil(4)) {
            let victim = self.pick(0..=count - 1);
            match self.pick(0..=3) {
                0 | 1 => drop(arrived.remove(victim)),
                2 => link.push_back(arrived.remove(victim)),
                _ => link.push_back(arrived[victim].clone()),
            }
        }
        arrived
    }
}
