//! Bisecting k-means (Steinbach, Karypis and Kumar, 2000): split one cluster in two, until there are `k`.
//!
//! Each cluster carries its own random generator, so its split does not depend on when it is
//! computed. That lets idle threads work ahead on the clusters that are next in line.
//!
//! Memory: a copy of the rows of each cluster while it is being split.

use super::cosine::{Measured, measured_centers};
use super::shared_settings;
use crate::control::Context;
use crate::dataset::Dataset;
use crate::effort::{Plan, Solution, lowest};
use crate::error::require;
use crate::fit::{check_k, surveyed};
use crate::improve::{Patience, descend, sample};
use crate::lloyd::{Lloyd, Run};
use crate::points::Survey;
use crate::rng::Rng;
use crate::shard::{self, Memory, by_coordinates};
use crate::{Centers, Control, Error, Fit, Init, KMeans, Kind, Metric, Model, Points, Progress, Result, Stop, Tree};
use std::str::FromStr;

/// A large cluster's sample has this many rows, or one in [`SAMPLE_STEP`], and is left when a step
/// lowers its inertia by less than [`SAMPLE_FALL`]. On SIFT descriptors that saves a quarter of the time.
const SAMPLE_ROWS: usize = 256;
const SAMPLE_STEP: usize = 16;
const SAMPLE_FALL: f64 = 1e-3;
/// With this share of `tol` as the least fall, momentum ends as low there as plain iterations do with `tol`.
const FALL_PER_TOL: f64 = 0.1;

/// Which cluster is split next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Bisect {
    /// The one with the highest inertia.
    #[default]
    BiggestInertia,
    /// The one with the most weight, for clusters of more even size.
    LargestCluster,
}

impl FromStr for Bisect {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "biggest_inertia" => Ok(Self::BiggestInertia),
            "largest_cluster" => Ok(Self::LargestCluster),
            _ => Err(crate::options::unknown("bisecting strategy", name, "biggest_inertia or largest_cluster")),
        }
    }
}

/// Gives the two centers that a split starts from, for the numbers of the cluster's rows.
type Start<'a> = &'a (dyn Fn(&[u32]) -> Result<Centers> + Sync);

/// The settings of a bisecting fit. Its labels follow the tree of splits, so a row may have a
/// nearer center than its own.
///
/// ```
/// use kentroid::{BisectingKMeans, Points};
///
/// let fit = BisectingKMeans::new(3).fit(Points::new(&[0.0, 1.0, 2.0, 10.0, 11.0, 100.0], 1)?)?;
/// assert_eq!(fit.model.centers.as_slice(), [1.0, 10.5, 100.0]);
/// # Ok::<(), kentroid::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct BisectingKMeans {
    /// The settings of one split.
    base: KMeans,
    k: usize,
    strategy: Bisect,
}

impl BisectingKMeans {
    /// A fit of `k` clusters, with one random start for each split, and seed 0.
    pub fn new(k: usize) -> Self {
        Self { base: KMeans::new(k.min(2)).init(Init::Random).n_init(1), k, strategy: Bisect::default() }
    }

    shared_settings! {
        /// How each split starts. For centers of your own, see [`fit_from`](Self::fit_from).
        init: Init,
        /// The number of starts for each split (1).
        n_init: usize,
        /// The seed of all random draws.
        seed: u64,
        /// The most iterations in one split (300).
        max_iter: usize,
        /// As [`KMeans::tol`], for each split. One of over 512 rows ends when inertia falls by less than a tenth of it.
        tol: f64,
        /// What "near" means.
        metric: Metric,
    }

    /// Which cluster is split next.
    pub fn bisecting_strategy(self, strategy: Bisect) -> Self {
        Self { strategy, ..self }
    }

    /// Clusters the rows, on all cores.
    pub fn fit(&self, points: Points) -> Result<Fit> {
        self.fit_with(points, Control::new())
    }

