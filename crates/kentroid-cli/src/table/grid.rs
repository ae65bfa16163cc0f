//! The cells of a sheet, without the empty space between them.
//!
//! One stray cell can make a sheet a million rows long or thousands of columns wide. So only the
//! rows that hold something are kept, and wide gaps between columns are narrowed.

use std::io::{Read, Seek};

use anyhow::Result;
use calamine::{Cell, Data, DataRef, Range, Reader, Sheets};

/// Up to this many empty columns in a row stay, so that the columns of a table keep their numbers.
const WIDEST_GAP: usize = 10;

type Filled = Vec<((u32, u32), Data)>;

pub struct Grid {
    pub cells: Range<Data>,
    /// The sheet's number, from 0, for each row and each column of `cells`.
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
}

impl Grid {
    pub fn read(workbook: &mut Sheets<impl Read + Seek>, name: &str) -> Result<Self> {
        Self::new(match workbook {
            Sheets::Xlsx(workbook) => {
                let mut reader = workbook.worksheet_cells_reader(name)?;
                filled(|| Ok(reader.next_cell()?))?
            }
            Sheets::Xlsb(workbook) => {
                let mut reader = workbook.worksheet_cells_reader(name)?;
                filled(|| Ok(reader.next_cell()?))?
            }
            // The other formats come only as whole rectangles.
            _ => {
                let range = workbook.worksheet_range(name)?;
                let (top, left) = range.start().unwrap_or_default();
                let place = |(row, column, data): (usize, usize, &Data)| {
                    ((top + row as u32, left + column as u32), data.clone())
                };
                range.used_cells().map(place).collect()
            }
        })
    }

    fn new(filled: Filled) -> Result<Self> {
        let rows = distinct(filled.iter().map(|&((row, _), _)| row));
        let used = distinct(filled.iter().map(|&((_, column), _)| column));
        let with_gaps = used.windows(2).flat_map(|pair| (pair[0]..pair[1]).take(1 + WIDEST_GAP));
        let columns: Vec<u32> = with_gaps.chain(used.last().copied()).collect();
        let place = |numbers: &[u32], number| numbers.partition_point(|&other| other < number) as u32;
        let cell = |((row, column), data)| Cell::new((place(&rows, row), place(&columns, column)), data);
        let cells = Range::from_sparse(filled.into_iter().map(cell).collect())?;
        Ok(Self { cells, rows, columns })
    }

    /// The number that a spreadsheet shows beside a row.
    pub fn line(&self, row: usize) -> usize {
        self.rows[row] as usize + 1
    }
}

fn filled<'a>(mut next: impl FnMut() -> Result<Option<Cell<DataRef<'a>>>>) -> Result<Filled> {
    let mut filled = Vec::new();
    while let Some(cell) = next()? {
        if *cell.get_value() != DataRef::Empty {
            filled.push((cell.get_position(), cell.get_value().clone().into()));
        }
    }
    Ok(filled)
}

fn distinct(numbers: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut numbers: Vec<u32> = numbers.collect();
    numbers.sort_unstable();
    numbers.dedup();
    numbers.shrink_to_fit();
    numbers
}
