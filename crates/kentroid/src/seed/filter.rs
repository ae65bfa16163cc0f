//! Claims on wide rows: exact distances only where the filter says that a candidate may win.

use super::claims::{Nearest, Won};
use crate::control::Context;
use crate::dataset::{CodeBook, CodeScratch};
use crate::kernel::codes::{Codes, FAR};
use crate::kernel::list::{RowList, gather, places};
use crate::kernel::panel::{BATCH, Coded, LANES, Listed, Panels};
use crate::kernel::sketch::{self, Sketches};
use crate::kernel::{dispatch, exact, prefetch, rows_ahead};
use crate::points::typed;
use crate::{Centers, Result};
use fearless_simd::{f32x16, prelude::*, u8x16};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Sketching the rows pays from this many candidates.
const SKETCH_CANDIDATES: usize = 5 * LANES;
/// Sketches are given up if more than one pair in this many passes them and then loses.
const FALSE_ALARMS: usize = 40;

/// The candidates of one pass.
pub(super) struct Filter<'a> {
    book: &'a CodeBook,
    candidates: &'a Centers,
    /// For each region of the frame.
    coded: Vec<Coded>,
    too_coarse: AtomicBool,
}

/// What a thread reuses from block to block.
pub(super) struct Scratch {
    codes: CodeScratch,
    sketches: Sketches,
    sieve: Sieve,
}

struct Sieve {
    /// The block's rows in the region at hand.
    rows: RowList,
    /// The highest score that can win each row, and each listed row.
    ceilings: Vec<[f32; LANES]>,
    listed_ceilings: Vec<[f32; BATCH]>,
    /// For each batch of rows and each panel, 16 bits a row.
    wins: Vec<u64>,
    /// Rows, and the candidates that may win them.
    pairs: Vec<(u16, u16)>,
}

impl<'a> Filter<'a> {
    pub fn new(book: &'a CodeBook, candidates: &'a Centers, ctx: Context) -> Result<Self> {
        let order: Vec<u32> = (0..candidates.k() as u32).collect();
        let sketched = order.len() >= SKETCH_CANDIDATES && sketch::pay(ctx.level, candidates.cols());
        let coded = Coded::all(&book.frame, candidates, &order, sketched, ctx)?;
        Ok(Self { book, candidates, coded, too_coarse: AtomicBool::new(false) })
    }

    pub fn scratch(&self) -> Scratch {
        let block = self.book.block;
        let sieve = Sieve {
            rows: RowList::new(block),
            ceilings: vec![[0.0; LANES]; block / LANES],
            listed_ceilings: vec![[0.0; BATCH]; block / BATCH],
            wins: vec![0; block / BATCH * self.coded[0].panels.len()],
            pairs: Vec::new(),
        };
        Scratch { codes: self.book.scratch(), sketches: Sketches::default(), sieve }
    }

    /// Adds what each candidate wins among these rows, which are whole blocks.
    pub fn claim(&self, nearest: &Nearest, rows: Range<usize>, scratch: &mut Scratch, won: &mut [Vec<Won>]) {
        let (Scratch { codes, sketches, sieve }, level) = (scratch, nearest.ctx.level);
        for start in rows.clone().step_by(self.book.block) {
            let block = start..rows.end.min(start + self.book.block);
            let (codes, regions) = self.book.codes(level, nearest.points, block.clone(), codes);
            let (distances, fine) = (&nearest.distances[block.clone()], self.too_coarse.load(Relaxed));
            sieve.pairs.clear();
            for (coded, region) in self.coded.iter().zip(0..) {
                dispatch!(level, simd => sieve.list_region(simd, &regions[..block.len()], region));
                if let Some(panels) = coded.sketches.as_ref().filter(|_| !fine) {
                    sketches.draw(level, codes, sieve.rows.as_slice());
                    let (codes, errors) = (sketches.codes(), &sketches.errors);
                    dispatch!(level, simd => self.sift(simd, panels, codes, errors, distances, sieve));
                } else {
                    dispatch!(level, simd => self.sift(simd, &coded.panels, codes, &[], distances, sieve));
                }
                dispatch!(level, _ => sieve.list_pairs(coded.panels.len()));
            }
            if self.coded.len() > 1 {
                // Gains add up in the order of the rows.
                sieve.pairs.sort_unstable();
            }
            let lost = self.measure(nearest, start, start - rows.start, &sieve.pairs, won);
            if FALSE_ALARMS * lost > block.len() * won.len() {
                self.too_coarse.store(true, Relaxed);
            }
        }
    }

