//! The summary for a terminal.

use comfy_table::{CellAlignment, Table, presets};

use super::Findings;
use super::profile::Profile;
use crate::text;

/// The most rows of any table here, and the most columns of centers.
const ROWS: usize = 40;
const COLUMNS: usize = 10;

pub fn of_fit(findings: &Findings) -> String {
    let opening = [vec![findings.headline() + "."], findings.verdict()].concat();
    let closing = [findings.notes(), vec![findings.statistics()]].concat();
    let profile = &findings.profile;
    paragraphs([opening.join("\n"), clusters(profile), centers(profile), columns(findings), closing.join("\n")])
}

pub fn of_prediction(headline: &str, sizes: &[usize], notes: &[String]) -> String {
    let total: usize = sizes.iter().sum();
    let row = |(cluster, &rows): (usize, &usize)| size_cells(cluster, rows, rows as f64 / total as f64);
    let table = table(["cluster", "rows", "share"].map(String::from).into(), sizes.iter().enumerate().map(row), 0..3);
    paragraphs([headline.into(), table, notes.join("\n")])
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn size_cells(cluster: usize, rows: usize, share: f64) -> Vec<String> {
    vec![cluster.to_string(), text::count(rows), text::percent(share)]
}

fn clusters(profile: &Profile) -> String {
    let is_described = profile.features.iter().any(|feature| feature.is_described);
    let header = ["cluster", "rows", "share", if is_described { "what sets it apart" } else { "" }];
    let rows = profile.clusters.iter().enumerate().map(|(number, cluster)| {
        [size_cells(number, cluster.rows, cluster.share), vec![cluster.traits.clone()]].concat()
    });
    table(header.map(String::from).into(), rows, 0..3)
}

/// Features down and clusters across, or the other way if only that fits.
fn centers(profile: &Profile) -> String {
    let (features, k) = (profile.telling_features(ROWS), profile.clusters.len());
    let name = |feature: usize| text::short(&profile.features[feature].name, 32);
    let mean = |cluster: usize, feature: usize| profile.show(feature, profile.clusters[cluster].center[feature]);
    let hint = "--centers FILE writes all the centers.";
    if features.is_empty() || (k > COLUMNS && features.len() > COLUMNS / 2) {
        return hint.into();
    }
    let shown = if k <= COLUMNS {
        let header = ["mean in cluster".into()].into_iter().chain((0..k).map(|c| c.to_string())).chain(["all".into()]);
        let row = |&feature: &usize| {
            let overall = profile.show(feature, profile.features[feature].overall);
            [name(feature)].into_iter().chain((0..k).map(|cluster| mean(cluster, feature))).chain([overall]).collect()
        };
        table(header.collect(), features.iter().map(row), 1..k + 2)
    } else {
        let header = ["mean in cluster".into()].into_iter().chain(features.iter().map(|&feature| name(feature)));
        let row = |cluster: usize| {
            [cluster.to_string()].into_iter().chain(features.iter().map(|&f| mean(cluster, f))).collect()
        };
        table(header.collect(), (0..k).map(row), 0..features.len() + 1)
    };
    if features.len() < profile.features.len() { format!("{shown}\nThese features differ most. {hint}") } else { shown }
}

fn columns(findings: &Findings) -> String {
    let mut usages = findings.usage();
    if usages.len() > ROWS {
        // What was left out is the more likely surprise.
        usages.sort_by_key(|usage| usage.role.is_feature());
    }
    let rows = usages.into_iter().map(|usage| vec![text::short(&usage.name, 32), usage.role.word(), usage.transform]);
    table(["column", "role", "use"].map(String::from).into(), rows, 0..0)
}

fn table(
    header: Vec<String>,
    rows: impl ExactSizeIterator<Item = Vec<String>>,
    numbers: std::ops::Range<usize>,
) -> String {
    let more = rows.len().saturating_sub(ROWS);
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows.take(ROWS));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if numbers.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let rest = if more > 0 { format!("\nand {} more, which --json lists", text::count(more)) } else { String::new() };
    table.trim_fmt() + &rest
}
