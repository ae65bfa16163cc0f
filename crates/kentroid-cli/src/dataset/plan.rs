//! Decides which columns a fit uses, and learns their preparation.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail, ensure};
use kentroid::prepare::{Coding, Column, Number, Preparation, Scale, distinct_values, missing_code};

use super::categories::Categories;
use super::numbers::check_size;
use super::roles::{Evidence, Role, is_coordinate, is_earlier_result, named_columns};
use super::style::Holds;
use super::survey::Survey;
use super::{Input, matching};
use crate::args::{Columns, Missing};
use crate::machine::Machine;
use crate::store::Window;
use crate::{limits, text};

/// What a fit makes of each column.
pub struct Plan {
    pub roles: Vec<Role>,
    pub preparation: Preparation,
    /// The table's column for each of the preparation's.
    pub places: Vec<usize>,
    pub weight: Option<usize>,
    pub survey: Survey,
}

impl Plan {
    /// The plan for a preparation that was saved with a model.
    pub fn saved(input: &Input, options: &Columns, preparation: Preparation, machine: &Machine) -> Result<Self> {
        let places = matching::places(input, &preparation)?;
        let weight = weight_column(input, options)?;
        let mut roles = unused_roles(input, weight);
        let mut numeric: Vec<usize> = weight.into_iter().collect();
        for (column, &place) in preparation.columns.iter().zip(&places) {
            roles[place] = match column.coding {
                Coding::Number(_) => Role::Measurement,
                Coding::Categories { .. } => Role::Category,
                Coding::Vector { .. } => Role::Vector,
            };
            numeric.extend(Some(place).filter(|_| roles[place] == Role::Measurement));
        }
        let survey = Survey::new(&input.table, &input.numbers, numeric, machine)?;
        for &place in places.iter().filter(|&&place| roles[place] == Role::Measurement) {
            survey.marks(place).check(&input.table, place, &survey.totals)?;
        }
        Ok(Self { roles, preparation, places, weight, survey })
    }

    pub fn learn(input: &Input, options: &Columns, machine: &Machine) -> Result<Self> {
        let weight = weight_column(input, options)?;
        let (candidates, chosen) = candidates(input, options, weight)?;
        let is_vector = |column: usize| matches!(input.numbers.style(column).holds, Holds::Vectors(_));
        let surveyed = candidates.iter().copied().filter(|&column| !is_vector(column)).chain(weight);
        let survey = Survey::new(&input.table, &input.numbers, surveyed.collect(), machine)?;
        let mut preparation = Preparation::new(Vec::new());
        preparation.missing.clone_from(&input.numbers.missing);
        preparation.unnamed_width = (!input.table.has_header()).then_some(input.table.names.len());
        let mut plan = Self { roles: unused_roles(input, weight), preparation, places: Vec::new(), weight, survey };

        let is_auto = options.scale.is_none_or(|scale| scale == Scale::Auto);
        let judge = |&column: &usize| match is_vector(column) {
            true => Ok((Role::Vector, None)),
            false => plan.judge(input, column, chosen, is_auto),
        };
        let mut codes = vec![None; input.table.names.len()];
        for (&column, (role, code)) in candidates.iter().zip(machine.try_map(&candidates, judge)?) {
            (plan.roles[column], codes[column]) = (role, code);
        }
        let scale = plan.settle_features(input, &candidates, options.scale)?;
        if scale != Scale::Auto {
            codes.fill(None);
        }
        plan.learn_codings(input, scale, &codes, options.missing == Some(Missing::Mean), machine)?;
        Ok(plan)
    }

    /// A column's role, and its code for "missing".
    fn judge(&self, input: &Input, column: usize, chosen: bool, is_auto: bool) -> Result<(Role, Option<f64>)> {
        let values = &*self.survey.values(column)?;
        let evidence = Evidence {
            name: &input.table.names[column],
            holds: input.numbers.style(column).holds,
            values,
            codes: self.survey.marks(column).codes,
            missing_code: if is_auto { missing_code(values) } else { None },
        };
        let role = match chosen {
            true => evidence.chosen_role(),
            false if is_earlier_result(&input.table.names, column) => Role::Result,
            false => evidence.role(),
        };
        Ok((role, evidence.missing_code))
    }

