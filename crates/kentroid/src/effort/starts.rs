//! The best of several starts.

use crate::control::Context;
use crate::{Error, Progress, Result};

/// Solves each start, and keeps the lowest `inertia`, the earliest on a tie. Side by side, the starts share the
/// threads and report nothing but their count. No more results are held than there are threads.
pub(crate) fn lowest<T: Send, R: Send>(
    mut starts: impl ExactSizeIterator<Item = T>,
    side_by_side: bool,
    ctx: Context,
    inertia: impl Fn(&R) -> f64,
    solve: impl Fn(T, Context) -> Result<R> + Sync,
) -> Result<R> {
    let (total, mut best) = (starts.len(), None);
    let side_by_side = side_by_side && total > 1 && !ctx.inertia_reports;
    let (outer, inner) = if side_by_side { (ctx, ctx.silent()) } else { (ctx.serial(), ctx) };
    while starts.len() > 0 {
        // A last few starts may use the idle threads.
        let inner = if side_by_side && starts.len() >= ctx.threads { inner.serial() } else { inner };
        for next in outer.map(starts.by_ref().take(outer.threads), |start| solve(start, inner))? {
            best = best.filter(|best| inertia(best) <= inertia(&next)).or(Some(next));
        }
        if side_by_side {
            ctx.report(Progress::Search { done: total - starts.len(), total });
        }
    }
    best.ok_or_else(|| Error::Parameter("a fit needs at least one start".into()))
}
