//! Dot products of whole numbers: the innermost loops of the filter.
//!
//! A *word* is 32 bits of one vector: two values of a code, or four of a sketch. A [`Line`] holds the
//! same word of 16 vectors, so one instruction does 16 to 64 multiply-adds.

use super::prefetch_at;
use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x4, i16x16, i16x32, i32x4, i32x8, i32x16, prelude::*};

/// Vectors in a line.
pub(crate) const LANES: usize = 16;
/// Vectors that are multiplied with a line together.
pub(crate) const BATCH: usize = 4;
/// Words in a cache line. Products of sketches add up in 16 bits over a run of so many.
pub(super) const RUN: usize = 16;

pub(super) type Word = [i16; 2];

/// One word of 16 vectors: one cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [Word; LANES]);

impl Line {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> i16x32<S> {
        i16x32::load_array_ref(simd, bytemuck::cast_ref(self))
    }
}

/// Codes to fetch while others are multiplied.
pub(super) type Ahead<'a, const N: usize> = Option<[&'a [i16]; N]>;

/// Eight accumulators keep the multipliers busy. At 512 bits a code needs one, so two batches go
/// together. In tests they do at 128 bits too, so that this path runs on every machine.
#[inline(always)]
pub(super) fn two_batches<S: Simd>() -> bool {
    S::i32s::LEN == LANES || cfg!(test) && S::i32s::LEN == 4
}

/// The dot products of `N` codes with the 16 that lie across the lanes.
#[inline(always)]
pub(super) fn of_codes<S: Simd, const N: usize>(
    simd: S,
    lines: &[Line],
    mut codes: [&[Word]; N],
    ahead: Ahead<N>,
) -> [i32x16<S>; N] {
    for code in &mut codes {
        *code = &code[..lines.len()];
    }
    let (mut dots, mut start) = ([i32x16::splat(simd, 0); N], 0);
    while start < lines.len() {
        let mut end = lines.len();
        if let Some(ahead) = &ahead {
            // For each cache line that is read, one is fetched.
            ahead.iter().for_each(|code| prefetch_at(code, 4 * start));
            end = end.min(start + RUN);
        }
        #[allow(clippy::needless_range_loop)] // One index for all slices lets the compiler drop their checks.
        for j in start..end {
            for i in 0..N {
                dots[i] = add_products(simd, dots[i], codes[i][j], &lines[j]);
            }
        }
        start = end;
    }
    dots
}

/// The same for codes that lie in `N` lanes of `others`, from lane `first` on.
#[inline(always)]
pub(super) fn of_lanes<S: Simd, const N: usize>(
    simd: S,
    lines: &[Line],
    others: &[Line],
    first: usize,
) -> [i32x16<S>; N] {
    let (mut dots, first) = ([i32x16::splat(simd, 0); N], first.min(LANES - N));
    // The first products need no addition.
    for (i, dot) in dots.iter_mut().enumerate() {
        *dot = add_products(simd, *dot, others[0].0[first + i], &lines[0]);
    }
    for (line, other) in lines[1..].iter().zip(&others[1..]) {
        for (i, dot) in dots.iter_mut().enumerate() {
            *dot = add_products(simd, *dot, other.0[first + i], line);
        }
    }
    dots
}

/// The dot products of a batch of codes with a few `others`, which are padded with zeros to `stride`
/// values and to an even number. Columns lie along the lanes here, so no lane is vacant.
#[inline(always)]
pub(super) fn along<S: Simd>(
    simd: S,
    others: &[[i16; 16]],
    stride: usize,
    codes: [&[i16]; BATCH],
    ahead: Ahead<BATCH>,
) -> [[i32; LANES]; BATCH] {
    let (chunks, mut dots) = (stride / 16, [[0; LANES]; BATCH]);
    let mut rows: [&[[i16; 16]]; BATCH] = [&[]; BATCH];
    for i in 0..BATCH {
        rows[i] = &codes[i].as_chunks().0[..chunks];
    }
    for (pair, both) in others.chunks_exact(2 * chunks).enumerate().take(LANES / 2) {
        let (left, right) = (&both[..chunks], &both[chunks..][..chunks]);
        let (mut sums, later) = ([[i32x8::splat(simd, 0); 2]; BATCH], ahead.unwrap_or(codes));
        // The first two pairs each fetch half of the next batch.
        let later = [later[pair.min(1)], later[pair.min(1) + 2]];
        for j in 0..chunks {
            later.iter().for_each(|code| prefetch_at(code, 32 * j));
            let (left, right) = (i16x16::load_array_ref(simd, &left[j]), i16x16::load_array_ref(simd, &right[j]));
            for i in 0..BATCH {
                let row = i16x16::load_array_ref(simd, &rows[i][j]);
                sums[i] = [sums[i][0] + row.pairwise_dot_product(left), sums[i][1] + row.pairwise_dot_product(right)];
            }
        }
        for (dots, sums) in dots.as_chunks_mut::<2>().0.iter_mut().zip(sums.as_chunks::<2>().0) {
            let [a, b, c, d] = sum_each([sums[0][0], sums[0][1], sums[1][0], sums[1][1]]).to_array();
            dots[0].as_chunks_mut().0[pair] = [a, b];
            dots[1].as_chunks_mut().0[pair] = [c, d];
        }
    }
    dots
}

