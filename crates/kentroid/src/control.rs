//! Threads, progress and cancellation.
//!
//! A large job runs on a private pool while the calling thread relays its progress, because
//! Python lets only that thread see Ctrl-C. A small job never leaves the calling thread.

use crate::error::require;
use crate::kernel::{self, Level};
use crate::{Error, Result, Stop};
use rayon::prelude::*;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// The longest that the callback goes uncalled.
const HEARTBEAT: Duration = Duration::from_millis(50);
/// A job of fewer multiply-adds ends about as soon as a pool could wake and answer.
const POOL_WORK: usize = 1 << 21;
/// A pass over fewer values than this takes no longer than waking a second thread.
const SPLIT_WORK: usize = 1 << 17;
/// More threads than any machine has cores: surely a mistake.
const MAX_THREADS: usize = 4096;

/// What a running job reports.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// Nothing new, but a chance to cancel.
    Working,
    /// Start centers are being chosen.
    Seeding {
        /// Centers chosen.
        done: usize,
        /// Centers needed.
        total: usize,
    },
    /// One of Lloyd's iterations ended.
    Iteration {
        /// Its number, from 1.
        iteration: usize,
        /// The most that this run may take.
        max_iter: usize,
        /// The sum of the centers' squared moves.
        shift: f64,
        /// The inertia before the move, if [`Control::inertia_reports`] asked for it.
        inertia: Option<f64>,
    },
    /// A run of Lloyd's iterations ended.
    Stopped {
        /// Its last iteration.
        iteration: usize,
        /// Why it ended.
        stop: Stop,
        /// The sum of the centers' last squared moves.
        shift: f64,
        /// The shift at which a run may end.
        tolerance: f64,
    },
    /// The search for better centers has spent part of its budget.
    Search {
        /// Work spent.
        done: usize,
        /// Work allowed.
        total: usize,
    },
}

type Callback<'a> = Box<dyn FnMut(&Progress) -> ControlFlow<()> + Send + 'a>;

/// How a job runs. None of it changes the result.
///
/// ```
/// use kentroid::{Control, Error, KMeans, Points};
/// use std::ops::ControlFlow;
///
/// let points = Points::new(&[0.0, 1.0, 10.0, 11.0], 2)?;
/// let impatient = Control::new().threads(1).on_progress(|_| ControlFlow::Break(()));
/// assert!(matches!(KMeans::new(2).fit_with(points, impatient), Err(Error::Cancelled)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Default)]
pub struct Control<'a> {
    pub(crate) threads: Option<usize>,
    callback: Option<Callback<'a>>,
    inertia_reports: bool,
    /// Lets tests run every instruction set in one process.
    pub(crate) level: Option<Level>,
}

impl<'a> Control<'a> {
    /// As many threads as `OMP_NUM_THREADS` says, or else as there are cores, and no callback.
    pub fn new() -> Self {
        Self::default()
    }

    /// Works on this many threads.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Calls back on the calling thread, at least every 50 ms. On `Break`, the job ends with
    /// [`Error::Cancelled`].
    #[must_use]
    pub fn on_progress(self, callback: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'a) -> Self {
        Self { callback: Some(Box::new(callback)), ..self }
    }

    /// Measures the inertia for each [`Progress::Iteration`], at the cost of one more pass.
    #[must_use]
    pub fn inertia_reports(self, inertia_reports: bool) -> Self {
        Self { inertia_reports, ..self }
    }

    /// Runs a job of about `work` multiply-adds.
    pub(crate) fn run<R: Send>(self, work: usize, job: impl FnOnce(Context) -> Result<R> + Send) -> Result<R> {
        let asked = self.threads.unwrap_or(1);
        require!(
            (1..=MAX_THREADS).contains(&asked),
            "the number of threads must be from 1 to {MAX_THREADS}, not {asked}"
        );
        let stop = AtomicBool::new(false);
        let callback = self.callback.map(Mutex::new);
        let deliver = |progress: Progress| {
            if let Some(Ok(mut callback)) = callback.as_ref().map(Mutex::lock)
                && !stop.load(Relaxed)
                && callback(&progress).is_break()
            {
                stop.store(true, Relaxed);
            }
        };
        let ctx = Context {
            level: self.level.map_or_else(kernel::level, Ok)?,
            threads: 1,
            inertia_reports: self.inertia_reports,
            stop: &stop,
            report: callback.is_some().then_some(&deliver),
        };
        let result = match work < POOL_WORK {
            true => job(ctx),
            false => relay(&*pool(self.threads.unwrap_or_else(default_threads))?, ctx, job),
        };
        ctx.check().and(result)
    }
}

