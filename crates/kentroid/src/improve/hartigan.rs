//! Hartigan's method (Hartigan and Wong, 1979; Telgarsky and Vattani, 2010).
//!
//! A row pulls its own center toward itself, so it can be nearest to it and still belong elsewhere.
//! Moving a row of weight `w` from a cluster of weight `a` to one of weight `b` lowers inertia if
//!
//! ```text
//! b / (b + w) * |row - center b|²  <  a / (a - w) * |row - center a|².
//! ```
//!
//! This matters most with few rows to a cluster or many columns. Each sweep asks the filter for the
//! rows that have a second center within reach, and tries only those, one by one.
//!
//! Memory: that of one more Lloyd run.

use crate::assign::{self, Rival};
use crate::control::Context;
use crate::dataset::Dataset;
use crate::kernel::{codes, dispatch, exact, prefetch};
use crate::lloyd::Rules;
use crate::points::{typed, wide};
use crate::shard;
use crate::sums::{Totals, UNLABELED};
use crate::{Centers, Points, Result};
use fearless_simd::Simd;

/// With more rows than this for each center and column (up to 32), the gain is around 0.001%.
const MAX_ROWS: u64 = 100;

/// A move shifts two whole centers, which fixed or unit centers forbid. Sparse rows have [their own](super::sparse).
pub(super) fn suits(data: &Dataset, k: usize, rules: Rules) -> bool {
    let points = data.points();
    let few = data.survey.rows <= MAX_ROWS * (k * points.cols().min(32)) as u64;
    few && k > 1 && points.cols() <= codes::MAX_COLS && !points.is_sparse() && rules.fixed == 0 && !rules.unit
}

/// Sweeps until one lowers inertia by less than the share `fall`. Returns the labels, whose means the centers are.
pub(super) fn polish(
    data: &Dataset,
    centers: &mut Centers,
    fall: f64,
    max_iter: usize,
    ctx: Context,
) -> Result<Vec<u32>> {
    let (points, k) = (data.points(), centers.k());
    // In clusters of the mean size m, a move pays within 1 + 2 / m; 3 leaves room for smaller ones.
    let reach = (1.0 + 3.0 * k as f64 / data.survey.rows as f64).min(3.0);
    let mut finder = assign::Rivals::new(data, k, reach, ctx)?;
    let mut nearest = vec![0; points.rows()];
    let mut rivals = finder.find(centers, &mut nearest, ctx)?;
    let enough = fall * shard::inertia(points, centers, Some(&nearest), ctx)?.value();
    let mut totals = Totals::new(&data.survey, k, points.cols());
    totals.update(points, &vec![UNLABELED; points.rows()], &nearest, ctx)?;
    let weights = totals.weights();
    for (cluster, center) in centers.iter_mut().enumerate().filter(|&(cluster, _)| weights[cluster] > 0.0) {
        totals.mean(ctx.level, cluster, center);
    }
    let mut live = Live { points, labels: nearest.clone(), weights, centers };
    for sweep in 1..=max_iter {
        let gain = dispatch!(ctx.level, simd => live.sweep(simd, &rivals));
        if gain <= enough || sweep == max_iter {
            break;
        }
        rivals = finder.find(live.centers, &mut nearest, ctx)?;
        // A row that is no longer nearest to its own center has that as its rival.
        let strays = (0..).zip(nearest.iter().zip(&live.labels)).filter(|(_, (nearest, own))| nearest != own);
        rivals.extend(strays.map(|(row, (&center, _))| Rival { row, center }));
        rivals.sort_by_key(|rival| rival.row);
    }
    Ok(live.labels)
}

/// Clusters that follow every move at once.
struct Live<'a> {
    points: Points<'a>,
    labels: Vec<u32>,
    weights: Vec<f64>,
    centers: &'a mut Centers,
}

impl Live<'_> {
    /// Moves each row to its best rival, if that pays, and returns the fall in inertia.
    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S, rivals: &[Rival]) -> f64 {
        let (mut gain, mut rows) = (0.0, rivals.chunk_by(|a, b| a.row == b.row).peekable());
        while let Some(rivals) = rows.next() {
            if let Some(next) = rows.peek() {
                typed!(self.points.row(next[0].row as usize).values, values => prefetch(values));
            }
            let index = rivals[0].row as usize;
            let (row, weight, own) = (self.points.row(index), self.points.weight(index), self.labels[index] as usize);
            let rest = self.weights[own] - weight;
            // A row that is all but the whole of its cluster stays.
            if weight <= 0.0 || rest <= 1e-9 * weight {
                continue;
            }
            let stay = self.weights[own] / rest * exact::to_center(simd.level(), row, self.centers, own);
            let mut best = (stay * (1.0 - 1e-12), own);
            for other in rivals.iter().map(|rival| rival.center as usize).filter(|&other| other != own) {
                let cost = self.weights[other] / (self.weights[other] + weight)
                    * exact::to_center(simd.level(), row, self.centers, other);
                best = if cost < best.0 { (cost, other) } else { best };
            }
            if best.1 != own {
                gain += weight * (stay - best.0);
                self.labels[index] = best.1 as u32;
                for (cluster, weight) in [(own, -weight), (best.1, weight)] {
                    self.weights[cluster] += weight;
                    let (share, center) = (weight / self.weights[cluster], self.centers.row_mut(cluster));
                    typed!(row.values, values => for (c, &x) in center.iter_mut().zip(values) {
                        *c += share * (wide(x) - *c);
                    });
                }
            }
        }
        gain
    }
}
