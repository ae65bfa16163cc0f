//! Passes over the parts, and the shard that Lloyd's loop sees in them.

use super::Read;
use super::request::{Answer, Question, Reply, Request};
use crate::control::Context;
use crate::points::Survey;
use crate::shard::{Farthest, Shard};
use crate::sums::{ExactSum, Totals};
use crate::{Centers, Control, Error, Metric, Points, Progress, Result};
use std::ops::ControlFlow;

/// One pass over the rows. Either [`add`](Self::add) all parts here, or send the
/// [`request`](Self::request) to wherever they are and [`merge`](Self::merge) their replies.
pub struct Pass<'a> {
    request: Request,
    reply: Reply,
    threads: Option<usize>,
    ctx: Context<'a>,
}

impl Pass<'_> {
    /// Works through the next part, which may have any size and element type.
    pub fn add(&mut self, part: Points) -> Result<()> {
        let (request, answer) = (&self.request, &mut self.reply.0);
        on_threads(self.threads, request.work(part), self.ctx, |ctx| request.add(part, answer.rows, answer, ctx))
    }

    /// What each part must [`answer`](Request::answer).
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Takes the reply of some parts.
    pub fn merge(&mut self, reply: Reply) {
        self.reply.merge(reply);
    }
}

/// Hands a step to the threads, from a job that stays on the calling thread so that the reader
/// can. Only the iterations on all rows are reported.
pub(super) fn on_threads<R: Send>(
    threads: Option<usize>,
    work: usize,
    ctx: Context,
    step: impl FnOnce(Context) -> Result<R> + Send,
) -> Result<R> {
    let mut control = Control::new().on_progress(|&progress| {
        let inner = matches!(progress, Progress::Iteration { .. } | Progress::Stopped { .. });
        ctx.report(if inner { Progress::Working } else { progress });
        if ctx.check().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    (control.threads, control.level) = (threads, Some(ctx.level));
    control.run(work, step)
}

/// Makes passes.
pub(super) struct Passes<'a> {
    pub rows: u64,
    pub cols: usize,
    pub read: &'a mut Read<'a>,
    pub metric: Metric,
    pub threads: Option<usize>,
    pub ctx: Context<'a>,
}

impl Passes<'_> {
    pub fn ask(&mut self, question: Question) -> Result<Answer> {
        self.ctx.report(Progress::Working);
        self.ctx.check()?;
        let request = Request { question, metric: self.metric, cols: self.cols };
        let mut pass = Pass { reply: request.blank(), request, threads: self.threads, ctx: self.ctx };
        (self.read)(&mut pass)?;
        match (pass.reply.0.rows, self.rows) {
            (seen, rows) if seen == rows => Ok(pass.reply.0),
            (seen, rows) => Err(Error::Shape(format!("a pass found {seen} rows, not {rows}: did the data change?"))),
        }
    }
}

/// All parts as one shard. Each call is a pass.
pub(super) struct Remote<'a> {
    passes: Passes<'a>,
    survey: Survey,
    totals: Totals,
    /// Whether steps measure inertia on their way, which saves a pass when it is wanted.
    pub measure: bool,
    inertia: Option<ExactSum>,
}

impl<'a> Remote<'a> {
    pub fn new(passes: Passes<'a>, survey: Survey) -> Self {
        let (totals, measure) = (Totals::new(&survey, 0, passes.cols), passes.ctx.inertia_reports);
        Self { passes, survey, totals, measure, inertia: None }
    }

    fn label(&mut self, centers: &Centers, measure: bool) -> Result<Answer> {
        self.passes.ask(Question::Step { centers: centers.clone(), survey: self.survey, measure })
    }
}

impl Shard for Remote<'_> {
    fn step(&mut self, centers: &Centers) -> Result<()> {
        // A descent asks for the inertia of its first step.
        let measure = self.measure || self.totals.k() == 0;
        // Frees the last totals before the next are made.
        self.totals = Totals::new(&self.survey, 0, centers.cols());
        let answer = self.label(centers, measure)?;
        (self.totals, self.inertia) = (answer.totals, measure.then_some(answer.inertia));
        Ok(())
    }

    fn totals(&self) -> &Totals {
        &self.totals
    }

    fn inertia(&mut self, centers: &Centers) -> Result<ExactSum> {
        self.inertia.clone().map_or_else(|| Ok(self.label(centers, true)?.inertia), Ok)
    }

    fn farthest(&mut self, centers: &Centers, count: usize) -> Result<Farthest> {
        Ok(self.passes.ask(Question::Farthest { centers: centers.clone(), count })?.farthest)
    }

    fn scatter(&mut self, about: &Centers) -> Result<ExactSum> {
        Ok(self.passes.ask(Question::Scatter(about.clone()))?.inertia)
    }
}
