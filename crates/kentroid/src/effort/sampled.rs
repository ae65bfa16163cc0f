//! The efforts on rows too many to search: centers are found on samples, and all rows have the last word.
//!
//! A first sample is drawn by weight. Labeling all rows with its centers shows what it missed, and
//! guides a second, which holds every group that could deserve a center.

use super::{Plan, Solution};
use crate::control::Context;
use crate::dataset::Dataset;
use crate::improve::sample::{self, Guide};
use crate::improve::search;
use crate::lloyd::{Outcome, Run};
use crate::points::{Owned, Survey};
use crate::rng::Rng;
use crate::shard::{self, Memory, Shard};
use crate::{Centers, Points, Result, Stop};

/// Guided samples at most. Each but the last has halved inertia.
const MAX_SAMPLES: usize = 6;

impl Plan<'_> {
    /// `auto` and `best`: searches on guided samples, and converges on all rows.
    pub(super) fn search_on_sample(
        &self,
        data: &Dataset,
        size: usize,
        rng: &mut Rng,
        ctx: Context,
    ) -> Result<Solution> {
        let (points, mut centers) = (data.points(), self.pilot(data, size, rng, ctx)?);
        let mut shard = Memory::new(data, self.k, ctx)?;
        for _ in 0..MAX_SAMPLES {
            shard.step(&centers)?;
            let distances = shard::distances(points, &centers, &shard.labels, ctx)?;
            let inertia = distances.iter().enumerate().map(|(row, distance)| distance * points.weight(row)).sum();
            let guide =
                Guide { labels: &shard.labels, distances: &distances, weights: &shard.totals().weights(), inertia };
            if !self.search_guided(points, guide, size, &mut centers, rng, ctx)? {
                break;
            }
        }
        self.settle(data, shard, centers, ctx)
    }

    /// `fast`: labels all rows with the first sample's centers, and looks further only if it missed something.
    pub(super) fn train_on_sample(&self, data: &Dataset, size: usize, rng: &mut Rng, ctx: Context) -> Result<Solution> {
        let (mut best, mut distances) = self.label_all(data, self.pilot(data, size, rng, ctx)?, ctx)?;
        for _ in 0..MAX_SAMPLES {
            if !sample::may_have_missed(data.points(), &distances, &best.outcome, ctx) {
                break;
            }
            let (mut centers, Outcome { weights, inertia, .. }) = (best.outcome.centers.clone(), &best.outcome);
            let guide = Guide { labels: &best.labels, distances: &distances, weights, inertia: *inertia };
            let again = self.search_guided(data.points(), guide, size, &mut centers, rng, ctx)?;
            let next = self.label_all(data, centers, ctx)?;
            if next.0.outcome.inertia < best.outcome.inertia {
                (best, distances) = next;
            }
            if !again {
                break;
            }
        }
        Ok(best)
    }

    /// Rough centers from a sample drawn by weight.
    fn pilot(&self, data: &Dataset, size: usize, rng: &mut Rng, ctx: Context) -> Result<Centers> {
        self.rough(&self.arranged(&sample::draw(data.points(), None, size, rng), ctx)?, rng, ctx)
    }

    /// Searches on a guided sample. True if inertia fell so far that lesser outliers, hidden until now, call
    /// for another sample.
    fn search_guided(
        &self,
        all: Points,
        guide: Guide,
        size: usize,
        centers: &mut Centers,
        rng: &mut Rng,
        ctx: Context,
    ) -> Result<bool> {
        let drawn = sample::draw(all, Some(guide), size, rng);
        let sample = self.arranged(&drawn, ctx)?;
        let budget = self.budget_for_sample(&sample, all.values.len());
        let mut shard = Memory::new(&sample, self.k, ctx)?;
        shard.step(centers)?;
        let before = shard.inertia(centers)?.value();
        Ok(search(&sample, &mut shard, centers, self.lloyd.rules, budget, rng, ctx)? < before / 2.0)
    }

    fn arranged<'a>(&self, sample: &'a Owned, ctx: Context) -> Result<Dataset<'a>> {
        Dataset::arranged(sample.points(), Survey::of(sample.points(), ctx)?, self.k, ctx)
    }

    /// Finishes the centers as they are. Also returns each row's squared distance.
    fn label_all(&self, data: &Dataset, centers: Centers, ctx: Context) -> Result<(Solution, Vec<f64>)> {
        let mut shard = Memory::for_labels(data, self.k, ctx);
        let outcome = self.lloyd.rules.finish(&mut shard, centers)?;
        let run = Run { iterations: 1, stop: Stop::Effort };
        Ok((Solution { outcome, labels: shard.labels, run }, shard.distances.unwrap_or_default()))
    }
}
