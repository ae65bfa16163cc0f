//! `kentroid fit`: read, prepare, cluster, explain, write.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use kentroid::{Choice, Init, KMeans, ModelFile};

use super::start::{Start, read_centers};
use crate::args::{self, Clusters};
use crate::dataset::{Dataset, Input};
use crate::explain::profile::{self, Profile};
use crate::explain::{Clustering, Findings, json, plot, report, summary};
use crate::machine::Machine;
use crate::output::files::{self, Files, Sink};
use crate::output::{self, Format, Labels, RowWriter, csv};
use crate::status::Status;

/// `command` is the command line without the program's name, for the report to repeat.
pub fn run(options: &args::Fit, command: &[OsString]) -> Result<()> {
    let targets = check_outputs(options)?;
    let machine = Machine::new(options.machine.threads, options.machine.memory);
    let mut status = Status::new();
    status.stage("Reading", None);
    let start = Start::new(options.method.init.as_deref())?;
    let input = Input::open(&options.data, &options.reading, start.model(), &machine)?;
    let writer = options.output.output.as_deref().map(|path| RowWriter::new(path, &input, &machine)).transpose()?;
    let mut dataset = Dataset::new(input, &options.columns, start.model(), &machine)?;
    dataset.matrix.join(&machine)?;

    status.stage("Clustering", None);
    let clustering = cluster(options, &start, &dataset, &machine, &status)?;
    let profile = Profile::new(&dataset, &clustering, &machine);
    let findings = Findings { dataset: &dataset, clustering: &clustering, profile };
    let args::Output { output, centers, model, plot, report, json } = &options.output;
    let needs_distances = report.is_some() || writer.as_ref().is_some_and(RowWriter::needs_distances);
    let distances = if needs_distances { profile::distances(&dataset, &clustering.fit, &machine) } else { Vec::new() };

    let mut files = Files::default();
    if let Some(writer) = &writer {
        files.add(output.as_deref(), |out| writer.write(out, &dataset.input, &labels(&findings, &distances), &machine));
    }
    files.add(centers.as_deref(), |out| write_centers(out, &findings, centers.as_deref()));
    files.add(model.as_deref(), |out| Ok(out.write_all(&model_file(&findings).to_bytes()?)?));
    files.add(plot.as_deref(), |out| Ok(out.write_all(plot::svg(&findings)?.as_bytes())?));
    files.add(report.as_deref(), |out| Ok(out.write_all(report::html(&findings, &distances, command)?.as_bytes())?));
    files.write(&mut status)?;
    if *json {
        return super::show_json(&json::Summary::new(&findings), &findings.notes());
    }
    super::show(summary::of_fit(&findings), &targets)
}

/// The paths that will be written, once it is known that they can be.
fn check_outputs(options: &args::Fit) -> Result<Vec<&Path>> {
    let args::Output { output, centers, model, plot, report, json } = &options.output;
    output.as_deref().map(Format::of).transpose()?;
    output::check_extension(centers.as_deref(), "--centers", &["csv", "tsv", "txt"])?;
    output::check_extension(plot.as_deref(), "--plot", &["svg"])?;
    output::check_extension(report.as_deref(), "--report", &["html", "htm"])?;
    let targets: Vec<&Path> =
        [output, centers, model, plot, report].into_iter().flatten().map(PathBuf::as_path).collect();
    let inputs = options.data.iter().chain(&options.method.init).chain(&options.method.fixed_centers);
    files::check(&targets, &inputs.map(PathBuf::as_path).collect::<Vec<_>>(), *json)?;
    Ok(targets)
}

