//! Describes clusters to people and to programs.

pub mod json;
pub mod plot;
pub mod profile;
mod projection;
pub mod report;
pub mod summary;

use kentroid::prepare::{Coding, Number};
use kentroid::{Fit, Metric, Score};

use self::profile::Profile;
use crate::dataset::roles::Role;
use crate::dataset::{Dataset, gaps};
use crate::labels::Labels;
use crate::text;

/// A fit, and what was learned about the number of clusters.
pub struct Clustering {
    pub fit: Fit,
    /// How many of the first centers were fixed.
    pub fixed: usize,
    /// Whether the clusters stand apart, if that was tested.
    pub clear: Option<bool>,
    /// The numbers of clusters that were tried, if k was chosen, and the runners-up.
    pub scores: Vec<Score>,
    pub alternatives: Vec<usize>,
    /// For rows that were streamed, whether the memory limit cut the sample.
    pub sample_was_cut: Option<bool>,
}

/// All that the summary, the JSON and the report draw on.
pub struct Findings<'a> {
    pub dataset: &'a Dataset,
    pub clustering: &'a Clustering,
    pub labels: &'a Labels,
    pub profile: Profile,
}

/// What was made of one column.
#[derive(serde::Serialize)]
pub struct Usage {
    pub name: String,
    pub role: Role,
    pub transform: String,
}

impl Findings<'_> {
    pub fn headline(&self) -> String {
        let (clusters, rows) = (self.profile.clusters.len(), self.dataset.matrix.rows());
        let name = self.dataset.input.table.title();
        let skipped = match self.dataset.rows_skipped() {
            0 => String::new(),
            skipped => format!(" ({} skipped)", text::count(skipped)),
        };
        format!("{} in {} of {name}{skipped}", text::counted(clusters, "cluster"), text::counted(rows, "row"))
    }

    /// Whether there are clear clusters, and how k was chosen.
    pub fn verdict(&self) -> Vec<String> {
        let Clustering { clear, scores, alternatives, .. } = self.clustering;
        let mut sentences = Vec::new();
        match clear {
            Some(true) => sentences.push("The clusters are clear: few rows lie between them.".into()),
            Some(false) => sentences.push("No clear clusters: these are segments of one continuous spread.".into()),
            None => {}
        }
        if let [first, .., last] = scores.as_slice() {
            let mut sentence = format!("Chose k = {} from {} to {}", self.profile.clusters.len(), first.k, last.k);
            if !alternatives.is_empty() {
                let others: Vec<String> = alternatives.iter().map(|k| format!("-k {k}")).collect();
                sentence += &format!("; also worth a look: {}", others.join(" and "));
            }
            sentences.push(sentence + ".");
        }
        sentences
    }

    /// What happened to rows and cells, and what the user should know of the fit.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = [self.dataset.input.notes(), gaps::sentences(&self.dataset.gaps)].concat();
        let empty = self.profile.clusters[self.clustering.fixed..].iter().filter(|cluster| cluster.rows == 0).count();
        if empty > 0 {
            notes.push(format!(
                "{} stayed empty: there are fewer different rows than clusters.",
                text::counted(empty, "cluster")
            ));
        }
        match self.clustering.sample_was_cut {
            Some(true) => notes.push("Streamed the rows. The memory limit cut the sample that the search ran on, so more memory may give other clusters.".into()),
            Some(false) => notes.push("Streamed the rows, which do not fit in memory.".into()),
            None => {}
        }
        if !self.clustering.fit.converged() {
            notes.push("The centers were still moving at the last iteration; raise --max-iter.".into());
        }
        notes
    }

    pub fn statistics(&self) -> String {
        let fit = &self.clustering.fit;
        let is_scaled = self.dataset.scalings().iter().any(Option::is_some);
        let units = match (fit.model.metric, is_scaled) {
            (Metric::Cosine, _) => " between rows of unit length",
            (_, true) => " in scaled units",
            (_, false) => "",
        };
        let inertia = text::fixed(fit.inertia, text::decimals(fit.inertia, 7));
        format!("Inertia {inertia}{units}, after {}.", text::counted(fit.iterations, "iteration"))
    }

    /// Every column's role and transform. An array that is taken as it is counts as one vector.
    pub fn usage(&self) -> Vec<Usage> {
        let table = &self.dataset.input.table;
        let Some(plan) = &self.dataset.plan else {
            let name = text::counted(table.names.len(), "column");
            return vec![Usage { name, role: Role::Vector, transform: "as they are".into() }];
        };
        let unused = |role: Role| match role {
            Role::Weight => "how much each row counts",
            Role::Empty => "left out: over half empty",
            _ => "left out",
        };
        let usage =
            |(name, &role): (&String, &Role)| Usage { name: name.clone(), role, transform: unused(role).into() };
        let mut usages: Vec<Usage> = table.names.iter().zip(&plan.roles).map(usage).collect();
        for (column, &place) in plan.preparation.columns.iter().zip(&plan.places) {
            usages[place].transform = match &column.coding {
                Coding::Number(number) => describe(number, plan.survey.values(place).as_deref().unwrap_or(&[])),
                Coding::Categories { values, .. } => format!("one-hot coded, {}", text::counted(values.len(), "value")),
                Coding::Vector { width, elements } => {
                    format!(
                        "{}, {}",
                        text::counted(*width, "number"),
                        if elements.is_empty() { "as they are" } else { "standardized" }
                    )
                }
            };
        }
        usages
    }
}

fn describe(number: &Number, values: &[f64]) -> String {
    let (shift, scale) = (number.shift, number.scale);
    let is_flag =
        !values.is_empty() && values.iter().all(|&value| value.is_nan() || [0.0, 1.0].contains(&number.apply(value)));
    let mut words = match number.log {
        Some(unit) => format!("long tail: log(1 + x / {}), then standardized", text::number(unit)),
        None if number.is_identity() => "as it is".into(),
        None if is_flag => format!("{} and {} coded as 0 and 1", text::number(shift), text::number(shift + scale)),
        None => format!("standardized (mean {}, deviation {})", text::number(shift), text::number(scale)),
    };
    if let Some(unit) = &number.notation.unit {
        words += &format!("; in {}", text::short(unit, 12));
    }
    if let Some(code) = number.missing_code {
        words += &format!("; {code} means missing");
    }
    words
}
