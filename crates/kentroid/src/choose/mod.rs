//! The choice of k: fit many, score each, and say whether the data has clear clusters at all.

mod scan;
mod silhouette;
mod valley;

use crate::control::Context;
use crate::error::require;
use crate::fit::surveyed;
use crate::points::{Owned, Survey};
use crate::rng::Rng;
use crate::variants::cosine::Measured;
use crate::{Centers, Control, Fit, Init, KMeans, Model, Points, Result};
use scan::{Tried, scan};
use std::ops::RangeInclusive;

/// By default every k up to this is tried. Above, each probe is a quarter more than the last.
const EVERY_K: usize = 20;
/// Probes end here, or where the mean cluster has [`PROBE_ROWS`] rows.
const MAX_PROBE: usize = 200;
const PROBE_ROWS: usize = 10;
/// Without clear clusters, the numbers of segments that people can work with.
const SEGMENTS: RangeInclusive<usize> = 3..=8;
/// The same for fewer than [`FEW_ROWS`] rows.
const FEW_SEGMENTS: RangeInclusive<usize> = 2..=3;
const FEW_ROWS: u64 = 30;
/// The least share of the weight in a useful segment.
const SEGMENT_SHARE: f64 = 0.02;
const ALTERNATIVES: usize = 2;

/// How well one number of clusters fits.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The number of clusters.
    pub k: usize,
    /// The inertia over all rows.
    pub inertia: f64,
    /// The variance between clusters over that within them. NaN at k = 1, and infinite if inertia is 0.
    pub calinski_harabasz: f64,
    /// The mean silhouette of up to 2,000 rows, from -1 to 1. NaN at k = 1.
    pub silhouette: f64,
}

/// What [`choose_k`] found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// The chosen number of clusters.
    pub k: usize,
    /// Whether the rows thin out between the clusters. If not, they are only convenient segments.
    pub clear_clusters: bool,
    /// Each k that was tried, in rising order.
    pub scores: Vec<Score>,
    /// Without clear clusters, up to two other numbers of segments, the better first.
    pub alternatives: Vec<usize>,
    /// What a fit of `k` clusters with the same settings returns.
    pub fit: Fit,
}

/// Chooses the number of clusters among `ks`, or by default from 1 to 200, and fits it.
///
/// The `k` of `settings` is ignored. Members of `ks` that the rows or the size limits do not allow
/// are left out.
///
/// ```
/// use kentroid::{Control, KMeans, Points, choose_k};
///
/// let rows: Vec<f64> = (0..120).map(|i| f64::from(i % 3 * 100 + i % 11)).collect();
/// let choice = choose_k(&KMeans::new(1), Points::new(&rows, 1)?, None, Control::new())?;
/// assert_eq!((choice.k, choice.clear_clusters), (3, true));
/// # Ok::<(), kentroid::Error>(())
/// ```
pub fn choose_k(settings: &KMeans, points: Points, ks: Option<&[usize]>, control: Control) -> Result<Choice> {
    let work = points.values.len().max(points.rows()).saturating_mul(1 << 11);
    control.run(work, |ctx| choose(settings, points, ks, ctx))
}

/// Whether the rows thin out between the clusters of a fit to them. False for slices of one cloud.
pub fn clear_clusters(points: Points, fit: &Fit, control: Control) -> Result<bool> {
    let Model { centers, metric, .. } = &fit.model;
    centers.check_width(points.cols())?;
    control.run(points.values.len().saturating_mul(centers.k()), |ctx| {
        let rows = Measured::for_fit(points, *metric, ctx)?;
        valley::clear(draw(rows.points(), surveyed(rows.points(), ctx)?, valley::ROWS).points(), centers, *metric, ctx)
    })
}

pub(crate) fn choose(settings: &KMeans, given: Points, ks: Option<&[usize]>, ctx: Context) -> Result<Choice> {
    let candidates = candidates(settings, given.rows(), ks)?;
    let largest = KMeans { k: candidates[candidates.len() - 1], ..settings.clone() };
    let (settled, rows) = (largest.settled(given)?, Measured::for_fit(given, settings.metric, ctx)?);
    let (points, survey) = (rows.points(), surveyed(rows.points(), ctx)?);

    let mut tried = scan(settled.plan(), points, survey, &candidates, ks.is_none(), ctx)?;
    let solutions: Vec<_> = tried.iter().map(|tried| &tried.centers).collect();
    let silhouettes = silhouette::means(draw(points, survey, silhouette::rows(points)).points(), &solutions, ctx)?;
    tried.iter_mut().zip(silhouettes).for_each(|(tried, silhouette)| tried.score.silhouette = silhouette);

    let drawn = draw(points, survey, valley::ROWS);
    let clear = |centers: &Centers| valley::clear(drawn.points(), centers, settings.metric, ctx);
    let (mut ranked, clear_clusters) = match natural(&tried, points.cols(), clear)? {
        Some(k) => (vec![k], true),
        None => (segments(&tried, survey.copies.unwrap_or(survey.rows)), false),
    };
    drop(rows);
    let k = ranked.remove(0);
    ranked.truncate(ALTERNATIVES);
    let fit = KMeans { k, ..settings.clone() }.fit_in(given, ctx)?;
    let score = |tried: &Tried| if tried.score.k == k { tried.with_inertia(fit.inertia) } else { tried.score };
    Ok(Choice { k, clear_clusters, scores: tried.iter().map(score).collect(), alternatives: ranked, fit })
}

