//! Start centers: random rows, k-means++, and farthest-first.

mod claims;
mod draws;
mod filter;
mod plusplus;
mod reach;

pub(crate) use plusplus::plusplus;

use crate::control::Context;
use crate::dataset::Dataset;
use crate::rng::Rng;
use crate::{Centers, Points, Progress, Result};
use claims::Nearest;
use draws::Draws;

/// `count` distinct rows, drawn by weight. If too few have weight, the first is repeated.
pub(crate) fn random(points: Points, count: usize, rng: &mut Rng) -> Vec<usize> {
    let (mut free, mut chosen) = (vec![1.0; points.rows()], Vec::new());
    while chosen.len() < count {
        let Some(draws) = Draws::new(points, &free) else { break };
        let drawn: Vec<usize> = (chosen.len()..count).map(|_| draws.draw(rng)).collect();
        chosen.extend(drawn.into_iter().filter(|&row| std::mem::take(&mut free[row]) > 0.0));
    }
    pad(points, chosen, count)
}

/// Gonzalez's traversal ("Clustering to minimize the maximum intercluster distance", 1985): a random
/// row unless centers are `given`, then always the row farthest from those chosen.
pub(crate) fn farthest(
    data: &Dataset,
    given: Option<&Centers>,
    count: usize,
    rng: &mut Rng,
    ctx: Context,
) -> Result<Vec<usize>> {
    let points = data.points();
    let (mut nearest, mut chosen) = Nearest::start(data, given, count, rng, ctx)?;
    while chosen.len() < count {
        let counted = nearest.distances.iter().enumerate().filter(|&(row, _)| points.weight(row) > 0.0);
        let (row, distance) =
            counted.fold((0, 0.0), |far, (row, &distance)| if distance > far.1 { (row, distance) } else { far });
        if distance == 0.0 {
            break;
        }
        for claim in nearest.claims(&[row])? {
            nearest.grant(&claim);
        }
        chosen.push(row);
        ctx.report(Progress::Seeding { done: chosen.len(), total: count });
    }
    Ok(pad(points, chosen, count))
}

/// Replaces all but the first `fixed` centers by those of k-means++.
pub(crate) fn anew(data: &Dataset, centers: &mut Centers, fixed: usize, rng: &mut Rng, ctx: Context) -> Result<()> {
    let given = (fixed > 0).then(|| centers.select(&(0..fixed as u32).collect::<Vec<_>>()));
    let drawn = Centers::at_rows(data.points(), &plusplus(data, given.as_ref(), centers.k() - fixed, None, rng, ctx)?);
    centers.as_mut_slice()[fixed * drawn.cols()..].copy_from_slice(drawn.as_slice());
    Ok(())
}

/// Fills up a choice that ran out of distinct rows.
fn pad(points: Points, mut chosen: Vec<usize>, count: usize) -> Vec<usize> {
    let first = chosen.first().copied().or_else(|| (0..points.rows()).find(|&row| points.weight(row) > 0.0));
    chosen.resize(count, first.unwrap_or(0));
    chosen
}
