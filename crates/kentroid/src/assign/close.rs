//! The last step of a [`sweep`](super::sweep): exact distances, where the filter cannot tell the best center
//! from the rest.
//!
//! What they show goes back into the bounds. So even where the filter is too coarse for the data, rows
//! are looked at again only when centers have moved enough to matter.

use super::block::{Block, bits, load};
use super::drift::{fresh, fresh_one};
use super::rivals::Rival;
use super::sweep::Sweep;
use crate::kernel::codes::FAR;
use crate::kernel::list::places;
use crate::kernel::panel::{BATCH, LANES, Listed};
use crate::kernel::{dispatch, exact, prefetch, rows_ahead};
use crate::points::typed;
use crate::{Error, Result};
use fearless_simd::{mask32x16, prelude::*, u32x16};

/// What the exact distances of a block's close calls showed.
#[derive(Default)]
pub(super) struct Close {
    /// False if no label rests on a tie.
    pub tied: bool,
    /// In order.
    pub rivals: Vec<Rival>,
}

/// What a thread reuses from block to block.
#[derive(Default)]
pub(super) struct Calls {
    /// Each vector that has close rows, with a bit for each of them.
    vectors: Vec<(usize, u16)>,
    /// Rows and the centers of one panel that may be nearest to them, and their squared distances.
    pairs: Vec<(u16, u32)>,
    distances: Vec<f64>,
    /// For each row, the least squared distance so far and its center.
    nearest: Vec<(f64, u32)>,
    /// Rows and centers that may turn out to be rivals.
    losers: Vec<(u16, u32, f64)>,
}

const NONE: (f64, u32) = (f64::INFINITY, u32::MAX);

impl Sweep<'_> {
    /// Gives each row whose bounds overlap its nearest center. The block begins at row `offset`.
    pub(super) fn decide(&self, offset: usize, block: &mut Block, calls: &mut Calls, close: &mut Close) -> Result<()> {
        let level = self.ctx.level;
        dispatch!(level, simd => block.find_close_rows(simd, &mut calls.vectors));
        if calls.vectors.is_empty() {
            return Ok(());
        }
        let rows =
            calls.vectors.iter().flat_map(|&(vector, lanes)| places(lanes).map(move |lane| LANES * vector + lane));
        for row in rows.take(4 * rows_ahead(self.points.cols())) {
            typed!(self.points.row(offset + row).values, values => prefetch(values));
        }
        calls.nearest.resize(block.labels.len().max(calls.nearest.len()), NONE);
        for group in 0..self.layout.groups {
            dispatch!(level, simd => block.list_close_rows(simd, group, &calls.vectors));
            if block.work.list.is_empty() {
                continue;
            }
            for panel in self.layout.panels_of(group) {
                dispatch!(level, simd => block.pair(simd, panel, &mut calls.pairs));
                self.measure(offset, calls);
                close.tied |= self.compare(group, block, calls);
            }
        }
        let within =
            calls.losers.drain(..).filter(|loser| loser.2 < self.reach * calls.nearest[usize::from(loser.0)].0);
        close.rivals.extend(within.map(|(row, center, _)| Rival { row: offset as u32 + u32::from(row), center }));
        for &(vector, lanes) in &calls.vectors {
            for row in places(lanes).map(|lane| LANES * vector + lane) {
                let (distance, center) = std::mem::replace(&mut calls.nearest[row], NONE);
                if !distance.is_finite() {
                    return Err(Error::Overflow);
                }
                block.labels[row] = center;
                block.bounds.upper.as_flattened_mut()[row] =
                    block.margin.around(distance, self.book.frame.unit).1 * block.stretch;
            }
        }
        Ok(())
    }

    fn measure(&self, offset: usize, Calls { pairs, distances, .. }: &mut Calls) {
        let (cols, lead) = (self.points.cols(), 2 * rows_ahead(self.points.cols()));
        distances.resize(pairs.len(), 0.0);
        dispatch!(self.ctx.level, simd => typed!(self.points.values, values => {
            let values_of = |row: u16| &values[(offset + usize::from(row)) * cols..][..cols];
            for (at, (&(row, center), distance)) in pairs.iter().zip(distances).enumerate() {
                pairs.get(at + lead).into_iter().for_each(|later| prefetch(values_of(later.0)));
                *distance = exact::dense(simd, values_of(row), self.centers.row(center as usize));
            }
        }));
    }

    /// Keeps each row's nearest center, and lowers the bounds of the others' groups. True if it met a tie.
    fn compare(&self, group: usize, block: &mut Block, calls: &mut Calls) -> bool {
        let (mut tied, mut at) = (false, 0);
        for pairs in calls.pairs.chunk_by(|a, b| a.0 == b.0) {
            let (row, before) = (usize::from(pairs[0].0), calls.nearest[usize::from(pairs[0].0)]);
            let (mut best, mut next) = (NONE, f64::INFINITY);
            let measured = pairs.iter().map(|pair| pair.1).zip(&calls.distances[at..at + pairs.len()]);
            for (center, &distance) in measured.clone() {
                next = if distance < next { distance.max(best.0) } else { next };
                best = std::hint::select_unpredictable((distance, center) < best, (distance, center), best);
            }
            at += pairs.len();
            let (winner, loser) = if best < before { (best, before) } else { (before, best) };
            calls.nearest[row] = winner;
            tied |= winner.0 == next.min(loser.0);
            let mut lower = |group: u32, distance: f64| {
                let bound = block.bounds.lower_at(group, row);
                *bound = bound.min(fresh_one(block.margin.around(distance, self.book.frame.unit).0));
            };
            lower(group as u32, next);
            if loser != NONE {
                lower(self.layout.group_of[loser.1 as usize], loser.0);
            }
            if self.reach > 1.0 {
                let all = measured.map(|(center, &distance)| (distance, center)).chain([before]);
                let rivals = all.filter(|other| other.0 < self.reach * winner.0 && other.1 != winner.1);
                calls.losers.extend(rivals.map(|(distance, center)| (row as u16, center, distance)));
            }
        }
        tied
    }
}

