//! The report: one HTML page with no script and nothing to fetch. Every list in it has a cap, so
//! its size does not grow with the data.

use std::ffi::OsString;
use std::ops::Range;

use anyhow::Result;
use askama::Template;
use kentroid::prepare::Number;

use super::plot::{self, Marker};
use super::profile::Profile;
use super::{Findings, Usage};
use crate::dataset::categories::Categories;
use crate::dataset::roles::Role;
use crate::dataset::style::Holds;
use crate::labels::Labeled;
use crate::table::cell::Cell;
use crate::text;

const LISTED_CLUSTERS: usize = 200;
const PROFILED_CLUSTERS: usize = 24;
const FEATURES: usize = 16;
const LISTED_COLUMNS: usize = 300;
const TEXT_COLUMNS: usize = 8;
const VALUES: usize = 8;
const ROW_COLUMNS: usize = 9;
const TYPICAL_ROWS: usize = 3;
const OUTLYING_ROWS: usize = 10;

/// A bar of this many standard deviations is as long as bars get.
const FULL_BAR: f64 = 2.5;

#[derive(Template)]
#[template(path = "report.html", whitespace = "minimize")]
struct Report<'a> {
    headline: String,
    verdict: Vec<String>,
    plot: String,
    clusters: Vec<Card<'a>>,
    k: usize,
    /// The largest share of a cluster.
    largest: f64,
    /// How many features mean something to a reader.
    described: usize,
    splits: Vec<Split>,
    row_header: Vec<String>,
    typical: Vec<Example>,
    outlying: Vec<Example>,
    charts: Vec<Chart>,
    usages: Vec<Usage>,
    notes: Vec<String>,
    statistics: String,
    command: String,
}

struct Card<'a> {
    marker: Marker,
    rows: String,
    share: f64,
    traits: &'a str,
    bars: Vec<Bar>,
}

/// One feature of one cluster against the whole.
struct Bar {
    name: String,
    value: String,
    overall: String,
    /// In percent of the track, whose middle is the overall mean.
    left: f64,
    width: f64,
}

/// How one text column divides among the clusters.
struct Split {
    name: String,
    values: Vec<String>,
    /// The share of each value in each profiled cluster, and last in all rows.
    shares: Vec<Vec<f64>>,
}

struct Example {
    marker: Marker,
    cluster: usize,
    place: String,
    cells: Vec<String>,
    distance: String,
}

/// One score against k, in the pixels of a small drawing.
struct Chart {
    title: &'static str,
    points: Vec<(f64, f64, bool)>,
    ticks: [Vec<(f64, String)>; 2],
}

pub fn html(findings: &Findings, command: &[OsString]) -> Result<String> {
    let profile = &findings.profile;
    let columns = row_columns(findings);
    let (typical, outlying) = notable_rows(findings)?;
    let mut usages = findings.usage();
    usages.iter_mut().for_each(|usage| usage.name = text::short(&usage.name, 60));
    let report = Report {
        headline: findings.headline(),
        verdict: findings.verdict(),
        plot: plot::svg(findings)?,
        clusters: cards(profile),
        k: profile.clusters.len(),
        largest: profile.clusters.iter().map(|cluster| cluster.share).fold(0.0, f64::max),
        described: profile.features.iter().filter(|feature| feature.is_described).count(),
        splits: splits(findings)?,
        row_header: columns
            .iter()
            .map(|&column| text::short(&findings.dataset.input.table.names[column], 24))
            .collect(),
        typical: examples(findings, &typical, &columns)?,
        outlying: examples(findings, &outlying, &columns)?,
        charts: charts(findings),
        usages,
        notes: findings.notes().into_iter().take(100).collect(),
        statistics: findings.statistics(),
        command: text::short(
            &command.iter().fold("kentroid".into(), |line: String, word| line + " " + &shell_word(word)),
            20_000,
        ),
    };
    Ok(report.render()?)
}

