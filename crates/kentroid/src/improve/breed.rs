//! A genetic search, after Gribel and Vidal ("HG-means", 2019).
//!
//! Moves mend one neighborhood at a time, so they cannot shift many centers at once. Separate
//! searches each get different parts of the data right. A child takes the centers of one part from
//! one parent and the rest from another, and a short search mends the seam.
//!
//! Memory: the centers of each solution, and one Lloyd run for each thread.

use super::{Budget, move_centers};
use crate::control::Context;
use crate::dataset::Dataset;
use crate::kernel::exact::between;
use crate::lloyd::Rules;
use crate::rng::Rng;
use crate::shard::Memory;
use crate::{Centers, Progress, Result, seed};

/// The solutions that live on, and the children of one generation. At equal time, 8 or 12 solutions found fewer optima.
const POPULATION: usize = 20;
const BROOD: usize = 8;
/// The shares of the budget that each first solution and each child get.
const FOUNDER: f64 = 0.3;
const CHILD: f64 = 0.06;
/// Solutions that differ in inertia by less than this share count as one.
const ALIKE: f64 = 1e-7;

/// Replaces `centers` by the best solution after so many generations, which is no worse.
pub(super) fn breed(
    data: &Dataset,
    centers: &mut Centers,
    rules: Rules,
    budget: Budget,
    rng: &mut Rng,
    ctx: Context,
) -> Result<()> {
    let (k, inner) = (centers.k(), ctx.serial().silent());
    let improved = |mut centers: Centers, budget: Budget, rng: &mut Rng| {
        let inertia = move_centers(data, &mut Memory::new(data, k, inner)?, &mut centers, rules, budget, rng, inner)?;
        Ok((inertia, centers))
    };
    let mut all = ctx.map((0..POPULATION).map(|index| (index, rng.fork())), |(index, mut rng)| {
        let mut start = centers.clone();
        if index > 0 {
            seed::anew(data, &mut start, rules.fixed, &mut rng, inner)?;
        }
        improved(start, budget.times(FOUNDER), &mut rng)
    })?;
    let total = budget.generations;
    for generation in 0..=total {
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        all.dedup_by(|next, kept| next.0 <= kept.0 * (1.0 + ALIKE));
        all.truncate(POPULATION);
        ctx.report(Progress::Search { done: generation, total });
        if all.len() == 1 || generation == total {
            break;
        }
        let children = ctx.map((0..BROOD).map(|_| rng.fork()), |mut rng| {
            let mother = rng.below(all.len()).min(rng.below(all.len()));
            let father = (mother + 1 + rng.below(all.len() - 1)) % all.len();
            improved(cross(&all[mother].1, &all[father].1, rules.fixed, &mut rng, inner), budget.times(CHILD), &mut rng)
        })?;
        all.extend(children);
    }
    *centers = all.swap_remove(0).1;
    Ok(())
}

/// The mother's free centers around a point, or on one side of a plane, give way to as many of the father's.
fn cross(mother: &Centers, father: &Centers, fixed: usize, rng: &mut Rng, ctx: Context) -> Centers {
    let free = mother.k() - fixed;
    let (near, far) = (mother.row(fixed + rng.below(free)), father.row(fixed + rng.below(free)));
    let round = rng.below(2) == 0;
    let ranked = |parent: &Centers| {
        let side = |center: &[f64]| {
            between(ctx.level, center, near) - if round { 0.0 } else { between(ctx.level, center, far) }
        };
        let mut order: Vec<(f64, usize)> = (fixed..parent.k()).map(|index| (side(parent.row(index)), index)).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        order
    };
    let (mut child, count) = (mother.clone(), 1 + rng.below(free.div_ceil(2)));
    for (own, other) in ranked(mother).into_iter().zip(ranked(father)).take(count) {
        child.row_mut(own.1).copy_from_slice(father.row(other.1));
    }
    child
}
