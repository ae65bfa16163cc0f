//! A sample of the rows in two dimensions: their own, or their first two principal components.

use anyhow::Result;
use kentroid::Metric;
use kentroid::prepare::{Number, key};

use super::Findings;
use super::profile::{measure, spread_out};
use crate::text;

/// More marks than this only hide one another.
const MARKS: usize = 4000;
/// The components are found from about this many values.
const COMPONENT_VALUES: usize = 1 << 20;
const POWER_STEPS: usize = 60;

pub struct Axis {
    pub title: String,
    /// From the units of the labels to those of the plot.
    pub scaling: Number,
}

pub struct Projection {
    /// The places of each cluster's sampled rows.
    pub marks: Vec<Vec<[f64; 2]>>,
    pub centers: Vec<[f64; 2]>,
    pub axes: [Axis; 2],
    /// Whether a step is as long on one axis as on the other.
    pub is_isometric: bool,
}

impl Projection {
    pub fn new(findings: &Findings) -> Result<Self> {
        let (matrix, model) = (&findings.dataset.matrix, &findings.clustering.fit.model);
        let read = |row| {
            let mut values = matrix.row(row)?;
            measure(&mut values, model.metric);
            Ok(values)
        };
        let (plane, axes) = match matrix.cols {
            1 | 2 => own_plane(findings),
            cols => principal_plane(
                spread_out(matrix.rows(), (COMPONENT_VALUES / cols).clamp(50, 20_000))
                    .map(read)
                    .collect::<Result<_>>()?,
                findings,
            ),
        };
        // With one feature, each cluster gets a band of its own.
        let place = |values: &[f64], cluster: usize, offset: f64| match plane.project(values) {
            [x, _] if matrix.cols == 1 => [x, cluster as f64 + offset],
            place => place,
        };
        let scatter = |index: usize| 0.6 * ((index as f64 * 0.618_034).fract() - 0.5);
        let marks = sample(findings)?.into_iter().enumerate().map(|(cluster, rows)| {
            rows.into_iter().enumerate().map(|(index, row)| Ok(place(&read(row)?, cluster, scatter(index)))).collect()
        });
        Ok(Self {
            marks: marks.collect::<Result<_>>()?,
            centers: model.centers.iter().enumerate().map(|(cluster, center)| place(center, cluster, 0.0)).collect(),
            is_isometric: matrix.cols > 1 && axes.iter().all(|axis| axis.scaling.is_identity()),
            axes,
        })
    }
}

/// Some rows of each cluster, in proportion to its size, but a few even of the smallest.
fn sample(findings: &Findings) -> Result<Vec<Vec<usize>>> {
    let (clusters, all) = (&findings.profile.clusters, findings.dataset.matrix.rows());
    let least = (MARKS / 4 / clusters.len()).min(20);
    let ranks = |rows: usize| spread_out(rows, (rows * MARKS).div_ceil(all).max(least)).peekable();
    let mut wanted: Vec<_> = clusters.iter().take(MARKS).map(|cluster| (0, ranks(cluster.rows))).collect();
    let mut rows = vec![Vec::new(); wanted.len()];
    findings.labels.for_each(|labeled| {
        if let Some((seen, ranks)) = wanted.get_mut(labeled.cluster) {
            rows[labeled.cluster].extend(ranks.next_if_eq(seen).map(|_| labeled.used));
            *seen += 1;
        }
    })?;
    Ok(rows)
}

struct Plane {
    origin: Vec<f64>,
    directions: [Vec<f64>; 2],
}

impl Plane {
    fn project(&self, values: &[f64]) -> [f64; 2] {
        let along =
            |direction: &Vec<f64>| values.iter().zip(&self.origin).zip(direction).map(|((x, o), d)| (x - o) * d).sum();
        self.directions.each_ref().map(along)
    }
}

