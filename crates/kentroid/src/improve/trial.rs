//! One move, tried on a copy of the rows of the clusters around it.

use super::moves::Cluster;
use super::{Patience, descend, hartigan, settled};
use crate::control::Context;
use crate::dataset::Dataset;
use crate::kernel::exact;
use crate::lloyd::Rules;
use crate::points::Survey;
use crate::rng::Rng;
use crate::shard::{self, Memory};
use crate::{Centers, Result, seed};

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
        let rows: Vec<u32> = members().map(|cluster| &cluster.rows[..]).collect::<Vec<_>>().concat();
        let before: f64 = members().map(|cluster| cluster.error).sum();
        let owned = all.points().select(&rows);
        let (points, k) = (owned.points(), self.members.len());
        let data = Dataset::plain(points, Survey { rows: rows.len() as u64, ..all.survey });
        let rules = Rules { fixed: self.members.partition_point(|&member| (member as usize) < rules.fixed), ..rules };
        let mut centers = centers.select(&self.members);
        self.disturb(&data, &mut centers, clusters, rules, ctx)?;

        // Hartigan's moves are worth about this much more than Lloyd's.
        let lenience = if self.polish { 1.0 + 0.5 * k as f64 / rows.len() as f64 } else { 1.0 };
        let mut shard = Memory::new(&data, k, ctx)?;
        let patience = Patience { fall: settled(&data), max_iter: MAX_ITER, target: Some(before * lenience) };
        if descend(&mut shard, &mut centers, rules, patience, ctx)?.inertia >= before * lenience {
            return Ok(None);
        }
        let labels =
            if self.polish { hartigan::polish(&data, &mut centers, MIN_GAIN, MAX_ITER, ctx)? } else { shard.labels };
        let distances = shard::distances(points, &centers, &labels, ctx)?;
        let clusters =
            Cluster::collect(k, (0..rows.len()).map(|i| (rows[i], labels[i], points.weight(i), distances[i])));
        let gain = before - clusters.iter().map(|cluster| cluster.error).sum::<f64>();
        Ok((gain > MIN_GAIN * before).then_some(Local { centers, clusters, gain }))
    }

    fn disturb(
        &self,
        data: &Dataset,
        centers: &mut Centers,
        clusters: &[Cluster],
        rules: Rules,
        ctx: Context,
    ) -> Result<()> {
        let (points, rng) = (data.points(), &mut self.rng.clone());
        let (Start::Halves { removed, split } | Start::OnRow { removed, split }) = self.start else {
            let fixed = (rules.fixed > 0).then(|| centers.select(&(0..rules.fixed as u32).collect::<Vec<_>>()));
            let rows = seed::plusplus(data, fixed.as_ref(), centers.k() - rules.fixed, None, rng, ctx)?;
            centers.as_mut_slice()[rules.fixed * points.cols()..]
                .copy_from_slice(Centers::at_rows(points, &rows).as_slice());
            return Ok(());
        };
        let place = |center: u32| self.members.partition_point(|&member| member < center);
        let (removed, split) = (place(removed), place(split));
        let size = |place: usize| clusters[self.members[place] as usize].rows.len();
        let first: usize = (0..split).map(size).sum();
        let mut distances = vec![0.0; size(split)];
        let labels = vec![split as u32; size(split)];
        exact::to_labels(ctx.level, points, first..first + size(split), centers, &labels, &mut distances);
        let masses = distances.iter().zip(first..).map(|(distance, row)| distance * points.weight(row));
        let row = points.dense_row(first + rng.pick(masses).unwrap_or(0));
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
