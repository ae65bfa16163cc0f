//! Fitted centers, and what they say about other rows.

use crate::control::Context;
use crate::error::require;
use crate::kernel::matrix;
use crate::sums::ExactSum;
use crate::variants::cosine::{Measured, measured_centers};
use crate::{Centers, Control, Error, Metric, Points, Precision, Result, Tree, assign, shard};

/// Centers that label rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// One center for each cluster.
    pub centers: Centers,
    /// The float type that the centers were rounded to.
    pub precision: Precision,
    /// What "near" means.
    pub metric: Metric,
    /// The estimator that made the model, with what else it keeps.
    pub kind: Kind,
}

/// The estimator that made a model.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// Plain k-means.
    KMeans,
    /// Mini-batch k-means.
    MiniBatch {
        /// The weight that each center has seen.
        counts: Vec<f64>,
    },
    /// Bisecting k-means, whose labels follow its tree.
    Bisecting {
        /// The splits.
        tree: Tree,
    },
}

/// Rows measured against a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assignment {
    /// Each row's cluster.
    pub labels: Vec<u32>,
    /// Each row's squared distance to its center.
    pub distances: Vec<f64>,
    /// The weighted sum of the distances.
    pub inertia: f64,
}

/// A float type that distances can be written in: `f32` or `f64`.
pub trait Float: crate::Element {
    /// The nearest value of this type.
    fn nearest(value: f64) -> Self;
}

impl Float for f32 {
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    fn nearest(value: f64) -> Self {
        value
    }
}

impl Model {
    /// A Euclidean k-means model with these centers.
    pub fn new(centers: Centers, precision: Precision) -> Self {
        Self { centers, precision, metric: Metric::Euclidean, kind: Kind::KMeans }
    }

    /// Checks that the counts or the tree belong to the centers. Every method that takes rows does so too.
    pub fn check(&self) -> Result<()> {
        let k = self.centers.k();
        match &self.kind {
            Kind::KMeans => {}
            Kind::MiniBatch { counts } => {
                let sound = counts.len() == k && counts.iter().all(|count| (0.0..f64::INFINITY).contains(count));
                require!(sound, "the model needs {k} counts, none of them negative");
            }
            Kind::Bisecting { tree } => {
                require!(tree.leads_to(&self.centers), "the model's tree does not lead to its {k} clusters");
            }
        }
        Ok(())
    }

    pub(crate) fn check_for(&self, points: Points) -> Result<()> {
        self.centers.check_width(points.cols()).and_then(|()| self.check())
    }

    /// About how many multiply-adds a pass over the rows takes.
    pub(crate) fn work(&self, points: Points) -> usize {
        points.values.len().max(points.rows()).saturating_mul(self.centers.k().max(8))
    }

    /// Runs a job on the rows and centers as the metric sees them.
    fn run<R: Send>(
        &self,
        points: Points,
        control: Control,
        job: impl FnOnce(&Measured, &Centers, Context) -> Result<R> + Send,
    ) -> Result<R> {
        self.check_for(points)?;
        let centers = measured_centers(&self.centers, self.metric)?;
        control.run(self.work(points), |ctx| job(&Measured::new(points, self.metric, ctx)?, &centers, ctx))
    }

    fn labels(&self, rows: &Measured, centers: &Centers, ctx: Context) -> Result<Vec<u32>> {
        let mut labels = match &self.kind {
            Kind::Bisecting { tree } => tree.labels(rows.points(), ctx)?,
            _ => assign::once(rows.points(), centers, ctx)?,
        };
        rows.label_zeros(&mut labels);
        Ok(labels)
    }

    fn assignment(&self, rows: &Measured, centers: &Centers, ctx: Context) -> Result<Assignment> {
        let (points, labels) = (rows.points(), self.labels(rows, centers, ctx)?);
        let mut distances = shard::distances(points, centers, &labels, ctx)?;
        let mut sum = ExactSum::default();
        sum.add(&distances, points.weights);
        let inertia = Some(sum.value() + rows.zero_inertia()).filter(|sum| sum.is_finite()).ok_or(Error::Overflow)?;
        rows.zeros().iter().for_each(|&row| distances[row] = 1.0);
        Ok(Assignment { labels, distances, inertia })
    }

    /// Each row's nearest center, ties to the lowest index. A bisecting model follows its tree instead.
    pub fn predict(&self, points: Points) -> Result<Vec<u32>> {
        self.predict_with(points, Control::new())
    }

    /// [`predict`](Self::predict), under a [`Control`].
    pub fn predict_with(&self, points: Points, control: Control) -> Result<Vec<u32>> {
        self.run(points, control, |rows, centers, ctx| self.labels(rows, centers, ctx))
    }

    /// Each row's label and squared distance, and their inertia.
    pub fn assign(&self, points: Points) -> Result<Assignment> {
        self.assign_with(points, Control::new())
    }

    /// [`assign`](Self::assign), under a [`Control`].
    pub fn assign_with(&self, points: Points, control: Control) -> Result<Assignment> {
        self.run(points, control, |rows, centers, ctx| self.assignment(rows, centers, ctx))
    }

    /// Minus the inertia of these rows, so that higher is better.
    pub fn score(&self, points: Points) -> Result<f64> {
        self.score_with(points, Control::new())
    }

    /// [`score`](Self::score), under a [`Control`].
    pub fn score_with(&self, points: Points, control: Control) -> Result<f64> {
        Ok(-self.assign_with(points, control)?.inertia)
    }

    /// The distance (not squared) from each row to each center, row after row.
    pub fn transform(&self, points: Points) -> Result<Vec<f64>> {
        let mut out = vec![0.0; points.rows() * self.centers.k()];
        self.transform_into(points, &mut out, Control::new()).map(|()| out)
    }

    /// [`transform`](Self::transform) into `rows * k` floats of the caller's, under a [`Control`].
    /// With `f32` rows, centers and output, it computes in `f32`, which is twice as fast.
    pub fn transform_into<T: Float>(&self, points: Points, out: &mut [T], control: Control) -> Result<()> {
        let (rows, k) = (points.rows(), self.centers.k());
        require!(out.len() == rows * k, "the output holds {} values, not {rows} x {k}", out.len());
        self.run(points, control, |rows, centers, ctx| {
            matrix::distances(rows.points(), centers, out, ctx)?;
            rows.zeros().iter().for_each(|&row| out[row * k..][..k].fill(T::nearest(1.0)));
            Ok(())
        })
    }
}
