//! The one pass that checks every value, and learns the range that exact sums must cover.

use super::{Points, Values, typed, wide};
use crate::control::Context;
use crate::kernel::dispatch;
use crate::{Error, Result};
use std::ops::Range;

/// The largest and the least non-zero magnitude among some numbers.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Magnitudes {
    pub least: f64,
    pub most: f64,
}

impl Magnitudes {
    const NONE: Self = Self { least: f64::MAX, most: 0.0 };

    fn merge(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }
}

/// What one pass learns about the rows of positive weight. Surveys of parts merge in any order.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Survey {
    pub(crate) rows: u64,
    pub(crate) values: Magnitudes,
    /// Significant bits of the element type.
    pub(crate) digits: u32,
    pub(crate) weights: Magnitudes,
    /// The total weight, if every weight is a small whole number.
    pub(crate) copies: Option<u64>,
}

impl Survey {
    pub(crate) const EMPTY: Self =
        Self { rows: 0, values: Magnitudes::NONE, digits: 0, weights: Magnitudes::NONE, copies: Some(0) };

    /// Fails on the first value that is not finite, or so large that inertia could overflow.
    pub(crate) fn of(points: Points, ctx: Context) -> Result<Self> {
        let parts = ctx
            .for_work(points.values.len())
            .map(points.ranges(points.task_rows()), |rows| Ok((Self::of_rows(points, rows.clone(), ctx), rows)))?;
        let survey = parts.iter().fold(Self::EMPTY, |all, ((part, _), _)| all.merge(*part));
        let weight = (survey.weights.most * survey.rows as f64).max(1.0);
        let limit = (f64::MAX / 16.0 / weight / points.cols() as f64).sqrt();
        match parts.into_iter().find(|((_, most), _)| most.is_nan() || *most > limit) {
            Some((_, rows)) => Err(first_fault(points, rows, limit)),
            None => Ok(survey),
        }
    }

    /// Why a job on unchecked rows failed. An overflow is put down to a value, if one is to blame.
    pub(crate) fn blame(error: Error, points: Points, ctx: Context) -> Error {
        match error {
            Error::Overflow => Self::of(points, ctx).err().unwrap_or(error),
            _ => error,
        }
    }

    /// The survey of some rows, and the largest magnitude among them whatever its weight.
    fn of_rows(points: Points, rows: Range<usize>, ctx: Context) -> (Self, f64) {
        let range_of = |rows| magnitudes(points.values.slice(points.span(rows)), ctx);
        let all = range_of(rows.clone());
        let mut survey = Self {
            rows: rows.len() as u64,
            values: all,
            digits: match points.values {
                Values::F64(_) => 53,
                Values::F32(_) => 24,
                Values::F16(_) => 11,
                Values::U8(_) => 8,
            },
            weights: Magnitudes { least: 1.0, most: 1.0 },
            copies: Some(rows.len() as u64),
        };
        if let Some(weights) = points.weights {
            let own = &weights[rows.clone()];
            let whole = own.iter().all(|&w| w == f64::from(w as u32));
            survey.copies = whole.then(|| own.iter().map(|&w| w as u64).sum());
            survey.weights = magnitudes(Values::F64(own), ctx);
            survey.rows = own.iter().filter(|&&w| w > 0.0).count() as u64;
            if survey.rows < own.len() as u64 {
                let counted = rows.filter(|&row| weights[row] > 0.0);
                survey.values = counted.fold(Magnitudes::NONE, |range, row| range.merge(range_of(row..row + 1)));
            }
        }
        (survey, all.most)
    }

    /// The survey of both sets of rows.
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            values: self.values.merge(other.values),
            digits: self.digits.max(other.digits),
            weights: self.weights.merge(other.weights),
            copies: self.copies.zip(other.copies).map(|(a, b)| a.saturating_add(b)),
        }
    }
}

/// Compares bit patterns: they order like magnitudes, with NaN on top, and subtracting 1 sends
/// zero to the top too, out of the minimum's way.
fn magnitudes(values: Values, ctx: Context) -> Magnitudes {
    macro_rules! scan {
        ($floats:expr, $float:ty, $bits:ty) => {{
            let (mut least, mut most) = (<$bits>::MAX, 0);
            for x in $floats {
                let bits = x.to_bits() as $bits & <$bits>::MAX;
                most = most.max(bits);
                least = least.min(bits.wrapping_sub(1) & <$bits>::MAX);
            }
            let least = least.checked_add(1).map_or(f64::MAX, |bits| <$float>::from_bits(bits as _).into());
            Magnitudes { least, most: <$float>::from_bits(most as _).into() }
        }};
    }
    dispatch!(ctx.level, _ => match values {
        Values::F64(values) => scan!(values, f64, i64),
        Values::F32(values) => scan!(values, f32, i32),
        Values::F16(values) => scan!(values, half::f16, i16),
        Values::U8(_) => Magnitudes { least: 1.0, most: 255.0 },
    })
}

/// The error for the first value in `rows` that is NaN or beyond `limit`.
fn first_fault(points: Points, rows: Range<usize>, limit: f64) -> Error {
    for row in rows {
        let stored = points.row(row);
        let bad = |x: f64| x.is_nan() || x.abs() > limit;
        if let Some(at) = typed!(stored.values, values => values.iter().position(|&x| bad(wide(x)))) {
            let (column, value) = (stored.columns.map_or(at, |columns| columns[at] as usize), stored.values.get(at));
            return match value.is_finite() {
                true => Error::TooLarge { row, column, value },
                false => Error::NotFinite { row, column, value },
            };
        }
    }
    Error::Overflow
}
