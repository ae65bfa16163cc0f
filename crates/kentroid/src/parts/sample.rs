//! A weighted sample that parts draw alone, and that keeps rare distant groups.
//!
//! Priority sampling (Duffield, Lund and Thorup, 2007): a row's priority is its score over a uniform
//! draw, and the highest priorities are kept. If the best one left out is `t`, a row was kept with
//! probability `score / t`. Draws are keyed by row number, so the sample does not depend on the
//! parts, and it never outgrows its size.
//!
//! Half the sample scores rows by weight. The other half scores them by weight times squared
//! distance from the centers of a small pilot sample, which all but ensures that far rows are kept.

use crate::control::Context;
use crate::fit::checked;
use crate::points::{Owned, Storage, Stored, typed, wide};
use crate::rng::Rng;
use crate::{Centers, Points, Result, assign, seed, shard};
use serde::{Deserialize, Serialize};

const PILOT_ROWS: usize = 8192;
const PILOT_CENTERS: usize = 256;
/// A center with fewer pilot rows may stand in a rare group, which would then not seem far.
const PILOT_SUPPORT: usize = 4;
/// Parts leave out priorities below this share of the expected threshold, so that little travels.
const FLOOR: f64 = 0.9;

/// The memory that a drawn row takes.
pub(super) fn row_bytes(cols: usize, value_bytes: u32) -> usize {
    cols.saturating_mul(value_bytes as usize).saturating_add(size_of::<Drawn>() + 16)
}

/// How to draw.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sampling {
    /// Empty, with the least priorities that are worth keeping.
    blank: Sample,
    keys: [u64; 2],
    /// Without these, every row of positive weight scores 1.
    guide: Option<Centers>,
}

/// The rows drawn so far, by weight and by distance.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sample([Half; 2]);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Half {
    size: usize,
    /// Rows of no higher priority are out.
    threshold: f64,
    rows: Vec<Drawn>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Drawn {
    priority: f64,
    number: u64,
    weight: f64,
    scores: [f64; 2],
    values: Storage,
}

impl Sampling {
    /// Every row of positive weight, if there are no more than `size`.
    pub fn all(size: usize) -> Self {
        Self { blank: Sample([Half::new(size, 0.0), Half::default()]), keys: [0; 2], guide: None }
    }

    /// A few of the `rows`, each as likely as any other.
    pub fn pilot(most: usize, rows: u64, rng: &mut Rng) -> Self {
        let size = most.min(PILOT_ROWS);
        let half = Half::new(size, FLOOR * rows as f64 / size.max(1) as f64);
        Self { blank: Sample([half, Half::default()]), keys: [key(rng), 0], guide: None }
    }

    /// About `size` of the `rows` of positive weight that the pilot was drawn from, to fit `k` centers to.
    pub fn guided(size: usize, pilot: Option<Owned>, rows: u64, k: usize, rng: &mut Rng, ctx: Context) -> Result<Self> {
        let Some(pilot) = pilot.filter(|_| rows > size as u64) else {
            // Nearly all weights are zero.
            return Ok(Self { keys: [key(rng), 0], ..Self::all(size) });
        };
        let points = pilot.points();
        let data = checked(points, 1, ctx)?;
        let seeds = seed::plusplus(&data, None, k.min(PILOT_CENTERS), None, rng, ctx.silent())?;
        let (seeds, mut support) = (Centers::at_rows(data.points(), &seeds), [0; PILOT_CENTERS]);
        assign::once(points, &seeds, ctx)?.into_iter().for_each(|label| support[label as usize] += 1);
        let least = support.iter().fold(0, |most, &rows| rows.max(most)).min(PILOT_SUPPORT);
        let guide =
            seeds.select(&Vec::from_iter((0..seeds.k() as u32).filter(|&seed| support[seed as usize] >= least)));

        let distances = distances(points, &guide, ctx)?;
        let half = |score: &dyn Fn(usize) -> f64| {
            // Without the highest scores, which may be flukes, the estimate of their total errs low.
            let mut scores: Vec<f64> = (0..points.rows()).map(score).collect();
            scores.sort_unstable_by(f64::total_cmp);
            let total: f64 = scores.iter().rev().skip(points.rows() / 100 + 1).sum();
            Half::new(size / 2, FLOOR * total / (size / 2) as f64)
        };
        let halves = [half(&|row| points.weight(row)), half(&|row| points.weight(row) * distances[row])];
        Ok(Self { blank: Sample(halves), keys: [key(rng), key(rng)], guide: Some(guide) })
    }

