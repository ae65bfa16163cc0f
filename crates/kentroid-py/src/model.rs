//! A fitted model: labeling, measuring and scoring new rows.

use kentroid::{Kind, Metric, Precision, Tree};
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyUntypedArray};
use pyo3::prelude::*;

use crate::arrays::{self, Rows, Weights};
use crate::call::{OrRaise, detached};

/// For each split of a bisecting tree, what lies on its two sides.
type Children = Vec<[u32; 2]>;

/// Built anew for each call, since `cluster_centers_` may have been changed since the last.
#[pyclass(frozen, module = "kentroid._native")]
pub struct Model(pub kentroid::Model);

#[pymethods]
impl Model {
    #[new]
    #[pyo3(signature = (centers, metric, counts=None, tree=None))]
    fn new(centers: Rows<'_>, metric: &str, counts: Weights<'_>, tree: Option<(Rows<'_>, Children)>) -> PyResult<Self> {
        let mut model = kentroid::Model::new(centers.centers()?, centers.precision());
        model.metric = metric.parse().or_raise()?;
        if let Some(counts) = counts {
            let counts = counts.to_vec()?;
            model.kind = Kind::MiniBatch { counts };
        }
        if let Some((nodes, children)) = tree {
            let nodes = nodes.centers()?;
            let tree = Tree { nodes, children };
            model.kind = Kind::Bisecting { tree };
        }
        Ok(Self(model))
    }

    #[getter]
    fn centers<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        arrays::centers(py, &self.0.centers, self.0.precision)
    }

    #[getter]
    fn counts<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        let Kind::MiniBatch { counts } = &self.0.kind else { return None };
        Some(counts.to_pyarray(py))
    }

    #[getter]
    fn tree<'py>(&self, py: Python<'py>) -> Option<(Bound<'py, PyAny>, Children)> {
        let Kind::Bisecting { tree } = &self.0.kind else { return None };
        Some((arrays::centers(py, &tree.nodes, Precision::Double), tree.children.clone()))
    }

    #[getter]
    fn metric(&self) -> &'static str {
        if self.0.metric == Metric::Cosine { "cosine" } else { "euclidean" }
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        rows: Rows<'py>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray1<i32>>> {
        let points = rows.points()?;
        let labels = detached(py, threads, None, |control| self.0.predict_with(points, control))?;
        Ok(arrays::labels(py, labels))
    }

    fn score(&self, py: Python<'_>, rows: Rows<'_>, weights: Weights<'_>, threads: Option<usize>) -> PyResult<f64> {
        let points = rows.weighted(&weights)?;
        detached(py, threads, None, |control| self.0.score_with(points, control))
    }

    /// Fills `out`, which NumPy allocates: it asks for huge pages, and raises `MemoryError`.
    fn transform(
        &self,
        py: Python<'_>,
        rows: Rows<'_>,
        out: &Bound<'_, PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let points = rows.points()?;
        macro_rules! fill {
            ($out:expr) => {{
                let mut out = $out.try_readwrite()?;
                let out = out.as_slice_mut()?;
                detached(py, threads, None, |control| self.0.transform_into(points, out, control))
            }};
        }
        match out.cast::<PyArray2<f32>>() {
            Ok(out) => fill!(out),
            Err(_) => fill!(out.cast::<PyArray2<f64>>()?),
        }
    }
}

/// The labels of a few rows that are ready as they are, without building a [`Model`]. Else `None`.
#[pyfunction]
pub fn predict_few<'py>(centers: &Bound<'py, PyAny>, rows: &Bound<'py, PyAny>) -> Option<Bound<'py, PyArray1<i32>>> {
    let py = rows.py();
    let borrow = |array: &Bound<'py, PyAny>| array.cast_exact::<PyUntypedArray>().ok()?.extract::<Rows>().ok();
    let (centers, rows) = (borrow(centers)?, borrow(rows)?);
    let (centers, points) = (centers.points().ok()?, rows.points().ok()?);
    Some(arrays::labels(py, py.detach(|| kentroid::predict_few(centers, points))?))
}
