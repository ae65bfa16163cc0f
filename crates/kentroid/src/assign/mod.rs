//! Ways to find each row's nearest center, and the rule that picks one. All give the same labels.

mod block;
mod boxes;
mod close;
mod drift;
mod grouping;
mod groups;
mod rivals;
mod scan;
mod sparse;
mod sweep;

pub(crate) use rivals::{Rival, Rivals};

use crate::control::Context;
use crate::dataset::{CodeBook, Dataset, TREE_COLS};
use crate::kernel::codes;
use crate::kernel::sparse::Columns;
use crate::kernel::tile::{NARROW, Tile};
use crate::points::Survey;
use crate::{Centers, Error, Points, Result};
use boxes::Boxes;
use groups::Groups;
use scan::Scan;
use sparse::Sparse;

/// A way to label rows. It may remember bounds from one call to the next.
pub(crate) trait Assign: Send {
    /// Gives each row its nearest center, ties to the lowest index. `labels` holds the last answer,
    /// if there was one. May fail with [`Error::Overflow`] if a row is at no finite distance.
    fn assign(&mut self, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<()>;

    /// Learns that center `order[i]` is now called `i`. True if it knows that the last labels
    /// rest on no tie, so that they still hold under their new numbers.
    fn renumber(&mut self, _order: &[u32]) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Strategy {
    Scan,
    Groups,
    Boxes,
    Sparse,
}

/// Rows that suit a tile are scanned faster than they are coded and filtered up to this many coordinates of centers.
const SCAN_COORDINATES: usize = 128;
/// Over many passes, bounds beat a scan from fewer, given enough rows or columns to pay for their set-up.
const BOUND_COORDINATES: usize = 32;
const BOUND_ROWS: usize = 8192;
/// Up to this many multiply-adds, a scan ends before the filter is set up.
const SCAN_WORK: usize = 1 << 15;
/// Coding the centers costs about as much as scanning this many rows.
const SCAN_ROWS: usize = 12;
/// For a single pass, sorting rows into a tree pays from this many centers, and 8 rows for each.
const ONCE_TREE_CENTERS: usize = 128;

impl Strategy {
    /// The fastest for many passes.
    pub fn pick(points: Points, k: usize, has_tree: bool) -> Self {
        let coordinates = match (points.cols() >= NARROW, points.rows() >= BOUND_ROWS) {
            (true, _) => 0,
            (_, true) => BOUND_COORDINATES,
            _ => SCAN_COORDINATES,
        };
        Self::scanning(coordinates, points, k, has_tree)
    }

    /// The fastest for a pass or two.
    pub fn pick_briefly(points: Points, k: usize, has_tree: bool) -> Self {
        Self::scanning(SCAN_COORDINATES, points, k, has_tree)
    }

    /// The fastest, if tiles are scanned up to so many coordinates of centers.
    fn scanning(coordinates: usize, points: Points, k: usize, has_tree: bool) -> Self {
        let (rows, cols) = (points.rows(), points.cols());
        let small = rows <= SCAN_ROWS || rows.saturating_mul(k * cols) <= SCAN_WORK || k == 1;
        let narrow = Tile::suits(points) && k * cols <= coordinates;
        if has_tree {
            Self::Boxes
        } else if k > 1 && Columns::pays(points) {
            Self::Sparse
        } else if small || narrow || points.is_sparse() || cols > codes::MAX_COLS {
            Self::Scan
        } else {
            Self::Groups
        }
    }

    /// Sets the strategy up for many passes.
    pub fn prepare<'a>(self, data: &'a Dataset, k: usize, ctx: Context) -> Result<Box<dyn Assign + 'a>> {
        Ok(match self {
            Self::Groups => Box::new(Groups::new(data.points(), data.book(k, ctx)?, 1.0)),
            _ => self.prepare_briefly(data, k, ctx),
        })
    }

    /// Sets the strategy up for a pass or two, which stores no codes. Without a tree, `Boxes` scans.
    pub fn prepare_briefly<'a>(self, data: &'a Dataset, k: usize, ctx: Context) -> Box<dyn Assign + 'a> {
        let points = data.points();
        match (self, &data.tree) {
            (Self::Boxes, Some(tree)) => Box::new(Boxes { points, tree }),
            (Self::Groups, _) => Box::new(Groups::brief(points, data.book_at_hand(k, ctx))),
            (Self::Sparse, _) => Box::new(Sparse::new(points)),
            _ => Box::new(Scan { points }),
        }
    }
}

/// Labels unchecked rows in a single pass.
pub(crate) fn once(mut points: Points, centers: &Centers, ctx: Context) -> Result<Vec<u32>> {
    points.weights = None;
    let k = centers.k();
    if !points.is_sparse() && points.cols() <= TREE_COLS && k >= ONCE_TREE_CENTERS && points.rows() >= 8 * k {
        let data = Dataset::arranged(points, Survey::of(points, ctx)?, k, ctx)?;
        let mut labels = vec![0; data.points().rows()];
        Strategy::Boxes.prepare(&data, k, ctx)?.assign(centers, &mut labels, ctx)?;
        return data.original_labels(labels, ctx)?.ok_or(Error::Overflow);
    }
    let mut labels = vec![0; points.rows()];
    let done = match Strategy::pick_briefly(points, k, false) {
        Strategy::Groups => {
            Groups::brief(points, &CodeBook::transient(points, k, ctx)).assign(centers, &mut labels, ctx)
        }
        Strategy::Sparse => Sparse::new(points).assign(centers, &mut labels, ctx),
        _ => Scan { points }.assign(centers, &mut labels, ctx),
    };
    done.map(|()| labels).map_err(|error| Survey::blame(error, points, ctx))
}
