//! One pass of [`groups`](super::groups) over one block of rows.
//!
//! 1. Loosen the bounds. A row whose lower bounds all stay above its upper bound is done.
//! 2. Score the others against their own group, which tightens the upper bound.
//! 3. Score them against each other group whose bound still fails.
//! 4. Move those that met a lower score to that group.
//! 5. Where the filter cannot tell the best from the rest, decide by exact distances ([`close`](super::close)).
//!
//! If there is much to score, steps 3 and 4 are first taken with sketches, which leave little for the codes.

use super::block::{Block, Bounds, Work, loosen};
use super::close::{Calls, Close};
use super::drift::{Drift, NUDGE};
use super::groups::Layout;
use crate::control::Context;
use crate::dataset::{CodeBook, CodeScratch};
use crate::kernel::dispatch;
use crate::kernel::panel::Coded;
use crate::kernel::sketch::Sketches;
use crate::{Centers, Points, Result};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Sketching a row pays if it is to be scored against this many panels.
const SKETCH_PANELS: usize = 6;

/// What a thread reuses from block to block.
pub(super) struct Scratch {
    codes: CodeScratch,
    sketches: Sketches,
    calls: Calls,
    work: Work,
}

impl Scratch {
    pub fn new(book: &CodeBook, layout: &Layout) -> Self {
        Self {
            codes: book.scratch(),
            sketches: Sketches::default(),
            calls: Calls::default(),
            work: Work::new(book, layout),
        }
    }
}

/// What all blocks of a pass share.
#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    pub points: Points<'a>,
    pub book: &'a CodeBook,
    pub layout: &'a Layout,
    pub centers: &'a Centers,
    /// For each region of the frame.
    pub coded: &'a [Coded],
    pub drift: &'a Drift,
    /// Set once sketches have proved too coarse for these rows and centers.
    pub too_coarse: &'a AtomicBool,
    /// Upper bounds are stretched to cover this many times the squared distance.
    pub reach: f64,
    pub ctx: Context<'a>,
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
        dispatch!(level, simd => loosen(simd, self.drift, stretch, labels, &mut bounds, work));
        if work.list.is_empty() {
            return Ok(Close::default());
        }
        let (codes, regions) = self.book.codes(level, self.points, rows.clone(), &mut scratch.codes);
        let (layout, margin, mut close) = (self.layout, self.book.frame.margin(), Close::default());
        let block = &mut Block { layout, coded: &self.coded[0], margin, stretch, codes, labels, bounds, work };
        block.look_up_groups();
        let open = if self.coded.len() > 1 { block.work.open.clone() } else { Vec::new() };
        for (coded, region) in self.coded.iter().zip(0..) {
            block.coded = coded;
            if !open.is_empty() {
                dispatch!(level, simd => block.work.open_region(simd, &open, regions, region));
            }
            block.score_own_groups(level, self.book.is_stored());
            if layout.groups > 1 {
                let sketched = self.score_sketches(block, &mut scratch.sketches);
                let scored = dispatch!(level, simd => block.score_other_groups(simd, &coded.panels, codes, &[]));
                block.move_to_nearer_groups(level);
                if sketched.is_some_and(|sketched| 3 * scored > sketched) {
                    self.too_coarse.store(true, Relaxed);
                }
            }
            self.decide(rows.start, block, &mut scratch.calls, &mut close)?;
        }
        close.rivals.sort_unstable_by_key(|rival| (rival.row, rival.center));
        Ok(close)
    }

    /// Steps 3 and 4 with sketches, if they pay. Returns the number of scored rows and groups.
    fn score_sketches(&self, block: &mut Block, sketches: &mut Sketches) -> Option<usize> {
        let (level, panels) =
            (self.ctx.level, block.coded.sketches.as_ref().filter(|_| !self.too_coarse.load(Relaxed))?);
        let failures = dispatch!(level, simd => block.count_failures(simd));
        if failures * self.layout.width < SKETCH_PANELS * block.work.list.as_slice().len() {
            return None;
        }
        sketches.draw(level, block.codes, block.work.list.as_slice());
        let scored =
            dispatch!(level, simd => block.score_other_groups(simd, panels, sketches.codes(), &sketches.errors));
        block.move_to_nearer_groups(level);
        Some(scored)
    }
}
