//! One pass of [`groups`](super::groups) over one block of rows.
//!
//! 1. Loosen the bounds. A row whose lower bounds all stay above its upper bound is done.
//! 2. Score the others against their own group, which tightens the upper bound.
//! 3. Score them against each other group whose bound still fails.
//! 4. Move those that met a lower score to that group.
//! 5. Where the filter cannot tell the best from the rest, decide by exact distances.
//!
//! Bounds are handled 16 rows at a time, and scores 16 centers at a time.

use super::groups::Layout;
use crate::control::Context;
use crate::dataset::{CodeBook, CodeScratch};
use crate::kernel::codes::{Codes, FAR, Margin};
use crate::kernel::list::RowList;
use crate::kernel::panel::{LANES, VACANT};
use crate::kernel::{dispatch, exact};
use crate::{Centers, Error, Points, Result};
use fearless_simd::{f32x16, mask32x16, prelude::*, u32x16};
use std::ops::Range;

/// Covers the rounding of one addition to a bound.
const NUDGE: f32 = 1.0 / (1 << 22) as f32;
/// Rows that go through all panels of a wide group together.
const BATCH: usize = 48;

/// One value for each row of a block, in vectors.
type Column<T> = Vec<[T; LANES]>;

/// One block's bounds.
pub(super) struct Bounds<'a> {
    upper: &'a mut [[f32; LANES]],
    /// Group after group.
    lower: &'a mut [[f32; LANES]],
}

impl<'a> Bounds<'a> {
    pub fn new(floats: &'a mut [f32], block: usize) -> Self {
        let (upper, lower) = floats.as_chunks_mut().0.split_at_mut(block / LANES);
        Self { upper, lower }
    }

    #[inline(always)]
    fn lower_at(&mut self, group: u32, row: usize) -> &mut f32 {
        &mut self.lower.as_flattened_mut()[group as usize * self.upper.len() * LANES + row]
    }
}

/// What a thread reuses from block to block.
pub(super) struct Scratch {
    codes: CodeScratch,
    work: Work,
}

struct Work {
    /// The rows that step 1 left, and those of the step at hand.
    active: RowList,
    list: RowList,
    by_group: Vec<Vec<u16>>,
    /// For each vector, a bit for each row in `active`, and in `list`.
    active_bits: Vec<u16>,
    list_bits: Vec<u16>,
    slack: Column<f32>,
    /// The row's group, and its lowest two scores there.
    group: Column<u32>,
    best: Column<f32>,
    runner_up: Column<f32>,
    /// The group with the lowest score of all, that score, and the lowest in any other group.
    top_group: Column<u32>,
    top: Column<f32>,
    rival: Column<f32>,
    /// A lower bound on the distance to the center with the `best` score.
    own_lower: Column<f32>,
    spare: Column<f32>,
    /// Per lane, the lowest two scores so far and the panel of the lowest, for each row of a batch.
    running: Vec<([f32; LANES], [f32; LANES], [u32; LANES])>,
    /// Rows and the centers that may be nearest to them.
    pairs: Vec<(u16, u32)>,
}

impl Scratch {
    pub fn new(book: &CodeBook, layout: &Layout) -> Self {
        let vectors = book.block / LANES;
        let (floats, numbers) = (|| vec![[0.0; LANES]; vectors], || vec![[0; LANES]; vectors]);
        let work = Work {
            active: RowList::new(book.block),
            list: RowList::new(book.block),
            by_group: vec![Vec::new(); layout.groups],
            active_bits: vec![0; vectors],
            list_bits: vec![0; vectors],
            slack: floats(),
            group: numbers(),
            best: floats(),
            runner_up: floats(),
            top_group: numbers(),
            top: floats(),
            rival: floats(),
            own_lower: floats(),
            spare: floats(),
            running: vec![Default::default(); BATCH],
            pairs: Vec::new(),
        };
        Self { codes: book.scratch(), work }
    }
}

/// What all blocks of a pass share.
#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    pub points: Points<'a>,
    pub book: &'a CodeBook,
    pub layout: &'a Layout,
    pub centers: &'a Centers,
    pub ctx: Context<'a>,
}

