//! Steps 1 to 4 of a [`sweep`](super::sweep), on one block of rows.
//!
//! Bounds are handled 16 rows at a time, and scores 16 centers at a time.

use super::drift::{Drift, NUDGE, fresh};
use super::groups::Layout;
use crate::dataset::CodeBook;
use crate::kernel::codes::{Codes, FAR, Margin};
use crate::kernel::list::{RowList, gather, places, scatter};
use crate::kernel::panel::{BATCH, Coded, LANES, Line, Listed, Panels, Ranking};
use crate::kernel::{Level, dispatch};
use fearless_simd::{f32x16, mask32x16, prelude::*, u8x16, u32x16};

/// One value for each row of a block, in vectors.
type Column<T> = Vec<[T; LANES]>;

/// One block's bounds.
pub(super) struct Bounds<'a> {
    pub upper: &'a mut [[f32; LANES]],
    /// Group after group.
    pub lower: &'a mut [[f32; LANES]],
}

impl<'a> Bounds<'a> {
    pub fn new(floats: &'a mut [f32], block: usize) -> Self {
        let (upper, lower) = floats.as_chunks_mut().0.split_at_mut(block / LANES);
        Self { upper, lower }
    }

    #[inline(always)]
    pub fn lower_at(&mut self, group: u32, row: usize) -> &mut f32 {
        &mut self.lower.as_flattened_mut()[group as usize * self.upper.len() * LANES + row]
    }
}

/// Scratch space for the steps.
pub(super) struct Work {
    /// The rows of the step at hand, and for each vector a bit for each of them.
    pub list: RowList,
    listed: Vec<u16>,
    /// For each vector, a bit for each row that is not settled yet.
    pub open: Vec<u16>,
    /// The row's own group, and its lowest score there.
    pub group: Column<u32>,
    own_score: Column<f32>,
    /// The row's lowest score in any group, and that group if it is another.
    pub floor: Column<f32>,
    floor_group: Column<u32>,
    pub spare: Column<f32>,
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
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, values: &[f32; LANES]) -> f32x16<S> {
    f32x16::load_array_ref(simd, values)
}

#[inline(always)]
pub(super) fn bits<S: Simd>(mask: mask32x16<S>) -> u16 {
    mask.to_bitmask() as u16
}

#[inline(always)]
fn batched<T>(column: &mut Column<T>) -> &mut [[T; BATCH]] {
    column.as_flattened_mut().as_chunks_mut().0
}