/// The sum of each vector's lanes.
#[inline(always)]
pub(super) fn sum_each<S: Simd>(vectors: [i32x8<S>; 4]) -> i32x4<S> {
    let mut halves = [f32x4::splat(vectors[0].token(), 0.0); 4];
    for (half, vector) in halves.iter_mut().zip(vectors) {
        let (low, high) = vector.split();
        *half = (low + high).bitcast();
    }
    let [a, b, c, d] = transpose(halves);
    (a.bitcast::<i32x4<S>>() + b.bitcast::<i32x4<S>>()) + (c.bitcast::<i32x4<S>>() + d.bitcast::<i32x4<S>>())
}

#[inline(always)]
pub(super) fn transpose<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> [f32x4<S>; 4] {
    let (front, back) = (a.interleave(c), b.interleave(d));
    let (first, second) = (front.0.interleave(back.0), front.1.interleave(back.1));
    [first.0, first.1, second.0, second.1]
}

/// The dot products of `N` sketches, whose bytes are unsigned, with the 16 signed ones across the lanes.
/// The sums begin at `starts`: 16-bit ones for each run, and last the 32-bit ones for all runs together.
#[inline(always)]
pub(super) fn of_sketches<S: Simd, const N: usize>(
    simd: S,
    lines: &[Line],
    starts: &[Line],
    mut sketches: [&[Word]; N],
) -> [i32x16<S>; N] {
    for sketch in &mut sketches {
        *sketch = &sketch[..lines.len()];
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        let mut dots: [i32x16<S>; N] = [starts[starts.len() - 1].load(simd).bitcast(); N];
        for (j, line) in lines.iter().enumerate() {
            for i in 0..N {
                let word = splat(simd, sketches[i][j]).to_array();
                dots[i] = i32x16::load_array(simd, x86::add_byte_products(avx512, dots[i].to_array(), word, *line));
            }
        }
        return dots;
    }
    let mut dots = [i32x16::splat(simd, 0); N];
    for (run, start) in starts[..starts.len() - 1].iter().enumerate() {
        let mut sums = [start.load(simd); N];
        #[allow(clippy::needless_range_loop)] // One index for all slices lets the compiler drop their checks.
        for j in RUN * run..lines.len().min(RUN * (run + 1)) {
            for i in 0..N {
                sums[i] += byte_products(simd, splat(simd, sketches[i][j]), lines[j].load(simd));
            }
        }
        for i in 0..N {
            dots[i] += sums[i].pairwise_dot_product(1);
        }
    }
    dots
}

#[inline(always)]
fn splat<S: Simd>(simd: S, word: Word) -> i16x32<S> {
    i32x16::splat(simd, bytemuck::cast(word)).bitcast()
}

/// Adds the dot product of a word with each of a line's to `sums`. With VNNI that is one instruction.
#[inline(always)]
fn add_products<S: Simd>(simd: S, sums: i32x16<S>, word: Word, line: &Line) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return i32x16::load_array(
            simd,
            x86::add_products(avx512, sums.to_array(), splat(simd, word).to_array(), *line),
        );
    }
    sums + splat(simd, word).pairwise_dot_product(line.load(simd))
}

/// In each lane, the dot product of two unsigned bytes with two signed ones. It must fit.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn byte_products<S: Simd>(simd: S, unsigned: i16x32<S>, signed: i16x32<S>) -> i16x32<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        return i16x32::load_array(simd, x86::byte_products(avx2, unsigned.to_array(), signed.to_array()));
    }
    (unsigned & 255) * (signed << 8 >> 8) + (unsigned >> 8 & 255) * (signed >> 8)
}

/// `values * factor / 2¹⁵`, rounded half up.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn scaled<S: Simd>(simd: S, values: i16x32<S>, factor: i16) -> i16x32<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        return i16x32::load_array(simd, x86::scaled(avx2, values.to_array(), factor));
    }
    let (low, high) = values.widening_mul(factor);
    ((low + (1 << 14)) >> 15).narrow((high + (1 << 14)) >> 15)
}

/// The instructions that `fearless_simd` has no name for.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::Line;
    use bytemuck::cast;
    use fearless_simd::kernel;
    use std::arch::x86_64::*;

    kernel!(
        #[inline(always)]
        pub fn add_products(token: Avx512, sums: [i32; 16], words: [i16; 32], line: Line) -> [i32; 16] {
            let _ = token;
            cast(_mm512_dpwssd_epi32(cast(sums), cast(words), cast(line)))
        }
    );

    kernel!(
        #[inline(always)]
        pub fn add_byte_products(token: Avx512, sums: [i32; 16], unsigned: [i16; 32], line: Line) -> [i32; 16] {
            let _ = token;
            cast(_mm512_dpbusd_epi32(cast(sums), cast(unsigned), cast(line)))
        }
    );

    kernel!(
        #[inline(always)]
        pub fn byte_products(token: Avx2, unsigned: [i16; 32], signed: [i16; 32]) -> [i16; 32] {
            let (_, [a, b], [c, d]): (_, [__m256i; 2], [__m256i; 2]) = (token, cast(unsigned), cast(signed));
            cast([_mm256_maddubs_epi16(a, c), _mm256_maddubs_epi16(b, d)])
        }
    );

    kernel!(
        #[inline(always)]
        pub fn scaled(token: Avx2, values: [i16; 32], factor: i16) -> [i16; 32] {
            let (_, [a, b], factor): (_, [__m256i; 2], _) = (token, cast(values), _mm256_set1_epi16(factor));
            cast([_mm256_mulhrs_epi16(a, factor), _mm256_mulhrs_epi16(b, factor)])
        }
    );
}
