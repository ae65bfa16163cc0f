//! The extension module `kentroid._native`: convert, release the GIL, call, convert.
//!
//! `python/kentroid/_native.pyi` lists what it exports. The package checks parameters and lays
//! arrays out before they come here.

mod arrays;
mod call;
mod family;
mod file;
mod fit;
mod model;
mod parts;
mod settings;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::family::{BisectingKMeans, MiniBatchKMeans};
    #[pymodule_export]
    use crate::file::{Preparation, load, save};
    #[pymodule_export]
    use crate::fit::{Fit, KMeans, kmeans_plusplus};
    #[pymodule_export]
    use crate::model::{Model, predict_few};
    #[pymodule_export]
    use crate::parts::{answer, fit_parts, fits_in_memory, merge_replies};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command, and returns its exit status.
    #[cfg(feature = "command")]
    #[pyo3::pyfunction]
    fn run_command(py: pyo3::Python<'_>, args: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| kentroid_cli::run(args))
    }
}
