//! One batch of [`minibatch`](super::minibatch): how it is drawn, and what it does to the centers.

use crate::assign::{Assign, Strategy};
use crate::control::Context;
use crate::dataset::Dataset;
use crate::fit::surveyed;
use crate::kernel::dispatch;
use crate::lloyd::{normalize, variance};
use crate::points::{Owned, Survey, typed, wide};
use crate::rng::Rng;
use crate::shard::{self, Memory, Shard};
use crate::{Centers, Error, Metric, Points, Result, seed};

/// Some rows with their nearest centers.
pub(super) struct Batch<'a> {
    pub points: Points<'a>,
    pub labels: Vec<u32>,
    pub assign: Box<dyn Assign + 'a>,
}

impl<'a> Batch<'a> {
    pub fn labeled(data: &'a Dataset, centers: &Centers, ctx: Context) -> Result<Self> {
        let (points, mut labels) = (data.points(), vec![0; data.points().rows()]);
        let mut assign = Strategy::pick_briefly(points, centers.k(), false).prepare_briefly(data, centers.k(), ctx);
        assign.assign(centers, &mut labels, ctx)?;
        Ok(Self { points, labels, assign })
    }

    pub fn inertia(&self, centers: &Centers, ctx: Context) -> Result<f64> {
        let sum = shard::inertia(self.points, centers, Some(&self.labels), ctx)?;
        Some(sum.value()).filter(|sum| sum.is_finite()).ok_or(Error::Overflow)
    }
}

/// Moves each center to the mean of its old rows and its new ones.
pub(super) fn absorb(
    batch: Points,
    labels: &[u32],
    centers: &mut Centers,
    counts: &mut [f64],
    metric: Metric,
    ctx: Context,
) -> Result<()> {
    let mut order: Vec<(u32, u32)> = labels.iter().copied().zip(0..).collect();
    order.retain(|&(_, row)| batch.weight(row as usize) > 0.0);
    order.sort_unstable();
    let mut old = Vec::new();
    for members in order.chunk_by(|a, b| a.0 == b.0) {
        let (cluster, rows) = (members[0].0 as usize, members.iter().map(|&(_, row)| row as usize));
        let (center, count) = (centers.row_mut(cluster), &mut counts[cluster]);
        if metric == Metric::Cosine {
            old = center.to_vec();
        }
        dispatch!(ctx.level, _ => if batch.is_sparse() {
            let total = rows.clone().fold(*count, |total, row| total + batch.weight(row));
            let kept = std::mem::replace(count, total) / total;
            center.iter_mut().for_each(|c| *c *= kept);
            rows.for_each(|row| batch.row(row).for_each(|column, x| center[column] += batch.weight(row) / total * x));
        } else {
            for row in rows {
                // A start that may be far off must leave no rounding in the first row.
                if *count == 0.0 {
                    center.fill(0.0);
                }
                *count += batch.weight(row);
                let share = batch.weight(row) / *count;
                typed!(batch.row(row).values, row => center.iter_mut().zip(row).for_each(|(c, &x)| *c += share * (wide(x) - *c)));
            }
        });
        if metric == Metric::Cosine && !normalize(center) {
            center.copy_from_slice(&old);
        }
    }
    ctx.check()
}

/// Moves the centers with too low a count to random rows, using at most half of the batch.
pub(super) fn move_starved(batch: Points, centers: &mut Centers, counts: &mut [f64], ratio: f64, rng: &mut Rng) {
    let limit = ratio.min(1.0) * counts.iter().copied().fold(0.0, f64::max);
    let mut starved: Vec<usize> = (0..counts.len()).filter(|&center| counts[center] < limit).collect();
    starved.sort_by(|&a, &b| counts[a].total_cmp(&counts[b]));
    starved.truncate((0..batch.rows()).filter(|&row| batch.weight(row) > 0.0).count() / 2);
    if starved.is_empty() {
        return;
    }
    // They take the lowest of the other counts, so that they are not moved again at once.
    starved.iter().for_each(|&center| counts[center] = f64::INFINITY);
    let lowest = counts.iter().copied().fold(f64::INFINITY, f64::min);
    for (&center, row) in starved.iter().zip(seed::random(batch, starved.len(), rng)) {
        centers.row_mut(center).copy_from_slice(&batch.dense_row(row));
        counts[center] = lowest;
    }
}

/// Draws checked rows by weight, with replacement.
pub(super) struct Sampler<'a> {
    pub points: Points<'a>,
    pub survey: Survey,
    /// The weight up to the end of each row, if they have weights.
    totals: Option<Vec<f64>>,
}

impl<'a> Sampler<'a> {
    pub fn new(points: Points<'a>, ctx: Context) -> Result<Self> {
        let running = |total: &mut f64, weight: &f64| {
            *total += weight;
            Some(*total)
        };
        let totals = points.weights.map(|weights| weights.iter().scan(0.0, running).collect());
        Ok(Self { points, survey: surveyed(points, ctx)?, totals })
    }

    pub fn weight(&self) -> f64 {
        self.totals.as_ref().map_or(self.points.rows() as f64, |totals| totals[totals.len() - 1])
    }

    /// The rows drawn have no weights: how often they are drawn stands for those.
    pub fn draw(&self, count: usize, rng: &mut Rng) -> Owned {
        let whole = self.weight();
        let row = |_| match (&self.totals, rng.unit() * whole) {
            (Some(totals), target) => totals.partition_point(|&total| total <= target && total < whole) as u32,
            (None, target) => target.min(whole - 1.0) as u32,
        };
        Owned { weights: None, ..self.points.select(&(0..count).map(row).collect::<Vec<_>>()) }
    }

    /// The mean weighted variance of the columns.
    pub fn variance(&self, ctx: Context) -> Result<f64> {
        let data = Dataset::plain(self.points, self.survey);
        let mut whole = Memory::new(&data, 1, ctx)?;
        whole.step(&Centers::at_rows(self.points, &[0]))?;
        variance(&mut whole, self.points.cols(), ctx)
    }
}