impl Sweep<'_> {
    pub fn run(&self, rows: Range<usize>, labels: &mut [u32], mut bounds: Bounds, scratch: &mut Scratch) -> Result<()> {
        let (level, work) = (self.ctx.level, &mut scratch.work);
        dispatch!(level, simd => loosen(simd, self.layout, labels, &mut bounds, work));
        if work.active.is_empty() {
            return Ok(());
        }
        let codes = self.book.codes(level, self.points, rows.clone(), &mut scratch.codes);
        let margin = self.book.frame.margin();
        let block = &mut Block { layout: self.layout, margin, codes, labels, bounds, work };
        dispatch!(level, simd => block.open(simd));
        dispatch!(level, simd => block.score_own_groups(simd));
        if self.layout.groups > 1 {
            dispatch!(level, simd => block.score_other_groups(simd));
            dispatch!(level, simd => block.move_to_top_groups(simd));
        }
        dispatch!(level, simd => block.find_close_pairs(simd));
        self.decide(rows.start, block)
    }

    /// Step 5: gives each close row the nearest of the centers paired with it.
    fn decide(&self, offset: usize, block: &mut Block) -> Result<()> {
        let Block { labels, bounds, work, .. } = block;
        work.pairs.sort_unstable();
        let mut among = Vec::new();
        for pairs in work.pairs.chunk_by(|a, b| a.0 == b.0) {
            let row = usize::from(pairs[0].0);
            among.clear();
            among.extend(pairs.iter().map(|pair| pair.1));
            let (nearest, distance) =
                exact::nearest(self.ctx.level, self.points.row(offset + row), self.centers, &among);
            if !distance.is_finite() {
                return Err(Error::Overflow);
            }
            if std::mem::replace(&mut labels[row], nearest) != nearest {
                // The center with the best score is now one of the others.
                *bounds.lower_at(work.group.as_flattened()[row], row) = work.own_lower.as_flattened()[row];
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32; LANES]) -> f32x16<S> {
    f32x16::load_array_ref(simd, values)
}

#[inline(always)]
fn bits<S: Simd>(mask: mask32x16<S>) -> u16 {
    mask.to_bitmask() as u16
}

/// Step 1.
#[inline(always)]
fn loosen<S: Simd>(simd: S, layout: &Layout, labels: &[u32], bounds: &mut Bounds, work: &mut Work) {
    let (upper, vacant) = bounds.upper.as_flattened_mut().split_at_mut(labels.len());
    vacant.fill(-1.0);
    let last = layout.drift.len() - 1;
    for (upper, &label) in upper.iter_mut().zip(labels) {
        *upper += layout.drift[last.min(label as usize)];
    }
    let floor = &mut work.spare;
    floor.fill([FAR; LANES]);
    for (lower, &drift) in bounds.lower.chunks_exact_mut(floor.len()).zip(&layout.group_drift) {
        for (lower, floor) in lower.iter_mut().zip(floor.iter_mut()) {
            let mut bound = load(simd, lower);
            if drift > 0.0 {
                bound = bound.mul_sub(1.0 - NUDGE, drift).max(0.0);
                bound.store_array(lower);
            }
            bound.min(load(simd, floor)).store_array(floor);
        }
    }
    work.active.clear();
    for (v, (upper, floor)) in bounds.upper.iter_mut().zip(floor).enumerate() {
        let bound = load(simd, upper) * (1.0 + NUDGE);
        bound.store_array(upper);
        work.active_bits[v] = bits(load(simd, floor).simd_le(bound));
        work.active.add(simd, v, work.active_bits[v]);
    }
}

struct Block<'a> {
    layout: &'a Layout,
    margin: Margin,
    codes: Codes<'a>,
    labels: &'a mut [u32],
    bounds: Bounds<'a>,
    work: &'a mut Work,
}