fn shell_word(word: &OsString) -> String {
    let word = word.to_string_lossy();
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./,=+:@%".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn cards(profile: &Profile) -> Vec<Card<'_>> {
    let features = profile.telling_features(FEATURES);
    let card = |number: usize| {
        let cluster = &profile.clusters[number];
        let bar = |&feature: &usize| {
            let length = 50.0 * (cluster.scores[feature] / FULL_BAR).clamp(-1.0, 1.0);
            Bar {
                name: text::short(&profile.features[feature].name, 40),
                value: profile.show(feature, cluster.center[feature]),
                overall: profile.show(feature, profile.features[feature].overall),
                left: 50.0 + length.min(0.0),
                width: length.abs(),
            }
        };
        let bars = features.iter().filter(|_| number < PROFILED_CLUSTERS).map(bar).collect();
        Card {
            marker: Marker::of(number),
            rows: text::count(cluster.rows),
            share: cluster.share,
            traits: &cluster.traits,
            bars,
        }
    };
    (0..profile.clusters.len().min(LISTED_CLUSTERS)).map(card).collect()
}

fn splits(findings: &Findings) -> Result<Vec<Split>> {
    let Findings { dataset, labels, profile, .. } = findings;
    let (Some(plan), table) = (&dataset.plan, &dataset.input.table) else { return Ok(Vec::new()) };
    let is_text = |&column: &usize| matches!(plan.roles[column], Role::Text | Role::Category);
    let columns: Vec<usize> = (0..table.names.len()).filter(is_text).take(4 * TEXT_COLUMNS).collect();
    // The clusters that have no profile form one last group.
    let shown = profile.clusters.len().min(PROFILED_CLUSTERS);
    let groups = |rows: Range<usize>| {
        let labels = labels.window(rows.clone())?;
        Ok(rows.map(|row| labels.get(row).map(|(cluster, _)| shown.min(cluster as usize))).collect())
    };
    let counted = Categories::count(table, &columns, &plan.preparation, shown + 1, groups)?;
    // A column of names has about as many values as rows, and shows nothing.
    let repeats =
        |found: &Categories| !found.has_too_many() && (2..=dataset.matrix.rows() / 2).contains(&found.values().len());
    let split = |(&column, found): (&usize, &Categories)| Split::new(&table.names[column], found, findings, shown);
    Ok(columns.iter().zip(&counted).filter(|(_, found)| repeats(found)).take(TEXT_COLUMNS).map(split).collect())
}

impl Split {
    fn new(name: &str, found: &Categories, findings: &Findings, shown: usize) -> Self {
        let mut values: Vec<_> = found.values().collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.counts.iter().sum::<usize>()));
        let has_rest = values.len() > VALUES || !found.missing.is_empty();
        values.truncate(VALUES);
        let shares = |counts: Vec<usize>, rows: usize| {
            let rest = has_rest.then(|| rows - counts.iter().sum::<usize>());
            counts.into_iter().chain(rest).map(|count| count as f64 / rows.max(1) as f64).collect()
        };
        let of_cluster = |cluster: usize| {
            shares(values.iter().map(|value| value.counts[cluster]).collect(), findings.profile.clusters[cluster].rows)
        };
        let of_all =
            shares(values.iter().map(|value| value.counts.iter().sum()).collect(), findings.dataset.matrix.rows());
        let rest = has_rest.then(|| if found.values().len() > VALUES { "(other)" } else { "(missing)" }.to_owned());
        Self {
            name: text::short(name, 60),
            values: values.iter().map(|value| text::short(&value.name, 24)).chain(rest).collect(),
            shares: (0..shown).map(of_cluster).chain([of_all]).collect(),
        }
    }
}

/// The columns that show a row: two that tell which row it is, and those that matter most.
fn row_columns(findings: &Findings) -> Vec<usize> {
    let input = &findings.dataset.input;
    let all = 0..input.table.names.len();
    let features = findings.profile.telling_features(ROW_COLUMNS - 2);
    let Some(plan) = &findings.dataset.plan else { return features };
    let sources = plan.preparation.columns.iter().zip(&plan.places);
    let sources: Vec<usize> = sources.flat_map(|(column, &place)| std::iter::repeat_n(place, column.width())).collect();
    let names = all.filter(|&column| matches!(plan.roles[column], Role::Identifier | Role::Text)).take(2);
    let mut columns: Vec<usize> = names.chain(features.into_iter().map(|feature| sources[feature])).collect();
    columns.retain(|&column| !matches!(input.numbers.style(column).holds, Holds::Vectors(_)));
    columns.sort_unstable();
    columns.dedup();
    columns
}

