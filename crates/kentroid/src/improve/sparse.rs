//! [Hartigan's moves](super::hartigan) for sparse rows (Dhillon, Guan and Kogan, "Iterative clustering of high
//! dimensional text data augmented by local search", 2002).
//!
//! A rare word ties its document to the center that it has pulled toward itself, so Lloyd's iterations
//! stall early on text. Here clusters are held as sums, which a move changes at the row's columns alone.
//! A cluster of weight `w` and sum `s` takes `|s|² / w` off the inertia, or `2 |s|` under the cosine metric.
//!
//! Memory: one more copy of the centers.

use crate::buffer::Buffer;
use crate::control::Context;
use crate::kernel::{dispatch, prefetch};
use crate::lloyd::normalize;
use crate::{Centers, Points, Result};

/// A move must gain this share of what its two clusters take off, which is far above the rounding.
const LEAST_GAIN: f64 = 1e-11;
/// Rows between two looks for a cancellation.
const STRETCH: usize = 4096;

struct Sums<'a> {
    points: Points<'a>,
    labels: Vec<u32>,
    unit: bool,
    /// For each column, its sum in each cluster.
    table: Buffer<f64>,
    /// For each cluster: its weight, its sum's squared length, and what it takes off the inertia.
    weights: Vec<f64>,
    squares: Vec<f64>,
    values: Vec<f64>,
    /// For each cluster, about the row at hand: its dot product with the sum, and what its arrival would add
    /// to the value.
    dots: Vec<f64>,
    gains: Vec<f64>,
}

/// Sweeps from these labels until one lowers inertia by no more than `enough`. The centers become the clusters' means.
pub(super) fn polish(
    points: Points,
    labels: &[u32],
    centers: &mut Centers,
    unit: bool,
    enough: f64,
    max_iter: usize,
    ctx: Context,
) -> Result<()> {
    let (k, zeros) = (centers.k(), || vec![0.0; centers.k()]);
    let (labels, table) = (labels.to_vec(), Buffer::zeroed(k * points.cols()));
    let mut sums = Sums {
        points,
        labels,
        unit,
        table,
        weights: zeros(),
        squares: zeros(),
        values: zeros(),
        dots: zeros(),
        gains: zeros(),
    };
    (0..points.rows()).for_each(|row| sums.add(row, sums.labels[row] as usize, points.weight(row)));
    for _ in 0..max_iter {
        let mut gain = 0.0;
        for rows in points.ranges(STRETCH) {
            ctx.check()?;
            dispatch!(ctx.level, _ => for row in rows {
                gain += sums.try_moving(row);
            });
        }
        if gain <= enough {
            break;
        }
    }
    let mut means = Centers::trusted(vec![0.0; k * points.cols()], points.cols());
    for (row, &label) in sums.labels.iter().enumerate().filter(|&(row, _)| points.weight(row) > 0.0) {
        let (mean, share) = (means.row_mut(label as usize), points.weight(row) / sums.weights[label as usize]);
        points.row(row).for_each(|column, x| mean[column] += share * x);
    }
    for ((mean, center), &weight) in means.iter_mut().zip(centers.iter()).zip(&sums.weights) {
        if weight <= 0.0 || unit && !normalize(mean) {
            mean.copy_from_slice(center);
        }
    }
    *centers = means;
    Ok(())
}

#[inline(always)]
fn value(unit: bool, square: f64, weight: f64) -> f64 {
    if unit { 2.0 * square.max(0.0).sqrt() } else { square / weight }
}

