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
use super::rivals::{Rival, nearest_and_rivals};
use crate::control::Context;
use crate::dataset::{CodeBook, CodeScratch};
use crate::kernel::codes::{Codes, FAR, Margin};
use crate::kernel::list::{RowList, gather, scatter};
use crate::kernel::panel::{BATCH, LANES, Line, Listed, Ranking, VACANT};
use crate::kernel::{dispatch, exact, prefetch};
use crate::points::typed;
use crate::{Centers, Error, Points, Result};
use fearless_simd::{f32x16, mask32x16, prelude::*, u32x16};
use std::ops::Range;

/// Covers the rounding of one addition to a bound.
const NUDGE: f32 = 1.0 / (1 << 22) as f32;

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
    /// The rows of the step at hand, and for each vector a bit for each of them.
    list: RowList,
    listed: Vec<u16>,
    /// For each vector, a bit for each row that is not settled yet.
    open: Vec<u16>,
    /// The row's own group, and a lower bound on the distance to its own center.
    group: Column<u32>,
    own_lower: Column<f32>,
    /// The row's least lower bound, and the group that has it.
    floor: Column<f32>,
    floor_group: Column<u32>,
    spare: Column<f32>,
    /// The listed rows by their own groups, each in whole batches, and where each group ends.
    sorted: Vec<u16>,
    ends: Vec<usize>,
    /// What the kernel found, in the order of its list.
    best: Column<f32>,
    next: Column<f32>,
    slots: Column<u32>,
    centers: Column<u32>,
    lengths: Column<f32>,
    tile: Vec<Line>,
    /// Rows and the centers that may be nearest to them.
    pairs: Vec<(u16, u32)>,
}

