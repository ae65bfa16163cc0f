//! How much a cluster would gain from a second center.
//!
//! Its error says little: in 16 columns, halving a round cluster saves 4% of that, and parting two
//! groups may save half. What a split can save is the scatter along one direction, and the widest
//! direction is found by a few rounds of power iteration on a few of the rows.

use super::moves::Cluster;
use crate::Points;
use crate::kernel::exact::dense;
use crate::kernel::{Level, dispatch};
use crate::points::{typed, wide};

/// At most this many rows are looked at, evenly spaced.
const ROWS: usize = 128;
const ROUNDS: usize = 3;

/// The share of the cluster's error that lies along its widest direction. For sparse rows it counts as 1.
pub(super) fn widest_share(level: Level, points: Points, cluster: &Cluster, center: &[f64]) -> f64 {
    if points.is_sparse() || cluster.error <= 0.0 {
        return 1.0;
    }
    let (cols, step) = (points.cols(), cluster.rows.len().div_ceil(ROWS));
    let rows: Vec<usize> = cluster.rows.iter().step_by(step).map(|&row| row as usize).collect();
    let mut offsets = Vec::with_capacity(rows.len() * cols);
    for &row in &rows {
        typed!(points.row(row).values, values => offsets.extend(values.iter().zip(center).map(|(&x, c)| wide(x) - c)));
    }
    dispatch!(level, simd => {
        let (zeros, mut share) = (vec![0.0; cols], 0.0);
        let mut lengths = Vec::with_capacity(rows.len());
        for offset in offsets.chunks_exact(cols) {
            lengths.push(dense(simd, offset, &zeros));
        }
        let error: f64 = rows.iter().zip(&lengths).map(|(&row, length)| points.weight(row) * length).sum();
        // The farthest row points the way to begin with.
        let farthest = (0..rows.len()).fold(0, |far, i| if lengths[i] > lengths[far] { i } else { far });
        let mut axis = offsets[farthest * cols..][..cols].to_vec();
        for _ in 0..ROUNDS {
            // With the axis as long as the farthest row, a distance to it gives the dot product.
            let stretch = (lengths[farthest] / dense(simd, &axis, &zeros)).sqrt();
            axis.iter_mut().for_each(|x| *x *= stretch);
            let mut next = vec![0.0; cols];
            for ((offset, &row), length) in offsets.chunks_exact(cols).zip(&rows).zip(&lengths) {
                let along = (length + lengths[farthest] - dense(simd, offset, &axis)) / 2.0;
                let pull = along * (points.weight(row) / error);
                next.iter_mut().zip(offset).for_each(|(next, x)| *next += pull * x);
            }
            (share, axis) = ((dense(simd, &next, &zeros) / lengths[farthest]).sqrt(), next);
        }
        if share > 0.0 { share.min(1.0) } else { 1.0 }
    })
}
