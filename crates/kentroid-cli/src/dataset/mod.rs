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
use self::matrix::{Element, Matrix, Spread};
use self::numbers::NumberReader;
use self::plan::Plan;
use crate::args::{Columns, Reading};
use crate::machine::Machine;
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
    /// For each skipped row of the table, how many rows of the matrix come before it.
    skipped: Vec<usize>,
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
            return Ok(Self { input, matrix, weights: None, skipped: Vec::new(), plan: None, gaps: Vec::new() });
        }
        let plan = match model {
            Some(file) => Plan::saved(&input, options, matching::preparation(file, &input), machine)?,
            None => Plan::learn(&input, options, machine)?,
        };
        let mut dataset = Self::extract(input, plan, options.scale != Some(Scale::Standard), machine)?;
        ensure!(
            dataset.matrix.rows() > 0,
            "every row of {} was skipped; --ignore a column, or pass --missing mean\n  {}",
            dataset.input.table.name(),
            gaps::sentences(&dataset.gaps).join("\n  ")
        );
        if options.scale == Some(Scale::Standard) {
            dataset = dataset.standardize_vectors(machine)?;
        }
        Ok(dataset)
    }

    /// Applies the plan to every row. A lone vector of float32 stays so, if `may_narrow`.
    fn extract(input: Input, plan: Plan, may_narrow: bool, machine: &Machine) -> Result<Self> {
        let element = if may_narrow && is_single_vector(&input, &plan) { Element::F32 } else { Element::F64 };
        let (Plan { preparation, places, survey, .. }, all_weights) = (&plan, plan.weights(&input)?);
        let weights = plan.weight.zip(all_weights.as_deref());
        let extractor =
            Extractor { input: &input, preparation, places, totals: &survey.totals, weights, survey: Some(survey) };
        let (parts, cols) = (&input.table.parts, preparation.width());
        let row_bytes = cols * element.size();
        let buffer = machine.buffer(input.table.rows(), row_bytes, 1)?;
        // Each part starts where it would if no row were skipped. The holes are closed afterwards.
        let by_part = machine.try_map(parts, |part| {
            let (mut skipped, mut end) = (Vec::new(), part.rows.start * cols);
            let gaps = extractor.part(part, |first, prepared| {
                element.write(&buffer, end, &prepared.values)?;
                end += prepared.values.len();
                skipped.extend((first..).zip(prepared.kept).filter(|&(_, kept)| !kept).map(|(row, _)| row));
                Ok(())
            })?;
            Ok((skipped, gaps))
        })?;
        let (mut skipped, mut gaps) = (Vec::new(), Gaps::default());
        for (part, (rows, part_gaps)) in parts.iter().zip(by_part) {
            let (start, end) = (part.rows.start, part.rows.end - rows.len());
            buffer.move_down(start * row_bytes..end * row_bytes, (start - skipped.len()) * row_bytes)?;
            rows.into_iter().for_each(|row| skipped.push(row - skipped.len()));
            gaps.merge(part_gaps);
        }
        let rows = input.table.rows() - skipped.len();
        let matrix = Matrix::new(vec![buffer.finish().slice(0..rows * row_bytes)], element, cols);
        let gaps = gaps.describe(&input.table)?;
        let mut dataset = Self { input, matrix, weights: None, skipped, plan: Some(plan), gaps };
        dataset.weights = all_weights.map(|all| (0..rows).map(|row| all[dataset.table_row(row)]).collect());
        Ok(dataset)
    }

    /// The elements of a vector are not surveyed, so their z-scores are learned from the matrix,
    /// which is then made again.
    fn standardize_vectors(mut self, machine: &Machine) -> Result<Self> {
        let Some(mut plan) = self.plan.take_if(|plan| plan.roles.contains(&roles::Role::Vector)) else {
            return Ok(self);
        };
        let (mut spread, mut values) = (Spread::new(self.matrix.cols), Vec::new());
        self.matrix.stream(machine, |chunk| {
            let chunk = chunk?;
            for row in chunk.rows.clone() {
                chunk.read_row(row, &mut values);
                spread.add(&values, self.weight(row));
            }
            anyhow::Ok(())
        })?;
        let z_score = |(shift, deviation)| Number {
            shift,
            scale: if deviation > 0.0 { deviation } else { 1.0 },
            ..Number::default()
        };
        let mut scalings = spread.finish().into_iter().map(z_score);
        for column in &mut plan.preparation.columns {
            let learned: Vec<Number> = scalings.by_ref().take(column.width()).collect();
            match &mut column.coding {
                Coding::Vector { elements, .. } => *elements = learned,
                // This one was learned before it was known which rows lack a vector.
                Coding::Number(number) => {
                    (number.shift, number.scale) = (number.restore(learned[0].shift), number.scale * learned[0].scale);
                }
                Coding::Categories { .. } => {}
            }
        }
        drop(self.matrix);
        Self::extract(self.input, plan, false, machine)
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The table's row for a row of the matrix.
    pub fn table_row(&self, row: usize) -> usize {
        row + self.skipped.partition_point(|&before| before <= row)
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
        self.skipped.len()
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
