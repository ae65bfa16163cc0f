//! Weighted samples that stand in for all rows (Bachem, Lucic and Krause, "Scalable k-means
//! clustering via lightweight coresets", 2018).
//!
//! Given a rough solution, a third of the draws go by weight, a third by error, and a third evenly to
//! its clusters. So a group of rows is certain to be drawn, however few they are, if it has a center
//! or holds a few draws' share of the inertia. Draws are stratified: one from each equal stretch of
//! the total.

use super::moves::nearest_centers;
use crate::Points;
use crate::control::Context;
use crate::lloyd::Outcome;
use crate::points::Owned;
use crate::rng::Rng;

/// A row is far out if its squared distance is this many times the mean.
const FAR_OUT: f64 = 16.0;

/// How a rough solution serves the rows.
#[derive(Clone, Copy)]
pub(crate) struct Guide<'a> {
    pub labels: &'a [u32],
    pub distances: &'a [f64],
    /// Of the clusters.
    pub weights: &'a [f64],
    pub inertia: f64,
}

/// About `size` rows. Their weights are whole, which sums fastest, and stand for the rows in proportion.
pub(crate) fn draw(points: Points, guide: Option<Guide>, size: usize, rng: &mut Rng) -> Owned {
    let rows = points.rows();
    if points.weights.is_none() && guide.is_none() {
        let (step, size) = ((rows / size).max(1), size.min(rows));
        return points.select(&(0..size).map(|i| (i * rows / size + rng.below(step)) as u32).collect::<Vec<_>>());
    }
    let weight: f64 = guide.map_or(points.weights.unwrap_or_default(), |guide| guide.weights).iter().sum();
    // Weights that differ beyond the range of floats are drawn by weight alone.
    let finite = |share: f64| if share.is_finite() { share } else { 0.0 };
    let by_error = guide.map_or(0.0, |guide| finite(weight / guide.inertia));
    let clusters = guide.map_or(&[][..], |guide| guide.weights);
    let by_cluster: Vec<f64> = clusters.iter().map(|own| 1.0 + finite(weight / own / clusters.len() as f64)).collect();
    let per_draw = if guide.is_some() { 3.0 } else { 1.0 } * weight / size as f64;
    let (mut chosen, mut weights) = (Vec::new(), Vec::new());
    let (mut mass, mut drawn, mut next) = (0.0, 0.0, rng.unit() * per_draw);
    for row in 0..rows {
        let boost = guide.map_or(1.0, |guide| by_cluster[guide.labels[row] as usize] + guide.distances[row] * by_error);
        let own = points.weight(row) * boost;
        if own >= per_draw {
            // Certain to be drawn, so it stands for itself alone.
            chosen.push(row as u32);
            weights.push(points.weight(row));
        } else if own > 0.0 {
            mass += own;
            if mass > next {
                chosen.push(row as u32);
                weights.push(0.0);
            }
            while mass > next {
                weights[chosen.len() - 1] += per_draw / boost;
                drawn += 1.0;
                next = (drawn + rng.unit()) * per_draw;
            }
        }
    }
    let unit = (weights.iter().copied().fold(f64::INFINITY, f64::min) / 8.0).max(weight / f64::from(1 << 30));
    weights.iter_mut().for_each(|weight| *weight = (*weight / unit).round().max(1.0));
    Owned { weights: Some(weights), ..points.select(&chosen) }
}

/// Whether the rows that lie far out hold more error than the cheapest center saves, so that a
/// sample drawn by weight alone may have missed a group that deserves a center.
pub(crate) fn may_have_missed(points: Points, distances: &[f64], outcome: &Outcome, ctx: Context) -> bool {
    let limit = FAR_OUT * outcome.inertia / outcome.weights.iter().sum::<f64>();
    let far = distances.iter().enumerate().filter(|&(_, &distance)| distance > limit);
    let error: f64 = far.map(|(row, distance)| distance * points.weight(row)).sum();
    // The merge cost overstates a center's worth, since its rows could go to several neighbors.
    let cheaper = |center| nearest_centers(&outcome.centers, &outcome.weights, center, 4, ctx).1 < 4.0 * error;
    error > 0.0 && (0..outcome.centers.k()).any(cheaper)
}
