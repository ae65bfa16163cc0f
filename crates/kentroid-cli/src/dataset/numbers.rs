//! Reads cells as numbers.

use anyhow::{Result, bail};
use kentroid::prepare::{Decimal, Notation, is_missing};

use super::style::{self, Holds, Style};
use crate::args::Reading;
use crate::machine::Machine;
use crate::table::cell::{Cell, plain_number};
use crate::table::{Rows, Table};
use crate::text;

/// Stands for a cell that is neither a number nor missing. It is a NaN like a missing cell, so
/// only those who ask can tell them apart.
const WORD: f64 = f64::from_bits(0x7FF8_0000_0000_0001);

/// The squares of larger values, added up, would overflow.
const LARGEST: f64 = 1e140;

pub fn is_word(value: f64) -> bool {
    value.to_bits() == WORD.to_bits()
}

/// What the cells of a column showed beyond their values.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    /// Whether any had leading zeros or more digits than a float holds.
    pub codes: bool,
    /// The first row with a percent sign, and the first with a number other than zero without one.
    percent: Option<usize>,
    plain: Option<usize>,
}

impl Marks {
    pub fn merge(self, later: Self) -> Self {
        Self {
            codes: self.codes || later.codes,
            percent: self.percent.or(later.percent),
            plain: self.plain.or(later.plain),
        }
    }

    /// Fails if only some numbers have a percent sign, since `7` beside `5%` may mean 7% or 700%.
    pub fn check(self, table: &Table, column: usize, totals: &[usize]) -> Result<()> {
        if let (Some(percent), Some(plain)) = (self.percent, self.plain.filter(|row| !totals.contains(row))) {
            let (name, percent, plain) = (text::quoted(&table.names[column]), table.place(percent), table.place(plain));
            bail!(
                "the column {name} has a percent sign on {percent} but none on {plain}; write all its numbers one way"
            );
        }
        Ok(())
    }
}

/// Knows how every column of every file writes its numbers.
pub struct NumberReader {
    styles: Vec<Vec<Style>>,
    /// The file that speaks for the table: the first with rows.
    first: usize,
    /// The user's spellings of "missing", and those of them that are numbers.
    pub missing: Vec<String>,
    codes: Vec<f64>,
}

impl NumberReader {
    /// `saved` are a model's spellings of "missing".
    pub fn new(table: &Table, reading: &Reading, saved: &[String], machine: &Machine) -> Result<Self> {
        let styles = (0..table.files.len()).map(|file| style::find(table, file, reading.decimal, machine));
        let styles: Vec<Vec<Style>> = styles.collect::<Result<_>>()?;
        let mut missing: Vec<String> = reading.na.iter().chain(saved).map(|word| word.trim().into()).collect();
        if styles.iter().flatten().any(|style| style.notation.decimal == Decimal::Comma) {
            // `--na -99,9` is also kept as -99.9, which finds the number however it is written.
            let with_commas = reading.na.iter().filter(|word| word.contains(','));
            missing.extend(with_commas.filter_map(|word| Some(Notation::new(Decimal::Comma).parse(word)?.to_string())));
        }
        missing.sort();
        missing.dedup();
        let codes = missing.iter().filter_map(|word| word.parse().ok()).collect();
        let first = table.files.iter().position(|file| !file.rows.is_empty()).unwrap_or(0);
        Ok(Self { styles, first, missing, codes })
    }

    pub fn style(&self, column: usize) -> &Style {
        &self.styles[self.first][column]
    }

    /// How one file writes a column's numbers, unless that is in doubt.
    pub fn sure_notation(&self, file: usize, column: usize) -> Option<&Notation> {
        let style = &self.styles[file][column];
        style.is_sure().then_some(&style.notation)
    }