fn own_plane(findings: &Findings) -> (Plane, [Axis; 2]) {
    let features = &findings.profile.features;
    let is_cosine = findings.clustering.fit.model.metric == Metric::Cosine;
    // A map has north at the top.
    let order = if features.len() == 2 && ["lat", "latitude", "y"].contains(&key(&features[0].name).as_str()) {
        [1, 0]
    } else {
        [0, 1]
    };
    let axis = |feature: usize| match (features.get(feature), findings.dataset.scalings().get(feature)) {
        (Some(feature), Some(scaling)) => {
            let scaling = scaling.filter(|_| !is_cosine).cloned().unwrap_or_default();
            let remark = if is_cosine {
                " (rows of unit length)"
            } else if scaling.log.is_some() {
                " (log scale)"
            } else {
                ""
            };
            Axis { title: text::short(&feature.name, 50) + remark, scaling }
        }
        _ => Axis { title: "cluster".into(), scaling: Number::default() },
    };
    let direction = |feature: usize| (0..2).map(|other| f64::from(other == feature)).collect();
    (Plane { origin: vec![0.0; 2], directions: order.map(direction) }, order.map(axis))
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn principal_plane(mut rows: Vec<Vec<f64>>, findings: &Findings) -> (Plane, [Axis; 2]) {
    let mean = |feature: usize| rows.iter().map(|row| row[feature]).sum::<f64>() / rows.len() as f64;
    let origin: Vec<f64> = (0..rows[0].len()).map(mean).collect();
    rows.iter_mut().for_each(|row| row.iter_mut().zip(&origin).for_each(|(x, mean)| *x -= mean));
    // At a total variance of 1, nothing overflows, and a component's variance is its share.
    let total = rows.iter().map(|row| dot(row, row)).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
    rows.iter_mut().flatten().for_each(|x| *x /= total);
    let components = [(), ()].map(|()| take_component(&mut rows));
    let axes = [0, 1].map(|index| {
        let (direction, share) = &components[index];
        let title = format!(
            "Component {} ({} of the variance){}",
            index + 1,
            text::percent(*share),
            leaders(direction, findings)
        );
        Axis { title, scaling: Number::default() }
    });
    (Plane { origin, directions: components.map(|(direction, _)| direction) }, axes)
}

/// Finds the direction of most variance by power iteration, and removes it from the rows.
/// Returns it with its variance.
fn take_component(rows: &mut [Vec<f64>]) -> (Vec<f64>, f64) {
    let longest = rows.iter().max_by(|a, b| dot(a, a).total_cmp(&dot(b, b)));
    let (mut direction, mut variance) = (longest.cloned().unwrap_or_default(), 0.0);
    for _ in 0..POWER_STEPS {
        let mut next = vec![0.0; direction.len()];
        for row in rows.iter() {
            let along = dot(row, &direction);
            next.iter_mut().zip(row).for_each(|(sum, x)| *sum += along * x);
        }
        variance = dot(&next, &next).sqrt();
        // The largest element is made positive, so that the plot does not flip at random.
        let largest = next.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(1.0);
        next.iter_mut().for_each(|x| *x /= variance.max(f64::MIN_POSITIVE).copysign(largest));
        let is_settled = (dot(&next, &direction) - 1.0).abs() < 1e-7;
        direction = next;
        if is_settled {
            break;
        }
    }
    for row in rows {
        let along = dot(row, &direction);
        row.iter_mut().zip(&direction).for_each(|(x, d)| *x -= along * d);
    }
    (direction, variance)
}

/// The features that weigh most in a direction: `: +income, −age`.
fn leaders(direction: &[f64], findings: &Findings) -> String {
    let features = &findings.profile.features;
    let mut order: Vec<usize> =
        (0..direction.len()).filter(|&f| features[f].is_described && direction[f].abs() > 0.2).collect();
    order.sort_by(|&a, &b| direction[b].abs().total_cmp(&direction[a].abs()));
    let name =
        |&f: &usize| format!("{}{}", if direction[f] > 0.0 { '+' } else { '−' }, text::short(&features[f].name, 18));
    let names: Vec<String> = order.iter().take(2).map(name).collect();
    if names.is_empty() { String::new() } else { format!(": {}", names.join(", ")) }
}
