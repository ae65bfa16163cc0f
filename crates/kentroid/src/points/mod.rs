//! Rows and their weights, dense or sparse, borrowed from the caller.

mod owned;
mod support;
mod survey;
mod values;

pub(crate) use owned::Owned;
pub(crate) use support::Support;
pub(crate) use survey::Magnitudes;
pub(crate) use survey::Survey;
pub use values::Element;
pub(crate) use values::{Storage, Stored, Values, typed, wide};

use crate::{Error, Result};
use std::ops::Range;

/// Row numbers and labels are 32 bits wide, and the last value marks "none".
const MAX_ROWS: usize = u32::MAX as usize - 1;
/// Keeps a weight times a sum of squares inside float64.
const MAX_WEIGHT: f64 = 1e100;

/// The float type that a model's centers are rounded to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Precision {
    /// float32, for float32 rows.
    Single,
    /// float64, for all others.
    Double,
}

/// A borrowed table of rows, with optional weights. It is never written to.
///
/// ```
/// let points = kentroid::Points::new(&[0.0_f32, 1.0, 10.0, 11.0, 4.0, 5.0], 2)?;
/// assert_eq!((points.rows(), points.cols()), (3, 2));
/// # Ok::<(), kentroid::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    pub(crate) values: Values<'a>,
    pub(crate) pattern: Option<Pattern<'a>>,
    pub(crate) weights: Option<&'a [f64]>,
    rows: usize,
    cols: usize,
}

/// Where the values of sparse rows stand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pattern<'a> {
    pub starts: &'a [usize],
    pub columns: &'a [u32],
}

/// One row: all its values, or if it is sparse, those at `columns`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row<'a> {
    pub values: Values<'a>,
    pub columns: Option<&'a [u32]>,
}

impl<'a> Points<'a> {
    /// Dense rows of `cols` values each, one after another.
    pub fn new<T: Element>(values: &'a [T], cols: usize) -> Result<Self> {
        if cols > 0 && !values.len().is_multiple_of(cols) {
            let count = values.len();
            return Err(Error::Shape(format!("{count} values do not fill rows of {cols} columns")));
        }
        Self::checked(T::borrowed(values), None, values.len() / cols.max(1), cols)
    }

    /// Compressed sparse rows: row `i` holds `values[starts[i]..starts[i + 1]]` at the same
    /// range of `columns`, which must rise strictly within a row.
    pub fn sparse<T: Element>(starts: &'a [usize], columns: &'a [u32], values: &'a [T], cols: usize) -> Result<Self> {
        if !starts.is_sorted() || starts.last().is_some_and(|&end| end > columns.len().min(values.len())) {
            return Err(Error::Shape("the starts of sparse rows must rise and stay within the values".into()));
        }
        for (row, ends) in starts.windows(2).enumerate() {
            let columns = &columns[ends[0]..ends[1]];
            if !columns.is_sorted_by(|a, b| a < b) || columns.last().is_some_and(|&c| c as usize >= cols) {
                return Err(Error::Shape(format!("the columns of sparse row {row} must rise and stay below {cols}")));
            }
        }
        let pattern = Some(Pattern { starts, columns });
        Self::checked(T::borrowed(values), pattern, starts.len().saturating_sub(1), cols)
    }

    fn checked(values: Values<'a>, pattern: Option<Pattern<'a>>, rows: usize, cols: usize) -> Result<Self> {
        match (rows, cols) {
            (_, 0) => Err(Error::NoColumns),
            (0, _) => Err(Error::NoRows),
            _ if rows > MAX_ROWS => Err(Error::Shape(format!("{rows} rows are over the limit of {MAX_ROWS}"))),
            _ => Ok(Self { values, pattern, weights: None, rows, cols }),
        }
    }

    /// The same rows with one weight each, from 0 to 1e100. A whole weight acts as that many copies.
    pub fn weighted(self, weights: &'a [f64]) -> Result<Self> {
        if weights.len() != self.rows {
            return Err(Error::Shape(format!("there are {} weights for {} rows", weights.len(), self.rows)));
        }
        match weights.iter().position(|w| !(0.0..=MAX_WEIGHT).contains(w)) {
            Some(row) => Err(Error::BadWeight { row, value: weights[row] }),
            None => Ok(Self { weights: Some(weights), ..self }),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The float type of centers fitted to these rows.
    pub fn precision(&self) -> Precision {
        match self.values {
            Values::F32(_) => Precision::Single,
            _ => Precision::Double,
        }
    }

    pub(crate) fn is_sparse(&self) -> bool {
        self.pattern.is_some()
    }

    /// The values that one distance reads, on average.
    pub(crate) fn row_cost(&self) -> usize {
        self.span(0..self.rows).len().div_ceil(self.rows).max(1)
    }

    /// The range of `values` that holds these rows.
    #[inline(always)]
    pub(crate) fn span(&self, rows: Range<usize>) -> Range<usize> {
        match self.pattern {
            None => rows.start * self.cols..rows.end * self.cols,
            Some(pattern) => pattern.starts[rows.start]..pattern.starts[rows.end],
        }
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> Row<'a> {
        let span = self.span(row..row + 1);
        Row { columns: self.pattern.map(|pattern| &pattern.columns[span.clone()]), values: self.values.slice(span) }
    }

    #[inline(always)]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Some consecutive rows of a dense table.
    pub(crate) fn dense_rows(&self, rows: Range<usize>) -> Self {
        let (values, weights) =
            (self.values.slice(self.span(rows.clone())), self.weights.map(|all| &all[rows.clone()]));
        Self { values, weights, rows: rows.len(), ..*self }
    }

    /// One row in full, as float64.
    pub(crate) fn dense_row(&self, row: usize) -> Vec<f64> {
        let mut dense = vec![0.0; self.cols];
        self.row(row).for_each(|column, value| dense[column] = value);
        dense
    }

    /// Consecutive ranges of at most `size` rows that cover the table.
    pub(crate) fn ranges(&self, size: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = self.rows;
        (0..rows).step_by(size).map(move |start| start..rows.min(start + size))
    }

    /// Rows in one task of a plain pass: about 64,000 values, so that tasks balance and cancel quickly.
    pub(crate) fn task_rows(&self) -> usize {
        ((1 << 16) / self.row_cost()).max(16)
    }
}

impl Row<'_> {
    /// Visits each stored value with its column.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        typed!(self.values, values => match self.columns {
            None => values.iter().enumerate().for_each(|(j, &x)| visit(j, wide(x))),
            Some(columns) => columns.iter().zip(values).for_each(|(&j, &x)| visit(j as usize, wide(x))),
        })
    }
}

#[cfg(feature = "ndarray")]
impl<'a, T: Element> TryFrom<ndarray::ArrayView2<'a, T>> for Points<'a> {
    type Error = Error;

    /// Borrows a row-major array.
    fn try_from(array: ndarray::ArrayView2<'a, T>) -> Result<Self> {
        let cols = array.ncols();
        let values = array.to_slice();
        let remedy = || Error::Shape("the array is not row-major; call as_standard_layout() first".into());
        Self::new(values.ok_or_else(remedy)?, cols)
    }
}
