//! What each effort does with a sample of the parts, and then with all their rows.

use crate::control::Context;
use crate::dataset::Dataset;
use crate::effort::Plan;
use crate::improve::{self, Budget, Patience};
use crate::lloyd::Run;
use crate::rng::Rng;
use crate::shard::{Memory, Shard};
use crate::{Centers, Effort, Result, Stop};

/// After a search, passes go on while they lower inertia by more than this share.
const AUTO_FALL: f64 = 5e-5;
const BEST_FALL: f64 = 1e-7;
/// Under `auto` the search outlasts one in memory by three failed trials a center, up to this many, since a
/// misplaced center would cost many passes.
const MORE_FAILURES: usize = 300;

/// Centers for a sample. If it is the `whole` data they are final, and come with their run.
pub(super) fn train(plan: Plan, sample: &Dataset, whole: bool, ctx: Context) -> Result<(Centers, Option<Run>)> {
    let searched = matches!(plan.effort, Effort::Auto | Effort::Best) && plan.lloyd.max_iter > 1;
    if whole || !searched || sample.points().cols() == 1 {
        let found = plan.solve(sample, ctx)?;
        return Ok((found.outcome.centers, whole.then_some(found.run)));
    }
    // Converging on a sample would only fit its noise. The time goes to the search, which is cheap beside a pass.
    let mut centers = Plan { effort: Effort::Fast, ..plan }.solve(sample, ctx)?.outcome.centers;
    let (mut shard, usual) = (Memory::new(sample, plan.k, ctx)?, plan.budget(sample));
    let more = if plan.effort == Effort::Best { 0.0 } else { (3 * plan.k).min(MORE_FAILURES) as f64 };
    let (trials, failures) = (usual.trials + 3.0 * more / plan.k as f64, usual.failures + more);
    let budget = Budget { trials, failures, polish: false, ..usual };
    improve::search(sample, &mut shard, &mut centers, plan.lloyd.rules, budget, &mut Rng::new(plan.seed).fork(), ctx)?;
    Ok((centers, None))
}

/// Moves the centers on all rows.
pub(super) fn iterate(plan: Plan, shard: &mut dyn Shard, centers: &mut Centers, ctx: Context) -> Result<Run> {
    let (max_iter, fall) = match plan.effort {
        Effort::Textbook => return plan.lloyd.run(shard, centers, ctx),
        Effort::Fast => return Ok(Run { iterations: 1, stop: Stop::Effort }),
        Effort::Auto => (plan.lloyd.max_iter, AUTO_FALL),
        Effort::Best => (plan.lloyd.max_iter, BEST_FALL),
    };
    let patience = Patience { fall, max_iter, target: None };
    Ok(improve::descend(shard, centers, plan.lloyd.rules, patience, ctx)?.run)
}
