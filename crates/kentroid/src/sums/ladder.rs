//! Exact addition in floats (Demmel and Nguyen, "Fast reproducible floating-point summation", 2013).
//!
//! A value is cut into pieces, one for each *rung* of a ladder of powers of two. A piece is a whole
//! multiple of its rung, and small enough that all pieces add up without rounding. The ladder runs
//! from the largest value in the data down to the last bit of the smallest: two or three rungs for
//! ordinary data, more when 1e36 stands among ones.

use crate::points::Magnitudes;
use std::ops::{Add, Sub, SubAssign};

/// 2 to the power of `exponent`, which must be that of a normal float.
pub(super) fn power(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The place of the leading bit.
fn exponent(value: f64) -> i32 {
    (value.to_bits() >> 52) as i32 - 1023
}

/// The bits that some numbers can have: they are below `2^top`, and multiples of `2^bottom`.
#[derive(Clone, Copy)]
pub(super) struct Bits {
    top: i32,
    bottom: i32,
}

impl Bits {
    pub fn of(range: Magnitudes, digits: u32) -> Self {
        let top = exponent(range.most) + 1;
        Self { top, bottom: (exponent(range.least) + 1 - digits as i32).min(top - 1) }
    }

    pub fn times(self, other: Self) -> Self {
        Self { top: self.top + other.top, bottom: self.bottom + other.bottom }
    }

    /// For each rung, from the top, the number whose addition rounds a value to that rung. Up to
    /// `terms` pieces then add exactly.
    pub fn ladder(self, terms: u64) -> Vec<f64> {
        let width = 51 - terms.max(1).ilog2() as i32;
        let bottom = self.bottom.max(-1074);
        let rungs = ((self.top - bottom).max(1) as u32).div_ceil(width as u32) as i32;
        (1..=rungs).map(|rung| 1.5 * power((self.top - rung * width).max(-1074) + 52)).collect()
    }
}

/// Cuts one rung's piece off a value, or off each of a vector's.
#[inline(always)]
pub(super) fn cut<V: Copy + Add<f64, Output = V> + Sub<f64, Output = V> + SubAssign>(rest: &mut V, rounder: f64) -> V {
    let piece = (*rest + rounder) - rounder;
    *rest -= piece;
    piece
}

/// Adds `value` to a sum held as a float and its rounding error (Knuth's two-sum).
#[inline(always)]
pub(super) fn accumulate<V: Copy + Add<Output = V> + Sub<Output = V>>(high: &mut V, low: &mut V, value: V) {
    let sum = *high + value;
    let taken = sum - *high;
    *low = *low + ((*high - (sum - taken)) + (value - taken));
    *high = sum;
}
