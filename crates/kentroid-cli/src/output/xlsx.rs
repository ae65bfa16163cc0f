//! An Excel workbook. Text is always written as text, never as a formula.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use rust_xlsxwriter::{Format as Look, Workbook, Worksheet};

use super::files::Sink;
use super::header;
use super::typed::Types;
use crate::dataset::Input;
use crate::labels::Labels;
use crate::table::cell::Cell;
use crate::table::{Format, Table};
use crate::text;

/// Excel's limits: the characters in a cell, and the rows and columns of a sheet.
pub const LONGEST: usize = 32_767;
const ROWS: usize = 1 << 20;
const COLUMNS: usize = 1 << 14;

pub fn check(table: &Table) -> Result<()> {
    ensure!(
        table.rows() + table.files[0].head.above.len().max(1) <= ROWS && table.names.len() + 2 <= COLUMNS,
        "a sheet holds at most {} rows and {} columns; write CSV or Parquet",
        text::count(ROWS),
        text::count(COLUMNS)
    );
    Ok(())
}

pub fn write(out: &mut Sink, input: &Input, types: &Types, labels: &Labels) -> Result<()> {
    let table = &input.table;
    let mut writer = Writer { sheet: Worksheet::new(), looks: HashMap::new() };
    let top = writer.head(table)?;
    let width = table.names.len();
    let sheets =
        table.files.iter().map(|file| if let Format::Sheet(sheet) = &file.format { Some(sheet) } else { None });
    let formats: Vec<_> = sheets.map(|sheet| sheet.and_then(|sheet| sheet.number_formats())).collect();
    for rows in table.read_all() {
        let rows = rows?;
        let (file, labels) = (&table.files[rows.file], labels.window(rows.range.clone())?);
        for (index, row) in rows.range.clone().enumerate() {
            for column in 0..width {
                let format =
                    formats[rows.file].as_ref().and_then(|all| all.get(row - file.rows.start, file.order[column]));
                writer.cell(top + row, column, &types.cell(input, &rows, index, column), format)?;
            }
            if let Some((cluster, distance)) = labels.get(row) {
                writer.cell(top + row, width, &Cell::Integer(cluster.into()), None)?;
                writer.cell(top + row, width + 1, &Cell::Double(distance), None)?;
            }
        }
    }
    writer.sheet.set_autofit_max_width(300).set_autofit_max_row(200).autofit();
    let mut workbook = Workbook::new();
    workbook.push_worksheet(writer.sheet);
    Ok(out.write_all(&workbook.save_to_buffer()?)?)
}

struct Writer {
    sheet: Worksheet,
    looks: HashMap<String, Look>,
}

impl Writer {
    /// Writes the header among the first file's titles, and returns the row below them.
    fn head(&mut self, table: &Table) -> Result<usize> {
        let file = &table.files[0];
        if let Format::Sheet(sheet) = &file.format {
            // A name that another format allows and .xlsx does not is no reason to fail.
            let _ = self.sheet.set_name(&sheet.name);
        }
        let header_row = file.head.header_row.unwrap_or(file.head.above.len());
        for (row, cells) in file.head.above.iter().enumerate().filter(|&(row, _)| row != header_row) {
            for (column, cell) in cells.iter().enumerate() {
                self.cell(row, column, &Cell::Text(cell.as_bytes().into()), None)?;
            }
        }
        let bold = Look::new().set_bold();
        for (column, name) in header(table).iter().enumerate() {
            self.sheet.write_string_with_format(header_row as u32, column as u16, name, &bold)?;
        }
        self.sheet.set_freeze_panes(header_row as u32 + 1, 0)?;
        Ok(file.head.above.len().max(header_row + 1))
    }

    /// `format` is the number format that the cell had in the input.
    fn cell(&mut self, row: usize, column: usize, cell: &Cell, format: Option<&str>) -> Result<()> {
        let (row, column) = (row as u32, column as u16);
        let (number, format) = match cell {
            Cell::Bool(value) => return Ok(self.sheet.write_boolean(row, column, *value).map(drop)?),
            Cell::Date(text, Some(days)) => (Some(*days), format.or(Some(date_format(text)))),
            // As the digits that the float32 shows, not those of its float64 twin.
            Cell::Single(_) => (cell.text().parse().ok(), format),
            _ if cell.is_code() => (None, None),
            _ => (cell.stored_number(), format),
        };
        match (number.filter(|number: &f64| number.is_finite()), format) {
            (Some(number), Some(format)) => {
                let look = self.looks.entry(format.into()).or_insert_with(|| Look::new().set_num_format(format));
                self.sheet.write_number_with_format(row, column, number, look)?
            }
            (Some(number), None) => self.sheet.write_number(row, column, number)?,
            (None, _) => self.sheet.write_string(row, column, cell.text())?,
        };
        Ok(())
    }
}

fn date_format(iso: &str) -> &'static str {
    match (iso.contains('-'), iso.contains(':')) {
        (true, true) => "yyyy-mm-dd hh:mm:ss",
        (true, false) => "yyyy-mm-dd",
        (false, _) => "[h]:mm:ss",
    }
}
