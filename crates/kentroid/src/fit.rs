//! The settings of a fit, their checks, and its result.

use crate::control::Context;
use crate::dataset::Dataset;
use crate::effort::{Plan, Solution};
use crate::error::require;
use crate::lloyd::{Lloyd, Rules};
use crate::points::Survey;
use crate::rng::Rng;
use crate::variants::cosine::{Measured, measured_centers};
use crate::variants::sizes::Limits;
use crate::{Centers, Control, Effort, Error, Init, Metric, Model, Points, Precision, Result, Stop, assign, seed};
use std::borrow::Cow;

/// The settings of a k-means fit.
///
/// ```
/// use kentroid::{KMeans, Points};
///
/// let rows = [0.0, 0.0, 1.0, 0.0, 10.0, 0.0, 11.0, 0.0, 12.0, 0.0];
/// let fit = KMeans::new(2).seed(7).fit(Points::new(&rows, 2)?)?;
/// assert_eq!(fit.labels, [1, 1, 0, 0, 0]);
/// assert_eq!(fit.inertia, 2.5);
/// # Ok::<(), kentroid::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct KMeans {
    pub(crate) k: usize,
    pub(crate) init: Init,
    pub(crate) n_init: Option<usize>,
    pub(crate) effort: Effort,
    pub(crate) seed: u64,
    pub(crate) max_iter: usize,
    pub(crate) tol: f64,
    pub(crate) metric: Metric,
    pub(crate) size_min: Option<usize>,
    pub(crate) size_max: Option<usize>,
    pub(crate) fixed_centers: Option<Centers>,
}

/// What a fit found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// The centers, ready to label other rows.
    pub model: Model,
    /// Each row's cluster.
    pub labels: Vec<u32>,
    /// The weighted sum of squared distances from the rows to their centers.
    pub inertia: f64,
    /// The longest run of Lloyd's iterations on all rows that led to this result.
    pub iterations: usize,
    /// Why the last run ended.
    pub stop: Stop,
    /// Each cluster's weight: its number of rows, if they have no weights.
    pub weights: Vec<f64>,
    /// This many clusters, the first, have fixed centers.
    pub(crate) fixed: usize,
}

impl Fit {
    /// False if `max_iter` ended the fit.
    pub fn converged(&self) -> bool {
        self.stop != Stop::MaxIter
    }

    /// The number of clusters without weight, fixed ones aside. It is 0 unless there are fewer than `k` distinct rows.
    pub fn empty_clusters(&self) -> usize {
        self.weights.iter().skip(self.fixed).filter(|&&weight| weight == 0.0).count()
    }
}

impl KMeans {
    /// A fit of `k` clusters, with k-means++, [`Effort::Auto`] and seed 0.
    pub fn new(k: usize) -> Self {
        Self {
            k,
            init: Init::default(),
            n_init: None,
            effort: Effort::default(),
            seed: 0,
            max_iter: 300,
            tol: 1e-4,
            metric: Metric::default(),
            size_min: None,
            size_max: None,
            fixed_centers: None,
        }
    }

    /// Where to start.
    pub fn init(self, init: Init) -> Self {
        Self { init, ..self }
    }

    /// The number of starts, of which the one with the lowest inertia is kept. By default 10 for
    /// [`Init::Random`] and otherwise 1, to which a search may add.
    pub fn n_init(self, n_init: usize) -> Self {
        Self { n_init: Some(n_init), ..self }
    }

