//! The squared distance that defines "nearest".
//!
//! Differences are taken and squared in float64, with no fused multiply-add. Column `j` adds into
//! partial sum `j % 8`, the eight are added pairwise, and the last `cols % 8` columns follow one by
//! one. The order is the same on every instruction set, so the bits are too.

use super::{Level, dispatch};
use crate::points::{Row, Stored, Support, typed, wide};
use crate::{Centers, Points};
use fearless_simd::{f64x8, prelude::*};
use std::ops::Range;

/// The squared distance between a dense row and a center.
#[inline(always)]
pub(crate) fn dense<S: Simd, T: Stored>(simd: S, row: &[T], center: &[f64]) -> f64 {
    let ((row, row_tail), (center, center_tail)) = (row.as_chunks::<8>(), center.as_chunks::<8>());
    let mut sum = 0.0;
    if !row.is_empty() {
        let mut sums = f64x8::splat(simd, 0.0);
        for (x, c) in row.iter().zip(center) {
            let difference = f64x8::load_array(simd, T::widen(x)) - f64x8::load_array_ref(simd, c);
            sums += difference * difference;
        }
        let s = sums.to_array();
        sum = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
    }
    for (&x, c) in row_tail.iter().zip(center_tail) {
        let difference = wide(x) - c;
        sum += difference * difference;
    }
    sum
}

/// A sparse distance below this share of the center's squared length has lost too many digits to a subtraction.
pub(crate) const CANCELLED: f64 = 1e-6;

/// The squared distance between a sparse row and a center: the squared differences at the row's
/// columns, plus what the center's squared length has elsewhere. A center on the row is at 0.
#[inline(always)]
fn sparse<T: Stored>(columns: &[u32], values: &[T], centers: &Centers, index: usize) -> f64 {
    let (center, norm) = (centers.row(index), centers.norms()[index]);
    let (mut apart, mut covered) = (0.0, 0.0);
    for (&column, &x) in columns.iter().zip(values) {
        let c = center[column as usize];
        apart += (wide(x) - c) * (wide(x) - c);
        covered += c * c;
    }
    match apart + (norm - covered).max(0.0) {
        distance if distance < CANCELLED * norm => apart + elsewhere(columns, centers, index),
        distance => distance,
    }
}

/// The sum of a center's squares outside some columns, at the cost of its non-zeros.
#[cold]
fn elsewhere(columns: &[u32], centers: &Centers, index: usize) -> f64 {
    let (center, support, mut own) = (centers.row(index), centers.support().vector(index), Vec::new());
    Support::list(support, support, &mut own);
    let outside = own.iter().filter(|column| columns.binary_search(column).is_err());
    outside.fold(0.0, |sum, &column| sum + center[column as usize] * center[column as usize])
}

/// The squared distance between any row and one of the centers.
#[inline(always)]
pub(crate) fn distance<S: Simd>(simd: S, row: Row, centers: &Centers, index: usize) -> f64 {
    let center = centers.row(index);
    typed!(row.values, values => match row.columns {
        None => dense(simd, values, center),
        Some(columns) => sparse(columns, values, centers, index),
    })
}

/// [`distance`], for callers outside a kernel.
pub(crate) fn to_center(level: Level, row: Row, centers: &Centers, index: usize) -> f64 {
    dispatch!(level, simd => distance(simd, row, centers, index))
}

/// The squared distance between two centers.
pub(crate) fn between(level: Level, a: &[f64], b: &[f64]) -> f64 {
    dispatch!(level, simd => dense(simd, a, b))
}

/// Each row's squared distance to the center that its label names.
pub(crate) fn to_labels(
    level: Level,
    points: Points,
    rows: Range<usize>,
    centers: &Centers,
    labels: &[u32],
    out: &mut [f64],
) {
    dispatch!(level, simd => {
        if points.is_sparse() {
            for ((row, &label), out) in rows.zip(labels).zip(out) {
                *out = to_center(level, points.row(row), centers, label as usize);
            }
        } else {
            typed!(points.values.slice(points.span(rows)), values => {
                for ((row, &label), out) in values.chunks_exact(points.cols()).zip(labels).zip(out) {
                    *out = dense(simd, row, centers.row(label as usize));
                }
            })
        }
    })
}

/// The nearest of some centers, given in rising order, and its squared distance.
pub(crate) fn nearest(level: Level, row: Row, centers: &Centers, among: &[u32]) -> (u32, f64) {
    dispatch!(level, simd => {
        let mut best = (0, f64::INFINITY);
        for &index in among {
            let distance = distance(simd, row, centers, index as usize);
            if distance < best.1 {
                best = (index, distance);
            }
        }
        best
    })
}
