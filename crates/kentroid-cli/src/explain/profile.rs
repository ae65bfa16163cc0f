//! Each cluster in the original units, and what sets it apart.

use anyhow::Result;
use kentroid::prepare::Coding;
use kentroid::{Fit, Metric};

use super::Clustering;
use crate::dataset::Dataset;
use crate::dataset::matrix::Spread;
use crate::labels::Labels;
use crate::machine::Machine;
use crate::text;

/// The spread of a feature is estimated from this many rows.
const SAMPLE_ROWS: usize = 20_000;

/// Beyond this, the elements of a vector have no meaning of their own, and go undescribed.
const NAMED_ELEMENTS: usize = 32;

/// How many standard deviations from the mean are "high", and "very high".
const NOTABLE: f64 = 0.4;
const EXTREME: f64 = 1.5;

pub struct Profile {
    pub features: Vec<Feature>,
    pub clusters: Vec<Cluster>,
}

pub struct Feature {
    pub name: String,
    /// For a 0/1 feature of a text column: the column and the value.
    pub category: Option<(String, String)>,
    /// Whether it means something to a reader.
    pub is_described: bool,
    /// Its mean over all rows, in the original units.
    pub overall: f64,
}

pub struct Cluster {
    pub rows: usize,
    /// Its part of the total weight.
    pub share: f64,
    /// The mean of its rows, in the original units.
    pub center: Vec<f64>,
    /// How many standard deviations each feature lies above its overall mean, after scaling.
    /// Empty if no feature is described.
    pub scores: Vec<f64>,
    /// `high income, low spending`
    pub traits: String,
}

impl Profile {
    pub fn new(dataset: &Dataset, clustering: &Clustering, labels: &Labels, machine: &Machine) -> Result<Self> {
        let fit = &clustering.fit;
        let total: f64 = fit.weights.iter().sum();
        let mut features = features(dataset);
        let is_described = features.iter().any(|feature| feature.is_described);
        let mut means = fit.model.centers.as_slice().to_vec();
        if is_described && fit.model.metric == Metric::Cosine {
            replace_directions(&mut means, dataset, clustering, labels, machine)?;
        }
        let scalings = dataset.scalings();
        let cluster = |(mean, weight): (&[f64], &f64)| {
            let center = mean.iter().zip(&scalings).map(|(&x, scaling)| scaling.map_or(x, |number| number.restore(x)));
            Cluster {
                rows: 0,
                share: weight / total,
                center: center.collect(),
                scores: Vec::new(),
                traits: String::new(),
            }
        };
        let mut clusters: Vec<Cluster> = means.chunks(features.len()).zip(&fit.weights).map(cluster).collect();
        labels.for_each(|labeled| clusters[labeled.cluster].rows += 1)?;
        for ColumnMeans { feature, by_cluster, overall } in original_means(dataset, fit, labels, machine)? {
            let moving = clusters.iter_mut().zip(by_cluster).skip(clustering.fixed);
            moving.filter(|(_, mean)| mean.is_finite()).for_each(|(cluster, mean)| cluster.center[feature] = mean);
            features[feature].overall = overall;
        }
        for (index, feature) in features.iter_mut().enumerate().filter(|(_, feature)| feature.overall.is_nan()) {
            feature.overall = clusters.iter().map(|cluster| cluster.share * cluster.center[index]).sum();
        }
        if is_described {
            let spreads = spreads(dataset)?;
            for (cluster, mean) in clusters.iter_mut().zip(means.chunks(features.len())) {
                let score = |(x, &(mean, deviation)): (&f64, &(f64, f64))| {
                    if deviation > 0.0 { (x - mean) / deviation } else { 0.0 }
                };
                cluster.scores = mean.iter().zip(&spreads).map(score).collect();
                cluster.traits = traits(cluster, &features);
            }
        }
        Ok(Self { features, clusters })
    }

    /// The features that mean something to a reader: at most `most`, those that differ most
    /// between clusters, in their own order.
    pub fn telling_features(&self, most: usize) -> Vec<usize> {
        let mut shown: Vec<usize> = (0..self.features.len()).filter(|&f| self.features[f].is_described).collect();
        let spread = |feature: usize| self.clusters.iter().map(|c| c.share * c.scores[feature].powi(2)).sum::<f64>();
        if shown.len() > most {
            shown.sort_by_cached_key(|&feature| std::cmp::Reverse(spread(feature).to_bits()));
            shown.truncate(most);
            shown.sort_unstable();
        }
        shown
    }

    /// A value of a feature, with as many decimals as its other values get.
    pub fn show(&self, feature: usize, value: f64) -> String {
        if self.features[feature].category.is_some() {
            return text::percent(value);
        }
        let centers = self.clusters.iter().take(100).map(|cluster| cluster.center[feature]);
        let (low, high) = centers.fold((value, value), |(low, high), x| (low.min(x), high.max(x)));
        let size = low.abs().max(high.abs());
        // Years and map coordinates differ only in their later digits.
        let for_differences = if high - low > 1e-9 * size { text::decimals(high - low, 2) } else { 0 };
        text::fixed(value, text::decimals(size, 3).max(for_differences.min(text::decimals(size, 6))))
    }
}

fn features(dataset: &Dataset) -> Vec<Feature> {
    let feature = |name| Feature { name, category: None, is_described: true, overall: f64::NAN };
    let mut features: Vec<Feature> = dataset.feature_names().into_iter().map(feature).collect();
    if dataset.input.table.arrays().is_some() && features.len() > NAMED_ELEMENTS {
        features.iter_mut().for_each(|feature| feature.is_described = false);
    }
    let sources = dataset.plan.iter().flat_map(|plan| plan.preparation.features());
    for (feature, (column, index)) in features.iter_mut().zip(sources) {
        match &column.coding {
            Coding::Categories { values, .. } => feature.category = Some((column.name.clone(), values[index].clone())),
            Coding::Vector { width, .. } => feature.is_described = *width <= NAMED_ELEMENTS,
            Coding::Number(_) => {}
        }
    }
    features
}

