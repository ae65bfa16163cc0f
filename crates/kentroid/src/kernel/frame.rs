//! The origins and the unit that bring typical rows near length 1. They affect speed, never results.
//!
//! The filter's error grows with a row's distance from its origin. One origin serves most data. But
//! where rows lie in a few *regions* that are far apart, as when a column holds a code of -99999, each
//! region has its own, and the centers are coded once for each.

use super::codes::Margin;
use super::{Level, dispatch, exact};
use crate::points::{Values, typed};
use crate::rng::Rng;
use crate::{Centers, Points};

const MAX_REGIONS: usize = 16;
/// Regions are looked for among this many rows, if there are 64 times as many.
const SAMPLE: usize = 64;
/// With fewer centers to a region, the filter has few close calls to make in it.
const REGION_CENTERS: usize = 3;

pub(crate) struct Frame {
    origins: Centers,
    /// For each origin, eight columns at a time. Columns past the last have a unit of 0.
    shifts: Vec<Shift>,
    pub unit: f64,
}

/// The origin and unit of eight columns, and the same as float32.
#[derive(Clone, Default)]
pub(super) struct Shift {
    pub origin: [f64; 8],
    pub unit: [f64; 8],
    pub single_origin: [f32; 8],
    pub single_unit: [f32; 8],
}

impl Frame {
    /// A frame for these rows and `k` centers. Each coordinate of an origin is one of the rows' values.
    pub fn of(level: Level, points: Points, k: usize) -> Self {
        let (origins, typical) = regions(level, points, k).unwrap_or_else(|| middle(points));
        let unit = (-typical.clamp(1e-150, 1e150).log2().round()).exp2();
        let shift = |values: &[f64]| {
            let mut shift = Shift::default();
            for (j, &value) in values.iter().enumerate() {
                (shift.origin[j], shift.single_origin[j]) = (value, value as f32);
                (shift.unit[j], shift.single_unit[j]) = (unit, unit as f32);
            }
            shift
        };
        Self { shifts: origins.iter().flat_map(|origin| origin.chunks(8)).map(shift).collect(), origins, unit }
    }

    pub fn regions(&self) -> usize {
        self.origins.k()
    }

    pub fn cols(&self) -> usize {
        self.origins.cols()
    }

    /// The 16-bit values that one code takes.
    pub fn stride(&self) -> usize {
        self.cols().next_multiple_of(8)
    }

    pub fn margin(&self) -> Margin {
        Margin::new(self.cols(), self.unit)
    }

    #[inline(always)]
    pub(super) fn shifts(&self, region: usize) -> &[Shift] {
        let chunks = self.cols().div_ceil(8);
        &self.shifts[region * chunks..][..chunks]
    }

    /// Writes the region of each row, unless there is only one.
    pub fn locate(&self, level: Level, rows: Values, regions: &mut [u8]) {
        if self.regions() == 1 {
            return;
        }
        dispatch!(level, simd => typed!(rows, rows => for (row, region) in rows.chunks_exact(self.cols()).zip(regions) {
            let mut best = (f64::INFINITY, 0);
            for (origin, index) in self.origins.iter().zip(0..) {
                let distance = exact::dense(simd, row, origin);
                best = std::hint::select_unpredictable(distance < best.0, (distance, index), best);
            }
            *region = best.1;
        }))
    }
}

/// The medians of a few rows, which outliers do not move, and how far a typical row is from there.
fn middle(points: Points) -> (Centers, f64) {
    let count = (points.rows() / 32).clamp(3, 31).min(points.rows());
    let rows = Centers::at_rows(points, &(0..count).map(|i| i * points.rows() / count).collect::<Vec<_>>());
    let mut scratch = Vec::new();
    let mut median = |values: &mut dyn Iterator<Item = f64>| {
        scratch.clear();
        scratch.extend(values.filter(|x| x.is_finite()));
        let middle = scratch.len() / 2;
        (!scratch.is_empty()).then(|| *scratch.select_nth_unstable_by(middle, f64::total_cmp).1)
    };
    let column = |j: usize| median(&mut rows.iter().map(|row| row[j])).unwrap_or(0.0);
    let origin: Vec<f64> = (0..points.cols()).map(column).collect();
    let reach = |row: &[f64]| row.iter().zip(&origin).map(|(x, o)| (x - o).abs()).fold(0.0, f64::max);
    let typical = median(&mut rows.iter().map(reach).filter(|&reach| reach > 0.0));
    (Centers::trusted(origin, points.cols()), typical.unwrap_or(1.0))
}

/// One row of each region and how far a typical row is from it, if the rows lie in regions.
///
/// Rows of a sample become origins one by one, each among the farthest from those before. When the last region
/// has its origin, the distance within which nearly all rows have one drops sharply.
fn regions(level: Level, points: Points, k: usize) -> Option<(Centers, f64)> {
    let (most, step) = (MAX_REGIONS.min(k / REGION_CENTERS), points.rows() / SAMPLE);
    if most < 2 || step < SAMPLE {
        return None;
    }
    // At this drop, the error from a single origin is about 0.5% of a distance within a region.
    let (sharp, mut rng) = ((160.0 / (points.cols() as f64).sqrt()).max(8.0), Rng::new(0));
    let rows = Centers::at_rows(points, &(0..SAMPLE).map(|i| i * step + rng.below(step)).collect::<Vec<_>>());
    let mut nearest: Vec<(f64, u32)> = (0..SAMPLE as u32).map(|row| (f64::INFINITY, row)).collect();
    let (mut origins, mut before) = (Vec::new(), 0.0);
    while origins.len() < most {
        // The very farthest may be lone outliers.
        let origin = nearest[SAMPLE - 3].1;
        origins.push(origin);
        for (distance, row) in &mut nearest {
            *distance = distance.min(exact::between(level, rows.row(*row as usize), rows.row(origin as usize)).sqrt());
        }
        nearest.sort_by(|a, b| a.0.total_cmp(&b.0));
        let now = nearest[SAMPLE - 3].0;
        if now > 0.0 && sharp * now < std::mem::replace(&mut before, now) {
            return Some((rows.select(&origins), now));
        }
    }
    None
}
