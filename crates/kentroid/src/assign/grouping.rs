//! Orders centers so that each run of a given length holds near neighbors.
//!
//! The centers are halved again and again by a few rounds of balanced 2-means. The order only
//! affects how much work the bounds can skip.

use crate::Centers;
use crate::kernel::Level;
use crate::kernel::exact::between;

/// More rounds than this no longer lower the share of pairs that are computed.
const ROUNDS: usize = 4;

/// With few `rows` for each center there is little work to skip, and fewer rounds or none are spent.
pub(super) fn near_runs(level: Level, centers: &Centers, run: usize, rows: usize) -> Vec<u32> {
    let rounds = (rows / (2 * centers.k() + 256)).min(ROUNDS);
    let mut order: Vec<_> = (0..centers.k() as u32).map(|center| (0.0, center)).collect();
    halve(level, centers, &mut order, run, rounds);
    order.into_iter().map(|(_, center)| center).collect()
}

fn halve(level: Level, centers: &Centers, members: &mut [(f64, u32)], run: usize, rounds: usize) {
    if members.len() <= run {
        return;
    }
    let middle = members.len().div_ceil(run) / 2 * run;
    for _ in 0..rounds {
        let (left, right) = (mean(centers, &members[..middle]), mean(centers, &members[middle..]));
        for (side, center) in members.iter_mut() {
            let center = centers.row(*center as usize);
            *side = between(level, center, &left) - between(level, center, &right);
        }
        members.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
    }
    let (left, right) = members.split_at_mut(middle);
    halve(level, centers, left, run, rounds);
    halve(level, centers, right, run, rounds);
}

fn mean(centers: &Centers, members: &[(f64, u32)]) -> Vec<f64> {
    let mut sum = vec![0.0; centers.cols()];
    for &(_, center) in members {
        sum.iter_mut().zip(centers.row(center as usize)).for_each(|(sum, x)| *sum += x);
    }
    sum.iter_mut().for_each(|sum| *sum /= members.len() as f64);
    sum
}
