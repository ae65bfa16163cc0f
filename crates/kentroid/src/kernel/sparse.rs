//! Distances from a sparse row to all centers at once, with the bits of [`exact::sparse`](super::exact::sparse).
//!
//! The centers lie across the lanes, so a stored value of the row reads one run of memory, where
//! the plain way reads a cache line for each center. Each lane does the plain way's operations in
//! its order, so there is no filter: ties, which texts without a shared word abound in, cost nothing.
//!
//! Memory: 8 bytes for each center, in each column that any center has used.

use crate::points::{Row, Support};
use crate::{Centers, Points};
use bytemuck::{Pod, Zeroable};
use fearless_simd::{f64x8, prelude::*};

const LANES: usize = 8;

/// One column of eight centers: a cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f64; LANES]);

/// The centers, column by column.
pub(crate) struct Columns {
    /// Each column's run of lines. Those that no center has used share run 0, of zeros.
    runs: Vec<u32>,
    lines: Vec<Line>,
    /// Squared lengths. A lane without a center is infinitely far.
    norms: Vec<[f64; LANES]>,
    held: Support,
}

/// What a thread reuses from row to row.
#[derive(Default)]
pub(crate) struct RowScratch {
    /// The row's values, each with the first line of its column.
    entries: Vec<(usize, f64)>,
    distances: Vec<[f64; LANES]>,
}

impl Columns {
    /// Whether these rows are sparse, and have enough values to repay laying the centers out.
    pub fn pays(points: Points) -> bool {
        points.is_sparse() && points.rows() * points.row_cost() >= points.cols() / 2
    }

    pub fn new(centers: &Centers) -> Self {
        let (k, cols) = (centers.k(), centers.cols());
        let norms = vec![[f64::INFINITY; LANES]; k.div_ceil(LANES)];
        let lines = vec![Line::zeroed(); norms.len()];
        let mut columns = Self { runs: vec![0; cols], lines, norms, held: Support::new(k, cols) };
        columns.follow(centers);
        columns
    }

    /// Takes the centers' new places, at the cost of their non-zeros.
    pub fn follow(&mut self, centers: &Centers) {
        let (width, mut columns) = (self.norms.len(), Vec::new());
        for (index, (center, held)) in centers.iter().zip(self.held.vectors_mut()).enumerate() {
            Support::list(held, centers.support().vector(index), &mut columns);
            held.copy_from_slice(centers.support().vector(index));
            for &column in &columns {
                let run = &mut self.runs[column as usize];
                if *run == 0 {
                    *run = (self.lines.len() / width) as u32;
                    self.lines.resize(self.lines.len() + width, Line::zeroed());
                }
                self.lines[*run as usize * width + index / LANES].0[index % LANES] = center[column as usize];
            }
        }
        self.norms.as_flattened_mut()[..centers.k()].copy_from_slice(centers.norms());
    }

    /// The row's squared distance to each center, and infinity in the lanes after the last.
    #[inline(always)]
    pub fn distances<'a, S: Simd>(&self, simd: S, row: Row, scratch: &'a mut RowScratch) -> &'a [[f64; LANES]] {
        let (width, RowScratch { entries, distances }) = (self.norms.len(), scratch);
        entries.clear();
        row.for_each(|column, value| entries.push((self.runs[column] as usize * width, value)));
        distances.resize(width, [0.0; LANES]);
        // Two sums for each of three lines fill the 16 registers of AVX2.
        for (out, first) in distances.chunks_mut(3).zip((0..).step_by(3)) {
            match out.len() {
                3 => self.measure::<S, 3>(simd, entries, first, out),
                2 => self.measure::<S, 2>(simd, entries, first, out),
                _ => self.measure::<S, 1>(simd, entries, first, out),
            }
        }
        distances
    }

    #[inline(always)]
    fn measure<S: Simd, const N: usize>(&self, simd: S, row: &[(usize, f64)], first: usize, out: &mut [[f64; LANES]]) {
        let zero = f64x8::splat(simd, 0.0);
        let (mut apart, mut covered) = ([zero; N], [zero; N]);
        for &(run, x) in row {
            let lines = &self.lines[run + first..][..N];
            for i in 0..N {
                let c = f64x8::load_array_ref(simd, &lines[i].0);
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

/// The place of the least of some distances, ties to the first. `None` if none is finite.
#[inline(always)]
pub(crate) fn nearest<S: Simd>(simd: S, distances: &[[f64; LANES]]) -> Option<u32> {
    let far = f64x8::splat(simd, f64::INFINITY);
    let (mut least, mut found) = (far, far);
    let mut places = f64x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    for distances in distances {
        let distances = f64x8::load_array_ref(simd, distances);
        let nearer = distances.simd_lt(least);
        (least, found) = (nearer.select(distances, least), nearer.select(places, found));
        places += LANES as f64;
    }
    let place = least.simd_eq(least.reduce_min()).select(found, far).reduce_min();
    place.is_finite().then_some(place as u32)
}