    /// Clusters the rows, with a say in threads, progress and cancellation.
    pub fn fit_with(&self, points: Points, control: Control) -> Result<Fit> {
        control.run(self.base.work(points), |ctx| self.fit_in(points, None, ctx))
    }

    /// Starts each split from the two centers that `start` gives for the numbers of the cluster's
    /// rows. It is called `n_init` times a split, one call at a time and in a fixed order.
    pub fn fit_from(&self, points: Points, control: Control, start: Start) -> Result<Fit> {
        control.run(self.base.work(points), |ctx| self.fit_in(points, Some(start), ctx))
    }

    pub(crate) fn fit_in(&self, given: Points, start: Option<Start>, ctx: Context) -> Result<Fit> {
        check_k(self.k, given.rows())?;
        require!(
            !matches!(self.base.init, Init::Centers(_) | Init::Starts(_)),
            "a bisecting fit cannot start from given centers; choose random, k-means++ or farthest"
        );
        let (settings, rows) = (self.base.settled(given)?, Measured::for_fit(given, self.base.metric, ctx)?);
        let (points, plan) = (rows.points(), settings.plan());
        let splitter = Splitter { settings: self, plan, points, survey: surveyed(points, ctx)?, start };
        let mut fit = splitter.grow(ctx)?.into_fit(&splitter, ctx)?;
        rows.label_zeros(&mut fit.labels);
        rows.count_zeros(&mut fit);
        Ok(fit)
    }
}

/// The scores of a cluster whose rows cannot be parted, and of one without any.
const ALIKE: f64 = -1.0;
const EMPTY: f64 = -2.0;

/// A cluster that has not been split.
struct Leaf {
    rows: Vec<u32>,
    center: Vec<f64>,
    weight: f64,
    /// The highest is split next.
    score: f64,
    /// The node of the tree that leads here, unless this is the root.
    node: Option<usize>,
    rng: Rng,
    /// Its split, if that has been worked out.
    halves: Option<Box<([Leaf; 2], Run)>>,
}

/// The splits so far.
struct Growth {
    leaves: Vec<Leaf>,
    nodes: Vec<f64>,
    children: Vec<[u32; 2]>,
    run: Run,
}

struct Splitter<'a> {
    settings: &'a BisectingKMeans,
    plan: Plan<'a>,
    points: Points<'a>,
    survey: Survey,
    start: Option<Start<'a>>,
}

