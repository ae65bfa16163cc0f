//! Greedy k-means++ (Arthur and Vassilvitskii, 2007): for each center, draw a few candidates in
//! proportion to their squared distance from the centers so far, and keep the one that lowers
//! inertia most.
//!
//! Done as written, that is one pass over memory for each center. Here the candidates of many steps
//! are drawn ahead, and one pass finds the rows that each could win. Distances only fall, so at its
//! turn a candidate is accepted with probability `distance now / distance when drawn`. That is
//! rejection sampling: the accepted ones have exactly the distribution of fresh draws.

use super::claims::{Claim, Nearest};
use super::draws::Draws;
use crate::control::Context;
use crate::dataset::Dataset;
use crate::kernel::panel::LANES;
use crate::rng::Rng;
use crate::{Centers, Progress, Result};

/// Candidates are drawn for one step in this many taken. Looking further ahead gets more rejected.
const LOOK_AHEAD: usize = 4;
/// With this many candidates a pass is no longer bound by memory.
const MAX_POOL: usize = 256;
/// A candidate wins about `rows / centers` rows. The pool is cut to hold about this many in all.
const MAX_CLAIMED: usize = 1 << 23;

/// A row drawn ahead of its turn.
struct Candidate {
    row: usize,
    drawn_at: f64,
    claim: Claim,
}

/// `count` rows to start from, beside any `given` centers. `trials` defaults to 2 + ⌊ln k⌋.
pub(crate) fn plusplus(
    data: &Dataset,
    given: Option<&Centers>,
    count: usize,
    trials: Option<usize>,
    rng: &mut Rng,
    ctx: Context,
) -> Result<Vec<usize>> {
    let before = given.map_or(0, Centers::k);
    let trials = trials.unwrap_or(2 + ((before + count) as f64).ln() as usize);
    let (mut nearest, mut chosen) = Nearest::start(data, given, count, rng, ctx)?;
    let mut pool: Vec<Candidate> = Vec::new();
    'steps: while chosen.len() < count {
        let (mut best, mut tried): (Option<(f64, Candidate)>, _) = (None, 0);
        while tried < trials {
            if pool.is_empty() {
                let size = pool_size(data.points().rows(), before + chosen.len(), count - chosen.len(), trials, tried);
                let Some(drawn) = draw(&nearest, size, rng)? else { break 'steps };
                pool = drawn;
            }
            let mut accepted = Vec::new();
            while tried < trials
                && let Some(candidate) = pool.pop()
            {
                if rng.unit() < nearest.distances[candidate.row] / candidate.drawn_at {
                    accepted.push(candidate);
                    tried += 1;
                }
            }
            let work = accepted.iter().map(|candidate| candidate.claim.len()).sum::<usize>();
            for (gain, candidate) in
                ctx.for_work(4 * work).map(accepted, |next| Ok((nearest.gain(&next.claim), next)))?
            {
                if best.as_ref().is_none_or(|best| gain > best.0) {
                    best = Some((gain, candidate));
                }
            }
        }
        if let Some((_, winner)) = best {
            nearest.grant(&winner.claim);
            chosen.push(winner.row);
            ctx.report(Progress::Seeding { done: chosen.len(), total: count });
        }
    }
    Ok(super::pad(data.points(), chosen, count))
}

/// How many candidates to draw with `centers` chosen, `steps` to go, and `tried` of this step's trials made.
fn pool_size(rows: usize, centers: usize, steps: usize, trials: usize, tried: usize) -> usize {
    let ahead = trials.saturating_mul((centers / LOOK_AHEAD).clamp(1, steps)) - tried;
    let whole_panels = if ahead > LANES { ahead.min(MAX_POOL).next_multiple_of(LANES) } else { ahead };
    whole_panels.min((MAX_CLAIMED / rows.div_ceil(centers)).max(1))
}

/// `None` if every row of positive weight has a center on it.
fn draw(nearest: &Nearest, size: usize, rng: &mut Rng) -> Result<Option<Vec<Candidate>>> {
    let Some(draws) = Draws::new(nearest.points, &nearest.distances) else { return Ok(None) };
    let rows: Vec<usize> = (0..size).map(|_| draws.draw(rng)).collect();
    let drawn = rows.iter().zip(nearest.claims(&rows)?);
    Ok(Some(drawn.map(|(&row, claim)| Candidate { row, drawn_at: nearest.distances[row], claim }).collect()))
}
