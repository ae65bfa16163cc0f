//! The filter kernel turned around: 16 rows lie across the lanes, and centers pass by one at a time.
//!
//! Turning the rows costs as much as a few centers, but no lane is ever vacant and nothing is
//! compared across lanes. That wins when there are few columns or few centers.

use super::panel::{BATCH, LANES, Line, Listed, Panels, Ranking, VACANT, dots, transpose};
use super::prefetch;
use fearless_simd::{f32x4, f32x16, i32x16, prelude::*, u32x16};

/// The lowest two scores of 16 rows so far, and the slot of the lowest.
struct Leaders<S: Simd> {
    best: f32x16<S>,
    next: f32x16<S>,
    slots: u32x16<S>,
    /// The rows' scales.
    scales: f32x16<S>,
}

impl Panels {
    /// Each listed row's two lowest scores among all the centers. `tile` is scratch space of one
    /// line for each pair of a row's code, and `out` has room for whole vectors.
    #[inline(always)]
    pub fn two_lowest_across<S: Simd>(&self, simd: S, rows: Listed, tile: &mut [Line], out: Ranking) {
        let scores = out.best.as_chunks_mut::<4>().0.iter_mut().zip(out.next.as_chunks_mut::<4>().0);
        let outs = scores.zip(out.slots.as_chunks_mut::<4>().0);
        for (vector, (batches, ((best, next), slots))) in rows.batches.chunks(LANES / BATCH).zip(outs).enumerate() {
            let mut leaders = Leaders {
                scales: turn(simd, rows, batches, vector, tile),
                best: f32x16::splat(simd, VACANT),
                next: f32x16::splat(simd, VACANT),
                slots: u32x16::splat(simd, 0),
            };
            let (lines, mut slot, count) = (&tile[..self.pairs], 0, self.flat.len() / self.pairs);
            while S::i32s::LEN == LANES && slot + 2 * BATCH <= count {
                self.challenge::<S, { 2 * BATCH }>(simd, lines, slot, &mut leaders);
                slot += 2 * BATCH;
            }
            while slot < count {
                self.challenge::<S, BATCH>(simd, lines, slot, &mut leaders);
                slot += BATCH;
            }
            *best = bytemuck::cast(leaders.best.to_array());
            *next = bytemuck::cast(leaders.next.to_array());
            *slots = bytemuck::cast(leaders.slots.to_array());
        }
    }

    /// Scores the `N` centers from slot `first` on.
    #[inline(always)]
    fn challenge<S: Simd, const N: usize>(&self, simd: S, lines: &[Line], first: usize, leaders: &mut Leaders<S>) {
        let (mut codes, mut rest): ([&[[i16; 2]]; N], _) = ([&[]; N], &self.flat[first * lines.len()..]);
        for code in &mut codes {
            (*code, rest) = rest.split_at(lines.len());
        }
        let dots: [i32x16<S>; N] = dots(simd, lines, codes);
        let (factors, norms) =
            (&self.factors.as_flattened()[first..first + N], &self.norms.as_flattened()[first..first + N]);
        for i in 0..N {
            let scores = (dots[i].to_float::<f32x16<S>>() * leaders.scales).mul_add(factors[i], norms[i]);
            leaders.slots = scores.simd_lt(leaders.best).select(u32x16::splat(simd, (first + i) as u32), leaders.slots);
            leaders.next = leaders.next.min(scores.max(leaders.best));
            leaders.best = leaders.best.min(scores);
        }
    }
}

/// Lays up to 16 rows across the lanes of `tile`, and returns their scales.
#[inline(always)]
fn turn<S: Simd>(simd: S, rows: Listed, batches: &[[u16; BATCH]], vector: usize, tile: &mut [Line]) -> f32x16<S> {
    let (mut scales, tile) = ([[0.0; BATCH]; LANES / BATCH], tile.as_chunks_mut::<4>().0);
    for (quarter, (batch, scales)) in batches.iter().zip(&mut scales).enumerate() {
        if rows.fetch
            && let Some(ahead) = rows.batches.get((vector + 1) * (LANES / BATCH) + quarter)
        {
            ahead.iter().for_each(|&row| prefetch(rows.codes.row(row.into())));
        }
        let mut codes: [&[[i16; 8]]; BATCH] = [&[]; BATCH];
        for i in 0..BATCH {
            codes[i] = &rows.codes.row(batch[i].into()).as_chunks().0[..tile.len()];
            scales[i] = rows.codes.scales[usize::from(batch[i])];
        }
        #[allow(clippy::needless_range_loop)] // One index for all slices lets the compiler drop their checks.
        for j in 0..tile.len() {
            // A pair of columns moves as one 32-bit lane.
            let mut pairs = [f32x4::splat(simd, 0.0); BATCH];
            for i in 0..BATCH {
                pairs[i] = f32x4::load_array(simd, bytemuck::cast(codes[i][j]));
            }
            for (line, pairs) in tile[j].iter_mut().zip(transpose(pairs)) {
                line.0.as_chunks_mut::<8>().0[quarter] = bytemuck::cast(pairs.to_array());
            }
        }
    }
    f32x16::load_array(simd, bytemuck::cast(scales))
}
