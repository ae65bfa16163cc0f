//! Applies a [`Preparation`] to the columns of a table.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Coding, Column, Number, Preparation, is_missing, key};
use crate::{Error, Result};

/// The cells of one column.
#[derive(Clone, Debug)]
pub enum Values<'a> {
    /// Numbers, with NaN for "missing".
    Numbers(Cow<'a, [f64]>),
    /// Text, with the empty string for "missing". Where a number is wanted, the text is read in
    /// the column's [`Notation`](super::Notation), and counts as missing if it is no number.
    Text(Vec<String>),
    /// Lists of numbers, one after another. A list that holds NaN is missing.
    Vectors {
        /// The elements of all the lists.
        values: Cow<'a, [f64]>,
        /// The length of each list.
        width: usize,
    },
}

impl Values<'_> {
    fn rows(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Text(values) => values.len(),
            Self::Vectors { values, width } => values.len().checked_div(*width).unwrap_or(0),
        }
    }
}

/// Rows that are ready for a model.
#[derive(Clone, Debug, PartialEq)]
pub struct Prepared {
    /// The features of the rows that were kept, row after row.
    pub values: Vec<f64>,
    /// For every row of the table, whether it was kept. One with a missing cell that cannot be
    /// filled is not, nor one with nothing but missing cells.
    pub kept: Vec<bool>,
    /// For each of the preparation's columns, how many cells held a category that it does not list.
    pub unseen: Vec<usize>,
}

impl Preparation {
    /// Prepares a table whose columns have these names. Their order does not matter, and further
    /// columns are ignored.
    ///
    /// # Errors
    ///
    /// Those of [`find`](Self::find) and [`apply`](Self::apply).
    pub fn apply_named(&self, names: &[impl AsRef<str>], columns: &[Values]) -> Result<Prepared> {
        let places = self.find(&names[..names.len().min(columns.len())])?;
        self.apply_each(&places.iter().map(|&place| &columns[place]).collect::<Vec<_>>())
    }

    /// Prepares columns that are already in the preparation's own order.
    ///
    /// # Errors
    ///
    /// [`Error::MissingColumns`] if there are too few. [`Error::Column`] for one of another
    /// length, kind or width, or with an infinite value.
    pub fn apply(&self, columns: &[Values]) -> Result<Prepared> {
        self.apply_each(&columns.iter().collect::<Vec<_>>())
    }

    /// Whether `text`, in a column of categories, stands for "missing". `None` is an answer there.
    pub fn is_missing_category(&self, text: &str) -> bool {
        let text = text.trim();
        (is_missing(text) && !text.eq_ignore_ascii_case("none")) || self.missing.iter().any(|word| word == text)
    }

    fn apply_each(&self, columns: &[&Values]) -> Result<Prepared> {
        self.check()?;
        if let Some(absent @ [_, ..]) = self.columns.get(columns.len()..) {
            let names = absent.iter().map(|column| column.name.clone()).collect();
            return Err(Error::MissingColumns { names });
        }
        let rows = columns.first().map_or(0, |values| values.rows());
        for (column, values) in self.columns.iter().zip(columns) {
            check_shape(column, values, rows)?;
        }
        let width = self.width();
        let mut table = Filling {
            preparation: self,
            codes: self.missing_numbers(),
            values: vec![0.0; rows * width],
            width,
            offset: 0,
            gaps: vec![0; rows],
            kept: vec![true; rows],
        };
        let mut unseen = Vec::new();
        for (column, values) in self.columns.iter().zip(columns) {
            unseen.push(table.add(column, values)?);
            table.offset += column.width();
        }
        Ok(table.finish(unseen))
    }
}

fn check_shape(column: &Column, values: &Values, rows: usize) -> Result<()> {
    let wanted = matches!(column.coding, Coding::Vector { .. }).then(|| column.width());
    let given = if let Values::Vectors { width, .. } = values { Some(*width) } else { None };
    let words = |width: Option<usize>| match width {
        Some(width) => format!("lists of {width} numbers"),
        None => "single values".to_owned(),
    };
    if wanted != given {
        let problem = format!("it holds {}, but the model needs {}", words(given), words(wanted));
        return Err(column.error(problem));
    }
    if values.rows() != rows {
        return Err(column.error(format!("it has {} rows, not {rows}", values.rows())));
    }
    Ok(())
}

/// The matrix of features while its columns are filled in, from the left.
struct Filling<'a> {
    preparation: &'a Preparation,
    /// The spellings of "missing" that are numbers.
    codes: Vec<f64>,
    values: Vec<f64>,
    width: usize,
    offset: usize,
    /// How many of each row's cells are missing.
    gaps: Vec<usize>,
    kept: Vec<bool>,
}

