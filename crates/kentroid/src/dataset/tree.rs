//! Rows of few columns, sorted along Morton's curve into a binary tree of boxes.
//!
//! Each split halves a cell of the curve, and each node keeps the tight box of its rows. Rows that
//! share a cell of the finest size are sorted again within their own box, so an outlier costs one
//! more sort and no precision.
//!
//! Memory: a copy of the rows, and about 4 bytes a row.

use crate::control::Context;
use crate::points::{Owned, Stored, typed, wide};
use crate::{Centers, Points, Result};

/// Above this many columns, boxes rule out too few centers to pay for the sort.
pub(crate) const MAX_COLS: usize = 4;
/// The most rows in a leaf: one tile.
const LEAF: usize = crate::kernel::tile::TILE;
/// Below this depth rows are halved as they stand, which bounds the recursion on any data.
const MAX_DEPTH: usize = 200;

/// A point of few columns. Unused columns are 0.
pub(crate) type Corner = [f64; MAX_COLS];

/// Centers of few columns as corners.
pub(crate) fn corners(centers: &Centers) -> Vec<Corner> {
    centers.iter().map(|center| std::array::from_fn(|j| center.get(j).copied().unwrap_or(0.0))).collect()
}

/// Some consecutive rows and their box. Unused columns are 0.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub low: Corner,
    pub high: Corner,
    pub start: u32,
    pub end: u32,
    /// The second child, or 0 in a leaf. The first child is the next node.
    pub right: u32,
}

