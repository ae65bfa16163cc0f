//! The tree of a bisecting model, and how rows go down it.

use crate::control::Context;
use crate::kernel::{dispatch, exact};
use crate::points::Survey;
use crate::{Centers, Error, Points, Result};

/// The splits of a bisecting fit. Split 0 is the root.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    /// Split `s` sends a row to the nearer of nodes `2s` and `2s + 1`. Without splits, this is the one center.
    pub nodes: Centers,
    /// Where each side of each split leads: below `k` to that cluster, else to split `child - k`.
    pub children: Vec<[u32; 2]>,
}

impl Tree {
    /// Whether every walk from the root ends, and each cluster and later split has one parent.
    pub(crate) fn leads_to(&self, centers: &Centers) -> bool {
        let (k, splits) = (centers.k(), self.children.len());
        let mut has_parent = vec![false; k + splits];
        splits + 1 == k
            && self.nodes.cols() == centers.cols()
            && (splits == 0 || self.nodes.k() == 2 * splits)
            && self.children.iter().flatten().enumerate().all(|(node, &child)| {
                let child = child as usize;
                (child < k || child - k > node / 2)
                    && has_parent.get_mut(child).is_some_and(|seen| !std::mem::replace(seen, true))
            })
    }

    /// The cluster that each unchecked row ends in.
    pub(crate) fn labels(&self, points: Points, ctx: Context) -> Result<Vec<u32>> {
        let k = self.children.len() + 1;
        if k == 1 {
            return Survey::of(points, ctx).map(|_| vec![0; points.rows()]);
        }
        let (size, mut labels) = (points.task_rows().div_ceil(8), vec![0; points.rows()]);
        let finite = ctx.map(points.ranges(size).zip(labels.chunks_mut(size)), |(rows, labels)| {
            let mut finite = true;
            dispatch!(ctx.level, simd => for (row, label) in rows.zip(labels) {
                let (row, mut child) = (points.row(row), k);
                while let Some(split) = child.checked_sub(k) {
                    let first = exact::distance(simd, row, &self.nodes, 2 * split);
                    let second = exact::distance(simd, row, &self.nodes, 2 * split + 1);
                    finite &= first.min(second).is_finite();
                    child = self.children[split][usize::from(second < first)] as usize;
                }
                *label = child as u32;
            });
            Ok(finite)
        })?;
        match finite.contains(&false) {
            true => Err(Survey::blame(Error::Overflow, points, ctx)),
            false => Ok(labels),
        }
    }
}
