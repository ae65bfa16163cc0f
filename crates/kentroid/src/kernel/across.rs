//! The filter kernel turned around: 16 rows lie across the lanes, and centers pass by one at a time.
//!
//! Turning the rows costs as much as a few centers, but few lanes are vacant and nothing is compared
//! across lanes. That wins when there are few columns.

use super::codes::Codes;
use super::dots::{self, transpose, two_batches};
use super::panel::{BATCH, LANES, Line, Listed, Panels, Ranking, VACANT};
use super::prefetch;
use fearless_simd::{f32x4, f32x16, i32x16, prelude::*, u32x16};

impl Panels {
    /// Each listed row's two lowest scores among all the centers. `tile` is scratch space of one
    /// line for each word of a row's code, and `out` has room for whole vectors.
    ///
    /// Think of the centers as a grid with one batch to a rank. Only the lowest score of each rank and
    /// of each file is kept. The best center stands where the best rank and file cross, and any other
    /// is in another rank or in another file. If the two lowest scores tie, the slot may be neither's.
    #[inline(always)]
    pub fn two_lowest_across<S: Simd>(&self, simd: S, rows: Listed, tile: &mut [Line], out: Ranking) {
        let scores = out.best.as_chunks_mut::<4>().0.iter_mut().zip(out.next.as_chunks_mut::<4>().0);
        let outs = scores.zip(out.slots.as_chunks_mut::<4>().0);
        let (factors, norms) = (self.factors.as_flattened().as_chunks().0, self.norms.as_flattened().as_chunks().0);
        let ranks = self.slots.div_ceil(BATCH);
        let (factors, norms): (&[[f32; BATCH]], &[[f32; BATCH]]) = (&factors[..ranks], &norms[..ranks]);
        // Codes are fetched a few hundred cycles ahead.
        let lead = 1 + 32 / (ranks * self.words).max(8);
        for (vector, (batches, ((best, next), slots))) in rows.batches.chunks(LANES / BATCH).zip(outs).enumerate() {
            let scales = turn(simd, rows.codes, batches, tile);
            if rows.fetch {
                let later = rows.batches.as_flattened().get(LANES * (vector + lead)..).unwrap_or_default();
                for &row in &later[..later.len().min(LANES)] {
                    prefetch(rows.codes.row(row.into()));
                }
            }
            let (mut by_rank, mut files) = (Leaders::new(simd), [f32x16::splat(simd, VACANT); BATCH]);
            self.each_rank(
                simd,
                &tile[..self.words],
                #[inline(always)]
                |rank, dots| {
                    let mut scores = [scales; BATCH];
                    for i in 0..BATCH {
                        scores[i] =
                            (dots[i].to_float::<f32x16<S>>() * scales).mul_add(factors[rank][i], norms[rank][i]);
                        files[i] = files[i].min(scores[i]);
                    }
                    by_rank.meet(scores[0].min(scores[1]).min(scores[2].min(scores[3])), rank);
                },
            );
            let mut by_file = Leaders::new(simd);
            for (file, scores) in files.into_iter().enumerate() {
                by_file.meet(scores, file);
            }
            *best = bytemuck::cast(by_rank.best.to_array());
            *next = bytemuck::cast(by_rank.next.min(by_file.next).to_array());
            *slots = bytemuck::cast((by_rank.place * BATCH as u32 + by_file.place).to_array());
        }
    }

    /// Hands `take` the dot products of each batch of centers with the rows in `tile`.
    #[inline(always)]
    fn each_rank<S: Simd>(&self, simd: S, tile: &[Line], mut take: impl FnMut(usize, [i32x16<S>; BATCH])) {
        let mut slot = 0;
        while slot < self.slots {
            let lines = &self.lines[slot / LANES * tile.len()..][..tile.len()];
            if two_batches::<S>() && slot + BATCH < self.slots {
                let [a, b, c, d, e, f, g, h] = dots::of_lanes(simd, tile, lines, slot % LANES);
                take(slot / BATCH, [a, b, c, d]);
                take(slot / BATCH + 1, [e, f, g, h]);
                slot += 2 * BATCH;
            } else {
                take(slot / BATCH, dots::of_lanes(simd, tile, lines, slot % LANES));
                slot += BATCH;
            }
        }
    }
}

/// In each lane: the lowest score met, the next lowest, and the first place of the lowest.
struct Leaders<S: Simd> {
    best: f32x16<S>,
    next: f32x16<S>,
    place: u32x16<S>,
}

impl<S: Simd> Leaders<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { best: f32x16::splat(simd, VACANT), next: f32x16::splat(simd, VACANT), place: u32x16::splat(simd, 0) }
    }

    #[inline(always)]
    fn meet(&mut self, scores: f32x16<S>, place: usize) {
        self.place = scores.simd_lt(self.best).select(u32x16::splat(scores.token(), place as u32), self.place);
        (self.best, self.next) = (self.best.min(scores), self.next.min(self.best.max(scores)));
    }
}

/// Lays up to 16 rows across the lanes of `tile`, and returns their scales.
#[inline(always)]
fn turn<S: Simd>(simd: S, all: Codes, batches: &[[u16; BATCH]], tile: &mut [Line]) -> f32x16<S> {
    let (mut scales, tile) = ([[0.0; BATCH]; LANES / BATCH], tile.as_chunks_mut::<4>().0);
    for (quarter, (batch, scales)) in batches.iter().zip(&mut scales).enumerate() {
        let mut codes: [&[[i16; 8]]; BATCH] = [&[]; BATCH];
        for i in 0..BATCH {
            codes[i] = &all.row(batch[i].into()).as_chunks().0[..tile.len()];
            scales[i] = all.scales[usize::from(batch[i])];
        }
        #[allow(clippy::needless_range_loop)] // One index for all slices lets the compiler drop their checks.
        for j in 0..tile.len() {
            // A pair of columns moves as one 32-bit lane.
            let mut pairs = [f32x4::splat(simd, 0.0); BATCH];
            for i in 0..BATCH {
                pairs[i] = f32x4::load_array(simd, bytemuck::cast(codes[i][j]));
            }
            for (line, pairs) in tile[j].iter_mut().zip(transpose(pairs)) {
                line.0.as_chunks_mut::<4>().0[quarter] = bytemuck::cast(pairs.to_array());
            }
        }
    }
    f32x16::load_array(simd, bytemuck::cast(scales))
}