/// The rows nearest to each center, and the rows farthest from theirs.
fn notable_rows(findings: &Findings) -> Result<(Vec<Labeled>, Vec<Labeled>)> {
    fn keep(best: &mut Vec<Labeled>, most: usize, row: Labeled, beats: impl Fn(&Labeled) -> bool) {
        if best.len() < most || beats(&best[most - 1]) {
            best.insert(best.partition_point(|other| !beats(other)), row);
            best.truncate(most);
        }
    }
    let mut typical = vec![Vec::new(); PROFILED_CLUSTERS];
    let mut outlying = Vec::new();
    findings.labels.for_each(|row| {
        if let Some(nearest) = typical.get_mut(row.cluster) {
            keep(nearest, TYPICAL_ROWS, row, |other| row.distance < other.distance);
        }
        keep(&mut outlying, OUTLYING_ROWS, row, |other| row.distance > other.distance);
    })?;
    Ok((typical.concat(), outlying))
}

fn examples(findings: &Findings, rows: &[Labeled], columns: &[usize]) -> Result<Vec<Example>> {
    let table = &findings.dataset.input.table;
    // Long fractions are rounded; all else is shown as it was written.
    let show = |cell: Cell| match (cell.text(), cell.text().trim().parse::<f64>()) {
        (written, Ok(value)) if written.len() > 8 && value.fract() != 0.0 && value.is_finite() => {
            text::fixed(value, text::decimals(value, 6))
        }
        (written, _) => text::short(&written, 30),
    };
    let table_rows: Vec<usize> = rows.iter().map(|labeled| labeled.row).collect();
    let cells =
        table.pick(&table_rows, |block, row| columns.iter().map(|&column| show(block.cell(row, column))).collect())?;
    let example = |(&Labeled { row, cluster, distance, .. }, cells)| Example {
        marker: Marker::of(cluster),
        cluster,
        place: table.place(row),
        cells,
        distance: text::fixed(distance, text::decimals(distance, 3)),
    };
    Ok(rows.iter().zip(cells).map(example).collect())
}

fn charts(findings: &Findings) -> Vec<Chart> {
    let scores = &findings.clustering.scores;
    let chart = |title, score: fn(&kentroid::Score) -> f64| {
        let values = scores.iter().map(|tried| (tried.k as f64, score(tried))).filter(|(_, value)| value.is_finite());
        Chart::new(title, &values.collect::<Vec<_>>(), findings.profile.clusters.len() as f64)
    };
    let charts = [
        chart("Calinski-Harabasz: higher is better", |score| score.calinski_harabasz),
        chart("Silhouette: higher is better", |score| score.silhouette),
        chart("Inertia: look for a bend", |score| score.inertia),
    ];
    charts.into_iter().flatten().collect()
}

impl Chart {
    fn new(title: &'static str, values: &[(f64, f64)], chosen: f64) -> Option<Self> {
        let &[(first, _), .., (last, _)] = values else { return None };
        let (low, high) = values.iter().fold((0.0, 0.0), |(low, high): (f64, f64), &(_, y)| (low.min(y), high.max(y)));
        let high = if high > low { high * 1.05 } else { low + 1.0 };
        // k is on a log scale, which gives room to the small values that are usually chosen.
        let x = |k: f64| 56.0 + 236.0 * (k / first).ln() / (last / first).ln();
        let y = |value: f64| 170.0 - 160.0 * (value - low) / (high - low);
        let mut ks: Vec<(f64, String)> = values.iter().map(|&(k, _)| (x(k), k.to_string())).collect();
        ks.retain(|(place, _)| *place == x(chosen) || (place - x(chosen)).abs() >= 20.0);
        ks.dedup_by(|next, last| next.0 - last.0 < 20.0);
        let levels = plot::ticks((low, high), &Number::default()).into_iter().map(|(value, label)| (y(value), label));
        let points = values.iter().map(|&(k, value)| (x(k), y(value), k == chosen)).collect();
        Some(Self { title, points, ticks: [ks, levels.collect()] })
    }
}
