//! Rousseeuw's silhouette (1987), for many solutions at once.
//!
//! The distances between rows are the costly part and the same for all, so they are computed once,
//! for a few rows at a time.

use crate::control::Context;
use crate::kernel::{dispatch, exact};
use crate::{Centers, Points, Result, assign};
use fearless_simd::{f64x8, prelude::*};

/// Rows whose silhouettes are computed side by side.
const LANES: usize = 8;

/// How many rows to measure: 2,000, or as few as 500 if they are wide.
pub(super) fn rows(points: Points) -> usize {
    ((1 << 28) / points.row_cost()).isqrt().clamp(500, 2000)
}

/// The mean silhouette of the rows under each set of centers. NaN if they fall in one cluster.
pub(super) fn means(points: Points, solutions: &[&Centers], ctx: Context) -> Result<Vec<f64>> {
    let ctx = ctx.for_work(points.rows() * points.values.len());
    let partitions = ctx.map(solutions, |centers| {
        let (labels, mut members) = (assign::once(points, centers, ctx.serial())?, vec![Vec::new(); centers.k()]);
        labels.iter().zip(0_u32..).for_each(|(&label, row)| members[label as usize].push(row));
        Ok((labels, members))
    })?;
    let scratch = || vec![[0.0; LANES]; points.rows()];
    let parts = ctx.map_with(points.ranges(LANES), scratch, |apart, rows| {
        let own = Centers::at_rows(points, &rows.clone().collect::<Vec<_>>());
        Ok(dispatch!(ctx.level, simd => {
            for (row, apart) in apart.iter_mut().enumerate() {
                let row = points.row(row);
                for (lane, apart) in apart.iter_mut().enumerate().take(own.k()) {
                    *apart = exact::distance(simd, row, &own, lane);
                }
            }
            for apart in apart.iter_mut() {
                f64x8::load_array_ref(simd, apart).sqrt().store_array(apart);
            }
            let mut sums = Vec::with_capacity(partitions.len());
            for (labels, members) in &partitions {
                sums.push(sum(simd, apart, &labels[rows.clone()], members));
            }
            sums
        }))
    })?;
    let mean = |solution: usize| parts.iter().map(|sums| sums[solution]).sum::<f64>() / points.rows() as f64;
    Ok((0..solutions.len()).map(mean).collect())
}

/// The sum of the silhouettes of a few rows with these labels, given their distances to all rows.
#[inline(always)]
fn sum<S: Simd>(simd: S, apart: &[[f64; LANES]], labels: &[u32], members: &[Vec<u32>]) -> f64 {
    let (mut within, mut nearest) = ([0.0; LANES], [f64::INFINITY; LANES]);
    for (cluster, members) in (0..).zip(members).filter(|(_, members)| !members.is_empty()) {
        let mut total = f64x8::splat(simd, 0.0);
        for &row in members {
            total += f64x8::load_array_ref(simd, &apart[row as usize]);
        }
        let means = (total * (1.0 / members.len() as f64)).to_array();
        for (lane, (&label, mean)) in labels.iter().zip(means).enumerate() {
            match label == cluster {
                true => within[lane] = mean,
                false => nearest[lane] = mean.min(nearest[lane]),
            }
        }
    }
    let silhouette = |(lane, &label): (usize, &u32)| {
        // A row does not count among its own neighbors.
        let size = members[label as usize].len() as f64;
        let (within, nearest) = (within[lane] * size / (size - 1.0), nearest[lane]);
        match () {
            () if nearest.is_infinite() => f64::NAN,
            () if size == 1.0 || within == nearest => 0.0,
            () => (nearest - within) / nearest.max(within),
        }
    };
    labels.iter().enumerate().map(silhouette).sum()
}
