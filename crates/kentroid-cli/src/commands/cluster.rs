//! Calls the library for `fit`: on rows in memory, or on rows that are streamed.

use std::ops::Range;

use anyhow::{Result, ensure};
use kentroid::parts::{Parts, Pass};
use kentroid::{Centers, Choice, Fit, Init, KMeans};

use super::start::{Start, read_centers};
use crate::args::{self, Clusters};
use crate::dataset::Dataset;
use crate::explain::Clustering;
use crate::explain::profile::measure;
use crate::labels::{Labeling, Labels};
use crate::machine::Machine;
use crate::status::Status;

pub struct Clusterer<'a> {
    pub dataset: &'a Dataset,
    pub is_streamed: bool,
    pub machine: &'a Machine,
    pub status: &'a Status,
}

/// The numbers of clusters to choose among, where `None` leaves even that to the library.
type Candidates = Option<Vec<usize>>;

impl Clusterer<'_> {
    pub fn fit(&self, options: &args::Fit, start: &Start) -> Result<Clustering> {
        let method = &options.method;
        let init = start.init(self.dataset, &options.reading, self.machine)?;
        let read = |path| read_centers(path, self.dataset, &options.reading, self.machine);
        let fixed = method.fixed_centers.as_deref().map(read).transpose()?;
        let fixed_count = fixed.as_ref().map_or(0, Centers::k);
        let (k, choice) = match (&init, options.k.clone()) {
            (Init::Centers(centers), k) => {
                let given = centers.k();
                ensure!(k.is_none_or(|k| k == Clusters::Exactly(given)), "--init gives {given} centers; leave out -k");
                (given, None)
            }
            (_, Some(Clusters::Exactly(k))) => (k, None),
            (_, None | Some(Clusters::Auto)) => (1, Some(None)),
            // The first k is kept even above the row count, for the library to refuse.
            (_, Some(Clusters::Among(range))) => {
                let (first, last) = range.into_inner();
                (1, Some(Some((first..=self.dataset.matrix.rows().clamp(first, last)).collect())))
            }
        };
        let mut kmeans = KMeans::new(k).init(init).effort(method.effort).seed(method.seed);
        kmeans = with(kmeans, method.metric.or(start.model().map(|file| file.model.metric)), KMeans::metric);
        kmeans = with(kmeans, method.n_init, KMeans::n_init);
        kmeans = with(kmeans, method.max_iter, KMeans::max_iter);
        kmeans = with(kmeans, method.tol, KMeans::tol);
        kmeans = with(kmeans, method.size_min, KMeans::size_min);
        kmeans = with(kmeans, method.size_max, KMeans::size_max);
        kmeans = with(kmeans, fixed, KMeans::fixed_centers);
        let clustering =
            if self.is_streamed { self.streamed(&kmeans, choice) } else { self.in_memory(&kmeans, choice) };
        Ok(Clustering { fixed: fixed_count, ..clustering.map_err(|error| self.dataset.explain(error))? })
    }

    fn in_memory(&self, kmeans: &KMeans, choice: Option<Candidates>) -> kentroid::Result<Clustering> {
        let all = self.dataset.matrix.chunk(0..self.dataset.matrix.rows()).map_err(unreadable)?;
        let (points, control) =
            (all.points(self.dataset.weights.as_deref())?, || self.status.control(self.machine.threads()));
        if let Some(ks) = choice {
            return kentroid::choose_k(kmeans, points, ks.as_deref(), control()).map(chosen);
        }
        let fit = kmeans.fit_with(points, control())?;
        let clear = (fit.weights.len() > 1).then(|| kentroid::clear_clusters(points, &fit, control())).transpose()?;
        Ok(Clustering { clear, ..given(fit) })
    }

    fn streamed(&self, kmeans: &KMeans, choice: Option<Candidates>) -> kentroid::Result<Clustering> {
        let Dataset { matrix, weights, .. } = self.dataset;
        let read = |pass: &mut Pass| {
            matrix.stream(self.machine, |chunk| pass.add(chunk.map_err(unreadable)?.points(weights.as_deref())?))
        };
        let mut parts = Parts::new(matrix.rows() as u64, matrix.cols, read).memory(self.machine.memory());
        let control = self.status.control(self.machine.threads());
        let clustering = match choice {
            Some(ks) => chosen(parts.choose_k(kmeans, ks.as_deref(), control)?),
            None => given(parts.fit(kmeans, control)?),
        };
        Ok(Clustering { sample_was_cut: Some(parts.sample_was_cut()), ..clustering })
    }

    /// Moves the fit's labels to the rows of the table, or finds them if the rows were streamed.
    pub fn label(&self, fit: &mut Fit, with_distances: bool) -> Result<Labels> {
        let Self { dataset, machine, status, .. } = *self;
        let labeling = Labeling::new(dataset.input.table.rows(), with_distances, machine)?;
        let table_rows = |rows: Range<usize>| rows.map(|row| dataset.table_row(row));
        if self.is_streamed {
            super::predict::label_matrix(
                &fit.model,
                &dataset.matrix,
                &dataset.input,
                machine,
                status,
                |rows, found| labeling.set(table_rows(rows), &found.labels, &found.distances),
            )?;
            return Ok(labeling.finish());
        }
        let clusters = std::mem::take(&mut fit.labels);
        // Under size limits a row's center need not be its nearest, so the library cannot measure it.
        machine.try_map(dataset.matrix.ranges(1 << 20), |rows| {
            let (chunk, mut values) = (dataset.matrix.chunk(rows.clone())?, Vec::new());
            let square = |row: usize| {
                chunk.read_row(row, &mut values);
                measure(&mut values, fit.model.metric);
                values.iter().zip(fit.model.centers.row(clusters[row] as usize)).map(|(x, c)| (x - c) * (x - c)).sum()
            };
            let squares: Vec<f64> = rows.clone().filter(|_| with_distances).map(square).collect();
            labeling.set(table_rows(rows.clone()), &clusters[rows], &squares)
        })?;
        Ok(labeling.finish())
    }
}

fn given(fit: Fit) -> Clustering {
    Clustering { fit, fixed: 0, clear: None, scores: Vec::new(), alternatives: Vec::new(), sample_was_cut: None }
}

fn chosen(Choice { fit, clear_clusters, scores, alternatives, .. }: Choice) -> Clustering {
    Clustering { clear: Some(clear_clusters), scores, alternatives, ..given(fit) }
}

fn unreadable(source: std::io::Error) -> kentroid::Error {
    kentroid::Error::Io { action: "cannot read the rows".into(), source }
}

/// Applies a setting if the user gave it, so that the defaults are the library's.
fn with<T>(kmeans: KMeans, value: Option<T>, set: fn(KMeans, T) -> KMeans) -> KMeans {
    match value {
        Some(value) => set(kmeans, value),
        None => kmeans,
    }
}