/// Cosine centers are only directions. This puts the means of their rows in their place.
fn replace_directions(
    centers: &mut [f64],
    dataset: &Dataset,
    clustering: &Clustering,
    labels: &Labels,
    machine: &Machine,
) -> Result<()> {
    let (cols, weights) = (dataset.matrix.cols, &clustering.fit.weights);
    let moves = |cluster: usize| cluster >= clustering.fixed && weights[cluster] > 0.0;
    centers
        .chunks_mut(cols)
        .enumerate()
        .filter(|&(cluster, _)| moves(cluster))
        .for_each(|(_, center)| center.fill(0.0));
    let mut values = Vec::new();
    dataset.matrix.stream(machine, |chunk| {
        let chunk = chunk?;
        let labels = labels.window(dataset.table_row(chunk.rows.start)..dataset.table_row(chunk.rows.end - 1) + 1)?;
        let clusters = chunk.rows.clone().filter_map(|row| Some((row, labels.get(dataset.table_row(row))?.0 as usize)));
        for (row, cluster) in clusters.filter(|&(_, cluster)| moves(cluster)) {
            chunk.read_row(row, &mut values);
            let share = dataset.weight(row) / weights[cluster];
            centers[cluster * cols..].iter_mut().zip(&values).for_each(|(mean, value)| *mean += share * value);
        }
        Ok(())
    })
}

struct ColumnMeans {
    feature: usize,
    by_cluster: Vec<f64>,
    overall: f64,
}

/// The means of each scaled column. A center cannot give these, since the mean of logarithms is
/// not the logarithm of the mean.
fn original_means(dataset: &Dataset, fit: &Fit, labels: &Labels, machine: &Machine) -> Result<Vec<ColumnMeans>> {
    let Some(plan) = &dataset.plan else { return Ok(Vec::new()) };
    let (mut scaled, mut feature) = (Vec::new(), 0);
    for (column, &place) in plan.preparation.columns.iter().zip(&plan.places) {
        if let Coding::Number(number) = &column.coding
            && !number.is_identity()
        {
            scaled.push((feature, number, place));
        }
        feature += column.width();
    }
    machine.try_map(scaled, |(feature, number, place)| {
        let (values, mut sums) = (&*plan.survey.values(place)?, vec![0.0; fit.weights.len()]);
        labels.for_each(|labeled| {
            let value = values[labeled.row];
            let is_missing = value.is_nan() || Some(value) == number.missing_code;
            let value = if is_missing { number.fill.unwrap_or(0.0) } else { value };
            sums[labeled.cluster] += dataset.weight(labeled.used) * value;
        })?;
        let overall = sums.iter().sum::<f64>() / fit.weights.iter().sum::<f64>();
        Ok(ColumnMeans {
            feature,
            by_cluster: sums.iter().zip(&fit.weights).map(|(sum, total)| sum / total).collect(),
            overall,
        })
    })
}

/// The mean and standard deviation of each feature, from rows spread over the matrix.
fn spreads(dataset: &Dataset) -> Result<Vec<(f64, f64)>> {
    let mut spread = Spread::new(dataset.matrix.cols);
    for row in spread_out(dataset.matrix.rows(), SAMPLE_ROWS) {
        spread.add(&dataset.matrix.row(row)?, dataset.weight(row));
    }
    Ok(spread.finish())
}

/// At most `most` numbers below `count`, one from each of as many equal stretches. Their places
/// in the stretches vary, since rows often repeat a pattern.
pub fn spread_out(count: usize, most: usize) -> impl Iterator<Item = usize> {
    let taken = most.min(count);
    let start = move |index: usize| (index as u128 * count as u128 / taken as u128) as usize;
    let golden = |index: usize| (index as f64 * 0.618_033_988_749_895).fract();
    (0..taken).map(move |index| start(index) + (golden(index) * (start(index + 1) - start(index)) as f64) as usize)
}

fn traits(cluster: &Cluster, features: &[Feature]) -> String {
    if cluster.rows == 0 {
        return "empty".into();
    }
    let score = |feature: usize| cluster.scores[feature];
    let is_notable = |&feature: &usize| match features[feature].category {
        Some(_) => score(feature) >= NOTABLE,
        None => features[feature].is_described && score(feature).abs() >= NOTABLE,
    };
    let mut notable: Vec<usize> = (0..features.len()).filter(is_notable).collect();
    notable.sort_by(|&a, &b| score(b).abs().total_cmp(&score(a).abs()));
    let phrase = |&feature: &usize| match &features[feature].category {
        Some((column, value)) => {
            let how = if cluster.center[feature] > 0.5 { "mostly" } else { "often" };
            format!("{} {how} {}", text::short(column, 30), text::short(value, 30))
        }
        None => {
            let very = if score(feature).abs() >= EXTREME { "very " } else { "" };
            format!(
                "{very}{} {}",
                if score(feature) > 0.0 { "high" } else { "low" },
                text::short(&features[feature].name, 30)
            )
        }
    };
    if notable.is_empty() {
        "near the average".into()
    } else {
        notable.iter().take(3).map(phrase).collect::<Vec<_>>().join(", ")
    }
}

/// Makes a row what the metric sees.
pub fn measure(values: &mut [f64], metric: Metric) {
    if metric == Metric::Cosine {
        let length = values.iter().map(|x| x * x).sum::<f64>().sqrt();
        values.iter_mut().filter(|_| length > 0.0).for_each(|x| *x /= length);
    }
}
