//! The fused filter kernel: scores of a few coded rows against 16 coded centers at once.
//!
//! The centers lie across the lanes, two columns to a lane, so one instruction does 16 to 32
//! multiply-adds. Scores go straight from registers to the caller: there is no distance matrix.

use super::Level;
use super::codes::{Codes, CodesMut, Frame, Reach};
use crate::Centers;
use crate::points::Values;
use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, i16x32, i32x16, prelude::*};

/// Centers in a panel.
pub(crate) const LANES: usize = 16;
/// The score of a lane that holds no center: above every ceiling.
pub(crate) const VACANT: f32 = 1e37;

/// Two columns of every center in a panel: one cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([i16; 2 * LANES]);

/// Coded centers. A center's *slot* is `LANES * panel + lane`.
pub(crate) struct Panels {
    lines: Vec<Line>,
    /// Minus twice each scale.
    factors: Vec<[f32; LANES]>,
    norms: Vec<[f32; LANES]>,
    pairs: usize,
}

impl Panels {
    /// Room for this many centers, all lanes vacant.
    pub fn new(slots: usize, cols: usize) -> Self {
        let (panels, pairs) = (slots.div_ceil(LANES), cols.div_ceil(2));
        Self {
            lines: vec![Line::zeroed(); panels * pairs],
            factors: vec![[0.0; LANES]; panels],
            norms: vec![[VACANT; LANES]; panels],
            pairs,
        }
    }

    pub fn len(&self) -> usize {
        self.norms.len()
    }

    /// Codes center `order[slot]` into each slot.
    pub fn fill(&mut self, level: Level, frame: &Frame, centers: &Centers, order: impl Iterator<Item = usize>) {
        let (k, stride) = (centers.k(), frame.stride());
        let (mut values, mut scales, mut norms) = (vec![0; k * stride], vec![0.0; k], vec![0.0; k]);
        let out = &mut CodesMut { values: &mut values, scales: &mut scales, norms: &mut norms };
        frame.encode(level, Values::F64(centers.as_slice()), Reach::CENTER, out);
        for (slot, center) in order.enumerate() {
            let (panel, lane) = (slot / LANES, slot % LANES);
            let code = values[center * stride..].as_chunks::<2>().0;
            for (line, pair) in self.lines[panel * self.pairs..][..self.pairs].iter_mut().zip(code) {
                line.0.as_chunks_mut().0[lane] = *pair;
            }
            self.factors[panel][lane] = -2.0 * scales[center];
            self.norms[panel][lane] = norms[center];
        }
    }

    /// Hands `take` each listed row's place in the list, its number, and its 16 scores against one panel.
    #[inline(always)]
    pub fn score<S: Simd>(
        &self,
        simd: S,
        panel: usize,
        codes: Codes,
        rows: &[u16],
        mut take: impl FnMut(usize, usize, f32x16<S>),
    ) {
        // Eight accumulators keep the multipliers busy: one register a row at 512 bits, else two.
        let mut done = 0;
        while S::i32s::LEN == LANES && done + 8 <= rows.len() {
            let batch = &rows[done..done + 8];
            let scores = self.score_batch::<S, 8>(simd, panel, codes, batch);
            for (i, scores) in scores.into_iter().enumerate() {
                take(done + i, batch[i].into(), scores);
            }
            done += 8;
        }
        while done < rows.len() {
            let batch = &rows[done..rows.len().min(done + 4)];
            let scores = self.score_batch::<S, 4>(simd, panel, codes, batch);
            for (i, scores) in scores.into_iter().enumerate() {
                if let Some(&row) = batch.get(i) {
                    take(done + i, row.into(), scores);
                }
            }
            done += 4;
        }
    }

    /// The scores of up to `N` rows. The last row stands in for missing ones.
    #[inline(always)]
    fn score_batch<S: Simd, const N: usize>(
        &self,
        simd: S,
        panel: usize,
        codes: Codes,
        batch: &[u16],
    ) -> [f32x16<S>; N] {
        let mut rows = [0; N];
        for (i, row) in rows.iter_mut().enumerate() {
            *row = usize::from(batch[i.min(batch.len() - 1)]);
        }
        let lines = &self.lines[panel * self.pairs..][..self.pairs];
        let mut pairs: [&[[i16; 2]]; N] = [&[]; N];
        for (pairs, row) in pairs.iter_mut().zip(rows) {
            *pairs = &codes.values[row * codes.stride..].as_chunks().0[..lines.len()];
        }
        let mut dots = [i32x16::splat(simd, 0); N];
        for (j, line) in lines.iter().enumerate() {
            let centers = i16x32::load_array_ref(simd, &line.0);
            for i in 0..N {
                let pair = i32x16::splat(simd, bytemuck::cast(pairs[i][j]));
                dots[i] = add_products(simd, dots[i], pair.bitcast(), centers);
            }
        }
        let factors = f32x16::load_array_ref(simd, &self.factors[panel]);
        let norms = f32x16::load_array_ref(simd, &self.norms[panel]);
        let mut scores = [norms; N];
        for i in 0..N {
            scores[i] = (dots[i].to_float::<f32x16<S>>() * factors).mul_add(codes.scales[rows[i]], norms);
        }
        scores
    }
}

/// Adds the products of neighboring pairs to `sums`. With VNNI that is one instruction.
#[inline(always)]
fn add_products<S: Simd>(simd: S, sums: i32x16<S>, a: i16x32<S>, b: i16x32<S>) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        fearless_simd::kernel!(
            #[inline(always)]
            fn fused(avx512: Avx512, sums: [i32; 16], a: [i16; 32], b: [i16; 32]) -> [i32; 16] {
                use bytemuck::cast;
                let _ = avx512;
                cast(std::arch::x86_64::_mm512_dpwssd_epi32(cast(sums), cast(a), cast(b)))
            }
        );
        return i32x16::load_array(simd, fused(avx512, sums.to_array(), a.to_array(), b.to_array()));
    }
    let _ = simd;
    sums + a.pairwise_dot_product(b)
}
