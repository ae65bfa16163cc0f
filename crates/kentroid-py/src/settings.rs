//! The parameters that every estimator has.

use kentroid::Init;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::arrays::Rows;
use crate::call::OrRaise;

/// `(k, init, n_init, seed, max_iter, tol, metric)`.
pub type Shared<'py> = (usize, Bound<'py, PyAny>, Option<usize>, u64, usize, f64, String);

/// One of the library's builders with the [`Shared`] parameters set. They share no trait.
macro_rules! configured {
    ($builder:ty, $shared:expr) => {{
        let (k, init, n_init, seed, max_iter, tol, metric) = $shared;
        let builder = <$builder>::new(k).init($crate::settings::parse_init(&init)?).metric(metric.parse().or_raise()?);
        let builder = builder.seed(seed).max_iter(max_iter).tol(tol);
        match n_init {
            Some(n_init) => builder.n_init(n_init),
            None => builder,
        }
    }};
}
pub(crate) use configured;

/// A method's name, a matrix of start centers, or a list with one such matrix for each start.
pub fn parse_init(init: &Bound<'_, PyAny>) -> PyResult<Init> {
    let centers = |matrix: &Bound<'_, PyAny>| matrix.extract::<Rows>()?.centers();
    if let Ok(name) = init.cast::<PyString>() {
        name.to_str()?.parse().or_raise()
    } else if let Ok(starts) = init.cast::<PyList>() {
        let starts = starts.iter().map(|start| centers(&start));
        Ok(Init::Starts(starts.collect::<PyResult<_>>()?))
    } else {
        centers(init).map(Init::Centers)
    }
}
