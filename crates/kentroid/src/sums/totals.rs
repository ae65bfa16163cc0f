//! Each cluster's exact weight and weighted sum, kept up to date by the rows that moved.
//!
//! Memory: one float a rung for each coordinate of each center.

use super::ladder;
use super::layout::{Layout, Term};
use crate::buffer::Buffer;
use crate::control::Context;
use crate::kernel::list::places;
use crate::kernel::{Level, dispatch, rows_ahead};
use crate::points::{Stored, Support, Survey, Values};
use crate::{Points, Result};
use fearless_simd::{f64x4, prelude::*, u32x16};
use std::ops::Range;

/// The label of a row that is in no cluster yet.
pub(crate) const UNLABELED: u32 = u32::MAX;
/// Up to this many floats, each thread sums into a table of its own that stays in its cache.
/// Above, threads share one table and divide the clusters.
const PRIVATE_TABLE: usize = 1 << 15;
/// Rows searched for moves at a time.
const STRETCH: usize = 2048;
/// Moves are collected until there are this many, so that their rows can be fetched ahead.
const MOVES: usize = 512;

/// The weight and weighted sum of every cluster. Totals of parts merge in any order to the same bits.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Totals {
    layout: Layout,
    /// For each cluster, `cols` sums for each rung, then the rungs of its weight.
    table: Buffer<f64>,
    /// For sparse rows, the columns that each cluster has ever had a value in.
    pub(crate) support: Option<Support>,
}

impl Totals {
    /// Empty clusters for the surveyed rows. With no columns, only weights are added up.
    pub(crate) fn new(survey: &Survey, k: usize, cols: usize) -> Self {
        let layout = Layout::new(survey, cols);
        Self { table: Buffer::zeroed(k * layout.stride()), layout, support: None }
    }

    pub(crate) fn k(&self) -> usize {
        self.table.len() / self.layout.stride()
    }

    /// Adds the totals of other rows from the same survey.
    pub fn merge(&mut self, other: &Self) {
        self.table.iter_mut().zip(&*other.table).for_each(|(sum, other)| *sum += other);
        if let Some(other) = &other.support {
            self.support.get_or_insert_with(|| other.clone()).merge(other);
        }
    }

    /// All clusters as one.
    pub(crate) fn pooled(&self) -> Self {
        let mut table = Buffer::zeroed(self.layout.stride());
        for cluster in self.table.chunks_exact(table.len()) {
            table.iter_mut().zip(cluster).for_each(|(sum, part)| *sum += part);
        }
        Self { layout: self.layout.clone(), table, support: None }
    }

    /// Gives cluster `order[i]` the number `i`.
    pub(crate) fn renumber(&mut self, order: &[u32]) {
        let mut table = Buffer::zeroed(self.table.len());
        for (sums, &cluster) in table.chunks_exact_mut(self.layout.stride()).zip(order) {
            sums.copy_from_slice(self.cluster(cluster as usize));
        }
        self.table = table;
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
        self.divide(level, cluster, &self.cluster(cluster)[..self.layout.weight_at()], self.layout.pitch(), mean);
    }

    /// The [`mean`](Self::mean) in some columns.
    pub(crate) fn mean_at(&self, level: Level, cluster: usize, columns: &[u32], mean: &mut [f64]) {
        let pitch = columns.len().next_multiple_of(4);
        let mut sums = Vec::with_capacity(self.layout.rungs() * pitch);
        for rung in self.cluster(cluster)[..self.layout.weight_at()].chunks_exact(self.layout.pitch()) {
            sums.extend(columns.iter().map(|&column| rung[column as usize]));
            sums.resize(sums.len().next_multiple_of(4), 0.0);
        }
        self.divide(level, cluster, &sums, pitch, mean);
    }

