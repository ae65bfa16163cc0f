//! From the cells of a table to the rows that are clustered.
//!
//! `style` finds how numbers are written, `survey` reads them, `roles` and `plan` choose the
//! features and learn their preparation, and `extract` applies it.

pub mod categories;
pub mod extract;
pub mod gaps;
pub mod matching;
pub mod matrix;
pub mod numbers;
pub mod plan;
pub mod roles;
pub mod style;
pub mod survey;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use kentroid::ModelFile;
use kentroid::prepare::{Coding, Number, Scale};

use self::extract::Extractor;
use self::gaps::{Gap, Gaps};
use self::matrix::{Element, Matrix};
use self::numbers::NumberReader;
use self::plan::Plan;
use crate::args::{Columns, Reading};
use crate::machine::{Buffer, Machine, pieces};
use crate::table::{Format, Table};

/// A table, and how to read its numbers.
pub struct Input {
    pub table: Table,
    pub numbers: NumberReader,
}

impl Input {
    pub fn open(paths: &[PathBuf], reading: &Reading, model: Option<&ModelFile>, machine: &Machine) -> Result<Self> {
        let table = Table::open(paths, reading)?;
        let saved = model.and_then(|file| file.preparation.as_ref()).map_or(&[][..], |p| &p.missing);
        Ok(Self { numbers: NumberReader::new(&table, reading, saved, machine)?, table })
    }

    /// The rows as they are, if all the inputs are arrays and nothing in them is marked as missing.
    pub fn plain_matrix(&self, machine: &Machine) -> Result<Option<Matrix>> {
        let arrays = self.table.arrays().filter(|_| self.numbers.missing.is_empty());
        arrays.map(|arrays| Matrix::of_arrays(&arrays, machine)).transpose()
    }

    /// Words a library error for this input. `table_row` maps the library's rows to the table's.
    pub fn explain(&self, error: kentroid::Error, table_row: impl Fn(usize) -> usize) -> anyhow::Error {
        let (name, place) = (self.table.name(), |row| self.table.place(table_row(row)));
        match error {
            kentroid::Error::NotFinite { row, column, value } => anyhow!(
                "{name} has {value} at {}, column {column} (counting from 0); correct it, or pass --na={value} to skip such rows",
                place(row)
            ),
            kentroid::Error::TooLarge { row, column, value } => anyhow!(
                "{name} has {value:e} at {}, column {column} (counting from 0), whose square overflows; scale the data down",
                place(row)
            ),
            error => error.into(),
        }
    }

    /// What reading found worth saying.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.table.notes();
        if self.numbers.is_undecoded() || self.table.files.iter().any(|file| file.head.is_undecoded) {
            notes.push("Some text is not UTF-8. It passes through unchanged; --encoding makes it readable.".into());
        }
        notes
    }
}

/// Everything that a fit knows about its input.
pub struct Dataset {
    pub input: Input,
    pub matrix: Matrix,
    /// The weight of each row of the matrix.
    pub weights: Option<Vec<f64>>,
    /// The table's row for each row of the matrix, if some were skipped.
    kept: Option<Vec<usize>>,
    /// Arrays that are taken as they are need no plan.
    pub plan: Option<Plan>,
    pub gaps: Vec<Gap>,
}

impl Dataset {
    /// Prepares the rows as the options say, or as `model` was prepared.
    pub fn new(input: Input, options: &Columns, model: Option<&ModelFile>, machine: &Machine) -> Result<Self> {
        let selects = !options.columns.is_empty() || !options.ignore.is_empty();
        let changes = options.scale == Some(Scale::Standard) || options.missing.is_some();
        ensure!(
            model.is_none() || !(selects || options.scale.is_some() || options.missing.is_some()),
            "the model given to --init fixes the columns and their preparation; \
             leave out --columns, --ignore, --scale and --missing"
        );
        let is_prepared = model.is_some_and(|file| file.preparation.is_some());
        if !(selects || changes || is_prepared || options.weight.is_some())
            && let Some(matrix) = input.plain_matrix(machine)?
        {
            return Ok(Self { input, matrix, weights: None, kept: None, plan: None, gaps: Vec::new() });
        }
        let mut plan = match model {
            Some(file) => Plan::saved(&input, options, matching::preparation(file, &input), machine)?,
            None => Plan::learn(&input, options, machine)?,
        };
        let standardize = options.scale == Some(Scale::Standard);
        let element = if !standardize && is_single_vector(&input, &plan) { Element::F32 } else { Element::F64 };
        let (mut buffer, kept, gaps) = extract(&input, &plan, element, machine)?;
        let gaps = gaps.describe(&input.table)?;
        ensure!(
            !kept.is_empty(),
            "every row of {} was skipped; --ignore a column, or pass --missing mean\n  {}",
            input.table.name(),
            gaps::sentences(&gaps).join("\n  ")
        );
        let weights: Option<Vec<f64>> = plan.weights(&input)?.map(|all| kept.iter().map(|&row| all[row]).collect());
        let cols = plan.preparation.width();
        if standardize {
            standardize_vectors(&mut plan, &mut buffer.values_mut()[..kept.len() * cols], weights.as_deref());
        }
        let matrix = Matrix::new(vec![buffer.into_bytes().slice(..kept.len() * cols * element.size())], element, cols);
        let kept = (kept.len() < input.table.rows()).then_some(kept);
        Ok(Self { input, matrix, weights, kept, plan: Some(plan), gaps })
    }