    /// Fixes the columns that become features, and returns how they are scaled.
    fn settle_features(&mut self, input: &Input, candidates: &[usize], scale: Option<Scale>) -> Result<Scale> {
        let table = &input.table;
        let with = |roles: &[Role], wanted: &dyn Fn(Role) -> bool| -> Vec<usize> {
            candidates.iter().copied().filter(|&column| wanted(roles[column])).collect()
        };
        let are_coordinates = |columns: &[usize]| {
            let file = &table.files[0];
            let is_unnamed = |&column: &usize| file.given_name(column).is_none_or(|name| ["0", "1"].contains(&name));
            columns.iter().all(|&column| is_coordinate(&table.names[column]))
                || (columns.len() == 2 && columns.iter().all(is_unnamed))
        };
        // A constant column is kept where it is an axis, or where the rows are all alike.
        let with_constants = with(&self.roles, &|role| role.is_feature() || role == Role::Constant);
        let are_alike = with(&self.roles, &|role| !matches!(role, Role::Constant | Role::Text)).is_empty();
        if are_alike || table.rows() == 1 || are_coordinates(&with_constants) {
            with(&self.roles, &|role| role == Role::Constant).iter().for_each(|&c| self.roles[c] = Role::Measurement);
        }
        self.places = with(&self.roles, &Role::is_feature);
        for column in with(&self.roles, &|role| matches!(role, Role::Measurement | Role::Text)) {
            input.numbers.check(table, column)?;
        }
        if self.places.is_empty() {
            let role =
                |column: usize| format!("{} ({})", text::quoted(&table.names[column]), self.roles[column].word());
            let roles = text::list((0..table.names.len()).map(role), table.names.len());
            bail!("{} has no column of measurements, only {roles}; --columns names the ones to use", table.name());
        }
        Ok(match scale {
            None | Some(Scale::Auto) if are_coordinates(&self.places) => Scale::None,
            scale => scale.unwrap_or(Scale::Auto),
        })
    }

    fn with_role(&self, role: Role) -> Vec<usize> {
        self.places.iter().copied().filter(|&column| self.roles[column] == role).collect()
    }

    /// Learns each column's coding from the rows that the fit will use.
    fn learn_codings(
        &mut self,
        input: &Input,
        scale: Scale,
        codes: &[Option<f64>],
        fill: bool,
        machine: &Machine,
    ) -> Result<()> {
        let table = &input.table;
        let (measured, texts) = (self.with_role(Role::Measurement), self.with_role(Role::Category));
        machine.try_map(&measured, |&column| self.check_numbers(input, column))?;
        let groups = |rows: Range<usize>| {
            Ok(rows.map(|row| self.survey.totals.binary_search(&row).is_err().then_some(0)).collect())
        };
        let categories = Categories::count(table, &texts, &self.preparation, 1, groups)?;

        // A row that will be skipped gets no weight.
        let weights = Mutex::new(self.weights(input)?.map(|weights| weights.to_vec()));
        let skip = |row: usize| {
            let mut weights = weights.lock().unwrap_or_else(PoisonError::into_inner);
            weights.get_or_insert_with(|| vec![1.0; table.rows()])[row] = 0.0;
        };
        if !fill {
            categories.iter().flat_map(|found| &found.missing).copied().for_each(skip);
            machine.try_map(&measured, |&column| {
                let values = self.survey.values(column)?;
                let gaps = values.iter().enumerate().filter(|&(_, &x)| x.is_nan() || Some(x) == codes[column]);
                gaps.for_each(|(row, _)| skip(row));
                Ok(())
            })?;
        }
        let weights = weights.into_inner()?;
        let coding = |&column: &usize| {
            let coding = match (input.numbers.style(column).holds, texts.iter().position(|&text| text == column)) {
                (Holds::Vectors(width), _) => Coding::Vector { width, elements: Vec::new() },
                (_, Some(text)) => one_hot(&table.names[column], &categories[text], fill)?,
                (_, None) => {
                    let mut number =
                        learn_number(&self.survey.values(column)?, weights.as_deref(), scale, codes[column], fill);
                    number.notation = input.numbers.style(column).notation.clone();
                    Coding::Number(number)
                }
            };
            Ok(Column::new(&table.names[column], coding))
        };
        self.preparation.columns = machine.try_map(&self.places, coding)?;
        let most = text::count(limits::COLUMNS);
        ensure!(self.preparation.width() <= limits::COLUMNS, "the columns give more than the limit of {most} features");
        Ok(())
    }

