//! Gives cells the types that a workbook and Parquet need, where that loses nothing.

use anyhow::{Result, bail, ensure};
use kentroid::prepare::is_missing;

use crate::dataset::Input;
use crate::dataset::style::Holds;
use crate::machine::Machine;
use crate::table::cell::Cell;
use crate::table::{Format, Part, Rows};
use crate::text;

const NEEDS_ENCODING: &str =
    "is not UTF-8; pass --encoding, such as windows-1252 or gbk, or write CSV, which keeps the bytes";

/// The narrowest type that holds all of a column.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Empty,
    Bool,
    Integer,
    Single,
    Double,
    Text,
    /// Text because some cell has leading zeros or too many digits, so even its plain numbers stay text.
    Code,
}

impl Type {
    fn of(cell: &Cell) -> Self {
        match cell {
            Cell::Empty => Self::Empty,
            Cell::Bool(_) => Self::Bool,
            Cell::Integer(_) => Self::Integer,
            Cell::Single(_) => Self::Single,
            Cell::Double(_) => Self::Double,
            Cell::Text(_) if cell.is_code() => Self::Code,
            Cell::Text(_) if is_missing(&cell.text()) => Self::Empty,
            _ => Self::Text,
        }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Empty, only) | (only, Self::Empty) => only,
            _ if self == other => self,
            (Self::Code, _) | (_, Self::Code) => Self::Code,
            (Self::Integer | Self::Single | Self::Double, Self::Integer | Self::Single | Self::Double) => Self::Double,
            _ => Self::Text,
        }
    }
}

/// The type of each column.
pub struct Types(pub Vec<Type>);

impl Types {
    /// Reads the whole table. Fails on text of unknown encoding, or of over `longest` characters.
    pub fn find(input: &Input, longest: usize, machine: &Machine) -> Result<Self> {
        let table = &input.table;
        ensure!(!table.files[0].head.is_undecoded, "the header of {} {NEEDS_ENCODING}", table.name());
        let empty = vec![Type::Empty; table.names.len()];
        let find = |part: &Part| {
            let mut types = empty.clone();
            for rows in table.read(part) {
                let rows = rows?;
                for (column, found) in types.iter_mut().enumerate() {
                    for (row, cell) in rows.range.clone().zip(rows.column(column)) {
                        if let Some(fault) = fault(&cell, longest) {
                            bail!("{} {fault}", table.cell_place(row, column));
                        }
                        *found = found.join(Type::of(&typed(input, &rows, column, cell)));
                    }
                }
            }
            Ok(types)
        };
        let by_part = machine.try_map(&table.parts, find)?;
        let joined = |column: usize| by_part.iter().map(|types| types[column]).fold(Type::Empty, Type::join);
        Ok(Self((0..table.names.len()).map(joined).collect()))
    }

    /// A cell, as a number if it is plainly one.
    pub fn cell<'a>(&self, input: &Input, rows: &'a Rows, row: usize, column: usize) -> Cell<'a> {
        let cell = rows.cell(row, column);
        if self.0[column] == Type::Code { cell } else { typed(input, rows, column, cell) }
    }
}

fn fault(cell: &Cell, longest: usize) -> Option<String> {
    match cell {
        Cell::Text(bytes) if str::from_utf8(bytes).is_err() => Some(NEEDS_ENCODING.into()),
        Cell::Text(_) | Cell::Vector(_) if cell.text().chars().nth(longest).is_some() => {
            Some(format!("is longer than a cell's {} characters; write CSV or Parquet", text::count(longest)))
        }
        _ => None,
    }
}

/// Text with a currency sign, a unit or a plus sign says more than its number, and stays text. So
/// does text that a workbook stored as text, and a column whose decimal mark is in doubt.
fn typed<'a>(input: &Input, rows: &Rows, column: usize, cell: Cell<'a>) -> Cell<'a> {
    let is_sheet = matches!(input.table.files[rows.file].format, Format::Sheet(_));
    let value = match &cell {
        Cell::Text(_) if is_sheet || cell.is_code() || input.numbers.style(column).holds != Holds::Numbers => None,
        Cell::Text(_) => {
            let (text, notation) = (cell.text(), input.numbers.sure_notation(rows.file, column));
            let digits = text.trim().trim_start_matches('-');
            let is_plain = digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
                && digits.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ".,eE+-".contains(c));
            let value = notation.and_then(|notation| notation.parse(&text)).filter(|x| is_plain && x.is_finite());
            let is_whole = digits.bytes().all(|byte| byte.is_ascii_digit());
            value.filter(|_| !is_whole || digits.len() <= 15).map(|value| (value, is_whole))
        }
        &Cell::Double(value) if is_sheet => Some((value, value.fract() == 0.0 && value.abs() < 1e15)),
        _ => None,
    };
    value.map_or(cell, |(value, is_whole)| if is_whole { Cell::Integer(value as i64) } else { Cell::Double(value) })
}
