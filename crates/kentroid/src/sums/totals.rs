//! Each cluster's exact weight and weighted sum, kept up to date by the rows that moved.
//!
//! Memory: one float a rung for each coordinate of each center.

use super::ladder::{self, Bits};
use crate::control::Context;
use crate::kernel::{Level, dispatch, prefetch, rows_ahead};
use crate::points::{Stored, Support, Survey, typed, wide};
use crate::{Points, Result};
use fearless_simd::{f64x8, prelude::*};
use std::ops::Range;

/// The label of a row that is in no cluster yet.
pub(crate) const UNLABELED: u32 = u32::MAX;
/// Whole weights up to this total count as copies, which leaves 11 bits to a rung.
const MAX_COPIES: u64 = 1 << 40;
/// Up to this many floats, each thread sums into a table of its own that stays in its cache.
/// Above, threads share one table and divide the clusters.
const PRIVATE_TABLE: usize = 1 << 15;
/// Rows searched for moves at a time.
const STRETCH: usize = 2048;

/// How values are cut into pieces. It follows from the survey alone.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Layout {
    cols: usize,
    values: Vec<f64>,
    /// Empty if weights count as copies: then they multiply the pieces, and add up by themselves.
    weights: Vec<f64>,
}

/// The weight and weighted sum of every cluster. Totals of parts merge in any order to the same bits.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Totals {
    layout: Layout,
    /// For each cluster, `cols` sums for each rung, then the rungs of its weight.
    table: Vec<f64>,
    /// For sparse rows, the columns that each cluster has ever had a value in.
    pub(crate) support: Option<Support>,
}

impl Totals {
    /// Empty clusters for the surveyed rows. With no columns, only weights are added up.
    pub(crate) fn new(survey: &Survey, k: usize, cols: usize) -> Self {
        let (values, weights) = (Bits::of(survey.values, survey.digits), Bits::of(survey.weights, 53));
        let layout = match survey.copies.filter(|&copies| copies <= MAX_COPIES) {
            Some(copies) => Layout { cols, values: values.ladder(copies), weights: Vec::new() },
            None => Layout {
                cols,
                values: values.times(weights).ladder(2 * survey.rows),
                weights: weights.ladder(survey.rows),
            },
        };
        Self { table: vec![0.0; k * layout.stride()], layout, support: None }
    }

    pub(crate) fn k(&self) -> usize {
        self.table.len() / self.layout.stride()
    }

    /// Adds the totals of other rows from the same survey.
    pub fn merge(&mut self, other: &Self) {
        self.table.iter_mut().zip(&other.table).for_each(|(sum, other)| *sum += other);
        if let Some(other) = &other.support {
            self.support.get_or_insert_with(|| other.clone()).merge(other);
        }
    }

    /// All clusters as one.
    pub(crate) fn pooled(&self) -> Self {
        let mut table = vec![0.0; self.layout.stride()];
        for cluster in self.table.chunks_exact(table.len()) {
            table.iter_mut().zip(cluster).for_each(|(sum, part)| *sum += part);
        }
        Self { layout: self.layout.clone(), table, support: None }
    }

    /// Gives cluster `order[i]` the number `i`.
    pub(crate) fn renumber(&mut self, order: &[u32]) {
        let clusters: Vec<_> = order.iter().map(|&cluster| self.cluster(cluster as usize)).collect();
        self.table = clusters.concat();
        self.support = self.support.as_ref().map(|support| support.select(order));
    }

    #[inline(always)]
    fn cluster(&self, cluster: usize) -> &[f64] {
        let stride = self.layout.stride();
        &self.table[cluster * stride..][..stride]
    }

    /// The weight as a float and its rounding error.
    #[inline(always)]
    fn precise_weight(&self, cluster: usize) -> (f64, f64) {
        let (mut high, mut low) = (0.0, 0.0);
        for &rung in &self.cluster(cluster)[self.layout.weight_at()..] {
            ladder::accumulate(&mut high, &mut low, rung);
        }
        (high, low)
    }

    pub(crate) fn weight(&self, cluster: usize) -> f64 {
        let (high, low) = self.precise_weight(cluster);
        high + low
    }

    pub(crate) fn weights(&self) -> Vec<f64> {
        (0..self.k()).map(|cluster| self.weight(cluster)).collect()
    }

    /// Writes the mean of a cluster, which is NaN if it is empty. The division carries its remainder, so
    /// that the mean of equal rows is that row.
    pub(crate) fn mean(&self, level: Level, cluster: usize, mean: &mut [f64]) {
        self.divide(level, cluster, &self.cluster(cluster)[..self.layout.weight_at()], mean);
    }

