//! Yinyang k-means (Ding et al., 2015) over the 16-bit filter.
//!
//! Centers are put in groups of near neighbors, a whole number of panels each. A row keeps an upper
//! bound on the distance to its center, and for each group a lower bound on the distance to the
//! group's other centers. When centers move, the bounds loosen by as much. A group whose bound still
//! holds is skipped; the rows that fail for it are scored together, in [`sweep`](super::sweep).
//!
//! Memory: 4 bytes a row for each group, capped by widening the groups.

use super::sweep::{Bounds, Close, Scratch, Sweep};
use super::{Assign, grouping};
use crate::buffer::Buffer;
use crate::control::Context;
use crate::dataset::CodeBook;
use crate::kernel::codes::FAR;
use crate::kernel::exact;
use crate::kernel::panel::{LANES, Panels};
use crate::{Centers, Points, Result};

/// Lower bounds may take this much memory, and [`ROW_GROUPS`] floats a row.
const BOUND_BYTES: usize = 112 << 20;
const ROW_GROUPS: usize = 4;
/// A group has at least this many coordinates: with fewer, its bound costs more than its scores.
const GROUP_COORDINATES: usize = 256;

/// All centers form one group while `k * (cols + 8)` is at most this.
const ONE_GROUP_COST: usize = 5000;
/// With one group, rows across the lanes are the faster kernel up to this many columns.
const ACROSS_COLS: usize = 96;

/// The centers as a sweep needs them.
pub(super) struct Layout {
    pub panels: Panels,
    /// Panels in a group.
    pub width: usize,
    pub groups: usize,
    /// Whether the one group is scored with rows across the lanes.
    pub across: bool,
    /// The center in each slot.
    pub order: Vec<u32>,
    /// The group of each center.
    pub group_of: Vec<u32>,
    /// How far each center has moved since the last sweep, and the most in each group.
    pub drift: Vec<f32>,
    pub group_drift: Vec<f32>,
}

impl Layout {
    fn new(centers: &Centers, width: usize, ctx: Context) -> Self {
        let (k, run) = (centers.k(), width * LANES);
        let mut layout = Self {
            panels: Panels::new(k, centers.cols()),
            width,
            groups: k.div_ceil(run),
            across: k <= run && centers.cols() <= ACROSS_COLS,
            order: grouping::near_runs(ctx.level, centers, run),
            group_of: vec![0; k],
            drift: vec![0.0; k],
            group_drift: vec![0.0; k.div_ceil(run)],
        };
        layout.index();
        layout
    }

    fn index(&mut self) {
        for (slot, &center) in self.order.iter().enumerate() {
            self.group_of[center as usize] = (slot / (self.width * LANES)) as u32;
        }
    }

    fn code(&mut self, book: &CodeBook, centers: &Centers, ctx: Context) {
        self.panels.fill(ctx.level, &book.frame, centers, self.order.iter().map(|&center| center as usize));
    }

    fn measure_drift(&mut self, book: &CodeBook, before: &Centers, after: &Centers, ctx: Context) {
        self.group_drift.fill(0.0);
        for (center, (before, after)) in before.iter().zip(after.iter()).enumerate() {
            let moved = exact::between(ctx.level, before, after).sqrt() * book.frame.unit;
            self.drift[center] = (moved as f32 * 1.000_001).min(FAR);
            let most = &mut self.group_drift[self.group_of[center] as usize];
            *most = most.max(self.drift[center]);
        }
    }

    pub fn panels_of(&self, group: usize) -> std::ops::Range<usize> {
        group * self.width..self.panels.len().min((group + 1) * self.width)
    }
}

struct State {
    layout: Layout,
    centers: Centers,
    /// For each block, its upper bounds and then each group's lower bounds. Zeros rule nothing out.
    bounds: Buffer<f32>,
}

pub(super) struct Groups<'a> {
    points: Points<'a>,
    book: &'a CodeBook,
    /// Centers within this many times a row's squared distance are listed as its rivals.
    reach: f64,
    /// Only a pass or two will be made, so bounds for groups would not pay.
    brief: bool,
    state: Option<State>,
    /// Whether the last sweep met a tie.
    tied: bool,
}

impl<'a> Groups<'a> {
    pub fn new(points: Points<'a>, book: &'a CodeBook, reach: f64) -> Self {
        Self { points, book, reach, brief: false, state: None, tied: true }
    }

    pub fn briefly(self) -> Self {
        Self { brief: true, ..self }
    }

    fn start(&self, centers: &Centers, ctx: Context) -> State {
        let rows = self.points.rows().next_multiple_of(self.book.block);
        let most_groups = ROW_GROUPS + BOUND_BYTES / (4 * rows);
        let (k, cols) = (centers.k(), centers.cols());
        let most_groups = if k * (cols + 8) <= ONE_GROUP_COST || self.brief { 1 } else { most_groups };
        let width = k.div_ceil(LANES * most_groups).max(GROUP_COORDINATES / (LANES * cols));
        let layout = Layout::new(centers, width, ctx);
        State { bounds: Buffer::zeroed(rows * (layout.groups + 1)), layout, centers: centers.clone() }
    }

    /// Labels the rows, and tells what close calls each block met.
    pub fn sweep(&mut self, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<Vec<Close>> {
        let (points, book) = (self.points, self.book);
        let state = self.state.take().unwrap_or_else(|| self.start(centers, ctx));
        let State { layout, centers: last, bounds } = self.state.insert(state);
        layout.measure_drift(book, last, centers, ctx);
        layout.code(book, centers, ctx);
        last.as_mut_slice().copy_from_slice(centers.as_slice());

        let ctx = ctx.for_work(points.values.len() * layout.panels.len());
        let sweep = Sweep { points, book, layout, centers, reach: self.reach, ctx };
        let blocks = points.ranges(book.block).zip(labels.chunks_mut(book.block));
        let blocks = blocks.zip(bounds.chunks_mut(book.block * (layout.groups + 1)));
        ctx.map_with(
            blocks,
            || Scratch::new(book, layout),
            |scratch, ((rows, labels), bounds)| sweep.run(rows, labels, Bounds::new(bounds, book.block), scratch),
        )
    }
}

impl Assign for Groups<'_> {
    fn assign(&mut self, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<()> {
        self.tied = self.sweep(centers, labels, ctx)?.iter().any(|block| block.tied);
        Ok(())
    }

    fn renumber(&mut self, order: &[u32]) -> bool {
        if let Some(State { layout, centers, .. }) = &mut self.state {
            let new = crate::shard::inverse(order);
            layout.order.iter_mut().for_each(|center| *center = new[*center as usize]);
            layout.index();
            *centers = centers.select(order);
        }
        !self.tied
    }
}

/// A single pass: one group, and bounds that last for one block.
pub(super) fn once(points: Points, book: &CodeBook, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<()> {
    let layout = &mut Layout::new(centers, centers.k().div_ceil(LANES), ctx);
    layout.code(book, centers, ctx);
    let sweep = Sweep { points, book, layout, centers, reach: 1.0, ctx };
    let scratch = || (Scratch::new(book, layout), vec![0.0; 2 * book.block]);
    let blocks = points.ranges(book.block).zip(labels.chunks_mut(book.block));
    ctx.map_with(blocks, scratch, |(scratch, bounds), (rows, labels)| {
        bounds.fill(0.0);
        sweep.run(rows, labels, Bounds::new(bounds, book.block), scratch)
    })
    .map(drop)
}
