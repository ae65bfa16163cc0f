//! Rows that are never in memory together: files larger than memory, or blocks on other machines.
//!
//! A fit makes passes over the rows. In each, it puts one [`Request`] to every part, and merges
//! the [`Reply`]s. Parts remember nothing, so a part may be asked again, anywhere, in any order.
//! The result does not depend on how the rows are divided, and from given centers it has the bits
//! of a fit in memory. Otherwise seeding and the search run on a weighted sample.
//!
//! ```
//! use kentroid::parts::{Parts, Pass};
//! use kentroid::{Control, KMeans, Points};
//!
//! let files = [vec![0.0, 1.0, 10.0], vec![11.0, 12.0]];
//! let read = |pass: &mut Pass| files.iter().try_for_each(|rows| pass.add(Points::new(rows, 1)?));
//! let fit = Parts::new(5, 1, read).fit(&KMeans::new(2), Control::new())?;
//! assert_eq!(fit.model.centers.as_slice(), [11.0, 0.5]);
//! // Labels come part by part.
//! assert_eq!(fit.model.predict(Points::new(&files[0], 1)?)?, [1, 1, 0]);
//! # Ok::<(), kentroid::Error>(())
//! ```

mod effort;
mod memory;
mod pass;
mod request;
mod sample;

pub use memory::{fits, memory_limit};
pub use pass::Pass;
pub use request::{Reply, Request};

use crate::choose::{self, Choice};
use crate::control::Context;
use crate::error::require;
use crate::fit::checked;
use crate::points::{Owned, Survey};
use crate::rng::Rng;
use crate::{Control, Effort, Error, Fit, Init, KMeans, Metric, Model, Precision, Result};
use effort::{iterate, train};
use pass::{Passes, Remote};
use request::{Answer, Question};
use sample::Sampling;

/// A sample has at least this many rows, and this many for each center: eight times as many under `best`.
const SAMPLE_ROWS: usize = 1 << 16;
const CENTER_ROWS: usize = 128;
/// A sample of wide rows stops at this many bytes, unless that leaves a center under [`FEW_CENTER_ROWS`].
const SAMPLE_BYTES: usize = 128 << 20;
const FEW_CENTER_ROWS: usize = 32;
/// The share of a memory budget that a sample may take. The rest is for its copies, the search and the reader.
const SAMPLE_SHARE: u64 = 6;

type Read<'a> = dyn FnMut(&mut Pass) -> Result<()> + Send + 'a;

/// Dense rows that are read part by part, once for each pass.
pub struct Parts<'a> {
    rows: u64,
    cols: usize,
    read: Box<Read<'a>>,
    memory: Option<u64>,
    sample_was_cut: bool,
}

/// What the first pass finds.
struct Surveyed {
    survey: Survey,
    precision: Precision,
    /// The weight of the rows that have no direction under the cosine metric.
    undirected: f64,
    /// Present if it was asked for.
    sample: Option<Owned>,
    /// The sample is all the rows.
    whole: bool,
}

impl<'a> Parts<'a> {
    /// `read` is called on the calling thread, and must show each pass the same `rows` rows.
    pub fn new(rows: u64, cols: usize, read: impl FnMut(&mut Pass) -> Result<()> + Send + 'a) -> Self {
        Self { rows, cols, read: Box::new(read), memory: None, sample_was_cut: false }
    }

    /// Cuts the sample, if need be, so that the process can keep within this many bytes.
    #[must_use]
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Whether [`memory`](Self::memory) cut the last sample, so that more could give another result.
    pub fn sample_was_cut(&self) -> bool {
        self.sample_was_cut
    }

    /// Clusters the rows. The result has no `labels`: its model predicts them, part by part.
    pub fn fit(&mut self, settings: &KMeans, control: Control) -> Result<Fit> {
        let threads = control.threads;
        control.run(0, |ctx| self.fit_in(settings, threads, ctx))
    }

    /// [`choose_k`](crate::choose_k) on a sample, whose scores are estimates, and then [`fit`](Self::fit).
    pub fn choose_k(&mut self, settings: &KMeans, ks: Option<&[usize]>, control: Control) -> Result<Choice> {
        let threads = control.threads;
        control.run(0, |ctx| {
            let largest = choose::candidates(settings, self.count(), ks)?.pop().unwrap_or(1);
            let sample = self.survey(&KMeans { k: largest, ..settings.clone() }, true, threads, ctx)?.sample;
            let (sample, cut) = (sample.ok_or(Error::ZeroWeights)?, self.sample_was_cut);
            let mut choice =
                pass::on_threads(threads, usize::MAX, ctx, |ctx| choose::choose(settings, sample.points(), ks, ctx))?;
            drop(sample);
            choice.fit = self.fit_in(&KMeans { k: choice.k, ..settings.clone() }, threads, ctx)?;
            self.sample_was_cut |= cut;
            Ok(choice)
        })
    }

