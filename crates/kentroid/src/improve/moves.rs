//! Picks which center to take away and where to put it, and keeps the moves that pay.
//!
//! A center is cheap to take away if merging its cluster with a neighbor adds little (Ward's
//! cost). It is wanted where a cluster's error is large and lies along one direction. Each pair is
//! tried on those two clusters and their neighbors alone, so a trial costs the same at any `k`, and
//! trials run side by side.
//!
//! Memory: 4 bytes a row, and the rows of the trials in progress.

use super::spread::widest_share;
use super::trial::{Local, Start, Trial};
use crate::control::Context;
use crate::dataset::Dataset;
use crate::kernel::dispatch;
use crate::kernel::exact::{between, dense};
use crate::lloyd::Rules;
use crate::rng::Rng;
use crate::{Centers, Result, shard};
use std::ops::Range;

/// Neighbors that take part on each side. From 6 to 9, the gain kept pace with the time; 4 was worse.
const NEIGHBORS: usize = 7;
/// The clusters in a trial, at most.
pub(crate) const MEMBERS: usize = 2 * (NEIGHBORS + 1);
/// A batch has one trial for this many centers, whatever the number of threads.
const CENTERS_PER_TRIAL: usize = 12;
const MAX_BATCH: usize = 64;

/// How often each center has been taken away, and each cluster split, in vain.
pub(super) struct Tried {
    removals: Vec<f64>,
    splits: Vec<f64>,
}

impl Tried {
    pub fn new(k: usize) -> Self {
        Self { removals: vec![0.0; k], splits: vec![0.0; k] }
    }
}

/// One cluster's rows, and their weight and error.
#[derive(Clone, Default)]
pub(super) struct Cluster {
    pub rows: Vec<u32>,
    pub weight: f64,
    pub error: f64,
}

impl Cluster {
    /// Sorts rows, given with their labels, weights and squared distances, into `k` clusters.
    pub fn collect(k: usize, rows: impl Iterator<Item = (u32, u32, f64, f64)>) -> Vec<Self> {
        let mut clusters = vec![Self::default(); k];
        for (row, label, weight, distance) in rows.filter(|row| row.2 > 0.0) {
            let cluster = &mut clusters[label as usize];
            cluster.rows.push(row);
            cluster.weight += weight;
            cluster.error += weight * distance;
        }
        clusters
    }
}

/// A center's nearest others, and the least that merging it with one of them would cost.
#[derive(Clone, Default)]
struct Vicinity {
    neighbors: Vec<u32>,
    merge_cost: f64,
    /// How promising it is to split the cluster. A round one looks wider in a few rows than it is, so the
    /// share of its error along the widest direction counts twice. Once, 100 blobs were still missed in some runs.
    promise: f64,
}

/// The state of the search between two runs on all rows.
pub(super) struct Clusters<'a> {
    data: &'a Dataset<'a>,
    centers: &'a mut Centers,
    clusters: Vec<Cluster>,
    vicinities: Vec<Vicinity>,
    rules: Rules,
    ctx: Context<'a>,
}

impl<'a> Clusters<'a> {
    pub fn new(
        data: &'a Dataset,
        centers: &'a mut Centers,
        labels: &[u32],
        rules: Rules,
        ctx: Context<'a>,
    ) -> Result<Self> {
        let (points, k) = (data.points(), centers.k());
        let distances = shard::distances(points, centers, labels, ctx)?;
        let rows = (0..points.rows()).map(|row| (row as u32, labels[row], points.weight(row), distances[row]));
        let mut all = Self {
            data,
            centers,
            clusters: Cluster::collect(k, rows),
            vicinities: vec![Vicinity::default(); k],
            rules,
            ctx,
        };
        all.look_around(&(0..k as u32).collect::<Vec<_>>())?;
        Ok(all)
    }

    fn look_around(&mut self, changed: &[u32]) -> Result<()> {
        let weights: Vec<f64> = self.clusters.iter().map(|cluster| cluster.weight).collect();
        let (centers, ctx) = (&*self.centers, self.ctx.for_work(changed.len() * self.centers.as_slice().len()));
        let points = self.data.points();
        let found = ctx.map(changed, |&own| {
            let (neighbors, merge_cost) = nearest_centers(centers, &weights, own as usize, NEIGHBORS, ctx);
            let cluster = &self.clusters[own as usize];
            let share = widest_share(ctx.level, points, cluster, centers.row(own as usize));
            Ok(Vicinity { neighbors, merge_cost, promise: cluster.error * share * share })
        })?;
        changed.iter().zip(found).for_each(|(&center, vicinity)| self.vicinities[center as usize] = vicinity);
        Ok(())
    }

