//! Limits on the number of rows in a cluster (Bradley, Bennett and Demiriz, "Constrained k-means
//! clustering", 2000): Lloyd's loop, with the cheapest assignment that keeps the limits in place
//! of the nearest center. [`transport`](super::transport) finds it.

use super::transport::Transport;
use crate::assign::Assign;
use crate::control::Context;
use crate::dataset::Dataset;
use crate::effort::{Plan, Solution, lowest};
use crate::error::require;
use crate::rng::Rng;
use crate::shard::Memory;
use crate::{Centers, Effort, Init, Points, Result};

/// The solver keeps 16 bytes for each pair of clusters: 1 GB at this many.
const MAX_CLUSTERS: usize = 8192;

/// The fewest and the most rows in a cluster.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub min: usize,
    pub max: usize,
}

impl Limits {
    /// `None` if the limits rule nothing out, and an error if they rule everything out.
    pub fn new(min: Option<usize>, max: Option<usize>, k: usize, rows: usize) -> Result<Option<Self>> {
        if let (Some(min), Some(max)) = (min, max) {
            require!(min <= max, "size_min is {min}, which is above size_max, {max}");
        }
        let (min, max) = (min.unwrap_or(0), max.unwrap_or(rows).min(rows));
        let (needed, room) = (k as u128 * min as u128, k as u128 * max as u128);
        require!(
            needed <= rows as u128,
            "size_min is too high: {k} clusters x {min} rows = {needed} rows, but there are only {rows}; use at most {}",
            rows / k
        );
        require!(
            room >= rows as u128,
            "size_max is too low: {k} clusters x {max} rows = {room} rows, but there are {rows}; use at least {}",
            rows.div_ceil(k)
        );
        let binding = min > 0 || max < rows;
        require!(!binding || k <= MAX_CLUSTERS, "size limits work for up to {MAX_CLUSTERS} clusters, not {k}");
        Ok(binding.then_some(Self { min, max }))
    }

    /// The best of some starts, for rows that stand as the caller gave them.
    ///
    /// Every effort but `Textbook` first fits without limits, which is the answer if it happens to
    /// keep them, and else one more start. Its other added starts are random rows, which follow
    /// the density of the data as clusters of even size do.
    pub fn solve(self, plan: &Plan, data: &Dataset, ctx: Context) -> Result<Solution> {
        let mut starts = Vec::new();
        if plan.effort != Effort::Textbook {
            let free = plan.solve(data, ctx)?;
            if self.allow(&free.labels, plan.k) {
                return Ok(free);
            }
            starts.push(free.outcome.centers);
        }
        let (asked, added) = match plan.effort {
            Effort::Textbook => (plan.starts(), 0),
            Effort::Fast => (plan.n_init.map_or(0, |_| plan.starts()), 0),
            Effort::Auto => (plan.starts(), 2),
            Effort::Best => (plan.starts(), 30),
        };
        let (random, rng) = (Plan { init: &Init::Random, ..*plan }, &mut Rng::new(plan.seed));
        for start in 0..asked + added {
            let plan = if start < asked { plan } else { &random };
            starts.push(plan.seed_centers(data, start, &mut rng.fork(), ctx)?);
        }
        // Mending the sizes is work for one thread, so starts run side by side.
        lowest(starts.into_iter(), true, ctx, Solution::inertia, |centers, ctx| {
            let assign = Limited { points: data.points(), limits: self, prices: vec![0.0; plan.k] };
            plan.converge_in(Memory::with(data, plan.k, Box::new(assign), ctx), centers, ctx)
        })
    }

    fn allow(self, labels: &[u32], k: usize) -> bool {
        let mut sizes = vec![0; k];
        labels.iter().for_each(|&label| sizes[label as usize] += 1);
        sizes.iter().all(|size| (self.min..=self.max).contains(size))
    }
}

/// Labels rows within the limits, starting from the prices that suited the last centers.
struct Limited<'a> {
    points: Points<'a>,
    limits: Limits,
    prices: Vec<f64>,
}

impl Assign for Limited<'_> {
    fn assign(&mut self, centers: &Centers, labels: &mut [u32], ctx: Context) -> Result<()> {
        let mut solve =
            |prices: &[f64]| Transport::open(self.points, centers, self.limits, prices, labels, ctx)?.solve();
        let (mut prices, cost) = solve(&self.prices)?;
        // Prices left by far-off centers can be so high that they round the costs away.
        if self.prices.iter().any(|price| price.abs() > cost) {
            prices = solve(&vec![0.0; centers.k()])?.0;
        }
        self.prices = prices;
        Ok(())
    }

    fn renumber(&mut self, order: &[u32]) -> bool {
        self.prices = order.iter().map(|&center| self.prices[center as usize]).collect();
        // The labels are as cheap as before, and solving again could only settle ties another way.
        true
    }
}