/// Step 1.
#[inline(always)]
pub(super) fn loosen<S: Simd>(
    simd: S,
    drift: &Drift,
    stretch: f32,
    labels: &[u32],
    bounds: &mut Bounds,
    work: &mut Work,
) {
    gather(&drift.steps, labels, work.spare.as_flattened_mut());
    // Lanes past the last row never fail.
    bounds.upper.as_flattened_mut()[labels.len()..].fill(-1.0);
    work.spare.as_flattened_mut()[labels.len()..].fill(0.0);
    let floor = &mut work.floor[..];
    floor.fill([FAR; LANES]);
    for (lower, drift) in bounds.lower.chunks_exact_mut(floor.len()).zip(&drift.groups) {
        // A copy stays in registers.
        let drift = drift.clone();
        for (lower, floor) in lower.iter_mut().zip(floor.iter_mut()) {
            let mut bound = load(simd, lower);
            if drift.stirred {
                bound = drift.loosen(bound);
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
    pub fn new(book: &CodeBook, layout: &Layout) -> Self {
        let (vectors, padded) = (book.block / LANES, (book.block + BATCH * layout.groups).div_ceil(LANES));
        let (floats, numbers) = (|len| vec![[0.0; LANES]; len], |len| vec![[0; LANES]; len]);
        Self {
            list: RowList::new(book.block),
            listed: vec![0; vectors],
            open: vec![0; vectors],
            group: numbers(vectors),
            own_score: floats(vectors),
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
        }
    }

    /// Lists those of the `open` rows that lie in one region, and leaves only them open.
    #[inline(always)]
    pub fn open_region<S: Simd>(&mut self, simd: S, open: &[u16], regions: &[u8], region: u8) {
        for ((here, open), regions) in self.open.iter_mut().zip(open).zip(regions.as_chunks().0) {
            *here = open & u8x16::load_array_ref(simd, regions).simd_eq(region).to_bitmask() as u16;
        }
        self.list.set(simd, &self.open);
    }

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

pub(super) struct Block<'a> {
    pub layout: &'a Layout,
    pub coded: &'a Coded,
    pub margin: Margin,
    pub stretch: f32,
    pub codes: Codes<'a>,
    pub labels: &'a mut [u32],
    pub bounds: Bounds<'a>,
    pub work: &'a mut Work,
}

impl Block<'_> {
    pub fn look_up_groups(&mut self) {
        if self.layout.groups > 1 {
            gather(&self.layout.group_of, self.labels, self.work.group.as_flattened_mut());
        }
    }

    /// Step 2: labels each listed row with the best center of its group, and sets its bounds there.
    pub fn score_own_groups(&mut self, level: Level, fetch: bool) {
        dispatch!(level, simd => self.score_own_groups_with(simd, fetch));
    }

    #[inline(always)]
    fn score_own_groups_with<S: Simd>(&mut self, simd: S, fetch: bool) {
        let panels = &self.coded.panels;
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
                        || panels.two_lowest_across(simd, rows, &mut work.tile, out),
                    ),
                    false => simd.vectorize(
                        #[inline(always)]
                        || panels.two_lowest(simd, layout.panels_of(group), rows, out),
                    ),
                }
            }
        }
        let rows = &work.sorted[..done];
        gather(codes.lengths, rows, work.lengths.as_flattened_mut());
        if layout.groups > 1 {
            scatter(work.best.as_flattened(), rows, work.own_score.as_flattened_mut());
        }
        // Scores become bounds in place.
        for ((best, next), lengths) in
            work.best.iter_mut().zip(&mut work.next).zip(&work.lengths).take(done.div_ceil(LANES))
        {
            (margin.upper(load(simd, best), load(simd, lengths)) * self.stretch).store_array(best);
            fresh(margin.lower(load(simd, next), load(simd, lengths))).store_array(next);
        }
        gather(&layout.order, &work.slots.as_flattened()[..done], work.centers.as_flattened_mut());
        scatter(work.centers.as_flattened(), rows, self.labels);
        scatter(work.best.as_flattened(), rows, self.bounds.upper.as_flattened_mut());
        let mut start = 0;
        for (lower, &end) in self.bounds.lower.chunks_exact_mut(self.bounds.upper.len()).zip(&work.ends) {
            scatter(&work.next.as_flattened()[start..], &rows[start..end], lower.as_flattened_mut());
            start = end;
        }
    }

    /// About how many lower bounds are not above their row's upper bound: every fourth vector is counted.
    #[inline(always)]
    pub fn count_failures<S: Simd>(&self, simd: S) -> usize {
        let mut count = 0;
        for lower in self.bounds.lower.chunks_exact(self.bounds.upper.len()) {
            for ((lower, upper), open) in lower.iter().zip(&*self.bounds.upper).zip(&self.work.open).step_by(4) {
                count += 4 * (open & bits(load(simd, lower).simd_le(load(simd, upper)))).count_ones() as usize;
            }
        }
        count
    }

    /// Step 3, with codes, or with sketches and their `errors`. Returns the number of scored rows and groups.
    #[inline(always)]
    pub fn score_other_groups<S: Simd, const SKETCH: bool>(
        &mut self,
        simd: S,
        panels: &Panels<SKETCH>,
        codes: Codes,
        errors: &[f32],
    ) -> usize {
        let (layout, margin, work, mut scored) = (self.layout, self.margin, &mut *self.work, 0);
        let (upper, vectors) = (&*self.bounds.upper, self.bounds.upper.len());
        let (own, open, listed) = (&work.group[..vectors], &work.open[..vectors], &mut work.listed[..vectors]);
        work.floor.copy_from_slice(&work.own_score);
        for (group, lower) in self.bounds.lower.chunks_exact_mut(vectors).enumerate() {
            for v in 0..vectors {
                let other = u32x16::load_array_ref(simd, &own[v]).simd_ne(group as u32);
                listed[v] = open[v] & bits(load(simd, &lower[v]).simd_le(load(simd, &upper[v])) & other);
            }
            if listed.iter().fold(0, |any, bits| any | bits) == 0 {
                continue;
            }
            work.list.set(simd, listed);
            scored += work.list.as_slice().len();
            let (listed, out) = (Listed { codes, batches: work.list.batches(), fetch: false }, batched(&mut work.best));
            simd.vectorize(
                #[inline(always)]
                || panels.lowest(simd, layout.panels_of(group), listed, out),
            );
            let (rows, error) = (listed.batches.as_flattened(), panels.error(layout.panels_of(group)));
            gather(codes.lengths, rows, work.lengths.as_flattened_mut());
            gather(work.floor.as_flattened(), rows, work.next.as_flattened_mut());
            if SKETCH {
                gather(errors, rows, work.spare.as_flattened_mut());
            }
            for (v, rows) in rows.chunks(LANES).enumerate() {
                let score = load(simd, &work.best[v]);
                let mut bound = margin.lower(score, load(simd, &work.lengths[v]));
                if SKETCH {
                    bound -= margin.sketched(load(simd, &work.spare[v]) + error);
                }
                fresh(bound).store_array(&mut work.lengths[v]);
                for lane in places(bits(score.simd_lt(load(simd, &work.next[v]))) & u16::MAX >> (LANES - rows.len())) {
                    work.floor.as_flattened_mut()[usize::from(rows[lane])] = work.best[v][lane];
                    work.floor_group.as_flattened_mut()[usize::from(rows[lane])] = group as u32;
                }
            }
            scatter(work.lengths.as_flattened(), rows, lower.as_flattened_mut());
        }
        scored
    }

    /// Step 4: the rows that met a lower score in another group make that their own, and take step 2 again.
    pub fn move_to_nearer_groups(&mut self, level: Level) {
        let work = &mut *self.work;
        dispatch!(level, simd => {
            for (v, listed) in work.listed.iter_mut().enumerate() {
                let own = load(simd, &work.own_score[v]);
                *listed = work.open[v] & bits(load(simd, &work.floor[v]).simd_lt(own));
                if *listed != 0 {
                    let lengths = load(simd, &self.codes.lengths.as_chunks().0[v]);
                    fresh(self.margin.lower(own, lengths)).store_array(&mut work.spare[v]);
                }
            }
            work.list.set(simd, &work.listed);
        });
        for row in work.list.as_slice().iter().map(|&row| usize::from(row)) {
            let left = std::mem::replace(&mut work.group.as_flattened_mut()[row], work.floor_group.as_flattened()[row]);
            *self.bounds.lower_at(left, row) = work.spare.as_flattened()[row];
        }
        self.score_own_groups(level, false);
    }
}
