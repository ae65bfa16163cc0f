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

use super::dots::sum_each;
use super::{Level, dispatch};
use crate::points::{Stored, Values, typed};
use crate::{Centers, Points};
use fearless_simd::{f32x4, f32x8, f32x16, f64x8, i32x8, prelude::*};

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
struct Reach {
    /// The largest squared length in range, and the length that stands in for any beyond.
    limit: f32,
    stand_in: f32,
}

impl Reach {
    /// Such a row gets margins wider than any score, so it is always decided exactly.
    const ROW: Self = Self { limit: 1e24, stand_in: 1e18 };
    /// Such a center is taken as nearer than it is, and still far from every row in range.
    const CENTER: Self = Self { limit: 1e30, stand_in: 5e14 };
}

/// The origin and unit that bring typical rows near length 1. They affect speed, never results.
pub(crate) struct Frame {
    cols: usize,
    /// Eight columns at a time. Columns past the last have a unit of 0.
    shifts: Vec<Shift>,
    pub unit: f64,
}

/// The origin and unit of eight columns, and the same as float32.
#[derive(Clone, Default)]
struct Shift {
    origin: [f64; 8],
    unit: [f64; 8],
    single_origin: [f32; 8],
    single_unit: [f32; 8],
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
        let unit = (-typical.unwrap_or(1.0).clamp(1e-150, 1e150).log2().round()).exp2();
        let mut shifts = vec![Shift::default(); origin.len().div_ceil(8)];
        for (j, &origin) in origin.iter().enumerate() {
            let (shift, j) = (&mut shifts[j / 8], j % 8);
            (shift.origin[j], shift.single_origin[j]) = (origin, origin as f32);
            (shift.unit[j], shift.single_unit[j]) = (unit, unit as f32);
        }
        Self { cols: origin.len(), shifts, unit }
    }

    pub fn cols(&self) -> usize {
        self.cols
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

    /// Codes dense rows of the type that the frame was made for.
    pub fn encode(&self, level: Level, rows: Values, out: &mut CodesMut) {
        let cols = self.cols;
        // The origin is one of the rows' values in each column, so float32 holds it as it holds them.
        let single = (self.unit as f32).is_normal();
        self.encode_with(level, rows.len() / cols, Reach::ROW, out, &|first, floats, squares| {
            dispatch!(level, simd => for (i, (floats, square)) in floats.chunks_exact_mut(self.shifts.len()).zip(squares).enumerate() {
                *square = match rows.slice((first + i) * cols..rows.len()) {
                    Values::F32(row) if single => self.shift(simd, row, floats, #[inline(always)] |x, shift| {
                        (f32x8::load_array_ref(simd, x) - f32x8::load_array_ref(simd, &shift.single_origin))
                            * f32x8::load_array_ref(simd, &shift.single_unit)
                    }),
                    row => typed!(row, row => self.shift_in_float64(simd, row, floats)),
                };
            })
        });
    }

    /// Codes these centers.
    pub(super) fn encode_centers(&self, level: Level, centers: &Centers, members: &[u32], out: &mut CodesMut) {
        self.encode_with(level, members.len(), Reach::CENTER, out, &|first, floats, squares| {
            dispatch!(level, simd => for (i, (floats, square)) in floats.chunks_exact_mut(self.shifts.len()).zip(squares).enumerate() {
                *square = self.shift_in_float64(simd, &centers.as_slice()[members[first + i] as usize * self.cols..], floats);
            })
        });
    }

    /// Codes a few vectors at a time, so that one's square root overlaps the next one's. `shift` writes those
    /// from some number on as seen from the origin, and their squared lengths.
    fn encode_with(&self, level: Level, count: usize, reach: Reach, out: &mut CodesMut, shift: Shifter) {
        let (chunks, stride) = (self.shifts.len(), self.stride());
        let batch = (4096 / stride).clamp(4, 64).next_multiple_of(4).min(count.next_multiple_of(4));
        let (mut floats, mut squares) = (vec![[0.0; 8]; batch * chunks], vec![0.0; batch]);
        for first in (0..count).step_by(batch) {
            let len = batch.min(count - first);
            shift(first, &mut floats, &mut squares[..len]);
            dispatch!(level, simd => {
                for (four, squares) in squares.as_chunks::<4>().0.iter().enumerate().take(len.div_ceil(4)) {
                    let (at, floats) = (first + 4 * four, &floats[4 * four * chunks..]);
                    let squares = f32x4::load_array_ref(simd, squares);
                    let in_range = squares.simd_ge(TINY) & squares.simd_le(reach.limit);
                    let (zero, steps) = (f32x4::splat(simd, 0.0), squares.sqrt() * (1.0 / LENGTH));
                    let (factors, mut sums) = (steps.recip().to_array(), [i32x8::splat(simd, 0); 4]);
                    let codes = out.values[at * stride..][..4 * stride].as_chunks_mut().0;
                    for i in 0..4 {
                        sums[i] = round(simd, &floats[i * chunks..][..chunks], factors[i], &mut codes[i * chunks..]);
                    }
                    if !in_range.all_true() {
                        (0..4).filter(|&i| !in_range.test(i)).for_each(|i| codes[i * chunks..][..chunks].fill([0; 8]));
                    }
                    let stand_in = squares.simd_lt(TINY).select(zero, f32x4::splat(simd, reach.stand_in));
                    let lengths = f32x4::float_from(sum_each(sums)).sqrt() * steps;
                    in_range.select(steps, zero).store_slice(&mut out.scales[at..at + 4]);
                    in_range.select(lengths, stand_in).store_slice(&mut out.lengths[at..at + 4]);
                }
            })
        }
    }

    #[inline(always)]
    fn shift_in_float64<S: Simd, T: Stored>(&self, simd: S, row: &[T], out: &mut [[f32; 8]]) -> f32 {
        self.shift(
            simd,
            row,
            out,
            #[inline(always)]
            |x, shift| {
                let y = f64x8::load_array(simd, T::widen(x)) - f64x8::load_array_ref(simd, &shift.origin);
                let (low, high) = (y * f64x8::load_array_ref(simd, &shift.unit)).split();
                low.narrow(high)
            },
        )
    }

    /// Writes the vector that `values` begin with as seen from the origin, and returns its squared length.
    /// The last chunk runs on into the next vector, which a unit of 0 wipes out. If that is not finite, this one
    /// counts as out of range too, which costs only time.
    #[inline(always)]
    fn shift<S: Simd, T: Stored>(
        &self,
        simd: S,
        values: &[T],
        out: &mut [[f32; 8]],
        seen: impl Fn(&[T; 8], &Shift) -> f32x8<S>,
    ) -> f32 {
        let (chunks, tail) = values.as_chunks::<8>();
        // Two sums take turns, so that no addition waits for the last.
        let mut sums = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0));
        for ((x, shift), out) in chunks.iter().zip(&self.shifts).zip(out.iter_mut()) {
            let y = seen(x, shift);
            sums = (sums.1, y.mul_add(y, sums.0));
            y.store_array(out);
        }
        if let Some(shift) = self.shifts.get(chunks.len()) {
            let y = seen(&std::array::from_fn(|j| tail.get(j).copied().unwrap_or_default()), shift);
            sums.0 += y * y;
            y.store_array(&mut out[chunks.len()]);
        }
        (sums.0 + sums.1).reduce_sum()
    }
}

type Shifter<'a> = &'a dyn Fn(usize, &mut [[f32; 8]], &mut [f32]);

/// Rounds `floats * factor` into `code`, and returns the code's squared length in eight parts.
#[inline(always)]
fn round<S: Simd>(simd: S, floats: &[[f32; 8]], factor: f32, code: &mut [[i16; 8]]) -> i32x8<S> {
    /// Adding this rounds to a whole number, and leaves it in the last bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    let mut squares = i32x8::splat(simd, 0);
    for (y, code) in floats.iter().zip(code) {
        let rounded = f32x8::load_array_ref(simd, y).mul_add(factor, ROUNDER);
        let whole = rounded.bitcast::<i32x8<S>>() - ROUNDER.to_bits() as i32;
        squares += whole * whole;
        let (low, high) = whole.split();
        low.saturating_narrow(high).store_array(code);
    }
    squares
}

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