    fn check_numbers(&self, input: &Input, column: usize) -> Result<()> {
        let (table, values, marks) = (&input.table, &*self.survey.values(column)?, self.survey.marks(column));
        let name = text::quoted(&table.names[column]);
        ensure!(distinct_values(values, 1) > 0, "the column {name} is empty; leave it out");
        marks.check(table, column, &self.survey.totals)?;
        check_size(table, column, 0, values, 1)
    }

    /// The weight of every row of the table, NaN where it is missing.
    pub fn weights(&self, input: &Input) -> Result<Option<Window<f64>>> {
        let Some(column) = self.weight else { return Ok(None) };
        let (table, weights) = (&input.table, self.survey.values(column)?);
        input.numbers.check(table, column)?;
        check_size(table, column, 0, &weights, 1)?;
        if let Some(row) = weights.iter().position(|&weight| weight < 0.0) {
            bail!("{}: the weight {} is negative; weights are 0 or more", table.cell_place(row, column), weights[row]);
        }
        let name = text::quoted(&table.names[column]);
        ensure!(weights.iter().any(|&weight| weight > 0.0), "the weight column {name} has no number above zero");
        Ok(Some(weights))
    }
}

fn weight_column(input: &Input, options: &Columns) -> Result<Option<usize>> {
    let columns = named_columns("--weight", options.weight.as_slice(), &input.table)?;
    ensure!(columns.len() < 2, "--weight takes one column");
    Ok(columns.first().copied())
}

fn unused_roles(input: &Input, weight: Option<usize>) -> Vec<Role> {
    let role = |(column, name): (usize, &String)| match weight == Some(column) {
        true => Role::Weight,
        false => Role::unused(name, input.numbers.style(column).holds),
    };
    input.table.names.iter().enumerate().map(role).collect()
}

/// The columns that may become features, and whether they do so whatever the rules would say.
fn candidates(input: &Input, options: &Columns, weight: Option<usize>) -> Result<(Vec<usize>, bool)> {
    let table = &input.table;
    let ignored = named_columns("--ignore", &options.ignore, table)?;
    let chosen = !options.columns.is_empty();
    let mut columns = match chosen {
        true => named_columns("--columns", &options.columns, table)?,
        false => (0..table.names.len()).collect(),
    };
    columns.retain(|column| !ignored.contains(column) && weight != Some(*column));
    ensure!(!columns.is_empty(), "no column is left to cluster");
    let is_vector = |column: &usize| matches!(input.numbers.style(*column).holds, Holds::Vectors(_));
    let vectors: Vec<usize> = columns.iter().copied().filter(is_vector).collect();
    if chosen || vectors.is_empty() {
        return Ok((columns, chosen || table.arrays().is_some()));
    }
    let names: Vec<String> = vectors.iter().map(|&column| table.names[column].clone()).collect();
    ensure!(vectors.len() == 1, "there are several vector columns ({}); choose with --columns", text::names(&names));
    Ok((vectors, true))
}

fn learn_number(values: &[f64], weights: Option<&[f64]>, scale: Scale, code: Option<f64>, fill: bool) -> Number {
    let without_code =
        code.map(|code| values.iter().map(|&x| if x == code { f64::NAN } else { x }).collect::<Vec<_>>());
    let values = without_code.as_deref().unwrap_or(values);
    let fill = fill.then(|| Number::mean(values, weights)).filter(|mean| mean.is_finite());
    Number { missing_code: code, fill, ..Number::learn(values, weights, scale) }
}

fn one_hot(name: &str, categories: &Categories, fill: bool) -> Result<Coding> {
    let (name, most) = (text::quoted(name), limits::CATEGORIES);
    ensure!(
        !categories.has_too_many(),
        "the text column {name} has more than the limit of {most} different values; leave it out"
    );
    let total: usize = categories.values().map(|category| category.counts[0]).sum();
    ensure!(total > 0, "the column {name} is empty; leave it out");
    let shares = categories.values().map(|category| category.counts[0] as f64 / total as f64);
    let values = categories.values().map(|category| category.name.clone()).collect();
    Ok(Coding::Categories { values, fill: fill.then(|| shares.collect()) })
}
