//! Yinyang k-means (Ding et al., 2015) over the 16-bit filter.
//!
//! Centers are put in groups of near neighbors, a whole number of panels each. A row keeps an upper
//! bound on the distance to its center, and for each group a lower bound on the distance to the
//! group's other centers. When centers move, the bounds loosen by as much. A group whose bound still
//! holds is skipped; the rows that fail for it are scored together, in [`sweep`](super::sweep).
//!
//! Memory: 4 bytes a row for each group, capped by widening the groups.

use super::block::Bounds;
use super::close::Close;
use super::drift::Drift;
use super::sweep::{Scratch, Sweep};
use super::{Assign, grouping};
use crate::buffer::Buffer;
use crate::control::Context;
use crate::dataset::CodeBook;
use crate::kernel::panel::{Coded, LANES};
use crate::kernel::sketch;
use crate::{Centers, Points, Result};
use std::sync::atomic::AtomicBool;

/// Lower bounds may take this much memory, and [`ROW_GROUPS`] floats a row.
const BOUND_BYTES: usize = 96 << 20;
const ROW_GROUPS: usize = 4;
/// A group has at least this many coordinates: with fewer, its bound costs more than its scores.
const GROUP_COORDINATES: usize = 256;

/// All centers form one group while `k * (cols + 8)` is at most this.
const ONE_GROUP_COST: usize = 5000;
/// With one group, rows across the lanes are the faster kernel up to this many columns.
const ACROSS_COLS: usize = 96;
/// Sketches pay from this many centers and rows. Tests have few rows, and need sketches too.
const SKETCH_CENTERS: usize = 192;
const SKETCH_ROWS: usize = if cfg!(test) { 256 } else { 2048 };
/// A single pass with sketches has up to this many groups, so that a block's bounds stay in cache.
const BRIEF_GROUPS: usize = 64;
/// It keeps the bounds of up to this many rows, for a mini-batch is labeled twice.
const BRIEF_ROWS: usize = 4096;

/// How the centers are grouped.
pub(super) struct Layout {
    /// Panels in a group.
    pub width: usize,
    pub groups: usize,
    /// Whether the one group is scored with rows across the lanes.
    pub across: bool,
    sketched: bool,
    /// The center in each slot.
    pub order: Vec<u32>,
    /// The group of each center.
    pub group_of: Vec<u32>,
}

impl Layout {
    fn new(points: Points, centers: &Centers, brief: bool, ctx: Context) -> Self {
        let (rows, cols, k) = (points.rows(), centers.cols(), centers.k());
        let sketched = sketch::pay(ctx.level, cols) && k >= SKETCH_CENTERS && rows >= SKETCH_ROWS;
        let (most_groups, coordinates) = match brief {
            true if sketched => (BRIEF_GROUPS, 16 * GROUP_COORDINATES),
            false if k * (cols + 8) > ONE_GROUP_COST => (ROW_GROUPS + BOUND_BYTES / (4 * rows), GROUP_COORDINATES),
            _ => (1, 0),
        };
        let width = k.div_ceil(LANES * most_groups).max(coordinates / (LANES * cols));
        let run = width * LANES;
        let mut layout = Self {
            width,
            groups: k.div_ceil(run),
            across: k <= run && cols <= ACROSS_COLS,
            sketched,
            order: grouping::near_runs(ctx.level, centers, run, if brief { 0 } else { rows }),
            group_of: vec![0; k],
        };
        layout.index();
        layout
    }

    fn index(&mut self) {
        for (slot, &center) in self.order.iter().enumerate() {
            self.group_of[center as usize] = (slot / (self.width * LANES)) as u32;
        }
    }

    pub fn panels_of(&self, group: usize) -> std::ops::Range<usize> {
        group * self.width..self.order.len().div_ceil(LANES).min((group + 1) * self.width)
    }
}

struct State {
    layout: Layout,
    drift: Drift,
    /// For each block, its upper bounds and then each group's lower bounds. Zeros rule nothing out.
    bounds: Buffer<f32>,
}

pub(super) struct Groups<'a> {
    points: Points<'a>,
    book: &'a CodeBook,
    /// Centers within this many times a row's squared distance are listed as its rivals.
    reach: f64,
    /// Only a pass or two will be made, so little is set up, and bounds may not outlast their block.
    brief: bool,
    state: Option<State>,
    /// Whether the last sweep met a tie.
    tied: bool,
}

impl<'a> Groups<'a> {
    pub fn new(points: Points<'a>, book: &'a CodeBook, reach: f64) -> Self {
        Self { points, book, reach, brief: false, state: None, tied: true }
    }

    pub fn brief(points: Points<'a>, book: &'a CodeBook) -> Self {
        Self { brief: true, ..Self::new(points, book, 1.0) }
    }

    /// Labels the rows, and tells what close calls each block met.
    pub fn sweep(&mut self, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<Vec<Close>> {
        let Self { points, book, reach, brief, .. } = *self;
        let State { layout, drift, bounds } = self.state.get_or_insert_with(|| {
            let layout = Layout::new(points, centers, brief, ctx);
            let kept = !brief || points.rows() <= BRIEF_ROWS;
            let rows = if kept { points.rows().next_multiple_of(book.block) } else { 0 };
            let bounds = Buffer::zeroed(rows * (layout.groups + 1));
            State { drift: Drift::new(centers, rows, layout.groups), layout, bounds }
        });
        if !bounds.is_empty() {
            drift.advance(centers, layout.order.chunks(layout.width * LANES), book.frame.unit, ctx)?;
        }
        let coded = &Coded::all(&book.frame, centers, &layout.order, layout.sketched, ctx)?;

        let (ctx, too_coarse) =
            (ctx.for_work(points.values.len() * centers.k().div_ceil(LANES)), &AtomicBool::new(false));
        let sweep = Sweep { points, book, layout, centers, coded, drift, too_coarse, reach, ctx };
        let floats = book.block * (layout.groups + 1);
        let mut kept = bounds.chunks_mut(floats);
        let blocks = points.ranges(book.block).zip(labels.chunks_mut(book.block)).map(|block| (block, kept.next()));
        let scratch = || (Scratch::new(book, layout), Vec::new());
        ctx.map_with(blocks, scratch, |(scratch, zeros), ((rows, labels), kept)| {
            let bounds = kept.unwrap_or_else(|| {
                zeros.clear();
                zeros.resize(floats, 0.0);
                zeros
            });
            sweep.run(rows, labels, Bounds::new(bounds, book.block), scratch)
        })
    }
}

impl Assign for Groups<'_> {
    fn assign(&mut self, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<()> {
        self.tied = self.sweep(centers, labels, ctx)?.iter().any(|block| block.tied);
        Ok(())
    }

    fn renumber(&mut self, order: &[u32]) -> bool {
        if let Some(State { layout, drift, .. }) = &mut self.state {
            let new = crate::shard::inverse(order);
            layout.order.iter_mut().for_each(|center| *center = new[*center as usize]);
            layout.index();
            drift.renumber(order);
        }
        !self.tied
    }
}
