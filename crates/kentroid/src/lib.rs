//! Fast, exact k-means whose clusters hold from run to run.
//!
//! ```
//! use kentroid::{KMeans, Points};
//!
//! let rows = [0.0_f32, 0.0, 1.0, 0.0, 10.0, 0.0, 11.0, 0.0, 12.0, 0.0];
//! let fit = KMeans::new(2).fit(Points::new(&rows, 2)?)?;
//! assert_eq!(fit.model.centers.as_slice(), [11.0, 0.0, 0.5, 0.0]);
//! assert_eq!(fit.model.predict(Points::new(&[2.0, 1.0], 2)?)?, [1]);
//! # Ok::<(), kentroid::Error>(())
//! ```
//!
//! # What every fit promises
//!
//! 1. Every label is the nearest returned center, as subtraction in float64 finds it, ties to the
//!    lowest index.
//! 2. Inertia is the weighted sum of squared distances over all rows.
//! 3. The same seed gives the same bits on any number of threads and any instruction set.
//! 4. Clusters are numbered by falling weight, ties by coordinates. Given centers keep their order.
//! 5. No cluster is empty while there are `k` distinct rows of positive weight. Rows of zero weight
//!    affect nothing.
//! 6. Input is never written to. Bad input is an [`Error`] that names the value and its place.

mod assign;
mod buffer;
mod centers;
mod choose;
mod control;
mod dataset;
mod effort;
mod error;
mod few;
mod file;
mod fit;
mod improve;
mod kernel;
mod line;
mod lloyd;
mod model;
mod options;
pub mod parts;
mod points;
pub mod prepare;
mod rng;
mod seed;
mod shard;
mod staged;
mod sums;
mod variants;

pub use centers::Centers;
pub use choose::{Choice, Score, choose_k, clear_clusters};
pub use control::{Control, Progress, default_threads};
pub use error::{Error, Result};
pub use few::predict_few;
pub use file::ModelFile;
pub use fit::{Fit, KMeans, kmeans_plusplus};
pub use lloyd::Stop;
pub use model::{Assignment, Float, Kind, Model};
pub use options::{Effort, Init, Metric};
pub use points::{Element, Points, Precision};
pub use staged::StagedFile;
pub use variants::bisect::{Bisect, BisectingKMeans};
pub use variants::many::fit_many;
pub use variants::minibatch::{MiniBatchFit, MiniBatchKMeans};
pub use variants::tree::Tree;

#[cfg(test)]
mod tests;

/// Runs the README's example.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