    /// How hard to look for low inertia.
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort, ..self }
    }

    /// The seed of all random draws.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most iterations in one run (300). It also scales the search: at 1 there is none.
    pub fn max_iter(self, max_iter: usize) -> Self {
        Self { max_iter, ..self }
    }

    /// A run may end when the centers' squared moves add up to this share of the mean column variance (1e-4).
    pub fn tol(self, tol: f64) -> Self {
        Self { tol, ..self }
    }

    /// What "near" means.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// The fewest rows in a cluster. Size limits count rows, not weights, and do not bind [`Model::predict`].
    pub fn size_min(self, rows: usize) -> Self {
        Self { size_min: Some(rows), ..self }
    }

    /// The most rows in a cluster.
    pub fn size_max(self, rows: usize) -> Self {
        Self { size_max: Some(rows), ..self }
    }

    /// Centers that stay where they are. They count toward `k`, come first, and may stay empty.
    /// Start centers may leave them out; if they do not, their first are replaced by these.
    pub fn fixed_centers(self, centers: Centers) -> Self {
        Self { fixed_centers: Some(centers), ..self }
    }

    /// Clusters the rows, on all cores.
    pub fn fit(&self, points: Points) -> Result<Fit> {
        self.fit_with(points, Control::new())
    }

    /// Clusters the rows, with a say in threads, progress and cancellation.
    pub fn fit_with(&self, points: Points, control: Control) -> Result<Fit> {
        control.run(self.work(points), |ctx| self.fit_in(points, ctx))
    }

    /// About how many multiply-adds a fit takes.
    pub(crate) fn work(&self, points: Points) -> usize {
        let passes = if self.effort == Effort::Textbook { 32 } else { 128 };
        [self.k, self.n_init.unwrap_or(1), passes]
            .into_iter()
            .fold(points.values.len().max(points.rows()), usize::saturating_mul)
    }

    pub(crate) fn fit_in(&self, given: Points, ctx: Context) -> Result<Fit> {
        let (settings, rows) = (self.settled(given)?, Measured::for_fit(given, self.metric, ctx)?);
        let (points, plan) = (rows.points(), settings.plan());
        let Solution { outcome, labels, run } = match self.limits(points.rows())? {
            Some(limits) => limits.solve(&plan, &Dataset::plain(points, surveyed(points, ctx)?), ctx)?,
            None => {
                let data = checked(points, self.k, ctx)?;
                let solution = plan.solve(&data, ctx)?;
                let mut labels = original_labels(&data, solution.labels, points, &solution.outcome.centers, ctx)?;
                rows.label_zeros(&mut labels);
                Solution { labels, ..solution }
            }
        };
        let mut fit = Fit {
            model: Model { metric: self.metric, ..Model::new(outcome.centers, given.precision()) },
            labels,
            inertia: outcome.inertia,
            iterations: run.iterations,
            stop: run.stop,
            weights: outcome.weights,
            fixed: plan.lloyd.rules.fixed,
        };
        rows.count_zeros(&mut fit);
        Ok(fit)
    }

    fn limits(&self, rows: usize) -> Result<Option<Limits>> {
        Limits::new(self.size_min, self.size_max, self.k, rows)
    }

    /// [`settled_for`](Self::settled_for) these rows.
    pub(crate) fn settled(&self, points: Points) -> Result<Settled<'_>> {
        self.settled_for(points.rows(), points.cols(), points.precision())
    }

    /// Checks the settings against the shape of the rows.
    pub(crate) fn settled_for(&self, rows: usize, cols: usize, precision: Precision) -> Result<Settled<'_>> {
        check_k(self.k, rows)?;
        require!(self.n_init != Some(0), "n_init must be at least 1");
        require!(self.max_iter > 0, "max_iter must be at least 1");
        require!(self.tol >= 0.0 && self.tol.is_finite(), "tol must be a finite number from 0 up, not {}", self.tol);
        self.limits(rows)?;
        let measured = |centers: &Centers| {
            centers.check_width(cols)?;
            measured_centers(centers, self.metric).map(Cow::into_owned)
        };
        let mut fixed = self.fixed_centers.as_ref().map(measured).transpose()?;
        fixed.iter_mut().for_each(|fixed| fixed.round(precision));
        let (k, count) = (self.k, fixed.as_ref().map_or(0, Centers::k));
        require!(count <= k, "there are {count} fixed centers for {k} clusters; they count toward the clusters");
        let completed = |start: &Centers| {
            let (given, start) = (start.k(), measured(start)?);
            require!(given == k || given == k - count, "there are {given} start centers for {k} clusters");
            let Some(fixed) = &fixed else { return Ok(start) };
            Ok(Centers::trusted([fixed.as_slice(), &start.as_slice()[(given + count - k) * cols..]].concat(), cols))
        };
        let init = match (&self.init, &fixed) {
            (Init::Centers(start), None) if self.metric == Metric::Euclidean && start.k() == k => {
                start.check_width(cols).map(|()| Cow::Borrowed(&self.init))?
            }
            (Init::Centers(start), _) => Cow::Owned(Init::Centers(completed(start)?)),
            (Init::Starts(starts), _) => Cow::Owned(Init::Starts(starts.iter().map(completed).collect::<Result<_>>()?)),
            (_, Some(fixed)) if count == k => Cow::Owned(Init::Centers(fixed.clone())),
            (init, _) => Cow::Borrowed(init),
        };
        require!(*init != Init::Starts(Vec::new()), "a fit needs at least one start");
        Ok(Settled { settings: self, init, fixed, precision })
    }
}

