//! The distance from every row to every center, for `transform`.
//!
//! A matrix product would find it as `|x|² - 2 x·c + |c|²`, which cancels far from the origin. Here
//! differences are squared, with the centers across the lanes and four rows at a time. Float32
//! rows and centers stay in float32; any square that leaves its range is computed again in float64.
//! So each result is within rounding of the exact one, though its last bits depend on the instruction set.

use super::sparse::Columns;
use super::{dispatch, exact};
use crate::control::Context;
use crate::points::{Survey, Values, typed, wide};
use crate::{Centers, Error, Float, Points, Result};
use fearless_simd::{f32x16, f64x8, prelude::*};

/// Rows in a tile: eight sums side by side keep the multipliers of AVX2 busy.
const ROWS: usize = 4;
/// Columns are added in runs this long, so that rounding hardly grows with the width.
const RUN: usize = 256;
/// Multiply-adds in one task, at least and at most.
const TASK_WORK: [usize; 2] = [1 << 20, 1 << 26];
/// Between those, a task writes a huge page, so that two threads do not wait for the same fresh one.
const TASK_BYTES: usize = 2 << 20;
/// Rows that go through all centers together take about this much, and stay in the cache.
const BLOCK_BYTES: usize = 96 << 10;

/// Fills `out` with `k` distances (not squared) for each unchecked row.
pub(crate) fn distances<T: Float>(points: Points, centers: &Centers, out: &mut [T], ctx: Context) -> Result<()> {
    let narrow = || centers.as_slice().iter().all(|&x| f64::from(x as f32) == x);
    let done = match points.values {
        _ if points.is_sparse() && !Columns::pays(points) => by_pairs(points, centers, out, ctx),
        _ if points.is_sparse() => by_columns(points, centers, out, ctx),
        _ if points.rows() < ROWS => by_pairs(points, centers, out, ctx),
        Values::F32(_) if size_of::<T>() == 4 && narrow() => single(points, centers, out, ctx),
        _ => double(points, centers, out, ctx),
    };
    done.map_err(|error| Survey::blame(error, points, ctx))
}

/// Shares the rows and their part of the output among the threads.
fn in_tasks<T: Send>(
    points: Points,
    out: &mut [T],
    ctx: Context,
    task: impl Fn(std::ops::Range<usize>, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let k = out.len() / points.rows();
    let [fewest, most] = TASK_WORK.map(|work| work.div_ceil(k * points.row_cost()));
    let size = (TASK_BYTES / (k * size_of::<T>())).min(points.rows() / (4 * ctx.threads)).clamp(fewest, most);
    let size = size.next_multiple_of(ROWS);
    ctx.map(points.ranges(size).zip(out.chunks_mut(size * k)), |(rows, out)| task(rows, out)).map(drop)
}

fn root<T: Float>(square: f64) -> Result<T> {
    if square.is_finite() { Ok(T::nearest(square.sqrt())) } else { Err(Error::Overflow) }
}

fn by_pairs<T: Float>(points: Points, centers: &Centers, out: &mut [T], ctx: Context) -> Result<()> {
    in_tasks(points, out, ctx, |rows, out| {
        for (row, out) in rows.zip(out.chunks_exact_mut(centers.k())) {
            for (center, out) in out.iter_mut().enumerate() {
                *out = root(exact::to_center(ctx.level, points.row(row), centers, center))?;
            }
        }
        Ok(())
    })
}

fn by_columns<T: Float>(points: Points, centers: &Centers, out: &mut [T], ctx: Context) -> Result<()> {
    let columns = Columns::new(centers, ctx)?;
    in_tasks(points, out, ctx, |rows, out| {
        let mut finite = true;
        dispatch!(ctx.level, simd => columns.distances(simd, points, centers, rows.clone(), #[inline(always)] |row, squares| {
            for (out, square) in out[(row - rows.start) * centers.k()..][..centers.k()].iter_mut().zip(squares.as_flattened()) {
                finite &= square.is_finite();
                *out = T::nearest(square.sqrt());
            }
        }));
        if finite { Ok(()) } else { Err(Error::Overflow) }
    })
}