    /// The decimal mark of most of the table's numbers.
    pub fn decimal(&self) -> Decimal {
        let numeric = self.styles[self.first].iter().filter(|style| style.holds == Holds::Numbers);
        let commas = numeric.clone().filter(|style| style.notation.decimal == Decimal::Comma);
        if 2 * commas.count() > numeric.count() { Decimal::Comma } else { Decimal::Point }
    }

    /// Whether the top of the table has text in an unknown encoding.
    pub fn is_undecoded(&self) -> bool {
        self.styles.iter().flatten().any(|style| style.is_undecoded)
    }

    /// Fails if the numbers of this column could be misread, or are in different units.
    pub fn check(&self, table: &Table, column: usize) -> Result<()> {
        self.styles.iter().try_for_each(|styles| styles[column].check(table, column))?;
        let mut units = self
            .styles
            .iter()
            .zip(&table.files)
            .filter_map(|(styles, file)| Some((text::quoted(styles[column].notation.unit.as_ref()?), &file.name)));
        if let Some((unit, file)) = units.next()
            && let Some((other, other_file)) = units.find(|(other, _)| *other != unit)
        {
            let name = text::quoted(&table.names[column]);
            bail!("the column {name} is in {unit} in {file}, but in {other} in {other_file}; convert one of them");
        }
        Ok(())
    }

    /// Reads one column of a block into `values`: NaN for a missing cell or a word.
    pub fn read(&self, rows: &Rows, column: usize, values: &mut [f64]) -> Marks {
        let notation = &self.styles[rows.file][column].notation;
        rows.plain_numbers(column, mark(notation), values);
        let mut marks = Marks::default();
        for (index, value) in values.iter_mut().enumerate() {
            let (mut is_percent, mut is_code) = (false, false);
            if value.is_nan() {
                let cell = rows.cell(index, column);
                is_code = cell.is_code();
                *value = match &cell {
                    Cell::Text(bytes) => {
                        is_percent = bytes.contains(&b'%');
                        self.parse(bytes, notation)
                    }
                    Cell::Empty => f64::NAN,
                    // -99.9 as a float32 is not -99.9.
                    Cell::Single(single) if self.codes.iter().any(|&code| code as f32 == *single) => f64::NAN,
                    other => other.stored_number().unwrap_or(WORD),
                };
            }
            if !self.codes.is_empty() && self.codes.contains(value) {
                *value = f64::NAN;
            }
            if value.abs() > 0.0 {
                marks.codes |= is_code;
                if is_percent { &mut marks.percent } else { &mut marks.plain }.get_or_insert(rows.range.start + index);
            }
        }
        marks
    }

    fn parse(&self, bytes: &[u8], notation: &Notation) -> f64 {
        if let Some(value) = plain_number(bytes.trim_ascii(), mark(notation)) {
            return value;
        }
        let text = text::from_bytes(bytes);
        if is_missing(&text) || self.missing.iter().any(|word| word == text.trim()) {
            f64::NAN
        } else {
            notation.parse(&text).unwrap_or(WORD)
        }
    }
}

fn mark(notation: &Notation) -> u8 {
    if notation.decimal == Decimal::Point { b'.' } else { b',' }
}

/// Fails on a value that no fit can use. `values` start at the table's row `first`, and each row
/// has `width` of them.
pub fn check_size(table: &Table, column: usize, first: usize, values: &[f64], width: usize) -> Result<()> {
    let is_large = |value: &f64| value.abs() > LARGEST;
    // Without an early exit, the common case runs in SIMD.
    if values.iter().fold(false, |any, value| any | is_large(value)) {
        let at = values.iter().position(is_large).unwrap_or(0);
        let (place, value) = (table.cell_place(first + at / width, column), values[at]);
        let problem = if value.is_finite() {
            format!("{value:e} is too large to be squared")
        } else {
            "the value is infinite".into()
        };
        // `--na` does not look inside a vector.
        let other = if width == 1 { format!(", or pass --na={value:e} to treat it as missing") } else { String::new() };
        bail!("{place}: {problem}; correct it{other}");
    }
    Ok(())
}
