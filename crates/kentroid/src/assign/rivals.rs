//! The centers that are almost as near to a row as its nearest.

use super::SCAN_WORK;
use super::groups::Groups;
use crate::control::Context;
use crate::dataset::Dataset;
use crate::kernel::dispatch;
use crate::kernel::tile::{TILE, Tile};
use crate::{Centers, Points, Result};
use fearless_simd::{f64x8, prelude::*};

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
        let small = Tile::suits(points) && points.rows() * k * points.cols() <= 2 * SCAN_WORK;
        let groups = (!small).then(|| data.book(k, ctx)).transpose()?.map(|book| Groups::new(points, book, reach));
        Ok(Self { points, reach, groups })
    }

    /// Labels the rows as [`Assign::assign`](super::Assign::assign) does, and lists the rivals in order.
    pub fn find(&mut self, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<Vec<Rival>> {
        if let Some(groups) = &mut self.groups {
            return Ok(groups.sweep(centers, labels, ctx)?.into_iter().flat_map(|block| block.rivals).collect());
        }
        let (mut rivals, mut tile, mut measured) = (Vec::new(), Tile::new(centers.cols()), Vec::new());
        let mut distances = vec![[0.0; 8]; centers.k()];
        dispatch!(ctx.level, simd => for rows in self.points.ranges(TILE) {
            tile.load(self.points, rows.clone());
            for (vector, labels) in labels[rows.clone()].chunks_mut(8).enumerate() {
                let mut least = f64x8::splat(simd, f64::INFINITY);
                for (out, center) in distances.iter_mut().zip(centers.iter()) {
                    let distances = tile.distances(simd, vector, center);
                    (least, *out) = (least.min(distances), distances.to_array());
                }
                for (lane, label) in labels.iter_mut().enumerate() {
                    let limit = self.reach * least[lane];
                    measured.clear();
                    measured.extend(distances.iter().map(|to| to[lane]).zip(0..).filter(|near| near.0 <= limit));
                    *label = nearest_and_rivals(rows.start + 8 * vector + lane, &measured, self.reach, &mut rivals);
                }
            }
        });
        ctx.check().map(|()| rivals)
    }
}

/// Of a row's squared distances to centers in rising order, returns the least and lists its rivals.
#[inline]
fn nearest_and_rivals(row: usize, measured: &[(f64, u32)], reach: f64, rivals: &mut Vec<Rival>) -> u32 {
    let nearest = measured.iter().fold((f64::INFINITY, 0), |best, &next| if next.0 < best.0 { next } else { best });
    let within = measured.iter().filter(|&&(distance, center)| distance < reach * nearest.0 && center != nearest.1);
    rivals.extend(within.map(|&(_, center)| Rival { row: row as u32, center }));
    nearest.1
}
