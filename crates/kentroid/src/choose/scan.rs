//! Fits many k, each from the solution above it.
//!
//! Too many centers leave no true cluster without one, and Ward's rule ("Hierarchical grouping to
//! optimize an objective function", 1963) tells which are spare. So going down needs little search.

use super::{Score, rank};
use crate::control::Context;
use crate::dataset::Dataset;
use crate::effort::Plan;
use crate::fit::checked;
use crate::improve::sample::{self, Guide};
use crate::improve::{self, Budget};
use crate::kernel::exact::between;
use crate::lloyd::{Outcome, Rules, normalize};
use crate::points::{Owned, Survey};
use crate::rng::Rng;
use crate::shard::{Memory, Shard};
use crate::{Centers, Points, Progress, Result};

/// A sample has this many rows, and no fewer for each center of the largest k.
const SAMPLE_ROWS: usize = 1 << 14;
const CENTER_ROWS: usize = 64;

/// One solution.
pub(super) struct Tried {
    pub score: Score,
    pub centers: Centers,
    weights: Vec<f64>,
    /// The lightest free cluster's share of the weight.
    pub least_share: f64,
    /// No cluster is empty, and those of one row are no more than a few outliers.
    pub sound: bool,
    whole: Whole,
}

/// All rows as one cluster.
#[derive(Clone, Copy)]
struct Whole {
    rows: f64,
    inertia: f64,
}

impl Whole {
    fn calinski_harabasz(self, k: usize, inertia: f64) -> f64 {
        match k == 1 || k as f64 >= self.rows {
            true => f64::NAN,
            false => (self.inertia - inertia) / inertia * (self.rows - k as f64) / (k - 1) as f64,
        }
    }
}

impl Tried {
    fn new(Outcome { centers, weights, inertia }: Outcome, fixed: usize, whole: Whole) -> Self {
        let (k, total, free) = (centers.k(), weights.iter().sum::<f64>(), &weights[fixed..]);
        let least_share = free.iter().fold(total, |least, &weight| least.min(weight)) / total;
        let lone = free.iter().filter(|&&weight| weight / total * whole.rows < 1.5).count();
        let sound = least_share > 0.0 && 4 * lone <= k && 100.0 * lone as f64 <= whole.rows;
        let score = Score { k, inertia, calinski_harabasz: whole.calinski_harabasz(k, inertia), silhouette: f64::NAN };
        Self { score, centers, weights, least_share, sound, whole }
    }

    pub fn with_inertia(&self, inertia: f64) -> Score {
        Score { inertia, calinski_harabasz: self.whole.calinski_harabasz(self.score.k, inertia), ..self.score }
    }
}

pub(super) struct Scan<'a> {
    /// For the largest k.
    plan: Plan<'a>,
    data: &'a Dataset<'a>,
    /// Stands in for many rows while centers are sought. All rows are measured.
    sample: Option<&'a Dataset<'a>>,
    whole: Whole,
    /// In rising order of k.
    tried: Vec<Tried>,
    rng: Rng,
    ctx: Context<'a>,
}

/// The solutions for these rising `ks`, and if `refined` for those around the best. `plan` is for the largest.
pub(super) fn scan(
    plan: Plan,
    points: Points,
    survey: Survey,
    ks: &[usize],
    refined: bool,
    ctx: Context,
) -> Result<Vec<Tried>> {
    let (data, mut rng) = (&Dataset::arranged(points, survey, plan.k, ctx)?, Rng::new(plan.seed));
    let rows = sample(plan, data, &mut rng, ctx.silent())?;
    let sample = rows.as_ref().map(|rows| checked(rows.points(), plan.k, ctx)).transpose()?;
    let mut one = Plan { k: 1, ..plan };
    one.lloyd.rules.fixed = 0;
    let inertia = one.converge(data, Centers::at_rows(data.points(), &[0]), ctx.silent())?.outcome.inertia;
    let whole = Whole { rows: survey.copies.unwrap_or(survey.rows) as f64, inertia };
    let mut scan = Scan { plan, data, sample: sample.as_ref(), whole, tried: Vec::new(), rng, ctx };
    scan.descend(ks)?;
    if refined {
        scan.refine()?;
    }
    Ok(scan.tried)
}

/// A sample that keeps rare distant groups, if the rows are many.
fn sample(plan: Plan, data: &Dataset, rng: &mut Rng, ctx: Context) -> Result<Option<Owned>> {
    let (points, size) = (data.points(), (CENTER_ROWS * plan.k).max(SAMPLE_ROWS));
    if points.rows() <= 2 * size {
        return Ok(None);
    }
    let pilot = sample::draw(points, None, size / 4, rng);
    let seeds = plan.seed_centers(&checked(pilot.points(), plan.k, ctx)?, 0, rng, ctx)?;
    let mut shard = Memory::for_labels(data, plan.k, ctx);
    shard.step(&seeds)?;
    let (inertia, weights) = (shard.inertia(&seeds)?.value(), &shard.totals().weights());
    let guide = Guide { labels: &shard.labels, distances: &shard.distances.unwrap_or_default(), weights, inertia };
    Ok(Some(sample::draw(points, Some(guide), size, rng)))
}