    /// The [`mean`](Self::mean) in some columns.
    pub(crate) fn mean_at(&self, level: Level, cluster: usize, columns: &[u32], mean: &mut [f64]) {
        let mut sums = Vec::with_capacity(self.layout.values.len() * columns.len());
        for rung in self.cluster(cluster)[..self.layout.weight_at()].chunks_exact(self.layout.cols) {
            sums.extend(columns.iter().map(|&column| rung[column as usize]));
        }
        self.divide(level, cluster, &sums, mean);
    }

    fn divide(&self, level: Level, cluster: usize, sums: &[f64], mean: &mut [f64]) {
        let (cols, (weight, weight_low)) = (mean.len(), self.precise_weight(cluster));
        dispatch!(level, _ => {
            for (index, mean) in mean.chunks_mut(32).enumerate() {
                let mut low = [0.0; 32];
                mean.fill(0.0);
                for rung in sums.chunks_exact(cols) {
                    for ((high, low), &sum) in mean.iter_mut().zip(&mut low).zip(&rung[32 * index..]) {
                        ladder::accumulate(high, low, sum);
                    }
                }
                for (high, low) in mean.iter_mut().zip(low) {
                    let rough = (*high + low) / weight;
                    let remainder = rough.mul_add(-weight, *high) + low - rough * weight_low;
                    *high = rough + remainder / weight;
                }
            }
        })
    }

    /// Moves each row from the cluster that it was `counted` in to that of its label.
    pub(crate) fn update(&mut self, points: Points, counted: &[u32], labels: &[u32], ctx: Context) -> Result<()> {
        let (layout, k) = (&self.layout, self.k());
        if points.is_sparse() && layout.cols > 0 {
            let support = self.support.get_or_insert_with(|| Support::new(k, points.cols()));
            for row in (0..points.rows()).filter(|&row| counted[row] != labels[row] && points.weight(row) > 0.0) {
                support.mark(labels[row] as usize, points.row(row).columns.unwrap_or_default());
            }
        }
        let fresh = counted.first() == Some(&UNLABELED);
        let ctx = ctx.for_work(points.values.len() / if fresh { 1 } else { 8 });
        let job = Moves { layout, k, points, counted, labels, ctx };
        if ctx.threads == 1 {
            job.apply(0..points.rows(), 0, &mut self.table)
        } else if self.table.len() <= PRIVATE_TABLE {
            let tables = ctx.map(points.ranges(points.rows().div_ceil(2 * ctx.threads)), |rows| {
                let mut table = vec![0.0; self.table.len()];
                job.apply(rows, 0, &mut table).map(|()| Self { layout: layout.clone(), table, support: None })
            })?;
            tables.iter().for_each(|table| self.merge(table));
            Ok(())
        } else {
            let clusters = k.div_ceil(ctx.threads);
            let shares = self.table.chunks_mut(clusters * layout.stride()).enumerate();
            ctx.map(shares, |(share, table)| job.apply(0..points.rows(), share * clusters, table)).map(drop)
        }
    }
}

struct Moves<'a> {
    layout: &'a Layout,
    k: usize,
    points: Points<'a>,
    counted: &'a [u32],
    labels: &'a [u32],
    ctx: Context<'a>,
}

