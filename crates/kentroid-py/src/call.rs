//! Calling the library from Python: the GIL, Ctrl-C, progress reports and errors.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use kentroid::{Control, Error, Progress, Stop};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Taking the GIL from a busy Python thread costs up to 5 ms, so signals are checked this seldom.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

/// Turns the library's errors into Python's.
pub trait OrRaise<T> {
    /// The value, or the exception to raise.
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Error> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match &error {
            Error::Io { source, .. } => std::io::Error::new(source.kind(), error.to_string()).into(),
            _ => PyValueError::new_err(error.to_string()),
        })
    }
}

/// An object with the methods of `kentroid._progress.Reporter`, under `verbose`.
pub type Reporter = Option<Py<PyAny>>;

/// Runs `work` without the GIL. An exception from a signal handler or the reporter cancels it.
pub fn detached<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    reporter: Reporter,
    work: impl FnOnce(Control) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let mut raised = None;
    let result = py.detach(|| {
        let mut checked = Instant::now();
        let mut control = Control::new().inertia_reports(reporter.is_some());
        if let Some(threads) = threads {
            control = control.threads(threads);
        }
        work(control.on_progress(|progress| {
            if raised.is_none() && (reporter.is_some() || checked.elapsed() > SIGNAL_INTERVAL) {
                raised = Python::attach(|py| {
                    py.check_signals()?;
                    reporter.as_ref().map_or(Ok(()), |to| report(to.bind(py), progress))
                })
                .err();
                checked = Instant::now();
            }
            match raised {
                Some(_) => ControlFlow::Break(()),
                None => ControlFlow::Continue(()),
            }
        }))
    });
    raised.map_or_else(|| result.or_raise(), Err)
}

fn report(to: &Bound<'_, PyAny>, progress: &Progress) -> PyResult<()> {
    match *progress {
        Progress::Seeding { done, total } => to.call_method1("bar", ("Seeding", done, total)),
        Progress::Search { done, total } => to.call_method1("bar", ("Searching", done, total)),
        Progress::Iteration { iteration, max_iter, inertia, .. } => {
            to.call_method1("iteration", (iteration, max_iter, inertia))
        }
        Progress::Stopped { iteration, stop, shift, tolerance } => match stop {
            Stop::Converged => to.call_method1("converged", (iteration,)),
            Stop::Tolerance => to.call_method1("within_tolerance", (iteration, shift, tolerance)),
            _ => return Ok(()),
        },
        _ => return Ok(()),
    }
    .map(drop)
}
