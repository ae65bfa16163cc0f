//! The named choices of a fit, and how they are spelled.

use crate::{Centers, Error};
use std::str::FromStr;

/// Where a fit starts.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Init {
    /// `k` distinct rows, drawn by weight.
    Random,
    /// Rows drawn by squared distance, the best of 2 + ⌊ln k⌋ candidates for each center.
    #[default]
    KMeansPlusPlus,
    /// A random row, then always the row farthest from those chosen. Outliers mislead it.
    Farthest,
    /// These centers, which keep their order. The effort is then [`Effort::Textbook`].
    Centers(Centers),
    /// One start for each of these sets of centers.
    Starts(Vec<Centers>),
}

/// How hard a fit looks for low inertia. Effort is counted in work, never in seconds, so that a
/// seed gives the same result on every machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Effort {
    /// Seeding, then Lloyd's iterations on every row, and the best of `n_init`. Nothing else.
    Textbook,
    /// Adds a search that escapes local optima.
    #[default]
    Auto,
    /// A good answer in the least time, trained on a sample. Every row is still labeled exactly.
    Fast,
    /// Searches much longer than `Auto`.
    Best,
}

/// What "near" means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Metric {
    /// Straight-line distance.
    #[default]
    Euclidean,
    /// The angle: rows and centers are taken at unit length.
    Cosine,
}

pub(crate) fn unknown(what: &str, name: &str, known: &str) -> Error {
    Error::Parameter(format!("unknown {what} {name:?}; choose {known}"))
}

impl FromStr for Init {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_lowercase().as_str() {
            "random" => Ok(Self::Random),
            "k-means++" | "kmeans++" => Ok(Self::KMeansPlusPlus),
            "farthest" => Ok(Self::Farthest),
            _ => Err(unknown("init", name, "k-means++, random or farthest")),
        }
    }
}

impl FromStr for Effort {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_lowercase().as_str() {
            "textbook" => Ok(Self::Textbook),
            "auto" => Ok(Self::Auto),
            "fast" => Ok(Self::Fast),
            "best" => Ok(Self::Best),
            _ => Err(unknown("effort", name, "auto, fast, best or textbook")),
        }
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_lowercase().as_str() {
            "euclidean" => Ok(Self::Euclidean),
            "cosine" => Ok(Self::Cosine),
            _ => Err(unknown("metric", name, "euclidean or cosine")),
        }
    }
}