    /// The table's row for a row of the matrix.
    pub fn table_row(&self, row: usize) -> usize {
        self.kept.as_ref().map_or(row, |kept| kept[row])
    }

    pub fn explain(&self, error: kentroid::Error) -> anyhow::Error {
        match (error, self.rows_skipped()) {
            (error @ kentroid::Error::TooFewRows { .. }, 1..) => {
                anyhow!("{error}\n  {}", gaps::sentences(&self.gaps).join("\n  "))
            }
            (error, _) => self.input.explain(error, |row| self.table_row(row)),
        }
    }

    pub fn rows_skipped(&self) -> usize {
        self.input.table.rows() - self.matrix.rows()
    }

    pub fn feature_names(&self) -> Vec<String> {
        match &self.plan {
            Some(plan) => plan.preparation.features().map(|(column, i)| column.feature_name(i)).collect(),
            None => self.input.table.names.clone(),
        }
    }

    /// The scaling of each feature, if it changes anything.
    pub fn scalings(&self) -> Vec<Option<&Number>> {
        let Some(plan) = &self.plan else { return vec![None; self.matrix.cols] };
        plan.preparation
            .features()
            .map(|(column, i)| column.scaling(i).filter(|number| !number.is_identity()))
            .collect()
    }
}

fn is_single_vector(input: &Input, plan: &Plan) -> bool {
    let ([column], &[place]) = (plan.preparation.columns.as_slice(), plan.places.as_slice()) else { return false };
    matches!(&column.coding, Coding::Vector { elements, .. } if elements.is_empty())
        && input
            .table
            .files
            .iter()
            .all(|file| matches!(&file.format, Format::Parquet(p) if p.is_single(file.order[place])))
}

/// The prepared rows at the start of a buffer, their rows in the table, and the account of the rest.
fn extract(input: &Input, plan: &Plan, element: Element, machine: &Machine) -> Result<(Buffer, Vec<usize>, Gaps)> {
    let Plan { preparation, places, totals, survey, .. } = plan;
    let weights = plan.weight.zip(plan.weights(input)?);
    let extractor = Extractor { input, preparation, places, totals, weights, survey: Some(survey) };
    let (parts, row_bytes) = (&input.table.parts, preparation.width() * element.size());
    let mut buffer = machine.buffer(input.table.rows(), row_bytes)?;
    let bytes = buffer.values_mut::<u8>();
    let targets = pieces(bytes, parts.iter().map(|part| part.rows.len() * row_bytes));
    let by_part = machine.try_map(parts.iter().zip(targets), |(part, target)| {
        let (mut kept, mut end) = (Vec::with_capacity(part.rows.len()), 0);
        let gaps = extractor.part(part, |prepared| {
            element.store(prepared.values.iter().copied(), &mut target[end..]);
            end += prepared.values.len() * element.size();
            kept.extend(prepared.kept);
            Ok(())
        })?;
        Ok((kept, end, gaps))
    })?;
    let (mut rows, mut gaps) = (Vec::new(), Gaps::default());
    for (part, (kept, len, part_gaps)) in parts.iter().zip(by_part) {
        if rows.len() != part.rows.start {
            let start = part.rows.start * row_bytes;
            bytes.copy_within(start..start + len, rows.len() * row_bytes);
        }
        rows.extend(part.rows.clone().zip(kept).filter(|&(_, kept)| kept).map(|(row, _)| row));
        gaps.merge(part_gaps);
    }
    Ok((buffer, rows, gaps))
}

/// The elements of a vector are not surveyed, so their z-scores are learned from the matrix.
fn standardize_vectors(plan: &mut Plan, matrix: &mut [f64], weights: Option<&[f64]>) {
    let (cols, mut offset) = (plan.preparation.width(), 0);
    for column in &mut plan.preparation.columns {
        if let Coding::Vector { width, elements } = &mut column.coding {
            for feature in offset..offset + *width {
                let values: Vec<f64> = matrix[feature..].iter().step_by(cols).copied().collect();
                let number = Number::learn(&values, weights, Scale::Standard);
                matrix[feature..].iter_mut().step_by(cols).for_each(|value| *value = number.apply(*value));
                elements.push(number);
            }
        }
        offset += column.width();
    }
}