impl Sums<'_> {
    /// Adds a row to a cluster, or with a negative weight takes it out.
    #[inline(always)]
    fn add(&mut self, row: usize, cluster: usize, weight: f64) {
        if weight == 0.0 {
            return;
        }
        let k = self.weights.len();
        self.points.row(row).for_each(|column, x| {
            let sum = &mut self.table[column * k + cluster];
            self.squares[cluster] += weight * x * (2.0 * *sum + weight * x);
            *sum += weight * x;
        });
        self.weights[cluster] += weight;
        self.values[cluster] = value(self.unit, self.squares[cluster], self.weights[cluster]);
    }

    /// Moves the row to the cluster where it lowers inertia most, if there is one, and returns by how much.
    #[inline(always)]
    fn try_moving(&mut self, row: usize) -> f64 {
        let (k, own, weight, unit) =
            (self.weights.len(), self.labels[row] as usize, self.points.weight(row), self.unit);
        // A row that is all but the whole of its cluster stays.
        if weight <= 0.0 || self.weights[own] - weight <= 1e-9 * weight {
            return 0.0;
        }
        for &column in self.points.row((row + 1) % self.points.rows()).columns.unwrap_or_default() {
            prefetch(&self.table[column as usize * k..][..k.min(32)]);
        }
        let (table, dots, mut square) = (&*self.table, &mut self.dots[..], 0.0);
        dots.fill(0.0);
        self.points.row(row).for_each(
            #[inline(always)]
            |column, x| {
                dots.iter_mut().zip(&table[column * k..][..k]).for_each(|(dot, sum)| *dot += x * sum);
                square += x * x;
            },
        );
        let (squares, weights, values, gains) =
            (&self.squares[..k], &self.weights[..k], &self.values[..k], &mut self.gains[..k]);
        let change = |cluster: usize, weight: f64| {
            value(unit, squares[cluster] + weight * (2.0 * dots[cluster] + weight * square), weights[cluster] + weight)
                - values[cluster]
        };
        for (cluster, gain) in gains.iter_mut().enumerate() {
            *gain = change(cluster, weight);
        }
        let (loss, mut best) = (-change(own, -weight), own);
        gains[own] = loss;
        if gains.iter().fold(false, |any, &gain| any | (gain > loss)) {
            best = (0..k).fold(own, |best, other| if gains[other] > gains[best] { other } else { best });
        }
        let gain = gains[best] - loss;
        if gain > LEAST_GAIN * (values[own] + values[best]) && best != own && gain.is_finite() {
            self.labels[row] = best as u32;
            self.add(row, own, -weight);
            self.add(row, best, weight);
            return gain;
        }
        0.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;
    use crate::tests::{everywhere, oracle};

    #[test]
    fn no_single_move_is_left_that_would_lower_inertia() {
        let (rng, rows, k) = (&mut Rng::new(1), 40, 4);
        let starts: Vec<usize> = (0..=rows).map(|row| 3 * row).collect();
        let columns: Vec<u32> = (0..3 * rows).map(|at| (at % 3 * 10 + rng.below(10)) as u32).collect();
        let mut values: Vec<f64> = (0..3 * rows).map(|_| 0.1 + rng.unit()).collect();
        assert!(values.chunks_mut(3).all(normalize));
        let weights: Vec<f64> = (0..rows).map(|row| if row == 7 { 0.0 } else { 0.5 + rng.unit() }).collect();
        let points = Points::sparse(&starts, &columns, &values, 30).unwrap().weighted(&weights).unwrap();
        let start = Centers::at_rows(points, &[0, 1, 2, 3]);
        for unit in [false, true] {
            let inertia = |labels: &[u32]| {
                let mut means = oracle::means(points, &start, labels);
                assert!(!unit || means.iter_mut().all(normalize));
                oracle::inertia(points, &means, labels)
            };
            let found = everywhere(|ctx| {
                let mut centers = start.clone();
                polish(points, &oracle::labels(points, &start), &mut centers, unit, 0.0, 100, ctx).map(|()| centers)
            });
            assert!(found.iter().all(|centers| *centers == found[0]));
            let labels = oracle::labels(points, &found[0]);
            assert!((oracle::inertia(points, &found[0], &labels) / inertia(&labels) - 1.0).abs() < 1e-12);
            for (row, other) in (0..rows).flat_map(|row| (0..k).map(move |other| (row, other))) {
                let mut moved = labels.clone();
                moved[row] = other;
                assert!(inertia(&moved) > inertia(&labels) - 1e-9, "row {row} to {other}");
            }
        }
    }
}
