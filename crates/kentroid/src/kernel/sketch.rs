//! Codes cut down to bytes, which multiply twice as fast and are about a hundred times less precise.
//!
//! A sketch `s` of a code `ŷ` knows its error `r ≥ |ŷ - s|`, about 1% of its length. So the distance
//! between two sketches, less both errors, is a lower bound on that between their codes. That rules
//! out most far centers, and the codes decide among the rest.
//!
//! AVX2 adds byte products in 16 bits. Two limits keep that exact. No byte is beyond ±90, so with 90
//! added to one side, a pair of products fits. And the bytes that add into one sum are no longer
//! than 181, so by Cauchy and Schwarz the sum fits, however often it wraps on the way.
//!
//! Memory: sketches are made when needed, a block at a time.

use super::codes::Codes;
use super::dots::{RUN, scaled};
use super::{Level, dispatch, prefetch};
use fearless_simd::{f32x4, i8x64, i16x32, i32x4, i32x16, prelude::*};

/// The largest byte, and what is added to a row's bytes to make them unsigned.
pub(super) const LARGEST: i8 = 90;
/// The longest that the 32 bytes of one sum may be before rounding, which can add `√32 / 2`.
const LONGEST: f32 = 178.0;
/// Values in a run of words.
const VALUES: usize = 4 * RUN;
/// With fewer columns, a score's other costs outweigh its products. With more, sums of squares could overflow.
const COLS: std::ops::Range<usize> = 64..1 << 16;

/// Whether sketches are faster than codes. In tests they count as faster on every instruction set.
pub(crate) fn pay(level: Level, cols: usize) -> bool {
    #[cfg(target_arch = "x86_64")]
    let multiplies_bytes = level.as_avx2().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    let (multiplies_bytes, _) = (false, level);
    (multiplies_bytes || cfg!(test)) && COLS.contains(&cols)
}

/// The sketches of some rows of a block.
#[derive(Default)]
pub(crate) struct Sketches {
    /// Whole runs for each row, with [`LARGEST`] added to each byte.
    values: Vec<[i16; 2 * RUN]>,
    runs: usize,
    scales: Vec<f32>,
    lengths: Vec<f32>,
    pub errors: Vec<f32>,
}

impl Sketches {
    /// Sketches these rows. What stands for the others is left over from before.
    pub fn draw(&mut self, level: Level, codes: Codes, rows: &[u16]) {
        let (room, runs) = (codes.scales.len(), codes.stride.div_ceil(VALUES));
        self.runs = runs;
        self.values.resize(room * runs, [0; _]);
        [&mut self.scales, &mut self.lengths, &mut self.errors].into_iter().for_each(|column| column.resize(room, 0.0));
        dispatch!(level, simd => for (place, batch) in rows.chunks(4).enumerate() {
            rows.iter().skip(4 * place + 4).take(4).for_each(|&row| prefetch(codes.row(row.into())));
            self.draw_batch(simd, codes, batch);
        })
    }

    /// Each stage takes all the rows, so that one row's square root overlaps the next one's.
    #[inline(always)]
    fn draw_batch<S: Simd>(&mut self, simd: S, codes: Codes, rows: &[u16]) {
        let mut extents = [[1; 4]; 2];
        for (i, &row) in rows.iter().enumerate() {
            (extents[0][i], extents[1][i]) = extent(simd, codes.row(row.into()));
        }
        let float = |whole| i32x4::load_array(simd, whole).to_float::<f32x4<S>>();
        let step = (float(extents[0]) / f32::from(LARGEST)).max(float(extents[1]).sqrt() / LONGEST);
        let factors: i32x4<S> = (f32x4::splat(simd, 32_767.0) / step.max(2.0)).to_int();
        let mut squares = [[0; 4]; 2];
        for (i, &row) in rows.iter().enumerate() {
            let out = &mut self.values[usize::from(row) * self.runs..][..self.runs];
            (squares[0][i], squares[1][i]) = shrink(simd, codes.row(row.into()), factors[i] as i16, out);
        }
        let steps = f32x4::splat(simd, 32_768.0) / factors.to_float::<f32x4<S>>();
        // Each remainder was measured in whole 256ths of a step, so it may be one more.
        let errors = (float(squares[1]).sqrt() + (codes.stride as f32).sqrt()) * steps * (1.001 / 256.0);
        let lengths = float(squares[0]).sqrt() * steps;
        for (i, row) in rows.iter().map(|&row| usize::from(row)).enumerate() {
            let scale = codes.scales[row];
            (self.scales[row], self.errors[row]) = (steps[i] * scale, errors[i] * scale);
            // A code of zeros keeps the length that stands in for it.
            self.lengths[row] = if scale > 0.0 { lengths[i] * scale } else { codes.lengths[row] };
        }
    }

