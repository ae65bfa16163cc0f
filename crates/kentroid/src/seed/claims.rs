//! Each row's distance to the nearest center so far, and the rows that a candidate would win.
//!
//! Claims hold exact distances. Boxes and the filter only skip rows that cannot be won.

use crate::assign::Strategy;
use crate::control::Context;
use crate::dataset::{CodeBook, CodeScratch, Dataset};
use crate::kernel::codes::FAR;
use crate::kernel::exact;
use crate::kernel::panel::{BATCH, LANES, Listed, Panels};
use crate::kernel::sparse::Columns;
use crate::kernel::tile::{NARROW, TILE, Tile};
use crate::kernel::{dispatch, prefetch, rows_ahead};
use crate::points::typed;
use crate::rng::Rng;
use crate::{Centers, Points, Result, assign, shard};
use fearless_simd::{f32x16, f64x8, prelude::*};
use std::ops::Range;

/// Rows in one task, at most.
const STRETCH: usize = 8192;

/// A row, counted from the start of its stretch, and its squared distance to the candidate.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
struct Won {
    row: u16,
    distance: f64,
}

/// The rows that were nearer to a candidate than to any center, stretch by stretch.
#[derive(Default)]
pub(super) struct Claim(Vec<(usize, Vec<Won>)>);

impl Claim {
    pub fn len(&self) -> usize {
        self.0.iter().map(|(_, won)| won.len()).sum()
    }
}

pub(super) struct Nearest<'a> {
    pub points: Points<'a>,
    pub distances: Vec<f64>,
    book: Option<&'a CodeBook>,
    /// The rows stand in spatial order, so neighbors share a small box.
    sorted: bool,
    ctx: Context<'a>,
}

impl<'a> Nearest<'a> {
    /// Starts from the given centers, or else from a row drawn by weight, which it returns.
    pub fn start(
        data: &'a Dataset,
        given: Option<&Centers>,
        rng: &mut Rng,
        ctx: Context<'a>,
    ) -> Result<(Self, Vec<usize>)> {
        let points = data.points();
        let (chosen, distances) = match given {
            Some(given) => (Vec::new(), shard::distances(points, given, &assign::once(points, given, ctx)?, ctx)?),
            None => {
                let first = match points.weights {
                    None => rng.below(points.rows()),
                    Some(weights) => rng.pick(weights.iter().copied()).unwrap_or(0),
                };
                (
                    vec![first],
                    shard::distances(points, &Centers::at_rows(points, &[first]), &vec![0; points.rows()], ctx)?,
                )
            }
        };
        let filtered = points.cols() >= NARROW && Strategy::pick(points, LANES, false) == Strategy::Groups;
        let book = filtered.then(|| data.book(ctx)).transpose()?;
        Ok((Self { points, distances, book, sorted: data.tree.is_some(), ctx }, chosen))
    }

    /// How much a center with this claim would lower inertia.
    pub fn gain(&self, claim: &Claim) -> f64 {
        let mut gain = 0.0;
        for (start, won) in &claim.0 {
            for &Won { row, distance } in won {
                let row = start + usize::from(row);
                let saved = self.distances[row] - distance;
                gain += self.points.weight(row) * if saved > 0.0 { saved } else { 0.0 };
            }
        }
        gain
    }

    /// Adds the center with this claim.
    pub fn grant(&mut self, claim: &Claim) {
        for (start, won) in &claim.0 {
            for &Won { row, distance } in won {
                let nearest = &mut self.distances[start + usize::from(row)];
                *nearest = if distance < *nearest { distance } else { *nearest };
            }
        }
    }

