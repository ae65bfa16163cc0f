//! Rows that come in parts: a large memory map, or Dask's blocks. Requests and replies travel as bytes.

use kentroid::Error;
use kentroid::parts::{self, Parts, Pass, Reply, Request};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::arrays::{Rows, Weights};
use crate::call::{OrRaise, Reporter, detached};
use crate::fit::{Fit, KMeans};

fn damaged(error: postcard::Error) -> PyErr {
    PyValueError::new_err(format!("a message between Kentroid's workers is unreadable: {error}"))
}

/// Fits the parts that `read` yields for each request: `(rows, weights)` to work through here, or
/// the reply of rows elsewhere. Also says whether the sample was cut to fit in memory.
#[pyfunction]
pub fn fit_parts(
    py: Python<'_>,
    settings: &KMeans,
    shape: (u64, usize),
    read: Py<PyAny>,
    threads: Option<usize>,
    reporter: Reporter,
) -> PyResult<(Fit, bool)> {
    let mut raised = None;
    let result = detached(py, threads, reporter, |control| {
        let read = |pass: &mut Pass| {
            raised = Python::attach(|py| make_pass(read.bind(py), pass)).err();
            if raised.is_some() { Err(Error::Cancelled) } else { Ok(()) }
        };
        let mut parts = Parts::new(shape.0, shape.1, read).memory(parts::memory_limit());
        Ok((parts.fit(&settings.0, control)?, parts.sample_was_cut()))
    });
    match (result, raised) {
        (Ok((fit, cut)), _) => Ok((Fit { labels: None, ..Fit::new(py, fit)? }, cut)),
        (Err(error), raised) => Err(raised.flatten().unwrap_or(error)),
    }
}

/// Fails with `None` if the pass was cancelled, since the cause is then the control's to raise.
fn make_pass(read: &Bound<'_, PyAny>, pass: &mut Pass) -> Result<(), Option<PyErr>> {
    let (py, mut first_row) = (read.py(), 0);
    let request = postcard::to_stdvec(pass.request()).map_err(damaged)?;
    for item in read.call1((PyBytes::new(py, &request),))?.try_iter()? {
        let item = item?;
        if let Ok(reply) = item.cast::<PyBytes>() {
            pass.merge(postcard::from_bytes(reply.as_bytes()).map_err(damaged)?);
            continue;
        }
        let (rows, weights): (Rows, Weights) = item.extract()?;
        let part = weighted(&rows, &weights, first_row)?;
        first_row += part.rows() as u64;
        match py.detach(|| pass.add(part)) {
            Err(Error::Cancelled) => return Err(None),
            result => result.or_raise()?,
        }
    }
    Ok(())
}

fn weighted<'a>(rows: &'a Rows<'_>, weights: &'a Weights<'_>, first_row: u64) -> PyResult<kentroid::Points<'a>> {
    let Some(weights) = weights else { return rows.points() };
    rows.points()?.weighted(weights.as_slice()?).map_err(|error| error.after_rows(first_row)).or_raise()
}

/// The reply of one part.
#[pyfunction]
pub fn answer(
    py: Python<'_>,
    request: &[u8],
    rows: Rows<'_>,
    weights: Weights<'_>,
    first_row: u64,
    threads: Option<usize>,
) -> PyResult<Vec<u8>> {
    let request: Request = postcard::from_bytes(request).map_err(damaged)?;
    let part = weighted(&rows, &weights, first_row)?;
    let reply = detached(py, threads, None, |control| request.answer(part, first_row, control))?;
    py.detach(|| postcard::to_stdvec(&reply)).map_err(damaged)
}

/// Replies to one request, as one.
#[pyfunction]
pub fn merge_replies(py: Python<'_>, first: &[u8], others: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    py.detach(|| {
        let mut all: Reply = postcard::from_bytes(first)?;
        for other in &others {
            all.merge(postcard::from_bytes(other)?);
        }
        postcard::to_stdvec(&all)
    })
    .map_err(damaged)
}

/// Whether this many bytes of rows can be fitted in this process's memory.
#[pyfunction]
pub fn fits_in_memory(bytes: u64) -> bool {
    parts::fits(bytes, parts::memory_limit())
}
