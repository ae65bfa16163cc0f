//! Lloyd's steps with momentum (Nesterov's, restarted as in O'Donoghue and Candès, 2015).
//!
//! Rows are labeled not by the means but by points beyond them, along their last move. Where
//! centers creep, as in overlapping clusters, that saves most iterations. When inertia rises, the
//! momentum is dropped and the step is taken again from the last good means.
//!
//! No pass measures inertia after the first. For any point `o`, the rows' scatter about `o` is fixed,
//! and inertia is that scatter minus each cluster's `weight * (|mean - o|² - |mean - center|²)`.

use crate::control::Context;
use crate::lloyd::{Moved, Rules, Run};
use crate::shard::Shard;
use crate::{Centers, Progress, Result, Stop};

/// A descent is given up if this many more steps like its last would not reach the target. At 3, good moves were lost.
const TREND: f64 = 6.0;
/// The share of its last move that a center is carried on by, at most.
const MAX_MOMENTUM: f64 = 0.9;

/// When to stop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    /// Stop when a step lowers inertia by less than this share.
    pub fall: f64,
    pub max_iter: usize,
    /// Give up when the trend cannot bring inertia below this.
    pub target: Option<f64>,
}

/// Where a descent ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descent {
    pub run: Run,
    /// The inertia of the shard's labels about the centers, up to rounding.
    pub inertia: f64,
}

/// Leaves `centers` at the means of the shard's labels.
pub(crate) fn descend(
    shard: &mut dyn Shard,
    centers: &mut Centers,
    rules: Rules,
    patience: Patience,
    ctx: Context,
) -> Result<Descent> {
    rules.label(shard, centers)?;
    let weights = shard.totals().weights();
    let heaviest = (0..centers.k()).fold(0, |best, next| if weights[next] > weights[best] { next } else { best });
    let origin = centers.row(heaviest).to_vec();
    let mut measured = shard.inertia(centers)?.value();
    let Moved { gain, mut explained, .. } = rules.recenter_about(&origin, shard.totals(), centers, ctx)?;
    let (mut inertia, mut last_fall) = (measured - gain, f64::INFINITY);
    // Centers of sparse rows are too wide to copy at every step.
    let mut momentum = shard.totals().support.is_none().then(|| Momentum { means: centers.clone(), run: 0.0 });
    for iteration in 2..=patience.max_iter {
        rules.label(shard, centers)?;
        let Moved { shift, explained: now, .. } = rules.recenter_about(&origin, shard.totals(), centers, ctx)?;
        let fall: f64 = now.iter().zip(&explained).map(|(now, before)| now - before).sum();
        ctx.report(Progress::Iteration { iteration, max_iter: patience.max_iter, shift, inertia: None });
        let last = iteration == patience.max_iter;
        if fall < 0.0 && !last && momentum.as_mut().is_some_and(|momentum| momentum.take_back(centers)) {
            continue;
        }
        (inertia, explained) = (inertia - fall, now);
        if inertia < 1e-8 * measured {
            // Subtraction has eaten the digits.
            measured = shard.inertia(centers)?.value();
            inertia = measured;
        }
        let stalled = fall <= 0.0 || fall + last_fall <= 2.0 * patience.fall * inertia;
        let hopeless = patience.target.is_some_and(|target| inertia - TREND * fall > target);
        if stalled || hopeless || last {
            let stop = if last { Stop::MaxIter } else { Stop::Tolerance };
            return Ok(Descent { run: Run { iterations: iteration, stop }, inertia });
        }
        last_fall = fall;
        momentum.iter_mut().for_each(|momentum| momentum.push(centers));
    }
    Ok(Descent { run: Run { iterations: 1, stop: Stop::MaxIter }, inertia })
}

/// The last good means, and the number of pushes since the momentum was last dropped.
struct Momentum {
    means: Centers,
    run: f64,
}

impl Momentum {
    /// Remembers these means, and carries them on along their last move.
    fn push(&mut self, centers: &mut Centers) {
        self.run += 1.0;
        let share = f64::min((self.run + 1.0) / (self.run + 3.0), MAX_MOMENTUM);
        for (center, mean) in centers.as_mut_slice().iter_mut().zip(self.means.as_mut_slice()) {
            *center += share * (*center - std::mem::replace(mean, *center));
        }
    }

    /// Returns to the last good means. False if no push is to blame.
    fn take_back(&mut self, centers: &mut Centers) -> bool {
        let pushed = std::mem::take(&mut self.run) > 0.0;
        if pushed {
            centers.clone_from(&self.means);
        }
        pushed
    }
}