    fn count(&self) -> usize {
        self.rows.try_into().unwrap_or(usize::MAX)
    }

    fn passes<'b>(&'b mut self, metric: Metric, threads: Option<usize>, ctx: Context<'b>) -> Passes<'b> {
        Passes { rows: self.rows, cols: self.cols, read: &mut *self.read, metric, threads, ctx }
    }

    fn fit_in(&mut self, settings: &KMeans, threads: Option<usize>, ctx: Context) -> Result<Fit> {
        let Surveyed { survey, precision, undirected, sample, whole } =
            self.survey(settings, !matches!(settings.init, Init::Centers(_)), threads, ctx)?;
        let settled = settings.settled_for(self.count(), self.cols, precision)?;
        let plan = settled.plan();
        let (mut centers, run) = match (plan.init, sample) {
            (Init::Centers(centers), _) => (centers.clone(), None),
            (_, sample) => {
                let sample = sample.ok_or(Error::ZeroWeights)?;
                let train = |ctx: Context| train(plan, &checked(sample.points(), plan.k, ctx)?, whole, ctx);
                pass::on_threads(threads, settings.work(sample.points()), ctx, train)?
            }
        };
        let mut shard = Remote::new(self.passes(settings.metric, threads, ctx), survey);
        let run = run.map_or_else(|| iterate(plan, &mut shard, &mut centers, ctx), Ok)?;
        shard.measure = true;
        let mut outcome = plan.lloyd.rules.finish(&mut shard, centers)?;
        outcome.weights[0] += undirected;
        Ok(Fit {
            model: Model { metric: settings.metric, ..Model::new(outcome.centers, precision) },
            labels: Vec::new(),
            inertia: outcome.inertia + undirected,
            iterations: run.iterations,
            stop: run.stop,
            weights: outcome.weights,
            fixed: plan.lloyd.rules.fixed,
        })
    }

    /// Checks the settings and every value. A sample takes one more pass, unless it is all the rows.
    fn survey(&mut self, settings: &KMeans, sampled: bool, threads: Option<usize>, ctx: Context) -> Result<Surveyed> {
        match (self.rows, self.cols) {
            (_, 0) => return Err(Error::NoColumns),
            (0, _) => return Err(Error::NoRows),
            _ => settings.settled_for(self.count(), self.cols, Precision::Double)?,
        };
        require!(settings.size_min.or(settings.size_max).is_none(), "size limits need all the rows in memory at once");
        self.sample_was_cut = false;
        let (rows, cols, mut rng) = (self.rows, self.cols, Rng::new(settings.seed));
        // The type of the values is not known yet, so they count as float64.
        let size = if sampled { self.sample_size(settings, sample::row_bytes(cols, 8))? } else { 0 };
        let whole = rows <= size as u64;
        let first = match whole {
            true => Sampling::all(size),
            false => Sampling::pilot(size, rows, &mut rng),
        };
        let mut passes = self.passes(settings.metric, threads, ctx);
        let Answer { survey, single, undirected, sample, .. } = passes.ask(Question::Survey(first))?;
        if survey.rows == 0 {
            require!(undirected.value() == 0.0, "every row is zero, and the cosine metric needs rows with a direction");
            return Err(Error::ZeroWeights);
        }
        let mut sample = sample.into_rows(cols);
        if sampled && !whole {
            let size =
                self.sample_size(settings, sample::row_bytes(cols, survey.digits.div_ceil(8).next_power_of_two()))?;
            let guide = |ctx: Context| Sampling::guided(size, sample, survey.rows, settings.k, &mut rng, ctx);
            let sampling = pass::on_threads(threads, usize::MAX, ctx, guide)?;
            let mut passes = self.passes(settings.metric, threads, ctx);
            sample = passes.ask(Question::Sample(sampling))?.sample.into_rows(cols);
        }
        let precision = if single { Precision::Single } else { Precision::Double };
        Ok(Surveyed { survey, precision, undirected: undirected.value(), sample, whole })
    }

    fn sample_size(&mut self, settings: &KMeans, row_bytes: usize) -> Result<usize> {
        let k = settings.k;
        let rows = k.saturating_mul(CENTER_ROWS).max(SAMPLE_ROWS);
        let rows = if settings.effort == Effort::Best { rows.saturating_mul(8) } else { rows };
        let rows = rows.min((SAMPLE_BYTES / row_bytes).max(k.saturating_mul(FEW_CENTER_ROWS)));
        let room = self.memory.map_or(u64::MAX, |bytes| bytes / SAMPLE_SHARE / row_bytes as u64);
        self.sample_was_cut = room < self.rows.min(rows as u64);
        let least = self.rows.min(k.saturating_mul(4) as u64);
        require!(
            room >= least,
            "there is too little memory for {k} clusters: allow at least {} MiB",
            least.saturating_mul(SAMPLE_SHARE * row_bytes as u64).div_ceil(1 << 20)
        );
        Ok((rows as u64).min(room) as usize)
    }
}
