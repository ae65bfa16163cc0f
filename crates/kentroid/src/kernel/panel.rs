//! The fused filter kernel: scores of a few coded rows against 16 coded centers at once.
//!
//! The centers lie across the lanes, two columns to a lane, so one instruction does 16 to 32
//! multiply-adds. Scores go straight from registers to the caller: there is no distance matrix.

use super::codes::{Codes, CodesMut, Frame, Reach};
use super::{Level, prefetch_at};
use crate::Centers;
use crate::points::Values;
use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x4, f32x16, i16x32, i32x16, prelude::*, u32x4, u32x16};
use std::ops::Range;

/// Centers in a panel.
pub(crate) const LANES: usize = 16;
/// Rows that are scored together.
pub(crate) const BATCH: usize = 4;
const LANE_BITS: u32 = LANES as u32 - 1;
/// The score of a lane that holds no center: above every ceiling.
pub(crate) const VACANT: f32 = 1e37;

/// Two columns of 16 vectors: one cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [i16; 2 * LANES]);

/// Coded centers. A center's *slot* is `LANES * panel + lane`.
pub(crate) struct Panels {
    lines: Vec<Line>,
    /// Minus twice each scale.
    pub(super) factors: Vec<[f32; LANES]>,
    pub(super) norms: Vec<[f32; LANES]>,
    /// Pairs of columns.
    pub(super) pairs: usize,
    /// The same codes slot after slot, in whole batches.
    pub(super) flat: Vec<[i16; 2]>,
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
            flat: vec![[0; 2]; slots.next_multiple_of(BATCH) * pairs],
        }
    }

    pub fn len(&self) -> usize {
        self.norms.len()
    }

    /// Codes center `order[slot]` into each slot.
    pub fn fill(&mut self, level: Level, frame: &Frame, centers: &Centers, order: impl Iterator<Item = usize>) {
        let (k, stride) = (centers.k(), frame.stride());
        let (mut values, mut scales, mut lengths) = (vec![0; k * stride], vec![0.0; k], vec![0.0; k]);
        let out = &mut CodesMut { values: &mut values, scales: &mut scales, lengths: &mut lengths };
        frame.encode(level, Values::F64(centers.as_slice()), Reach::CENTER, out);
        for (slot, center) in order.enumerate() {
            let (panel, lane) = (slot / LANES, slot % LANES);
            let code = values[center * stride..].as_chunks::<2>().0;
            for (line, pair) in self.lines[panel * self.pairs..][..self.pairs].iter_mut().zip(code) {
                line.0.as_chunks_mut().0[lane] = *pair;
            }
            self.flat[slot * self.pairs..][..self.pairs].copy_from_slice(&code[..self.pairs]);
            self.factors[panel][lane] = -2.0 * scales[center];
            self.norms[panel][lane] = lengths[center] * lengths[center];
        }
    }

    /// Hands `take` the place of each batch of rows, and their 16 scores each against one panel.
    #[inline(always)]
    pub fn score<S: Simd>(&self, simd: S, panel: usize, rows: Listed, mut take: impl FnMut(usize, [f32x16<S>; BATCH])) {
        let Listed { codes, batches, .. } = rows;
        let panel = Panel {
            lines: &self.lines[panel * self.pairs..][..self.pairs],
            factors: &self.factors[panel],
            norms: &self.norms[panel],
        };
        let step = if two_batches::<S>() { 2 } else { 1 };
        let mut place = 0;
        while let Some(&first) = batches.get(place) {
            if step == 2
                && let Some(&second) = batches.get(place + 1)
            {
                let ahead = rows.ahead(BATCH * (place + 2));
                let [a, b, c, d, e, f, g, h] = panel.score(simd, codes, bytemuck::cast([first, second]), ahead);
                take(place, [a, b, c, d]);
                take(place + 1, [e, f, g, h]);
            } else {
                take(place, panel.score(simd, codes, first, rows.ahead(BATCH * (place + 1))));
            }
            place += step;
        }
    }

    /// Each listed row's lowest score in these panels.
    #[inline(always)]
    pub fn lowest<S: Simd>(&self, simd: S, panels: Range<usize>, mut rows: Listed, out: &mut [[f32; BATCH]]) {
        let out = &mut out[..rows.batches.len()];
        out.fill([VACANT; BATCH]);
        for panel in panels {
            self.score(
                simd,
                panel,
                rows,
                #[inline(always)]
                |place, [a, b, c, d]| {
                    let [a, b, c, d] = transpose([quarter(a), quarter(b), quarter(c), quarter(d)]);
                    a.min(b).min(c.min(d)).min(f32x4::load_array(simd, out[place])).store_array(&mut out[place]);
                },
            );
            rows.fetch = false;
        }
    }

    /// Each listed row's two lowest scores in these panels.
    #[inline(always)]
    pub fn two_lowest<S: Simd>(&self, simd: S, panels: Range<usize>, mut rows: Listed, out: Ranking) {
        let count = rows.batches.len();
        let (best, next, slots) = (&mut out.best[..count], &mut out.next[..count], &mut out.slots[..count]);
        best.fill([VACANT; BATCH]);
        next.fill([VACANT; BATCH]);
        for panel in panels {
            self.score(
                simd,
                panel,
                rows,
                #[inline(always)]
                |place, [a, b, c, d]| {
                    let [a, b, c, d] = [Two::of(a), Two::of(b), Two::of(c), Two::of(d)];
                    let (bests, nexts) = (transpose([a.0, b.0, c.0, d.0]), transpose([a.1, b.1, c.1, d.1]));
                    let (left, right) = (
                        Two(bests[0], nexts[0]).with(Two(bests[1], nexts[1])),
                        Two(bests[2], nexts[2]).with(Two(bests[3], nexts[3])),
                    );
                    let (here, before) = (
                        left.with(right),
                        Two(f32x4::load_array(simd, best[place]), f32x4::load_array(simd, next[place])),
                    );
                    let slot = (here.0.to_bits() & LANE_BITS) + (panel * LANES) as u32;
                    here.0
                        .simd_lt(before.0)
                        .select(slot, u32x4::load_array(simd, slots[place]))
                        .store_array(&mut slots[place]);
                    let all = here.with(before);
                    (best[place], next[place]) = (all.0.to_array(), all.1.to_array());
                },
            );
            rows.fetch = false;
        }
    }
}