/// The dense kernel in one float type, whose squares are trusted from `$least` up.
macro_rules! dense_kernel {
    ($name:ident, $float:ident, $vector:ident, $lanes:literal, $least:literal) => {
        fn $name<T: Float>(points: Points, centers: &Centers, out: &mut [T], ctx: Context) -> Result<()> {
            #[derive(Clone, Copy)]
            #[repr(align(64))]
            struct Line([$float; $lanes]);

            #[inline(always)]
            fn squares<S: Simd>(simd: S, tile: &[$float], lines: &[Line]) -> [$vector<S>; ROWS] {
                let mut totals = [$vector::splat(simd, 0.0); ROWS];
                for (run, start) in lines.chunks(RUN).zip((0..).step_by(RUN)) {
                    let rows: [_; ROWS] = std::array::from_fn(|i| &tile[i * lines.len() + start..][..run.len()]);
                    let mut sums = [$vector::splat(simd, 0.0); ROWS];
                    for (j, line) in run.iter().enumerate() {
                        for i in 0..ROWS {
                            let difference = $vector::load_array_ref(simd, &line.0) - rows[i][j];
                            sums[i] = difference.mul_add(difference, sums[i]);
                        }
                    }
                    for i in 0..ROWS {
                        totals[i] += sums[i];
                    }
                }
                totals
            }

            let (k, cols) = (centers.k(), centers.cols());
            // The last center stands in for missing ones.
            let line = |at: usize| {
                Line(std::array::from_fn(|lane| centers.row((at / cols * $lanes + lane).min(k - 1))[at % cols] as _))
            };
            let lines: Vec<Line> = (0..k.div_ceil($lanes) * cols).map(line).collect();
            let size = (BLOCK_BYTES / (size_of::<$float>() * (cols + k))).max(16).next_multiple_of(ROWS);
            in_tasks(points, out, ctx, |rows, out| {
                let (mut block, mut again) = (vec![0.0; size.min(rows.len().next_multiple_of(ROWS)) * cols], Vec::new());
                for (first, out) in rows.step_by(size).zip(out.chunks_mut(size * k)) {
                    let values = points.values.slice(points.span(first..first + out.len() / k));
                    dispatch!(ctx.level, simd => {
                        typed!(values, values => block.iter_mut().zip(values).for_each(|(to, &x)| *to = wide(x) as _));
                        for (lines, from) in lines.chunks_exact(cols).zip((0..).step_by($lanes)) {
                            for (tile, top) in block.chunks_exact(ROWS * cols).zip((0..out.len()).step_by(ROWS * k)) {
                                for (i, squares) in squares(simd, tile, lines).into_iter().enumerate() {
                                    let (at, count) = (top + i * k + from, (k - from).min($lanes));
                                    let Some(out) = out.get_mut(at..at + count) else { break };
                                    let roots = squares.sqrt().to_array().map(|root| T::nearest(root.into()));
                                    match <&mut [T; $lanes]>::try_from(&mut *out) {
                                        Ok(whole) => *whole = roots,
                                        Err(_) => out.copy_from_slice(&roots[..count]),
                                    }
                                    if !(squares.simd_ge($least) & squares.simd_le($float::MAX)).all_true() {
                                        again.push(at..at + count);
                                    }
                                }
                            }
                        }
                    });
                    for at in again.drain(..).flatten() {
                        out[at] = root(exact::to_center(ctx.level, points.row(first + at / k), centers, at % k))?;
                    }
                }
                Ok(())
            })
        }
    };
}
dense_kernel!(single, f32, f32x16, 16, 1e-30);
dense_kernel!(double, f64, f64x8, 8, 0.0);
