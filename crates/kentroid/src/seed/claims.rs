//! Each row's distance to the nearest center so far, and the rows that a candidate would win.
//!
//! Claims hold exact distances. Boxes and the filter only skip rows that cannot be won.

use super::filter::Filter;
use super::reach::{BUNDLE, Boxes};
use crate::assign::Strategy;
use crate::control::Context;
use crate::dataset::{CodeBook, Dataset, corners};
use crate::kernel::list::places;
use crate::kernel::panel::LANES;
use crate::kernel::sparse::Columns;
use crate::kernel::tile::{NARROW, TILE, Tile};
use crate::kernel::{dispatch, exact};
use crate::rng::Rng;
use crate::{Centers, Points, Result, assign, shard};
use fearless_simd::{f64x8, prelude::*};
use std::ops::Range;

/// Rows in one task, at most.
const STRETCH: usize = 8192;
/// Up to this many centers, tiles are faster than the filter.
const FEW_CENTERS: usize = 10;

/// A row, counted from the start of its stretch, and its squared distance to the candidate.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub(super) struct Won {
    pub row: u16,
    pub distance: f64,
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
    /// Present if the rows stand in spatial order.
    boxes: Option<Boxes>,
    pub ctx: Context<'a>,
}

impl<'a> Nearest<'a> {
    /// Starts from the given centers, or else from a row drawn by weight, which it returns. `count` are to be chosen.
    pub fn start(
        data: &'a Dataset,
        given: Option<&Centers>,
        count: usize,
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
        let k = count + given.map_or(0, Centers::k);
        // The first few candidates win so many rows that the filter would save little.
        let few = Tile::suits(points) && (points.cols() < NARROW || k <= FEW_CENTERS);
        let filtered = !few && Strategy::pick(points, LANES, false) == Strategy::Groups;
        let book = filtered.then(|| data.book(k, ctx)).transpose()?;
        let boxes = data.tree.as_ref().map(|_| Boxes::of(points, ctx)).transpose()?;
        Ok((Self { points, distances, book, boxes, ctx }, chosen))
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
        let filter = self.book.map(|book| Filter::new(book, candidates, ctx)).transpose()?;
        let columns = Columns::pays(points).then(|| Columns::new(candidates, ctx)).transpose()?;
        let block = self.book.map_or(TILE, |book| book.block);
        let stretch = (points.rows() / (4 * ctx.threads))
            .clamp(2048, STRETCH)
            .min(8 * points.task_rows())
            .next_multiple_of(block);
        let scratch = || (vec![Vec::new(); rows.len()], filter.as_ref().map(Filter::scratch));
        let found = ctx.map_with(points.ranges(stretch), scratch, |(won, scratch), rows| {
            match (&filter, scratch) {
                (Some(filter), Some(scratch)) => filter.claim(self, rows.clone(), scratch, won),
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
                for candidate in places(wins) {
                    won[candidate].push(Won { row: (row - rows.start) as u16, distance: distances.as_flattened()[candidate] });
                }
            }
        }))
    }

    /// Narrow rows, across the lanes.
    #[inline(always)]
    fn by_tiles<S: Simd>(&self, simd: S, rows: Range<usize>, candidates: &Centers, won: &mut [Vec<Won>]) {
        let (mut tile, corners) = (Tile::new(candidates.cols()), corners(candidates));
        let all: Vec<u16> = (0..candidates.k() as u16).collect();
        let (mut reaches, mut nearby, mut open) = (Vec::new(), Vec::new(), all.clone());
        for bundle in rows.clone().step_by(BUNDLE * TILE) {
            let starts = (bundle..rows.end.min(bundle + BUNDLE * TILE)).step_by(TILE);
            if let Some(boxes) = &self.boxes {
                reaches.clear();
                let mut whole = boxes.reach(simd, bundle, &self.distances);
                for start in starts.clone() {
                    reaches.push(boxes.reach(simd, start, &self.distances));
                    whole = whole.with(reaches[reaches.len() - 1]);
                }
                whole.keep(&corners, &all, &mut nearby);
            }
            for (index, start) in starts.enumerate() {
                if let Some(reach) = reaches.get(index) {
                    reach.keep(&corners, &nearby, &mut open);
                }
                if open.is_empty() {
                    continue;
                }
                let len = TILE.min(rows.end - start);
                tile.load(self.points, start..start + len);
                let mut nearest = [[0.0; 8]; TILE / 8];
                nearest.as_flattened_mut()[..len].copy_from_slice(&self.distances[start..start + len]);
                for candidate in open.iter().map(|&candidate| usize::from(candidate)) {
                    let (mut distances, mut wins) = ([[0.0; 8]; TILE / 8], 0);
                    tile.all_distances(simd, candidates.row(candidate), &mut distances);
                    for (distances, nearest) in distances.iter().zip(&nearest).rev() {
                        let nearer =
                            f64x8::load_array_ref(simd, distances).simd_lt(f64x8::load_array_ref(simd, nearest));
                        wins = wins << 8 | nearer.to_bitmask();
                    }
                    let (won, first) = (&mut won[candidate], (start - rows.start) as u16);
                    for place in places(wins) {
                        won.push(Won { row: first + place as u16, distance: distances.as_flattened()[place] });
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::cases::{SHAPES, table};
    use crate::tests::{everywhere, oracle};

    #[test]
    fn a_claim_holds_exactly_the_rows_that_its_candidate_is_nearer_to() {
        let rng = &mut Rng::new(1);
        for (case, shape) in SHAPES.into_iter().enumerate() {
            for (rows, cols) in [(1500, 2), (600, 4), (150, 6), (203, 17), (150, 100), (4100, 9)] {
                let owned = table(shape, rows, cols, case % 2 == 0, rng);
                everywhere(|ctx| {
                    let (data, rng) = (crate::fit::checked(owned.points(), 20, ctx)?, &mut Rng::new(2));
                    let (points, rows) = (data.points(), oracle::rows(data.points()));
                    let mut draw = |count| (0..count).map(|_| rng.below(rows.len())).collect::<Vec<_>>();
                    let (given, candidates) =
                        (Centers::at_rows(points, &draw(30)), draw(if rows.len() < 2000 { 85 } else { 9 }));
                    let nearest = Nearest::start(&data, Some(&given), 1, rng, ctx)?.0;
                    for (claim, &candidate) in nearest.claims(&candidates)?.iter().zip(&candidates) {
                        let stretches = claim.0.iter();
                        let found = stretches.flat_map(|(start, won)| {
                            won.iter().map(move |won| (start + usize::from(won.row), won.distance))
                        });
                        let all = rows.iter().map(|row| oracle::distance(row, &rows[candidate])).enumerate();
                        assert!(
                            found.eq(all.filter(|&(row, distance)| distance < nearest.distances[row])),
                            "{shape:?}, {cols}"
                        );
                    }
                    Ok(())
                });
            }
        }
    }
}
