//! Lloyd's algorithm ("Least squares quantization in PCM", 1982): label each row with its nearest
//! center, move each center to the mean of its rows, and repeat. This is the only such loop.

use crate::control::Context;
use crate::kernel::exact::between;
use crate::points::Support;
use crate::shard::{Shard, by_coordinates};
use crate::sums::Totals;
use crate::{Centers, Error, Precision, Progress, Result};

/// Renumbering moves tied rows to heavier clusters, which ends by itself; this only bounds the wait.
const MAX_ROUNDS: usize = 1000;

/// Why Lloyd's iterations ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Stop {
    /// The centers no longer moved.
    Converged,
    /// The centers moved less than `tol` allows, or inertia had all but stopped falling.
    Tolerance,
    /// [`Effort::Fast`](crate::Effort::Fast) had done all that it does. The centers could still move.
    Effort,
    /// `max_iter` was reached first.
    MaxIter,
}

/// What the centers must be like.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// This many centers, the first, never move and may stay empty.
    pub fixed: usize,
    /// Centers have unit length.
    pub unit: bool,
    /// Centers keep their numbers, since the caller gave them.
    pub keep_order: bool,
    pub precision: Precision,
}

/// One run's settings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lloyd {
    pub rules: Rules,
    pub max_iter: usize,
    /// The run may end when the centers' squared moves add up to this share of the mean column variance.
    pub tol: f64,
    /// But not while moving the centers lowers inertia by more than this.
    pub min_gain: f64,
}

/// How a run went.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub iterations: usize,
    pub stop: Stop,
}

/// The final state of a shard's clusters.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    pub centers: Centers,
    pub weights: Vec<f64>,
    pub inertia: f64,
}

impl Lloyd {
    pub fn run(&self, shard: &mut dyn Shard, centers: &mut Centers, ctx: Context) -> Result<Run> {
        let (mut tolerance, mut iteration) = (0.0, 0);
        loop {
            iteration += 1;
            self.rules.label(shard, centers)?;
            let inertia = ctx.inertia_reports.then(|| shard.inertia(centers)).transpose()?.map(|sum| sum.value());
            let Moved { shift, gain, .. } = self.rules.recenter(shard.totals(), centers, ctx)?;
            if iteration == 1 && self.tol > 0.0 {
                tolerance = self.tol * variance(shard, centers.cols(), ctx)?;
            }
            ctx.report(Progress::Iteration { iteration, max_iter: self.max_iter, shift, inertia });
            let stop = match () {
                () if shift == 0.0 => Stop::Converged,
                () if shift <= tolerance && gain <= self.min_gain => Stop::Tolerance,
                () if iteration >= self.max_iter => Stop::MaxIter,
                () => continue,
            };
            ctx.report(Progress::Stopped { iteration, stop, shift, tolerance });
            return Ok(Run { iterations: iteration, stop });
        }
    }
}

/// What moving the centers did.
pub(crate) struct Moved {
    /// The sum of their squared moves.
    pub shift: f64,
    /// The fall in inertia.
    pub gain: f64,
    /// For each cluster, `weight * (|mean - origin|² - |mean - center|²)`.
    pub explained: Vec<f64>,
}

impl Rules {
    /// Labels the rows. Empty clusters restart at the farthest rows, as long as there are any.
    pub fn label(self, shard: &mut dyn Shard, centers: &mut Centers) -> Result<()> {
        for _ in 0..MAX_ROUNDS + centers.k() {
            shard.step(centers)?;
            let empty: Vec<usize> = (self.fixed..centers.k()).filter(|&c| shard.totals().weight(c) <= 0.0).collect();
            if empty.is_empty() {
                return Ok(());
            }
            // Each round puts a center on a row that had none on it, so the rounds come to an end.
            let farthest = shard.farthest(centers, empty.len())?.rows;
            if farthest.is_empty() {
                return Ok(());
            }
            for (center, (_, row)) in empty.into_iter().zip(farthest) {
                centers.row_mut(center).copy_from_slice(&row);
            }
        }
        // Size limits can keep a row from the center that was put on it.
        shard.step(centers)
    }

    /// Moves each free center to the mean of its rows.
    pub fn recenter(self, totals: &Totals, centers: &mut Centers, ctx: Context) -> Result<Moved> {
        self.recenter_about(&[], totals, centers, ctx)
    }