/// Checked settings, with their centers as the fit uses them: at the metric's length, fixed ones first.
pub(crate) struct Settled<'a> {
    settings: &'a KMeans,
    init: Cow<'a, Init>,
    fixed: Option<Centers>,
    precision: Precision,
}

impl Settled<'_> {
    pub fn plan(&self) -> Plan<'_> {
        let KMeans { k, n_init, effort, seed, max_iter, tol, metric, .. } = *self.settings;
        let (fixed, keep_order) = (self.fixed.as_ref(), matches!(*self.init, Init::Centers(_)));
        let unit = metric == Metric::Cosine;
        let rules = Rules { fixed: fixed.map_or(0, Centers::k), unit, keep_order, precision: self.precision };
        Plan {
            k,
            init: &self.init,
            n_init,
            effort: if keep_order { Effort::Textbook } else { effort },
            seed,
            fixed,
            lloyd: Lloyd { rules, max_iter, tol, min_gain: f64::INFINITY },
        }
    }
}

pub(crate) fn check_k(k: usize, rows: usize) -> Result<()> {
    require!(k > 0, "the number of clusters must be at least 1");
    match k <= rows {
        true => Ok(()),
        false => Err(Error::TooFewRows { k, rows }),
    }
}

/// Checks every value, and that some row counts.
pub(crate) fn surveyed(points: Points, ctx: Context) -> Result<Survey> {
    Some(Survey::of(points, ctx)?).filter(|survey| survey.rows > 0).ok_or(Error::ZeroWeights)
}

/// Checks every value, and arranges the rows for `k` centers.
pub(crate) fn checked<'a>(points: Points<'a>, k: usize, ctx: Context) -> Result<Dataset<'a>> {
    Dataset::arranged(points, surveyed(points, ctx)?, k, ctx)
}

/// The labels of `points`, from those of their arranged form.
pub(crate) fn original_labels(
    data: &Dataset,
    labels: Vec<u32>,
    points: Points,
    centers: &Centers,
    ctx: Context,
) -> Result<Vec<u32>> {
    data.original_labels(labels, ctx)?.map_or_else(|| assign::once(points, centers, ctx), Ok)
}

/// The numbers of the `k` rows that greedy k-means++ starts from, with the best of `trials`
/// candidates for each (by default 2 + ⌊ln k⌋). With fewer than `k` distinct rows, one is repeated.
pub fn kmeans_plusplus(
    points: Points,
    k: usize,
    trials: Option<usize>,
    seed: u64,
    control: Control,
) -> Result<Vec<usize>> {
    check_k(k, points.rows())?;
    require!(trials != Some(0), "k-means++ needs at least 1 trial for each center");
    let work = points.values.len().max(points.rows()).saturating_mul(k).saturating_mul(trials.unwrap_or(4));
    control.run(work, |ctx| {
        let data = checked(points, k, ctx)?;
        let rows = seed::plusplus(&data, None, k, trials, &mut Rng::new(seed).fork(), ctx)?;
        Ok(data.original_rows(rows))
    })
}
