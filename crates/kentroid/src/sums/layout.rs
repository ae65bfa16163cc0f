//! How one cluster's exact sums are laid out, and how a row is added to them.
//!
//! A cluster has `cols` sums, padded to whole fours, for each rung of the [`ladder`](super::ladder), then the
//! rungs of its weight.

use super::ladder::{Bits, cut};
use crate::kernel::{Level, dispatch, prefetch_at};
use crate::points::{Row, Stored, Survey, typed, wide};
use fearless_simd::{f64x4, f64x8, prelude::*};

/// Whole weights up to this total count as copies, which leaves 11 bits to a rung.
const MAX_COPIES: u64 = 1 << 40;

/// Ordinary data has no more rungs than this.
const NARROW_RUNGS: usize = 3;

/// What some rows of up to four columns add to a cluster.
pub(super) struct NarrowSums<S: Simd> {
    rungs: [f64x4<S>; NARROW_RUNGS],
    weight: f64,
}

/// How values are cut into pieces. It follows from the survey alone.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct Layout {
    pub cols: usize,
    values: Vec<f64>,
    /// Empty if weights count as copies: then they multiply the pieces, and add up by themselves.
    weights: Vec<f64>,
}

/// A row to add, or one part of its product with a weight.
#[derive(Clone, Copy)]
pub(super) struct Term<'a, T> {
    pub values: &'a [T],
    pub columns: Option<&'a [u32]>,
    /// A later row, to fetch meanwhile.
    pub ahead: &'a [T],
}

impl Layout {
    pub fn new(survey: &Survey, cols: usize) -> Self {
        let (values, weights) = (Bits::of(survey.values, survey.digits), Bits::of(survey.weights, 53));
        match survey.copies.filter(|&copies| copies <= MAX_COPIES) {
            Some(copies) => Self { cols, values: values.ladder(copies), weights: Vec::new() },
            None => Self {
                cols,
                values: values.times(weights).ladder(2 * survey.rows),
                weights: weights.ladder(survey.rows),
            },
        }
    }

    #[inline(always)]
    pub fn rungs(&self) -> usize {
        self.values.len()
    }

    /// The floats that one rung takes.
    #[inline(always)]
    pub fn pitch(&self) -> usize {
        self.cols.next_multiple_of(4)
    }

    #[inline(always)]
    pub fn weight_at(&self) -> usize {
        self.rungs() * self.pitch()
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.weight_at() + self.weights.len().max(1).next_multiple_of(4)
    }

    /// Whether weights multiply the pieces, so that [`add_copies`](Self::add_copies) applies.
    pub fn has_copies(&self) -> bool {
        self.weights.is_empty()
    }

    /// Adds so many copies of a row to each cluster. A negative number takes them out.
    #[inline(always)]
    pub fn add_copies<S: Simd, T: Stored, const N: usize>(
        &self,
        simd: S,
        term: Term<T>,
        mut clusters: [&mut [f64]; N],
        copies: [f64; N],
    ) {
        for i in 0..N {
            clusters[i][self.weight_at()] += copies[i];
        }
        self.add_values(simd, term, &mut clusters, copies);
    }

    /// Whether [`narrow_sums`](Self::narrow_sums) applies to dense rows.
    pub fn is_narrow(&self) -> bool {
        self.cols <= 4 && self.rungs() <= NARROW_RUNGS
    }

    /// The sums of rows that each count so many times, made in registers.
    #[inline(always)]
    pub fn narrow_sums<'a, S: Simd, T: Stored>(
        &self,
        simd: S,
        rows: impl Iterator<Item = (&'a [T], f64)>,
    ) -> NarrowSums<S> {
        let (mut rungs, mut weight) = ([f64x4::splat(simd, 0.0); NARROW_RUNGS], 0.0);
        for (row, copies) in rows {
            let mut rest = padded(simd, row);
            for (rung, sums) in rungs.iter_mut().enumerate() {
                // Past the last rung nothing is left, whatever rounds it.
                *sums = cut(&mut rest, self.values.get(rung).copied().unwrap_or(0.0)).mul_add(copies, *sums);
            }
            weight += copies;
        }
        NarrowSums { rungs, weight }
    }

