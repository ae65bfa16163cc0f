//! The [`exact`](super::exact) distance with rows across the lanes, for rows of few columns.

use crate::points::{Stored, typed, wide};
use crate::{Centers, Points};
use fearless_simd::{f64x8, prelude::*};
use std::ops::Range;

/// Rows with fewer columns than this have no partial sums.
pub(crate) const NARROW: usize = 8;
/// With more columns than this, one distance fills the lanes well enough by itself.
const MAX_COLS: usize = 32;
/// Rows in a tile.
pub(crate) const TILE: usize = 64;

/// A few dense rows, column by column.
pub(crate) struct Tile {
    columns: Vec<[f64; TILE]>,
    cols: usize,
    len: usize,
}

impl Tile {
    pub fn suits(points: Points) -> bool {
        !points.is_sparse() && points.cols() <= MAX_COLS
    }

    pub fn new(cols: usize) -> Self {
        Self { columns: vec![[0.0; TILE]; cols], cols, len: 0 }
    }

    /// Takes up to [`TILE`] rows. The last one is repeated to fill its vector.
    #[inline(never)]
    pub fn load(&mut self, points: Points, rows: Range<usize>) {
        self.len = rows.len();
        typed!(points.values.slice(points.span(rows)), values => match self.cols {
            1 => self.transpose::<_, 1>(values, 1, 0),
            2 => self.transpose::<_, 2>(values, 2, 0),
            3 => self.transpose::<_, 3>(values, 3, 0),
            // The last four columns may overlap those before.
            cols => (0..cols).step_by(4).for_each(|first| self.transpose::<_, 4>(values, cols, first.min(cols - 4))),
        });
        for column in &mut self.columns[..self.cols] {
            let last = column[self.len - 1];
            column[self.len..self.len.next_multiple_of(8)].fill(last);
        }
    }

    /// Takes `N` columns from `first` on, two rows at a time.
    #[inline(always)]
    fn transpose<T: Stored, const N: usize>(&mut self, values: &[T], cols: usize, first: usize) {
        let (columns, pairs) = (&mut self.columns[first..first + N], values.chunks_exact(2 * cols));
        if let Some(last) = pairs.remainder().get(first..first + N) {
            columns.iter_mut().zip(last).for_each(|(column, &x)| column[self.len - 1] = wide(x));
        }
        for (i, pair) in (0..TILE / 2).zip(pairs) {
            let (upper, lower) = (&pair[first..first + N], &pair[cols + first..][..N]);
            let both: [[f64; 2]; N] = std::array::from_fn(|j| [wide(upper[j]), wide(lower[j])]);
            columns.iter_mut().zip(both).for_each(|(column, both)| column.as_chunks_mut().0[i] = both);
        }
    }

    /// Squared distances from rows `8 * vector..8 * vector + 8` to a center.
    #[inline(always)]
    pub fn distances<S: Simd>(&self, simd: S, vector: usize, center: &[f64]) -> f64x8<S> {
        let (chunks, tail) = center.as_chunks::<8>();
        let (wide, narrow) = self.columns[..center.len()].as_chunks::<8>();
        let mut sum = f64x8::splat(simd, -0.0);
        if !chunks.is_empty() {
            let mut pairs = [sum; 4];
            for (lane, pair) in pairs.iter_mut().enumerate() {
                let (mut low, mut high) = (sum, sum);
                for (columns, center) in wide.iter().zip(chunks) {
                    low += square(simd, &columns[lane], vector, center[lane]);
                    high += square(simd, &columns[lane + 4], vector, center[lane + 4]);
                }
                *pair = low + high;
            }
            sum = (pairs[0] + pairs[2]) + (pairs[1] + pairs[3]);
        }
        for (column, &c) in narrow.iter().zip(tail) {
            sum += square(simd, column, vector, c);
        }
        sum
    }

    /// Squared distances from all the rows to a center.
    #[inline(always)]
    pub fn all_distances<S: Simd>(&self, simd: S, center: &[f64], out: &mut [[f64; 8]; TILE / 8]) {
        for (vector, out) in out.iter_mut().enumerate().take(self.len.div_ceil(8)) {
            self.distances(simd, vector, center).store_array(out);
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

#[inline(always)]
fn square<S: Simd>(simd: S, column: &[f64; TILE], vector: usize, coordinate: f64) -> f64x8<S> {
    let difference = f64x8::load_array_ref(simd, &column.as_chunks().0[vector]) - coordinate;
    difference * difference
}
