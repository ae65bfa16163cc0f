//! The cheapest assignment of rows to centers within size limits: a transportation problem, solved
//! by successive shortest paths on a graph of the clusters alone (Tokuyama and Nakano, 1995).
//!
//! Each cluster has a price, and each row stands where its cost plus the price is least. No other
//! assignment with the same sizes is then cheaper. Each cluster also has a quota within the limits:
//! the most if its price is above that of a *hub*, and the least if it is below. While a cluster
//! is over its quota, one row's worth is passed along the cheapest chain to one that is under, and
//! the prices change so that all this stays true. A link through the hub moves quota, not a row.
//!
//! Memory: the cheapest move between each pair of clusters, and a queue for the pairs that are used.

use super::sizes::Limits;
use crate::control::Context;
use crate::kernel::{Level, dispatch, exact};
use crate::points::typed;
use crate::{Centers, Error, Points, Result};
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::{Mutex, PoisonError};

/// Multiply-adds in one task.
const TASK_WORK: usize = 1 << 18;

/// What it costs to send a row from its cluster to another.
#[derive(Clone, Copy, PartialEq)]
struct Move {
    cost: f64,
    row: u32,
}

const NO_MOVE: Move = Move { cost: f64::INFINITY, row: u32::MAX };

impl Eq for Move {}

impl Ord for Move {
    /// The cheapest is the greatest, and comes first out of a heap.
    fn cmp(&self, other: &Self) -> Ordering {
        other.cost.total_cmp(&self.cost).then(other.row.cmp(&self.row))
    }
}

impl PartialOrd for Move {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

struct Cluster {
    /// Its rows, and some that have left.
    members: Vec<u32>,
    /// The cheapest move to each cluster. If that row has left, its cost is still a lower bound.
    exits: Vec<Move>,
    /// All moves to the clusters whose cheapest has been used up.
    queues: Vec<(usize, BinaryHeap<Move>)>,
}

impl Cluster {
    /// Takes in a row with these costs, of which `own` is the one here.
    fn admit(&mut self, row: u32, costs: &[f64], own: f64) {
        self.members.push(row);
        for (exit, cost) in self.exits.iter_mut().zip(costs) {
            if cost - own <= exit.cost {
                *exit = Move { cost: cost - own, row }.max(*exit);
            }
        }
        self.queues.iter_mut().for_each(|(to, queue)| queue.push(Move { cost: costs[*to] - own, row }));
    }
}

/// An assignment on its way to the limits. The nodes are the clusters, and last the hub.
pub(super) struct Transport<'a> {
    points: Points<'a>,
    centers: &'a Centers,
    limits: Limits,
    labels: &'a mut [u32],
    /// Each row's cost where it stands.
    costs: Vec<f64>,
    clusters: Vec<Cluster>,
    quotas: Vec<usize>,
    prices: Vec<f64>,
    /// What each node has to pass on. The hub's is the sum of the quotas less the rows.
    excess: Vec<i64>,
    ctx: Context<'a>,
}

/// Writes a row's squared distance to each center.
fn measure(level: Level, points: Points, row: usize, centers: &Centers, out: &mut [f64]) {
    let row = points.row(row);
    dispatch!(level, simd => match row.columns {
        None => typed!(row.values, values => for (out, center) in out.iter_mut().zip(centers.iter()) {
            *out = exact::dense(simd, values, center);
        }),
        Some(_) => out.iter_mut().enumerate().for_each(|(center, out)| *out = exact::distance(simd, row, centers, center)),
    })
}

