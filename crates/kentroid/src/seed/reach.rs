//! For rows in spatial order: the candidates that are within reach of each tile's box.

use crate::control::Context;
use crate::dataset::{Corner, TREE_COLS};
use crate::kernel::tile::TILE;
use crate::points::{typed, wide};
use crate::{Points, Result};
use fearless_simd::{f64x4, f64x8, prelude::*};

/// So many tiles are first tried as one box.
pub(super) const BUNDLE: usize = 16;

/// The lowest and the highest corner of each tile. Unused columns are 0.
pub(super) struct Boxes(Vec<[Corner; 2]>);

/// A box, and the greatest squared distance from a row in it to its nearest center.
#[derive(Clone, Copy)]
pub(super) struct Reach<S: Simd> {
    low: f64x4<S>,
    high: f64x4<S>,
    distance: f64,
}

impl Boxes {
    pub fn of(points: Points, ctx: Context) -> Result<Self> {
        let cols = points.cols();
        let of_tile = |start: usize| {
            let (mut corners, rows) = ([[0.0; TREE_COLS]; 2], start..points.rows().min(start + TILE));
            typed!(points.values.slice(points.span(rows)), values => for j in 0..cols {
                let column = values[j..].iter().step_by(cols).map(|&x| wide(x));
                (corners[0][j], corners[1][j]) =
                    column.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
            });
            corners
        };
        let of_rows = |rows: std::ops::Range<usize>| Ok(rows.step_by(TILE).map(of_tile).collect::<Vec<_>>());
        Ok(Self(ctx.for_work(points.values.len()).map(points.ranges(256 * TILE), of_rows)?.concat()))
    }

    /// The reach of the tile that begins at row `start`, given each row's distance.
    #[inline(always)]
    pub fn reach<S: Simd>(&self, simd: S, start: usize, distances: &[f64]) -> Reach<S> {
        let (chunks, tail) = distances[start..distances.len().min(start + TILE)].as_chunks();
        let mut most = f64x8::splat(simd, tail.iter().copied().fold(0.0, f64::max));
        for chunk in chunks {
            most = most.max(f64x8::load_array_ref(simd, chunk));
        }
        let [low, high] = self.0[start / TILE];
        Reach { low: low.simd_into(simd), high: high.simd_into(simd), distance: most.reduce_max() }
    }
}

impl<S: Simd> Reach<S> {
    #[inline(always)]
    pub fn with(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            distance: self.distance.max(other.distance),
        }
    }

    /// Lists those of the candidates `among` that may win a row in the box.
    #[inline(always)]
    pub fn keep(self, candidates: &[Corner], among: &[u16], kept: &mut Vec<u16>) {
        kept.resize(among.len(), 0);
        let mut count = 0;
        for &candidate in among {
            let center = f64x4::load_array_ref(self.low.token(), &candidates[usize::from(candidate)]);
            let gap = center.max(self.low).min(self.high) - center;
            kept[count] = candidate;
            // The squares add up in another order than in the exact distance.
            count += usize::from((gap * gap).reduce_sum() * (1.0 - 1e-12) < self.distance);
        }
        kept.truncate(count);
    }
}
