//! `kentroid predict`: labels rows a block at a time, so the input may be of any size.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use kentroid::prepare::Prepared;
use kentroid::{Assignment, Control, Model, ModelFile, Points};
use serde::Serialize;

use crate::args::Predict;
use crate::dataset::extract::Extractor;
use crate::dataset::gaps::{self, Gap, Gaps};
use crate::dataset::matrix::Matrix;
use crate::dataset::survey::labeled_totals;
use crate::dataset::{Input, matching};
use crate::explain::summary;
use crate::labels::{Labeling, Labels};
use crate::machine::Machine;
use crate::output::files::{self, Files};
use crate::output::{Format, RowWriter};
use crate::status::Status;
use crate::text;

#[derive(Serialize)]
struct Outcome {
    k: usize,
    inertia: f64,
    rows: usize,
    rows_skipped: usize,
    columns: Vec<String>,
    sizes: Vec<usize>,
    gaps: Vec<Gap>,
}

pub fn run(options: &Predict) -> Result<()> {
    let target = options.output.as_deref();
    target.map(Format::of).transpose()?;
    let inputs: Vec<&Path> = options.data.iter().chain([&options.model]).map(PathBuf::as_path).collect();
    files::check(target.as_slice(), &inputs, options.json)?;
    let machine = Machine::new(options.machine.threads, options.machine.memory);
    let mut status = Status::new();
    status.stage("Reading", None);
    let file = super::load_model(&options.model)?;
    let input = Input::open(&options.data, &options.reading, Some(&file), &machine)?;
    let writer = target.map(|path| RowWriter::new(path, &input, &machine)).transpose()?;

    let labeling = Labeling::new(input.table.rows(), true, &machine)?;
    let matrix = if file.preparation.is_none() { input.plain_matrix(&machine)? } else { None };
    let (columns, gaps) = match matrix {
        Some(matrix) => {
            let set = |rows, found: Assignment| labeling.set(rows, &found.labels, &found.distances);
            label_matrix(&file.model, &matrix, &input, &machine, &status, set)?;
            (input.table.names.clone(), Vec::new())
        }
        None => label_table(&file, &input, &labeling, &machine, &status)?,
    };
    let labels = labeling.finish();
    let outcome = Outcome::new(&labels, file.model.centers.k(), columns, gaps)?;
    let account = gaps::sentences(&outcome.gaps);
    ensure!(outcome.rows > 0, "every row of {} was skipped\n  {}", input.table.name(), account.join("\n  "));

    let mut files = Files::default();
    if let Some(writer) = &writer {
        files.add(target, |out| writer.write(out, &input, &labels, &machine));
    }
    files.write(&mut status)?;
    let notes = [input.notes(), account].concat();
    if options.json {
        return super::show_json(&outcome, &notes);
    }
    let headline = format!("Labeled {} of {}.", text::counted(outcome.rows, "row"), input.table.name());
    let hint = if target.is_none() { "\n-o FILE writes the rows with their clusters.\n" } else { "" };
    super::show(summary::of_prediction(&headline, &outcome.sizes, &notes) + hint, target.as_slice())
}

impl Outcome {
    fn new(labels: &Labels, k: usize, columns: Vec<String>, gaps: Vec<Gap>) -> Result<Self> {
        let (mut sizes, mut inertia) = (vec![0; k], 0.0);
        labels.for_each(|labeled| {
            sizes[labeled.cluster] += 1;
            inertia += labeled.distance * labeled.distance;
        })?;
        let rows = sizes.iter().sum();
        Ok(Self { k, inertia, rows, rows_skipped: labels.rows - rows, columns, sizes, gaps })
    }
}

/// Hands `take` the labels of a matrix's rows, a chunk at a time.
pub fn label_matrix(
    model: &Model,
    matrix: &Matrix,
    input: &Input,
    machine: &Machine,
    status: &Status,
    take: impl Fn(Range<usize>, Assignment) -> Result<()>,
) -> Result<()> {
    let (name, needed) = (input.table.name(), model.centers.cols());
    ensure!(matrix.cols == needed, "{name} has {}, but the model has {needed}", text::counted(matrix.cols, "column"));
    status.stage("Labeling", Some(matrix.rows()));
    matrix.stream(machine, |chunk| {
        let chunk = chunk?;
        let found =
            chunk.points(None).and_then(|points| model.assign_with(points, Control::new().threads(machine.threads())));
        status.advance(chunk.rows.len());
        take(chunk.rows.clone(), found.map_err(|error| input.explain(error, |row| chunk.rows.start + row))?)
    })
}

/// Returns the names of the columns that were used, and the account of gaps.
fn label_table(
    file: &ModelFile,
    input: &Input,
    labeling: &Labeling,
    machine: &Machine,
    status: &Status,
) -> Result<(Vec<String>, Vec<Gap>)> {
    let (table, preparation) = (&input.table, &matching::preparation(file, input));
    let (places, totals) = (&matching::places(input, preparation)?, &labeled_totals(table)?);
    let extractor = Extractor { input, preparation, places, totals, weights: None, survey: None };
    status.stage("Labeling", Some(table.rows()));
    let label = |first: usize, prepared: Prepared| {
        status.advance(prepared.kept.len());
        if prepared.values.is_empty() {
            return Ok(());
        }
        let points = Points::new(&prepared.values, preparation.width())?;
        let found = file.model.assign_with(points, Control::new().threads(machine.threads()))?;
        let rows = (first..).zip(prepared.kept).filter(|&(_, kept)| kept).map(|(row, _)| row);
        labeling.set(rows, &found.labels, &found.distances)
    };
    let mut gaps = Gaps::default();
    machine.try_map(&table.parts, |part| extractor.part(part, label))?.into_iter().for_each(|part| gaps.merge(part));
    Ok((places.iter().map(|&place| table.names[place].clone()).collect(), gaps.describe(table)?))
}
