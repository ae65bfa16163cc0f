//! Finds how each column of a file writes its numbers: the decimal mark, and any unit.
//!
//! A cell that can be read with only one mark votes for it. A column follows its own votes, or
//! else those of the file's other columns. With no votes at all, `1,234` is in doubt.

use std::collections::HashMap;

use anyhow::{Result, bail};
use kentroid::prepare::{Decimal, Notation, is_missing};

use crate::machine::Machine;
use crate::table::cell::Cell;
use crate::table::records::Separator;
use crate::table::{Format, Part, Rows, Table};
use crate::text;

/// The votes come from about this many cells, unless those leave the decimal mark open.
const SAMPLE_CELLS: usize = 50_000;

/// What the top of one column looks like.
pub struct Style {
    pub notation: Notation,
    pub holds: Holds,
    /// Whether some of its text is in an unknown encoding.
    pub is_undecoded: bool,
    doubt: Option<Doubt>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Numbers,
    Dates,
    /// Lists of this length.
    Vectors(usize),
    Text,
}

/// A cell that cannot be read without the user's help: its row and its text.
#[derive(Clone)]
enum Doubt {
    Mark(usize, String),
    Encoding(usize, String),
}

impl Style {
    pub fn is_sure(&self) -> bool {
        self.doubt.is_none()
    }

    /// Fails if the numbers of this column could be misread.
    pub fn check(&self, table: &Table, column: usize) -> Result<()> {
        match &self.doubt {
            None => Ok(()),
            Some(Doubt::Mark(row, cell)) => {
                let read = |mark| Notation::new(mark).parse(cell).unwrap_or(f64::NAN);
                bail!(
                    "{}: {} could be {} or {}; pass --decimal . for the first, or --decimal , for the second",
                    table.cell_place(*row, column),
                    text::quoted(cell),
                    read(Decimal::Point),
                    read(Decimal::Comma)
                )
            }
            Some(Doubt::Encoding(row, cell)) => bail!(
                "{}: {} looks like a number, but has a sign that is not UTF-8; pass --encoding \
                 (Excel in Western Europe and the Americas saves windows-1252), or --ignore the column",
                table.cell_place(*row, column),
                text::quoted(cell)
            ),
        }
    }
}

#[derive(Clone, Default)]
struct Votes {
    numbers: usize,
    words: usize,
    dates: usize,
    point: usize,
    comma: usize,
    /// The first cell that is a different number with each mark.
    ambiguous: Option<Doubt>,
    /// Whether a number other than zero has no mark at all.
    unmarked: bool,
    units: HashMap<String, usize>,
    /// The shortest and the longest list.
    widths: Option<(usize, usize)>,
    is_undecoded: bool,
    /// Words that would be numbers without their undecoded bytes, and the first of them.
    garbled: (usize, Option<Doubt>),
}

impl Votes {
    fn count(rows: &Rows, columns: usize, most: usize) -> Vec<Self> {
        let count = |column| {
            let mut votes = Self::default();
            rows.range.clone().zip(rows.column(column)).take(most).for_each(|(row, cell)| votes.add(row, &cell));
            votes
        };
        (0..columns).map(count).collect()
    }

    fn add(&mut self, row: usize, cell: &Cell) {
        match cell {
            Cell::Empty => {}
            Cell::Vector(list) => {
                let (least, most) = self.widths.unwrap_or((list.len(), list.len()));
                self.widths = Some((least.min(list.len()), most.max(list.len())));
            }
            Cell::Text(bytes) => match str::from_utf8(bytes) {
                Ok(text) if self.add_number(row, text) => self.numbers += 1,
                Ok(text) if is_missing(text) => {}
                Ok(text) => self.add_word(row, cell, text),
                Err(_) => self.add_undecoded(row, bytes),
            },
            _ if cell.stored_number().is_some() => self.numbers += 1,
            _ => self.add_word(row, cell, ""),
        }
    }