    pub fn blank(&self) -> Sample {
        self.blank.clone()
    }

    /// Offers the sample these dense rows, which are numbered from `first_row`.
    pub fn draw(&self, points: Points, first_row: u64, sample: &mut Sample, ctx: Context) -> Result<()> {
        let distances = self.guide.as_ref().map(|guide| distances(points, guide, ctx)).transpose()?;
        for (side, half) in sample.0.iter_mut().enumerate().filter(|(_, half)| half.size > 0) {
            for (row, number) in (0..points.rows()).zip(first_row..).filter(|&(row, _)| points.weight(row) > 0.0) {
                let weight = points.weight(row);
                let scores = distances.as_ref().map_or([1.0, 0.0], |distances| [weight, weight * distances[row]]);
                let priority = scores[side] / (1.0 - Rng::new(self.keys[side].wrapping_add(number)).unit());
                if priority > half.threshold {
                    let values = typed!(points.row(row).values, values => Stored::owned(values.to_vec()));
                    half.push(Drawn { priority: priority.min(f64::MAX), number, weight, scores, values });
                }
            }
        }
        Ok(())
    }
}

fn key(rng: &mut Rng) -> u64 {
    rng.unit().to_bits()
}

fn distances(points: Points, centers: &Centers, ctx: Context) -> Result<Vec<f64>> {
    shard::distances(points, centers, &assign::once(points, centers, ctx)?, ctx)
}

impl Half {
    fn new(size: usize, threshold: f64) -> Self {
        Self { size, threshold, rows: Vec::new() }
    }

    fn push(&mut self, row: Drawn) {
        self.rows.push(row);
        if self.rows.len() > self.size + self.size / 8 {
            self.trim();
        }
    }

    fn trim(&mut self) {
        if self.rows.len() > self.size {
            let by_rank = |a: &Drawn, b: &Drawn| b.priority.total_cmp(&a.priority);
            self.threshold = self.threshold.max(self.rows.select_nth_unstable_by(self.size, by_rank).1.priority);
        }
        self.rows.retain(|row| row.priority > self.threshold);
    }
}

impl Sample {
    pub fn merge(&mut self, other: Self) {
        for (half, other) in self.0.iter_mut().zip(other.0) {
            half.threshold = half.threshold.max(other.threshold);
            other.rows.into_iter().for_each(|row| half.push(row));
        }
    }

    /// The rows in their own order, weighted so that sums over them estimate sums over all. `None` if there are none.
    pub fn into_rows(mut self, cols: usize) -> Option<Owned> {
        self.0.iter_mut().for_each(Half::trim);
        let thresholds = self.0.each_ref().map(|half| half.threshold);
        let mut rows: Vec<Drawn> = self.0.into_iter().flat_map(|half| half.rows).collect();
        rows.sort_by_key(|row| row.number);
        // A row that both halves drew stands twice.
        let chance = |score: f64, threshold: f64| if score > 0.0 { (score / threshold).min(1.0) } else { 0.0 };
        let draws = |row: &Drawn| chance(row.scores[0], thresholds[0]) + chance(row.scores[1], thresholds[1]);
        let weights: Vec<f64> = rows.iter().map(|row| row.weight / draws(row)).collect();
        let weights = Some(weights).filter(|weights| weights.iter().any(|&weight| weight != 1.0));
        let mut values = rows.into_iter().map(|row| row.values);
        let mut all = values.next()?;
        values.for_each(|row| append(&mut all, &row));
        Some(Owned { values: all, pattern: None, weights, cols })
    }
}

/// If the types differ, float64 holds both.
fn append(all: &mut Storage, row: &Storage) {
    match (&mut *all, row) {
        (Storage::F32(all), Storage::F32(row)) => all.extend(row),
        (Storage::F16(all), Storage::F16(row)) => all.extend(row),
        (Storage::U8(all), Storage::U8(row)) => all.extend(row),
        (Storage::F64(all), row) => typed!(row.view(), row => all.extend(row.iter().map(|&x| wide(x)))),
        _ => {
            let narrow = std::mem::replace(all, Storage::F64(Vec::new()));
            append(all, &narrow);
            append(all, row);
        }
    }
}
