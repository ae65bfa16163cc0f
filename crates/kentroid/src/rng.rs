//! Random draws that repeat on every machine and in every version: a named generator, and
//! conversions that use only exact arithmetic.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng as _, SeedableRng};

#[derive(Clone)]
pub(crate) struct Rng(Xoshiro256PlusPlus);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// An independent generator, for work that may run on another thread.
    pub fn fork(&mut self) -> Self {
        Self::new(self.0.next_u64())
    }

    /// Uniform in [0, 1).
    pub fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Uniform in `0..count`.
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.0.next_u64()) * count as u128) >> 64) as usize
    }

    /// An index drawn in proportion to its mass, or `None` if there is no mass.
    pub fn pick(&mut self, masses: impl Iterator<Item = f64> + Clone) -> Option<usize> {
        let mut rest = self.unit() * masses.clone().sum::<f64>();
        let mut last = None;
        for (index, mass) in masses.enumerate().filter(|&(_, mass)| mass > 0.0) {
            last = Some(index);
            rest -= mass;
            if rest < 0.0 {
                break;
            }
        }
        last
    }
}
