//! `kentroid fit`: read, prepare, cluster, explain, write.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use kentroid::ModelFile;

use super::cluster::Clusterer;
use super::start::Start;
use crate::args;
use crate::dataset::{Dataset, Input};
use crate::explain::profile::Profile;
use crate::explain::{Findings, json, plot, report, summary};
use crate::machine::Machine;
use crate::output::files::{self, Files, Sink};
use crate::output::{self, Format, RowWriter, csv};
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
    let is_streamed = !machine.holds(dataset.matrix.bytes());
    if !is_streamed {
        dataset.matrix.gather(&machine)?;
    }

    status.stage("Clustering", None);
    let args::Output { output, centers, model, plot, report, json } = &options.output;
    let clusterer = Clusterer { dataset: &dataset, is_streamed, machine: &machine, status: &status };
    let mut clustering = clusterer.fit(options, &start)?;
    let with_distances = report.is_some() || writer.as_ref().is_some_and(RowWriter::needs_distances);
    let labels = clusterer.label(&mut clustering.fit, with_distances)?;
    let profile = Profile::new(&dataset, &clustering, &labels, &machine)?;
    let findings = Findings { dataset: &dataset, clustering: &clustering, labels: &labels, profile };

    let mut files = Files::default();
    if let Some(writer) = &writer {
        files.add(output.as_deref(), |out| writer.write(out, &dataset.input, &labels, &machine));
    }
    files.add(centers.as_deref(), |out| write_centers(out, &findings, centers.as_deref()));
    files.add(model.as_deref(), |out| Ok(out.write_all(&model_file(&findings).to_bytes()?)?));
    files.add(plot.as_deref(), |out| Ok(out.write_all(plot::svg(&findings)?.as_bytes())?));
    files.add(report.as_deref(), |out| Ok(out.write_all(report::html(&findings, command)?.as_bytes())?));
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
