//! Sparse rows against centers that are held column by column, with Hamerly's bound ("Making
//! k-means even faster", 2010).
//!
//! Each row keeps its center's *lead*: how much farther all others are, at least. The centers'
//! moves use it up, and only then is the row measured again.
//!
//! Invariant: a lead allows for rounding. A sparse distance `d` subtracts from the center's squared
//! length, so it can be off by `r (2 |c| + d)`, where `r²` is the rounding of a sum over all columns.
//! Memory: 8 bytes a row, and the [`Columns`].

use super::Assign;
use crate::control::Context;
use crate::kernel::dispatch;
use crate::kernel::sparse::{Columns, two_nearest};
use crate::{Centers, Error, Points, Result};

/// Multiply-adds in one task.
const TASK_WORK: usize = 1 << 19;
/// Covers squares that underflow.
const FLOOR: f64 = 1e-150;

pub(super) struct Sparse<'a> {
    points: Points<'a>,
    columns: Option<Columns>,
    leads: Vec<f64>,
}

impl<'a> Sparse<'a> {
    pub fn new(points: Points<'a>) -> Self {
        Self { points, columns: None, leads: vec![0.0; points.rows()] }
    }
}

impl Assign for Sparse<'_> {
    fn assign(&mut self, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<()> {
        let (points, k) = (self.points, centers.k());
        let mut columns = self.columns.take();
        let moves = columns.as_mut().map_or(Ok(Vec::new()), |columns| columns.follow(centers, ctx))?;
        let columns = &*self.columns.insert(columns.map_or_else(|| Columns::new(centers, ctx), Ok)?);
        let most = moves.iter().copied().fold(0.0, f64::max);
        let rounding = (2.0 * f64::EPSILON * (points.cols() + 8) as f64).sqrt();
        let (widen, slack) = (1.0 + 3.0 * rounding, 5.0 * rounding * columns.longest(k) + FLOOR);
        let size = (TASK_WORK / (k * points.row_cost())).max(1);
        let tasks = points.ranges(size).zip(labels.chunks_mut(size).zip(self.leads.chunks_mut(size)));
        ctx.map(tasks, |(rows, (labels, leads))| {
            let (mut open, mut count, mut finite) = (vec![0; rows.len()], 0, true);
            for ((row, &label), lead) in rows.clone().zip(&*labels).zip(&mut *leads) {
                *lead -= (moves.get(label as usize).unwrap_or(&most) + most) * widen + FLOOR;
                let holds = *lead > slack;
                open[count] = row;
                count += usize::from(!holds);
            }
            dispatch!(ctx.level, simd => columns.distances(simd, points, centers, open[..count].iter().copied(), #[inline(always)] |row, all| {
                let (label, [own, next]) = two_nearest(simd, all);
                finite &= own.is_finite();
                labels[row - rows.start] = label;
                leads[row - rows.start] = next.min(f64::MAX).sqrt() * (2.0 - widen) - own.sqrt() * widen - slack;
            }));
            if finite { Ok(()) } else { Err(Error::Overflow) }
        })
        .map(drop)
    }

    fn renumber(&mut self, _order: &[u32]) -> bool {
        self.leads.fill(0.0);
        false
    }
}
