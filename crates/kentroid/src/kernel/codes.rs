//! Rows and centers as 16-bit integers, and what their distances prove about the exact ones.
//!
//! A vector `y`, measured from a common origin, is stored as `ŷ = scale * q`, where `q` holds whole
//! numbers and has length about 32,000. So a dot product of two codes is exact in 32 bits, and
//! `|y - ŷ| ≤ ε |ŷ|` with `ε = √cols / 62,000`, because no coordinate is off by more than a half.
//!
//! For a row `y` and a center `z` with `d̂ = |ŷ - ẑ|`, the triangle inequality and
//! `|ẑ| ≤ |ŷ| + d̂` give
//!
//! ```text
//! | |y - z| - d̂ |  ≤  ε |ŷ| + ε |ẑ|  ≤  2 ε |ŷ| + ε d̂.
//! ```
//!
//! The kernel returns the *score* `|ẑ|² - 2 ŷ·ẑ = d̂² - |ŷ|²` in float32. Its dozen roundings, and
//! the four last bits that it borrows, stay below `2⁻¹⁷ (|ŷ|² + d̂²)`. [`Margin`] turns a score into bounds that allow for both errors. They
//! depend on the row alone, so one far center loosens nothing for the others.
//!
//! Memory: 2 bytes a value and 8 a row.

use super::{Level, dispatch};
use crate::Points;
use crate::points::{Stored, Values, typed, wide};
use fearless_simd::{f32x8, f32x16, f64x8, i32x8, prelude::*};

/// The length of every code.
const LENGTH: f32 = 32_000.0;
/// The share of `|ŷ|² + d̂²` that float32 rounding can reach.
const ROUNDING: f32 = 1.0 / (1 << 17) as f32;
/// Beyond this many columns, float32 cannot measure a row's length well enough to scale it.
pub(crate) const MAX_COLS: usize = 1 << 19;
/// Vectors of a smaller squared length are coded as zero, which the margin's floor allows for.
const TINY: f32 = 1e-24;
/// A score above this may be that of a center out of range, and so bounds nothing from above.
const WILD_SCORE: f32 = 1e29;
/// Farther than any bound from below, yet safe to add to.
pub(crate) const FAR: f32 = 1e30;

/// How to code a vector too long for float32.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    /// The largest squared length in range, and the length that stands in for any beyond.
    limit: f32,
    stand_in: f32,
}

impl Reach {
    /// Such a row gets margins wider than any score, so it is always decided exactly.
    pub const ROW: Self = Self { limit: 1e24, stand_in: 1e18 };
    /// Such a center is taken as nearer than it is, and still far from every row in range.
    pub const CENTER: Self = Self { limit: 1e30, stand_in: 5e14 };
}

/// The origin and unit that bring typical rows near length 1. They affect speed, never results.
pub(crate) struct Frame {
    origin: Vec<f64>,
    pub unit: f64,
}

impl Frame {
    /// Takes medians of a few rows, which outliers do not move.
    pub fn of(points: Points) -> Self {
        let count = (points.rows() / 32).clamp(3, 31).min(points.rows());
        let rows: Vec<_> = (0..count).map(|i| points.dense_row(i * points.rows() / count)).collect();
        let mut scratch = Vec::new();
        let mut median = |values: &mut dyn Iterator<Item = f64>| {
            scratch.clear();
            scratch.extend(values.filter(|x| x.is_finite()));
            let middle = scratch.len() / 2;
            (!scratch.is_empty()).then(|| *scratch.select_nth_unstable_by(middle, f64::total_cmp).1)
        };
        let column = |j: usize| median(&mut rows.iter().map(|row| row[j])).unwrap_or(0.0);
        let origin: Vec<f64> = (0..points.cols()).map(column).collect();
        let reach = |row: &Vec<f64>| row.iter().zip(&origin).map(|(x, o)| (x - o).abs()).fold(0.0, f64::max);
        let typical = median(&mut rows.iter().map(reach).filter(|&reach| reach > 0.0));
        Self { unit: 1.0 / typical.unwrap_or(1.0).clamp(1e-150, 1e150), origin }
    }

    pub fn cols(&self) -> usize {
        self.origin.len()
    }

    /// The 16-bit values that one code takes.
    pub fn stride(&self) -> usize {
        self.cols().next_multiple_of(8)
    }

    pub fn margin(&self) -> Margin {
        let relative = (self.cols() as f32).sqrt() / 62_000.0 + ROUNDING;
        // The floor also covers exact distances that underflow, and so tie.
        Margin { relative, floor: 4e-12 + (1e-155 * self.unit) as f32 }
    }