impl Filling<'_> {
    /// Adds one column, and returns its count of unseen categories.
    fn add(&mut self, column: &Column, values: &Values) -> Result<usize> {
        match (&column.coding, values) {
            (Coding::Number(number), Values::Numbers(cells)) => {
                self.numbers(column, number, cells.iter().copied())?;
            }
            (Coding::Number(number), Values::Text(cells)) => {
                let missing = &self.preparation.missing;
                let read = |text: &String| {
                    let named = missing.iter().any(|word| word == text.trim());
                    number.notation.parse(text).filter(|_| !named).unwrap_or(f64::NAN)
                };
                self.numbers(column, number, cells.iter().map(read))?;
            }
            (Coding::Categories { values, fill }, Values::Text(cells)) => {
                return Ok(self.categories(values, fill.as_deref(), cells.iter()));
            }
            (Coding::Categories { values, fill }, Values::Numbers(cells)) => {
                return Ok(self.categories(values, fill.as_deref(), cells.iter().map(f64::to_string)));
            }
            (Coding::Vector { width, elements }, Values::Vectors { values, .. }) => {
                for (row, list) in values.chunks_exact(*width).enumerate() {
                    self.vector(column, elements, row, list)?;
                }
            }
            _ => unreachable!("check_shape pairs vectors with vectors"),
        }
        Ok(0)
    }

    fn numbers(&mut self, column: &Column, number: &Number, cells: impl Iterator<Item = f64>) -> Result<()> {
        for (row, mut value) in cells.enumerate() {
            if value.is_nan() || Some(value) == number.missing_code || self.codes.contains(&value) {
                self.gap(row, number.fill.is_some());
                value = number.fill.unwrap_or(0.0);
            } else if value.is_infinite() {
                return Err(infinite(column, row));
            }
            self.values[row * self.width + self.offset] = number.apply(value);
        }
        Ok(())
    }

    fn categories(
        &mut self,
        values: &[String],
        fill: Option<&[f64]>,
        cells: impl Iterator<Item = impl AsRef<str>>,
    ) -> usize {
        let places: HashMap<String, usize> = values.iter().map(|v| key(v)).zip(0..).collect();
        let mut unseen = 0;
        for (row, text) in cells.enumerate() {
            let start = row * self.width + self.offset;
            if self.preparation.is_missing_category(text.as_ref()) {
                self.gap(row, fill.is_some());
                if let Some(fill) = fill {
                    self.values[start..][..fill.len()].copy_from_slice(fill);
                }
            } else if let Some(place) = places.get(&key(text.as_ref())) {
                self.values[start + place] = 1.0;
            } else {
                unseen += 1;
            }
        }
        unseen
    }

    fn vector(&mut self, column: &Column, elements: &[Number], row: usize, list: &[f64]) -> Result<()> {
        if !list.iter().fold(true, |finite, x| finite & x.is_finite()) {
            if list.iter().any(|x| x.is_infinite()) {
                return Err(infinite(column, row));
            }
            self.gap(row, false);
        }
        let features = &mut self.values[row * self.width + self.offset..][..list.len()];
        features.copy_from_slice(list);
        for (feature, element) in features.iter_mut().zip(elements) {
            *feature = element.apply(*feature);
        }
        Ok(())
    }

    fn gap(&mut self, row: usize, filled: bool) {
        self.gaps[row] += 1;
        self.kept[row] &= filled && self.gaps[row] < self.preparation.columns.len();
    }

    /// Closes up the rows that were kept.
    fn finish(self, unseen: Vec<usize>) -> Prepared {
        let Self { mut values, width, kept, .. } = self;
        let mut end = 0;
        for start in (0..kept.len()).filter(|&row| kept[row]).map(|row| row * width) {
            if start != end {
                values.copy_within(start..start + width, end);
            }
            end += width;
        }
        values.truncate(end);
        Prepared { values, kept, unseen }
    }
}

fn infinite(column: &Column, row: usize) -> Error {
    column.error(format!("row {row} is infinite; leave the row out or make the value missing"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(cells: &[&str]) -> Values<'static> {
        Values::Text(cells.iter().map(|&cell| cell.into()).collect())
    }

    fn preparation(fill: bool) -> Preparation {
        let spend = Number {
            shift: 10.0,
            scale: 2.0,
            missing_code: Some(-99.0),
            fill: fill.then_some(10.0),
            ..Number::default()
        };
        let city =
            Coding::Categories { values: vec!["Malmö".into(), "None".into()], fill: fill.then(|| vec![0.75, 0.25]) };
        Preparation::new(vec![Column::new("spend", Coding::Number(spend)), Column::new("city", city)])
    }

    #[test]
    fn matches_names_and_categories_in_any_order_and_spelling() {
        let cities = text(&[" MALMO\u{308}", "none", "Oslo", "NA", "Malmö"]);
        let spend = text(&["$12", "8", "10", "10", "-99"]);
        let columns = [text(&[]), cities, spend];
        let prepared = preparation(false).apply_named(&["note", "City ", "spend"], &columns).unwrap();
        assert_eq!(prepared.values, [1.0, 1.0, 0.0, -1.0, 0.0, 1.0, 0.0, 0.0, 0.0]);
        assert_eq!(prepared.kept, [true, true, true, false, false]);
        assert_eq!(prepared.unseen, [0, 1]);
    }

    #[test]
    fn fills_gaps_but_not_whole_rows() {
        let spend = Values::Numbers(vec![f64::NAN, f64::NAN, 14.0].into());
        let prepared = preparation(true).apply(&[spend, text(&["", "None", ""])]).unwrap();
        assert_eq!(prepared.values, [0.0, 0.0, 1.0, 2.0, 0.75, 0.25]);
        assert_eq!(prepared.kept, [false, true, true]);
    }

    #[test]
    fn names_what_is_wrong() {
        let message = |names: &[&str], columns: &[Values]| {
            preparation(false).apply_named(names, columns).unwrap_err().to_string()
        };
        assert!(message(&["spend"], &[text(&["1"])]).contains("city"));
        assert!(message(&["spend", "city"], &[text(&["1"]), text(&[])]).contains("0 rows"));
        assert!(message(&["spend", "city"], &[text(&["inf"]), text(&["a"])]).contains("infinite"));
    }
}