impl Scan<'_> {
    /// Fits each of these rising numbers of clusters.
    fn descend(&mut self, ks: &[usize]) -> Result<()> {
        for (done, &k) in (1..).zip(ks.iter().rev()) {
            self.fit(k)?;
            self.ctx.report(Progress::Search { done, total: ks.len() });
        }
        Ok(())
    }

    /// Halves the gaps beside the best k until both its neighbors have been tried.
    fn refine(&mut self) -> Result<()> {
        while let Some(best) = rank(&self.tried, |score| score.calinski_harabasz, |tried| tried.sound).first() {
            let at = self.place(best.score.k);
            let near = &self.tried[at.saturating_sub(1)..self.tried.len().min(at + 2)];
            let gaps = near.windows(2).map(|pair| (pair[1].score.k - pair[0].score.k, pair[0].score.k));
            match gaps.max() {
                Some((gap, below)) if gap > 1 => self.fit(below + gap / 2)?,
                _ => break,
            }
        }
        Ok(())
    }

    fn place(&self, k: usize) -> usize {
        self.tried.partition_point(|tried| tried.score.k < k)
    }

    fn fit(&mut self, k: usize) -> Result<()> {
        let (plan, at, ctx) = (Plan { k, ..self.plan }, self.place(k), self.ctx.silent());
        let (rules, rows) = (plan.lloyd.rules, self.sample.unwrap_or(self.data));
        let mut centers = match self.tried.get(at) {
            Some(above) => merged(above, k, rules, ctx)?,
            None => plan.seed_centers(rows, 0, &mut self.rng, ctx)?,
        };
        let budget = Budget {
            trials: 0.5,
            patience: 0.0,
            failures: 2.0,
            polish: false,
            generations: 0,
            length: 1.0,
            ..plan.budget(rows)
        };
        let mut shard = Memory::new(rows, k, ctx)?;
        improve::search(rows, &mut shard, &mut centers, rules, budget, &mut self.rng, ctx)?;
        if self.sample.is_some() {
            shard = Memory::for_labels(self.data, k, ctx);
        }
        self.tried.insert(at, Tried::new(rules.finish(&mut shard, centers)?, rules.fixed, self.whole));
        Ok(())
    }
}

/// Merges the pair of clusters that raises inertia least, until `k` are left. A fixed center takes
/// in a free one without moving.
fn merged(above: &Tried, k: usize, Rules { fixed, unit, .. }: Rules, ctx: Context) -> Result<Centers> {
    let (mut centers, mut weights) = (above.centers.clone(), above.weights.clone());
    let mut alive: Vec<u32> = (0..centers.k() as u32).collect();
    // The share of the way that center `into` moves when it takes in `from`.
    let pull = |weights: &[f64], from: usize, into: usize| match into < fixed || weights[from] == 0.0 {
        true => 0.0,
        false => weights[from] / (weights[from] + weights[into]),
    };
    // For each free center, the cheapest merge into an earlier one, or `None` if that is out of date.
    let mut cheapest: Vec<Option<(f64, usize)>> = vec![None; centers.k()];
    while alive.len() > k {
        ctx.check()?;
        let cost = |from: usize, into: usize| {
            let apart = between(ctx.level, centers.row(from), centers.row(into));
            (weights[from] * (1.0 - pull(&weights, from, into)) * apart, into)
        };
        let mut best = (f64::INFINITY, alive.len() - 1, 0);
        for (at, &from) in alive.iter().enumerate().skip(fixed.max(1)) {
            let (cost, into) = *cheapest[from as usize].get_or_insert_with(|| {
                let costs = alive[..at].iter().map(|&into| cost(from as usize, into as usize));
                costs.fold((f64::INFINITY, 0), |least, next| if next.0 < least.0 { next } else { least })
            });
            if cost < best.0 {
                best = (cost, at, into);
            }
        }
        let (from, into) = (alive.remove(best.1) as usize, best.2);
        let (share, other) = (pull(&weights, from, into), centers.row(from).to_vec());
        centers.row_mut(into).iter_mut().zip(other).for_each(|(x, other)| *x += share * (other - *x));
        if unit && share > 0.0 {
            normalize(centers.row_mut(into));
        }
        weights[into] += weights[from];
        // A merged pair is never cheaper to join than the cheaper of its halves was.
        cheapest[into] = None;
        for known in &mut cheapest {
            known.take_if(|(_, partner)| *partner == from || *partner == into);
        }
    }
    Ok(centers.select(&alive))
}
