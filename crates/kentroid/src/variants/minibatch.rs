//! Mini-batch k-means (Sculley, "Web-scale k-means clustering", 2010), with scikit-learn's rules
//! for stopping and for moving starved centers. A whole fit ends with one iteration on all rows.
//!
//! Invariant: each center is the weighted mean of the rows that it has been given so far, and its
//! count is their weight. Memory: one batch, and at the end that of a plain fit.

use super::batch::{Batch, Sampler, absorb, move_starved};
use super::cosine::{Measured, measured_centers};
use super::shared_settings;
use crate::control::Context;
use crate::dataset::Dataset;
use crate::effort::Plan;
use crate::error::require;
use crate::fit::{checked, original_labels};
use crate::kernel::exact;
use crate::lloyd::{Lloyd, Outcome, Run};
use crate::points::{Owned, Survey};
use crate::rng::Rng;
use crate::shard::Memory;
use crate::{Centers, Control, Init, KMeans, Kind, Metric, Model, Points, Progress, Result, Stop};

/// Starved centers are looked for each time this many rows for each center have gone by.
const ROWS_BETWEEN_MOVES: usize = 10;
/// With this many rows for each one in the sample, searching the sample is a small part of a fit.
const SEARCH_ROWS: usize = 16;

/// The settings of a mini-batch fit, which learns from a few rows at a time.
///
/// ```
/// use kentroid::{MiniBatchKMeans, Points};
///
/// let settings = MiniBatchKMeans::new(1);
/// let first = settings.partial_fit(None, 0, Points::new(&[1.0, 3.0], 1)?)?;
/// let second = settings.partial_fit(Some(first.model), first.steps, Points::new(&[5.0, 7.0], 1)?)?;
/// assert_eq!(second.model.centers.as_slice(), [4.0]);
/// # Ok::<(), kentroid::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct MiniBatchKMeans {
    base: KMeans,
    batch_size: usize,
    max_no_improvement: Option<usize>,
    init_size: Option<usize>,
    reassignment_ratio: f64,
    compute_labels: bool,
}

/// What a mini-batch fit found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MiniBatchFit {
    /// The centers and their counts, ready to label other rows or to learn from them.
    pub model: Model,
    /// Each row's cluster, unless [`compute_labels`](MiniBatchKMeans::compute_labels) is off.
    pub labels: Option<Vec<u32>>,
    /// The weighted sum of squared distances from the rows to their centers.
    /// From a step without labels, it is that before the step.
    pub inertia: f64,
    /// The number of batches so far.
    pub steps: usize,
    /// The same, in passes over the rows, rounded up.
    pub iterations: usize,
    /// Why it ended. [`Stop::Converged`] means that the batches' inertia no longer fell.
    pub stop: Stop,
    /// As [`Fit::empty_clusters`](crate::Fit::empty_clusters). Only a whole fit counts them.
    pub empty_clusters: usize,
}

impl MiniBatchKMeans {
    /// A fit of `k` clusters, with k-means++, batches of 1,024 rows and seed 0.
    pub fn new(k: usize) -> Self {
        Self {
            base: KMeans::new(k).max_iter(100).tol(0.0),
            batch_size: 1024,
            max_no_improvement: Some(10),
            init_size: None,
            reassignment_ratio: 0.01,
            compute_labels: true,
        }
    }

    shared_settings! {
        /// Where to start.
        init: Init,
        /// The number of starts, of which only the best on a sample is trained: 3 for [`Init::Random`], else 1.
        n_init: usize,
        /// The seed of all random draws.
        seed: u64,
        /// The most passes over the rows (100).
        max_iter: usize,
        /// Ends when a step's squared moves add up to this share of the mean column variance (0: never).
        tol: f64,
        /// What "near" means.
        metric: Metric,
    }

