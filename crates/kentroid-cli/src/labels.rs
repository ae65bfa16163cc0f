//! The cluster and the distance of every row of a table, in memory or on disk.

use std::ops::Range;

use anyhow::Result;

use crate::machine::Machine;
use crate::store::{Buffer, Store, Window};

/// Rows are visited this many at a time.
const STEP: usize = 1 << 18;

/// [`Labels`] while they are found. A row that gets none counts as skipped.
pub struct Labeling {
    clusters: Buffer,
    distances: Option<Buffer>,
    rows: usize,
}

impl Labeling {
    pub fn new(rows: usize, with_distances: bool, machine: &Machine) -> Result<Self> {
        // Labels stand beside the rows, so they stay in memory only if they are few.
        let buffer = |size: usize| machine.buffer(rows, size, 8);
        Ok(Self { clusters: buffer(4)?, distances: with_distances.then(|| buffer(8)).transpose()?, rows })
    }

    /// Labels some rows, given in rising order, with their clusters and squared distances.
    pub fn set(&self, rows: impl Iterator<Item = usize>, clusters: &[u32], squares: &[f64]) -> Result<()> {
        let mut rows = rows.peekable();
        let Some(&first) = rows.peek() else { return Ok(()) };
        let (mut numbers, mut distances) = (Vec::with_capacity(clusters.len()), Vec::with_capacity(squares.len()));
        for (index, (row, cluster)) in rows.zip(clusters).enumerate() {
            numbers.resize(row - first, 0);
            numbers.push(cluster + 1);
            if self.distances.is_some() {
                distances.resize(row - first, 0.0);
                distances.push(squares[index].sqrt());
            }
        }
        self.clusters.write(first, &numbers)?;
        self.distances.as_ref().map_or(Ok(()), |buffer| buffer.write(first, &distances))
    }

    pub fn finish(self) -> Labels {
        Labels { clusters: self.clusters.finish(), distances: self.distances.map(Buffer::finish), rows: self.rows }
    }
}

pub struct Labels {
    /// One more than each row's cluster, or zero for a skipped row.
    clusters: Store,
    distances: Option<Store>,
    pub rows: usize,
}

/// A row that was not skipped.
#[derive(Clone, Copy)]
pub struct Labeled {
    /// Its number among the table's rows, and among those that were not skipped.
    pub row: usize,
    pub used: usize,
    pub cluster: usize,
    /// Zero if distances were not kept.
    pub distance: f64,
}

/// The labels of some consecutive rows.
pub struct LabelWindow {
    first: usize,
    clusters: Window<u32>,
    distances: Option<Window<f64>>,
}

impl LabelWindow {
    /// The cluster and the distance of a row of the table.
    #[inline]
    pub fn get(&self, row: usize) -> Option<(u32, f64)> {
        let cluster = self.clusters[row - self.first].checked_sub(1)?;
        Some((cluster, self.distances.as_ref().map_or(0.0, |distances| distances[row - self.first])))
    }
}

impl Labels {
    pub fn window(&self, rows: Range<usize>) -> Result<LabelWindow> {
        let distances = self.distances.as_ref().map(|store| store.values(rows.clone())).transpose()?;
        Ok(LabelWindow { first: rows.start, clusters: self.clusters.values(rows)?, distances })
    }

    /// Consecutive ranges that cover the rows, each small enough for a window.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.rows).step_by(STEP).map(|start| start..self.rows.min(start + STEP))
    }

    pub fn for_each(&self, mut visit: impl FnMut(Labeled)) -> Result<()> {
        let mut used = 0;
        for rows in self.ranges() {
            let window = self.window(rows.clone())?;
            let distances = window.distances.as_deref().unwrap_or_default();
            for (index, &number) in window.clusters.iter().enumerate().filter(|&(_, &number)| number > 0) {
                let distance = distances.get(index).copied().unwrap_or(0.0);
                visit(Labeled { row: rows.start + index, used, cluster: number as usize - 1, distance });
                used += 1;
            }
        }
        Ok(())
    }
}