impl Block<'_> {
    #[inline(always)]
    fn norms<S: Simd>(&self, simd: S, v: usize) -> f32x16<S> {
        load(simd, &self.codes.norms.as_chunks().0[v])
    }

    /// Lists the active rows for step 2.
    #[inline(always)]
    fn open<S: Simd>(&mut self, simd: S) {
        for v in 0..self.work.slack.len() {
            self.margin.slack(self.norms(simd, v)).store_array(&mut self.work.slack[v]);
        }
        let work = &mut *self.work;
        work.rival.fill([VACANT; LANES]);
        work.list.copy(&work.active);
        work.list_bits.copy_from_slice(&work.active_bits);
        if self.layout.groups > 1 {
            let (group, last) = (work.group.as_flattened_mut(), self.layout.group_of.len() - 1);
            for row in work.active.iter() {
                group[row] = self.layout.group_of[last.min(self.labels[row] as usize)];
            }
        }
    }

    /// Step 2: labels each listed row with the best center of its group, and sets its bounds there.
    #[inline(always)]
    fn score_own_groups<S: Simd>(&mut self, simd: S) {
        let (layout, work) = (self.layout, &mut *self.work);
        if layout.groups > 1 {
            work.by_group.iter_mut().for_each(Vec::clear);
            for row in work.list.iter() {
                work.by_group[work.group.as_flattened()[row] as usize].push(row as u16);
            }
        }
        let (best, runner_up) = (work.best.as_flattened_mut(), work.runner_up.as_flattened_mut());
        for (group, rows) in work.by_group.iter().enumerate() {
            let rows = if layout.groups > 1 { rows } else { work.list.as_slice() };
            two_lowest(
                simd,
                layout,
                group,
                self.codes,
                rows,
                &mut work.running,
                #[inline(always)]
                |row, slot, lowest, next| {
                    (self.labels[row], best[row], runner_up[row]) = (layout.order[slot], lowest, next);
                },
            );
        }
        for v in 0..self.work.list_bits.len() {
            let (norms, work) = (self.norms(simd, v), &mut *self.work);
            if work.list_bits[v] == 0 {
                continue;
            }
            let listed = mask32x16::from_bitmask(simd, work.list_bits[v].into());
            let (best, slack) = (load(simd, &work.best[v]), load(simd, &work.slack[v]));
            let upper = &mut self.bounds.upper[v];
            listed.select(self.margin.upper(best, norms, slack), load(simd, upper)).store_array(upper);
            self.margin.lower(best, norms, slack).store_array(&mut work.own_lower[v]);
            self.margin.lower(load(simd, &work.runner_up[v]), norms, slack).store_array(&mut work.spare[v]);
        }
        let work = &*self.work;
        for row in work.list.iter() {
            *self.bounds.lower_at(work.group.as_flattened()[row], row) = work.spare.as_flattened()[row];
        }
    }

    /// Step 3.
    #[inline(always)]
    fn score_other_groups<S: Simd>(&mut self, simd: S) {
        let (layout, work, vectors) = (self.layout, &mut *self.work, self.bounds.upper.len());
        work.top.copy_from_slice(&work.best);
        work.top_group.copy_from_slice(&work.group);
        for (group, lower) in self.bounds.lower.chunks_exact_mut(vectors).enumerate() {
            work.list.clear();
            for (v, lower) in lower.iter().enumerate() {
                let fails = load(simd, lower).simd_le(load(simd, &self.bounds.upper[v]));
                work.list_bits[v] = bits(fails & u32x16::load_array_ref(simd, &work.group[v]).simd_ne(group as u32));
                work.list.add(simd, v, work.list_bits[v]);
            }
            if work.list.is_empty() {
                continue;
            }
            work.spare.fill([VACANT; LANES]);
            let lowest = work.spare.as_flattened_mut();
            for panel in layout.panels_of(group) {
                layout.panels.score(
                    simd,
                    panel,
                    self.codes,
                    work.list.as_slice(),
                    #[inline(always)]
                    |_, row, scores| {
                        let score = scores.reduce_min();
                        lowest[row] = if score < lowest[row] { score } else { lowest[row] };
                    },
                );
            }
            for (v, lower) in lower.iter_mut().enumerate().filter(|&(v, _)| work.list_bits[v] != 0) {
                let (score, top) = (load(simd, &work.spare[v]), load(simd, &work.top[v]));
                let bound = self.margin.lower(
                    score,
                    load(simd, &self.codes.norms.as_chunks().0[v]),
                    load(simd, &work.slack[v]),
                );
                score.simd_lt(VACANT).select(bound, load(simd, lower)).store_array(lower);
                score.max(top).min(load(simd, &work.rival[v])).store_array(&mut work.rival[v]);
                score.min(top).store_array(&mut work.top[v]);
                let top_group = u32x16::load_array_ref(simd, &work.top_group[v]);
                score
                    .simd_lt(top)
                    .select(u32x16::splat(simd, group as u32), top_group)
                    .store_array(&mut work.top_group[v]);
            }
        }
    }

    /// Step 4.
    #[inline(always)]
    fn move_to_top_groups<S: Simd>(&mut self, simd: S) {
        let work = &mut *self.work;
        work.list.clear();
        for v in 0..work.top.len() {
            work.list_bits[v] = bits(load(simd, &work.top[v]).simd_lt(load(simd, &work.best[v])));
            work.list.add(simd, v, work.list_bits[v]);
        }
        for row in work.list.iter() {
            let left = std::mem::replace(&mut work.group.as_flattened_mut()[row], work.top_group.as_flattened()[row]);
            *self.bounds.lower_at(left, row) = work.own_lower.as_flattened()[row];
        }
        if !work.list.is_empty() {
            dispatch!(simd.level(), simd => self.score_own_groups(simd));
        }
    }

    /// Pairs each row that the filter left open with every center that may be its nearest.
    #[inline(always)]
    fn find_close_pairs<S: Simd>(&mut self, simd: S) {
        let mut any = 0;
        for v in 0..self.work.top.len() {
            let (norms, work) = (self.norms(simd, v), &mut *self.work);
            let ceiling = self.margin.ceiling(load(simd, &self.bounds.upper[v]), norms, load(simd, &work.slack[v]));
            let close = load(simd, &work.runner_up[v]).min(load(simd, &work.rival[v])).simd_le(ceiling);
            ceiling.store_array(&mut work.spare[v]);
            work.active_bits[v] &= bits(close);
            any |= work.active_bits[v];
        }
        let (layout, work) = (self.layout, &mut *self.work);
        work.pairs.clear();
        if any == 0 {
            return;
        }
        for (group, lower) in self.bounds.lower.chunks_exact(work.top.len()).enumerate() {
            work.list.clear();
            for (v, &close) in work.active_bits.iter().enumerate().filter(|&(_, &close)| close != 0) {
                let fails = load(simd, &lower[v]).simd_le(load(simd, &self.bounds.upper[v]));
                let own = u32x16::load_array_ref(simd, &work.group[v]).simd_eq(group as u32);
                work.list.add(simd, v, close & bits(fails | own));
            }
            for panel in layout.panels_of(group) {
                layout.panels.score(
                    simd,
                    panel,
                    self.codes,
                    work.list.as_slice(),
                    #[inline(always)]
                    |_, row, scores| {
                        let mut lanes = bits(scores.simd_le(work.spare.as_flattened()[row]));
                        while lanes != 0 {
                            work.pairs
                                .push((row as u16, layout.order[panel * LANES + lanes.trailing_zeros() as usize]));
                            lanes &= lanes - 1;
                        }
                    },
                );
            }
        }
    }
}

