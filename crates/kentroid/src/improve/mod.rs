//! What lowers inertia after Lloyd's iterations have stalled.
//!
//! Every choice here rests on exact distances and on counted work, so it repeats on any machine.

mod breed;
mod descend;
mod hartigan;
mod moves;
pub(crate) mod sample;
mod sparse;
mod spread;
mod trial;

pub(crate) use descend::{Patience, descend};
pub(crate) use moves::MEMBERS;

use crate::control::Context;
use crate::dataset::Dataset;
use crate::lloyd::Rules;
use crate::rng::Rng;
use crate::shard::Memory;
use crate::{Centers, Progress, Result};
use descend::Descent;
use moves::Clusters;

/// With up to this many rows to a cluster, trials are judged after Hartigan's moves. With more, that cost
/// time and found no more.
const FINE_ROWS: u64 = 50;

/// How long to search.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// The most trials for each center, counting eight centers more than there are.
    pub trials: f64,
    /// The search ends after this many failures in a row for each center, plus [`failures`](Self::failures).
    pub patience: f64,
    pub failures: f64,
    /// Trials count as failures until they have together lowered inertia by this share.
    pub worth: f64,
    /// Whether trials may be finished with Hartigan's moves.
    pub polish: bool,
    pub max_iter: usize,
    /// The generations of a genetic search that comes first, and how many times the budget the moves after it get.
    pub generations: usize,
    pub length: f64,
}

impl Budget {
    fn times(self, factor: f64) -> Self {
        Self {
            trials: self.trials * factor,
            patience: self.patience * factor,
            failures: self.failures * factor,
            ..self
        }
    }
}

/// During the search, centers count as settled when a step lowers inertia by less than this share.
/// Finer bought nothing on few columns. On many, most of the inertia stays whatever the centers do,
/// and solutions differ by less.
fn settled(data: &Dataset) -> f64 {
    4e-4 * (24.0 / data.points().row_cost() as f64).clamp(0.05, 1.0)
}

/// Looks for better centers, and returns their inertia. `shard` holds the rows of `data`, and `centers` never
/// get worse.
pub(crate) fn search(
    data: &Dataset,
    shard: &mut Memory,
    centers: &mut Centers,
    rules: Rules,
    budget: Budget,
    rng: &mut Rng,
    ctx: Context,
) -> Result<f64> {
    if budget.generations > 0 && centers.k() > rules.fixed {
        breed::breed(data, centers, rules, budget, rng, ctx)?;
    }
    move_centers(data, shard, centers, rules, budget.times(budget.length), rng, ctx)
}

/// Moves centers from where they are least needed to where they are most, while that pays.
fn move_centers(
    data: &Dataset,
    shard: &mut Memory,
    centers: &mut Centers,
    rules: Rules,
    budget: Budget,
    rng: &mut Rng,
    ctx: Context,
) -> Result<f64> {
    let k = centers.k();
    let polish = budget.polish && hartigan::suits(data, k, rules);
    let settle = Patience { fall: settled(data), max_iter: budget.max_iter, target: None };
    let total = (budget.trials * (k + 8) as f64) as usize;
    let patience = (budget.patience * k as f64 + budget.failures) as usize;
    let (mut spent, mut failures, mut tried) = (0, 0, moves::Tried::new(k));
    let fine = polish && data.survey.rows <= FINE_ROWS * k as u64;
    let (mut inertia, mut saved) = (descend(shard, centers, rules, settle, ctx)?.inertia, 0.0);
    // Centers of sparse rows can be so much larger than the rows that comparing them would take most of the time.
    let movable = k > rules.fixed.max(1) && centers.as_slice().len() <= 4 * data.points().values.len() + (1 << 16);
    while spent < total && failures < patience && movable {
        let labels = if fine {
            hartigan::polish(data, centers, settled(data), budget.max_iter, ctx)?
        } else {
            shard.labels.clone()
        };
        let mut clusters = Clusters::new(data, centers, &labels, rules, ctx)?;
        // Moves leave their neighborhoods' borders unsettled, so all centers settle between phases.
        let mut accepted = 0;
        while spent < total && failures < patience && accepted < 2 + k / 3 {
            let (trials, kept, gain) = clusters.round(&mut tried, fine, rng)?;
            (spent, accepted) = (spent + trials, accepted + kept);
            (failures, saved, inertia) = (failures + trials.max(1), saved + gain, inertia - gain);
            if saved > budget.worth * inertia {
                (failures, saved) = (0, 0.0);
            }
            ctx.report(Progress::Search { done: spent.min(total), total });
        }
        if accepted > 0 {
            inertia = descend(shard, centers, rules, settle, ctx)?.inertia;
        }
    }
    Ok(inertia)
}

/// Takes a descent to its end, and then makes Hartigan's moves on all rows, if the rows and rules suit them.
pub(crate) fn descend_and_polish(
    data: &Dataset,
    shard: &mut Memory,
    centers: &mut Centers,
    rules: Rules,
    patience: Patience,
    ctx: Context,
) -> Result<Descent> {
    let (points, Patience { fall, max_iter, .. }) = (data.points(), patience);
    if points.is_sparse() && rules.fixed == 0 {
        // Here a sweep gains more than one of Lloyd's iterations and costs no more, so those end early.
        let descent = descend(shard, centers, rules, Patience { fall: 300.0 * fall, ..patience }, ctx)?;
        let enough = 10.0 * fall * descent.inertia;
        return sparse::polish(points, &shard.labels, centers, rules.unit, enough, max_iter, ctx).map(|()| descent);
    }
    let descent = descend(shard, centers, rules, patience, ctx)?;
    if hartigan::suits(data, centers.k(), rules) {
        hartigan::polish(data, centers, 3.0 * fall, max_iter, ctx)?;
    }
    Ok(descent)
}
