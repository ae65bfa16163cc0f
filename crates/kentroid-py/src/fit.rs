//! Fitting and seeding.

use numpy::PyArray1;
use pyo3::prelude::*;

use crate::arrays::{self, Rows, Weights};
use crate::call::{OrRaise, Reporter, detached};
use crate::model::Model;
use crate::settings::{Shared, configured};

/// What a fit found.
#[pyclass(frozen, get_all, module = "kentroid._native")]
pub struct Fit {
    pub model: Py<Model>,
    pub labels: Option<Py<PyArray1<i32>>>,
    pub inertia: f64,
    pub iterations: usize,
    pub converged: bool,
    pub empty_clusters: usize,
}

impl Fit {
    /// Takes over the library's result.
    pub fn new(py: Python<'_>, fit: kentroid::Fit) -> PyResult<Self> {
        Ok(Self {
            converged: fit.converged(),
            empty_clusters: fit.empty_clusters(),
            model: Py::new(py, Model(fit.model))?,
            labels: Some(arrays::labels(py, fit.labels).unbind()),
            inertia: fit.inertia,
            iterations: fit.iterations,
        })
    }
}

/// The settings of a fit.
#[pyclass(frozen, module = "kentroid._native")]
pub struct KMeans(pub kentroid::KMeans);

#[pymethods]
impl KMeans {
    #[new]
    fn new(
        shared: Shared<'_>,
        effort: &str,
        size_min: Option<usize>,
        size_max: Option<usize>,
        fixed_centers: Option<Rows<'_>>,
    ) -> PyResult<Self> {
        let mut kmeans = configured!(kentroid::KMeans, shared).effort(effort.parse().or_raise()?);
        if let Some(size) = size_min {
            kmeans = kmeans.size_min(size);
        }
        if let Some(size) = size_max {
            kmeans = kmeans.size_max(size);
        }
        if let Some(fixed) = fixed_centers {
            kmeans = kmeans.fixed_centers(fixed.centers()?);
        }
        Ok(Self(kmeans))
    }

    fn fit(
        &self,
        py: Python<'_>,
        rows: Rows<'_>,
        weights: Weights<'_>,
        threads: Option<usize>,
        reporter: Reporter,
    ) -> PyResult<Fit> {
        let points = rows.weighted(&weights)?;
        let fit = detached(py, threads, reporter, |control| self.0.fit_with(points, control))?;
        Fit::new(py, fit)
    }

    fn fit_many(
        &self,
        py: Python<'_>,
        problems: Vec<(Rows<'_>, Weights<'_>)>,
        threads: Option<usize>,
        reporter: Reporter,
    ) -> PyResult<Vec<Fit>> {
        let points = problems.iter().map(|(rows, weights)| rows.weighted(weights)).collect::<PyResult<Vec<_>>>()?;
        let fits = detached(py, threads, reporter, |control| kentroid::fit_many(&self.0, &points, control))?;
        fits.into_iter().map(|fit| Fit::new(py, fit)).collect()
    }

    fn choose_k(
        &self,
        py: Python<'_>,
        rows: Rows<'_>,
        weights: Weights<'_>,
        ks: Option<Vec<usize>>,
        threads: Option<usize>,
        reporter: Reporter,
    ) -> PyResult<Choice> {
        let points = rows.weighted(&weights)?;
        let choice =
            detached(py, threads, reporter, |control| kentroid::choose_k(&self.0, points, ks.as_deref(), control))?;
        let scores = choice.scores.iter().map(|s| (s.k, s.inertia, s.calinski_harabasz, s.silhouette)).collect();
        Ok((choice.k, choice.clear_clusters, choice.alternatives, scores, Fit::new(py, choice.fit)?))
    }
}

/// The chosen k, whether its clusters are clear, the alternatives, each k's scores, and the fit.
type Choice = (usize, bool, Vec<usize>, Vec<(usize, f64, f64, f64)>, Fit);

/// The numbers of the rows that greedy k-means++ picks.
#[pyfunction]
pub fn kmeans_plusplus(
    py: Python<'_>,
    rows: Rows<'_>,
    weights: Weights<'_>,
    k: usize,
    trials: Option<usize>,
    seed: u64,
    threads: Option<usize>,
) -> PyResult<Vec<usize>> {
    let points = rows.weighted(&weights)?;
    detached(py, threads, None, |control| kentroid::kmeans_plusplus(points, k, trials, seed, control))
}