impl<'a> Transport<'a> {
    /// Puts each row where it is cheapest at these prices, ties to the nearest center.
    pub fn open(
        points: Points<'a>,
        centers: &'a Centers,
        limits: Limits,
        prices: &[f64],
        labels: &'a mut [u32],
        ctx: Context<'a>,
    ) -> Result<Self> {
        let k = centers.k();
        let empty = |_| Mutex::new(Cluster { members: Vec::new(), exits: vec![NO_MOVE; k], queues: Vec::new() });
        let (clusters, mut costs): (Vec<_>, _) = ((0..k).map(empty).collect(), vec![0.0; points.rows()]);
        let size = (TASK_WORK / (k * points.row_cost())).max(1);
        let tasks = points.ranges(size).zip(labels.chunks_mut(size).zip(costs.chunks_mut(size)));
        let place = |all: &mut Vec<f64>, row: usize| {
            measure(ctx.level, points, row, centers, all);
            let (weight, mut best, mut finite) = (points.weight(row), (f64::INFINITY, 0.0, 0), true);
            for (center, (cost, price)) in all.iter_mut().zip(prices).enumerate() {
                let distance = std::mem::replace(cost, weight * *cost);
                finite &= cost.is_finite();
                if *cost + price <= best.0 && (*cost + price < best.0 || distance < best.1) {
                    best = (*cost + price, distance, center);
                }
            }
            clusters[best.2].lock().unwrap_or_else(PoisonError::into_inner).admit(row as u32, all, all[best.2]);
            finite.then_some((best.2 as u32, all[best.2])).ok_or(Error::Overflow)
        };
        ctx.map_with(
            tasks,
            || vec![0.0; k],
            |all, (rows, (labels, costs))| {
                let mut rows = rows.zip(labels.iter_mut().zip(costs));
                rows.try_for_each(|(row, (label, cost))| place(all, row).map(|found| (*label, *cost) = found))
            },
        )?;
        let clusters: Vec<Cluster> =
            clusters.into_iter().map(|cluster| cluster.into_inner().unwrap_or_else(PoisonError::into_inner)).collect();
        let quota = |(cluster, &price): (&Cluster, &f64)| match price {
            price if price > 0.0 => limits.max,
            price if price < 0.0 => limits.min,
            _ => cluster.members.len().clamp(limits.min, limits.max),
        };
        let quotas: Vec<usize> = clusters.iter().zip(prices).map(quota).collect();
        let mut excess: Vec<i64> =
            clusters.iter().zip(&quotas).map(|(cluster, &quota)| cluster.members.len() as i64 - quota as i64).collect();
        excess.push(-excess.iter().sum::<i64>());
        let prices = [prices, &[0.0]].concat();
        Ok(Self { points, centers, limits, labels, costs, clusters, quotas, prices, excess, ctx })
    }

    /// Brings every cluster within the limits. Returns their prices over the hub's, and the total cost.
    pub fn solve(mut self) -> Result<(Vec<f64>, f64)> {
        let hub = self.hub();
        // Sources take turns, so that no one's price runs far ahead and makes all paths long.
        while self.excess.iter().any(|&excess| excess > 0) {
            for source in 0..=hub {
                if self.excess[source] > 0 {
                    self.ctx.check()?;
                    let (sink, before) = self.cheapest_chain(source)?;
                    self.pass_along(source, sink, &before);
                }
            }
        }
        let Limits { min, max } = self.limits;
        let price = |(&quota, price): (&usize, &f64)| match price - self.prices[hub] {
            // Anything else is rounding.
            price if (price > 0.0 && quota == max) || (price < 0.0 && quota == min) => price,
            _ => 0.0,
        };
        Ok((self.quotas.iter().zip(&self.prices).map(price).collect(), self.costs.iter().sum()))
    }

    fn hub(&self) -> usize {
        self.clusters.len()
    }

    /// The cost of a link at today's prices, which only rounding can make negative.
    #[inline(always)]
    fn link(&self, from: usize, to: usize) -> f64 {
        let open = |open: bool| if open { 0.0 } else { f64::INFINITY };
        let cost = match self.clusters.get(from).map(|cluster| cluster.exits.get(to)) {
            Some(Some(exit)) => exit.cost,
            Some(None) => open(self.quotas[from] < self.limits.max),
            None => open(self.quotas[to] > self.limits.min),
        };
        (cost + (self.prices[to] - self.prices[from])).max(0.0)
    }

