//! What each effort does with checked rows.

use crate::control::Context;
use crate::dataset::Dataset;
use crate::improve::sample::Guide;
use crate::improve::{self, Budget, Patience, knob, sample};
use crate::lloyd::{Lloyd, Outcome, Rules, Run};
use crate::points::Survey;
use crate::rng::Rng;
use crate::shard::{self, Memory, Shard};
use crate::{Centers, Effort, Init, Result, Stop, line, seed};

/// Each sample but the last has halved inertia.
const MAX_SAMPLES: usize = 6;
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

impl Plan<'_> {
    pub fn solve(&self, data: &Dataset, ctx: Context) -> Result<Solution> {
        let rng = &mut Rng::new(self.seed);
        if self.effort == Effort::Textbook || self.lloyd.max_iter == 1 || self.k == 1 {
            return self.best_start(data, self.starts(), rng, ctx);
        }
        let Rules { fixed, unit, .. } = self.lloyd.rules;
        if data.points().cols() == 1
            && self.effort != Effort::Fast
            && fixed == 0
            && !unit
            && let Some(centers) = line::optimal(data.points(), self.k, ctx)?
        {
            return self.converge(data, centers, ctx);
        }
        let size = self.sample_size(data.points().row_cost());
        let sampled = data.survey.rows > 2 * size as u64;
        match self.effort {
            Effort::Fast => self.quickly(data, sampled.then_some(size), rng, ctx),
            _ if sampled => self.by_sample(data, size, rng, ctx),
            _ => {
                let start = self.best_start(data, self.starts(), rng, ctx)?;
                let mut better = self.improve(data, start.outcome.centers.clone(), self.budget(data), rng, ctx)?;
                better.run.iterations = better.run.iterations.max(start.run.iterations);
                Ok(if better.outcome.inertia <= start.outcome.inertia { better } else { start })
            }
        }
    }

    /// The rows that the search works on, if there are over twice as many.
    fn sample_size(&self, cols: usize) -> usize {
        let (each, least) = match self.effort {
            Effort::Fast => (knob("FEACH", 32.0) as usize, knob("FLEAST", 4096.0) as usize),
            Effort::Best => (2048, 1 << 16),
            _ => (knob("EACH", 192.0) as usize, knob("LEAST", 6144.0) as usize + knob("LEASTD", 160000.0) as usize / (cols + 16)),
        };
        (each * self.k).max(least)
    }

    /// The search that this effort affords on these rows.
    pub fn budget(&self, data: &Dataset) -> Budget {
        let trial_rows = data.survey.rows as f64 * (14.0 / self.k as f64).min(1.0);
        let spare = knob("SPARE", 1.0) * 1e6 / (trial_rows + 50.0) / (data.points().row_cost() as f64 + 16.0);
        let spare = spare.min(knob("SPAREK", 10.0) * self.k as f64);
        let scale = self.lloyd.max_iter.min(3000) as f64 / 300.0
            * if self.effort == Effort::Best { knob("BEST", 30.0) } else { 1.0 };
        let max_iter = self.lloyd.max_iter;
        match self.effort {
            Effort::Fast => Budget {
                trials: knob("FTRIALS", 0.5),
                patience: 0.0,
                failures: 2.0,
                worth: 1e-2,
                polish: false,
                max_iter: max_iter.min(knob("FITER", 10.0) as usize),
            },
            _ => Budget {
                trials: scale * (knob("TRIALS", 4.0) + 3.0 * spare / self.k as f64),
                patience: scale * knob("PAT", 0.5),
                failures: scale * (knob("FAIL", 10.0) + spare),
                worth: (knob("PRICE", 1e-12) * data.points().values.len() as f64 * 20.0 / scale).clamp(1e-5, 2e-3),
                polish: true,
                max_iter,
            },
        }
    }

    /// Searches from these centers, and converges.
    pub fn improve(
        &self,
        data: &Dataset,
        mut centers: Centers,
        budget: Budget,
        rng: &mut Rng,
        ctx: Context,
    ) -> Result<Solution> {
        let mut shard = Memory::new(data, self.k, ctx)?;
        improve::search(data, &mut shard, &mut centers, self.lloyd.rules, budget, rng, ctx)?;
        self.settle(data, shard, centers, ctx)
    }

    /// Goes on until inertia stops falling: on small inputs, to a fixed point.
    fn settle(&self, data: &Dataset, mut shard: Memory, mut centers: Centers, ctx: Context) -> Result<Solution> {
        let Lloyd { rules, max_iter, .. } = self.lloyd;
        let small = data.points().values.len() <= SMALL_VALUES;
        let fall = if self.effort == Effort::Best { 1e-8 } else { knob("FALL", 3e-6) };
        let t = std::time::Instant::now();
        let descent =
            improve::descend(&mut shard, &mut centers, rules, Patience { fall, max_iter, target: None }, ctx)?;
        let t1 = t.elapsed();
        improve::polish(data, &mut centers, rules, fall * knob("HFALL", 3.0), max_iter, ctx)?;
        let t2 = t.elapsed();
        let last = Lloyd { min_gain: if small { 0.0 } else { fall * descent.inertia }, ..self.lloyd };
        let run = last.run(&mut shard, &mut centers, ctx)?;
        let outcome = rules.finish(&mut shard, centers)?;
        if knob("V", 0.0) > 0.0 {
            eprintln!("descent {descent:?} {t1:?} polish {t2:?} {run:?} {:?} {}", t.elapsed(), outcome.inertia);
        }
        Ok(Solution {
            outcome,
            labels: shard.labels,
            run: Run { iterations: run.iterations.max(descent.iterations), ..run },
        })
    }

    /// Roughly converged centers for these rows: the best of the starts that were asked for.
    fn rough(&self, data: &Dataset, budget: Budget, rng: &mut Rng, ctx: Context) -> Result<Centers> {
        let patience = Patience { fall: 1e-3, max_iter: budget.max_iter, target: None };
        let mut best: Option<(f64, Centers)> = None;
        for start in 0..self.starts() {
            let mut centers = self.seed_centers(data, start, &mut rng.fork(), ctx)?;
            let inertia =
                improve::descend(&mut Memory::new(data, self.k, ctx)?, &mut centers, self.lloyd.rules, patience, ctx)?
                    .inertia;
            best = best.filter(|best| best.0 <= inertia).or(Some((inertia, centers)));
        }
        best.map(|best| best.1).ok_or_else(no_start)
    }

    /// Does `job` on a sample.
    fn on_sample<R>(
        &self,
        data: &Dataset,
        guide: Option<Guide>,
        size: usize,
        rng: &mut Rng,
        ctx: Context,
        job: impl FnOnce(&Dataset, &mut Rng) -> Result<R>,
    ) -> Result<R> {
        let sample = sample::draw(data.points(), guide, size, rng);
        job(&Dataset::arranged(sample.points(), Survey::of(sample.points(), ctx)?, self.k, ctx)?, rng)
    }

    /// Searches from `centers` on a sample that holds the rows which they serve badly. True if inertia
    /// fell so far that lesser outliers, hidden until now, call for another sample.
    fn search_sample(&self, data: &Dataset, guide: Guide, centers: &mut Centers, size: usize, rng: &mut Rng, ctx: Context) -> Result<bool> {
        self.on_sample(data, Some(guide), size, rng, ctx, |sample, rng| {
            let mut shard = Memory::new(sample, self.k, ctx)?;
            shard.step(centers)?;
            let before = shard.inertia(centers)?.value();
            let after = improve::search(sample, &mut shard, centers, self.lloyd.rules, self.budget(sample), rng, ctx)?;
            Ok(after < before / 2.0)
        })
    }

    fn by_sample(&self, data: &Dataset, size: usize, rng: &mut Rng, ctx: Context) -> Result<Solution> {
        let t = std::time::Instant::now();
        let mut centers = self
            .on_sample(data, None, size, rng, ctx, |sample, rng| self.rough(sample, self.budget(sample), rng, ctx))?;
        let t1 = t.elapsed();
        let mut shard = Memory::new(data, self.k, ctx)?;
        let t2 = t.elapsed();
        for _ in 0..MAX_SAMPLES {
            shard.step(&centers)?;
            let distances = shard::distances(data.points(), &centers, &shard.labels, ctx)?;
            let inertia = distances.iter().enumerate().map(|(row, distance)| distance * data.points().weight(row)).sum();
            let guide = Guide { labels: &shard.labels, distances: &distances, weights: &shard.totals().weights(), inertia };
            if !self.search_sample(data, guide, &mut centers, size, rng, ctx)? {
                break;
            }
        }
        if knob("V", 0.0) > 0.0 {
            eprintln!("rough {t1:?} pass {t2:?} search {:?}", t.elapsed());
        }
        self.settle(data, shard, centers, ctx)
    }

    /// Trains on a sample of `size` rows, or on all, and labels every row once.
    fn quickly(&self, data: &Dataset, size: Option<usize>, rng: &mut Rng, ctx: Context) -> Result<Solution> {
        let (rules, budget) = (self.lloyd.rules, self.budget(data));
        let train = |rows: &Dataset, rng: &mut Rng| self.rough(rows, budget, rng, ctx);
        let finish = |centers| {
            let mut shard = Memory::for_labels(data, self.k, ctx);
            let outcome = rules.finish(&mut shard, centers)?;
            let run = Run { iterations: 1, stop: Stop::Tolerance };
            Ok::<_, crate::Error>((
                Solution { outcome, labels: shard.labels, run },
                shard.distances.unwrap_or_default(),
            ))
        };
        let Some(size) = size else { return self.converge(data, train(data, rng)?, ctx) };
        let (mut best, mut distances) = finish(self.on_sample(data, None, size, rng, ctx, train)?)?;
        for _ in 0..MAX_SAMPLES {
            if !sample::may_have_missed(data.points(), &distances, &best.outcome, ctx) {
                break;
            }
            let (mut centers, Outcome { weights, inertia, .. }) = (best.outcome.centers.clone(), &best.outcome);
            let guide = Guide { labels: &best.labels, distances: &distances, weights, inertia: *inertia };
            let again = self.search_sample(data, guide, &mut centers, size, rng, ctx)?;
            let next = finish(centers)?;
            if next.0.outcome.inertia < best.outcome.inertia {
                (best, distances) = next;
            }
            if !again {
                break;
            }
        }
        Ok(best)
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
        best.ok_or_else(no_start)
    }
}

fn no_start() -> crate::Error {
    crate::Error::Parameter("a fit needs at least one start".into())
}
