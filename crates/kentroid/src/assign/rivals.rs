//! The centers that are almost as near to a row as its nearest.

use super::groups::Groups;
use super::{SCAN_ROWS, SCAN_WORK};
use crate::control::Context;
use crate::dataset::Dataset;
use crate::kernel::{codes, dispatch, exact};
use crate::{Centers, Points, Result};

/// A center, other than the nearest, that is within reach of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rival {
    pub row: u32,
    pub center: u32,
}

/// Finds rivals among dense rows, again and again as the centers move.
pub(crate) struct Rivals<'a> {
    points: Points<'a>,
    reach: f64,
    groups: Option<Groups<'a>>,
}

impl<'a> Rivals<'a> {
    /// A rival's squared distance is below `reach` times the nearest center's.
    pub fn new(data: &'a Dataset, k: usize, reach: f64, ctx: Context) -> Result<Self> {
        let points = data.points();
        let small = points.rows() <= SCAN_ROWS || points.rows() * k * (points.cols() + 8) <= SCAN_WORK;
        let filtered = !small && points.cols() <= codes::MAX_COLS;
        let groups = filtered.then(|| data.book(ctx)).transpose()?.map(|book| Groups::new(points, book, reach));
        Ok(Self { points, reach, groups })
    }

    /// Labels the rows as [`Assign::assign`](super::Assign::assign) does, and lists the rivals in order.
    pub fn find(&mut self, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<Vec<Rival>> {
        if let Some(groups) = &mut self.groups {
            return Ok(groups.sweep(centers, labels, ctx)?.into_iter().flat_map(|block| block.rivals).collect());
        }
        let (mut rivals, mut measured) = (Vec::new(), Vec::new());
        dispatch!(ctx.level, simd => for (row, label) in labels.iter_mut().enumerate() {
            measured.clear();
            for center in 0..centers.k() {
                measured.push((exact::distance(simd, self.points.row(row), centers, center), center as u32));
            }
            *label = nearest_and_rivals(row, &measured, self.reach, &mut rivals).1;
        });
        ctx.check().map(|()| rivals)
    }
}

/// Of a row's squared distances to centers in rising order, returns the least and lists its rivals.
#[inline]
pub(super) fn nearest_and_rivals(
    row: usize,
    measured: &[(f64, u32)],
    reach: f64,
    rivals: &mut Vec<Rival>,
) -> (f64, u32) {
    let nearest = measured.iter().fold((f64::INFINITY, 0), |best, &next| if next.0 < best.0 { next } else { best });
    let within = measured.iter().filter(|&&(distance, center)| distance < reach * nearest.0 && center != nearest.1);
    rivals.extend(within.map(|&(_, center)| Rival { row: row as u32, center }));
    nearest
}
