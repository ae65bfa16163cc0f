//! Every exact distance, and nothing to set up: the fastest way for small problems.

use super::Assign;
use crate::control::Context;
use crate::kernel::dispatch;
use crate::kernel::exact;
use crate::kernel::tile::{TILE, Tile};
use crate::{Centers, Error, Points, Result};

/// Multiply-adds in one task.
const TASK_WORK: usize = 1 << 18;

pub(super) struct Scan<'a> {
    pub points: Points<'a>,
}

impl Assign for Scan<'_> {
    fn assign(&mut self, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<()> {
        let points = self.points;
        let all: Vec<u32> = (0..centers.k() as u32).collect();
        let task = (TASK_WORK / (all.len() * points.row_cost())).max(1).next_multiple_of(8);
        let tasks = points.ranges(task).zip(labels.chunks_mut(task));
        ctx.map(tasks, |(rows, labels)| {
            let mut finite = true;
            if Tile::suits(points) && rows.len() >= 4 {
                let mut tile = Tile::new(points.cols());
                dispatch!(ctx.level, simd => for (start, labels) in rows.step_by(TILE).zip(labels.chunks_mut(TILE)) {
                    tile.load(points, start..start + labels.len());
                    finite &= tile.label(simd, centers, &all, labels);
                });
            } else {
                for (row, label) in rows.zip(labels) {
                    let (nearest, distance) = exact::nearest(ctx.level, points.row(row), centers, &all);
                    *label = nearest;
                    finite &= distance.is_finite();
                }
            }
            if finite { Ok(()) } else { Err(Error::Overflow) }
        })
        .map(drop)
    }
}
