//! The squared distance that defines "nearest".
//!
//! Differences are taken and squared in float64, with no fused multiply-add. Column `j` adds into
//! partial sum `j % 8`, the eight are added pairwise, and the last `cols % 8` columns follow one by
//! one. The order is the same on every instruction set, so the bits are too.

use super::{Level, dispatch};
use crate::points::{Row, Stored, typed, wide};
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

/// The squared distance between a sparse row and a center of squared length `norm`: the squared
/// differences at the row's columns, plus what the center has elsewhere. A center on the row is at 0.
#[inline(always)]
pub(crate) fn sparse<T: Stored>(columns: &[u32], values: &[T], center: &[f64], norm: f64) -> f64 {
    let (mut apart, mut covered) = (0.0, 0.0);
    for (&column, &x) in columns.iter().zip(values) {
        let c = center[column as usize];
        apart += (wide(x) - c) * (wide(x) - c);
        covered += c * c;
    }
    apart + (norm - covered).max(0.0)
}

/// The squared distance between any row and one of the centers.
#[inline(always)]
pub(crate) fn distance<S: Simd>(simd: S, row: Row, centers: &Centers, index: usize) -> f64 {
    let center = centers.row(index);
    typed!(row.values, values => match row.columns {
        None => dense(simd, values, center),
        Some(columns) => sparse(columns, values, center, centers.norms()[index]),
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

/// Rows with fewer columns than this have no partial sums, and go across the lanes instead.
pub(crate) const NARROW: usize = 8;
/// Rows in a tile.
pub(crate) const TILE: usize = 64;

/// A few narrow dense rows, column by column.
pub(crate) struct Tile {
    columns: [[f64; TILE]; NARROW - 1],
    cols: usize,
    len: usize,
}

impl Tile {
    pub fn suits(points: Points) -> bool {
        !points.is_sparse() && points.cols() < NARROW
    }

    pub fn new() -> Self {
        Self { columns: [[0.0; TILE]; NARROW - 1], cols: 0, len: 0 }
    }

    /// Takes up to [`TILE`] rows. The last one is repeated to fill its vector.
    #[inline(always)]
    pub fn load(&mut self, points: Points, rows: Range<usize>) {
        (self.cols, self.len) = (points.cols(), rows.len());
        typed!(points.values.slice(points.span(rows)), values => match self.cols {
            1 => self.transpose(values, 1),
            2 => self.transpose(values, 2),
            3 => self.transpose(values, 3),
            cols => self.transpose(values, cols),
        });
        for column in &mut self.columns[..self.cols] {
            let last = column[self.len - 1];
            column[self.len..self.len.next_multiple_of(8)].fill(last);
        }
    }

    #[inline(always)]
    fn transpose<T: Stored>(&mut self, values: &[T], cols: usize) {
        for (i, row) in values.chunks_exact(cols).take(TILE).enumerate() {
            for (column, &x) in self.columns.iter_mut().zip(row) {
                column[i] = wide(x);
            }
        }
    }

    /// Squared distances from rows `8 * vector..8 * vector + 8` to a center.
    #[inline(always)]
    pub fn distances<S: Simd>(&self, simd: S, vector: usize, center: &[f64]) -> f64x8<S> {
        let mut sum = f64x8::splat(simd, -0.0);
        for (column, &c) in self.columns.iter().zip(center) {
            let difference = f64x8::load_array_ref(simd, &column.as_chunks().0[vector]) - c;
            sum += difference * difference;
        }
        sum
    }

    /// Sets a bit for each center that is nearer than `reach` (squared) to the rows' box, and clears
    /// the others. Rounding never reverses an order, so no row is nearer to a center than the box is.
    #[inline(always)]
    pub fn within_reach<S: Simd>(&self, simd: S, centers: &Centers, reach: f64, bits: &mut [u64]) {
        let mut sides = [(0.0, 0.0); NARROW - 1];
        for (side, column) in sides.iter_mut().zip(&self.columns[..self.cols]) {
            let (mut low, mut high) = (f64x8::splat(simd, f64::MAX), f64x8::splat(simd, f64::MIN));
            for values in &column.as_chunks().0[..self.len.div_ceil(8)] {
                (low, high) =
                    (low.min(f64x8::load_array_ref(simd, values)), high.max(f64x8::load_array_ref(simd, values)));
            }
            *side = (low.reduce_min(), high.reduce_max());
        }
        bits.fill(0);
        for (index, center) in centers.iter().enumerate() {
            let mut distance = 0.0;
            for (&c, &(low, high)) in center.iter().zip(&sides) {
                let gap = if c < low { low } else { c };
                let gap = if gap > high { high } else { gap } - c;
                distance += gap * gap;
            }
            bits[index / 64] |= u64::from(distance < reach) << (index % 64);
        }
    }

    /// Labels the rows with the nearest of some centers, given in rising order. False if a
    /// row is at no finite distance.
    #[inline(always)]
    pub fn label<S: Simd>(&self, simd: S, centers: &Centers, among: &[u32], labels: &mut [u32]) -> bool {
        match self.cols {
            1 => self.label_in(simd, 1, centers, among, labels),
            2 => self.label_in(simd, 2, centers, among, labels),
            3 => self.label_in(simd, 3, centers, among, labels),
            4 => self.label_in(simd, 4, centers, among, labels),
            cols => self.label_in(simd, cols, centers, among, labels),
        }
    }

    /// With `cols` a constant, the rows stay in registers.
    #[inline(always)]
    fn label_in<S: Simd>(&self, simd: S, cols: usize, centers: &Centers, among: &[u32], labels: &mut [u32]) -> bool {
        let mut worst = f64x8::splat(simd, 0.0);
        let mut found = [[0; 8]; TILE / 8];
        for (vector, found) in found.iter_mut().enumerate().take(self.len.div_ceil(8)) {
            let (mut best, mut label) = (f64x8::splat(simd, f64::INFINITY), f64x8::splat(simd, 0.0));
            for &index in among {
                let distance = self.distances(simd, vector, &centers.as_slice()[index as usize * cols..][..cols]);
                let nearer = distance.simd_lt(best);
                label = nearer.select(f64x8::splat(simd, f64::from_bits(index.into())), label);
                best = nearer.select(distance, best);
            }
            worst = worst.max(best);
            for (found, label) in found.iter_mut().zip(label.to_array()) {
                *found = label.to_bits() as u32;
            }
        }
        labels.copy_from_slice(&found.as_flattened()[..self.len]);
        worst.reduce_max() < f64::INFINITY
    }
}
