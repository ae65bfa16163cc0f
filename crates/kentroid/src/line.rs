//! The optimal clusters of one column.
//!
//! Sorted, they are runs of neighbors, and the error of a run is a Monge function of its ends. So
//! if each run pays a price, one pass finds the cheapest division into any number of runs (Hirschberg
//! and Larmore, 1987), and some price makes that number k (Aggarwal, Schieber and Tokuyama, 1994).
//! The price found on a coarse copy of the values is nearly always right, which leaves one pass.
//!
//! Errors are only ever added, never taken as differences of running sums, so neither a distant
//! origin nor an outlier costs precision.
//!
//! Memory: about 130 bytes for each distinct value, whatever k is.

use crate::control::Context;
use crate::{Centers, Points, Result};
use std::collections::VecDeque;

/// The cap on the work: this many rows, after any merging of equal ones,
const MAX_ROWS: usize = 1 << 22;
/// and this many passes. Ordinary data takes under ten.
const MAX_PASSES: usize = 64;
/// Values in a block of the index, and in one value of the coarse copy.
const BLOCK: usize = 32;
/// A coarse copy with fewer values than this for each run says little about the price.
const COARSE_RUN: usize = 8;
/// So many prices may be guessed before the search keeps to those that are sure to make progress.
const GUESSES: usize = 4;

/// The `k` centers of least inertia for checked rows of one column, or `None` past the cap on the
/// work. With fewer than `k` distinct values, the last is repeated.
pub(crate) fn optimal(points: Points, k: usize, ctx: Context) -> Result<Option<Centers>> {
    if points.rows() > MAX_ROWS {
        return Ok(None);
    }
    let line = Line::new(distinct(points), ctx)?;
    let Some((division, _)) = line.divide(k, ctx)? else { return Ok(None) };
    let mut centers: Vec<f64> = division.cuts.windows(2).map(|ends| line.run(ends[0], ends[1]).mean()).collect();
    centers.resize(k, centers.last().copied().unwrap_or(0.0));
    Ok(Some(Centers::trusted(centers, 1)))
}

/// The distinct values of positive weight in rising order, each with its weight.
fn distinct(points: Points) -> Vec<(f64, f64)> {
    let mut values = Vec::with_capacity(points.rows());
    for row in (0..points.rows()).filter(|&row| points.weight(row) > 0.0) {
        let mut value = 0.0;
        points.row(row).for_each(|_, stored| value = stored);
        values.push((value, points.weight(row)));
    }
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    values.dedup_by(|next, kept| {
        let equal = next.0 == kept.0;
        kept.1 += if equal { next.1 } else { 0.0 };
        equal
    });
    values
}

/// Some neighboring values as one cluster.
#[derive(Clone, Copy)]
struct Run {
    weight: f64,
    /// The mean is `origin + offset`, where `origin` is one of the values.
    origin: f64,
    offset: f64,
    error: f64,
}

impl Run {
    fn of(&(origin, weight): &(f64, f64)) -> Self {
        Self { weight, origin, offset: 0.0, error: 0.0 }
    }

    fn mean(self) -> f64 {
        self.origin + self.offset
    }

    /// Both runs as one (Chan, Golub and LeVeque, 1979), and the error that joining them adds.
    #[inline(always)]
    fn joined(self, other: Self) -> (Self, f64) {
        let weight = self.weight + other.weight;
        let apart = (other.origin - self.origin) + (other.offset - self.offset);
        let moved = other.weight / weight * apart;
        let added = self.weight * moved * apart;
        (Self { weight, offset: self.offset + moved, error: self.error + other.error + added, ..self }, added)
    }

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        self.joined(other).0
    }
}

/// Appends the first run, then the first two as one, and so on.
fn accumulate(runs: impl Iterator<Item = Run>, out: &mut Vec<Run>) {
    let mut all: Option<Run> = None;
    out.extend(runs.map(|run| *all.insert(all.map_or(run, |all| all.join(run)))));
}

