//! Turns the named columns of a table into the rows that a model clusters.
//!
//! A [`Preparation`] is learned once, saved with the model, and applied to every later table, so
//! that next month's rows are scaled, filled and coded exactly as the first ones were.
//!
//! ```
//! use kentroid::prepare::{Coding, Column, Number, Preparation, Scale, Values};
//!
//! let age = Number::learn(&[20.0, 40.0], None, Scale::Standard);
//! let preparation = Preparation::new(vec![Column::new("age", Coding::Number(age))]);
//! let next = Values::Text(vec!["50".into(), "n/a".into()]);
//! let prepared = preparation.apply_named(&["Age"], &[next])?;
//! assert_eq!(prepared.values, [2.0]);
//! assert_eq!(prepared.kept, [true, false]);
//! # Ok::<(), kentroid::Error>(())
//! ```

mod apply;
mod notation;
mod number;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

pub use apply::{Prepared, Values};
pub use notation::{Decimal, Notation, is_missing};
pub use number::{Number, Scale, distinct_values, missing_code};

use crate::{Error, Result};

/// How the columns of a table become the features of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    /// The columns that are read, in the order of their features.
    pub columns: Vec<Column>,
    /// Further spellings of "missing", beside those of [`is_missing`]. They may be numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// The width of the first table, if it had no header and its names are only positions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unnamed_width: Option<usize>,
}

/// One column that a [`Preparation`] reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// The name that finds it in a table.
    pub name: String,
    /// How its cells become features.
    #[serde(flatten)]
    pub coding: Coding,
}

/// How the cells of one column become features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Coding {
    /// One scaled feature.
    Number(Number),
    /// One 0/1 feature per value. A value that is not listed gives all zeros.
    Categories {
        /// The values, which are compared by [`key`].
        values: Vec<String>,
        /// The features of a missing cell. Without them its row is skipped.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fill: Option<Vec<f64>>,
    },
    /// A list of numbers in every cell.
    Vector {
        /// The length of every list.
        width: usize,
        /// The scaling of each element, or nothing for lists that are taken as they are.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        elements: Vec<Number>,
    },
}

impl Column {
    /// The column with this name and coding.
    pub fn new(name: impl Into<String>, coding: Coding) -> Self {
        Self { name: name.into(), coding }
    }

    /// How many features the column gives.
    pub fn width(&self) -> usize {
        match &self.coding {
            Coding::Number(_) => 1,
            Coding::Categories { values, .. } => values.len(),
            Coding::Vector { width, .. } => *width,
        }
    }

    /// The scaling of the column's feature number `feature`, if it has one.
    pub fn scaling(&self, feature: usize) -> Option<&Number> {
        match &self.coding {
            Coding::Number(number) => Some(number),
            Coding::Categories { .. } => None,
            Coding::Vector { elements, .. } => elements.get(feature),
        }
    }

    /// The name of the column's feature number `feature`: `age`, `city=Oslo` or `embedding[3]`.
    ///
    /// # Panics
    ///
    /// If a column of categories has no such feature.
    pub fn feature_name(&self, feature: usize) -> String {
        match &self.coding {
            Coding::Number(_) => self.name.clone(),
            Coding::Categories { values, .. } => format!("{}={}", self.name, values[feature]),
            Coding::Vector { .. } => format!("{}[{feature}]", self.name),
        }
    }

    fn error(&self, problem: String) -> Error {
        Error::Column { name: self.name.clone(), problem }
    }

    fn is_sound(&self) -> bool {
        let width = self.width();
        width > 0
            && match &self.coding {
                Coding::Number(number) => number.is_sound(),
                Coding::Categories { fill, .. } => fill.as_ref().is_none_or(|f| f.len() == width),
                Coding::Vector { elements, .. } => {
                    (elements.is_empty() || elements.len() == width) && elements.iter().all(Number::is_sound)
                }
            }
    }
}

impl Preparation {
    /// A preparation that reads these columns.
    pub fn new(columns: Vec<Column>) -> Self {
        Self { columns, missing: Vec::new(), unnamed_width: None }
    }

    /// How many features a prepared row has.
    pub fn width(&self) -> usize {
        self.columns.iter().map(Column::width).fold(0, usize::saturating_add)
    }

    /// Every feature, as its column and its number within that column.
    pub fn features(&self) -> impl Iterator<Item = (&Column, usize)> {
        self.columns.iter().flat_map(|column| (0..column.width()).map(move |i| (column, i)))
    }

    /// Those of the further spellings of "missing" that are numbers.
    pub fn missing_numbers(&self) -> Vec<f64> {
        self.missing.iter().filter_map(|word| word.parse().ok()).collect()
    }

    /// The places of its columns in a table as wide as the first, if that had no header. Their
    /// names then end in their positions from 1: `column3`, or `x3` in an array.
    pub fn positions(&self) -> Option<Vec<usize>> {
        let width = self.unnamed_width?;
        let position = |column: &Column| {
            let number: usize = column.name.trim_start_matches(char::is_alphabetic).parse().ok()?;
            number.checked_sub(1).filter(|&place| place < width)
        };
        self.columns.iter().map(position).collect()
    }

    /// The place of each of the preparation's columns among `names`.
    ///
    /// # Errors
    ///
    /// [`Error::MissingColumns`] names those that are absent.
    pub fn find(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        find(self.columns.iter().map(|column| column.name.as_str()), names)
    }

    /// Checks that the sizes agree and that every scaling can be computed.
    ///
    /// # Errors
    ///
    /// [`Error::Column`] names the first column at fault.
    pub fn check(&self) -> Result<()> {
        match self.columns.iter().find(|column| !column.is_sound()) {
            Some(column) => Err(column.error("its preparation is not valid".into())),
            None => Ok(()),
        }
    }
}

/// The place of each `wanted` name among `names`: of the same name, or else of the only one with
/// the same [`key`].
///
/// # Errors
///
/// [`Error::MissingColumns`] names those that are absent.
pub fn find<'a>(wanted: impl IntoIterator<Item = &'a str>, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
    let mut exact = std::collections::HashMap::new();
    let mut similar = std::collections::HashMap::new();
    for (place, name) in names.iter().enumerate() {
        exact.entry(name.as_ref()).or_insert(place);
        similar.entry(key(name.as_ref())).and_modify(|only| *only = None).or_insert(Some(place));
    }
    let (mut places, mut absent) = (Vec::new(), Vec::new());
    for name in wanted {
        match exact.get(name).copied().or_else(|| *similar.get(&key(name))?) {
            Some(place) => places.push(place),
            None => absent.push(name.to_owned()),
        }
    }
    if absent.is_empty() { Ok(places) } else { Err(Error::MissingColumns { names: absent }) }
}

/// The form in which names and categories are compared: without regard to letter case, outer
/// spaces, full-width forms or the way an accent is stored.
pub fn key(text: &str) -> String {
    let text = notation::trim(text);
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.nfkc().flat_map(char::to_lowercase).collect() }
}
