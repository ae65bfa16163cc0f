//! The rows' 16-bit codes, in blocks that fit a core's cache.

use crate::buffer::Buffer;
use crate::control::Context;
use crate::kernel::Level;
use crate::kernel::codes::{Codes, CodesMut};
use crate::kernel::frame::Frame;
use crate::kernel::panel::LANES;
use crate::{Points, Result};
use std::ops::Range;

/// The codes of one block take about this much. Half of it leaves too few rows of 784 columns to fill the batches.
const BLOCK_BYTES: usize = 512 << 10;
/// Blocks of narrow rows gain nothing beyond this many.
const MAX_BLOCK: usize = 2048;
/// Codes are stored if they take at most half the rows' size and this much. Else each use makes them anew.
const SPARE_BYTES: usize = 64 << 20;

/// Hands out the codes of each block of rows.
pub(crate) struct CodeBook {
    pub frame: Frame,
    /// Rows in a block: a multiple of [`LANES`].
    pub block: usize,
    stored: Option<CodeScratch>,
}

/// Room for the codes of some rows.
pub(crate) struct CodeScratch {
    values: Buffer<i16>,
    scales: Buffer<f32>,
    lengths: Buffer<f32>,
    regions: Buffer<u8>,
}

impl CodeScratch {
    fn new(rows: usize, stride: usize) -> Self {
        // The kernel may read on for a few values after the last row.
        Self {
            values: Buffer::zeroed(rows * stride + LANES),
            scales: Buffer::zeroed(rows),
            lengths: Buffer::zeroed(rows),
            regions: Buffer::zeroed(rows),
        }
    }

    fn block(&self, index: usize, rows: usize, stride: usize) -> (Codes<'_>, &[u8]) {
        let codes = Codes {
            values: &self.values[index * rows * stride..],
            scales: &self.scales[index * rows..][..rows],
            lengths: &self.lengths[index * rows..][..rows],
            stride,
        };
        (codes, &self.regions[index * rows..][..rows])
    }

    fn blocks(&mut self, rows: usize, stride: usize) -> impl Iterator<Item = (CodesMut<'_>, &mut [u8])> {
        let parts = self.values.chunks_mut(rows * stride).zip(self.scales.chunks_mut(rows));
        let codes = parts.zip(self.lengths.chunks_mut(rows)).map(|((values, scales), lengths)| CodesMut {
            values,
            scales,
            lengths,
        });
        codes.zip(self.regions.chunks_mut(rows))
    }
}

impl CodeBook {
    /// For a single pass: stores nothing.
    pub fn transient(points: Points, k: usize, ctx: Context) -> Self {
        let frame = Frame::of(ctx.level, points, k);
        let block = (BLOCK_BYTES / (2 * frame.stride()))
            .clamp(64, MAX_BLOCK)
            .min(points.rows().div_ceil(4).max(512))
            .min(points.rows());
        Self { frame, block: block.next_multiple_of(LANES), stored: None }
    }

    /// For many passes.
    pub fn stored(points: Points, k: usize, ctx: Context) -> Result<Self> {
        let mut book = Self::transient(points, k, ctx);
        let (rows, stride) = (points.rows().next_multiple_of(book.block), book.frame.stride());
        if 2 * points.values.len() <= points.values.bytes() / 2 + SPARE_BYTES {
            let mut stored = CodeScratch::new(rows, stride);
            let mut blocks: Vec<_> = points.ranges(book.block).zip(stored.blocks(book.block, stride)).collect();
            // A thread takes neighboring blocks, so that two do not wait for one fresh page.
            let ctx = ctx.for_work(points.values.len());
            let share = blocks.len().div_ceil(4 * ctx.threads);
            ctx.map(blocks.chunks_mut(share), |blocks| {
                blocks.iter_mut().try_for_each(|(rows, out)| {
                    book.encode(ctx.level, points, rows.clone(), out);
                    ctx.check()
                })
            })?;
            book.stored = Some(stored);
        }
        Ok(book)
    }

    fn encode(&self, level: Level, points: Points, rows: Range<usize>, (out, regions): &mut (CodesMut, &mut [u8])) {
        let rows = points.values.slice(points.span(rows));
        self.frame.locate(level, rows, regions);
        self.frame.encode(level, rows, regions, out);
    }

    pub fn is_stored(&self) -> bool {
        self.stored.is_some()
    }

    pub fn scratch(&self) -> CodeScratch {
        CodeScratch::new(if self.is_stored() { 0 } else { self.block }, self.frame.stride())
    }

    /// The codes of one block of the rows that the book was made for, and their regions.
    pub fn codes<'a>(
        &'a self,
        level: Level,
        points: Points,
        rows: Range<usize>,
        scratch: &'a mut CodeScratch,
    ) -> (Codes<'a>, &'a [u8]) {
        let stride = self.frame.stride();
        if let Some(stored) = &self.stored {
            return stored.block(rows.start / self.block, self.block, stride);
        }
        if let Some(mut out) = scratch.blocks(self.block, stride).next() {
            self.encode(level, points, rows, &mut out);
        }
        scratch.block(0, self.block, stride)
    }
}
