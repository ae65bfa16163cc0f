//! Turns `--init` and `--fixed-centers` into centers in the space that is clustered.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kentroid::{Centers, Init, ModelFile};

use crate::args::Reading;
use crate::dataset::numbers::check_size;
use crate::dataset::{Dataset, Input};
use crate::machine::Machine;
use crate::table::input;
use crate::text;

/// What `--init` named.
pub enum Start<'a> {
    Method(Init),
    Model(Box<ModelFile>),
    Centers(&'a Path),
}

impl<'a> Start<'a> {
    pub fn new(init: Option<&'a Path>) -> Result<Self> {
        let Some(path) = init else { return Ok(Self::Method(Init::default())) };
        if let Some(method) = path.to_str().and_then(|name| name.parse().ok()) {
            return Ok(Self::Method(method));
        }
        ensure!(
            path.is_file(),
            "--init takes k-means++, random, farthest or a file, and there is no file {}",
            input::name(path)
        );
        let bytes = input::open(path).with_context(|| format!("cannot read {}", input::name(path)))?.start(16)?;
        Ok(if ModelFile::recognizes(&bytes) {
            Self::Model(Box::new(super::load_model(path)?))
        } else {
            Self::Centers(path)
        })
    }

    pub fn model(&self) -> Option<&ModelFile> {
        if let Self::Model(file) = self { Some(file) } else { None }
    }

    pub fn init(&self, dataset: &Dataset, reading: &Reading, machine: &Machine) -> Result<Init> {
        Ok(match self {
            Self::Method(init) => init.clone(),
            Self::Model(file) => Init::Centers(file.model.centers.clone()),
            Self::Centers(path) => Init::Centers(read_centers(path, dataset, reading, machine)?),
        })
    }
}

/// Reads a table of centers in the original units, such as `--centers` writes.
pub fn read_centers(path: &Path, dataset: &Dataset, reading: &Reading, machine: &Machine) -> Result<Centers> {
    // The file may be the user's own, in the data's notation, or ours, which is always plain.
    let plain = Reading::default();
    let own = Reading { decimal: reading.decimal, encoding: reading.encoding, ..Reading::default() };
    let read = |reading| centers(&Input::open(&[path.into()], reading, None, machine)?, dataset);
    read(&plain).or_else(|_| read(&own)).with_context(|| format!("cannot take centers from {}", input::name(path)))
}

fn centers(input: &Input, dataset: &Dataset) -> Result<Centers> {
    let (table, names) = (&input.table, dataset.feature_names());
    let by_name = kentroid::prepare::find(names.iter().map(String::as_str), &table.names);
    let places = match by_name {
        Ok(places) if table.has_header() => places,
        Err(error) if table.has_header() && dataset.input.table.has_header() => return Err(anyhow!(error)),
        _ if table.names.len() == names.len() => (0..names.len()).collect(),
        _ => bail!("it has {}, but the data has {}", text::counted(table.names.len(), "column"), names.len()),
    };
    let mut centers = vec![0.0; table.rows() * names.len()];
    let scalings = dataset.scalings();
    for rows in table.read_all() {
        let rows = rows?;
        let mut values = vec![0.0; rows.range.len()];
        for (feature, &place) in places.iter().enumerate() {
            input.numbers.check(table, place)?;
            input.numbers.read(&rows, place, &mut values);
            check_size(table, place, rows.range.start, &values, 1)?;
            for (row, &value) in rows.range.clone().zip(&values) {
                ensure!(!value.is_nan(), "{} is not a number", table.cell_place(row, place));
                centers[row * names.len() + feature] = scalings[feature].map_or(value, |number| number.apply(value));
            }
        }
    }
    Ok(Centers::new(centers, names.len())?)
}
