//! `kentroid predict`: labels rows a block at a time, so only the labels are ever held in full.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use kentroid::{Control, Model, ModelFile, Points};
use serde::Serialize;

use crate::args::Predict;
use crate::dataset::extract::Extractor;
use crate::dataset::gaps::{self, Gap, Gaps};
use crate::dataset::matrix::Matrix;
use crate::dataset::survey::labelled_totals;
use crate::dataset::{Input, matching};
use crate::explain::summary;
use crate::machine::{Machine, pieces};
use crate::output::files::{self, Files};
use crate::output::{Format, Labels, RowWriter};
use crate::status::Status;
use crate::text;

/// The rows of an array are labelled this many bytes at a time.
const CHUNK_BYTES: usize = 16 << 20;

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

    status.stage("Labelling", Some(input.table.rows()));
    let mut labels = Labels::skipped(input.table.rows(), true);
    let labeller = Labeller { model: &file.model, input: &input, machine: &machine, status: &status };
    let matrix = if file.preparation.is_none() { input.plain_matrix(&machine)? } else { None };
    let (columns, gaps) = match matrix {
        Some(matrix) => labeller.array(&matrix, &mut labels).map(|()| (input.table.names.clone(), Vec::new()))?,
        None => labeller.table(&file, &mut labels)?,
    };
    let outcome = Outcome::new(&labels, file.model.centers.k(), columns, gaps);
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
    let headline = format!("Labelled {} of {}.", text::counted(outcome.rows, "row"), input.table.name());
    let hint = if target.is_none() { "\n-o FILE writes the rows with their clusters.\n" } else { "" };
    super::show(summary::of_prediction(&headline, &outcome.sizes, &notes) + hint, target.as_slice())
}

impl Outcome {
    fn new(labels: &Labels, k: usize, columns: Vec<String>, gaps: Vec<Gap>) -> Self {
        let mut sizes = vec![0; k];
        labels.clusters.iter().filter(|&&cluster| cluster >= 0).for_each(|&cluster| sizes[cluster as usize] += 1);
        let (rows, inertia) = (sizes.iter().sum(), labels.distances.iter().map(|distance| distance * distance).sum());
        Self { k, inertia, rows, rows_skipped: labels.clusters.len() - rows, columns, sizes, gaps }
    }
}

struct Labeller<'a> {
    model: &'a Model,
    input: &'a Input,
    machine: &'a Machine,
    status: &'a Status,
}

impl Labeller<'_> {
    /// Each row's cluster and distance.
    fn label(&self, points: Points, threads: usize) -> kentroid::Result<impl Iterator<Item = (i32, f64)> + use<>> {
        let found = self.model.assign_with(points, Control::new().threads(threads))?;
        Ok(found.labels.into_iter().zip(found.distances).map(|(label, squared)| (label as i32, squared.sqrt())))
    }

    fn array(&self, matrix: &Matrix, labels: &mut Labels) -> Result<()> {
        let (name, needed) = (self.input.table.name(), self.model.centers.cols());
        ensure!(
            matrix.cols == needed,
            "{name} has {}, but the model has {needed}",
            text::counted(matrix.cols, "column")
        );
        let label = |rows: Range<usize>| self.label(matrix.points(rows)?, self.machine.threads());
        for rows in matrix.ranges(CHUNK_BYTES) {
            let found = label(rows.clone()).map_err(|error| self.input.explain(error, |row| rows.start + row))?;
            for (row, label) in rows.clone().zip(found) {
                (labels.clusters[row], labels.distances[row]) = label;
            }
            self.status.advance(rows.len());
        }
        Ok(())
    }

    /// Returns the names of the columns that were used, and the account of gaps.
    fn table(&self, file: &ModelFile, labels: &mut Labels) -> Result<(Vec<String>, Vec<Gap>)> {
        let (input, table) = (self.input, &self.input.table);
        let preparation = &matching::preparation(file, input);
        let (places, totals) = (&matching::places(input, preparation)?, &labelled_totals(table)?);
        let extractor = Extractor { input, preparation, places, totals, weights: None, survey: None };
        // Parts are prepared side by side, and the library spreads each block over all the threads.
        let lengths = || table.parts.iter().map(|part| part.rows.len());
        let targets = pieces(&mut labels.clusters, lengths()).into_iter().zip(pieces(&mut labels.distances, lengths()));
        let by_part = self.machine.try_map(table.parts.iter().zip(targets), |(part, (clusters, distances))| {
            let mut slots = clusters.iter_mut().zip(distances);
            extractor.part(part, |prepared| {
                let mut kept = prepared.kept.iter().zip(&mut slots).filter(|&(&kept, _)| kept).map(|(_, slot)| slot);
                if !prepared.values.is_empty() {
                    let points = Points::new(&prepared.values, preparation.width())?;
                    for (label, (cluster, distance)) in self.label(points, self.machine.threads())?.zip(&mut kept) {
                        (*cluster, *distance) = label;
                    }
                }
                // Passes the slots of any skipped rows at the end of the block.
                kept.for_each(drop);
                self.status.advance(prepared.kept.len());
                Ok(())
            })
        })?;
        let mut gaps = Gaps::default();
        by_part.into_iter().for_each(|part| gaps.merge(part));
        Ok((places.iter().map(|&place| table.names[place].clone()).collect(), gaps.describe(table)?))
    }
}
