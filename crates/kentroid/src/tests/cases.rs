//! Data that is awkward on purpose.

use crate::points::{Owned, Storage};
use crate::rng::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Blobs,
    /// Small whole numbers: duplicates and exact ties.
    Grid,
    /// Ties broken only in the last bits.
    NearTies,
    FarFromOrigin,
    OneHugeValue,
    MixedScales,
    /// So small that float32 cannot hold the squares.
    Tiny,
    /// So small that float64 cannot either.
    Underflowing,
    /// Tight clusters, far apart.
    Specks,
}

use Shape::*;
pub const SHAPES: [Shape; 9] =
    [Blobs, Grid, NearTies, FarFromOrigin, OneHugeValue, MixedScales, Tiny, Underflowing, Specks];

pub fn bell(rng: &mut Rng) -> f64 {
    (0..4).map(|_| rng.unit() - 0.5).sum::<f64>() * 3f64.sqrt()
}

pub fn table(shape: Shape, rows: usize, cols: usize, single: bool, rng: &mut Rng) -> Owned {
    let means: Vec<f64> = (0..7 * cols).map(|_| 3.0 * bell(rng)).collect();
    let mut values = Vec::new();
    for _ in 0..rows {
        let blob = rng.below(7);
        for (j, mean) in means[blob * cols..][..cols].iter().enumerate() {
            let x = mean + bell(rng);
            values.push(match shape {
                Blobs | OneHugeValue => x,
                Grid => rng.below(3) as f64,
                NearTies => rng.below(3) as f64 + 1e-13 * x,
                FarFromOrigin => x + if single { 1e5 } else { 1e12 },
                MixedScales => x * [1e6, 1.0, 1e-6][j % 3],
                Tiny => x * 1e-30,
                Underflowing => x * 1e-162,
                Specks => mean * 1e5 + x,
            });
        }
    }
    if shape == OneHugeValue {
        values[rng.below(rows * cols)] = 1e36;
    }
    let values = if single { Storage::F32(values.iter().map(|&x| x as f32).collect()) } else { Storage::F64(values) };
    Owned { values, pattern: None, weights: None, cols }
}

/// No weights, whole ones, or fractions; the last two with zeros among them.
pub fn weights(kind: usize, rows: usize, rng: &mut Rng) -> Option<Vec<f64>> {
    let mut weight =
        |row| if row == 0 { 1.0 } else { rng.below(4) as f64 * if kind % 3 == 2 { rng.unit() } else { 1.0 } };
    (!kind.is_multiple_of(3)).then(|| (0..rows).map(&mut weight).collect())
}
