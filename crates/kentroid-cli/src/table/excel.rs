//! One sheet of a workbook.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use calamine::{Data, ExcelDateTime, Reader, SheetType, SheetVisible, Sheets, StyleRange, Xlsx};

use super::cell::{Cell, Content};
use super::grid::Grid;
use super::layout::{self, SAMPLE_ROWS, TopRow};
use super::{Block, Head};
use crate::args::Reading;
use crate::{guard, limits, text};

/// The start of a zip archive (`.xlsx`, `.xlsb`, `.ods`) and of a compound file (`.xls`).
const ZIP: &[u8] = b"PK\x03\x04";
const COMPOUND: &[u8] = b"\xD0\xCF\x11\xE0";

const SAMPLE_CELLS: usize = 1 << 18;

type Workbook = Sheets<Cursor<Bytes>>;

pub struct Sheet {
    pub name: String,
    bytes: Bytes,
    grid: Grid,
    /// The rows of `grid` that are rows of the table.
    rows: Vec<usize>,
}

impl Sheet {
    pub fn recognizes(bytes: &[u8]) -> bool {
        bytes.starts_with(ZIP) || bytes.starts_with(COMPOUND)
    }

    pub fn open(bytes: Bytes, reading: &Reading) -> Result<(Self, Head)> {
        let (name, grid, others) = guard::decoding(|| {
            if bytes.starts_with(ZIP) {
                check_unpacked_size(&bytes)?;
            }
            let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes.clone()))
                .map_err(|_| anyhow!("it is not a workbook, or it is damaged or has a password"))?;
            choose_sheet(&mut workbook, reading.sheet.as_deref(), bytes.len() < 1 << 20)
        })?;
        let top = top_rows(&grid);
        let layout = layout::find(&top, reading.header);
        let mut head = Head::new(&top, &layout, grid.columns.len());
        if !others.is_empty() {
            let (name, others) = (text::quoted(&name), text::names(&others));
            head.notes.push(format!("Read the sheet {name}; --sheet picks another ({others})."));
        }
        let rows = filled_rows(&grid).skip(layout.data).collect();
        Ok((Self { name, bytes, grid, rows }, head))
    }

    pub fn line(&self, row: usize) -> usize {
        self.grid.line(self.rows[row])
    }

    /// How the cells show their numbers, which only an `.xlsx` file tells.
    pub fn number_formats(&self) -> Option<NumberFormats<'_>> {
        let read = || Ok(Xlsx::new(Cursor::new(&*self.bytes))?.worksheet_style(&self.name)?);
        Some(NumberFormats { sheet: self, styles: guard::decoding(read).ok()? })
    }
}

pub struct NumberFormats<'a> {
    sheet: &'a Sheet,
    styles: StyleRange,
}

impl NumberFormats<'_> {
    /// A format such as `0000` or `0.0%`.
    pub fn get(&self, row: usize, column: usize) -> Option<&str> {
        let Sheet { grid, rows, .. } = self.sheet;
        let style = self.styles.get((grid.rows[rows[row]], grid.columns[column]))?;
        Some(style.number_format.as_ref()?.format_code.as_str()).filter(|code| !["", "General"].contains(code))
    }
}

impl Block for &Sheet {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        cell(&self.grid.cells[(self.rows[row], column)])
    }
}

/// Unpacks every member once, since the sizes that an archive declares may be false.
fn check_unpacked_size(bytes: &[u8]) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).context("it is cut short or damaged")?;
    let most = limits::unpacked(bytes.len());
    let mut size = 0;
    for index in 0..archive.len() {
        let member = archive.by_index(index).context("it is not a workbook")?;
        size += match member.size() {
            declared if declared > most => most + 1,
            _ => std::io::copy(&mut member.take(most + 1 - size), &mut std::io::sink())?,
        };
        ensure!(size <= most, "it unpacks to more than the limit of {} MB; save it as CSV", most >> 20);
    }
    Ok(())
}

/// The wanted sheet, or else the first visible one with a table of numbers, and the names of the
/// others if the choice was ours.
fn choose_sheet(workbook: &mut Workbook, wanted: Option<&str>, is_small: bool) -> Result<(String, Grid, Vec<String>)> {
    if let Some(wanted) = wanted {
        let names = workbook.sheet_names();
        let place = kentroid::prepare::find([wanted], &names)
            .map_err(|_| anyhow!("it has no sheet {}; its sheets are {}", text::quoted(wanted), text::names(&names)))?
            [0];
        return Ok((names[place].clone(), Grid::read(workbook, &names[place])?, Vec::new()));
    }
    let sheets = workbook.sheets_metadata().iter();
    let visible = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    let mut names: Vec<String> = visible.map(|sheet| sheet.name.clone()).collect();
    let mut best: Option<(usize, usize, Grid)> = None;
    for (place, name) in names.iter().enumerate() {
        let grid = Grid::read(workbook, name)?;
        let has_number = |row: &&TopRow| row.cells.iter().any(|cell| cell.content() == Content::Number);
        let rows = top_rows(&grid).iter().filter(has_number).count();
        if best.as_ref().is_none_or(|(most, ..)| rows > *most) {
            best = Some((rows, place, grid));
        }
        if rows >= 10 {
            break;
        }
    }
    let (_, place, grid) = best.context("it has no visible sheet")?;
    let name = names.remove(place);
    // Excel used to add two empty sheets to every workbook.
    names.retain(|other| !is_small || Grid::read(workbook, other).is_ok_and(|grid| !grid.rows.is_empty()));
    Ok((name, grid, names))
}

fn filled_rows(grid: &Grid) -> impl Iterator<Item = usize> {
    (0..grid.rows.len()).filter(|&row| !grid.cells[row].iter().all(|data| cell(data).is_blank()))
}

fn top_rows(grid: &Grid) -> Vec<TopRow<'_>> {
    let row = |row: usize| TopRow {
        line: grid.line(row),
        cells: grid.cells[row].iter().map(cell).collect(),
        is_comment: false,
    };
    filled_rows(grid).take((SAMPLE_CELLS / grid.columns.len().max(1)).clamp(20, SAMPLE_ROWS)).map(row).collect()
}

fn cell(data: &Data) -> Cell<'_> {
    match data {
        Data::Empty => Cell::Empty,
        Data::Int(value) => Cell::Integer(*value),
        Data::Float(value) => Cell::Double(*value),
        Data::Bool(value) => Cell::Bool(*value),
        Data::String(text) => Cell::Text(text.as_bytes().into()),
        Data::DateTime(moment) => date(moment),
        Data::DateTimeIso(text) | Data::DurationIso(text) => Cell::Date(text.clone(), None),
        Data::Error(error) => Cell::from_text(error.to_string()),
    }
}

fn date(moment: &ExcelDateTime) -> Cell<'static> {
    /// The day after 9999-12-31, Excel's last.
    const END: f64 = 2_958_466.0;
    let days = moment.as_f64();
    if !(0.0..END).contains(&days) {
        return Cell::Double(days);
    }
    let seconds = (days * 86_400.0).round() as u64;
    if moment.is_duration() || days < 1.0 {
        let text = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        return Cell::Date(text, Some(days));
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let mut text = format!("{year:04}-{month:02}-{day:02}");
    if days.fract() != 0.0 {
        text += &format!(" {hour:02}:{minute:02}:{second:02}");
    }
    // Old Mac workbooks count from 1904, and the ones that we write from 1900.
    let from_1900 = ExcelDateTime::new(days, calamine::ExcelDateTimeType::DateTime, false);
    Cell::Date(text, Some(if *moment == from_1900 { days } else { days + 1462.0 }))
}
