//! The rest of the family, on dense and sparse rows.

mod bisect;
mod cosine;
mod fixed;
mod many;
mod minibatch;
mod sizes;
mod sparse;
mod transform;

use super::oracle;
use crate::control::Context;
use crate::points::{Owned, Storage};
use crate::{Effort, Result};

const EFFORTS: [Effort; 4] = [Effort::Textbook, Effort::Auto, Effort::Fast, Effort::Best];

/// The same rows without their zeros, after zeroing every value for which `keep(row, column)` is false.
fn sparse(dense: &Owned, mut keep: impl FnMut(usize, usize) -> bool) -> Owned {
    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for (i, row) in oracle::rows(dense.points()).into_iter().enumerate() {
        for (j, x) in row.into_iter().enumerate().filter(|&(j, x)| x != 0.0 && keep(i, j)) {
            columns.push(j as u32);
            values.push(x);
        }
        starts.push(values.len());
    }
    let values = match dense.values {
        Storage::F32(_) => Storage::F32(values.iter().map(|&x| x as f32).collect()),
        _ => Storage::F64(values),
    };
    Owned { values, pattern: Some((starts, columns)), ..dense.clone() }
}

/// The result, after checking that it has the same bits on every instruction set and number of threads.
fn same_everywhere<R: Send + PartialEq>(name: &str, job: impl Fn(Context) -> Result<R> + Sync) -> R {
    let mut results = super::everywhere(job);
    assert!(results.iter().all(|result| *result == results[0]), "bits differ: {name}");
    results.remove(0)
}

fn close(found: f64, expected: f64, tolerance: f64) -> bool {
    (found - expected).abs() <= tolerance * expected.abs() + 1e-300
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(words), "{message}");
}