/// The numbers of clusters to try first, in rising order. Never empty.
pub(crate) fn candidates(settings: &KMeans, rows: usize, ks: Option<&[usize]>) -> Result<Vec<usize>> {
    require!(
        !matches!(settings.init, Init::Centers(_) | Init::Starts(_)),
        "start centers already fix the number of clusters, so it cannot be chosen"
    );
    let fewest = settings.fixed_centers.as_ref().map_or(1, Centers::k);
    let fewest = fewest.max(settings.size_max.map_or(1, |size| rows.div_ceil(size.max(1))));
    let most = rows / settings.size_min.unwrap_or(1).max(1);
    let mut ks = ks.map_or_else(|| default_ks(fewest, most.min(rows / PROBE_ROWS)), <[usize]>::to_vec);
    ks.sort_unstable();
    ks.dedup();
    require!(!ks.is_empty(), "there are no numbers of clusters to choose from");
    // If nothing is allowed, the least k stays, so that its fit says why.
    let least = ks[0];
    ks.retain(|k| least > 0 && (fewest..=most).contains(k));
    Ok(if ks.is_empty() { vec![least] } else { ks })
}

fn default_ks(fewest: usize, most: usize) -> Vec<usize> {
    let mut ks: Vec<usize> = (fewest..).take(EVERY_K).collect();
    let (mut k, most) = (ks[EVERY_K - 1], most.min(MAX_PROBE));
    while k < most {
        k = most.min(k + k / 4);
        ks.push(k);
    }
    ks
}

/// The solutions that have a score and pass a test, the best first. On a tie, the least k.
fn rank(tried: &[Tried], score: fn(&Score) -> f64, test: impl Fn(&Tried) -> bool) -> Vec<&Tried> {
    let mut ranked: Vec<_> = tried.iter().filter(|tried| !score(&tried.score).is_nan() && test(tried)).collect();
    ranked.sort_by(|a, b| score(&b.score).total_cmp(&score(&a.score)));
    ranked
}

/// The k of the data's own clusters, if it has clear ones.
///
/// Calinski and Harabasz's score finds it most often. Along a line that score grows with k for
/// ever, so the silhouette has the second word, and on one column the only one.
fn natural(tried: &[Tried], cols: usize, clear: impl Fn(&Centers) -> Result<bool>) -> Result<Option<usize>> {
    let scores: [fn(&Score) -> f64; 2] = [|score| score.calinski_harabasz, |score| score.silhouette];
    for score in scores.into_iter().skip(usize::from(cols == 1)) {
        if let Some(best) = rank(tried, score, |tried| tried.sound).first()
            && clear(&best.centers)?
        {
            return Ok(Some(best.score.k));
        }
    }
    Ok(None)
}

/// Numbers of segments by falling silhouette, those of a useful number and size first. Never empty.
fn segments(tried: &[Tried], rows: u64) -> Vec<usize> {
    let useful = if rows < FEW_ROWS { FEW_SEGMENTS } else { SEGMENTS };
    let mut ranked = rank(tried, |score| score.silhouette, |tried| tried.least_share > 0.0);
    ranked.sort_by_key(|tried| {
        let k = tried.score.k;
        (tried.least_share < SEGMENT_SHARE, k > *useful.end(), k < *useful.start())
    });
    // With outliers every solution has a tiny segment, and a great many segments are no better.
    if ranked.first().is_some_and(|best| best.least_share < SEGMENT_SHARE) {
        ranked.sort_by_key(|tried| !useful.contains(&tried.score.k));
    }
    match ranked.is_empty() {
        true => vec![tried[0].score.k],
        false => ranked.iter().map(|tried| tried.score.k).collect(),
    }
}

/// Unweighted rows that stand for weighted ones: one from each of up to `most` equal stretches of
/// the total weight. If whole weights add up to no more, that is every copy. Other weights get the
/// draws that they are worth (Kish, 1965).
fn draw(points: Points, survey: Survey, most: usize) -> Owned {
    let unit = if survey.copies.is_some() { 1.0 } else { survey.weights.most };
    let weights = || (0..points.rows()).map(|row| points.weight(row) / unit);
    let total: f64 = weights().sum();
    let worth = survey.copies.unwrap_or_else(|| (total * total / weights().map(|w| w * w).sum::<f64>()).round() as u64);
    let count = worth.clamp(1, most as u64) as usize;
    let (mut rng, mut rows, mut reached) = (Rng::new(0), Vec::with_capacity(count), 0.0);
    let mut target = |draw: usize| (draw as f64 + rng.unit()) * (total / count as f64);
    let mut next = target(0);
    for (row, weight) in (0..).zip(weights()) {
        reached += weight;
        while next < reached && rows.len() < count {
            rows.push(row);
            next = target(rows.len());
        }
    }
    Owned { weights: None, ..points.select(&rows) }
}
