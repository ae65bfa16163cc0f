//! Spherical k-means (Dhillon and Modha, 2001). Between vectors of unit length the squared distance
//! is `2 - 2 cos`, so the cosine metric is the Euclidean one on scaled rows and centers.
//!
//! A zero row has no direction. It stays at the origin, at distance 1 from every center, so it
//! takes label 0 and moves no center.
//!
//! Memory: a scaled copy of the values, unless all rows have unit length already.

use crate::buffer::Buffer;
use crate::control::Context;
use crate::error::require;
use crate::kernel::{dispatch, exact};
use crate::points::{Stored, Survey, Values, typed, wide};
use crate::{Centers, Error, Fit, Float, Metric, Points, Result};
use bytemuck::Pod;
use std::borrow::Cow;

/// A squared length this near to 1 is as near as float32, or float64, gets. Such a row is left as it is.
const SINGLE_SLACK: f64 = 1.0 / (1 << 20) as f64;
const DOUBLE_SLACK: f64 = 1.0 / (1_u64 << 44) as f64;
/// Squares of smaller values lose digits, and of larger ones overflow.
const SAFE_SQUARES: std::ops::Range<f64> = 1e-280..1e280;

enum Scaled {
    Single(Buffer<f32>),
    Double(Buffer<f64>),
}

/// The caller's rows as a metric sees them.
pub(crate) struct Measured<'a> {
    given: Points<'a>,
    scaled: Option<Scaled>,
    /// The rows without a direction, and if there are any, weights that leave them out.
    zeros: Vec<usize>,
    weights: Option<Vec<f64>>,
}

impl<'a> Measured<'a> {
    pub fn new(given: Points<'a>, metric: Metric, ctx: Context) -> Result<Self> {
        let mut rows = Self { given, scaled: None, zeros: Vec::new(), weights: None };
        if metric == Metric::Euclidean {
            return Ok(rows);
        }
        let (ctx, double) = (ctx.for_work(given.values.len()), matches!(given.values, Values::F64(_)));
        let lengths = lengths(given, if double { DOUBLE_SLACK } else { SINGLE_SLACK }, ctx)?;
        if lengths.iter().any(|&length| length != 1.0 && length != 0.0) {
            rows.scaled = Some(match double {
                true => Scaled::Double(divided(given, &lengths, ctx)?),
                false => Scaled::Single(divided(given, &lengths, ctx)?),
            });
        }
        rows.zeros = (0..given.rows()).filter(|&row| lengths[row] == 0.0).collect();
        let weight = |row: usize| if lengths[row] == 0.0 { 0.0 } else { given.weight(row) };
        rows.weights = (!rows.zeros.is_empty()).then(|| (0..given.rows()).map(weight).collect());
        Ok(rows)
    }

    /// As [`new`](Self::new), for rows that must give the centers a direction.
    pub fn for_fit(given: Points<'a>, metric: Metric, ctx: Context) -> Result<Self> {
        let rows = Self::new(given, metric, ctx)?;
        require!(
            rows.weights.iter().all(|weights| weights.iter().any(|&weight| weight > 0.0)),
            "every row of positive weight is zero, and the cosine metric needs rows with a direction"
        );
        Ok(rows)
    }

    pub fn points(&self) -> Points<'_> {
        let mut points = self.given;
        points.weights = self.weights.as_deref().or(points.weights);
        points.values = match &self.scaled {
            None => points.values,
            Some(Scaled::Single(values)) => Values::F32(values),
            Some(Scaled::Double(values)) => Values::F64(values),
        };
        points
    }

    /// The rows without a direction.
    pub fn zeros(&self) -> &[usize] {
        &self.zeros
    }

    /// What those rows add to inertia.
    pub fn zero_inertia(&self) -> f64 {
        self.zeros.iter().map(|&row| self.given.weight(row)).sum()
    }

    pub fn label_zeros(&self, labels: &mut [u32]) {
        self.zeros.iter().for_each(|&row| labels[row] = 0);
    }

    /// Counts the rows without a direction into a fit of the others.
    pub fn count_zeros(&self, fit: &mut Fit) {
        fit.inertia += self.zero_inertia();
        self.zeros.iter().for_each(|&row| fit.weights[fit.labels[row] as usize] += self.given.weight(row));
    }
}

/// The centers as a metric sees them.
pub(crate) fn measured_centers(centers: &Centers, metric: Metric) -> Result<Cow<'_, Centers>> {
    let mut measured = Cow::Borrowed(centers);
    for (index, center) in centers.iter().enumerate().filter(|_| metric == Metric::Cosine) {
        let length = careful_length(center);
        require!(length > 0.0, "center {index} is zero, and the cosine metric needs centers with a direction");
        // A center may be a row that was left as it is.
        if (length * length - 1.0).abs() > 2.0 * SINGLE_SLACK {
            measured.to_mut().row_mut(index).iter_mut().for_each(|x| *x /= length);
        }
    }
    Ok(measured)
}

/// The length of finite values of any size.
fn careful_length<T: Stored>(values: &[T]) -> f64 {
    let most = values.iter().fold(f64::MIN_POSITIVE, |most, &x| most.max(wide(x).abs()));
    values.iter().map(|&x| (wide(x) / most) * (wide(x) / most)).sum::<f64>().sqrt() * most
}

/// Each row's length: exactly 1 if its square is within `slack` of that.
fn lengths(points: Points, slack: f64, ctx: Context) -> Result<Vec<f64>> {
    let (size, mut lengths) = (points.task_rows(), vec![0.0; points.rows()]);
    let origin = vec![0.0; points.cols()];
    ctx.map(points.ranges(size).zip(lengths.chunks_mut(size)), |(rows, lengths)| {
        dispatch!(ctx.level, simd => for (row, length) in rows.zip(lengths) {
            *length = typed!(points.row(row).values, values => match exact::dense(simd, values, &origin[..values.len()]) {
                square if (square - 1.0).abs() <= slack => 1.0,
                square if SAFE_SQUARES.contains(&square) => square.sqrt(),
                _ => careful_length(values),
            });
        });
        Ok(())
    })?;
    match lengths.iter().all(|length| length.is_finite()) {
        true => Ok(lengths),
        false => Err(Survey::blame(Error::Overflow, points, ctx)),
    }
}

/// The values, each divided by its row's length.
fn divided<T: Float + Pod>(points: Points, lengths: &[f64], ctx: Context) -> Result<Buffer<T>> {
    let span = points.span(0..points.rows());
    let mut scaled = Buffer::zeroed(span.end);
    let mut rest = &mut scaled[span.start..];
    // A task takes a whole huge page or more, so that two threads do not wait for the same one.
    let tasks = points.ranges(16 * points.task_rows());
    let tasks = tasks.filter_map(|rows| Some((rest.split_off_mut(..points.span(rows.clone()).len())?, rows)));
    ctx.map(tasks, |(mut out, rows)| {
        dispatch!(ctx.level, _ => for row in rows {
            let (values, length) = (points.row(row).values, lengths[row].max(f64::from_bits(1)));
            let out = out.split_off_mut(..values.len()).unwrap_or_default();
            typed!(values, values => out.iter_mut().zip(values).for_each(|(out, &x)| *out = T::nearest(wide(x) / length)));
        });
        Ok(())
    })?;
    Ok(scaled)
}