    /// Marks the candidates that may be nearer to each row than its distance. Sketches come with their `errors`.
    #[inline(always)]
    fn sift<S: Simd, const SKETCH: bool>(
        &self,
        simd: S,
        panels: &Panels<SKETCH>,
        codes: Codes,
        errors: &[f32],
        distances: &[f64],
        Sieve { rows, ceilings, listed_ceilings, wins, .. }: &mut Sieve,
    ) {
        let (unit, margin, error) = (self.book.frame.unit, self.book.frame.margin(), panels.error(0..panels.len()));
        for (ceiling, &distance) in ceilings.as_flattened_mut().iter_mut().zip(distances) {
            *ceiling = (distance * unit * unit) as f32;
        }
        for (v, (ceiling, lengths)) in ceilings.iter_mut().zip(codes.lengths.as_chunks().0).enumerate() {
            let mut distance = f32x16::load_array_ref(simd, ceiling).sqrt().min(FAR);
            if SKETCH {
                distance += margin.sketched(f32x16::load_array_ref(simd, &errors.as_chunks().0[v]) + error);
            }
            margin.ceiling(distance, f32x16::load_array_ref(simd, lengths)).store_array(ceiling);
        }
        let batches = rows.batches();
        gather(ceilings.as_flattened(), batches.as_flattened(), listed_ceilings.as_flattened_mut());
        for panel in 0..panels.len() {
            panels.score(
                simd,
                panel,
                Listed { codes, batches, fetch: panel == 0 },
                #[inline(always)]
                |place, scores| {
                    let mut bits = 0;
                    for (i, (scores, ceiling)) in scores.into_iter().zip(listed_ceilings[place]).enumerate() {
                        bits |= scores.simd_le(ceiling).to_bitmask() << (LANES * i);
                    }
                    wins[place * panels.len() + panel] = bits;
                },
            );
        }
    }

    /// Measures the pairs of the block that begins at row `start`, `offset` rows into its stretch. Returns
    /// how many lost.
    fn measure(
        &self,
        nearest: &Nearest,
        start: usize,
        offset: usize,
        pairs: &[(u16, u16)],
        won: &mut [Vec<Won>],
    ) -> usize {
        let (cols, mut lost) = (nearest.points.cols(), 0);
        let (lead, distances) = (2 * rows_ahead(cols), &nearest.distances[start..]);
        dispatch!(nearest.ctx.level, simd => typed!(nearest.points.values, values => {
            let values_of = |row: u16| &values[(start + usize::from(row)) * cols..][..cols];
            for (at, &(row, candidate)) in pairs.iter().enumerate() {
                pairs.get(at + lead).into_iter().for_each(|later| prefetch(values_of(later.0)));
                let distance = exact::dense(simd, values_of(row), self.candidates.row(candidate.into()));
                match distance < distances[usize::from(row)] {
                    true => won[usize::from(candidate)].push(Won { row: offset as u16 + row, distance }),
                    false => lost += 1,
                }
            }
        }));
        lost
    }
}

impl Sieve {
    #[inline(always)]
    fn list_region<S: Simd>(&mut self, simd: S, regions: &[u8], region: u8) {
        let (vectors, tail) = regions.as_chunks();
        self.rows.clear();
        for (v, regions) in vectors.iter().enumerate() {
            self.rows.add(simd, v, u8x16::load_array_ref(simd, regions).simd_eq(region).to_bitmask() as u16);
        }
        if !tail.is_empty() {
            self.rows.add(simd, vectors.len(), tail.iter().rfold(0, |bits, &own| bits << 1 | u16::from(own == region)));
        }
    }

    /// Turns the listed rows' marks into pairs.
    #[inline(always)]
    fn list_pairs(&mut self, panels: usize) {
        for (rows, wins) in self.rows.as_slice().chunks(BATCH).zip(self.wins.chunks_exact(panels)) {
            for (panel, &bits) in wins.iter().enumerate() {
                for bit in places(bits & u64::MAX >> (LANES * (BATCH - rows.len()))) {
                    self.pairs.push((rows[bit / LANES], (panel * LANES + bit % LANES) as u16));
                }
            }
        }
    }
}
