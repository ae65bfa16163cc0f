//! The filtering algorithm (Kanungo et al., "An efficient k-means clustering algorithm", 2002).
//!
//! Centers are passed down a tree of boxes. At each box, the center nearest its middle knocks out
//! every center that it beats at all corners. With one center left, the box's rows all take its
//! label unread. At a leaf, those left are compared exactly.
//!
//! Invariant: a center is dropped only if it loses everywhere in the box by more than rounding.
//! Memory: none beyond the tree.

use super::Assign;
use crate::control::Context;
use crate::dataset::{Corner, Node, Tree, corners};
use crate::kernel::dispatch;
use crate::kernel::tile::{TILE, Tile};
use crate::{Centers, Error, Points, Result};
use fearless_simd::{f64x4, prelude::*};

/// The lead that knocks a center out, as a share of the distances involved: far above their rounding.
const LEAD: f64 = 1e-12;
/// Every task starts from all the centers, so tasks are few; but not so large that they delay cancelling.
const MAX_TASK_ROWS: usize = 1 << 18;

pub(super) struct Boxes<'a> {
    pub points: Points<'a>,
    pub tree: &'a Tree,
}

impl Assign for Boxes<'_> {
    fn assign(&mut self, centers: &Centers, mut labels: &mut [u32], ctx: Context) -> Result<()> {
        let padded = corners(centers);
        let ctx = ctx.for_work(8 * labels.len());
        let size = if ctx.threads == 1 { labels.len() } else { labels.len() / (3 * ctx.threads) };
        let roots = self.tree.cover(size.min(MAX_TASK_ROWS));
        let tasks = roots
            .into_iter()
            .filter_map(|root| Some((root, labels.split_off_mut(..self.tree.nodes[root].rows().len())?)));
        ctx.map(
            tasks,
            |(root, labels)| dispatch!(ctx.level, simd => self.descend(simd, root, centers, &padded, labels)),
        )
        .map(drop)
    }
}

impl Boxes<'_> {
    #[inline(always)]
    fn descend<S: Simd>(
        &self,
        simd: S,
        root: usize,
        centers: &Centers,
        padded: &[Corner],
        labels: &mut [u32],
    ) -> Result<()> {
        let offset = self.tree.nodes[root].rows().start;
        let mut tile = Tile::new(centers.cols());
        // The candidates of all nodes on the path from the root, one list after another.
        let mut lists: Vec<u32> = (0..centers.k() as u32).collect();
        let mut open = vec![(root, 0..lists.len())];
        while let Some((index, inherited)) = open.pop() {
            let node = &self.tree.nodes[index];
            if lists.len() < inherited.end + inherited.len() {
                lists.resize(inherited.end + inherited.len(), 0);
            }
            let (before, kept) = lists.split_at_mut(inherited.end);
            let count = filter(simd, node, padded, &before[inherited.start..], kept);
            let labels = &mut labels[node.rows().start - offset..node.rows().end - offset];
            if count == 1 {
                labels.fill(kept[0]);
            } else if node.right == 0 {
                for (start, labels) in node.rows().step_by(TILE).zip(labels.chunks_mut(TILE)) {
                    tile.load(self.points, start..start + labels.len());
                    if !tile.label(simd, centers, &kept[..count], labels) {
                        return Err(Error::Overflow);
                    }
                }
            } else {
                let list = inherited.end..inherited.end + count;
                open.extend([(node.right as usize, list.clone()), (index + 1, list)]);
            }
        }
        Ok(())
    }
}

/// Copies the candidates that may be nearest somewhere in the box to `kept`, and counts them.
#[inline(always)]
fn filter<S: Simd>(simd: S, node: &Node, centers: &[Corner], candidates: &[u32], kept: &mut [u32]) -> usize {
    let (low, high) = (f64x4::load_array(simd, node.low), f64x4::load_array(simd, node.high));
    let middle = (low + high) * 0.5;
    let (mut leader, mut least) = (candidates[0], f64::INFINITY);
    for &candidate in candidates {
        let apart = f64x4::load_array(simd, centers[candidate as usize]) - middle;
        let distance = (apart * apart).reduce_sum();
        leader = std::hint::select_unpredictable(distance < least, candidate, leader);
        least = if distance < least { distance } else { least };
    }
    let leader = f64x4::load_array(simd, centers[leader as usize]);
    let lead = LEAD * (least + ((high - low) * (high - low)).reduce_sum()) + 1e-300;
    let mut count = 0;
    for &candidate in candidates {
        // The difference of the two distances is linear, so it is least at the corner toward the candidate.
        let center = f64x4::load_array(simd, centers[candidate as usize]);
        let corner = center.simd_gt(leader).select(high, low);
        let (own, leaders) = (center - corner, leader - corner);
        let beaten = (own * own * (1.0 - LEAD) - leaders * leaders).reduce_sum() > lead;
        kept[count] = candidate;
        count += usize::from(!beaten);
    }
    count
}
