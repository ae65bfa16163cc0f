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
    /// The centers moved less than `tol` allows.
    Tolerance,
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
            let Moved { shift, gain } = self.rules.recenter(shard.totals(), centers, ctx);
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
    /// The same, weighted by cluster: the fall in inertia.
    pub gain: f64,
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
    pub fn recenter(self, totals: &Totals, centers: &mut Centers, ctx: Context) -> Moved {
        if let Some(support) = &totals.support {
            return self.recenter_sparse(totals, support, centers, ctx);
        }
        let (mut moved, mut mean) = (Moved { shift: 0.0, gain: 0.0 }, vec![0.0; centers.cols()]);
        for (cluster, center) in centers.iter_mut().enumerate().skip(self.fixed) {
            let weight = totals.weight(cluster);
            if weight <= 0.0 {
                continue;
            }
            totals.mean(ctx.level, cluster, &mut mean);
            if self.unit && !normalize(&mut mean) {
                continue;
            }
            let shift = between(ctx.level, center, &mean);
            moved.shift += shift;
            moved.gain += weight * shift;
            center.copy_from_slice(&mean);
        }
        moved
    }

    /// The same, in just the columns where a center or its rows have values.
    fn recenter_sparse(self, totals: &Totals, support: &Support, centers: &mut Centers, ctx: Context) -> Moved {
        let ctx = ctx.for_work(centers.as_slice().len());
        let free = centers.iter_mut_sparse().enumerate().skip(self.fixed);
        let filled = free.filter(|(cluster, _)| totals.weight(*cluster) > 0.0);
        let moves = ctx.map_with(filled, Vec::new, |columns, (cluster, (center, words))| {
            Support::list(support.vector(cluster), words, columns);
            let (mut mean, mut shift) = (vec![0.0; columns.len()], 0.0);
            totals.mean_at(ctx.level, cluster, columns, &mut mean);
            if !self.unit || normalize(&mut mean) {
                words.fill(0);
                for (&column, new) in columns.iter().zip(mean) {
                    let old = std::mem::replace(&mut center[column as usize], new);
                    shift += (new - old) * (new - old);
                    words[column as usize / 64] |= u64::from(new != 0.0) << (column % 64);
                }
            }
            Ok((shift, totals.weight(cluster) * shift))
        });
        // Only cancelling stops the moves, and the job then fails whatever is returned here.
        let (shift, gain) = moves.iter().flatten().fold((0.0, 0.0), |sum, next| (sum.0 + next.0, sum.1 + next.1));
        Moved { shift, gain }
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
            shard.renumber(&order);
            self.label(shard, &mut centers)?;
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