    fn add_number(&mut self, row: usize, text: &str) -> bool {
        if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            self.unmarked |= text != "0";
            return true;
        }
        match [Decimal::Point, Decimal::Comma].map(|mark| Notation::new(mark).parse(text)) {
            [None, None] => return false,
            [Some(_), None] => self.point += 1,
            [None, Some(_)] => self.comma += 1,
            [point, comma] if point == comma => self.unmarked = true,
            _ => drop(self.ambiguous.get_or_insert_with(|| Doubt::Mark(row, text.into()))),
        }
        true
    }

    fn add_word(&mut self, row: usize, cell: &Cell, text: &str) {
        self.words += 1;
        if cell.is_date() {
            self.dates += 1;
        } else if let Some(last) = text.rfind(|c: char| c.is_ascii_digit()) {
            let (number, unit) = (&text[..=last], text[last + 1..].trim());
            if (1..=12).contains(&unit.len()) && self.add_number(row, number) {
                *self.units.entry(unit.into()).or_default() += 1;
            }
        }
    }

    fn add_undecoded(&mut self, row: usize, bytes: &[u8]) {
        self.words += 1;
        self.is_undecoded = true;
        let ascii: Vec<u8> = bytes.iter().copied().filter(u8::is_ascii).collect();
        if bytes.len() - ascii.len() <= 3 && Cell::Text(ascii.into()).any_number().is_some() {
            self.garbled.0 += 1;
            self.garbled.1.get_or_insert_with(|| Doubt::Encoding(row, text::from_bytes(bytes).into()));
        }
    }

    /// The unit that nearly every cell has.
    fn unit(&self) -> Option<&String> {
        let is_common = |count: usize| count > self.numbers && 10 * count >= 9 * self.words;
        self.units.iter().find(|&(_, &count)| is_common(count)).map(|(unit, _)| unit)
    }

    fn holds(&self) -> Holds {
        match self.widths {
            Some((least, most)) if least == most => Holds::Vectors(most),
            Some(_) => Holds::Text,
            None if self.numbers >= self.words || self.unit().is_some() => Holds::Numbers,
            None if 2 * self.dates > self.words => Holds::Dates,
            None => Holds::Text,
        }
    }

    fn style(self, mark: Option<Decimal>, separator: Option<Separator>) -> Style {
        let holds = self.holds();
        // `1.234` has its usual meaning, unless the file has the signs of thousands points.
        let is_doubtful = |doubt: &Doubt| match (doubt, separator) {
            (Doubt::Mark(_, cell), _) if cell.contains(',') => true,
            (_, None | Some(Separator::Each(b','))) => false,
            (_, Some(separator)) => separator == Separator::Each(b';') || self.unmarked,
        };
        let open = mark.is_none() && holds == Holds::Numbers;
        let ambiguous = self.ambiguous.clone().filter(|doubt| open && is_doubtful(doubt));
        let garbled = self.garbled.1.clone().filter(|_| 2 * self.garbled.0 > self.words);
        let notation = Notation { decimal: mark.unwrap_or_default(), unit: self.unit().cloned() };
        Style { notation, holds, is_undecoded: self.is_undecoded, doubt: garbled.or(ambiguous) }
    }
}

fn majority<'a>(votes: impl IntoIterator<Item = &'a Votes>) -> Option<Decimal> {
    let numeric = votes.into_iter().filter(|votes| votes.holds() == Holds::Numbers);
    match numeric.fold((0, 0), |(point, comma), votes| (point + votes.point, comma + votes.comma)) {
        (0, 0) => None,
        (point, comma) => Some(if comma > point { Decimal::Comma } else { Decimal::Point }),
    }
}

/// The style of every column in one file. `given` is the user's decimal mark.
pub fn find(table: &Table, file: usize, given: Option<Decimal>, machine: &Machine) -> Result<Vec<Style>> {
    let columns = table.names.len();
    let parts: Vec<&Part> = table.parts.iter().filter(|part| part.file == file && !part.rows.is_empty()).collect();
    let mut votes = match parts.first().and_then(|part| table.read(part).next()) {
        Some(rows) => Votes::count(&rows?, columns, (SAMPLE_CELLS / columns).max(20)),
        None => vec![Votes::default(); columns],
    };
    let (separator, is_typed) = match &table.files[file].format {
        Format::Delimited(text) => (Some(text.separator), false),
        Format::Sheet(_) => (None, false),
        Format::Parquet(_) | Format::Array(_) => (None, true),
    };
    for wave in parts.chunks(4 * machine.threads()) {
        if is_typed || given.or(majority(&votes)).is_some() {
            break;
        }
        for later in machine.try_map(wave, |part| marked_cells(table, part, &votes))?.concat() {
            votes[later.0].add_number(later.1, &later.2);
        }
    }
    let common = majority(&votes);
    let style = |votes: Votes| {
        let mark = given.or(majority([&votes])).or(common);
        votes.style(mark, separator)
    };
    Ok(votes.into_iter().map(style).collect())
}

/// The cells of a part's number columns that hold a point or a comma, with their column and row.
fn marked_cells(table: &Table, part: &Part, votes: &[Votes]) -> Result<Vec<(usize, usize, String)>> {
    let mut found = Vec::new();
    for rows in table.read(part) {
        let rows = rows?;
        for column in (0..votes.len()).filter(|&column| votes[column].holds() == Holds::Numbers) {
            for (row, cell) in rows.range.clone().zip(rows.column(column)) {
                if matches!(&cell, Cell::Text(bytes) if bytes.iter().any(|byte| matches!(byte, b'.' | b','))) {
                    found.push((column, row, cell.text().into_owned()));
                }
            }
        }
    }
    Ok(found)
}