/// Appends all runs as one, then all but the first, and so on.
fn accumulate_back(runs: impl DoubleEndedIterator<Item = Run>, out: &mut Vec<Run>) {
    let start = out.len();
    accumulate(runs.rev(), out);
    out[start..].reverse();
}

/// Sorted values, with an index that gives any run in at most three joins.
struct Line {
    values: Vec<(f64, f64)>,
    /// For each value, the run from the start of its block to it, and from it to the end of its block.
    heads: Vec<Run>,
    tails: Vec<Run>,
    /// A disjoint sparse table: level `l` has the run from each block to the nearest odd multiple of `2^l`.
    levels: Vec<Vec<Run>>,
}

/// Runs that cover the line, and their error.
struct Division {
    /// Where each run starts, and then the end.
    cuts: Vec<usize>,
    error: f64,
}

impl Division {
    fn runs(&self) -> usize {
        self.cuts.len() - 1
    }
}

/// The cheapest division of the values before some place.
#[derive(Clone, Copy, Default)]
struct Best {
    /// Kept apart from the price of the runs, which could round it away.
    error: f64,
    runs: u32,
    last_cut: u32,
}

impl Line {
    fn new(values: Vec<(f64, f64)>, ctx: Context) -> Result<Self> {
        let (mut heads, mut tails) = (Vec::with_capacity(values.len()), Vec::with_capacity(values.len()));
        for block in values.chunks(BLOCK) {
            ctx.check()?;
            accumulate(block.iter().map(Run::of), &mut heads);
            accumulate_back(block.iter().map(Run::of), &mut tails);
        }
        let blocks: Vec<Run> = tails.iter().step_by(BLOCK).copied().collect();
        let level = |level: u32| {
            let mut runs = Vec::with_capacity(blocks.len());
            for (index, half) in blocks.chunks(1 << level).enumerate() {
                match index % 2 {
                    0 => accumulate_back(half.iter().copied(), &mut runs),
                    _ => accumulate(half.iter().copied(), &mut runs),
                }
            }
            runs
        };
        let levels = (0..=blocks.len().max(1).ilog2()).map(level).collect();
        Ok(Self { values, heads, tails, levels })
    }

    /// The values from `start` up to `end`, of which there must be one.
    #[inline(always)]
    fn run(&self, start: usize, end: usize) -> Run {
        let (first, last) = (start / BLOCK + 1, (end - 1) / BLOCK);
        if first > last {
            return self.values[start + 1..end].iter().map(Run::of).fold(Run::of(&self.values[start]), Run::join);
        }
        let (tail, head) = (self.tails[start], self.heads[end - 1]);
        match last - first {
            0 => tail.join(head),
            1 => tail.join(self.levels[0][first]).join(head),
            _ => {
                let level = &self.levels[(first ^ (last - 1)).ilog2() as usize];
                tail.join(level[first]).join(level[last - 1].join(head))
            }
        }
    }

    /// The best division into at most `k` runs, and a price at which it is the cheapest.
    fn divide(&self, k: usize, ctx: Context) -> Result<Option<(Division, f64)>> {
        let len = self.values.len();
        let mut many = Division { cuts: (0..=len).collect(), error: 0.0 };
        if len <= k {
            return Ok(Some((many, 0.0)));
        }
        let mut few = Division { cuts: vec![0, len], error: self.run(0, len).error };
        if k == 1 {
            return Ok(Some((few, f64::MAX)));
        }
        let mut guess = self.coarse_price(k, ctx)?;
        for pass in 1..=MAX_PASSES {
            // At this price the two cost the same, so whatever is cheaper lies between them.
            let even = (few.error - many.error) / (many.runs() - few.runs()) as f64;
            let price = guess.unwrap_or(even);
            let found = self.cheapest(price, ctx)?;
            let (runs, ratio) = (found.runs(), found.runs() as f64 / k as f64);
            match () {
                () if runs == k => return Ok(Some((found, price))),
                () if few.runs() < runs && runs < k => few = found,
                () if k < runs && runs < many.runs() => many = found,
                () if guess.is_none() => return Ok(Some((splice(&few, &many, k, price), price))),
                () => {}
            }
            // On a smooth density the error falls as 1 / k², and so the price as 1 / k³.
            guess = Some(price * ratio * ratio * ratio).filter(|guess| pass < GUESSES && guess.is_finite());
        }
        Ok(None)
    }

