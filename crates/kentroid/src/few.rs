//! The nearest center of a few rows, read straight from the caller's centers.
//!
//! A [`Model`](crate::Model) holds a float64 copy of its centers. A caller whose centers may change
//! between calls would spend longer on that copy than on labeling one row. Here nothing is copied
//! but the row. Float32 distances rule most centers out, and the exact distance decides.

use crate::Points;
use crate::kernel::{self, Level, dispatch, exact};
use crate::points::{Values, typed};
use fearless_simd::{f32x16, prelude::*};

/// At k = 256 and 128 columns, a row took 3 us here, and a model 16 us to build and 6 us to start.
const MOST_ROWS: usize = 8;

/// What [`Model::predict`](crate::Model::predict) gives under the Euclidean metric, without a model.
///
/// `None` leaves the job to a model: for more than a few rows, for sparse ones, and for bad input,
/// whose fault a model names.
///
/// ```
/// use kentroid::{Points, predict_few};
///
/// let centers = Points::new(&[0.0_f32, 0.0, 10.0, 10.0], 2)?;
/// assert_eq!(predict_few(centers, Points::new(&[9.0, 8.0], 2)?), Some(vec![1]));
/// # Ok::<(), kentroid::Error>(())
/// ```
pub fn predict_few(centers: Points, points: Points) -> Option<Vec<u32>> {
    if points.rows() > MOST_ROWS || points.cols() != centers.cols() || points.is_sparse() || centers.is_sparse() {
        return None;
    }
    let level = kernel::level().ok()?;
    (0..points.rows()).map(|row| nearest(level, centers, points, row)).collect()
}

pub(crate) fn nearest(level: Level, centers: Points, points: Points, row: usize) -> Option<u32> {
    let (cols, wide_row) = (points.cols(), points.dense_row(row));
    let singles = match (centers.values, points.row(row).values) {
        (Values::F32(centers), Values::F32(row)) => Some((centers, row)),
        _ => None,
    };
    // Every term is positive, so an estimate is too high by at most one rounding for each operation
    // that a term goes through (fewer than cols / 16 + 24), and by what underflows.
    let slack = 1.0 + (cols / 16 + 24) as f64 * f64::from(f32::EPSILON);
    let underflow = cols as f64 * f64::from(f32::MIN_POSITIVE);
    dispatch!(level, simd => {
        let (mut label, mut best) = (0, f64::INFINITY);
        for index in 0..centers.rows() {
            if let Some((centers, row)) = singles {
                let estimate = f64::from(estimate(simd, &centers[index * cols..][..cols], row));
                if estimate > best * slack + underflow && estimate < f64::INFINITY {
                    continue;
                }
            }
            let distance = typed!(centers.row(index).values, center => exact::dense(simd, center, &wide_row));
            if !distance.is_finite() {
                return None;
            } else if distance < best {
                (label, best) = (index as u32, distance);
            }
        }
        Some(label)
    })
}

/// The squared distance in float32.
#[inline(always)]
fn estimate<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = f32x16::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        let difference = f32x16::load_array_ref(simd, a) - f32x16::load_array_ref(simd, b);
        sums = difference.mul_add(difference, sums);
    }
    a_tail.iter().zip(b_tail).fold(sums.reduce_sum(), |sum, (a, b)| sum + (a - b) * (a - b))
}
