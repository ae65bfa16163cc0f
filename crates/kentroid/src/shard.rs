//! The seam between Lloyd's loop and the rows: centers go in, and totals come out that do not
//! depend on the order of the rows or on how they are divided.

use crate::assign::{Assign, Strategy};
use crate::control::Context;
use crate::dataset::Dataset;
use crate::kernel::exact;
use crate::sums::{ExactSum, Totals, UNLABELED};
use crate::{Centers, Points, Result};
use std::cmp::Ordering;
use std::ops::Range;

/// Labels that one task copies.
const COPY: usize = 1 << 16;

/// Some rows, and whatever is remembered about them.
pub(crate) trait Shard {
    /// Labels each row with its nearest center.
    fn step(&mut self, centers: &Centers) -> Result<()>;

    /// The clusters of the last step.
    fn totals(&self) -> &Totals;

    /// The inertia of the last step, which used these centers.
    fn inertia(&mut self, centers: &Centers) -> Result<ExactSum>;

    /// The rows farthest from their centers in the last step, which used these centers.
    fn farthest(&mut self, centers: &Centers, count: usize) -> Result<Farthest>;

    /// The weighted sum of squared distances to a single center.
    fn scatter(&mut self, about: &Centers) -> Result<ExactSum>;

    /// Learns that center `order[i]` is now called `i`. False if a step must follow, to settle ties anew.
    fn renumber(&mut self, _order: &[u32]) -> bool {
        false
    }
}

/// The permutation that undoes `order`.
pub(crate) fn inverse(order: &[u32]) -> Vec<u32> {
    let mut inverse = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&old, new)| inverse[old as usize] = new);
    inverse
}

/// Orders two points by their first differing coordinate.
pub(crate) fn by_coordinates(a: &[f64], b: &[f64]) -> Ordering {
    a.partial_cmp(b).unwrap_or(Ordering::Equal)
}

/// Up to `count` distinct rows of positive weight and distance: the farthest first, ties by coordinates.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Farthest {
    count: usize,
    pub(crate) rows: Vec<(f64, Vec<f64>)>,
}

impl Farthest {
    pub(crate) fn new(count: usize) -> Self {
        Self { count, rows: Vec::new() }
    }

    fn admits(&self, distance: f64) -> bool {
        distance > 0.0 && (self.rows.len() < self.count || self.rows.last().is_some_and(|last| distance >= last.0))
    }

    fn insert(&mut self, distance: f64, row: Vec<f64>) {
        let place = self
            .rows
            .binary_search_by(|other| distance.total_cmp(&other.0).then_with(|| by_coordinates(&other.1, &row)));
        if let Err(place) = place {
            self.rows.insert(place, (distance, row));
            self.rows.truncate(self.count);
        }
    }

    /// Adds labeled rows.
    pub fn add(&mut self, points: Points, centers: &Centers, labels: &[u32], ctx: Context) -> Result<()> {
        for (row, distance) in distances(points, centers, labels, ctx)?.into_iter().enumerate() {
            if self.admits(distance) && points.weight(row) > 0.0 {
                self.insert(distance, points.dense_row(row));
            }
        }
        Ok(())
    }

    /// Adds the farthest of other rows.
    pub fn merge(&mut self, other: Self) {
        other.rows.into_iter().for_each(|(distance, row)| self.insert(distance, row));
    }
}

/// Each row's squared distance to its label's center.
pub(crate) fn distances(points: Points, centers: &Centers, labels: &[u32], ctx: Context) -> Result<Vec<f64>> {
    let (size, mut all) = (points.task_rows(), vec![0.0; points.rows()]);
    ctx.for_work(points.values.len()).map(points.ranges(size).zip(all.chunks_mut(size)), |(rows, out)| {
        exact::to_labels(ctx.level, points, rows.clone(), centers, &labels[rows], out);
        Ok(())
    })?;
    Ok(all)
}

