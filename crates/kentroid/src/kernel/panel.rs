//! The fused filter kernel: scores of a few coded rows against 16 coded centers at once.
//!
//! The centers lie across the lanes. Scores go straight from registers to the caller: there is no
//! distance matrix.

use super::codes::Codes;
use super::dots::{self, Ahead, Word, transpose, two_batches};
pub(crate) use super::dots::{BATCH, LANES, Line};
pub(crate) use super::pack::{Coded, Panels, VACANT};
use fearless_simd::{f32x4, f32x16, i32x16, prelude::*, u32x4, u32x16};
use std::ops::Range;

const LANE_BITS: u32 = LANES as u32 - 1;

impl<const SKETCH: bool> Panels<SKETCH> {
    /// Hands `take` the place of each batch of rows, and their 16 scores each against one panel.
    #[inline(always)]
    pub fn score<S: Simd>(&self, simd: S, panel: usize, rows: Listed, mut take: impl FnMut(usize, [f32x16<S>; BATCH])) {
        let Listed { codes, batches, .. } = rows;
        let starts = Self::starts_for(self.words);
        // At 512 bits, vacant lanes cost less than sums along them.
        let along = !SKETCH && S::i32s::LEN < LANES && panel + 1 == self.len();
        let panel = Panel::<SKETCH> {
            lines: &self.lines[panel * self.words..][..self.words],
            starts: &self.starts[panel * starts..][..starts],
            along: if along { &self.along } else { &[] },
            factors: &self.factors[panel],
            norms: &self.norms[panel],
        };
        let mut place = 0;
        while let Some(&first) = batches.get(place) {
            if two_batches::<S>()
                && panel.along.is_empty()
                && let Some(&second) = batches.get(place + 1)
            {
                let (both, ahead) = (bytemuck::cast([first, second]), rows.ahead(BATCH * (place + 2)));
                let [a, b, c, d, e, f, g, h] = panel.scores(simd, codes, both, panel.dots(simd, codes, both, ahead));
                take(place, [a, b, c, d]);
                take(place + 1, [e, f, g, h]);
                place += 2;
            } else {
                let ahead = rows.ahead(BATCH * (place + 1));
                let dots = match panel.along.is_empty() {
                    true => panel.dots(simd, codes, first, ahead),
                    false => panel.dots_along(simd, codes, first, ahead),
                };
                take(place, panel.scores(simd, codes, first, dots));
                place += 1;
            }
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

impl<'a> Listed<'a> {
    /// The codes of `N` rows from this place in the list on, if they are worth fetching. The
    /// processor fetches short ones well enough by itself.
    #[inline(always)]
    fn ahead<const N: usize>(self, place: usize) -> Ahead<'a, N> {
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
struct Panel<'a, const SKETCH: bool> {
    lines: &'a [Line],
    starts: &'a [Line],
    along: &'a [[i16; 16]],
    factors: &'a [f32; LANES],
    norms: &'a [f32; LANES],
}

impl<const SKETCH: bool> Panel<'_, SKETCH> {
    #[inline(always)]
    fn dots<S: Simd, const N: usize>(self, simd: S, codes: Codes, rows: [u16; N], ahead: Ahead<N>) -> [i32x16<S>; N] {
        let mut words: [&[Word]; N] = [&[]; N];
        for i in 0..N {
            words[i] = codes.row(rows[i].into()).as_chunks().0;
        }
        match SKETCH {
            true => dots::of_sketches(simd, self.lines, self.starts, words),
            false => dots::of_codes(simd, self.lines, words, ahead),
        }
    }

    #[inline(always)]
    fn dots_along<S: Simd>(self, simd: S, codes: Codes, rows: [u16; BATCH], ahead: Ahead<BATCH>) -> [i32x16<S>; BATCH] {
        // A row may be read on into the next, where the centers have zeros.
        let rows = rows.map(|row| &codes.values[usize::from(row) * codes.stride..]);
        let [a, b, c, d] = dots::along(simd, self.along, codes.stride.next_multiple_of(16), rows, ahead);
        [a.simd_into(simd), b.simd_into(simd), c.simd_into(simd), d.simd_into(simd)]
    }

    #[inline(always)]
    fn scores<S: Simd, const N: usize>(
        self,
        simd: S,
        codes: Codes,
        rows: [u16; N],
        dots: [i32x16<S>; N],
    ) -> [f32x16<S>; N] {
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