impl Scratch {
    pub fn new(book: &CodeBook, layout: &Layout) -> Self {
        let (vectors, padded) = (book.block / LANES, (book.block + BATCH * layout.groups).div_ceil(LANES));
        let (floats, numbers) = (|len| vec![[0.0; LANES]; len], |len| vec![[0; LANES]; len]);
        let work = Work {
            list: RowList::new(book.block),
            listed: vec![0; vectors],
            open: vec![0; vectors],
            group: numbers(vectors),
            own_lower: floats(vectors),
            floor: floats(vectors),
            floor_group: numbers(vectors),
            spare: floats(vectors),
            sorted: vec![0; padded * LANES],
            ends: vec![0; layout.groups],
            best: floats(padded),
            next: floats(padded),
            slots: numbers(padded),
            centers: numbers(padded),
            lengths: floats(padded),
            tile: bytemuck::zeroed_vec(if layout.across { book.frame.stride() / 2 } else { 0 }),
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
    /// Upper bounds are stretched to cover this many times the squared distance.
    pub reach: f64,
    pub ctx: Context<'a>,
}

/// What the exact distances of a block's close calls showed.
#[derive(Default)]
pub(super) struct Close {
    pub tied: bool,
    pub rivals: Vec<Rival>,
}

impl Sweep<'_> {
    pub fn run(
        &self,
        rows: Range<usize>,
        labels: &mut [u32],
        mut bounds: Bounds,
        scratch: &mut Scratch,
    ) -> Result<Close> {
        let (level, work) = (self.ctx.level, &mut scratch.work);
        let stretch = self.reach.sqrt() as f32 * (1.0 + NUDGE);
        dispatch!(level, simd => loosen(simd, self.layout, stretch, labels, &mut bounds, work));
        if work.list.is_empty() {
            return Ok(Close::default());
        }
        let codes = self.book.codes(level, self.points, rows.clone(), &mut scratch.codes);
        let margin = self.book.frame.margin();
        let block = &mut Block { layout: self.layout, margin, stretch, codes, labels, bounds, work };
        block.look_up_groups();
        dispatch!(level, simd => block.score_own_groups(simd, self.book.is_stored()));
        if self.layout.groups > 1 {
            dispatch!(level, simd => block.score_other_groups(simd));
            dispatch!(level, simd => block.move_to_nearer_groups(simd));
            dispatch!(level, simd => block.score_own_groups(simd, false));
        }
        dispatch!(level, simd => block.find_close_pairs(simd));
        self.decide(rows.start, block)
    }

    /// Step 5: gives each close row the nearest of the centers paired with it.
    fn decide(&self, offset: usize, block: &mut Block) -> Result<Close> {
        let Block { labels, bounds, work, .. } = block;
        work.pairs.sort_unstable();
        let (mut close, mut measured) = (Close::default(), Vec::new());
        let mut rows = work.pairs.chunk_by(|a, b| a.0 == b.0).peekable();
        while let Some(pairs) = rows.next() {
            if let Some(next) = rows.peek() {
                typed!(self.points.row(offset + usize::from(next[0].0)).values, values => prefetch(values));
            }
            let row = usize::from(pairs[0].0);
            measured.clear();
            for &(_, center) in pairs {
                measured.push((
                    exact::to_center(self.ctx.level, self.points.row(offset + row), self.centers, center as usize),
                    center,
                ));
            }
            let (distance, nearest) = nearest_and_rivals(offset + row, &measured, self.reach, &mut close.rivals);
            if !distance.is_finite() {
                return Err(Error::Overflow);
            }
            close.tied |= measured.iter().any(|&other| other.0 == distance && other.1 != nearest);
            if std::mem::replace(&mut labels[row], nearest) != nearest {
                // The center with the best score is now one of the others.
                *bounds.lower_at(work.group.as_flattened()[row], row) = work.own_lower.as_flattened()[row];
            }
        }
        Ok(close)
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

#[inline(always)]
fn batched<T>(column: &mut Column<T>) -> &mut [[T; BATCH]] {
    column.as_flattened_mut().as_chunks_mut().0
}

/// Step 1.
#[inline(always)]
fn loosen<S: Simd>(simd: S, layout: &Layout, stretch: f32, labels: &[u32], bounds: &mut Bounds, work: &mut Work) {
    gather(&layout.drift, labels, work.spare.as_flattened_mut());
    // Lanes past the last row never fail.
    bounds.upper.as_flattened_mut()[labels.len()..].fill(-1.0);
    work.spare.as_flattened_mut()[labels.len()..].fill(0.0);
    let floor = &mut work.floor[..];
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
    for (((upper, drift), floor), open) in bounds.upper.iter_mut().zip(&work.spare).zip(floor).zip(&mut work.open) {
        let bound = load(simd, drift).mul_add(stretch, load(simd, upper)) * (1.0 + NUDGE);
        bound.store_array(upper);
        *open = bits(load(simd, floor).simd_le(bound));
    }
    work.list.set(simd, &work.open);
}

impl Work {
    /// Puts the listed rows into `sorted`, group by group.
    #[inline(always)]
    fn sort_by_group(&mut self) {
        if let [end] = &mut self.ends[..] {
            let rows = self.list.batches().as_flattened();
            *end = rows.len();
            return self.sorted[..rows.len()].copy_from_slice(rows);
        }
        let (rows, group) = (self.list.as_slice(), self.group.as_flattened());
        let (ends, sorted) = (&mut self.ends[..], &mut self.sorted[..]);
        ends.fill(0);
        rows.iter().for_each(|&row| ends[group[usize::from(row)] as usize] += 1);
        let mut total = 0;
        for end in ends.iter_mut() {
            total += std::mem::replace(end, total).next_multiple_of(BATCH);
        }
        for &row in rows {
            let end = &mut ends[group[usize::from(row)] as usize];
            sorted[*end] = row;
            *end += 1;
        }
        for end in ends {
            while !end.is_multiple_of(BATCH) {
                sorted[*end] = sorted[*end - 1];
                *end += 1;
            }
        }
    }
}

struct Block<'a> {
    layout: &'a Layout,
    margin: Margin,
    stretch: f32,
    codes: Codes<'a>,
    labels: &'a mut [u32],
    bounds: Bounds<'a>,
    work: &'a mut Work,
}

impl Block<'_> {
    fn look_up_groups(&mut self) {
        if self.layout.groups > 1 {
            gather(&self.layout.group_of, self.labels, self.work.group.as_flattened_mut());
        }
    }

    /// Step 2: labels each listed row with the best center of its group, and sets its bounds there.
    #[inline(always)]
    fn score_own_groups<S: Simd>(&mut self, simd: S, fetch: bool) {
        let (layout, codes, margin, work) = (self.layout, self.codes, self.margin, &mut *self.work);
        work.sort_by_group();
        let mut done = 0;
        for (group, &end) in work.ends.iter().enumerate() {
            let batches = std::mem::replace(&mut done, end) / BATCH..end / BATCH;
            if !batches.is_empty() {
                let (best, next, slots) = (batched(&mut work.best), batched(&mut work.next), batched(&mut work.slots));
                let out = Ranking {
                    best: &mut best[batches.start..],
                    next: &mut next[batches.start..],
                    slots: &mut slots[batches.start..],
                };
                let rows = Listed { codes, batches: &work.sorted.as_chunks().0[batches], fetch };
                match layout.across {
                    true => simd.vectorize(
                        #[inline(always)]
                        || layout.panels.two_lowest_across(simd, rows, &mut work.tile, out),
                    ),
                    false => simd.vectorize(
                        #[inline(always)]
                        || layout.panels.two_lowest(simd, layout.panels_of(group), rows, out),
                    ),
                }
            }
        }
        let rows = &work.sorted[..done];
        gather(codes.lengths, rows, work.lengths.as_flattened_mut());
        // Scores become bounds in place; the lengths give way to the upper bounds.
        for ((best, next), lengths) in
            work.best.iter_mut().zip(&mut work.next).zip(&mut work.lengths).take(done.div_ceil(LANES))
        {
            let (score, length) = (load(simd, best), load(simd, lengths));
            (margin.upper(score, length) * self.stretch).store_array(lengths);
            margin.lower(score, length).store_array(best);
            margin.lower(load(simd, next), length).store_array(next);
        }
        gather(&layout.order, &work.slots.as_flattened()[..done], work.centers.as_flattened_mut());
        scatter(work.centers.as_flattened(), rows, self.labels);
        scatter(work.lengths.as_flattened(), rows, self.bounds.upper.as_flattened_mut());
        scatter(work.best.as_flattened(), rows, work.own_lower.as_flattened_mut());
        let mut start = 0;
        for (lower, &end) in self.bounds.lower.chunks_exact_mut(self.bounds.upper.len()).zip(&work.ends) {
            scatter(&work.next.as_flattened()[start..], &rows[start..end], lower.as_flattened_mut());
            start = end;
        }
    }

    /// Step 3.
    #[inline(always)]
    fn score_other_groups<S: Simd>(&mut self, simd: S) {
        let (layout, codes, margin, work) = (self.layout, self.codes, self.margin, &mut *self.work);
        let (upper, vectors) = (&*self.bounds.upper, self.bounds.upper.len());
        let (own, lengths) = (&work.group[..vectors], &codes.lengths.as_chunks().0[..vectors]);
        let (floor, floor_group) = (&mut work.floor[..vectors], &mut work.floor_group[..vectors]);
        let (listed, spare) = (&mut work.listed[..vectors], &mut work.spare[..vectors]);
        floor.fill([FAR; LANES]);
        spare.fill([VACANT; LANES]);
        for (group, lower) in self.bounds.lower.chunks_exact_mut(vectors).enumerate() {
            for v in 0..vectors {
                let other = u32x16::load_array_ref(simd, &own[v]).simd_ne(group as u32);
                listed[v] = bits(load(simd, &lower[v]).simd_le(load(simd, &upper[v])) & other);
            }
            if listed.iter().fold(0, |any, bits| any | bits) == 0 {
                continue;
            }
            work.list.set(simd, listed);
            let (rows, out) = (Listed { codes, batches: work.list.batches(), fetch: false }, batched(&mut work.best));
            simd.vectorize(
                #[inline(always)]
                || layout.panels.lowest(simd, layout.panels_of(group), rows, out),
            );
            scatter(work.best.as_flattened(), rows.batches.as_flattened(), spare.as_flattened_mut());
            for v in (0..vectors).filter(|&v| listed[v] != 0) {
                // The `max` changes nothing, but keeps the compiler from a masked store, which is slow on AMD.
                let score = load(simd, &std::mem::replace(&mut spare[v], [VACANT; LANES]));
                let (bound, least) = (margin.lower(score, load(simd, &lengths[v])), load(simd, &floor[v]));
                score.simd_lt(VACANT).select(bound, load(simd, &lower[v])).max(0.0).store_array(&mut lower[v]);
                let before = u32x16::load_array_ref(simd, &floor_group[v]);
                bound.simd_lt(least).select(u32x16::splat(simd, group as u32), before).store_array(&mut floor_group[v]);
                bound.min(least).store_array(&mut floor[v]);
            }
        }
    }

    /// Step 4: lists the rows that met a lower score in another group, and makes that their own.
    #[inline(always)]
    fn move_to_nearer_groups<S: Simd>(&mut self, simd: S) {
        let work = &mut *self.work;
        for (((listed, open), floor), own) in
            work.listed.iter_mut().zip(&work.open).zip(&work.floor).zip(&work.own_lower)
        {
            *listed = open & bits(load(simd, floor).simd_lt(load(simd, own)));
        }
        work.list.set(simd, &work.listed);
        for row in work.list.as_slice().iter().map(|&row| usize::from(row)) {
            let left = std::mem::replace(&mut work.group.as_flattened_mut()[row], work.floor_group.as_flattened()[row]);
            *self.bounds.lower_at(left, row) = work.own_lower.as_flattened()[row];
        }
    }

    /// Pairs each row whose bounds still overlap with every center that may be its nearest.
    #[inline(always)]
    fn find_close_pairs<S: Simd>(&mut self, simd: S) {
        let (layout, codes, work) = (self.layout, self.codes, &mut *self.work);
        let (upper, lower, vectors) = (&*self.bounds.upper, &*self.bounds.lower, self.bounds.upper.len());
        let mut close = Vec::new();
        for v in (0..vectors).filter(|&v| work.open[v] != 0) {
            let mut floor = f32x16::splat(simd, FAR);
            for lower in lower[v..].iter().step_by(vectors) {
                floor = floor.min(load(simd, lower));
            }
            let overlap = bits(floor.simd_le(load(simd, &upper[v])));
            if overlap != 0 {
                let length = load(simd, &codes.lengths.as_chunks().0[v]);
                self.margin.ceiling(load(simd, &upper[v]), length).store_array(&mut work.spare[v]);
                close.push((v, overlap));
            }
        }
        work.pairs.clear();
        for (group, lower) in lower.chunks_exact(vectors).enumerate().filter(|_| !close.is_empty()) {
            work.list.clear();
            for &(v, overlap) in &close {
                let own = u32x16::load_array_ref(simd, &work.group[v]).simd_eq(group as u32);
                work.list.add(simd, v, overlap & bits(load(simd, &lower[v]).simd_le(load(simd, &upper[v])) | own));
            }
            let (count, batches) = (work.list.as_slice().len(), work.list.batches());
            for panel in layout.panels_of(group) {
                layout.panels.score(
                    simd,
                    panel,
                    Listed { codes, batches, fetch: false },
                    #[inline(always)]
                    |place, scores| {
                        for (row, scores) in batches[place].into_iter().zip(scores).take(count - place * BATCH) {
                            let mut lanes = bits(scores.simd_le(work.spare.as_flattened()[usize::from(row)]));
                            while lanes != 0 {
                                work.pairs.push((row, layout.order[panel * LANES + lanes.trailing_zeros() as usize]));
                                lanes &= lanes - 1;
                            }
                        }
                    },
                );
            }
        }
    }
}
