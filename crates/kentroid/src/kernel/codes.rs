//! Rows and centers as 16-bit integers, and what their distances prove about the exact ones.
//!
//! A vector `y`, measured from an origin of the [`frame`](super::frame), is stored as `ŷ = scale * q`,
//! where `q` holds whole numbers and has length about 32,000. So a dot product of two codes is exact
//! in 32 bits, and `|y - ŷ| ≤ ε |ŷ|` with `ε = √cols / 62,000`, because no coordinate is off by
//! more than a half.
//!
//! For a row `y` and a center `z` with `d̂ = |ŷ - ẑ|`, the triangle inequality and
//! `|ẑ| ≤ |ŷ| + d̂` give
//!
//! ```text
//! | |y - z| - d̂ |  ≤  ε |ŷ| + ε |ẑ|  ≤  2 ε |ŷ| + ε d̂.
//! ```
//!
//! The kernel returns the *score* `|ẑ|² - 2 ŷ·ẑ = d̂² - |ŷ|²` in float32. Its dozen roundings, and
//! the four last bits that it borrows, stay below `2⁻¹⁷ (|ŷ|² + d̂²)`. [`Margin`] turns a score into
//! bounds that allow for both errors. They depend on the row alone, so one far center loosens nothing
//! for the others.
//!
//! Memory: 2 bytes a value and 9 a row.

use fearless_simd::{f32x16, prelude::*};

/// The share of `|ŷ|² + d̂²` that float32 rounding can reach.
const ROUNDING: f32 = 1.0 / (1 << 17) as f32;
/// Beyond this many columns, float32 cannot measure a row's length well enough to scale it.
pub(crate) const MAX_COLS: usize = 1 << 19;
/// A score above this may be that of a center out of range, and so bounds nothing from above.
const WILD_SCORE: f32 = 1e29;
/// Farther than any bound from below, yet safe to add to.
pub(crate) const FAR: f32 = 1e30;

/// Coded rows. All three may run on past the last row. `lengths` holds each `|ŷ|`.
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

/// Room for coded rows, in whole fours.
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

impl Margin {
    /// For vectors of so many columns, multiplied by `unit`.
    pub(super) fn new(cols: usize, unit: f64) -> Self {
        // The floor also covers exact distances that underflow, and so tie.
        Self { relative: (cols as f32).sqrt() / 62_000.0 + ROUNDING, floor: 4e-12 + (1e-155 * unit) as f32 }
    }

    /// A lower and an upper bound for an exact squared distance, in a frame of this unit.
    #[inline(always)]
    pub fn around(self, distance: f64, unit: f64) -> (f32, f32) {
        let distance = ((distance.sqrt() * unit) as f32).min(FAR);
        ((distance * (1.0 - ROUNDING) - self.floor).max(0.0), distance * (1.0 + ROUNDING) + self.floor)
    }

    /// What the errors of two sketches add to the error of their distance.
    #[inline(always)]
    pub fn sketched<S: Simd>(self, errors: f32x16<S>) -> f32x16<S> {
        errors * ((1.0 + self.relative) / (1.0 - self.relative))
    }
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
