//! Claims on wide rows: exact distances only where the filter says that a candidate may win.

use super::claims::{Nearest, Won};
use crate::control::Context;
use crate::dataset::{CodeBook, CodeScratch};
use crate::kernel::codes::{Codes, FAR};
use crate::kernel::list::places;
use crate::kernel::panel::{BATCH, Coded, LANES, Listed, Panels};
use crate::kernel::sketch::{self, Sketches};
use crate::kernel::{dispatch, exact, prefetch, rows_ahead};
use crate::points::typed;
use crate::{Centers, Result};
use fearless_simd::{f32x16, prelude::*};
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
    coded: Coded,
    too_coarse: AtomicBool,
}

/// What a thread reuses from block to block.
pub(super) struct Scratch {
    codes: CodeScratch,
    sketches: Sketches,
    sieve: Sieve,
}

struct Sieve {
    /// The numbers of a block's rows.
    rows: Vec<u16>,
    ceilings: Vec<[f32; LANES]>,
    /// For each batch of rows and each panel, 16 bits a row.
    wins: Vec<u64>,
    /// Rows, and the candidates that may win them.
    pairs: Vec<(u16, u16)>,
}

impl<'a> Filter<'a> {
    pub fn new(book: &'a CodeBook, candidates: &'a Centers, ctx: Context) -> Result<Self> {
        let order: Vec<u32> = (0..candidates.k() as u32).collect();
        let sketched = order.len() >= SKETCH_CANDIDATES && sketch::pay(ctx.level, candidates.cols());
        let coded = Coded::new(&book.frame, candidates, &order, sketched, ctx)?;
        Ok(Self { book, candidates, coded, too_coarse: AtomicBool::new(false) })
    }

    pub fn scratch(&self) -> Scratch {
        let block = self.book.block;
        let sieve = Sieve {
            rows: (0..block as u16).collect(),
            ceilings: vec![[0.0; LANES]; block / LANES],
            wins: vec![0; block / BATCH * self.coded.panels.len()],
            pairs: Vec::new(),
        };
        Scratch { codes: self.book.scratch(), sketches: Sketches::default(), sieve }
    }

    /// Adds what each candidate wins among these rows, which are whole blocks.
    pub fn claim(&self, nearest: &Nearest, rows: Range<usize>, scratch: &mut Scratch, won: &mut [Vec<Won>]) {
        let (Scratch { codes, sketches, sieve }, level) = (scratch, nearest.ctx.level);
        for start in rows.clone().step_by(self.book.block) {
            let block = start..rows.end.min(start + self.book.block);
            let codes = self.book.codes(level, nearest.points, block.clone(), codes);
            let distances = &nearest.distances[block.clone()];
            let sketched = self.coded.sketches.as_ref().filter(|_| !self.too_coarse.load(Relaxed));
            if let Some(panels) = sketched {
                sketches.draw(level, codes, &sieve.rows[..block.len()]);
                dispatch!(level, simd => self.sift(simd, panels, sketches.codes(), &sketches.errors, distances, sieve));
            } else {
                dispatch!(level, simd => self.sift(simd, &self.coded.panels, codes, &[], distances, sieve));
            }
            sieve.list_pairs(block.len(), self.coded.panels.len());
            let lost = self.measure(nearest, start, start - rows.start, &sieve.pairs, won);
            if sketched.is_some() && FALSE_ALARMS * lost > block.len() * won.len() {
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
        Sieve { rows, ceilings, wins, .. }: &mut Sieve,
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
        let ceilings = ceilings.as_flattened().as_chunks::<BATCH>().0;
        let batches = &rows.as_chunks().0[..distances.len().div_ceil(BATCH)];
        for panel in 0..panels.len() {
            panels.score(
                simd,
                panel,
                Listed { codes, batches, fetch: panel == 0 },
                #[inline(always)]
                |place, scores| {
                    let mut bits = 0;
                    for (i, (scores, ceiling)) in scores.into_iter().zip(ceilings[place]).enumerate() {
                        bits |= scores.simd_le(ceiling).to_bitmask() << (LANES * i);
                    }
                    wins[place * panels.len() + panel] = bits;
                },
            );
        }
    }

    /// Measures the pairs of the block that begins at row `start`, `offset` rows into its stretch. Returns how many lost.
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
    /// Turns the marks of so many rows and panels into pairs.
    fn list_pairs(&mut self, rows: usize, panels: usize) {
        self.pairs.clear();
        for (place, wins) in self.wins.chunks_exact(panels).take(rows.div_ceil(BATCH)).enumerate() {
            for (panel, &bits) in wins.iter().enumerate() {
                for bit in places(bits) {
                    self.pairs.push(((place * BATCH + bit / LANES) as u16, (panel * LANES + bit % LANES) as u16));
                }
            }
        }
        if !rows.is_multiple_of(BATCH) {
            self.pairs.retain(|&(row, _)| usize::from(row) < rows);
        }
    }
}
