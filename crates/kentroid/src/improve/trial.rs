//! One move, tried on the rows of the clusters around it.

use super::moves::Cluster;
use super::{Patience, descend, hartigan, settled};
use crate::control::Context;
use crate::dataset::Dataset;
use crate::kernel::exact;
use crate::lloyd::Rules;
use crate::points::Survey;
use crate::rng::Rng;
use crate::shard::{self, Memory};
use crate::{Centers, Points, Result, seed};

const MAX_ITER: usize = 40;
/// A smaller share of the error is not worth unsettling the neighbors for.
const MIN_GAIN: f64 = 1e-6;

/// How a trial disturbs its centers.
#[derive(Clone, Copy)]
pub(super) enum Start {
    /// Two centers share the split cluster, on either side of its middle.
    Halves { removed: u32, split: u32 },
    /// The removed center goes onto a row far out in the split cluster, which finds outliers.
    OnRow { removed: u32, split: u32 },
    /// All the centers start anew, for optima that no single move leads out of.
    Afresh,
}

pub(super) struct Trial {
    /// The clusters that take part, in rising order.
    pub members: Vec<u32>,
    pub start: Start,
    pub polish: bool,
    pub rng: Rng,
}

/// Better clusters for a trial's members.
pub(super) struct Local {
    pub centers: Centers,
    pub clusters: Vec<Cluster>,
    pub gain: f64,
}

impl Trial {
    /// `None` unless the members' error fell.
    pub fn run(
        &self,
        all: &Dataset,
        centers: &Centers,
        clusters: &[Cluster],
        rules: Rules,
        ctx: Context,
    ) -> Result<Option<Local>> {
        let members = || self.members.iter().map(|&member| &clusters[member as usize]);
        let (k, before) = (self.members.len(), members().map(|cluster| cluster.error).sum::<f64>());
        // With every cluster taking part, the rows and their codes serve as they are.
        let (rows, owned, copy): (Vec<u32>, _, _);
        let data = if k == centers.k() {
            rows = (0..all.points().rows() as u32).collect();
            all
        } else {
            rows = members().map(|cluster| &cluster.rows[..]).collect::<Vec<_>>().concat();
            owned = all.points().select(&rows);
            copy = Dataset::plain(owned.points(), Survey { rows: rows.len() as u64, ..all.survey });
            &copy
        };
        let points = data.points();
        let rules = Rules { fixed: self.members.partition_point(|&member| (member as usize) < rules.fixed), ..rules };
        let mut centers = centers.select(&self.members);
        self.disturb(all.points(), data, &mut centers, clusters, rules, ctx)?;

        // Hartigan's moves are worth about this much more than Lloyd's.
        let lenience = if self.polish { 1.0 + 0.5 * k as f64 / data.survey.rows as f64 } else { 1.0 };
        let mut shard = Memory::new(data, k, ctx)?;
        let patience = Patience { fall: settled(data), max_iter: MAX_ITER, target: Some(before * lenience) };
        if descend(&mut shard, &mut centers, rules, patience, ctx)?.inertia >= before * lenience {
            return Ok(None);
        }
        let labels =
            if self.polish { hartigan::polish(data, &mut centers, MIN_GAIN, MAX_ITER, ctx)? } else { shard.labels };
        let distances = shard::distances(points, &centers, &labels, ctx)?;
        let clusters =
            Cluster::collect(k, (0..rows.len()).map(|i| (rows[i], labels[i], points.weight(i), distances[i])));
        let gain = before - clusters.iter().map(|cluster| cluster.error).sum::<f64>();
        Ok((gain > MIN_GAIN * before).then_some(Local { centers, clusters, gain }))
    }

    fn disturb(
        &self,
        all: Points,
        data: &Dataset,
        centers: &mut Centers,
        clusters: &[Cluster],
        rules: Rules,
        ctx: Context,
    ) -> Result<()> {
        let (points, rng) = (data.points(), &mut self.rng.clone());
        let (Start::Halves { removed, split } | Start::OnRow { removed, split }) = self.start else {
            return seed::anew(data, centers, rules.fixed, rng, ctx);
        };
        let place = |center: u32| self.members.partition_point(|&member| member < center);
        let (rows, removed, split) = (&clusters[split as usize].rows, place(removed), place(split));
        let mass =
            |&row: &u32| all.weight(row as usize) * exact::to_center(ctx.level, all.row(row as usize), centers, split);
        let masses: Vec<f64> = rows.iter().map(mass).collect();
        let row = all.dense_row(rows[rng.pick(masses.iter().copied()).unwrap_or(0)] as usize);
        if matches!(self.start, Start::OnRow { .. }) || split < rules.fixed {
            centers.row_mut(removed).copy_from_slice(&row);
            return Ok(());
        }
        // The halves of a round cluster lie about one column's deviation from its middle.
        let (middle, step) = (centers.row(split).to_vec(), 1.0 / (1.0 + points.cols() as f64).sqrt());
        for (center, step) in [(removed, step), (split, -step)] {
            for ((c, x), m) in centers.row_mut(center).iter_mut().zip(&row).zip(&middle) {
                *c = m + step * (x - m);
            }
        }
        Ok(())
    }
}
