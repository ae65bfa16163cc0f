//! What a pass asks of each part, and what the parts answer.

use super::sample::{Sample, Sampling};
use crate::control::Context;
use crate::error::require;
use crate::points::Survey;
use crate::shard::{self, Farthest};
use crate::sums::{ExactSum, Totals, UNLABELED};
use crate::variants::cosine::Measured;
use crate::{Centers, Control, Error, Metric, Points, Precision, Progress, Result, assign};
use serde::{Deserialize, Serialize};

/// A part is worked through in pieces of about this many bytes, with their labels and distances.
/// That bounds the memory, and what is read twice is still in the last cache.
const PIECE_BYTES: usize = 16 << 20;

/// What one pass asks of every part. It travels with any `serde` format that keeps floats exact.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub(super) question: Question,
    pub(super) metric: Metric,
    pub(super) cols: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Question {
    /// Check every value, and draw a sample.
    Survey(Sampling),
    Sample(Sampling),
    /// The clusters' totals, and if `measure`, their inertia.
    Step {
        centers: Centers,
        survey: Survey,
        measure: bool,
    },
    Farthest {
        centers: Centers,
        count: usize,
    },
    /// The inertia about one center.
    Scatter(Centers),
}

/// The answer of some parts to a [`Request`]. Replies merge in any order to the same bits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply(pub(super) Answer);

/// Whatever was not asked for stays empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Answer {
    pub rows: u64,
    /// Every part is float32.
    pub single: bool,
    pub survey: Survey,
    /// The weight of the rows that have no direction under the cosine metric.
    pub undirected: ExactSum,
    pub sample: Sample,
    pub totals: Totals,
    pub inertia: ExactSum,
    pub farthest: Farthest,
}

impl Reply {
    /// Adds the reply of other parts to the same request.
    pub fn merge(&mut self, Self(other): Self) {
        let all = &mut self.0;
        all.rows += other.rows;
        all.single &= other.single;
        all.survey = all.survey.merge(other.survey);
        all.undirected.merge(&other.undirected);
        all.sample.merge(other.sample);
        all.totals.merge(&other.totals);
        all.inertia.merge(&other.inertia);
        all.farthest.merge(other.farthest);
    }
}

impl Request {
    /// The reply of one part, whose first row has this number among all rows.
    pub fn answer(&self, part: Points, first_row: u64, control: Control) -> Result<Reply> {
        let mut reply = self.blank();
        control.run(self.work(part), |ctx| self.add(part, first_row, &mut reply.0, ctx)).map(|()| reply)
    }

    /// The reply of no rows.
    pub(super) fn blank(&self) -> Reply {
        Reply(Answer {
            rows: 0,
            single: true,
            survey: Survey::EMPTY,
            undirected: ExactSum::default(),
            sample: match &self.question {
                Question::Survey(sampling) | Question::Sample(sampling) => sampling.blank(),
                _ => Sample::default(),
            },
            totals: match &self.question {
                Question::Step { centers, survey, .. } => Totals::new(survey, centers.k(), self.cols),
                _ => Totals::new(&Survey::EMPTY, 0, self.cols),
            },
            inertia: ExactSum::default(),
            farthest: Farthest::new(if let Question::Farthest { count, .. } = self.question { count } else { 0 }),
        })
    }

    /// About how many multiply-adds a part takes.
    pub(super) fn work(&self, part: Points) -> usize {
        let k = if let Question::Step { centers, .. } = &self.question { centers.k() } else { 0 };
        part.values.len().saturating_mul(k.max(16))
    }

    pub(super) fn add(&self, part: Points, first_row: u64, answer: &mut Answer, ctx: Context) -> Result<()> {
        require!(!part.is_sparse(), "rows that come in parts must be dense");
        require!(part.cols() == self.cols, "a part has {} columns, not {}", part.cols(), self.cols);
        answer.rows += part.rows() as u64;
        answer.single &= part.precision() == Precision::Single;
        let pieces = (part.values.bytes() + 16 * part.rows()).div_ceil(PIECE_BYTES);
        for rows in part.ranges(part.rows().div_ceil(pieces)) {
            let first_row = first_row + rows.start as u64;
            self.add_piece(part.dense_rows(rows), first_row, answer, ctx)
                .map_err(|error| error.after_rows(first_row))?;
            ctx.report(Progress::Working);
        }
        Ok(())
    }

    fn add_piece(&self, given: Points, first_row: u64, answer: &mut Answer, ctx: Context) -> Result<()> {
        let measured = Measured::new(given, self.metric, ctx)?;
        let points = measured.points();
        match &self.question {
            Question::Survey(sampling) => {
                answer.survey = answer.survey.merge(Survey::of(points, ctx)?);
                measured.zeros().iter().for_each(|&row| answer.undirected.add(&[given.weight(row)], None));
                sampling.draw(points, first_row, &mut answer.sample, ctx)?;
            }
            Question::Sample(sampling) => sampling.draw(points, first_row, &mut answer.sample, ctx)?,
            Question::Step { centers, measure, .. } => {
                let labels = assign::once(points, centers, ctx)?;
                answer.totals.update(points, &vec![UNLABELED; labels.len()], &labels, ctx)?;
                if *measure {
                    answer.inertia.merge(&shard::inertia(points, centers, Some(&labels), ctx)?);
                }
            }
            Question::Farthest { centers, .. } => {
                answer.farthest.add(points, centers, &assign::once(points, centers, ctx)?, ctx)?;
            }
            Question::Scatter(about) => answer.inertia.merge(&shard::inertia(points, about, None, ctx)?),
        }
        Ok(())
    }
}

impl Error {
    /// The error of a part, with any row counted among all rows: `rows` of them come before the part.
    #[must_use]
    pub fn after_rows(mut self, rows: u64) -> Self {
        if let Self::NotFinite { row, .. } | Self::TooLarge { row, .. } | Self::BadWeight { row, .. } = &mut self {
            *row += rows as usize;
        }
        self
    }
}
