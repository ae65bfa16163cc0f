//! Draws rows in proportion to their weight times a score.

use crate::Points;
use crate::rng::Rng;

/// A draw searches the running totals of runs this long, then one run.
const RUN: usize = 64;

pub(super) struct Draws<'a> {
    weights: Option<&'a [f64]>,
    scores: &'a [f64],
    /// The mass up to the end of each run.
    totals: Vec<f64>,
}

impl<'a> Draws<'a> {
    /// `None` if no row has any mass.
    pub fn new(points: Points<'a>, scores: &'a [f64]) -> Option<Self> {
        let mut draws =
            Self { weights: points.weights, scores, totals: Vec::with_capacity(scores.len().div_ceil(RUN)) };
        let mut total = 0.0;
        for start in (0..scores.len()).step_by(RUN) {
            let mut masses = [0.0; RUN];
            draws.masses(start, &mut masses);
            // Four sums side by side, so that no addition waits for the last.
            let sums = masses
                .as_chunks::<4>()
                .0
                .iter()
                .fold([0.0; 4], |sums, next| std::array::from_fn(|i| sums[i] + next[i]));
            total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
            draws.totals.push(total);
        }
        (total > 0.0).then_some(draws)
    }

    #[inline]
    fn masses(&self, start: usize, masses: &mut [f64; RUN]) {
        let rows = start..self.scores.len().min(start + RUN);
        masses[..rows.len()].copy_from_slice(&self.scores[rows.clone()]);
        if let Some(weights) = self.weights {
            masses.iter_mut().zip(&weights[rows]).for_each(|(mass, weight)| *mass *= weight);
        }
    }

    pub fn draw(&self, rng: &mut Rng) -> usize {
        let whole = self.totals[self.totals.len() - 1];
        let target = rng.unit() * whole;
        let start = RUN * self.totals.partition_point(|&total| total <= target && total < whole);
        let mut masses = [0.0; RUN];
        self.masses(start, &mut masses);
        start + rng.pick(masses.iter().copied()).unwrap_or(0)
    }
}