impl Moves<'_> {
    /// Applies the moves among `rows` to the clusters in `table`, of which `first` is the first.
    fn apply(&self, rows: Range<usize>, first: usize, table: &mut [f64]) -> Result<()> {
        let (points, stride) = (self.points, self.layout.stride());
        let count = table.len() / stride;
        let place = |label: u32| Some((label as usize).wrapping_sub(first)).filter(|&place| place < count);
        let (mut moved, ahead) = (Vec::new(), rows_ahead(points.row_cost()));
        for start in rows.clone().step_by(STRETCH) {
            self.ctx.check()?;
            dispatch!(self.ctx.level, simd => {
                self.find(simd, start..rows.end.min(start + STRETCH), &mut moved);
                if count < self.k {
                    moved.retain(|&row| place(self.counted[row]).or(place(self.labels[row])).is_some());
                }
                typed!(points.values, values => for (at, &row) in moved.iter().enumerate() {
                    if let Some(&ahead) = moved.get(at + ahead) && self.layout.cols > 0 {
                        prefetch(&values[points.span(ahead..ahead + 1)]);
                    }
                    let (span, weight) = (points.span(row..row + 1), points.weight(row));
                    let columns = points.pattern.map(|pattern| &pattern.columns[span.clone()]);
                    for (label, sign) in [(self.counted[row], -1.0), (self.labels[row], 1.0)] {
                        if let Some(place) = place(label) && weight > 0.0 {
                            let sums = &mut table[place * stride..][..stride];
                            self.layout.add(simd, &values[span.clone()], columns, weight, sign, sums);
                        }
                    }
                })
            });
        }
        Ok(())
    }

    /// Lists the rows whose label has changed.
    #[inline(always)]
    fn find<S: Simd>(&self, simd: S, rows: Range<usize>, moved: &mut Vec<usize>) {
        use fearless_simd::u32x16;
        moved.clear();
        let (old, new) = (self.counted[rows.clone()].as_chunks::<16>(), self.labels[rows.clone()].as_chunks::<16>());
        for (index, (old, new)) in old.0.iter().zip(new.0).enumerate() {
            let mut bits = u32x16::load_array_ref(simd, old).simd_ne(u32x16::load_array_ref(simd, new)).to_bitmask();
            while bits != 0 {
                moved.push(rows.start + 16 * index + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
        moved.extend((rows.end - old.1.len()..rows.end).filter(|&row| self.counted[row] != self.labels[row]));
    }
}

impl Layout {
    #[inline(always)]
    fn weight_at(&self) -> usize {
        self.values.len() * self.cols
    }

    #[inline(always)]
    fn stride(&self) -> usize {
        self.weight_at() + self.weights.len().max(1)
    }

    /// Adds a row to one cluster's sums, or with a `sign` of -1 takes it out.
    #[inline(always)]
    fn add<S: Simd, T: Stored>(
        &self,
        simd: S,
        row: &[T],
        columns: Option<&[u32]>,
        weight: f64,
        sign: f64,
        sums: &mut [f64],
    ) {
        let (sums, total) = sums.split_at_mut(self.weight_at());
        let as_copies = self.weights.is_empty();
        match as_copies {
            true => total[0] += sign * weight,
            false => ladder::add(&self.weights, weight, sign, total, 1),
        }
        if self.cols == 0 {
            return;
        }
        let chunks = if columns.is_some() { &[] } else { row.as_chunks::<8>().0 };
        let (top, lower) = sums.split_at_mut(self.cols);
        for (index, (chunk, top)) in chunks.iter().zip(top.as_chunks_mut().0).enumerate() {
            let x = f64x8::load_array(simd, T::widen(chunk));
            if as_copies {
                self.add_vector(x, sign * weight, top, lower, index);
            } else {
                // A product and its rounding error are together exact.
                let product = x * weight;
                self.add_vector(product, sign, top, lower, index);
                self.add_vector(x.mul_add_precise(weight, -product), sign, top, lower, index);
            }
        }
        for (at, &x) in row.iter().enumerate().skip(8 * chunks.len()) {
            let (x, sums) = (wide(x), &mut sums[columns.map_or(at, |columns| columns[at] as usize)..]);
            if as_copies {
                ladder::add(&self.values, x, sign * weight, sums, self.cols);
            } else {
                ladder::add(&self.values, x * weight, sign, sums, self.cols);
                ladder::add(&self.values, x.mul_add(weight, -(x * weight)), sign, sums, self.cols);
            }
        }
    }

    /// [`ladder::add`] for vector number `index` of a row. It stops when nothing is left, which
    /// for most values is a rung early.
    #[inline(always)]
    fn add_vector<S: Simd>(&self, values: f64x8<S>, copies: f64, top: &mut [f64; 8], lower: &mut [f64], index: usize) {
        let (mut rest, mut at) = (add_pieces(values, self.values[0], copies, top), 8 * index);
        for &rounder in &self.values[1..] {
            if rest.simd_eq(0.0).all_true() {
                break;
            }
            rest = add_pieces(rest, rounder, copies, &mut lower[at..at + 8]);
            at += self.cols;
        }
    }
}

/// Adds one rung's pieces to its sums, and returns what is left of the values.
#[inline(always)]
fn add_pieces<S: Simd>(values: f64x8<S>, rounder: f64, copies: f64, sums: &mut [f64]) -> f64x8<S> {
    let pieces = (values + rounder) - rounder;
    pieces.mul_add(copies, f64x8::from_slice(values.token(), sums)).store_slice(sums);
    values - pieces
}