    /// Codes dense rows.
    pub fn encode(&self, level: Level, rows: Values, reach: Reach, out: &mut CodesMut) {
        const BATCH: usize = 8;
        let (cols, stride) = (self.cols(), self.stride());
        let mut floats = vec![0.0; BATCH * stride];
        let batches =
            out.values[..rows.len() / cols * stride].chunks_mut(BATCH * stride).zip(out.scales.chunks_mut(BATCH));
        dispatch!(level, simd => {
            // Each stage takes a batch of rows, so that one row's square root overlaps the next one's.
            for (batch, ((codes, scales), lengths)) in batches.zip(out.lengths.chunks_mut(BATCH)).enumerate() {
                let rows = rows.slice(batch * BATCH * cols..rows.len().min((batch + 1) * BATCH * cols));
                let mut squares = [1.0; BATCH];
                typed!(rows, rows => {
                    for ((row, floats), square) in rows.chunks_exact(cols).zip(floats.chunks_exact_mut(stride)).zip(&mut squares) {
                        *square = self.shift(simd, row, floats);
                    }
                });
                let steps = (f32x8::load_array(simd, squares).sqrt() / LENGTH).to_array();
                for i in 0..rows.len() / cols {
                    let code = &mut codes[i * stride..][..stride];
                    (scales[i], lengths[i]) = if (TINY..=reach.limit).contains(&squares[i]) {
                        let square = round(simd, &floats[i * stride..][..stride], 1.0 / steps[i], code);
                        (steps[i], (square as f32).sqrt() * steps[i])
                    } else {
                        code.fill(0);
                        (0.0, if squares[i] < TINY { 0.0 } else { reach.stand_in })
                    };
                }
            }
        })
    }

    /// Writes the row as seen from the origin, and returns its squared length.
    #[inline(always)]
    fn shift<S: Simd, T: Stored>(&self, simd: S, row: &[T], out: &mut [f32]) -> f32 {
        let ((chunks, tail), (origin, origin_tail)) = (row.as_chunks::<8>(), self.origin.as_chunks::<8>());
        let mut squares = f32x8::splat(simd, 0.0);
        for ((x, o), out) in chunks.iter().zip(origin).zip(out.as_chunks_mut::<8>().0) {
            let y = (f64x8::load_array(simd, T::widen(x)) - f64x8::load_array_ref(simd, o)) * self.unit;
            let (low, high) = y.split();
            let y = low.narrow(high);
            squares += y * y;
            y.store_array(out);
        }
        let mut square = squares.reduce_sum();
        for ((&x, o), out) in tail.iter().zip(origin_tail).zip(&mut out[8 * chunks.len()..]) {
            *out = ((wide(x) - o) * self.unit) as f32;
            square += *out * *out;
        }
        square
    }
}

/// Rounds `floats * factor` into `code`, and returns the code's squared length.
#[inline(always)]
fn round<S: Simd>(simd: S, floats: &[f32], factor: f32, code: &mut [i16]) -> i32 {
    let mut squares = i32x8::splat(simd, 0);
    for (y, code) in floats.as_chunks::<8>().0.iter().zip(code.as_chunks_mut::<8>().0) {
        let whole: i32x8<S> = (f32x8::load_array_ref(simd, y) * factor).round_ties_even().to_int();
        squares += whole * whole;
        let (low, high) = whole.split();
        low.saturating_narrow(high).store_array(code);
    }
    squares.reduce_sum()
}

/// Coded rows. `scales` and `lengths` (each `|ŷ|`) may run on past the last row.
#[derive(Clone, Copy)]
pub(crate) struct Codes<'a> {
    pub values: &'a [i16],
    pub scales: &'a [f32],
    pub lengths: &'a [f32],
    pub stride: usize,
}

impl<'a> Codes<'a> {
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [i16] {
        &self.values[row * self.stride..][..self.stride]
    }
}

/// Room for coded rows.
pub(crate) struct CodesMut<'a> {
    pub values: &'a mut [i16],
    pub scales: &'a mut [f32],
    pub lengths: &'a mut [f32],
}

/// Turns scores into bounds on the exact distance (not squared), in the frame's unit.
#[derive(Clone, Copy)]
pub(crate) struct Margin {
    relative: f32,
    floor: f32,
}

/// Each method takes 16 rows, and their codes' lengths.
impl Margin {
    /// The part of the error that grows with the row's length.
    #[inline(always)]
    fn slack<S: Simd>(self, length: f32x16<S>) -> f32x16<S> {
        length.mul_add(2.0 * self.relative, self.floor)
    }

    #[inline(always)]
    pub fn lower<S: Simd>(self, score: f32x16<S>, length: f32x16<S>) -> f32x16<S> {
        let coded = (length * (1.0 - ROUNDING)).mul_add(length, score).max(0.0).sqrt();
        coded.mul_sub(1.0 - self.relative, self.slack(length)).max(0.0)
    }

    #[inline(always)]
    pub fn upper<S: Simd>(self, score: f32x16<S>, length: f32x16<S>) -> f32x16<S> {
        let coded = (length * (1.0 + ROUNDING)).mul_add(length, score).max(0.0).sqrt();
        let upper = coded.mul_add(1.0 + self.relative, self.slack(length));
        score.simd_lt(WILD_SCORE).select(upper, f32x16::splat(score.token(), FAR))
    }

    /// The highest score that a center within `distance` of the row can have.
    #[inline(always)]
    pub fn ceiling<S: Simd>(self, distance: f32x16<S>, length: f32x16<S>) -> f32x16<S> {
        let coded = (distance + self.slack(length)) * ((1.0 + ROUNDING) / (1.0 - self.relative));
        (coded * coded - length * length * (1.0 - 2.0 * ROUNDING)).min(1e36)
    }
}
