//! Finds a saved model's columns in a new table.

use anyhow::{Result, anyhow, bail, ensure};
use kentroid::ModelFile;
use kentroid::prepare::{Coding, Column, Number, Preparation};

use super::Input;
use super::roles::Role;
use super::style::Holds;
use crate::text;

/// The model's own preparation, or else one that takes its features as they are.
pub fn preparation(file: &ModelFile, input: &Input) -> Preparation {
    let preparation = file.preparation.clone().unwrap_or_else(|| unprepared(file, input));
    Preparation { missing: input.numbers.missing.clone(), ..preparation }
}

fn unprepared(file: &ModelFile, input: &Input) -> Preparation {
    let (table, width) = (&input.table, file.model.centers.cols());
    let vectors = |&column: &usize| input.numbers.style(column).holds == Holds::Vectors(width);
    if let [only] = (0..table.names.len()).filter(vectors).collect::<Vec<_>>()[..] {
        let coding = Coding::Vector { width, elements: Vec::new() };
        return Preparation::new(vec![Column::new(&table.names[only], coding)]);
    }
    let numbered = || (1..=width).map(|feature| format!("x{feature}")).collect();
    let names: Vec<String> = file.feature_names.clone().unwrap_or_else(numbered);
    let columns = names.into_iter().map(|name| Column::new(name, Coding::Number(Number::default())));
    Preparation { unnamed_width: file.feature_names.is_none().then_some(width), ..Preparation::new(columns.collect()) }
}

/// The table's column for each of the preparation's: by name, or by position where either side has
/// no names.
pub fn places(input: &Input, preparation: &Preparation) -> Result<Vec<usize>> {
    let table = &input.table;
    let places = match (preparation.unnamed_width, table.has_header()) {
        (None, true) => preparation
            .find(&table.names)
            .map_err(|error| anyhow!("{}: {error}. Its columns are {}", table.name(), text::names(&table.names)))?,
        (Some(width), _) if width == table.names.len() => {
            let places = preparation.find(&table.names).ok().or_else(|| preparation.positions());
            places.map_or_else(|| in_order(input, preparation), Ok)?
        }
        _ => in_order(input, preparation)?,
    };
    for (column, &place) in preparation.columns.iter().zip(&places) {
        let Coding::Number(number) = &column.coding else { continue };
        input.numbers.check(table, place)?;
        if let (Some(old), Some(new)) = (&number.notation.unit, &input.numbers.style(place).notation.unit) {
            let (name, shown) = (text::quoted(&column.name), [old, new].map(|unit| text::quoted(unit)));
            ensure!(old == new, "the column {name} is in {}, but the model has it in {}", shown[1], shown[0]);
        }
    }
    Ok(places)
}

/// Takes all the table's columns, or all its numbers, if they are just as many as the model needs.
fn in_order(input: &Input, preparation: &Preparation) -> Result<Vec<usize>> {
    let (table, needed) = (&input.table, preparation.columns.len());
    let all: Vec<usize> = (0..table.names.len()).collect();
    let is_number =
        |&column: &usize| Role::unused(&table.names[column], input.numbers.style(column).holds) == Role::Ignored;
    let numbers: Vec<usize> = all.iter().copied().filter(is_number).collect();
    if let Some(places) = [&numbers, &all].into_iter().find(|places| places.len() == needed) {
        return Ok(places.clone());
    }
    let remedy =
        if preparation.unnamed_width.is_none() { "; give the file a header with the model's names" } else { "" };
    bail!(
        "{} has {} of numbers, but the model has {needed}{remedy}",
        table.name(),
        text::counted(numbers.len(), "column")
    )
}
