//! Sparse rows against centers that are held column by column.

use super::Assign;
use crate::control::Context;
use crate::kernel::dispatch;
use crate::kernel::sparse::{self, Columns, RowScratch};
use crate::{Centers, Error, Points, Result};

/// Multiply-adds in one task.
const TASK_WORK: usize = 1 << 19;

pub(super) struct Sparse<'a> {
    points: Points<'a>,
    columns: Option<Columns>,
}

impl<'a> Sparse<'a> {
    pub fn new(points: Points<'a>) -> Self {
        Self { points, columns: None }
    }
}

impl Assign for Sparse<'_> {
    fn assign(&mut self, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<()> {
        self.columns.iter_mut().for_each(|columns| columns.follow(centers));
        let (points, columns) = (self.points, &*self.columns.get_or_insert_with(|| Columns::new(centers)));
        let size = (TASK_WORK / (centers.k() * points.row_cost())).max(1);
        let tasks = points.ranges(size).zip(labels.chunks_mut(size));
        ctx.map_with(tasks, RowScratch::default, |scratch, (rows, labels)| {
            dispatch!(ctx.level, simd => {
                for (row, label) in rows.zip(labels) {
                    let distances = columns.distances(simd, points.row(row), scratch);
                    let Some(nearest) = sparse::nearest(simd, distances) else { return Err(Error::Overflow) };
                    *label = nearest;
                }
                Ok(())
            })
        })
        .map(drop)
    }
}
