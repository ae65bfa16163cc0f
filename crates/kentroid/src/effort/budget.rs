//! How much each effort spends. Everything follows from the shape of the problem, never from a clock.

use super::Plan;
use crate::dataset::Dataset;
use crate::improve::{Budget, MEMBERS, Patience};
use crate::{Effort, Init};

/// `best` searches this many times as long as `auto`.
const BEST: f64 = 30.0;
/// It spends that on up to so many generations. Each child is a run on all the rows, so above [`BREED_WORK`] values
/// times centers there are fewer, and none if they would be under a fifth. Moves take the rest.
const GENERATIONS: f64 = 40.0;
const BREED_WORK: f64 = 5e7;
/// A population of centers with more coordinates would take over 100 MB.
const BREED_COORDINATES: usize = 1 << 19;
/// A search outlasts this many failed trials for each center, and at least one.
const PATIENCE: f64 = 0.25;
/// Small problems get further trials worth this many values, which take a few milliseconds.
const SPARE_VALUES: f64 = 8e5;
/// But no more than this many for each center.
const SPARE_TRIALS: f64 = 5.0;
/// The search goes on while it lowers inertia by this share for each value in the rows.
const PRICE: f64 = 1e-11;
/// On sparse rows, by at least this share of all.
const SPARSE_WORTH: f64 = 1e-3;
/// Above this many coordinates of centers, greedy seeding takes longer than the rest of a `fast` fit.
const FAST_GREEDY_COORDINATES: usize = 1 << 13;

impl Plan<'_> {
    /// The rows to train on, if that is under half of them.
    pub(super) fn sample_size(&self, data: &Dataset) -> Option<usize> {
        // A center of many columns needs more rows to pin it down; narrow rows are cheap, so more can be afforded.
        let cols = data.points().row_cost();
        let (each, least) = (192 + cols.min(256), 4096 + 120_000 / (cols + 16));
        let size = match self.effort {
            Effort::Fast => (self.k * (20_000 / self.k).clamp(30, 384)).max(least),
            Effort::Best => (8 * each * self.k).max(4 * least),
            Effort::Auto | Effort::Textbook => (each * self.k).max(least),
        };
        (data.survey.rows > 2 * size as u64).then_some(size)
    }

    /// The search that this effort affords on these rows.
    pub fn budget(&self, data: &Dataset) -> Budget {
        self.budget_for_sample(data, 0)
    }

    /// The same for a sample of rows with this many values, whose passes will cost far more than a few further trials.
    pub(super) fn budget_for_sample(&self, data: &Dataset, all_values: usize) -> Budget {
        let (k, max_iter, points) = (self.k as f64, self.lloyd.max_iter, data.points());
        if self.effort == Effort::Fast {
            let max_iter = self.rough_patience().max_iter;
            return Budget {
                trials: 0.5,
                patience: 0.0,
                failures: 4.0,
                worth: 1e-2,
                polish: false,
                max_iter,
                generations: 0,
                length: 1.0,
            };
        }
        let (scale, best) = (max_iter.min(3000) as f64 / 300.0, if self.effort == Effort::Best { BEST } else { 1.0 });
        let bred = (BREED_WORK / (k * points.values.len() as f64)).min(1.0);
        let breeds = self.effort == Effort::Best && bred >= 0.2 && self.k * points.cols() <= BREED_COORDINATES;
        let bred = if breeds { bred } else { 0.0 };
        // A trial costs as much as 16 more columns and 50 more rows would.
        let trial_rows = data.survey.rows as f64 * (MEMBERS as f64 / k).min(1.0);
        let spare = (SPARE_VALUES.max(all_values as f64) / (trial_rows + 50.0) / (points.row_cost() + 16) as f64)
            .min(SPARE_TRIALS * k);
        // On sparse rows a trial costs most of a whole fit and nearly always gains a little, so the search is
        // far shorter.
        let thrifty = points.is_sparse() && self.effort == Effort::Auto;
        let (spare, failures, least_worth) =
            if thrifty { (0.0, (1.0 - PATIENCE * k).max(0.0), SPARSE_WORTH) } else { (spare, 6.0, 1e-5) };
        Budget {
            trials: scale * (1.5 + 3.0 * spare / k),
            patience: scale * PATIENCE,
            failures: scale * (failures + spare),
            worth: (PRICE * points.values.len() as f64 / (scale * best)).clamp(least_worth, 2e-3),
            polish: true,
            generations: (scale.sqrt() * bred * GENERATIONS) as usize,
            length: best - bred * (best - 1.0),
            max_iter,
        }
    }

    /// The last descent ends when a step lowers inertia by less than this share.
    pub fn least_fall(&self) -> f64 {
        if self.effort == Effort::Best { 1e-8 } else { 3e-6 }
    }

    /// How far a start is followed before it is judged.
    pub(super) fn rough_patience(&self) -> Patience {
        let (fall, most) = if self.effort == Effort::Fast { (2e-3, 12) } else { (1e-3, usize::MAX) };
        Patience { fall, max_iter: self.lloyd.max_iter.min(most), target: None }
    }

    /// The starts of a rough fit. With few centers luck matters most, and a second start costs little.
    pub(super) fn rough_starts(&self) -> usize {
        let second = self.effort == Effort::Fast && self.k <= MEMBERS && *self.init == Init::KMeansPlusPlus;
        self.n_init.map_or(self.starts() + usize::from(second), |_| self.starts())
    }

    /// Candidates for each center of k-means++, if not the usual number.
    pub(super) fn seeding_trials(&self, data: &Dataset) -> Option<usize> {
        (self.effort == Effort::Fast && self.k * data.points().row_cost() > FAST_GREEDY_COORDINATES).then_some(2)
    }
}