impl Node {
    pub fn rows(&self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Nodes in depth-first order.
pub(crate) struct Tree {
    pub nodes: Vec<Node>,
}

impl Tree {
    /// The tree of the rows of positive weight, those rows in its order, and their old numbers.
    pub(super) fn build(points: Points, ctx: Context) -> Result<(Self, Owned, Vec<u32>)> {
        typed!(points.values, values => match points.cols() {
            1 => build::<_, 1>(points, values, ctx),
            2 => build::<_, 2>(points, values, ctx),
            3 => build::<_, 3>(points, values, ctx),
            _ => build::<_, 4>(points, values, ctx),
        })
    }

    /// Subtrees of at most `size` rows that cover the rows in order.
    pub fn cover(&self, size: usize) -> Vec<usize> {
        let (mut found, mut open) = (Vec::new(), vec![0]);
        while let Some(index) = open.pop() {
            let node = &self.nodes[index];
            match node.right == 0 || node.rows().len() <= size {
                true => found.push(index),
                false => open.extend([node.right as usize, index + 1]),
            }
        }
        found
    }
}

fn build<T: Stored, const D: usize>(points: Points, values: &[T], ctx: Context) -> Result<(Tree, Owned, Vec<u32>)> {
    let rows = values.as_chunks::<D>().0;
    // An entry holds a cell number above a row number.
    let mut entries: Vec<u64> = (0..rows.len() as u64).collect();
    if let Some(weights) = points.weights {
        entries.retain(|&row| weights[row as usize] > 0.0);
    }
    let mut nodes = Vec::with_capacity(entries.len() / 16);
    split(rows, &mut entries, 0, 0, &mut nodes, ctx)?;
    let order: Vec<u32> = entries.into_iter().map(|entry| entry as u32).collect();
    for index in (0..nodes.len()).rev() {
        let node = nodes[index];
        (nodes[index].low, nodes[index].high) = match node.right as usize {
            0 => bounds(order[node.rows()].iter().map(|&row| rows[row as usize])),
            right => bounds([&nodes[index + 1], &nodes[right]].into_iter().flat_map(|child| [child.low, child.high])),
        };
    }
    Ok((Tree { nodes }, points.select(&order), order))
}

fn bounds<T: Stored, const D: usize>(rows: impl Iterator<Item = [T; D]>) -> (Corner, Corner) {
    let (mut low, mut high) = ([0.0; MAX_COLS], [0.0; MAX_COLS]);
    low[..D].fill(f64::MAX);
    high[..D].fill(f64::MIN);
    for row in rows {
        for j in 0..D {
            let x = wide(row[j]);
            low[j] = if x < low[j] { x } else { low[j] };
            high[j] = if x > high[j] { x } else { high[j] };
        }
    }
    (low, high)
}

/// Appends the subtree of these entries, the first of which will be row `start`.
fn split<T: Stored, const D: usize>(
    rows: &[[T; D]],
    entries: &mut [u64],
    start: usize,
    depth: usize,
    nodes: &mut Vec<Node>,
    ctx: Context,
) -> Result<()> {
    let (index, len) = (nodes.len(), entries.len());
    nodes.push(Node {
        low: [0.0; MAX_COLS],
        high: [0.0; MAX_COLS],
        start: start as u32,
        end: (start + len) as u32,
        right: 0,
    });
    if len <= LEAF {
        return Ok(());
    }
    let differing = |entries: &[u64]| (entries[0] ^ entries[len - 1]) >> 32;
    if depth < MAX_DEPTH && differing(entries) == 0 && !number_cells(rows, entries, ctx.for_work(8 * len))? {
        // Equal rows: one leaf, whatever its size.
        return Ok(());
    }
    let middle = match differing(entries).checked_ilog2() {
        Some(bit) => entries.partition_point(|entry| entry >> (32 + bit) & 1 == 0),
        None => len / 2,
    };
    let (left, right) = entries.split_at_mut(middle);
    split(rows, left, start, depth + 1, nodes, ctx)?;
    nodes[index].right = nodes.len() as u32;
    split(rows, right, start + middle, depth + 1, nodes, ctx)
}

/// Numbers the entries by their cells within their own box, and sorts them. False if the box is a point.
fn number_cells<T: Stored, const D: usize>(rows: &[[T; D]], entries: &mut [u64], ctx: Context) -> Result<bool> {
    let (low, high) = bounds(entries.iter().map(|&entry| rows[entry as u32 as usize]));
    let side = (0..D).map(|j| high[j] - low[j]).fold(0.0, f64::max);
    let bits = (32 / D).min(16);
    let factor = f64::from((1 << bits) - 1) / side;
    if !factor.is_finite() {
        return Ok(false);
    }
    let spread: [u32; 256] = const { spread_bits(D) };
    ctx.map(entries.chunks_mut(1 << 14), |entries| {
        for entry in entries {
            let (row, mut cell) = (rows[*entry as u32 as usize], 0);
            for j in 0..D {
                let along = ((wide(row[j]) - low[j]) * factor) as i32 as usize;
                cell |= (u64::from(spread[along & 255]) | u64::from(spread[along >> 8 & 255]) << (8 * D)) << j;
            }
            *entry = cell << (64 - bits * D) | u64::from(*entry as u32);
        }
        Ok(())
    })?;
    sort(entries, &mut vec![0; entries.len()], 56, ctx).map(|()| true)
}

/// Each byte with its bits `step` places apart.
const fn spread_bits(step: usize) -> [u32; 256] {
    let (mut table, mut byte) = ([0; 256], 1);
    while byte < 256 {
        table[byte] = table[byte / 2] << step | byte as u32 & 1;
        byte += 1;
    }
    table
}

/// Sorts by cell, a byte at a time from the top, and leaves runs that fit in a leaf as they are.
fn sort(entries: &mut [u64], spare: &mut [u64], shift: u32, ctx: Context) -> Result<()> {
    let byte = |entry: u64| usize::from((entry >> shift) as u8);
    let mut counts = [0_u32; 256];
    entries.iter().for_each(|&entry| counts[byte(entry)] += 1);
    let (mut next, mut total) = (counts, 0);
    for next in &mut next {
        total += std::mem::replace(next, total);
    }
    for &entry in entries.iter() {
        spare[next[byte(entry)] as usize] = entry;
        next[byte(entry)] += 1;
    }
    entries.copy_from_slice(spare);
    let (mut entries, mut spare) = (entries, spare);
    let runs = counts
        .iter()
        .filter_map(|&count| entries.split_off_mut(..count as usize).zip(spare.split_off_mut(..count as usize)));
    let long = runs.filter(|(run, _)| shift > 32 && run.len() > LEAF);
    ctx.map(long, |(run, spare)| sort(run, spare, shift - 8, ctx.serial())).map(drop)
}
