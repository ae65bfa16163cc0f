//! The centers of the clusters.

use crate::error::require;
use crate::points::Support;
use crate::{Error, Points, Precision, Result};
use std::sync::OnceLock;

/// `k` centers of `cols` finite coordinates each, held as float64.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Centers {
    values: Vec<f64>,
    cols: usize,
    /// Squared lengths, which only distances to sparse rows need.
    #[serde(skip)]
    norms: OnceLock<Vec<f64>>,
    #[serde(skip)]
    support: OnceLock<Support>,
}

impl PartialEq for Centers {
    fn eq(&self, other: &Self) -> bool {
        self.cols == other.cols && self.values == other.values
    }
}

impl Centers {
    /// Centers of `cols` coordinates each, one after another.
    pub fn new(values: Vec<f64>, cols: usize) -> Result<Self> {
        let count = values.len();
        require!(
            count > 0 && cols > 0 && count.is_multiple_of(cols),
            "{count} values do not make centers of {cols} columns"
        );
        if let Some(at) = values.iter().position(|x| !x.is_finite()) {
            let (center, column, value) = (at / cols, at % cols, values[at]);
            return Err(Error::Parameter(format!(
                "center {center} has {value} in column {column}; centers must be finite"
            )));
        }
        Ok(Self::trusted(values, cols))
    }

    /// Centers that the library computed, so that they need no check.
    pub(crate) fn trusted(values: Vec<f64>, cols: usize) -> Self {
        Self { values, cols, norms: OnceLock::new(), support: OnceLock::new() }
    }

    /// Centers placed on these rows.
    pub(crate) fn at_rows(points: Points, rows: &[usize]) -> Self {
        let mut centers = Self::trusted(vec![0.0; rows.len() * points.cols()], points.cols());
        for (center, &row) in centers.iter_mut().zip(rows) {
            points.row(row).for_each(|column, value| center[column] = value);
        }
        if points.is_sparse() {
            let mut support = Support::new(rows.len(), points.cols());
            (0..rows.len()).for_each(|index| support.mark(index, points.row(rows[index]).columns.unwrap_or_default()));
            centers.support = support.into();
        }
        centers
    }

    /// The number of centers.
    pub fn k(&self) -> usize {
        self.values.len() / self.cols
    }

    /// The number of coordinates of each.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// One center. Panics unless `index` is below [`k`](Self::k).
    #[inline(always)]
    pub fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.cols..][..self.cols]
    }

    /// The centers in order.
    pub fn iter(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.chunks_exact(self.cols)
    }

    /// All coordinates, center after center.
    pub fn as_slice(&self) -> &[f64] {
        &self.values
    }

    pub(crate) fn as_mut_slice(&mut self) -> &mut [f64] {
        self.norms.take();
        self.support.take();
        &mut self.values
    }

    pub(crate) fn row_mut(&mut self, index: usize) -> &mut [f64] {
        let cols = self.cols;
        &mut self.as_mut_slice()[index * cols..][..cols]
    }

    pub(crate) fn iter_mut(&mut self) -> std::slice::ChunksExactMut<'_, f64> {
        let cols = self.cols;
        self.as_mut_slice().chunks_exact_mut(cols)
    }

    /// These centers, in the order given.
    pub(crate) fn select(&self, indices: &[u32]) -> Self {
        let rows: Vec<_> = indices.iter().map(|&index| self.row(index as usize)).collect();
        Self::trusted(rows.concat(), self.cols)
    }

    pub(crate) fn norms(&self) -> &[f64] {
        self.norms.get_or_init(|| {
            let (support, mut columns) = (self.support(), Vec::new());
            let norm = |(index, center): (usize, &[f64])| {
                Support::list(support.vector(index), support.vector(index), &mut columns);
                columns.iter().fold(0.0, |sum, &column| sum + center[column as usize] * center[column as usize])
            };
            self.iter().enumerate().map(norm).collect()
        })
    }

    pub(crate) fn support(&self) -> &Support {
        self.support.get_or_init(|| Support::of(&self.values, self.cols))
    }

    /// Each center with its words of [`support`](Self::support), which the caller must keep true.
    pub(crate) fn iter_mut_sparse(&mut self) -> impl Iterator<Item = (&mut [f64], &mut [u64])> {
        self.norms.take();
        self.support();
        self.values.chunks_exact_mut(self.cols).zip(self.support.get_mut().into_iter().flat_map(Support::vectors_mut))
    }

    pub(crate) fn round(&mut self, precision: Precision) {
        if precision == Precision::Single {
            let finite = |x: f64| (x as f32).clamp(f32::MIN, f32::MAX);
            self.as_mut_slice().iter_mut().for_each(|x| *x = finite(*x).into());
        }
    }

    pub(crate) fn check_width(&self, data: usize) -> Result<()> {
        match self.cols == data {
            true => Ok(()),
            false => Err(Error::Width { centers: self.cols, data }),
        }
    }
}
