//! The scatter plot, as SVG. Clusters differ by color, by shape and by the number on their center,
//! so it reads in gray and to color-blind eyes.

use anyhow::Result;
use askama::Template;
use kentroid::prepare::Number;

use super::Findings;
use super::projection::Projection;
use crate::text;

/// The first six are Okabe and Ito's, and the others Paul Tol's.
const COLORS: [&str; 12] = [
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933", "#882255", "#44AA99",
    "#666666", "#AA4499",
];

/// Paths about the origin, of about equal area. Seven shapes and twelve colors make 84 pairs.
const SHAPES: [&str; 7] = [
    "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
    "M0-1.3L1.2 .8H-1.2Z",
    "M-.87-.87H.87V.87H-.87Z",
    "M0-1.25L1.25 0L0 1.25L-1.25 0Z",
    "M0 1.3L1.2-.8H-1.2Z",
    "M-.4-1.2H.4V-.4H1.2V.4H.4V1.2H-.4V.4H-1.2V-.4H-.4Z",
    "M1.3 0L-.8 1.2V-1.2Z",
];

/// The frame around the marks, in pixels.
const LEFT: f64 = 72.0;
const TOP: f64 = 64.0;
const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 460.0;

/// Up to so many clusters have a legend, and up to so many a number on their center.
const LEGEND: usize = 12;
const NUMBERED: usize = 50;

/// How one cluster is drawn, here and in the report.
#[derive(Clone, Copy)]
pub struct Marker {
    pub color: &'static str,
    pub shape: &'static str,
}

impl Marker {
    pub fn of(cluster: usize) -> Self {
        Self { color: COLORS[cluster % COLORS.len()], shape: SHAPES[cluster % SHAPES.len()] }
    }
}

#[derive(Template)]
#[template(path = "plot.svg", whitespace = "minimize")]
struct Plot {
    title: String,
    subtitle: String,
    axis_titles: [String; 2],
    /// The pixel and the label of each tick.
    ticks: [Vec<(f64, String)>; 2],
    groups: Vec<Group>,
    mark_size: f64,
    has_legend: bool,
    is_numbered: bool,
}

struct Group {
    marker: Marker,
    marks: Vec<[f64; 2]>,
    center: [f64; 2],
    /// Its legend entry: where it starts, its size, and its traits.
    top: f64,
    size: String,
    lines: Vec<String>,
}

pub fn svg(findings: &Findings) -> Result<String> {
    let Projection { marks, centers, axes, is_isometric } = Projection::new(findings)?;
    let ranges = ranges(marks.iter().flatten().chain(&centers), is_isometric);
    let pixel = |axis: usize, value: f64| {
        let share = (value - ranges[axis].0) / (ranges[axis].1 - ranges[axis].0);
        let pixel = if axis == 0 { LEFT + share * WIDTH } else { TOP + (1.0 - share) * HEIGHT };
        (pixel * 10.0).round() / 10.0
    };
    let place = |&[x, y]: &[f64; 2]| [pixel(0, x), pixel(1, y)];
    let (clusters, shown) = (&findings.profile.clusters, marks.iter().map(Vec::len).sum::<usize>());
    let entry_height = (HEIGHT / clusters.len() as f64).min(76.0);
    let group = |(number, marks): (usize, &Vec<[f64; 2]>)| {
        let cluster = &clusters[number];
        let lines = cluster.traits.split(", ").take(((entry_height - 22.0) / 15.0) as usize);
        Group {
            marker: Marker::of(number),
            marks: marks.iter().map(place).collect(),
            center: place(&centers[number]),
            top: (TOP + 10.0 + number as f64 * entry_height).round(),
            size: format!("{}, {}", text::counted(cluster.rows, "row"), text::percent(cluster.share)),
            lines: lines.map(|line| text::short(line, 38)).collect(),
        }
    };
    let rows = findings.dataset.matrix.rows();
    let sample = if shown < rows { format!("A sample of {}. ", text::counted(shown, "row")) } else { String::new() };
    let is_numbered = clusters.len() <= NUMBERED;
    let is_banded = findings.dataset.matrix.cols == 1;
    let plot = Plot {
        title: text::short(&findings.headline(), 75),
        subtitle: sample + if is_numbered { "Numbers mark the centers." } else { "Black dots mark the centers." },
        ticks: [0, 1].map(|axis| {
            let ticks = ticks(ranges[axis], &axes[axis].scaling).into_iter();
            let wanted = ticks.filter(|(value, _)| !(is_banded && axis == 1) || value.fract() == 0.0);
            wanted.map(|(value, label)| (pixel(axis, value), label)).collect()
        }),
        axis_titles: axes.map(|axis| axis.title),
        groups: marks.iter().enumerate().map(group).collect(),
        mark_size: if shown <= 400 {
            4.0
        } else if shown <= 1500 {
            3.0
        } else {
            2.2
        },
        has_legend: clusters.len() <= LEGEND,
        is_numbered,
    };
    Ok(plot.render()?)
}

/// The lowest and highest value on each axis, with a margin.
fn ranges<'a>(places: impl Iterator<Item = &'a [f64; 2]> + Clone, is_isometric: bool) -> [(f64, f64); 2] {
    let extents = [0, 1].map(|axis| {
        let (low, high) =
            places.clone().fold((f64::MAX, f64::MIN), |(low, high), p| (low.min(p[axis]), high.max(p[axis])));
        let middle = low.midpoint(high);
        (middle, if high - low > 1e-12 * middle.abs() { 1.1 * (high - low) } else { middle.abs().max(1.0) })
    });
    let steps = [extents[0].1 / WIDTH, extents[1].1 / HEIGHT];
    let step = steps[0].max(steps[1]);
    // True proportions are given up where they would leave only a thin line.
    let is_isometric = is_isometric && steps[0].min(steps[1]) * 5.0 > step;
    [(0, WIDTH), (1, HEIGHT)].map(|(axis, pixels)| {
        let (middle, extent) = extents[axis];
        let half = if is_isometric { step * pixels } else { extent } / 2.0;
        (middle - half, middle + half)
    })
}

/// Round values in the original units, each with its place on the scaled axis.
pub fn ticks((low, high): (f64, f64), scaling: &Number) -> Vec<(f64, String)> {
    let (least, most) = (scaling.restore(low), scaling.restore(high));
    let values: Vec<(f64, String)> = if scaling.log.is_some() {
        let top = most.log10().floor() as i32;
        let round = (top - 8..=top).flat_map(|power| [1.0, 3.0].map(|digit| digit * 10_f64.powi(power)));
        std::iter::once(0.0).chain(round).map(|value| (value, text::number(value))).collect()
    } else {
        let power = 10_f64.powf(((most - least) / 8.0).log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().find(|digit| (most - least) / (digit * power) <= 8.0).unwrap_or(10.0) * power;
        let values = (0..10).map(|index| ((least / step).ceil() + f64::from(index)) * step);
        values.map(|value| (value, text::fixed(value, text::decimals(step * 1.01, 1)))).collect()
    };
    let mut ticks: Vec<(f64, String)> =
        values.into_iter().map(|(value, label)| (scaling.apply(value), label)).collect();
    ticks.retain(|(place, _)| (low..=high).contains(place));
    ticks.dedup_by(|next, last| next.0 - last.0 < (high - low) / 14.0);
    ticks
}
