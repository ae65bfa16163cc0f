//! The model file, and the preparation of a table's columns that it may hold.
//!
//! Preparations and parameters cross as JSON, in which form an estimator can be pickled.

use std::path::PathBuf;

use kentroid::ModelFile;
use kentroid::prepare::{self, Coding, Values};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays;
use crate::call::OrRaise;
use crate::model::Model;

fn json<T>(result: serde_json::Result<T>) -> PyResult<T> {
    result.map_err(|error| PyValueError::new_err(error.to_string()))
}

/// Writes a model file, whole or not at all.
#[pyfunction]
pub fn save(
    py: Python<'_>,
    path: PathBuf,
    model: &Model,
    parameters: &str,
    feature_names: Option<Vec<String>>,
    preparation: Option<&str>,
) -> PyResult<()> {
    let mut file = ModelFile::new(model.0.clone());
    file.parameters = json(serde_json::from_str(parameters))?;
    file.feature_names = feature_names;
    file.preparation = json(preparation.map(serde_json::from_str).transpose())?;
    py.detach(|| file.save(path)).or_raise()
}

/// The arguments that `save` was given.
type Loaded = (Model, String, Option<Vec<String>>, Option<String>);

/// Reads a model file.
#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<Loaded> {
    let file = py.detach(|| ModelFile::load(path)).or_raise()?;
    let parameters = json(serde_json::to_string(&file.parameters))?;
    let preparation = json(file.preparation.as_ref().map(serde_json::to_string).transpose())?;
    Ok((Model(file.model), parameters, file.feature_names, preparation))
}

/// The cells of a column: numbers, a matrix with a vector in each row, or text.
#[derive(FromPyObject)]
enum Cells<'py> {
    Numbers(PyReadonlyArrayDyn<'py, f64>),
    Text(Vec<String>),
}

/// The features of the rows that are kept, which rows those are, and each column's count of unseen
/// categories.
type Prepared<'py> = (Bound<'py, PyAny>, Bound<'py, PyArray1<bool>>, Vec<usize>);

/// How the command turned the columns of a table into a model's features.
#[pyclass(frozen, module = "kentroid._native")]
pub struct Preparation(prepare::Preparation);

#[pymethods]
impl Preparation {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        json(serde_json::from_str(text)).map(Self)
    }

    /// The name of each column that is read, with its width if it holds vectors.
    #[getter]
    fn columns(&self) -> Vec<(&str, Option<usize>)> {
        let columns = self.0.columns.iter();
        columns
            .map(|column| {
                let is_vector = matches!(column.coding, Coding::Vector { .. });
                (column.name.as_str(), is_vector.then(|| column.width()))
            })
            .collect()
    }

    #[getter]
    fn feature_names(&self) -> Vec<String> {
        let features = self.0.features();
        features.map(|(column, i)| column.feature_name(i)).collect()
    }

    #[getter]
    fn unnamed_width(&self) -> Option<usize> {
        self.0.unnamed_width
    }

    #[getter]
    fn positions(&self) -> Option<Vec<usize>> {
        self.0.positions()
    }

    #[getter]
    fn missing_numbers(&self) -> Vec<f64> {
        self.0.missing_numbers()
    }

    fn find(&self, names: Vec<String>) -> PyResult<Vec<usize>> {
        self.0.find(&names).or_raise()
    }

    fn apply<'py>(&self, py: Python<'py>, mut columns: Vec<Cells<'py>>) -> PyResult<Prepared<'py>> {
        let values = columns.iter_mut().map(|cells| match cells {
            Cells::Text(text) => Ok(Values::Text(std::mem::take(text))),
            Cells::Numbers(numbers) => {
                let numbers = &*numbers;
                let values = numbers.as_slice()?.into();
                Ok(match *numbers.shape() {
                    [_, width] => Values::Vectors { values, width },
                    _ => Values::Numbers(values),
                })
            }
        });
        let values = values.collect::<PyResult<Vec<_>>>()?;
        let prepared = py.detach(|| self.0.apply(&values)).or_raise()?;
        let rows = arrays::matrix(py, prepared.values, self.0.width());
        Ok((rows, prepared.kept.into_pyarray(py), prepared.unseen))
    }
}