/// The weighted sum of those distances, without keeping them. Without labels, all rows belong to the first center.
pub(crate) fn inertia(points: Points, centers: &Centers, labels: Option<&[u32]>, ctx: Context) -> Result<ExactSum> {
    let size = points.task_rows().min(points.rows());
    let zeros = vec![0; if labels.is_some() { 0 } else { size }];
    let add_up = |distances: &mut Vec<f64>, rows: Range<usize>| {
        let labels = labels.map_or(&zeros[..], |labels| &labels[rows.clone()]);
        let (distances, mut sum) = (&mut distances[..rows.len()], ExactSum::default());
        exact::to_labels(ctx.level, points, rows.clone(), centers, labels, distances);
        sum.add(distances, points.weights.map(|weights| &weights[rows]));
        Ok(sum)
    };
    let parts = ctx.for_work(points.values.len()).map_with(points.ranges(size), || vec![0.0; size], add_up)?;
    let mut total = ExactSum::default();
    parts.iter().for_each(|part| total.merge(part));
    Ok(total)
}

/// Rows in this process's memory.
pub(crate) struct Memory<'a> {
    points: Points<'a>,
    assign: Box<dyn Assign + 'a>,
    pub labels: Vec<u32>,
    /// The labels that the totals stand for.
    counted: Vec<u32>,
    totals: Totals,
    /// Each row's squared distance when inertia was last measured, if the shard was made
    /// [`for_labels`](Self::for_labels).
    pub distances: Option<Vec<f64>>,
    ctx: Context<'a>,
}

impl<'a> Memory<'a> {
    /// A shard for `k` centers, with the strategy that suits them.
    pub fn new(data: &'a Dataset, k: usize, ctx: Context<'a>) -> Result<Self> {
        let strategy = Strategy::pick(data.points(), k, data.tree.is_some());
        Ok(Self::with(data, k, strategy.prepare(data, k, ctx)?, ctx))
    }

    /// A shard for finishing centers that will not move: it adds up weights, but no rows.
    pub fn for_labels(data: &'a Dataset, k: usize, ctx: Context<'a>) -> Self {
        let assign = Strategy::pick_briefly(data.points(), k, data.tree.is_some()).prepare_briefly(data, k, ctx);
        Self::of(data, assign, Totals::new(&data.survey, k, 0), Some(Vec::new()), ctx)
    }

    pub fn with(data: &'a Dataset, k: usize, assign: Box<dyn Assign + 'a>, ctx: Context<'a>) -> Self {
        Self::of(data, assign, Totals::new(&data.survey, k, data.points().cols()), None, ctx)
    }

    fn of(
        data: &'a Dataset,
        assign: Box<dyn Assign + 'a>,
        totals: Totals,
        distances: Option<Vec<f64>>,
        ctx: Context<'a>,
    ) -> Self {
        let points = data.points();
        let (labels, counted) = (vec![0; points.rows()], vec![UNLABELED; points.rows()]);
        Self { points, assign, labels, counted, totals, distances, ctx }
    }
}

impl Shard for Memory<'_> {
    fn step(&mut self, centers: &Centers) -> Result<()> {
        self.assign.assign(centers, &mut self.labels, self.ctx)?;
        self.totals.update(self.points, &self.counted, &self.labels, self.ctx)?;
        let parts = self.counted.chunks_mut(COPY).zip(self.labels.chunks(COPY));
        let copy = |(counted, labels): (&mut [u32], &[u32])| {
            counted.copy_from_slice(labels);
            Ok(())
        };
        self.ctx.for_work(self.labels.len() / 2).map(parts, copy).map(drop)
    }

    fn totals(&self) -> &Totals {
        &self.totals
    }

    fn inertia(&mut self, centers: &Centers) -> Result<ExactSum> {
        let Some(kept) = &mut self.distances else {
            return inertia(self.points, centers, Some(&self.labels), self.ctx);
        };
        *kept = distances(self.points, centers, &self.labels, self.ctx)?;
        let mut sum = ExactSum::default();
        sum.add(kept, self.points.weights);
        Ok(sum)
    }

    fn farthest(&mut self, centers: &Centers, count: usize) -> Result<Farthest> {
        let mut farthest = Farthest::new(count);
        farthest.add(self.points, centers, &self.labels, self.ctx).map(|()| farthest)
    }

    fn scatter(&mut self, about: &Centers) -> Result<ExactSum> {
        inertia(self.points, about, None, self.ctx)
    }

    fn renumber(&mut self, order: &[u32]) -> bool {
        let new = inverse(order);
        self.labels.iter_mut().for_each(|label| *label = new[*label as usize]);
        self.counted.copy_from_slice(&self.labels);
        self.totals.renumber(order);
        self.assign.renumber(order)
    }
}