impl Block<'_> {
    /// Finds the rows whose bounds overlap, and puts the highest score that can matter to each in `spare`.
    #[inline(always)]
    fn find_close_rows<S: Simd>(&mut self, simd: S, close: &mut Vec<(usize, u16)>) {
        let (upper, floor) = (&*self.bounds.upper, &mut self.work.floor[..]);
        floor.fill([FAR; LANES]);
        for lower in self.bounds.lower.chunks_exact(floor.len()) {
            for (floor, lower) in floor.iter_mut().zip(lower) {
                load(simd, floor).min(load(simd, lower)).store_array(floor);
            }
        }
        close.clear();
        for (v, (floor, open)) in floor.iter().zip(&self.work.open).enumerate() {
            let overlap = open & bits(load(simd, floor).simd_le(load(simd, &upper[v])));
            if overlap != 0 {
                let length = load(simd, &self.codes.lengths.as_chunks().0[v]);
                self.margin.ceiling(load(simd, &upper[v]), length).store_array(&mut self.work.spare[v]);
                close.push((v, overlap));
            }
        }
    }

    /// Lists the close rows that may be nearest to a center of this group. Every center within their upper
    /// bounds is about to be measured, so those are lower bounds for the rest.
    #[inline(always)]
    fn list_close_rows<S: Simd>(&mut self, simd: S, group: usize, close: &[(usize, u16)]) {
        let (upper, work) = (&*self.bounds.upper, &mut *self.work);
        let lower = &mut self.bounds.lower[group * upper.len()..];
        work.list.clear();
        for &(v, overlap) in close {
            let (bound, upper) = (load(simd, &lower[v]), load(simd, &upper[v]));
            let own = u32x16::load_array_ref(simd, &work.group[v]).simd_eq(group as u32);
            let listed = overlap & bits(bound.simd_le(upper) | own);
            if listed != 0 {
                work.list.add(simd, v, listed);
                let raised = fresh(bound.max(upper.min(FAR)));
                mask32x16::from_bitmask(simd, listed.into()).select(raised, bound).store_array(&mut lower[v]);
            }
        }
    }

    /// Pairs each listed row with every center of this panel that may be its nearest.
    #[inline(always)]
    fn pair<S: Simd>(&mut self, simd: S, panel: usize, pairs: &mut Vec<(u16, u32)>) {
        let (work, centers) = (&mut *self.work, &self.layout.order[panel * LANES..]);
        let (count, batches) = (work.list.as_slice().len(), work.list.batches());
        pairs.clear();
        self.coded.panels.score(
            simd,
            panel,
            Listed { codes: self.codes, batches, fetch: false },
            #[inline(always)]
            |place, scores| {
                for (row, scores) in batches[place].into_iter().zip(scores).take(count - place * BATCH) {
                    let lanes = bits(scores.simd_le(work.spare.as_flattened()[usize::from(row)]));
                    places(lanes).for_each(|lane| pairs.push((row, centers[lane])));
                }
            },
        );
    }
}
