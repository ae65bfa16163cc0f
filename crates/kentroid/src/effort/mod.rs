//! What each effort does with checked rows.
//!
//! | effort | on few rows | on many |
//! |---|---|---|
//! | textbook | the best of some starts | the same |
//! | auto, best | textbook, then the search | the search on a sample, then convergence on all rows |
//! | fast | a short descent | a short descent on a sample, then labels for all rows |

mod budget;
mod sampled;
mod starts;

pub(crate) use starts::lowest;

use crate::control::Context;
use crate::dataset::Dataset;
use crate::improve::{self, Patience};
use crate::lloyd::{Lloyd, Outcome, Rules, Run};
use crate::rng::Rng;
use crate::shard::Memory;
use crate::{Centers, Effort, Error, Init, Result, Stop, line, seed};

/// Up to this many values, a search ends at a fixed point.
const SMALL_VALUES: usize = 1 << 18;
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

impl Solution {
    pub fn inertia(&self) -> f64 {
        self.outcome.inertia
    }
}

impl Plan<'_> {
    pub fn solve(&self, data: &Dataset, ctx: Context) -> Result<Solution> {
        let rng = &mut Rng::new(self.seed);
        if self.effort == Effort::Textbook || self.lloyd.max_iter == 1 || self.k == 1 {
            return self.best_start(data, self.starts(), rng, ctx);
        }
        let Rules { fixed, unit, .. } = self.lloyd.rules;
        let plain_line = data.points().cols() == 1 && fixed == 0 && !unit;
        if plain_line
            && self.effort != Effort::Fast
            && let Some(centers) = line::optimal(data.points(), self.k, ctx)?
        {
            return self.converge(data, centers, ctx);
        }
        let fast = self.effort == Effort::Fast;
        let sampled = self.sample_size(data).map(|size| match fast {
            true => self.train_on_sample(data, size, rng, ctx),
            false => self.search_on_sample(data, size, rng, ctx),
        });
        match sampled {
            // At the very ends of float64's range, a sample's weights can overflow where the rows' did not.
            None | Some(Err(Error::TooLarge { .. } | Error::Overflow)) => match fast {
                true => self.converge_briefly(data, self.rough(data, rng, ctx)?, ctx),
                false => self.search_on_all(data, rng, ctx),
            },
            Some(result) => result,
        }
    }

    /// The textbook fit, improved. It is never worse than that fit.
    fn search_on_all(&self, data: &Dataset, rng: &mut Rng, ctx: Context) -> Result<Solution> {
        let start = self.best_start(data, self.starts(), rng, ctx)?;
        if start.inertia() == 0.0 {
            return Ok(start);
        }
        let (mut shard, mut centers) = (Memory::new(data, self.k, ctx)?, start.outcome.centers.clone());
        improve::search(data, &mut shard, &mut centers, self.lloyd.rules, self.budget(data), rng, ctx)?;
        let mut better = self.settle(data, shard, centers, ctx)?;
        better.run.iterations = better.run.iterations.max(start.run.iterations);
        Ok(if better.inertia() <= start.inertia() { better } else { start })
    }

    /// Goes on until inertia stops falling: on small inputs, to a fixed point.
    fn settle(&self, data: &Dataset, mut shard: Memory, mut centers: Centers, ctx: Context) -> Result<Solution> {
        let (Lloyd { rules, max_iter, .. }, fall) = (self.lloyd, self.least_fall());
        let patience = Patience { fall, max_iter, target: None };
        let descent = improve::descend_and_polish(data, &mut shard, &mut centers, rules, patience, ctx)?;
        let min_gain = if data.points().values.len() <= SMALL_VALUES { 0.0 } else { fall * descent.inertia };
        let run = Lloyd { min_gain, ..self.lloyd }.run(&mut shard, &mut centers, ctx)?;
        let outcome = rules.finish(&mut shard, centers)?;
        Ok(Solution {
            outcome,
            labels: shard.labels,
            run: Run { iterations: run.iterations.max(descent.run.iterations), ..run },
        })
    }

    /// Roughly converged centers for these rows: the best of a start or more.
    fn rough(&self, data: &Dataset, rng: &mut Rng, ctx: Context) -> Result<Centers> {
        let descend = |(start, mut rng), ctx: Context| {
            let mut centers = self.seed_with(data, start, self.seeding_trials(data), &mut rng, ctx)?;
            let mut shard = Memory::new(data, self.k, ctx)?;
            let descent = improve::descend(&mut shard, &mut centers, self.lloyd.rules, self.rough_patience(), ctx)?;
            Ok((descent.inertia, centers))
        };
        let starts = (0..self.rough_starts()).map(|start| (start, rng.fork()));
        Ok(lowest(starts, false, ctx, |found: &(f64, _)| found.0, descend)?.1)
    }

    /// A few more of Lloyd's iterations, if the centers still move.
    fn converge_briefly(&self, data: &Dataset, centers: Centers, ctx: Context) -> Result<Solution> {
        let lloyd = Lloyd { max_iter: self.rough_patience().max_iter, ..self.lloyd };
        let mut solution = Plan { lloyd, ..*self }.converge(data, centers, ctx)?;
        if lloyd.max_iter < self.lloyd.max_iter && solution.run.stop == Stop::MaxIter {
            solution.run.stop = Stop::Effort;
        }
        Ok(solution)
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
        self.seed_with(data, start, None, rng, ctx)
    }

    /// The same, with this many candidates for each center of k-means++.
    fn seed_with(
        &self,
        data: &Dataset,
        start: usize,
        trials: Option<usize>,
        rng: &mut Rng,
        ctx: Context,
    ) -> Result<Centers> {
        let (points, free) = (data.points(), self.k - self.lloyd.rules.fixed);
        let rows = match self.init {
            Init::Centers(centers) => return Ok(centers.clone()),
            Init::Starts(starts) => return Ok(starts[start % starts.len()].clone()),
            Init::Random => seed::random(points, free, rng),
            Init::KMeansPlusPlus => seed::plusplus(data, self.fixed, free, trials, rng, ctx)?,
            Init::Farthest => seed::farthest(data, self.fixed, free, rng, ctx)?,
        };
        let (fixed, drawn) = (self.fixed.map_or(&[][..], Centers::as_slice), Centers::at_rows(points, &rows));
        Ok(Centers::trusted([fixed, drawn.as_slice()].concat(), points.cols()))
    }

    /// Lloyd's iterations from these centers, to the end.
    pub fn converge(&self, data: &Dataset, centers: Centers, ctx: Context) -> Result<Solution> {
        self.converge_in(Memory::new(data, self.k, ctx)?, centers, ctx)
    }

    /// The same, in a shard of the caller's.
    pub fn converge_in(&self, mut shard: Memory, mut centers: Centers, ctx: Context) -> Result<Solution> {
        let run = self.lloyd.run(&mut shard, &mut centers, ctx)?;
        let outcome = self.lloyd.rules.finish(&mut shard, centers)?;
        Ok(Solution { outcome, labels: shard.labels, run })
    }

    /// The textbook fit: the lowest inertia of some starts.
    pub fn best_start(&self, data: &Dataset, starts: usize, rng: &mut Rng, ctx: Context) -> Result<Solution> {
        let (starts, small) =
            ((0..starts).map(|start| (start, rng.fork())), data.points().values.len() < SIDE_BY_SIDE_VALUES);
        lowest(starts, small, ctx, Solution::inertia, |(start, mut rng), ctx| {
            self.converge(data, self.seed_centers(data, start, &mut rng, ctx)?, ctx)
        })
    }
}
