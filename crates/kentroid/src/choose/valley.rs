//! A test of whether the rows thin out between clusters.
//!
//! For each edge of the centers' minimum spanning tree, let `m` be half the smaller cluster's rows.
//! Take the least radius that holds `m` rows around both centers, and count the `q` rows within it
//! of the midpoint. In one cloud `q` is about `m`, or more. Between true clusters it is far less.

use crate::control::Context;
use crate::kernel::exact::between;
use crate::lloyd::normalize;
use crate::{Centers, Metric, Points, Result, assign, shard};

/// More rows than this would not change the verdict.
pub(super) const ROWS: usize = 10_000;
/// Clusters are clear if the midpoints hold less than this share of what the centers do,
const DEPTH: f64 = 0.8;
/// by this many standard deviations of the counts.
const CERTAINTY: f64 = 3.0;

pub(super) fn clear(points: Points, centers: &Centers, metric: Metric, ctx: Context) -> Result<bool> {
    let mut sizes = vec![0_usize; centers.k()];
    assign::once(points, centers, ctx)?.into_iter().for_each(|label| sizes[label as usize] += 1);
    let zeros = vec![0; points.rows()];
    let from =
        |place: Vec<f64>| shard::distances(points, &Centers::trusted(place, points.cols()), &zeros, ctx.serial());
    let edges = spanning_tree(centers, (0..centers.k()).filter(|&center| sizes[center] > 0).collect(), ctx)?;
    let counts = ctx.for_work(edges.len() * points.values.len()).map(edges, |(a, b)| {
        let m = sizes[a].min(sizes[b]) / 2;
        if m == 0 {
            return Ok((0, 0));
        }
        let (a, b, mut radius) = (centers.row(a), centers.row(b), 0.0_f64);
        for center in [a, b] {
            radius = radius.max(*from(center.to_vec())?.select_nth_unstable_by(m - 1, f64::total_cmp).1);
        }
        let mut middle: Vec<f64> = a.iter().zip(b).map(|(a, b)| a.midpoint(*b)).collect();
        if metric == Metric::Cosine {
            normalize(&mut middle);
        }
        Ok((m, from(middle)?.iter().filter(|&&distance| distance <= radius).count()))
    })?;
    let (m, q) = counts.iter().fold((0.0, 0.0), |(m, q), next| (m + next.0 as f64, q + next.1 as f64));
    // Fitted centers settle on chance clumps, which is worth up to one deviation at every edge.
    let chance: f64 = counts.iter().map(|&(m, _)| (m as f64).sqrt()).sum();
    Ok(q < DEPTH * m && m - q - chance > CERTAINTY * (m + q).sqrt())
}

/// Prim's algorithm, on some of the centers.
fn spanning_tree(centers: &Centers, among: Vec<usize>, ctx: Context) -> Result<Vec<(usize, usize)>> {
    // Each center outside the tree, with the nearest one inside.
    let mut outside: Vec<_> = among.into_iter().map(|center| (f64::INFINITY, center, center)).collect();
    let mut edges = Vec::new();
    while let Some(next) = (0..outside.len()).min_by(|&a, &b| outside[a].0.total_cmp(&outside[b].0)) {
        ctx.check()?;
        let (_, added, parent) = outside.swap_remove(next);
        edges.extend((added != parent).then_some((added, parent)));
        for (least, center, parent) in &mut outside {
            let distance = between(ctx.level, centers.row(added), centers.row(*center));
            if distance < *least {
                (*least, *parent) = (distance, added);
            }
        }
    }
    Ok(edges)
}
