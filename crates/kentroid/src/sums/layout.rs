//! How one cluster's exact sums are laid out, and how a row is added to them.
//!
//! A cluster has `cols` sums for each rung of the [`ladder`](super::ladder), then the rungs of its weight.

use super::ladder::{Bits, cut};
use crate::kernel::prefetch_at;
use crate::points::{Stored, Survey, wide};
use fearless_simd::{f64x8, prelude::*};

/// Whole weights up to this total count as copies, which leaves 11 bits to a rung.
const MAX_COPIES: u64 = 1 << 40;

/// How values are cut into pieces. It follows from the survey alone.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct Layout {
    pub cols: usize,
    values: Vec<f64>,
    /// Empty if weights count as copies: then they multiply the pieces, and add up by themselves.
    weights: Vec<f64>,
}

/// A row to add.
#[derive(Clone, Copy)]
pub(super) struct Term<'a, T> {
    pub values: &'a [T],
    pub columns: Option<&'a [u32]>,
    pub weight: f64,
    /// A later row, to fetch meanwhile.
    pub ahead: &'a [T],
}

impl Layout {
    pub fn new(survey: &Survey, cols: usize) -> Self {
        let (values, weights) = (Bits::of(survey.values, survey.digits), Bits::of(survey.weights, 53));
        match survey.copies.filter(|&copies| copies <= MAX_COPIES) {
            Some(copies) => Self { cols, values: values.ladder(copies), weights: Vec::new() },
            None => Self { cols, values: values.times(weights).ladder(2 * survey.rows), weights: weights.ladder(survey.rows) },
        }
    }

    #[inline(always)]
    pub fn rungs(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    pub fn weight_at(&self) -> usize {
        self.rungs() * self.cols
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.weight_at() + self.weights.len().max(1)
    }

    /// Adds a row to each cluster whose sign is 1, and takes it out of each whose sign is -1.
    #[inline(always)]
    pub fn add<S: Simd, T: Stored, const N: usize>(&self, simd: S, term: Term<T>, mut clusters: [&mut [f64]; N], signs: [f64; N]) {
        let (weight, mut copies) = (term.weight, signs);
        for i in 0..N {
            let total = &mut clusters[i][self.weight_at()..];
            if self.weights.is_empty() {
                copies[i] *= weight;
                total[0] += copies[i];
            } else {
                let mut rest = weight;
                self.weights.iter().zip(total).for_each(|(&rounder, sum)| *sum += signs[i] * cut(&mut rest, rounder));
            }
        }
        if self.cols == 0 {
            return;
        }
        if self.weights.is_empty() {
            self.add_values(simd, term, Part::Value, &mut clusters, copies);
        } else {
            simd.vectorize(#[inline(always)] || for part in [Part::Product, Part::Error] {
                self.add_values(simd, term, part, &mut clusters, signs);
            });
        }
    }

    #[inline(always)]
    fn add_values<S: Simd, T: Stored, const N: usize>(&self, simd: S, term: Term<T>, part: Part, clusters: &mut [&mut [f64]; N], copies: [f64; N]) {
        let chunks = if term.columns.is_some() { &[] } else { term.values.as_chunks::<8>().0 };
        let (rounders, cols, weight) = (&self.values[..], self.cols, term.weight);
        for (index, chunk) in chunks.iter().enumerate() {
            prefetch_at(term.ahead, index * size_of_val(chunk));
            let x = f64x8::load_array(simd, T::widen(chunk));
            let mut rest = match part {
                Part::Value => x,
                Part::Product => x * weight,
                Part::Error => x.mul_add_precise(weight, -(x * weight)),
            };
            let mut at = 8 * index;
            for &rounder in rounders {
                let pieces = cut(&mut rest, rounder);
                for i in 0..N {
                    let sums = &mut clusters[i][at..at + 8];
                    pieces.mul_add(copies[i], f64x8::from_slice(simd, sums)).store_slice(sums);
                }
                // Most values end a rung early.
                if rest.simd_eq(0.0).all_true() {
                    break;
                }
                at += cols;
            }
        }
        prefetch_at(term.ahead, size_of_val(chunks));
        for (at, &x) in term.values.iter().enumerate().skip(8 * chunks.len()) {
            let (x, mut at) = (wide(x), term.columns.map_or(at, |columns| columns[at] as usize));
            let mut rest = match part {
                Part::Value => x,
                Part::Product => x * weight,
                Part::Error => x.mul_add(weight, -(x * weight)),
            };
            for &rounder in rounders {
                let piece = cut(&mut rest, rounder);
                for i in 0..N {
                    clusters[i][at] += piece * copies[i];
                }
                at += cols;
            }
        }
    }
}

/// What is added for a value. Its product with a weight and that product's rounding error are together exact.
#[derive(Clone, Copy)]
enum Part {
    Value,
    Product,
    Error,
}
