//! Distances from a sparse row to all centers at once, with the bits of [`exact::distance`].
//!
//! The centers lie across the lanes, so a stored value of the row reads a cache line for eight of
//! them, where the plain way reads one for each. Each lane does the plain way's operations in
//! its order, so there is no filter: ties, which texts without a shared word abound in, cost nothing.
//!
//! Memory: 8 bytes for each center, in each column that any center has used.

use super::list::places;
use super::{exact, prefetch_at};
use crate::buffer::Buffer;
use crate::control::Context;
use crate::points::{Row, Support, typed, wide};
use crate::{Centers, Points, Result};
use bytemuck::{Pod, Zeroable};
use fearless_simd::{f64x8, prelude::*};

const LANES: usize = 8;
/// Panels that go through a row together: their six sums fill the 16 registers of AVX2.
const STRIP: usize = 3;
/// Lines are asked for this many values ahead, as those of rare columns are far from the cache.
const AHEAD: usize = 12;
/// Columns that are brought up to date together: a multiple of 64.
const BAND: usize = 512;
/// Rows whose values are looked up at a time.
const BATCH: usize = 64;

/// One column of eight centers: a cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f64; LANES]);

/// The centers, column by column.
pub(crate) struct Columns {
    /// Each column's place in a panel. Those that no center has used share place 0, of zeros.
    places: Vec<u32>,
    used: usize,
    /// For each eight centers, a panel of `room` lines.
    lines: Buffer<Line>,
    room: usize,
    /// Squared lengths. A lane without a center is infinitely far.
    norms: Vec<[f64; LANES]>,
    held: Support,
}

impl Columns {
    /// Whether these rows are sparse, and have enough values to repay laying the centers out.
    pub fn pays(points: Points) -> bool {
        points.is_sparse() && points.rows() * points.row_cost() >= points.cols() / 2
    }

    pub fn new(centers: &Centers, ctx: Context) -> Result<Self> {
        let (k, cols) = (centers.k(), centers.cols());
        let norms = vec![[f64::INFINITY; LANES]; k.div_ceil(LANES)];
        let (lines, held) = (Buffer::zeroed(norms.len()), Support::new(k, cols));
        let mut columns = Self { places: vec![0; cols], used: 1, lines, room: 1, norms, held };
        columns.follow(centers, ctx).map(|_| columns)
    }

    /// Takes the centers' new places, at the cost of their non-zeros. Returns how far each has moved.
    pub fn follow(&mut self, centers: &Centers, ctx: Context) -> Result<Vec<f64>> {
        let (support, k, cols) = (centers.support(), centers.k(), centers.cols());
        self.make_room(&support.pooled());
        let panels = self.lines.chunks_exact_mut(self.room).zip((0..).step_by(LANES));
        let sums = ctx.for_work(k * self.used).map_with(panels, Vec::new, |columns, (lines, first)| {
            let mut sums = vec![(0.0, 0.0); LANES.min(k - first)];
            // A panel's centers go through one band of columns together, so that its lines are fetched once.
            for band in (0..cols).step_by(BAND) {
                let (words, places) = (band / 64..cols.min(band + BAND).div_ceil(64), &self.places[band..]);
                for (index, sum) in (first..).zip(&mut sums) {
                    let center = &centers.row(index)[band..];
                    Support::list(
                        &self.held.vector(index)[words.clone()],
                        &support.vector(index)[words.clone()],
                        columns,
                    );
                    *sum = columns.iter().fold(*sum, |(norm, shift), &column| {
                        let (place, new) = (places[column as usize] as usize, center[column as usize]);
                        let old = std::mem::replace(&mut lines[place].0[index % LANES], new);
                        (norm + new * new, shift + (new - old) * (new - old))
                    });
                }
            }
            Ok(sums)
        })?;
        self.held.clone_from(support);
        self.norms.as_flattened_mut().iter_mut().zip(sums.iter().flatten()).for_each(|(norm, sum)| *norm = sum.0);
        Ok(sums.into_iter().flatten().map(|(_, shift)| f64::sqrt(shift)).collect())
    }

    /// Gives each of these columns a place of its own.
    fn make_room(&mut self, words: &[u64]) {
        let mut columns = Vec::new();
        Support::list(words, words, &mut columns);
        for column in columns {
            if self.places[column as usize] == 0 {
                self.places[column as usize] = self.used as u32;
                self.used += 1;
            }
        }
        if self.used > self.room {
            // An odd length keeps the panels' lines for one column out of the same cache set.
            let room = (self.used + self.used / 4).min(self.places.len() + 1) | 1;
            let mut lines = Buffer::zeroed(room * self.norms.len());
            for (new, old) in lines.chunks_exact_mut(room).zip(self.lines.chunks_exact(self.room)) {
                new[..old.len()].copy_from_slice(old);
            }
            (self.lines, self.room) = (lines, room);
        }
    }

