//! One pass that reads whole columns as numbers, for the rules that need to see all of a column.

use anyhow::Result;

use super::numbers::{Marks, NumberReader};
use crate::machine::{Buffer, Machine, pieces};
use crate::table::cell::Cell;
use crate::table::{Format, Part, Table};

const TOTAL_WORDS: [&str; 20] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "average",
    "mean",
    "totale",
    "totaal",
    "summe",
    "gesamt",
    "gesamtergebnis",
    "somme",
    "suma",
    "razem",
    "итого",
    "всего",
    "合计",
    "总计",
    "合計",
    "합계",
];

/// Some columns of a table, as numbers.
pub struct Survey {
    /// The table's numbers for those columns, in rising order.
    columns: Vec<usize>,
    values: Buffer,
    marks: Vec<Marks>,
    rows: usize,
}

impl Survey {
    pub fn new(table: &Table, reader: &NumberReader, mut columns: Vec<usize>, machine: &Machine) -> Result<Self> {
        columns.sort_unstable();
        columns.dedup();
        let rows = table.rows();
        let mut values = machine.buffer(rows.saturating_mul(columns.len()), size_of::<f64>())?;
        let mut by_part: Vec<Vec<&mut [f64]>> = table.parts.iter().map(|_| Vec::new()).collect();
        for column in values.values_mut().chunks_exact_mut(rows) {
            let lengths = table.parts.iter().map(|part| part.rows.len());
            by_part.iter_mut().zip(pieces(column, lengths)).for_each(|(part, piece)| part.push(piece));
        }
        let read = |(part, mut pieces): (&Part, Vec<&mut [f64]>)| {
            let mut marks = vec![Marks::default(); columns.len()];
            for block in table.read(part) {
                let block = block?;
                let start = block.range.start - part.rows.start;
                for ((&column, piece), marks) in columns.iter().zip(&mut pieces).zip(&mut marks) {
                    *marks = marks.merge(reader.read(&block, column, &mut piece[start..]));
                }
            }
            Ok(marks)
        };
        let by_part = machine.try_map(table.parts.iter().zip(by_part).filter(|_| !columns.is_empty()), read)?;
        let merged = |slot: usize| by_part.iter().map(|marks| marks[slot]).fold(Marks::default(), Marks::merge);
        Ok(Self { marks: (0..columns.len()).map(merged).collect(), columns, values, rows })
    }

    fn slot(&self, column: usize) -> usize {
        self.columns.binary_search(&column).expect("the column was surveyed")
    }

    pub fn values(&self, column: usize) -> &[f64] {
        &self.values.values()[self.slot(column) * self.rows..][..self.rows]
    }

    pub fn marks(&self, column: usize) -> Marks {
        self.marks[self.slot(column)]
    }

    /// Finds the rows of totals, labelled or not, and clears them so that no rule sees them.
    pub fn take_totals(&mut self, table: &Table) -> Result<Vec<usize>> {
        let mut totals = labelled_totals(table)?;
        let typed_by_hand = table.files.iter().filter(|file| has_footers(&file.format));
        totals.extend(typed_by_hand.filter(|file| self.ends_in_sums(file.rows.clone())).map(|file| file.rows.end - 1));
        totals.sort_unstable();
        totals.dedup();
        for column in self.values.values_mut::<f64>().chunks_exact_mut(self.rows) {
            totals.iter().for_each(|&row| column[row] = f64::NAN);
        }
        Ok(totals)
    }

    /// Whether most numbers in the last of these rows are the sums of those above them.
    fn ends_in_sums(&self, rows: std::ops::Range<usize>) -> bool {
        if rows.len() < 10 {
            return false;
        }
        let (mut numbers, mut sums) = (0, 0);
        for &column in &self.columns {
            let (&last, above) = self.values(column)[rows.clone()].split_last().expect("there are rows");
            let above = above.iter().filter(|value| !value.is_nan());
            numbers += usize::from(!last.is_nan());
            let is_largest = above.clone().all(|&value| value < last);
            sums += usize::from(is_largest && (above.sum::<f64>() - last).abs() < 1e-6 * last);
        }
        2 * sums > numbers
    }
}

fn has_footers(format: &Format) -> bool {
    matches!(format, Format::Delimited(_) | Format::Sheet(_))
}

/// The rows at the end of a file that open with a word like "Total", which no other row near them has.
pub fn labelled_totals(table: &Table) -> Result<Vec<usize>> {
    const FOOTER_ROWS: usize = 4;
    let mut totals = Vec::new();
    for (index, _) in table.files.iter().enumerate().filter(|(_, file)| has_footers(&file.format)) {
        let last = table.parts.iter().rfind(|part| part.file == index && !part.rows.is_empty());
        for rows in last.into_iter().flat_map(|part| table.read(part)) {
            let rows = rows?;
            for row in rows.range.len().saturating_sub(FOOTER_ROWS)..rows.range.len() {
                let mut cells = (0..table.names.len()).map(|column| (column, rows.cell(row, column)));
                let Some((column, label @ Cell::Text(_))) = cells.find(|(_, cell)| !cell.is_blank()) else { continue };
                let word = kentroid::prepare::key(label.text().trim_end_matches([':', ' ']));
                if TOTAL_WORDS.contains(&word.as_str())
                    && rows.column(column).filter(|cell| *cell == label).count() == 1
                {
                    totals.push(rows.range.start + row);
                }
            }
        }
    }
    Ok(totals)
}
