//! The settings of a fit, their checks, and its result.

use crate::control::Context;
use crate::dataset::Dataset;
use crate::effort::{Plan, Solution};
use crate::error::require;
use crate::lloyd::{Lloyd, Rules};
use crate::points::Survey;
use crate::rng::Rng;
use crate::{Centers, Control, Effort, Error, Init, Metric, Model, Points, Result, Stop, assign, seed};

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
}

impl Fit {
    /// Whether the centers settled before `max_iter`.
    pub fn converged(&self) -> bool {
        self.stop != Stop::MaxIter
    }

    /// The number of clusters without weight. It is 0 unless there are fewer than `k` distinct rows.
    pub fn empty_clusters(&self) -> usize {
        self.weights.iter().filter(|&&weight| weight == 0.0).count()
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

    /// The fewest rows in a cluster.
    pub fn size_min(self, rows: usize) -> Self {
        Self { size_min: Some(rows), ..self }
    }

    /// The most rows in a cluster.
    pub fn size_max(self, rows: usize) -> Self {
        Self { size_max: Some(rows), ..self }
    }

    /// Centers that stay where they are. They count toward `k`, come first, and may stay empty.
    pub fn fixed_centers(self, centers: Centers) -> Self {
        Self { fixed_centers: Some(centers), ..self }
    }

    /// Clusters the rows, on all cores.
    pub fn fit(&self, points: Points) -> Result<Fit> {
        self.fit_with(points, Control::new())
    }

    /// Clusters the rows, with a say in threads, progress and cancellation.
    pub fn fit_with(&self, points: Points, control: Control) -> Result<Fit> {
        let passes = if self.effort == Effort::Textbook { 32 } else { 128 };
        let work = [self.k, self.n_init.unwrap_or(1), passes]
            .into_iter()
            .fold(points.values.len().max(points.rows()), usize::saturating_mul);
        control.run(work, |ctx| self.fit_in(points, ctx))
    }

    pub(crate) fn fit_in(&self, points: Points, ctx: Context) -> Result<Fit> {
        let plan = self.plan(points)?;
        let data = checked(points, self.k, ctx)?;
        let Solution { outcome, labels, run } = plan.solve(&data, ctx)?;
        let labels = data.original_labels(labels).map_or_else(|| assign::once(points, &outcome.centers, ctx), Ok)?;
        Ok(Fit {
            model: Model::new(outcome.centers, points.precision()),
            labels,
            inertia: outcome.inertia,
            iterations: run.iterations,
            stop: run.stop,
            weights: outcome.weights,
        })
    }

    /// Checks the settings against the shape of the rows.
    pub(crate) fn plan(&self, points: Points) -> Result<Plan<'_>> {
        check_k(self.k, points)?;
        require!(self.n_init != Some(0), "n_init must be at least 1");
        require!(self.max_iter > 0, "max_iter must be at least 1");
        require!(self.tol >= 0.0 && self.tol.is_finite(), "tol must be a finite number from 0 up, not {}", self.tol);
        require!(
            self.metric == Metric::Euclidean
                && self.size_min.or(self.size_max).is_none()
                && self.fixed_centers.is_none(),
            "cosine, size limits and fixed centers are not supported"
        );
        let given = match &self.init {
            Init::Centers(centers) => std::slice::from_ref(centers),
            Init::Starts(starts) => starts,
            _ => &[],
        };
        for centers in given {
            centers.check_width(points.cols())?;
            require!(centers.k() == self.k, "there are {} start centers for {} clusters", centers.k(), self.k);
        }
        let keep_order = matches!(self.init, Init::Centers(_));
        let rules = Rules { fixed: 0, unit: false, keep_order, precision: points.precision() };
        Ok(Plan {
            k: self.k,
            init: &self.init,
            n_init: self.n_init,
            effort: if keep_order { Effort::Textbook } else { self.effort },
            seed: self.seed,
            fixed: None,
            lloyd: Lloyd { rules, max_iter: self.max_iter, tol: self.tol, min_gain: f64::INFINITY },
        })
    }
}

fn check_k(k: usize, points: Points) -> Result<()> {
    require!(k > 0, "the number of clusters must be at least 1");
    match k <= points.rows() {
        true => Ok(()),
        false => Err(Error::TooFewRows { k, rows: points.rows() }),
    }
}

/// Checks every value, and arranges the rows for `k` centers.
pub(crate) fn checked<'a>(points: Points<'a>, k: usize, ctx: Context) -> Result<Dataset<'a>> {
    match Survey::of(points, ctx)? {
        Survey { rows: 0, .. } => Err(Error::ZeroWeights),
        survey => Dataset::arranged(points, survey, k, ctx),
    }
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
    check_k(k, points)?;
    require!(trials != Some(0), "k-means++ needs at least 1 trial for each center");
    let work = points.values.len().max(points.rows()).saturating_mul(k).saturating_mul(trials.unwrap_or(4));
    control.run(work, |ctx| {
        let data = checked(points, k, ctx)?;
        let rows = seed::plusplus(&data, None, k, trials, &mut Rng::new(seed).fork(), ctx)?;
        Ok(data.original_rows(rows))
    })
}