    /// The length of the longest center.
    pub fn longest(&self, k: usize) -> f64 {
        self.norms.as_flattened()[..k].iter().copied().fold(0.0, f64::max).sqrt()
    }

    /// Hands `take` each row with its squared distance to each center, and infinity in the lanes after the last.
    /// `centers` are those that were last followed.
    #[inline(always)]
    pub fn distances<S: Simd>(
        &self,
        simd: S,
        points: Points,
        centers: &Centers,
        mut rows: impl Iterator<Item = usize>,
        mut take: impl FnMut(usize, &[[f64; LANES]]),
    ) {
        let mut distances = vec![[0.0; LANES]; self.norms.len()];
        // Each stored value with the place of its column, and each row with its stretch of those.
        let (mut entries, mut batch) = (Vec::new(), Vec::with_capacity(BATCH));
        loop {
            entries.clear();
            for row in rows.by_ref().take(BATCH) {
                let (start, Row { values, columns }) = (entries.len(), points.row(row));
                let places = columns.unwrap_or_default().iter().map(|&column| self.places[column as usize] as usize);
                typed!(values, values => entries.extend(places.zip(values).map(|(place, &x)| (place, wide(x)))));
                batch.push((row, start..entries.len()));
            }
            if batch.is_empty() {
                return;
            }
            entries.extend([(0, 0.0); AHEAD]);
            for (row, span) in batch.drain(..) {
                let entries = &entries[span.start..span.end + AHEAD];
                for (out, first) in distances.chunks_mut(STRIP).zip((0..).step_by(STRIP)) {
                    match out.len() {
                        1 => self.measure::<S, 1>(simd, entries, first, out),
                        2 => self.measure::<S, 2>(simd, entries, first, out),
                        _ => self.measure::<S, STRIP>(simd, entries, first, out),
                    }
                }
                for (first, (distances, norms)) in (0..).step_by(LANES).zip(distances.iter_mut().zip(&self.norms)) {
                    let limits = f64x8::load_array_ref(simd, norms) * exact::CANCELLED;
                    for lane in places(f64x8::load_array_ref(simd, distances).simd_lt(limits).to_bitmask()) {
                        distances[lane] = exact::to_center(simd.level(), points.row(row), centers, first + lane);
                    }
                }
                take(row, &distances);
            }
        }
    }

    /// `row` runs on for [`AHEAD`] entries of the next rows.
    #[inline(always)]
    fn measure<S: Simd, const N: usize>(&self, simd: S, row: &[(usize, f64)], first: usize, out: &mut [[f64; LANES]]) {
        let zero = f64x8::splat(simd, 0.0);
        let mut panels: [&[Line]; N] = [&[]; N];
        for (i, panel) in panels.iter_mut().enumerate() {
            *panel = &self.lines[(first + i) * self.room..][..self.room];
        }
        let (mut apart, mut covered) = ([zero; N], [zero; N]);
        for (&(place, x), &(ahead, _)) in row.iter().zip(&row[AHEAD..]) {
            for i in 0..N {
                prefetch_at(panels[i], ahead * size_of::<Line>());
                let c = f64x8::load_array_ref(simd, &panels[i][place].0);
                apart[i] += (c - x) * (c - x);
                covered[i] += c * c;
            }
        }
        for i in 0..N {
            let rest = f64x8::load_array_ref(simd, &self.norms[first + i]) - covered[i];
            (apart[i] + rest.simd_gt(zero).select(rest, zero)).store_array(&mut out[i]);
        }
    }
}

/// The place of the least of some distances, ties to the first, and the least two. The first is
/// infinite if none is finite.
#[inline(always)]
pub(crate) fn two_nearest<S: Simd>(simd: S, distances: &[[f64; LANES]]) -> (u32, [f64; 2]) {
    let far = f64x8::splat(simd, f64::INFINITY);
    let mut places = f64x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let (mut least, mut next, mut found) = (far, far, places);
    for distances in distances {
        let distances = f64x8::load_array_ref(simd, distances);
        let nearer = distances.simd_lt(least);
        next = next.min(distances.max(least));
        (least, found) = (nearer.select(distances, least), nearer.select(places, found));
        places += LANES as f64;
    }
    let first = least.reduce_min();
    let place = least.simd_eq(first).select(found, far).reduce_min();
    (place as u32, [first, found.simd_eq(place).select(next, least).reduce_min()])
}
