//! What each effort does with checked rows.

use crate::control::Context;
use crate::dataset::Dataset;
use crate::lloyd::{Lloyd, Outcome, Run};
use crate::rng::Rng;
use crate::shard::Memory;
use crate::{Centers, Effort, Init, Result, seed};

/// Starts on fewer values than this run side by side, each on one thread.
const SIDE_BY_SIDE_VALUES: usize = 1 << 18;

/// A fit's settings, checked against its rows.
#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    pub k: usize,
    /// Any centers in it include the fixed ones.
    pub init: &'a Init,
    pub n_init: Option<usize>,
    pub effort: Effort,
    pub seed: u64,
    pub fixed: Option<&'a Centers>,
    pub lloyd: Lloyd,
}

/// Finished clusters, with labels for the dataset's rows.
pub(crate) struct Solution {
    pub outcome: Outcome,
    pub labels: Vec<u32>,
    pub run: Run,
}

impl Plan<'_> {
    pub fn solve(&self, data: &Dataset, ctx: Context) -> Result<Solution> {
        let starts = if self.effort == Effort::Textbook { self.starts() } else { self.starts().max(10) };
        self.best_start(
            data,
            if matches!(self.init, Init::Centers(_) | Init::Starts(_)) { self.starts() } else { starts },
            &mut Rng::new(self.seed),
            ctx,
        )
    }

    /// The number of starts that the caller asked for, or that suits `init`.
    pub fn starts(&self) -> usize {
        match self.init {
            Init::Centers(_) => 1,
            Init::Starts(starts) => starts.len(),
            Init::Random => self.n_init.unwrap_or(10),
            Init::KMeansPlusPlus | Init::Farthest => self.n_init.unwrap_or(1),
        }
    }

    /// The centers of start number `start`, fixed ones first.
    pub fn seed_centers(&self, data: &Dataset, start: usize, rng: &mut Rng, ctx: Context) -> Result<Centers> {
        let (points, free) = (data.points(), self.k - self.lloyd.rules.fixed);
        let rows = match self.init {
            Init::Centers(centers) => return Ok(centers.clone()),
            Init::Starts(starts) => return Ok(starts[start % starts.len()].clone()),
            Init::Random => seed::random(points, free, rng),
            Init::KMeansPlusPlus => seed::plusplus(data, self.fixed, free, None, rng, ctx)?,
            Init::Farthest => seed::farthest(data, self.fixed, free, rng, ctx)?,
        };
        let (fixed, drawn) = (self.fixed.map_or(&[][..], Centers::as_slice), Centers::at_rows(points, &rows));
        Ok(Centers::trusted([fixed, drawn.as_slice()].concat(), points.cols()))
    }

    /// Lloyd's iterations from these centers, to the end.
    pub fn converge(&self, data: &Dataset, mut centers: Centers, ctx: Context) -> Result<Solution> {
        let mut shard = Memory::new(data, self.k, ctx)?;
        let run = self.lloyd.run(&mut shard, &mut centers, ctx)?;
        let outcome = self.lloyd.rules.finish(&mut shard, centers)?;
        Ok(Solution { outcome, labels: shard.labels, run })
    }

    /// The textbook fit: the lowest inertia of some starts, the earliest on a tie.
    pub fn best_start(&self, data: &Dataset, starts: usize, rng: &mut Rng, ctx: Context) -> Result<Solution> {
        let side_by_side = starts > 1 && data.points().values.len() < SIDE_BY_SIDE_VALUES && !ctx.inertia_reports;
        let (outer, inner) = if side_by_side { (ctx, ctx.serial().silent()) } else { (ctx.serial(), ctx) };
        let mut best: Option<Solution> = None;
        for first in (0..starts).step_by(outer.threads) {
            let batch = (first..starts.min(first + outer.threads)).map(|start| (start, rng.fork()));
            let solve = |(start, mut rng)| self.converge(data, self.seed_centers(data, start, &mut rng, inner)?, inner);
            for next in outer.map(batch, solve)? {
                if best.as_ref().is_none_or(|best| next.outcome.inertia < best.outcome.inertia) {
                    best = Some(next);
                }
            }
            if side_by_side {
                ctx.report(crate::Progress::Search { done: starts.min(first + outer.threads), total: starts });
            }
        }
        best.ok_or_else(|| crate::Error::Parameter("a fit needs at least one start".into()))
    }
}