fn cluster(
    options: &args::Fit,
    start: &Start,
    dataset: &Dataset,
    machine: &Machine,
    status: &Status,
) -> Result<Clustering> {
    let method = &options.method;
    let init = start.init(dataset, &options.reading, machine)?;
    let read = |path| read_centers(path, dataset, &options.reading, machine);
    let fixed = method.fixed_centers.as_deref().map(read).transpose()?;
    let clusters = match (&init, options.k.clone()) {
        (Init::Centers(centers), k) => {
            let given = Clusters::Exactly(centers.k());
            ensure!(k.is_none_or(|k| k == given), "--init gives {} centers; leave out -k", centers.k());
            given
        }
        (_, k) => k.unwrap_or(Clusters::Auto),
    };
    let saved_metric = start.model().map(|file| file.model.metric);
    let k = if let Clusters::Exactly(k) = clusters { k } else { 1 };
    let mut kmeans = KMeans::new(k).init(init).effort(method.effort).seed(method.seed);
    kmeans = with(kmeans, method.metric.or(saved_metric), KMeans::metric);
    kmeans = with(kmeans, method.n_init, KMeans::n_init);
    kmeans = with(kmeans, method.max_iter, KMeans::max_iter);
    kmeans = with(kmeans, method.tol, KMeans::tol);
    kmeans = with(kmeans, method.size_min, KMeans::size_min);
    kmeans = with(kmeans, method.size_max, KMeans::size_max);
    let fixed_count = fixed.as_ref().map_or(0, kentroid::Centers::k);
    kmeans = with(kmeans, fixed, KMeans::fixed_centers);

    let run = || {
        let mut points = dataset.matrix.points(0..dataset.matrix.rows())?;
        if let Some(weights) = &dataset.weights {
            points = points.weighted(weights)?;
        }
        let control = status.control(machine.threads());
        let ks: Option<Vec<usize>> = match clusters {
            Clusters::Exactly(_) => {
                let fit = kmeans.fit_with(points, control)?;
                let clear = (k > 1).then(|| kentroid::clear_clusters(points, &fit)).transpose()?;
                return Ok(Clustering { fit, fixed: fixed_count, clear, scores: Vec::new(), alternatives: Vec::new() });
            }
            // The first k is kept even above the row count, for the library to refuse.
            Clusters::Among(range) => {
                Some((*range.start()..=points.rows().clamp(*range.start(), *range.end())).collect())
            }
            Clusters::Auto => None,
        };
        let Choice { fit, clear_clusters, scores, alternatives, .. } =
            kentroid::choose_k(&kmeans, points, ks.as_deref(), control)?;
        Ok(Clustering { fit, fixed: fixed_count, clear: Some(clear_clusters), scores, alternatives })
    };
    run().map_err(|error| dataset.explain(error))
}

/// Applies a setting if the user gave it, so that the defaults are the library's.
fn with<T>(kmeans: KMeans, value: Option<T>, set: fn(KMeans, T) -> KMeans) -> KMeans {
    match value {
        Some(value) => set(kmeans, value),
        None => kmeans,
    }
}

fn labels(findings: &Findings, distances: &[f64]) -> Labels {
    let dataset = findings.dataset;
    let mut labels = Labels::skipped(dataset.input.table.rows(), !distances.is_empty());
    for (row, &label) in findings.clustering.fit.labels.iter().enumerate() {
        labels.clusters[dataset.table_row(row)] = label as i32;
    }
    for (row, &distance) in distances.iter().enumerate() {
        labels.distances[dataset.table_row(row)] = distance;
    }
    labels
}

fn model_file(findings: &Findings) -> ModelFile {
    let preparation = findings.dataset.plan.as_ref().map(|plan| plan.preparation.clone());
    ModelFile { preparation, ..ModelFile::new(findings.clustering.fit.model.clone()) }
}

/// One row for each cluster and one column for each feature, so that `--init` can read it back.
fn write_centers(out: &mut Sink, findings: &Findings, path: Option<&Path>) -> Result<()> {
    let tabs = path.map(Format::of).transpose()? == Some(Format::Tsv);
    let mut writer = csv::Writer::new(out, if tabs { b'\t' } else { b',' });
    writer.row(findings.profile.features.iter().map(|feature| csv::defused(feature.name.as_bytes())))?;
    for cluster in &findings.profile.clusters {
        writer.row(cluster.center.iter().map(|&value| ryu::Buffer::new().format(value).to_owned()))?;
    }
    writer.finish()
}