    fn coarse_price(&self, k: usize, ctx: Context) -> Result<Option<f64>> {
        if self.levels[0].len() / COARSE_RUN < k {
            return Ok(None);
        }
        let coarse = Self::new(self.levels[0].iter().map(|block| (block.mean(), block.weight)).collect(), ctx)?;
        Ok(coarse.divide(k, ctx)?.map(|(_, price)| price))
    }

    /// The division with the least error plus `price` for each run.
    fn cheapest(&self, price: f64, ctx: Context) -> Result<Division> {
        let len = self.values.len();
        let mut best = Vec::with_capacity(len + 1);
        best.push(Best::default());
        // Each cut that may yet be the last, and the first end for which it is. Both rise.
        let mut queue = VecDeque::from([(0, 0)]);
        for end in 1..=len {
            if end % 4096 == 0 {
                ctx.check()?;
            }
            while queue.get(1).is_some_and(|next| next.1 <= end) {
                queue.pop_front();
            }
            let (cut, before) = (queue[0].0, best[queue[0].0]);
            let error = before.error + self.run(cut, end).error;
            best.push(Best { error, runs: before.runs + 1, last_cut: cut as u32 });
            if end < len {
                self.enqueue(&mut queue, &best, price);
            }
        }
        let back = |&cut: &usize| (cut > 0).then(|| best[cut].last_cut as usize);
        let mut cuts: Vec<usize> = std::iter::successors(Some(len), back).collect();
        cuts.reverse();
        Ok(Division { cuts, error: best[len].error })
    }

    /// Adds the newest cut. Once a later cut beats an earlier one, it does so for all later ends.
    #[inline(always)]
    fn enqueue(&self, queue: &mut VecDeque<(usize, usize)>, best: &[Best], price: f64) {
        let (cut, len) = (best.len() - 1, self.values.len());
        let mut known_win = None;
        while let Some(&(rival, from)) = queue.back() {
            let (ours, theirs, between) = (best[cut], best[rival], self.run(rival, cut));
            let more_runs = f64::from(ours.runs) - f64::from(theirs.runs);
            let behind = (ours.error - theirs.error - between.error) + price * more_runs;
            let wins = |end: usize| between.joined(self.run(cut, end)).1 > behind;
            let from = from.max(cut + 1);
            if wins(from) {
                known_win = Some(from);
                queue.pop_back();
                continue;
            }
            match known_win {
                Some(win) => queue.push_back((cut, win + 1 - first(win - from, |back| !wins(win - back)))),
                None if wins(len) => queue.push_back((cut, from + first(len - from, |ahead| wins(from + ahead)))),
                None => {}
            }
            return;
        }
        queue.push_back((cut, cut + 1));
    }
}

/// The least number from 1 to `most` that passes a test which `most` passes. Quick if it is small.
#[inline(always)]
fn first(most: usize, test: impl Fn(usize) -> bool) -> usize {
    let (mut fails, mut passes) = (0, most);
    while fails + 1 < passes {
        let next = (2 * fails + 1).min(fails.midpoint(passes));
        *if test(next) { &mut passes } else { &mut fails } = next;
    }
    passes
}

/// Where two divisions are cheapest at one price, so is the start of one with the end of the other,
/// joined where a run of `many` lies within a run of `few`. That reaches every number between.
fn splice(few: &Division, many: &Division, k: usize, price: f64) -> Division {
    let extra = k - few.runs();
    let at = (1..few.runs()).find(|&at| many.cuts[at + extra] <= few.cuts[at]).unwrap_or(few.runs());
    Division { cuts: [&many.cuts[..at + extra], &few.cuts[at..]].concat(), error: few.error - price * extra as f64 }
}
