//! Fits many k, each from the solution above it.
//!
//! Too many centers leave no true cluster without one, and Ward's rule ("Hierarchical grouping to
//! optimize an objective function", 1963) tells which are spare. So going down needs little search.

use super::{Score, rank};
use crate::control::Context;
use crate::dataset::Dataset;
use crate::effort::Plan;
use crate::kernel::exact::between;
use crate::lloyd::{Outcome, Rules, normalize};
use crate::points::Survey;
use crate::rng::Rng;
use crate::{Centers, Points, Progress, Result};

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
    data: Dataset<'a>,
    whole: Whole,
    /// In rising order of k.
    tried: Vec<Tried>,
    rng: Rng,
    ctx: Context<'a>,
}

impl<'a> Scan<'a> {
    pub fn new(plan: Plan<'a>, points: Points<'a>, survey: Survey, ctx: Context<'a>) -> Result<Self> {
        let data = Dataset::arranged(points, survey, plan.k, ctx)?;
        let mut one = Plan { k: 1, ..plan };
        one.lloyd.rules.fixed = 0;
        let inertia = one.converge(&data, Centers::at_rows(data.points(), &[0]), ctx.silent())?.outcome.inertia;
        let whole = Whole { rows: survey.copies.unwrap_or(survey.rows) as f64, inertia };
        Ok(Self { plan, data, whole, tried: Vec::new(), rng: Rng::new(plan.seed), ctx })
    }

    /// Fits each of these rising numbers of clusters.
    pub fn descend(&mut self, ks: &[usize]) -> Result<()> {
        for (done, &k) in (1..).zip(ks.iter().rev()) {
            self.fit(k)?;
            self.ctx.report(Progress::Search { done, total: ks.len() });
        }
        Ok(())
    }

    /// Halves the gaps beside the best k until both its neighbors have been tried.
    pub fn refine(&mut self) -> Result<()> {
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

    pub fn finish(self) -> Vec<Tried> {
        self.tried
    }

    fn place(&self, k: usize) -> usize {
        self.tried.partition_point(|tried| tried.score.k < k)
    }

    fn fit(&mut self, k: usize) -> Result<()> {
        let (plan, at, ctx) = (Plan { k, ..self.plan }, self.place(k), self.ctx.silent());
        let fixed = plan.lloyd.rules.fixed;
        let start = match self.tried.get(at) {
            Some(above) => merged(above, k, plan.lloyd.rules, ctx)?,
            None => plan.seed_centers(&self.data, 0, &mut self.rng, ctx)?,
        };
        let outcome = plan.converge(&self.data, start, ctx)?.outcome;
        self.tried.insert(at, Tried::new(outcome, fixed, self.whole));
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
