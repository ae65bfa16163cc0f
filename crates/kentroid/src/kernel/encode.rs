//! Turns rows and centers into [`codes`](super::codes).

use super::codes::CodesMut;
use super::dots::sum_each;
use super::frame::{Frame, Shift};
use super::{Level, dispatch};
use crate::Centers;
use crate::points::{Stored, Values, typed};
use fearless_simd::{f32x4, f32x8, f64x8, i32x8, prelude::*};

/// The length of every code.
const LENGTH: f32 = 32_000.0;
/// Vectors of a smaller squared length are coded as zero, which the margin's floor allows for.
const TINY: f32 = 1e-24;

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

impl Frame {
    /// Codes dense rows of the type that the frame was made for, each from the origin of its region.
    pub fn encode(&self, level: Level, rows: Values, regions: &[u8], out: &mut CodesMut) {
        let cols = self.cols();
        // Float32 holds the origins as it holds the rows.
        let single = (self.unit as f32).is_normal();
        self.encode_with(level, rows.len() / cols, Reach::ROW, out, &|first, floats, squares| {
            let outs = floats.chunks_exact_mut(self.stride() / 8).zip(squares);
            dispatch!(level, simd => for (i, (floats, square)) in outs.enumerate() {
                let shifts = self.shifts(regions[first + i].into());
                *square = match rows.slice((first + i) * cols..rows.len()) {
                    Values::F32(row) if single => shift_in_float32(simd, shifts, row, floats),
                    Values::U8(row) => shift_in_float32(simd, shifts, row, floats),
                    row => typed!(row, row => shift_in_float64(simd, shifts, row, floats)),
                };
            })
        });
    }

    /// Codes these centers from the origin of one region.
    pub(super) fn encode_centers(
        &self,
        level: Level,
        region: usize,
        centers: &Centers,
        members: &[u32],
        out: &mut CodesMut,
    ) {
        self.encode_with(level, members.len(), Reach::CENTER, out, &|first, floats, squares| {
            let outs = floats.chunks_exact_mut(self.stride() / 8).zip(squares);
            dispatch!(level, simd => for (i, (floats, square)) in outs.enumerate() {
                let center = &centers.as_slice()[members[first + i] as usize * self.cols()..];
                *square = shift_in_float64(simd, self.shifts(region), center, floats);
            })
        });
    }

    /// Codes a few vectors at a time, so that one's square root overlaps the next one's. `shift` writes those
    /// from some number on as seen from the origin, and their squared lengths.
    fn encode_with(&self, level: Level, count: usize, reach: Reach, out: &mut CodesMut, shift: Shifter) {
        let (chunks, stride) = (self.stride() / 8, self.stride());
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
}

#[inline(always)]
fn shift_in_float32<S: Simd, T: Stored + Into<f32>>(simd: S, shifts: &[Shift], row: &[T], out: &mut [[f32; 8]]) -> f32 {
    shift(
        simd,
        shifts,
        row,
        out,
        #[inline(always)]
        |x, shift| {
            let y = f32x8::load_array(simd, x.map(Into::into)) - f32x8::load_array_ref(simd, &shift.single_origin);
            y * f32x8::load_array_ref(simd, &shift.single_unit)
        },
    )
}

#[inline(always)]
fn shift_in_float64<S: Simd, T: Stored>(simd: S, shifts: &[Shift], row: &[T], out: &mut [[f32; 8]]) -> f32 {
    shift(
        simd,
        shifts,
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
    simd: S,
    shifts: &[Shift],
    values: &[T],
    out: &mut [[f32; 8]],
    seen: impl Fn(&[T; 8], &Shift) -> f32x8<S>,
) -> f32 {
    let (chunks, tail) = values.as_chunks::<8>();
    // Two sums take turns, so that no addition waits for the last.
    let mut sums = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0));
    for ((x, shift), out) in chunks.iter().zip(shifts).zip(out.iter_mut()) {
        let y = seen(x, shift);
        sums = (sums.1, y.mul_add(y, sums.0));
        y.store_array(out);
    }
    if let Some(shift) = shifts.get(chunks.len()) {
        let y = seen(&std::array::from_fn(|j| tail.get(j).copied().unwrap_or_default()), shift);
        sums.0 += y * y;
        y.store_array(&mut out[chunks.len()]);
    }
    (sums.0 + sums.1).reduce_sum()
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