/// Some rows of a block, in batches.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a> {
    pub codes: Codes<'a>,
    pub batches: &'a [[u16; BATCH]],
    /// The rows are probably not in cache yet.
    pub fetch: bool,
}

/// Codes to fetch while others are multiplied.
pub(super) type Ahead<'a, const N: usize> = Option<[&'a [i16]; N]>;

impl<'a> Listed<'a> {
    /// The codes of `N` rows from this place in the list on, if they are worth fetching. The
    /// processor fetches short ones well enough by itself.
    #[inline(always)]
    pub(super) fn ahead<const N: usize>(self, place: usize) -> Ahead<'a, N> {
        if !self.fetch || self.codes.stride < 32 {
            return None;
        }
        let (rows, mut codes) = (self.batches.as_flattened().get(place..place + N)?, [&[][..]; N]);
        for i in 0..N {
            codes[i] = self.codes.row(rows[i].into());
        }
        Some(codes)
    }
}

/// For each listed row: its lowest score, the next lowest, and the slot of the lowest.
pub(crate) struct Ranking<'a> {
    pub best: &'a mut [[f32; BATCH]],
    pub next: &'a mut [[f32; BATCH]],
    pub slots: &'a mut [[u32; BATCH]],
}

#[derive(Clone, Copy)]
struct Panel<'a> {
    lines: &'a [Line],
    factors: &'a [f32; LANES],
    norms: &'a [f32; LANES],
}

impl Panel<'_> {
    #[inline(always)]
    fn score<S: Simd, const N: usize>(self, simd: S, codes: Codes, rows: [u16; N], ahead: Ahead<N>) -> [f32x16<S>; N] {
        let mut pairs: [&[[i16; 2]]; N] = [&[]; N];
        for i in 0..N {
            pairs[i] = codes.row(rows[i].into()).as_chunks().0;
        }
        let dots = dots(simd, self.lines, pairs, ahead);
        let (factors, norms) = (f32x16::load_array_ref(simd, self.factors), f32x16::load_array_ref(simd, self.norms));
        let mut scores = [norms; N];
        for i in 0..N {
            scores[i] = (dots[i].to_float::<f32x16<S>>() * factors).mul_add(codes.scales[usize::from(rows[i])], norms);
        }
        scores
    }
}

/// The lowest and the next lowest of some scores, lane by lane.
#[derive(Clone, Copy)]
struct Two<S: Simd>(f32x4<S>, f32x4<S>);

impl<S: Simd> Two<S> {
    /// Folds 16 scores into four lanes. Each carries its lane in its last bits, so that the
    /// winner's is known without a search.
    #[inline(always)]
    fn of(scores: f32x16<S>) -> Self {
        let lanes = u32x16::load_array(scores.token(), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
        let (low, high) = f32x16::from_bits(scores.to_bits() & !LANE_BITS | lanes).split();
        let (best, next) = (low.min(high).split(), low.max(high).split());
        Self(best.0, next.0).with(Self(best.1, next.1))
    }

    #[inline(always)]
    fn with(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.0.max(other.0).min(self.1.min(other.1)))
    }
}

/// Four lanes that hold the lowest of the 16.
#[inline(always)]
fn quarter<S: Simd>(scores: f32x16<S>) -> f32x4<S> {
    let (low, high) = scores.split();
    let (low, high) = low.min(high).split();
    low.min(high)
}

#[inline(always)]
pub(super) fn transpose<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> [f32x4<S>; 4] {
    let (front, back) = (a.interleave(c), b.interleave(d));
    let (first, second) = (front.0.interleave(back.0), front.1.interleave(back.1));
    [first.0, first.1, second.0, second.1]
}

/// Eight accumulators keep the multipliers busy. At 512 bits a code needs one, so two batches go
/// together. In tests they do at 128 bits too, so that this path runs on every machine.
#[inline(always)]
pub(super) fn two_batches<S: Simd>() -> bool {
    S::i32s::LEN == LANES || cfg!(test) && S::i32s::LEN == 4
}

/// The dot products of `N` codes with the 16 that lie across the lanes.
#[inline(always)]
pub(super) fn dots<S: Simd, const N: usize>(
    simd: S,
    lines: &[Line],
    mut codes: [&[[i16; 2]]; N],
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
            end = end.min(start + 16);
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

/// Adds the dot product of a pair with each of a line's to `sums`. With VNNI that is one instruction.
#[inline(always)]
fn add_products<S: Simd>(simd: S, sums: i32x16<S>, pair: [i16; 2], line: &Line) -> i32x16<S> {
    let (a, b): (i16x32<S>, _) =
        (i32x16::splat(simd, bytemuck::cast(pair)).bitcast(), i16x32::load_array_ref(simd, &line.0));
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
    sums + a.pairwise_dot_product(b)
}
