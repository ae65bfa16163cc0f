//! The result of a fit for programs.

use serde::Serialize;

use super::{Findings, Usage};
use crate::dataset::gaps::Gap;

#[derive(Serialize)]
pub struct Summary<'a> {
    k: usize,
    inertia: f64,
    rows: usize,
    rows_skipped: usize,
    columns: Vec<&'a str>,
    sizes: Vec<usize>,
    centers: Vec<&'a [f64]>,
    iterations: usize,
    converged: bool,
    features: Vec<&'a str>,
    descriptions: Vec<&'a str>,
    clear_clusters: Option<bool>,
    alternatives: &'a [usize],
    scores: Vec<Score>,
    roles: Vec<Usage>,
    gaps: &'a [Gap],
}

#[derive(Serialize)]
struct Score {
    k: usize,
    inertia: f64,
    calinski_harabasz: f64,
    silhouette: f64,
}

impl<'a> Summary<'a> {
    pub fn new(findings: &'a Findings) -> Self {
        let Findings { dataset, clustering, profile, .. } = findings;
        let names = &dataset.input.table.names;
        let score = |&kentroid::Score { k, inertia, calinski_harabasz, silhouette, .. }| Score {
            k,
            inertia,
            calinski_harabasz,
            silhouette,
        };
        Self {
            k: profile.clusters.len(),
            inertia: clustering.fit.inertia,
            rows: dataset.matrix.rows(),
            rows_skipped: dataset.rows_skipped(),
            columns: match &dataset.plan {
                Some(plan) => plan.places.iter().map(|&place| names[place].as_str()).collect(),
                None => names.iter().map(String::as_str).collect(),
            },
            sizes: profile.clusters.iter().map(|cluster| cluster.rows).collect(),
            centers: profile.clusters.iter().map(|cluster| cluster.center.as_slice()).collect(),
            iterations: clustering.fit.iterations,
            converged: clustering.fit.converged(),
            features: profile.features.iter().map(|feature| feature.name.as_str()).collect(),
            descriptions: profile.clusters.iter().map(|cluster| cluster.traits.as_str()).collect(),
            clear_clusters: clustering.clear,
            alternatives: &clustering.alternatives,
            scores: clustering.scores.iter().map(score).collect(),
            roles: findings.usage(),
            gaps: &dataset.gaps,
        }
    }
}