    /// Also tells how much of the rows' scatter about `origin` each center explains. For sparse rows the origin is 0.
    pub fn recenter_about(self, origin: &[f64], totals: &Totals, centers: &mut Centers, ctx: Context) -> Result<Moved> {
        let (ctx, cols) = (ctx.for_work(4 * centers.as_slice().len()), centers.cols());
        let moves = match &totals.support {
            None => ctx.map_with(
                centers.iter_mut().enumerate(),
                || vec![0.0; cols],
                |mean, (cluster, center)| {
                    totals.mean(ctx.level, cluster, mean);
                    Ok(self.place(cluster, totals.weight(cluster), mean, center, origin, ctx))
                },
            )?,
            // Only the columns where a center or its rows have values can change.
            Some(support) => {
                ctx.map_with(centers.iter_mut_sparse().enumerate(), Vec::new, |columns, (cluster, (center, words))| {
                    Support::list(support.vector(cluster), words, columns);
                    let (mut mean, zeros) = (vec![0.0; columns.len()], vec![0.0; columns.len()]);
                    let mut part: Vec<f64> = columns.iter().map(|&column| center[column as usize]).collect();
                    totals.mean_at(ctx.level, cluster, columns, &mut mean);
                    let moved = self.place(cluster, totals.weight(cluster), &mean, &mut part, &zeros, ctx);
                    words.fill(0);
                    for (&column, new) in columns.iter().zip(part) {
                        center[column as usize] = new;
                        words[column as usize / 64] |= u64::from(new != 0.0) << (column % 64);
                    }
                    Ok(moved)
                })?
            }
        };
        let (shift, gain) = (moves.iter().map(|moved| moved[0]).sum(), moves.iter().map(|moved| moved[1]).sum());
        Ok(Moved { shift, gain, explained: moves.iter().map(|moved| moved[2]).collect() })
    }

    /// Moves one center as near to its mean as it may go, and returns its part of each field of [`Moved`].
    fn place(
        self,
        cluster: usize,
        weight: f64,
        mean: &[f64],
        center: &mut [f64],
        origin: &[f64],
        ctx: Context,
    ) -> [f64; 3] {
        if weight <= 0.0 {
            return [0.0; 3];
        }
        let (mut shift, before) = (0.0, between(ctx.level, center, mean));
        let mut after = before;
        if cluster >= self.fixed && !self.unit {
            (shift, after) = (before, 0.0);
            center.copy_from_slice(mean);
        } else if cluster >= self.fixed
            // A center on equal rows stays there: scaled by a rounding, it would be restarted on them forever.
            && before > 0.0
            && let mut direction = mean.to_vec()
            && normalize(&mut direction)
        {
            (shift, after) = (between(ctx.level, center, &direction), between(ctx.level, &direction, mean));
            center.copy_from_slice(&direction);
        }
        let spread = if origin.is_empty() { 0.0 } else { between(ctx.level, mean, origin) };
        [shift, weight * (before - after), weight * (spread - after)]
    }

    /// Ends a fit: rounds the centers, labels the rows, and numbers the clusters by falling weight.
    /// New numbers can settle ties another way, so this repeats until nothing changes.
    pub fn finish(self, shard: &mut dyn Shard, mut centers: Centers) -> Result<Outcome> {
        centers.round(self.precision);
        self.label(shard, &mut centers)?;
        for _ in 0..if self.keep_order { 0 } else { MAX_ROUNDS } {
            let weights = shard.totals().weights();
            let mut order: Vec<u32> = (0..centers.k() as u32).collect();
            order[self.fixed..].sort_by(|&a, &b| {
                let (a, b) = (a as usize, b as usize);
                weights[b].total_cmp(&weights[a]).then_with(|| by_coordinates(centers.row(a), centers.row(b)))
            });
            if order.is_sorted() {
                break;
            }
            centers = centers.select(&order);
            if !shard.renumber(&order) {
                self.label(shard, &mut centers)?;
            }
        }
        let inertia = shard.inertia(&centers)?.value();
        match inertia.is_finite() {
            true => Ok(Outcome { centers, weights: shard.totals().weights(), inertia }),
            false => Err(Error::Overflow),
        }
    }
}

/// Scales a vector to unit length. False if it has no direction.
pub(crate) fn normalize(vector: &mut [f64]) -> bool {
    let length = vector.iter().map(|x| x * x).sum::<f64>().sqrt();
    if length > 0.0 {
        vector.iter_mut().for_each(|x| *x /= length);
    }
    length > 0.0
}

/// The mean weighted variance of the columns, after any step.
pub(crate) fn variance(shard: &mut dyn Shard, cols: usize, ctx: Context) -> Result<f64> {
    let (whole, mut mean) = (shard.totals().pooled(), vec![0.0; cols]);
    whole.mean(ctx.level, 0, &mut mean);
    Ok(shard.scatter(&Centers::trusted(mean, cols))?.value() / whole.weight(0) / cols as f64)
}