/// Runs the job on the pool, and hands its reports to `ctx` on this thread.
fn relay<R: Send>(pool: &rayon::ThreadPool, ctx: Context, job: impl FnOnce(Context) -> Result<R> + Send) -> Result<R> {
    let threads = pool.current_num_threads();
    let Some(deliver) = ctx.report else {
        return pool.install(|| job(Context { threads, ..ctx }));
    };
    // Reports wait for the next heartbeat, so that they never wake this thread onto a busy core.
    let reports = Mutex::new(Vec::new());
    let queue = |progress| reports.lock().into_iter().for_each(|mut reports| reports.push(progress));
    let (sender, receiver) = mpsc::channel();
    pool.in_place_scope(|scope| {
        let ctx = Context { threads, report: Some(&queue), ..ctx };
        scope.spawn(move |_| drop(sender.send(job(ctx))));
        loop {
            let result = receiver.recv_timeout(HEARTBEAT);
            let waiting = reports.lock().map(|mut reports| std::mem::take(&mut *reports));
            waiting.into_iter().flatten().for_each(deliver);
            match result {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => deliver(Progress::Working),
                // The job panicked, which the scope passes on.
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Cancelled),
            }
        }
    })
}

/// How many threads a job takes unless told: `OMP_NUM_THREADS`, or else the number of cores.
pub fn default_threads() -> usize {
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    let cores = *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from));
    let limit = std::env::var("OMP_NUM_THREADS").ok();
    let limit = limit.and_then(|list| list.split(',').next()?.trim().parse().ok());
    limit.filter(|&limit| limit > 0).map_or(cores, |limit: usize| limit.min(MAX_THREADS))
}

/// A pool of this size. The last one is kept for the next call.
fn pool(threads: usize) -> Result<Arc<rayon::ThreadPool>> {
    static LAST: Mutex<Option<(u32, Arc<rayon::ThreadPool>)>> = Mutex::new(None);
    let process = std::process::id();
    // A fork can copy the lock while it is held, so never wait for it.
    let mut last = LAST.try_lock().ok();
    if let Some(last) = &mut last {
        // After a fork the pool's threads are gone, and dropping it would signal them.
        std::mem::forget(last.take_if(|(owner, _)| *owner != process));
        // Callers that each ask for one thread mean to run side by side.
        if let Some((_, pool)) = last.as_ref().filter(|(_, pool)| pool.current_num_threads() == threads)
            && (threads > 1 || Arc::strong_count(pool) == 1)
        {
            return Ok(pool.clone());
        }
    }
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let pool = builder.thread_name(|index| format!("kentroid-{index}")).build();
    let pool = Arc::new(pool.map_err(|error| Error::Io {
        action: format!("starting {threads} threads"),
        source: std::io::Error::other(error),
    })?);
    if let Some(last) = &mut last {
        **last = Some((process, pool.clone()));
    }
    Ok(pool)
}

/// What every step of a running job carries.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub level: Level,
    pub threads: usize,
    pub inertia_reports: bool,
    stop: &'a AtomicBool,
    report: Option<&'a (dyn Fn(Progress) + Sync)>,
}

impl Context<'_> {
    pub fn check(self) -> Result<()> {
        match self.stop.load(Relaxed) {
            true => Err(Error::Cancelled),
            false => Ok(()),
        }
    }

    pub fn report(self, progress: Progress) {
        if let Some(report) = self.report {
            report(progress);
        }
    }

    /// For inner work, whose progress would only confuse.
    pub fn silent(self) -> Self {
        Self { report: None, inertia_reports: false, ..self }
    }

    pub fn serial(self) -> Self {
        Self { threads: 1, ..self }
    }

    /// Stays on one thread if a pass reads only a few values.
    pub fn for_work(self, work: usize) -> Self {
        if work < SPLIT_WORK { self.serial() } else { self }
    }

    /// Does a task for each item, on any thread, and returns the results in order.
    pub fn map<T: Send, R: Send>(
        self,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map_with(items, || (), |(), item| task(item))
    }

    /// As [`map`](Self::map), with scratch space that tasks on one thread share.
    pub fn map_with<T: Send, R: Send, S>(
        self,
        items: impl IntoIterator<Item = T>,
        scratch: impl Fn() -> S + Sync,
        task: impl Fn(&mut S, T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let checked = |scratch: &mut S, item| self.check().and_then(|()| task(scratch, item));
        if self.threads == 1 {
            let mut scratch = scratch();
            return items.into_iter().map(|item| checked(&mut scratch, item)).collect();
        }
        // Each thread takes the next item when it is free, which balances uneven tasks and needs
        // one scratch space a thread.
        let items: Vec<T> = items.into_iter().collect();
        let workers = self.threads.min(items.len());
        let queue = Mutex::new(items.into_iter().enumerate());
        let done = Mutex::new(Vec::new());
        on_threads(workers, &|| {
            let (mut space, mut results) = (None, Vec::new());
            while let Some((index, item)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                results.push((index, checked(space.get_or_insert_with(&scratch), item)));
            }
            done.lock().into_iter().for_each(|mut done| done.append(&mut results));
        });
        let mut done = done.into_inner().unwrap_or_default();
        let mut ordered: Vec<_> = done.iter().map(|_| None).collect();
        done.drain(..).for_each(|(index, result)| ordered[index] = Some(result));
        ordered.into_iter().flatten().collect()
    }
}

/// Not generic, so that rayon's machinery is compiled once.
fn on_threads(count: usize, work: &(dyn Fn() + Sync)) {
    (0..count).into_par_iter().with_max_len(1).for_each(|_| work());
}