impl Splitter<'_> {
    fn grow(&self, ctx: Context) -> Result<Growth> {
        let (k, rows) = (self.settings.k, (0..self.points.rows() as u32).collect());
        let rng = Rng::new(self.plan.seed);
        let mut root = Leaf { rows, center: Vec::new(), weight: 0.0, score: 0.0, node: None, rng, halves: None };
        let mut run = Run { iterations: 0, stop: Stop::Converged };
        if k == 1 {
            let whole = self.plan.best_start(&Dataset::plain(self.points, self.survey), 1, &mut root.rng, ctx)?;
            (root.center, root.weight) = (whole.outcome.centers.row(0).to_vec(), whole.outcome.weights[0]);
            run = whole.run;
        }
        let mut growth = Growth { leaves: vec![root], nodes: Vec::new(), children: Vec::new(), run };
        // The leaves stand in rising order of score.
        while growth.leaves.len() < k {
            let to_go = k - growth.leaves.len();
            self.work_ahead(&mut growth.leaves, to_go, ctx.silent())?;
            growth.split_last(k);
            ctx.report(Progress::Search { done: growth.children.len(), total: k - 1 });
        }
        Ok(growth)
    }

    /// Works out the split of the last leaf, unless that is done, and of some that are next in line.
    fn work_ahead(&self, leaves: &mut [Leaf], to_go: usize, ctx: Context) -> Result<()> {
        if leaves.last().is_some_and(|leaf| leaf.halves.is_some()) {
            return Ok(());
        }
        // A leaf further back than a third of the splits to go may well be overtaken by new ones.
        let reach = if self.start.is_some() || ctx.threads == 1 { 1 } else { to_go.div_ceil(3) };
        let waiting = |(place, leaf): &(usize, &mut Leaf)| leaf.halves.is_none() && (*place == 0 || leaf.score > 0.0);
        let line = leaves.iter_mut().rev().take(reach).enumerate();
        let mut next: Vec<_> = line.filter(waiting).map(|(_, leaf)| leaf).collect();
        next.sort_by_key(|leaf| std::cmp::Reverse(leaf.rows.len()));
        let rows: usize = next.iter().map(|leaf| leaf.rows.len()).sum();
        let side_by_side = next[0].rows.len() * ctx.threads <= rows + rows / 4;
        let (outer, inner) = if side_by_side { (ctx, ctx.serial()) } else { (ctx.serial(), ctx) };
        outer.map(next, |leaf| self.split(leaf, inner).map(|halves| leaf.halves = Some(Box::new(halves)))).map(drop)
    }

    fn split(&self, leaf: &Leaf, ctx: Context) -> Result<([Leaf; 2], Run)> {
        let copy = leaf.node.map(|_| self.points.select(&leaf.rows));
        let (points, mut rng) = (copy.as_ref().map_or(self.points, |copy| copy.points()), leaf.rng.clone());
        let given = self.given_starts(&leaf.rows, points)?;
        let plan = Plan { init: given.as_ref().unwrap_or(self.plan.init), ..self.plan };
        let (data, starts) = (Dataset::plain(points, self.survey), (0..plan.starts()).map(|start| (start, rng.fork())));
        let halve = |(start, mut rng), ctx: Context| halve(&plan, &data, start, &mut rng, ctx);
        let (Solution { outcome, labels, run }, inertias) =
            lowest(starts, false, ctx, |found: &Halving| found.0.inertia(), halve)?;
        let half = |side: usize| {
            let (weight, inertia) = (outcome.weights[side], inertias[side]);
            let own = leaf.rows.iter().zip(&labels).filter(|&(_, &label)| label as usize == side);
            Leaf {
                rows: own.map(|(&row, _)| row).collect(),
                center: outcome.centers.row(side).to_vec(),
                weight,
                score: match self.settings.strategy {
                    _ if weight == 0.0 => EMPTY,
                    _ if inertia == 0.0 || outcome.weights.contains(&0.0) => ALIKE,
                    Bisect::BiggestInertia => inertia,
                    Bisect::LargestCluster => weight,
                },
                node: None,
                rng: rng.fork(),
                halves: None,
            }
        };
        Ok(([0, 1].map(half), run))
    }

    fn given_starts(&self, rows: &[u32], points: Points) -> Result<Option<Init>> {
        let Some(start) = self.start else { return Ok(None) };
        let checked = |_| {
            let centers = start(rows)?;
            centers.check_width(points.cols())?;
            require!(centers.k() == 2, "a split starts from 2 centers, not {}", centers.k());
            Ok(measured_centers(&centers, self.settings.base.metric)?.into_owned())
        };
        Ok(Some(Init::Starts((0..self.plan.starts()).map(checked).collect::<Result<_>>()?)))
    }
}

/// Two clusters, and the inertia of each.
type Halving = (Solution, [f64; 2]);

