//! NumPy arrays as the library's points and centers, and back.

use half::f16;
use kentroid::{Centers, Points, Precision};
use numpy::ndarray::Array2;
use numpy::prelude::*;
use numpy::{PyArray1, PyArrayDyn, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::call::OrRaise;

/// The numbers of an array, borrowed in their own type.
enum Values<'py> {
    F64(PyReadonlyArrayDyn<'py, f64>),
    F32(PyReadonlyArrayDyn<'py, f32>),
    F16(PyReadonlyArrayDyn<'py, f16>),
    U8(PyReadonlyArrayDyn<'py, u8>),
}

/// Evaluates `$body` with `$slice` bound to the values, whatever their type.
macro_rules! with_slice {
    ($values:expr, |$slice:ident| $body:expr) => {
        with_slice!($values, $slice, $body, F64 F32 F16 U8)
    };
    ($values:expr, $slice:ident, $body:expr, $($variant:ident)*) => {
        match $values {
            $(Values::$variant(array) => {
                let $slice = array.as_slice()?;
                $body
            })*
        }
    };
}

impl<'py> Values<'py> {
    fn borrow(array: &Bound<'py, PyUntypedArray>) -> PyResult<Self> {
        if !array.is_c_contiguous() {
            return Err(PyTypeError::new_err("expected an array in C order"));
        }
        Ok(match array.dtype().itemsize() {
            8 => Self::F64(array.cast::<PyArrayDyn<_>>()?.try_readonly()?),
            4 => Self::F32(array.cast::<PyArrayDyn<_>>()?.try_readonly()?),
            2 => Self::F16(array.cast::<PyArrayDyn<_>>()?.try_readonly()?),
            _ => Self::U8(array.cast::<PyArrayDyn<_>>()?.try_readonly()?),
        })
    }
}

/// Borrowed rows: a matrix, or compressed sparse rows as `(starts, columns, values, width)`.
pub struct Rows<'py> {
    values: Values<'py>,
    cols: usize,
    sparse: Option<(PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, u32>)>,
}

impl<'py> FromPyObject<'_, 'py> for Rows<'py> {
    type Error = PyErr;

    fn extract(rows: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (values, cols, sparse) = if let Ok(matrix) = rows.cast::<PyUntypedArray>() {
            let &[_, cols] = matrix.shape() else {
                return Err(PyTypeError::new_err("expected an array of two dimensions"));
            };
            (Values::borrow(&matrix)?, cols, None)
        } else {
            let (starts, columns, values, cols): (_, _, Bound<PyUntypedArray>, _) = rows.extract()?;
            (Values::borrow(&values)?, cols, Some((starts, columns)))
        };
        Ok(Self { values, cols, sparse })
    }
}

/// One weight per row, if any.
pub type Weights<'py> = Option<PyReadonlyArray1<'py, f64>>;

impl Rows<'_> {
    /// The library's view of these rows.
    pub fn points(&self) -> PyResult<Points<'_>> {
        with_slice!(&self.values, |values| match &self.sparse {
            None => Points::new(values, self.cols),
            Some((starts, columns)) => Points::sparse(starts.as_slice()?, columns.as_slice()?, values, self.cols),
        })
        .or_raise()
    }

    /// The library's view of these rows, with their weights.
    pub fn weighted<'a>(&'a self, weights: &'a Weights<'_>) -> PyResult<Points<'a>> {
        let points = self.points()?;
        match weights {
            Some(weights) => points.weighted(weights.as_slice()?).or_raise(),
            None => Ok(points),
        }
    }

    /// A copy of dense rows, as centers.
    pub fn centers(&self) -> PyResult<Centers> {
        #[allow(clippy::useless_conversion, reason = "one of the four types is f64")]
        let values = with_slice!(&self.values, |values| values.iter().map(|&value| f64::from(value)).collect());
        Centers::new(values, self.cols).or_raise()
    }

    /// The precision of centers that are given as, or fitted to, these rows.
    pub fn precision(&self) -> Precision {
        match self.values {
            Values::F32(_) => Precision::Single,
            _ => Precision::Double,
        }
    }
}

/// Hands row-major values over to NumPy without a copy.
pub fn matrix<T: numpy::Element>(py: Python<'_>, values: Vec<T>, cols: usize) -> Bound<'_, PyAny> {
    Array2::from_shape_vec((values.len() / cols, cols), values).expect("whole rows").into_pyarray(py).into_any()
}

/// Centers as a float32 or float64 matrix.
pub fn centers<'py>(py: Python<'py>, centers: &Centers, precision: Precision) -> Bound<'py, PyAny> {
    let values = centers.as_slice();
    match precision {
        Precision::Single => matrix(py, values.iter().map(|&v| v as f32).collect(), centers.cols()),
        Precision::Double => matrix(py, values.to_vec(), centers.cols()),
    }
}

/// Hands labels over without a copy, as scikit-learn's int32.
pub fn labels(py: Python<'_>, labels: Vec<u32>) -> Bound<'_, PyArray1<i32>> {
    bytemuck::cast_vec(labels).into_pyarray(py)
}