    /// The claim of each candidate row, in one pass.
    pub fn claims(&self, rows: &[usize]) -> Result<Vec<Claim>> {
        let (points, candidates) = (self.points, &Centers::at_rows(self.points, rows));
        let ctx = self.ctx.for_work(points.values.len() * rows.len() / 4);
        // The first few candidates win so many rows that the filter would save too little.
        let few = Tile::suits(points) && rows.len() < LANES;
        let filter = self.book.filter(|_| !few).map(|book| {
            let mut panels = Panels::new(rows.len(), points.cols());
            panels.fill(ctx.level, &book.frame, candidates, 0..rows.len());
            (book, panels)
        });
        let columns = Columns::pays(points).then(|| Columns::new(candidates, ctx)).transpose()?;
        let block = self.book.map_or(TILE, |book| book.block);
        let stretch = (points.rows() / (4 * ctx.threads))
            .clamp(2048, STRETCH)
            .min(8 * points.task_rows())
            .next_multiple_of(block);
        let scratch = || (vec![Vec::new(); rows.len()], self.book.map(CodeBook::scratch));
        let found = ctx.map_with(points.ranges(stretch), scratch, |(won, codes), rows| {
            match (&filter, codes) {
                (Some((book, panels)), Some(codes)) => {
                    self.by_filter(rows.clone(), candidates, book, panels, codes, won)
                }
                _ if Tile::suits(points) => {
                    dispatch!(ctx.level, simd => self.by_tiles(simd, rows.clone(), candidates, won))
                }
                _ if let Some(columns) = &columns => self.by_columns(rows.clone(), candidates, columns, won),
                _ => self.by_rows(rows.clone(), candidates, won),
            }
            let winners = won.iter_mut().enumerate().filter(|(_, won)| !won.is_empty());
            Ok((rows.start, winners.map(|(candidate, won)| (candidate, won.split_off(0))).collect::<Vec<_>>()))
        })?;
        let mut claims: Vec<Claim> = rows.iter().map(|_| Claim::default()).collect();
        for (start, winners) in found {
            winners.into_iter().for_each(|(candidate, won)| claims[candidate].0.push((start, won)));
        }
        Ok(claims)
    }

    fn by_rows(&self, rows: Range<usize>, candidates: &Centers, won: &mut [Vec<Won>]) {
        dispatch!(self.ctx.level, simd => for (place, row) in rows.enumerate() {
            for (candidate, won) in won.iter_mut().enumerate() {
                let distance = exact::distance(simd, self.points.row(row), candidates, candidate);
                if distance < self.distances[row] {
                    won.push(Won { row: place as u16, distance });
                }
            }
        })
    }