    /// Dijkstra's search for the nearest node that is short. Returns it and the node before each,
    /// and raises the prices so that the chain costs nothing.
    fn cheapest_chain(&mut self, source: usize) -> Result<(usize, Vec<usize>)> {
        let hub = self.hub();
        let (mut lengths, mut before) = (vec![f64::INFINITY; hub + 1], vec![source; hub + 1]);
        let (mut open, mut settled): (Vec<usize>, Vec<usize>) = ((0..=hub).collect(), Vec::new());
        let (mut node, mut place) = (source, source);
        lengths[source] = 0.0;
        loop {
            let from = before[node];
            let fresh = node == source || from.max(node) == hub || self.exit_stands(from, node);
            if !fresh {
                self.renew_exit(from, node);
                let ways = settled.iter().map(|&from| (lengths[from] + self.link(from, node), from));
                (lengths[node], before[node]) = ways.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.0, source));
            } else if self.excess[node] < 0 {
                settled.iter().for_each(|&passed| self.prices[passed] += lengths[node] - lengths[passed]);
                return Ok((node, before));
            } else {
                settled.push(open.swap_remove(place));
            }
            let mut least = f64::INFINITY;
            for (at, &to) in open.iter().enumerate() {
                let length = if fresh { lengths[node] + self.link(node, to) } else { f64::INFINITY };
                if length < lengths[to] {
                    (lengths[to], before[to]) = (length, node);
                }
                if lengths[to] < least {
                    (least, place) = (lengths[to], at);
                }
            }
            node = *open.get(place).filter(|_| least.is_finite()).ok_or(Error::Overflow)?;
        }
    }

    fn exit_stands(&self, from: usize, to: usize) -> bool {
        self.labels[self.clusters[from].exits[to].row as usize] as usize == from
    }

    /// Finds the cheapest move between two clusters among the rows that are still there.
    fn renew_exit(&mut self, from: usize, to: usize) {
        let (points, cluster) = (self.points, &mut self.clusters[from]);
        let stays = |row: u32| self.labels[row as usize] as usize == from;
        let place = cluster.queues.iter().position(|queue| queue.0 == to).unwrap_or_else(|| {
            let way = |&row: &u32| {
                let distance = exact::to_center(self.ctx.level, points.row(row as usize), self.centers, to);
                Move { cost: points.weight(row as usize) * distance - self.costs[row as usize], row }
            };
            cluster.members.retain(|&row| stays(row));
            cluster.queues.push((to, cluster.members.iter().map(way).collect()));
            cluster.queues.len() - 1
        });
        let queue = &mut cluster.queues[place].1;
        while queue.peek().is_some_and(|next| !stays(next.row)) {
            queue.pop();
        }
        cluster.exits[to] = queue.peek().copied().unwrap_or(NO_MOVE);
    }

    /// Makes the moves of a chain, from its end, so that no new arrival changes an exit still to be used.
    fn pass_along(&mut self, source: usize, sink: usize, before: &[usize]) {
        let (hub, mut to) = (self.hub(), sink);
        let mut costs = vec![0.0; hub];
        self.excess[source] -= 1;
        self.excess[sink] += 1;
        while to != source {
            match before[to] {
                from if from == hub => self.quotas[to] -= 1,
                from if to == hub => self.quotas[from] += 1,
                from => {
                    let row = self.clusters[from].exits[to].row as usize;
                    measure(self.ctx.level, self.points, row, self.centers, &mut costs);
                    costs.iter_mut().for_each(|cost| *cost *= self.points.weight(row));
                    (self.labels[row], self.costs[row]) = (to as u32, costs[to]);
                    self.clusters[to].admit(row as u32, &costs, costs[to]);
                }
            }
            to = before[to];
        }
    }
}
