//! Mini-batch and bisecting k-means.

use std::sync::OnceLock;

use kentroid::{Error, MiniBatchFit, Stop};
use numpy::ToPyArray;
use pyo3::prelude::*;

use crate::arrays::{self, Rows, Weights};
use crate::call::{OrRaise, Reporter, detached};
use crate::fit::Fit;
use crate::model::Model;
use crate::settings::{Shared, configured};

/// The settings of a mini-batch fit.
#[pyclass(frozen, module = "kentroid._native")]
pub struct MiniBatchKMeans(kentroid::MiniBatchKMeans);

#[pymethods]
impl MiniBatchKMeans {
    #[new]
    fn new(
        shared: Shared<'_>,
        batch_size: usize,
        max_no_improvement: Option<usize>,
        init_size: Option<usize>,
        reassignment_ratio: f64,
        compute_labels: bool,
    ) -> PyResult<Self> {
        let settings = configured!(kentroid::MiniBatchKMeans, shared)
            .batch_size(batch_size)
            .max_no_improvement(max_no_improvement)
            .reassignment_ratio(reassignment_ratio)
            .compute_labels(compute_labels);
        Ok(Self(match init_size {
            Some(size) => settings.init_size(size),
            None => settings,
        }))
    }

    fn fit(
        &self,
        py: Python<'_>,
        rows: Rows<'_>,
        weights: Weights<'_>,
        threads: Option<usize>,
        reporter: Reporter,
    ) -> PyResult<(Fit, usize)> {
        let points = rows.weighted(&weights)?;
        with_steps(py, detached(py, threads, reporter, |control| self.0.fit_with(points, control))?)
    }

    fn partial_fit(
        &self,
        py: Python<'_>,
        model: Option<&Model>,
        steps: usize,
        rows: Rows<'_>,
        weights: Weights<'_>,
        threads: Option<usize>,
    ) -> PyResult<(Fit, usize)> {
        let (points, model) = (rows.weighted(&weights)?, model.map(|model| model.0.clone()));
        with_steps(py, detached(py, threads, None, |control| self.0.partial_fit_with(model, steps, points, control))?)
    }
}

/// The fit, and how many batches it has seen.
fn with_steps(py: Python<'_>, fit: MiniBatchFit) -> PyResult<(Fit, usize)> {
    let converted = Fit {
        model: Py::new(py, Model(fit.model))?,
        labels: fit.labels.map(|labels| arrays::labels(py, labels).unbind()),
        inertia: fit.inertia,
        iterations: fit.iterations,
        converged: fit.stop != Stop::MaxIter,
        empty_clusters: fit.empty_clusters,
    };
    Ok((converted, fit.steps))
}

/// The settings of a bisecting fit.
#[pyclass(frozen, module = "kentroid._native")]
pub struct BisectingKMeans(kentroid::BisectingKMeans);

#[pymethods]
impl BisectingKMeans {
    #[new]
    fn new(shared: Shared<'_>, strategy: &str) -> PyResult<Self> {
        Ok(Self(configured!(kentroid::BisectingKMeans, shared).bisecting_strategy(strategy.parse().or_raise()?)))
    }

    /// `start`, if given, turns the row numbers of a cluster into two start centers.
    fn fit(
        &self,
        py: Python<'_>,
        rows: Rows<'_>,
        weights: Weights<'_>,
        start: Option<Py<PyAny>>,
        threads: Option<usize>,
        reporter: Reporter,
    ) -> PyResult<Fit> {
        let points = rows.weighted(&weights)?;
        let raised = OnceLock::new();
        let fit = detached(py, threads, reporter, |control| match &start {
            None => self.0.fit_with(points, control),
            Some(start) => self.0.fit_from(points, control, &|rows| {
                let centers =
                    Python::attach(|py| start.bind(py).call1((rows.to_pyarray(py),))?.extract::<Rows>()?.centers());
                centers.map_err(|error| {
                    raised.get_or_init(|| error);
                    Error::Cancelled
                })
            }),
        });
        Fit::new(py, raised.into_inner().map_or(fit, Err)?)
    }
}
