//! Turns rows of a table into prepared rows. `fit` and `predict` share it, so they agree.

use std::ops::Range;

use anyhow::{Result, bail};
use kentroid::prepare::{Coding, Preparation, Prepared, Values};

use super::Input;
use super::gaps::{Cause, Gaps};
use super::numbers::{check_size, is_word};
use super::survey::Survey;
use crate::table::cell::Cell;
use crate::table::{Part, Rows};
use crate::text;

/// Surveyed rows are prepared about this many values at a time, which stay in the cache.
const CHUNK_VALUES: usize = 1 << 15;

pub struct Extractor<'a> {
    pub input: &'a Input,
    pub preparation: &'a Preparation,
    /// The table's column for each of the preparation's.
    pub places: &'a [usize],
    /// The rows of totals, in order.
    pub totals: &'a [usize],
    /// The weight column, and the weight of every row.
    pub weights: Option<(usize, &'a [f64])>,
    /// Numbers that need not be parsed again.
    pub survey: Option<&'a Survey>,
}

impl Extractor<'_> {
    /// Hands the prepared rows of a part to `take`, a block at a time, with its first row.
    pub fn part(&self, part: &Part, mut take: impl FnMut(usize, Prepared) -> Result<()>) -> Result<Gaps> {
        let mut gaps = Gaps::default();
        let only_numbers = self.preparation.columns.iter().all(|column| matches!(column.coding, Coding::Number(_)));
        if let Some(survey) = self.survey.filter(|_| only_numbers) {
            let step = (CHUNK_VALUES / self.places.len()).max(256);
            for start in part.rows.clone().step_by(step) {
                let rows = start..part.rows.end.min(start + step);
                let windows =
                    self.places.iter().map(|&place| survey.window(place, rows.clone())).collect::<Result<Vec<_>>>()?;
                let columns: Vec<Values> = windows.iter().map(|window| Values::Numbers(window[..].into())).collect();
                take(start, self.prepare(&columns, rows, &mut gaps)?)?;
            }
        } else {
            for rows in self.input.table.read(part) {
                let rows = rows?;
                let columns = self.preparation.columns.iter().zip(self.places);
                let values = columns.map(|(column, &place)| self.values(&rows, &column.coding, place));
                let values = values.collect::<Result<Vec<_>>>()?;
                take(rows.range.start, self.prepare(&values, rows.range.clone(), &mut gaps)?)?;
            }
        }
        Ok(gaps)
    }

    fn values(&self, rows: &Rows, coding: &Coding, column: usize) -> Result<Values<'static>> {
        Ok(match *coding {
            Coding::Number(_) => {
                let mut values = vec![0.0; rows.range.len()];
                self.input.numbers.read(rows, column, &mut values).check(&self.input.table, column, self.totals)?;
                Values::Numbers(values.into())
            }
            Coding::Categories { .. } => Values::Text(rows.column(column).map(|cell| cell.text().into()).collect()),
            Coding::Vector { width, .. } => {
                let mut values = Vec::with_capacity(rows.range.len() * width);
                for (row, cell) in rows.range.clone().zip(rows.column(column)) {
                    match cell {
                        Cell::Vector(list) if list.len() == width => values.extend_from_slice(list),
                        Cell::Empty => values.resize(values.len() + width, f64::NAN),
                        other => {
                            let (place, cell) = (self.input.table.cell_place(row, column), text::quoted(&other.text()));
                            bail!("{place}: {cell} is not a list of {width} numbers");
                        }
                    }
                }
                Values::Vectors { values: values.into(), width }
            }
        })
    }

    fn prepare(&self, columns: &[Values], rows: Range<usize>, gaps: &mut Gaps) -> Result<Prepared> {
        for (values, &place) in columns.iter().zip(self.places) {
            match values {
                Values::Numbers(values) => check_size(&self.input.table, place, rows.start, values, 1)?,
                Values::Vectors { values, width } => check_size(&self.input.table, place, rows.start, values, *width)?,
                Values::Text(_) => {}
            }
        }
        let mut prepared = self.preparation.apply(columns)?;
        self.drop_rows(&mut prepared, rows.start, gaps);
        for (index, (values, &place)) in columns.iter().zip(self.places).enumerate() {
            gaps.add_unseen(place, prepared.unseen[index]);
            self.each_gap(&self.preparation.columns[index].coding, values, |row, cause| {
                if self.totals.binary_search(&(rows.start + row)).is_err() {
                    gaps.add(cause, place, rows.start + row, prepared.kept[row]);
                }
            });
        }
        Ok(prepared)
    }

    /// Takes out the rows of totals and those without a weight.
    fn drop_rows(&self, prepared: &mut Prepared, first: usize, gaps: &mut Gaps) {
        let width = self.preparation.width();
        let (mut from, mut to) = (0, 0);
        for (row, kept) in (first..).zip(&mut prepared.kept) {
            let dropped = match self.weights {
                _ if self.totals.binary_search(&row).is_ok() => Some((Cause::Totals, 0)),
                Some((column, weights)) => number_gap(weights[row], None).map(|cause| (cause, column)),
                None => None,
            };
            if let Some((cause, column)) = dropped {
                gaps.add(cause, column, row, false);
            }
            let was_kept = std::mem::replace(kept, *kept && dropped.is_none());
            if *kept && from != to {
                prepared.values.copy_within(from..from + width, to);
            }
            from += width * usize::from(was_kept);
            to += width * usize::from(*kept);
        }
        prepared.values.truncate(to);
    }

    fn each_gap(&self, coding: &Coding, values: &Values, mut visit: impl FnMut(usize, Cause)) {
        match values {
            Values::Numbers(values) => {
                let code = if let Coding::Number(number) = coding { number.missing_code } else { None };
                for (row, &value) in values.iter().enumerate() {
                    number_gap(value, code).into_iter().for_each(|cause| visit(row, cause));
                }
            }
            Values::Text(cells) => {
                let missing = (0..cells.len()).filter(|&row| self.preparation.is_missing_category(&cells[row]));
                missing.for_each(|row| visit(row, Cause::Missing));
            }
            Values::Vectors { values, width } => {
                let lists = values.chunks_exact(*width).enumerate();
                lists
                    .filter(|(_, list)| list.iter().any(|x| x.is_nan()))
                    .for_each(|(row, _)| visit(row, Cause::Missing));
            }
        }
    }
}

fn number_gap(value: f64, code: Option<f64>) -> Option<Cause> {
    if value.is_nan() {
        Some(if is_word(value) { Cause::NotANumber } else { Cause::Missing })
    } else {
        (Some(value) == code).then_some(Cause::MissingCode)
    }
}
