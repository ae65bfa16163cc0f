//! The filter kernel turned around: 16 rows lie across the lanes, and centers pass by one at a time.
//!
//! Turning the rows costs as much as a few centers, but few lanes are vacant and nothing is compared
//! across lanes. That wins when there are few columns.

use super::codes::Codes;
use super::panel::{BATCH, LANES, Line, Listed, Panels, Ranking, VACANT, dots, transpose, two_batches};
use super::prefetch;
use fearless_simd::{f32x4, f32x16, i32x16, prelude::*, u32x16};

/// Centers whose dot products are made before any is ranked. Done together, the two would need more
/// registers than AVX2 has.
const RUN: usize = 32;

impl Panels {
    /// Each listed row's two lowest scores among all the centers. `tile` is scratch space of one
    /// line for each pair of a row's code, and `out` has room for whole vectors.
    #[inline(always)]
    pub fn two_lowest_across<S: Simd>(&self, simd: S, rows: Listed, tile: &mut [Line], out: Ranking) {
        let scores = out.best.as_chunks_mut::<4>().0.iter_mut().zip(out.next.as_chunks_mut::<4>().0);
        let outs = scores.zip(out.slots.as_chunks_mut::<4>().0);
        let (factors, norms) = (self.factors.as_flattened(), self.norms.as_flattened());
        let mut products = [i32x16::splat(simd, 0); RUN];
        for (vector, (batches, ((best, next), slots))) in rows.batches.chunks(LANES / BATCH).zip(outs).enumerate() {
            let scales = turn(simd, rows.codes, batches, tile);
            rows.ahead::<LANES>(LANES * (vector + 1)).into_iter().flatten().for_each(prefetch);
            let (mut lowest, mut second) = (f32x16::splat(simd, VACANT), f32x16::splat(simd, VACANT));
            let (mut slot, mut winner) = (u32x16::splat(simd, 0), u32x16::splat(simd, 0));
            for (run, codes) in self.flat.chunks(RUN * self.pairs).enumerate() {
                let count = multiply(simd, &tile[..self.pairs], codes, &mut products);
                for ((products, &factor), &norm) in
                    products[..count].iter().zip(&factors[RUN * run..]).zip(&norms[RUN * run..])
                {
                    let scores = (products.to_float::<f32x16<S>>() * scales).mul_add(factor, norm);
                    winner = scores.simd_lt(lowest).select(slot, winner);
                    (lowest, second, slot) = (lowest.min(scores), second.min(lowest.max(scores)), slot + 1);
                }
            }
            (*best, *next) = (bytemuck::cast(lowest.to_array()), bytemuck::cast(second.to_array()));
            *slots = bytemuck::cast(winner.to_array());
        }
    }
}

/// The dot products of whole batches of codes with the rows in `lines`, and their number.
#[inline(always)]
fn multiply<S: Simd>(simd: S, lines: &[Line], mut codes: &[[i16; 2]], products: &mut [i32x16<S>; RUN]) -> usize {
    #[inline(always)]
    fn some<S: Simd, const N: usize>(simd: S, lines: &[Line], all: &mut &[[i16; 2]], out: &mut [i32x16<S>]) -> usize {
        let mut codes: [&[[i16; 2]]; N] = [&[]; N];
        for code in &mut codes {
            (*code, *all) = all.split_at(lines.len());
        }
        out[..N].copy_from_slice(&dots(simd, lines, codes, None));
        N
    }
    let mut count = 0;
    while two_batches::<S>() && codes.len() >= 2 * BATCH * lines.len() {
        count += some::<S, { 2 * BATCH }>(simd, lines, &mut codes, &mut products[count..]);
    }
    while !codes.is_empty() {
        count += some::<S, BATCH>(simd, lines, &mut codes, &mut products[count..]);
    }
    count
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
                line.0.as_chunks_mut::<8>().0[quarter] = bytemuck::cast(pairs.to_array());
            }
        }
    }
    f32x16::load_array(simd, bytemuck::cast(scales))
}