    /// Adds such sums to a cluster, or with a sign of -1 takes them out.
    #[inline(always)]
    pub fn add_narrow<S: Simd>(&self, sums: &NarrowSums<S>, sign: f64, cluster: &mut [f64]) {
        let (values, weight) = cluster.split_at_mut(self.weight_at());
        for (total, rung) in values.as_chunks_mut().0.iter_mut().zip(sums.rungs) {
            rung.mul_add(sign, f64x4::load_array_ref(rung.token(), total)).store_array(total);
        }
        weight[0] += sign * sums.weight;
    }

    /// Adds any row of any weight to a cluster, or takes it out if the weight is negative.
    pub fn add_any(&self, level: Level, row: Row, weight: f64, cluster: &mut [f64], scratch: &mut Vec<f64>) {
        let (mut rest, total) = (weight.abs(), &mut cluster[self.weight_at()..]);
        match self.has_copies() {
            true => total[0] += weight,
            false => self
                .weights
                .iter()
                .zip(total)
                .for_each(|(&rounder, sum)| *sum += weight.signum() * cut(&mut rest, rounder)),
        }
        if self.cols == 0 {
            return;
        }
        scratch.clear();
        typed!(row.values, values => scratch.extend(values.iter().map(|&x| wide(x))));
        let (count, mut copies) = (scratch.len(), weight);
        dispatch!(level, simd => {
            if !self.has_copies() {
                // A product and its rounding error are together exact.
                scratch.resize(2 * count, 0.0);
                let (values, errors) = scratch.split_at_mut(count);
                for (x, error) in values.iter_mut().zip(errors) {
                    (*x, *error) = (*x * weight.abs(), x.mul_add(weight.abs(), -(*x * weight.abs())));
                }
                copies = weight.signum();
            }
            for values in scratch.chunks(count.max(1)) {
                self.add_values(simd, Term { values, columns: row.columns, ahead: values }, &mut [&mut *cluster], [copies]);
            }
        })
    }

    #[inline(always)]
    fn add_values<S: Simd, T: Stored, const N: usize>(
        &self,
        simd: S,
        term: Term<T>,
        clusters: &mut [&mut [f64]; N],
        copies: [f64; N],
    ) {
        let (rounders, pitch) = (&self.values[..], self.pitch());
        if let Some(columns) = term.columns {
            prefetch_at(term.ahead, 0);
            for (&column, &x) in columns.iter().zip(term.values) {
                let mut rest = wide(x);
                for (&rounder, at) in rounders.iter().zip((column as usize..).step_by(pitch)) {
                    let piece = cut(&mut rest, rounder);
                    (0..N).for_each(|i| clusters[i][at] += piece * copies[i]);
                }
            }
            return;
        }
        let (chunks, tail) = term.values.as_chunks::<8>();
        for (index, chunk) in chunks.iter().enumerate() {
            prefetch_at(term.ahead, index * size_of_val(chunk));
            add_pieces(f64x8::load_array(simd, T::widen(chunk)), rounders, pitch, 8 * index, clusters, copies);
        }
        prefetch_at(term.ahead, size_of_val(term.ahead).saturating_sub(1));
        for (index, four) in tail.chunks(4).enumerate() {
            add_pieces(padded(simd, four), rounders, pitch, 8 * chunks.len() + 4 * index, clusters, copies);
        }
    }
}

/// Up to four values, and zeros after them.
#[inline(always)]
fn padded<S: Simd, T: Stored>(simd: S, values: &[T]) -> f64x4<S> {
    f64x4::load_array(simd, std::array::from_fn(|j| values.get(j).map_or(0.0, |&x| wide(x))))
}

/// Adds the pieces of neighboring columns, the first of which is `at`.
#[inline(always)]
fn add_pieces<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
    mut rest: V,
    rounders: &[f64],
    pitch: usize,
    mut at: usize,
    clusters: &mut [&mut [f64]; N],
    copies: [f64; N],
) {
    let simd = rest.token();
    for &rounder in rounders {
        let pieces = cut(&mut rest, rounder);
        for i in 0..N {
            let sums = &mut clusters[i][at..][..V::LEN];
            pieces.mul_add(copies[i], V::from_slice(simd, sums)).store_slice(sums);
        }
        // Most values end a rung early.
        if rest.simd_eq(0.0).all_true() {
            break;
        }
        at += pitch;
    }
}
