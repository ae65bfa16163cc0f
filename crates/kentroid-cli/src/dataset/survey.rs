//! One pass that reads whole columns as numbers, for the rules that need to see all of a column.

use std::ops::Range;

use anyhow::Result;

use super::numbers::{Marks, NumberReader};
use crate::machine::Machine;
use crate::store::{Store, Window};
use crate::table::cell::Cell;
use crate::table::{File, Format, Part, Table};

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
    /// Column after column.
    values: Store,
    marks: Vec<Marks>,
    rows: usize,
    /// The rows of totals, labeled or not, in order. Their values are cleared, so no rule sees them.
    pub totals: Vec<usize>,
}

/// What one column showed in some rows.
#[derive(Clone, Copy, Default)]
struct Tally {
    marks: Marks,
    sum: f64,
    nonzero: usize,
    last: Option<f64>,
}

impl Tally {
    fn of(values: &[f64], marks: Marks) -> Self {
        let nonzero = values.iter().filter(|value| value.abs() > 0.0);
        let (sum, nonzero) = nonzero.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
        Self { marks, sum, nonzero, last: values.last().copied() }
    }

    fn merge(self, later: Self) -> Self {
        let (sum, nonzero) = (self.sum + later.sum, self.nonzero + later.nonzero);
        Self { marks: self.marks.merge(later.marks), sum, nonzero, last: later.last.or(self.last) }
    }
}

impl Survey {
    pub fn new(table: &Table, reader: &NumberReader, mut columns: Vec<usize>, machine: &Machine) -> Result<Self> {
        columns.sort_unstable();
        columns.dedup();
        let rows = table.rows();
        // The matrix will need as much again.
        let buffer = machine.buffer(rows.saturating_mul(columns.len()), size_of::<f64>(), 2)?;
        let read = |part: &Part| {
            let mut tallies = vec![Tally::default(); columns.len()];
            for block in table.read(part) {
                let block = block?;
                let mut values = vec![0.0; block.range.len()];
                for (slot, &column) in columns.iter().enumerate() {
                    let marks = reader.read(&block, column, &mut values);
                    tallies[slot] = tallies[slot].merge(Tally::of(&values, marks));
                    buffer.write(slot * rows + block.range.start, &values)?;
                }
            }
            Ok(tallies)
        };
        let mut by_file = vec![vec![Tally::default(); columns.len()]; table.files.len()];
        for wave in table.parts.chunks(1 << 10).filter(|_| !columns.is_empty()) {
            for (part, tallies) in wave.iter().zip(machine.try_map(wave, read)?) {
                by_file[part.file].iter_mut().zip(tallies).for_each(|(all, later)| *all = all.merge(later));
            }
        }
        let mut totals = labeled_totals(table)?;
        let summed = table.files.iter().zip(&by_file).filter(|(file, tallies)| ends_in_sums(file, tallies));
        totals.extend(summed.map(|(file, _)| file.rows.end - 1));
        totals.sort_unstable();
        totals.dedup();
        for row in &totals {
            (0..columns.len()).try_for_each(|slot| buffer.write(slot * rows + row, &[f64::NAN]))?;
        }
        let marks =
            |slot: usize| by_file.iter().map(|tallies| tallies[slot].marks).fold(Marks::default(), Marks::merge);
        Ok(Self { marks: (0..columns.len()).map(marks).collect(), columns, values: buffer.finish(), rows, totals })
    }

    fn slot(&self, column: usize) -> usize {
        self.columns.binary_search(&column).expect("the column was surveyed")
    }

    pub fn values(&self, column: usize) -> Result<Window<f64>> {
        self.window(column, 0..self.rows)
    }

    pub fn window(&self, column: usize, rows: Range<usize>) -> Result<Window<f64>> {
        let start = self.slot(column) * self.rows;
        Ok(self.values.values(start + rows.start..start + rows.end)?)
    }

    pub fn marks(&self, column: usize) -> Marks {
        self.marks[self.slot(column)]
    }
}

/// Whether most numbers in a file's last row are the sums of several above them.
fn ends_in_sums(file: &File, tallies: &[Tally]) -> bool {
    let lasts = tallies.iter().filter_map(|tally| Some((tally, tally.last.filter(|last| last.abs() > 0.0)?)));
    let sums =
        lasts.clone().filter(|&(tally, last)| tally.nonzero >= 8 && (tally.sum - 2.0 * last).abs() < 1e-6 * last.abs());
    has_footers(&file.format) && 2 * sums.count() > lasts.count()
}

fn has_footers(format: &Format) -> bool {
    matches!(format, Format::Delimited(_) | Format::Sheet(_))
}

/// The rows at the end of a file that open with a word like "Total", which no other row near them has.
pub fn labeled_totals(table: &Table) -> Result<Vec<usize>> {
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