    /// Sparse rows, with the candidates across the lanes.
    fn by_columns(&self, rows: Range<usize>, candidates: &Centers, columns: &Columns, won: &mut [Vec<Won>]) {
        dispatch!(self.ctx.level, simd => columns.distances(simd, self.points, candidates, rows.clone(), #[inline(always)] |row, all| {
            for (won, distances) in won.chunks_mut(64).zip(all.chunks(8)) {
                let mut wins = 0;
                for vector in distances.iter().rev() {
                    wins = wins << 8 | f64x8::load_array_ref(simd, vector).simd_lt(self.distances[row]).to_bitmask();
                }
                while wins != 0 {
                    let candidate = wins.trailing_zeros() as usize;
                    won[candidate].push(Won { row: (row - rows.start) as u16, distance: distances.as_flattened()[candidate] });
                    wins &= wins - 1;
                }
            }
        }))
    }

    /// Narrow rows, across the lanes.
    #[inline(always)]
    fn by_tiles<S: Simd>(&self, simd: S, rows: Range<usize>, candidates: &Centers, won: &mut [Vec<Won>]) {
        let mut tile = Tile::new(candidates.cols());
        for start in rows.clone().step_by(TILE) {
            let len = TILE.min(rows.end - start);
            tile.load(self.points, start..start + len);
            let mut nearest = [[0.0; 8]; TILE / 8];
            nearest.as_flattened_mut()[..len].copy_from_slice(&self.distances[start..start + len]);
            let mut open = [u64::MAX; 4];
            if self.sorted {
                let reach = nearest
                    .iter()
                    .fold(f64x8::splat(simd, 0.0), |most, next| most.max(f64x8::load_array_ref(simd, next)));
                tile.within_reach(simd, candidates, reach.reduce_max(), &mut open);
            }
            for (word, mut open) in open.into_iter().enumerate() {
                while open != 0
                    && let Some(won) = won.get_mut(64 * word + open.trailing_zeros() as usize)
                {
                    let center = candidates.row(64 * word + open.trailing_zeros() as usize);
                    open &= open - 1;
                    let (mut distances, mut wins) = ([[0.0; 8]; TILE / 8], 0);
                    for (vector, out) in distances.iter_mut().enumerate().take(len.div_ceil(8)) {
                        let distances = tile.distances(simd, vector, center);
                        wins |= distances.simd_lt(f64x8::load_array_ref(simd, &nearest[vector])).to_bitmask()
                            << (8 * vector);
                        distances.store_array(out);
                    }
                    won.extend((0..wins.count_ones()).map(|_| {
                        let place = wins.trailing_zeros() as usize % TILE;
                        wins &= wins - 1;
                        Won { row: (start - rows.start + place) as u16, distance: distances.as_flattened()[place] }
                    }));
                }
            }
        }
    }

    /// Wide rows: exact distances only where the filter says that a candidate may win.
    fn by_filter(
        &self,
        rows: Range<usize>,
        candidates: &Centers,
        book: &CodeBook,
        panels: &Panels,
        scratch: &mut CodeScratch,
        won: &mut [Vec<Won>],
    ) {
        let (points, level, margin) = (self.points, self.ctx.level, book.frame.margin());
        let all: Vec<u16> = (0..book.block as u16).collect();
        let mut ceilings = vec![[0.0; LANES]; book.block / LANES];
        // For each batch of rows and each panel, 16 bits a row.
        let mut wins = vec![0_u64; book.block / BATCH * panels.len()];
        let (mut pairs, lead) = (Vec::new(), 1 + rows_ahead(points.cols()));
        for start in rows.clone().step_by(book.block) {
            let block = start..rows.end.min(start + book.block);
            let codes = book.codes(level, points, block.clone(), scratch);
            let nearest = &self.distances[block.clone()];
            dispatch!(level, simd => {
                for (ceiling, &distance) in ceilings.as_flattened_mut().iter_mut().zip(nearest) {
                    *ceiling = (distance * book.frame.unit * book.frame.unit) as f32;
                }
                for (ceiling, lengths) in ceilings.iter_mut().zip(codes.lengths.as_chunks().0) {
                    let distance = f32x16::load_array_ref(simd, ceiling).sqrt().min(FAR);
                    margin.ceiling(distance, f32x16::load_array_ref(simd, lengths)).store_array(ceiling);
                }
                let ceilings = ceilings.as_flattened().as_chunks::<BATCH>().0;
                let listed = Listed { codes, batches: &all.as_chunks().0[..block.len().div_ceil(BATCH)], fetch: true };
                for panel in 0..panels.len() {
                    panels.score(simd, panel, Listed { fetch: panel == 0, ..listed }, #[inline(always)] |place, scores| {
                        let mut bits = 0;
                        for (i, (scores, ceiling)) in scores.into_iter().zip(ceilings[place]).enumerate() {
                            bits |= scores.simd_le(ceiling).to_bitmask() << (LANES * i);
                        }
                        wins[place * panels.len() + panel] = bits;
                    });
                }
                pairs.clear();
                for (place, wins) in wins.chunks_exact(panels.len()).take(listed.batches.len()).enumerate() {
                    for (panel, &(mut bits)) in wins.iter().enumerate() {
                        while bits != 0 {
                            let bit = bits.trailing_zeros() as usize;
                            pairs.push((start + place * BATCH + bit / LANES, panel * LANES + bit % LANES));
                            bits &= bits - 1;
                        }
                    }
                }
                if !block.len().is_multiple_of(BATCH) {
                    pairs.retain(|&(row, _)| row < block.end);
                }
                typed!(points.values, values => for (at, &(row, candidate)) in pairs.iter().enumerate() {
                    if let Some(&(ahead, _)) = pairs.get(at + lead) {
                        prefetch(&values[ahead * points.cols()..][..points.cols()]);
                    }
                    let distance = exact::dense(simd, &values[row * points.cols()..][..points.cols()], candidates.row(candidate));
                    if distance < self.distances[row] {
                        won[candidate].push(Won { row: (row - rows.start) as u16, distance });
                    }
                })
            });
        }
    }
}
