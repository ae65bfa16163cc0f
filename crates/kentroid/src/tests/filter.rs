use super::cases::bell;
use super::{everywhere, oracle};
use crate::dataset::CodeBook;
use crate::kernel::dispatch;
use crate::kernel::panel::{Coded, LANES, Listed};
use crate::kernel::sketch::Sketches;
use crate::rng::Rng;
use crate::{Centers, Points};
use fearless_simd::{f32x16, prelude::*};

/// Vectors whose products come as near to overflowing as they can, and their opposites. Zeros keep the origin at 0.
fn extremes(cols: usize, rng: &mut Rng) -> Vec<f64> {
    let noise: Vec<f64> = (0..cols).map(|_| bell(rng)).collect();
    let shapes: [&dyn Fn(usize) -> bool; 7] =
        [&|_| true, &|j| j == 5, &|j| j < 2, &|j| j < 8, &|j| j % 4 < 2, &|j| j < 64, &|j| j + 3 >= cols];
    let mut values = Vec::new();
    for sign in [1.0, -1.0] {
        shapes.iter().for_each(|on| values.extend((0..cols).map(|j| if on(j) { sign } else { 0.0 })));
        values.extend(noise.iter().map(|x| sign * x));
    }
    values
}

#[test]
fn sketches_bound_distances_closely_at_their_extremes() {
    for cols in [64, 67, 130, 1000] {
        let mut values = extremes(cols, &mut Rng::new(1));
        let centers = Centers::trusted(values.clone(), cols);
        values.resize(4 * LANES * cols, 0.0);
        let points = Points::new(&values, cols).unwrap();
        let rows = oracle::rows(points);
        everywhere(|ctx| {
            let (book, all): (_, Vec<u16>) = (CodeBook::transient(points, LANES, ctx), (0..LANES as u16).collect());
            let order: Vec<u32> = (0..LANES as u32).collect();
            let panels = Coded::all(&book.frame, &centers, &order, true, ctx)?.remove(0).sketches.unwrap();
            let (mut scratch, mut sketches, margin) = (book.scratch(), Sketches::default(), book.frame.margin());
            sketches.draw(ctx.level, book.codes(ctx.level, points, 0..points.rows(), &mut scratch).0, &all);
            let (listed, mut bounds) =
                (Listed { codes: sketches.codes(), batches: all.as_chunks().0, fetch: false }, Vec::new());
            dispatch!(ctx.level, simd => panels.score(simd, 0, listed, |_, batch| for scores in batch {
                let (length, error) = (listed.codes.lengths[bounds.len()], sketches.errors[bounds.len()] + panels.error(0..1));
                let lower = margin.lower(scores, f32x16::splat(simd, length)) - margin.sketched(f32x16::splat(simd, error));
                bounds.push(lower.to_array());
            }));
            assert_eq!(bounds.len(), LANES);
            for (row, bounds) in rows.iter().zip(bounds) {
                for (center, bound) in centers.iter().zip(bounds) {
                    let gap = oracle::distance(row, center).sqrt() - f64::from(bound) / book.frame.unit;
                    assert!((0.0..0.08 * (cols as f64).sqrt()).contains(&gap), "{cols} columns: {gap}");
                }
            }
            Ok(())
        });
    }
}
