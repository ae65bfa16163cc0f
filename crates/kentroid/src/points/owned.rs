//! Copies of chosen rows: samples, neighborhoods, and rows put in another order.

use super::{Pattern, Points, Storage, Stored, typed};

/// Rows that the library owns.
#[derive(Clone, Debug)]
pub(crate) struct Owned {
    pub values: Storage,
    /// The starts and columns of sparse rows.
    pub pattern: Option<(Vec<usize>, Vec<u32>)>,
    pub weights: Option<Vec<f64>>,
    pub cols: usize,
}

impl Owned {
    pub fn points(&self) -> Points<'_> {
        let values = self.values.view();
        let pattern = self.pattern.as_ref().map(|(starts, columns)| Pattern { starts, columns });
        Points {
            values,
            pattern,
            weights: self.weights.as_deref(),
            rows: pattern.map_or(values.len() / self.cols, |pattern| pattern.starts.len() - 1),
            cols: self.cols,
        }
    }
}

impl Points<'_> {
    /// A copy of these rows, with their weights, in the order given.
    pub(crate) fn select(&self, rows: &[u32]) -> Owned {
        let pattern = self.pattern.map(|pattern| {
            let ends = rows.iter().scan(0, |end, &row| {
                *end += self.row(row as usize).values.len();
                Some(*end)
            });
            ([0].into_iter().chain(ends).collect(), self.gather(pattern.columns, rows))
        });
        Owned {
            values: typed!(self.values, values => Stored::owned(self.gather(values, rows))),
            pattern,
            weights: self.weights.map(|weights| rows.iter().map(|&row| weights[row as usize]).collect()),
            cols: self.cols,
        }
    }

    fn gather<T: Copy>(&self, all: &[T], rows: &[u32]) -> Vec<T> {
        /// A width known to the compiler turns a call of `memcpy` into one move.
        fn narrow<T: Copy, const D: usize>(all: &[T], rows: &[u32]) -> Vec<T> {
            let all = all.as_chunks::<D>().0;
            rows.iter().map(|&row| all[row as usize]).collect::<Vec<_>>().into_flattened()
        }
        match (self.is_sparse(), self.cols) {
            (false, 1) => narrow::<T, 1>(all, rows),
            (false, 2) => narrow::<T, 2>(all, rows),
            (false, 3) => narrow::<T, 3>(all, rows),
            (false, 4) => narrow::<T, 4>(all, rows),
            _ => {
                let mut chosen = Vec::with_capacity(rows.len() * self.row_cost());
                for &row in rows {
                    chosen.extend_from_slice(&all[self.span(row as usize..row as usize + 1)]);
                }
                chosen
            }
        }
    }
}