    /// The sketches as the kernel takes them, two bytes to a value.
    pub fn codes(&self) -> Codes<'_> {
        let Self { values, runs, scales, lengths, .. } = self;
        Codes { values: values.as_flattened(), scales, lengths, stride: 2 * RUN * runs }
    }
}

/// Hands `take` each run of a code's values in two halves. The last is filled up with zeros.
#[inline(always)]
fn each_run<S: Simd>(simd: S, code: &[i16], mut take: impl FnMut(usize, [i16x32<S>; 2])) {
    let (runs, tail) = code.as_chunks::<VALUES>();
    for (index, run) in runs.iter().enumerate() {
        take(index, [i16x32::from_slice(simd, &run[..32]), i16x32::from_slice(simd, &run[32..])]);
    }
    if !tail.is_empty() {
        let eights = tail.as_chunks::<8>().0;
        let run: [[i16; 8]; 8] = std::array::from_fn(|i| eights.get(i).copied().unwrap_or_default());
        let [front, back] = bytemuck::cast(run);
        take(runs.len(), [i16x32::load_array(simd, front), i16x32::load_array(simd, back)]);
    }
}

/// A code's largest magnitude, and the largest squared length of the values that add into one sum:
/// the first pairs of a run's words, or the second pairs.
#[inline(always)]
fn extent<S: Simd>(simd: S, code: &[i16]) -> (i32, i32) {
    let (mut largest, mut longest) = (i16x32::splat(simd, 0), i32x4::splat(simd, 0));
    each_run(
        simd,
        code,
        #[inline(always)]
        |_, [front, back]| {
            largest = largest.max(front.abs().max(back.abs()));
            let (low, high) = (front.pairwise_dot_product(front) + back.pairwise_dot_product(back)).split();
            let (low, high) = (low + high).split();
            longest = longest.max(low + high + (low + high).slide::<2>(low + high));
        },
    );
    (largest.reduce_max().into(), longest[0].max(longest[1]))
}

/// Writes the bytes of `code * factor / 2¹⁵`. Returns their squared length, and that of the remainders in 256ths.
#[inline(always)]
fn shrink<S: Simd>(simd: S, code: &[i16], factor: i16, out: &mut [[i16; 2 * RUN]]) -> (i32, i32) {
    let (mut squares, mut remainders) = (i32x16::splat(simd, 0), i32x16::splat(simd, 0));
    each_run(
        simd,
        code,
        #[inline(always)]
        |run, mut halves| {
            for half in &mut halves {
                let remainder = (*half * (2 * factor)) >> 8;
                *half = scaled(simd, *half, factor);
                squares += half.pairwise_dot_product(*half);
                remainders += remainder.pairwise_dot_product(remainder);
            }
            let bytes: i8x64<S> = halves[0].saturating_narrow(halves[1]) + LARGEST;
            bytes.bitcast::<i16x32<S>>().store_array(&mut out[run]);
        },
    );
    (squares.reduce_sum(), remainders.reduce_sum())
}