    fn divide(&self, level: Level, cluster: usize, sums: &[f64], pitch: usize, mean: &mut [f64]) {
        let (weight, weight_low) = self.precise_weight(cluster);
        dispatch!(level, simd => for (index, mean) in mean.chunks_mut(4).enumerate() {
            let (mut high, mut low) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, 0.0));
            for rung in 0..self.layout.rungs() {
                let four = f64x4::from_slice(simd, &sums[rung * pitch + 4 * index..][..4]);
                ladder::accumulate(&mut high, &mut low, four);
            }
            let rough = (high + low) / weight;
            let remainder = rough.mul_add_precise(-weight, high) + low - rough * weight_low;
            let four = (rough + remainder / weight).to_array();
            match mean.as_mut_array() {
                Some(mean) => *mean = four,
                None => mean.iter_mut().zip(four).for_each(|(mean, x)| *mean = x),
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
                let mut table = Buffer::zeroed(self.table.len());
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
        let (level, stride) = (self.ctx.level, self.layout.stride());
        let count = table.len() / stride;
        let sums = |label: u32| {
            Some((label as usize).wrapping_sub(first))
                .filter(|&place| place < count)
                .map(|place| place * stride..(place + 1) * stride)
        };
        let (mut moved, mut scratch) = (Vec::new(), Vec::new());
        for start in rows.clone().step_by(STRETCH) {
            self.ctx.check()?;
            dispatch!(level, simd => self.find(simd, start..rows.end.min(start + STRETCH), &mut moved));
            if moved.len() < MOVES && start + STRETCH < rows.end {
                continue;
            }
            if count < self.k || self.points.weights.is_some() {
                moved.retain(|&row| {
                    self.points.weight(row) > 0.0 && sums(self.counted[row]).or(sums(self.labels[row])).is_some()
                });
            }
            let usual = self.layout.has_copies() && self.layout.cols > 0;
            match self.points.values {
                Values::F32(values) if usual => {
                    dispatch!(level, simd => self.move_copies(simd, values, &moved, sums, table))
                }
                Values::F64(values) if usual => {
                    dispatch!(level, simd => self.move_copies(simd, values, &moved, sums, table))
                }
                _ => {
                    for &row in &moved {
                        for (label, sign) in [(self.counted[row], -1.0), (self.labels[row], 1.0)] {
                            if let Some(sums) = sums(label) {
                                self.layout.add_any(
                                    level,
                                    self.points.row(row),
                                    sign * self.points.weight(row),
                                    &mut table[sums],
                                    &mut scratch,
                                );
                            }
                        }
                    }
                }
            }
            moved.clear();
        }
        Ok(())
    }

    /// The usual case, in which one pass over a row takes it out of one cluster and adds it to another.
    #[inline(always)]
    fn move_copies<S: Simd, T: Stored>(
        &self,
        simd: S,
        values: &[T],
        moved: &[usize],
        sums: impl Fn(u32) -> Option<Range<usize>>,
        table: &mut [f64],
    ) {
        let (points, ahead) = (self.points, rows_ahead(self.points.row_cost()));
        if self.layout.is_narrow() && !points.is_sparse() {
            // Narrow rows stand in spatial order, so neighbors mostly make the same move.
            let way = |row: usize| (self.counted[row], self.labels[row]);
            for run in moved.chunk_by(|&a, &b| way(a) == way(b)) {
                let rows = run.iter().map(|&row| (&values[row * points.cols()..][..points.cols()], points.weight(row)));
                let (total, (from, to)) = (self.layout.narrow_sums(simd, rows), way(run[0]));
                for (label, sign) in [(from, -1.0), (to, 1.0)] {
                    if let Some(sums) = sums(label) {
                        self.layout.add_narrow(&total, sign, &mut table[sums]);
                    }
                }
            }
            return;
        }
        for (at, &row) in moved.iter().enumerate() {
            let (span, weight, later) =
                (points.span(row..row + 1), points.weight(row), *moved.get(at + ahead).unwrap_or(&row));
            let term = Term {
                values: &values[span.clone()],
                columns: points.pattern.map(|pattern| &pattern.columns[span]),
                ahead: &values[points.span(later..later + 1)],
            };
            match (sums(self.counted[row]), sums(self.labels[row])) {
                (Some(from), Some(to)) => {
                    if let Ok(both) = table.get_disjoint_mut([from, to]) {
                        self.layout.add_copies(simd, term, both, [-weight, weight]);
                    }
                }
                (from, to) => {
                    let copies = if to.is_some() { weight } else { -weight };
                    self.layout.add_copies(simd, term, [&mut table[from.or(to).unwrap_or_default()]], [copies]);
                }
            }
        }
    }

    /// Adds the rows whose label has changed to a list.
    #[inline(always)]
    fn find<S: Simd>(&self, simd: S, rows: Range<usize>, moved: &mut Vec<usize>) {
        let (old, new) = (self.counted[rows.clone()].as_chunks::<16>(), self.labels[rows.clone()].as_chunks::<16>());
        for (index, (old, new)) in old.0.iter().zip(new.0).enumerate() {
            let changed = u32x16::load_array_ref(simd, old).simd_ne(u32x16::load_array_ref(simd, new)).to_bitmask();
            places(changed).for_each(|lane| moved.push(rows.start + 16 * index + lane));
        }
        moved.extend((rows.end - old.1.len()..rows.end).filter(|&row| self.counted[row] != self.labels[row]));
    }
}