    /// Runs a batch of trials. Returns how many there were, how many were kept, and what those saved.
    pub fn round(&mut self, tried: &mut Tried, polish: bool, rng: &mut Rng) -> Result<(usize, usize, f64)> {
        let trials = self.plan(tried, polish, rng);
        let (data, centers, clusters) = (self.data, &*self.centers, &self.clusters);
        let inner = self.ctx.serial().silent();
        let results = self.ctx.map(&trials, |trial| trial.run(data, centers, clusters, self.rules, inner))?;
        let mut better: Vec<(&Trial, Local)> =
            trials.iter().zip(results).filter_map(|(trial, local)| Some((trial, local?))).collect();
        better.sort_by(|a, b| b.1.gain.total_cmp(&a.1.gain));
        let (mut changed, mut kept, mut gain) = (Vec::new(), 0, 0.0);
        for (trial, local) in better {
            if trial.members.iter().any(|member| changed.contains(member)) {
                continue;
            }
            (kept, gain) = (kept + 1, gain + local.gain);
            for ((&member, center), cluster) in trial.members.iter().zip(local.centers.iter()).zip(local.clusters) {
                let (member, moved) =
                    (member as usize, between(inner.level, center, self.centers.row(member as usize)));
                // A cluster that has become another deserves new tries.
                if moved * cluster.weight > 0.1 * cluster.error {
                    (tried.removals[member], tried.splits[member]) = (0.0, 0.0);
                }
                self.centers.row_mut(member).copy_from_slice(center);
                self.clusters[member] = cluster;
            }
            changed.extend(&trial.members);
        }
        self.look_around(&changed)?;
        Ok((trials.len(), kept, gain))
    }

    /// The most promising pairs that have not failed often, in separate neighborhoods where there is room.
    fn plan(&self, tried: &mut Tried, polish: bool, rng: &mut Rng) -> Vec<Trial> {
        let k = self.centers.k();
        let cheapness = |c: usize| 1.0 / (self.vicinities[c].merge_cost + f64::MIN_POSITIVE);
        let removals = ranked(self.rules.fixed..k, cheapness, &tried.removals, rng);
        let splits = ranked(0..k, |c| self.vicinities[c].promise, &tried.splits, rng);
        let around = |c: u32| [c].into_iter().chain(self.vicinities[c as usize].neighbors.iter().copied());
        let (mut trials, mut taken) = (Vec::new(), vec![false; k]);
        for turn in 0..(k / CENTERS_PER_TRIAL).clamp(2, MAX_BATCH) {
            let pick = |ranks: &[u32], not: Option<u32>| {
                let mut others = ranks.iter().copied().filter(|&c| Some(c) != not);
                let apart = others.clone().take(4 * (turn + 1)).find(|&c| around(c).all(|near| !taken[near as usize]));
                apart.or_else(|| others.clone().nth(turn)).or_else(|| others.next())
            };
            let Some(split) = pick(&splits, None) else { break };
            let Some(removed) = pick(&removals, Some(split)) else { break };
            tried.removals[removed as usize] += 1.0;
            tried.splits[split as usize] += 1.0;
            let mut members: Vec<u32> =
                if k <= MEMBERS { (0..k as u32).collect() } else { around(split).chain(around(removed)).collect() };
            members.sort_unstable();
            members.dedup();
            members.iter().for_each(|&member| taken[member as usize] = true);
            let start = match rng.below(20) {
                0 => Start::Afresh,
                1..=6 => Start::Halves { removed, split },
                _ => Start::OnRow { removed, split },
            };
            trials.push(Trial { members, start, polish, rng: rng.fork() });
        }
        trials
    }
}

/// The centers of any promise, the best first, with some chance and less hope after each failure.
fn ranked(centers: Range<usize>, promise: impl Fn(usize) -> f64, tried: &[f64], rng: &mut Rng) -> Vec<u32> {
    let score = |c: usize| (promise(c) * (2.0 + rng.unit()) / ((4.0 + tried[c]) * (4.0 + tried[c])), c as u32);
    let mut ranks: Vec<(f64, u32)> = centers.map(score).filter(|rank| rank.0 > 0.0).collect();
    ranks.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranks.into_iter().map(|rank| rank.1).collect()
}

/// The `count` centers nearest to `own`, and the least that merging `own` with any other would cost.
pub(super) fn nearest_centers(
    centers: &Centers,
    weights: &[f64],
    own: usize,
    count: usize,
    ctx: Context,
) -> (Vec<u32>, f64) {
    let (mut nearest, mut merge_cost) = (Vec::<(f64, u32)>::with_capacity(count + 1), f64::INFINITY);
    dispatch!(ctx.level, simd => for (other, center) in centers.iter().enumerate().filter(|&(other, _)| other != own) {
        let distance = dense(simd, center, centers.row(own));
        if nearest.len() < count || nearest.last().is_some_and(|last| distance < last.0) {
            nearest.insert(nearest.partition_point(|near| near.0 <= distance), (distance, other as u32));
            nearest.truncate(count);
        }
    });
    for &(distance, other) in &nearest {
        let (a, b) = (weights[own], weights[other as usize]);
        merge_cost = merge_cost.min(if a > 0.0 { a * (b / (a + b)) * distance } else { 0.0 });
    }
    (nearest.into_iter().map(|near| near.1).collect(), merge_cost)
}