    /// The rows that a whole fit draws for each step (1,024).
    pub fn batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }

    /// Ends after this many steps in which the smoothed inertia reached no new low (10).
    pub fn max_no_improvement(self, max_no_improvement: Option<usize>) -> Self {
        Self { max_no_improvement, ..self }
    }

    /// The rows that a start is chosen from: by default three batches, and `3 k` if that is below `k`.
    pub fn init_size(self, rows: usize) -> Self {
        Self { init_size: Some(rows), ..self }
    }

    /// A center whose count is below this share of the highest is moved to a random row (0.01).
    pub fn reassignment_ratio(self, reassignment_ratio: f64) -> Self {
        Self { reassignment_ratio, ..self }
    }

    /// Whether to return labels (yes). Without them, a single step skips its second pass.
    pub fn compute_labels(self, compute_labels: bool) -> Self {
        Self { compute_labels, ..self }
    }

    /// Clusters the rows, on all cores.
    pub fn fit(&self, points: Points) -> Result<MiniBatchFit> {
        self.fit_with(points, Control::new())
    }

    /// Clusters the rows, with a say in threads, progress and cancellation.
    pub fn fit_with(&self, points: Points, control: Control) -> Result<MiniBatchFit> {
        control.run(self.base.work(points), |ctx| self.fit_in(points, ctx))
    }

    /// Takes one step with all these rows, from the model and the number of steps so far. The first
    /// call has no model, and needs at least `k` rows. Later ones take `k` and the metric from the model.
    pub fn partial_fit(&self, model: Option<Model>, steps: usize, points: Points) -> Result<MiniBatchFit> {
        self.partial_fit_with(model, steps, points, Control::new())
    }

    /// [`partial_fit`](Self::partial_fit), under a [`Control`].
    pub fn partial_fit_with(
        &self,
        model: Option<Model>,
        steps: usize,
        points: Points,
        control: Control,
    ) -> Result<MiniBatchFit> {
        let work = model.as_ref().map_or_else(|| self.base.work(points), |model| model.work(points));
        control.run(work, |ctx| self.partial_fit_in(model, steps, points, ctx))
    }

    fn check(&self) -> Result<()> {
        let ratio = self.reassignment_ratio;
        require!(self.batch_size > 0, "batch_size must be at least 1");
        require!(ratio >= 0.0, "reassignment_ratio must be a number from 0 up, not {ratio}");
        Ok(())
    }

    pub(crate) fn fit_in(&self, given: Points, ctx: Context) -> Result<MiniBatchFit> {
        self.check()?;
        let (settings, rows) = (self.base.settled(given)?, Measured::for_fit(given, self.base.metric, ctx)?);
        let (points, plan) = (rows.points(), settings.plan());
        let (sampler, rng) = (Sampler::new(points, ctx)?, &mut Rng::new(plan.seed));
        let mut model = self.start(&plan, &sampler, true, rng, ctx)?;
        let run = self.train(&mut model, &sampler, rng, ctx)?;
        let seen = run.iterations.saturating_mul(self.batch_size.min(points.rows()));

        // Labeling the rows also sums the clusters, so one of Lloyd's iterations costs little more.
        let data = Dataset::arranged(points, sampler.survey, plan.k, ctx)?;
        let mut shard = Memory::new(&data, plan.k, ctx)?;
        Lloyd { max_iter: 1, tol: 0.0, ..plan.lloyd }.run(&mut shard, &mut model.centers, ctx.silent())?;
        let Outcome { centers, weights, inertia } = plan.lloyd.rules.finish(&mut shard, model.centers)?;
        let mut labels = original_labels(&data, shard.labels, points, &centers, ctx)?;
        rows.label_zeros(&mut labels);
        let counts = weights.iter().map(|weight| weight / sampler.weight() * seen as f64).collect();
        Ok(MiniBatchFit {
            model: Model { centers, kind: Kind::MiniBatch { counts }, ..model },
            labels: self.compute_labels.then_some(labels),
            inertia: inertia + rows.zero_inertia(),
            steps: run.iterations,
            iterations: seen.div_ceil(points.rows()),
            stop: run.stop,
            empty_clusters: weights.iter().filter(|&&weight| weight == 0.0).count(),
        })
    }

    pub(crate) fn partial_fit_in(
        &self,
        model: Option<Model>,
        steps: usize,
        given: Points,
        ctx: Context,
    ) -> Result<MiniBatchFit> {
        self.check()?;
        let rng = &mut Rng::new(Rng::new(self.base.seed).below(usize::MAX).wrapping_add(steps) as u64);
        let (mut model, rows) = match model {
            Some(model) => {
                model.check_for(given)?;
                let centers = measured_centers(&model.centers, model.metric)?.into_owned();
                let rows = Measured::new(given, model.metric, ctx)?;
                (Model { centers, ..model }, rows)
            }
            None => {
                let (settings, rows) = (self.base.settled(given)?, Measured::for_fit(given, self.base.metric, ctx)?);
                (self.start(&settings.plan(), &Sampler::new(rows.points(), ctx)?, false, rng, ctx)?, rows)
            }
        };
        let data = Dataset::plain(rows.points(), Survey::of(rows.points(), ctx)?);
        let mut batch = Batch::labeled(&data, &model.centers, ctx)?;
        let before = (!self.compute_labels).then(|| batch.inertia(&model.centers, ctx)).transpose()?;
        self.step(&mut model, steps, &batch, rng, ctx)?;
        model.centers.round(model.precision);
        if self.compute_labels {
            // The centers have hardly moved, so the bounds of the first pass settle most rows.
            batch.assign.assign(&model.centers, &mut batch.labels, ctx)?;
        }
        let inertia = before.map_or_else(|| batch.inertia(&model.centers, ctx), Ok)? + rows.zero_inertia();
        rows.label_zeros(&mut batch.labels);
        let labels = self.compute_labels.then_some(batch.labels);
        let steps = steps.saturating_add(1);
        Ok(MiniBatchFit { model, labels, inertia, steps, iterations: 1, stop: Stop::MaxIter, empty_clusters: 0 })
    }

    /// Seeds each start on a sample of its own, and keeps the best on one more. Small steps never mend a
    /// misplaced center, so a `whole` fit of many rows first searches the sample, as a plain fit would.
    fn start(&self, plan: &Plan, sampler: &Sampler, whole: bool, rng: &mut Rng, ctx: Context) -> Result<Model> {
        let points = sampler.points;
        let size = self.init_size.unwrap_or(3 * self.batch_size.min(points.rows()));
        let size = if size < plan.k { 3 * plan.k } else { size };
        let given = matches!(plan.init, Init::Centers(_) | Init::Starts(_));
        let search = whole && !given && size <= points.rows() / SEARCH_ROWS;
        let sample = |rng: &mut Rng| (size < points.rows()).then(|| sampler.draw(size, rng));
        let starts = if *plan.init == Init::Random { plan.n_init.unwrap_or(3) } else { plan.starts() };
        let (judge, mut best) = (if starts > 1 { sample(rng) } else { None }, (f64::INFINITY, Vec::new()));
        for start in 0..starts {
            let rows = sample(rng);
            let rows = rows.as_ref().map_or(points, Owned::points);
            let centers = if search {
                let plan = Plan { n_init: Some(1), seed: rng.below(usize::MAX) as u64, ..*plan };
                plan.solve(&checked(rows, plan.k, ctx)?, ctx.silent())?.outcome.centers
            } else {
                plan.seed_centers(&Dataset::plain(rows, Survey::of(rows, ctx)?), start, rng, ctx.silent())?
            };
            let judge = Dataset::plain(judge.as_ref().map_or(points, Owned::points), sampler.survey);
            let inertia = match starts {
                1 => 0.0,
                _ => Batch::labeled(&judge, &centers, ctx)?.inertia(&centers, ctx)?,
            };
            if start == 0 || inertia < best.0 {
                best = (inertia, centers.as_slice().to_vec());
            }
        }
        let model = Model::new(Centers::trusted(best.1, points.cols()), plan.lloyd.rules.precision);
        Ok(Model { metric: self.base.metric, ..model })
    }

    /// Takes steps until a rule says stop.
    fn train(&self, model: &mut Model, sampler: &Sampler, rng: &mut Rng, ctx: Context) -> Result<Run> {
        let (rows, size) = (sampler.points.rows(), self.batch_size.min(sampler.points.rows()));
        let (max_iter, pace) = (self.base.max_iter.saturating_mul(rows) / size, size as f64 * 2.0 / (rows + 1) as f64);
        let tolerance = if self.base.tol > 0.0 { self.base.tol * sampler.variance(ctx)? } else { 0.0 };
        let (mut smoothed, mut lowest, mut waited, mut iteration) = (0.0, f64::INFINITY, 0, 0);
        loop {
            let before = (tolerance > 0.0 || ctx.inertia_reports).then(|| model.centers.clone());
            let rows = sampler.draw(size, rng);
            let data = Dataset::plain(rows.points(), sampler.survey);
            let batch = Batch::labeled(&data, &model.centers, ctx)?;
            let inertia = batch.inertia(&model.centers, ctx)? / size as f64;
            self.step(model, iteration, &batch, rng, ctx)?;
            let shift = before.map_or(0.0, |old| exact::between(ctx.level, old.as_slice(), model.centers.as_slice()));
            iteration += 1;
            ctx.report(Progress::Iteration { iteration, max_iter, shift, inertia: Some(inertia) });
            // The first batch only measures the start, so the average begins with the second.
            smoothed += (inertia - smoothed) * if iteration <= 2 { 1.0 } else { pace.min(1.0) };
            (lowest, waited) = if smoothed < lowest || iteration <= 2 { (smoothed, 0) } else { (lowest, waited + 1) };
            let stop = match () {
                () if iteration > 1 && tolerance > 0.0 && shift <= tolerance => Stop::Tolerance,
                () if iteration > 1 && self.max_no_improvement.is_some_and(|most| waited >= most) => Stop::Converged,
                () if iteration >= max_iter => Stop::MaxIter,
                () => continue,
            };
            ctx.report(Progress::Stopped { iteration, stop, shift, tolerance });
            return Ok(Run { iterations: iteration, stop });
        }
    }

    /// Learns from one batch, after this many others.
    fn step(&self, model: &mut Model, steps: usize, batch: &Batch, rng: &mut Rng, ctx: Context) -> Result<()> {
        let (k, centers) = (model.centers.k(), &mut model.centers);
        let mut counts = match std::mem::replace(&mut model.kind, Kind::KMeans) {
            Kind::MiniBatch { counts } => counts,
            _ => vec![0.0; k],
        };
        let period = (ROWS_BETWEEN_MOVES * k).div_ceil(batch.points.rows());
        let due = counts.contains(&0.0) || steps % period == period - 1;
        absorb(batch.points, &batch.labels, centers, &mut counts, model.metric, ctx)?;
        if due {
            move_starved(batch.points, centers, &mut counts, self.reassignment_ratio, rng);
        }
        model.kind = Kind::MiniBatch { counts };
        Ok(())
    }
}