/// Hands `take` each row, the slot of its lowest score in the group, that score, and the next lowest.
#[inline(always)]
fn two_lowest<S: Simd>(
    simd: S,
    layout: &Layout,
    group: usize,
    codes: Codes,
    rows: &[u16],
    running: &mut [([f32; LANES], [f32; LANES], [u32; LANES])],
    mut take: impl FnMut(usize, usize, f32, f32),
) {
    let panels = layout.panels_of(group);
    if panels.len() == 1 {
        return layout.panels.score(
            simd,
            panels.start,
            codes,
            rows,
            #[inline(always)]
            |_, row, scores| {
                let (lane, lowest, next) = across_lanes(scores, f32x16::splat(simd, VACANT));
                take(row, panels.start * LANES + lane, lowest, next);
            },
        );
    }
    for rows in rows.chunks(BATCH) {
        running[..rows.len()].fill(([VACANT; LANES], [VACANT; LANES], [0; LANES]));
        for panel in panels.clone() {
            layout.panels.score(
                simd,
                panel,
                codes,
                rows,
                #[inline(always)]
                |place, _, scores| {
                    let (lowest, next, found_in) = &mut running[place];
                    let before = load(simd, lowest);
                    scores.max(before).min(load(simd, next)).store_array(next);
                    scores.min(before).store_array(lowest);
                    let kept = u32x16::load_array_ref(simd, found_in);
                    scores.simd_lt(before).select(u32x16::splat(simd, panel as u32), kept).store_array(found_in);
                },
            );
        }
        for (&row, (lowest, next, found_in)) in rows.iter().zip(running.iter()) {
            let (lane, lowest, next) = across_lanes(load(simd, lowest), load(simd, next));
            take(row.into(), found_in[lane] as usize * LANES + lane, lowest, next);
        }
    }
}

/// From each lane's lowest two scores: the lane of the lowest of all, that score, and the next lowest.
#[inline(always)]
fn across_lanes<S: Simd>(lowest: f32x16<S>, next: f32x16<S>) -> (usize, f32, f32) {
    let least = lowest.reduce_min();
    let winners = lowest.simd_eq(least);
    let others = winners.select(next, lowest).reduce_min();
    let lanes = bits(winners);
    (lanes.trailing_zeros() as usize % LANES, least, if lanes.is_power_of_two() { others } else { least })
}