/// One start of a split. In a large cluster the centers travel far and slowly, so they go most of
/// the way on a sample, and all of it with momentum.
fn halve(plan: &Plan, data: &Dataset, start: usize, rng: &mut Rng, ctx: Context) -> Result<Halving> {
    let (points, Lloyd { rules, max_iter, tol, .. }) = (data.points(), plan.lloyd);
    let mut shard = Memory::new(data, 2, ctx)?;
    let (large, patience) = (points.rows() > 2 * SAMPLE_ROWS, |fall| Patience { fall, max_iter, target: None });
    // The other ways to start are meant to find rare far rows, which a sample may lack.
    let mut centers = if large && *plan.init == Init::Random {
        let sample = sample::draw(points, None, SAMPLE_ROWS.max(points.rows() / SAMPLE_STEP), rng);
        let sample = Dataset::plain(sample.points(), Survey::of(sample.points(), ctx)?);
        let mut centers = plan.seed_centers(&sample, start, rng, ctx)?;
        descend(&mut Memory::new(&sample, 2, ctx)?, &mut centers, rules, patience(SAMPLE_FALL), ctx)?;
        centers
    } else {
        plan.seed_centers(data, start, rng, ctx)?
    };
    let run = if large {
        descend(&mut shard, &mut centers, rules, patience(tol * FALL_PER_TOL), ctx)?.run
    } else {
        plan.lloyd.run(&mut shard, &mut centers, ctx)?
    };
    shard.distances = Some(Vec::new());
    let (outcome, mut inertias) = (rules.finish(&mut shard, centers)?, [0.0; 2]);
    for (row, distance) in shard.distances.iter().flatten().enumerate() {
        inertias[shard.labels[row] as usize] += points.weight(row) * distance;
    }
    Ok((Solution { outcome, labels: shard.labels, run }, inertias))
}

impl Growth {
    /// Replaces the last leaf by its halves. If one would be empty, that waits until no leaf can be parted.
    fn split_last(&mut self, k: usize) {
        let Some(mut leaf) = self.leaves.pop() else { return };
        let parted = |halves: &([Leaf; 2], Run)| halves.0.iter().all(|half| half.weight > 0.0);
        let Some(found) = leaf.halves.take_if(|halves| leaf.score < 0.0 || parted(halves)) else {
            return self.insert(Leaf { score: ALIKE, ..leaf });
        };
        let (split, node, (halves, run)) = (self.children.len(), leaf.node, *found);
        if let Some(node) = node {
            self.children[node / 2][node % 2] = (k + split) as u32;
        }
        self.children.push([0; 2]);
        self.run.iterations = self.run.iterations.max(run.iterations);
        self.run.stop = if self.run.stop == Stop::MaxIter { Stop::MaxIter } else { run.stop };
        for (side, half) in halves.into_iter().enumerate() {
            self.nodes.extend(&half.center);
            self.insert(Leaf { node: Some(2 * split + side), ..half });
        }
    }

    fn insert(&mut self, leaf: Leaf) {
        self.leaves.insert(self.leaves.partition_point(|other| other.score < leaf.score), leaf);
    }

    /// Numbers the leaves by falling weight.
    fn into_fit(mut self, splitter: &Splitter, ctx: Context) -> Result<Fit> {
        let (points, leaves) = (splitter.points, &mut self.leaves);
        leaves.sort_by(|a, b| b.weight.total_cmp(&a.weight).then_with(|| by_coordinates(&a.center, &b.center)));
        let mut labels = vec![0; points.rows()];
        for (leaf, label) in leaves.iter().zip(0..) {
            leaf.rows.iter().for_each(|&row| labels[row as usize] = label);
            if let Some(node) = leaf.node {
                self.children[node / 2][node % 2] = label;
            }
        }
        let centers = Centers::trusted(leaves.iter().flat_map(|leaf| &leaf.center).copied().collect(), points.cols());
        let nodes = if self.nodes.is_empty() { centers.clone() } else { Centers::trusted(self.nodes, points.cols()) };
        let inertia = shard::inertia(points, &centers, Some(&labels), ctx)?.value();
        let (precision, metric) = (splitter.plan.lloyd.rules.precision, splitter.settings.base.metric);
        let kind = Kind::Bisecting { tree: Tree { nodes, children: self.children } };
        Ok(Fit {
            model: Model { centers, precision, metric, kind },
            labels,
            inertia,
            iterations: self.run.iterations,
            stop: self.run.stop,
            weights: leaves.iter().map(|leaf| leaf.weight).collect(),
            fixed: 0,
        })
    }
}
