//! Reads the files that people have, as one table of cells.
//!
//! A table is cut into *parts*, whose rows are counted when it is opened. Parts are read
//! independently, on any thread and any number of times, and each yields its rows in *blocks* of
//! bounded size. Nothing here holds more than a block, except for a workbook.

pub mod cell;
pub mod delimited;
mod excel;
mod grid;
pub mod input;
mod layout;
pub mod npy;
pub mod parquet;
pub mod records;

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use self::cell::Cell;
use self::delimited::Delimited;
use self::excel::Sheet;
use self::layout::{Layout, TopRow};
use self::npy::Array;
use self::parquet::Parquet;
use crate::args::Reading;
use crate::{limits, text};

/// Consecutive rows of one file.
pub trait Block {
    fn rows(&self) -> usize;
    fn cell(&self, row: usize, column: usize) -> Cell<'_>;

    /// A shortcut for reading a column: the value of each cell that is plainly a number with this
    /// decimal mark, and NaN for the cells that need a closer look.
    fn plain_numbers(&self, _column: usize, _mark: u8, values: &mut [f64]) {
        values.fill(f64::NAN);
    }
}

/// What a file has above its data.
#[derive(Default)]
pub struct Head {
    pub names: Option<Vec<String>>,
    pub width: usize,
    /// The rows above the data (titles, header, units), and which of them is the header.
    pub above: Vec<Vec<String>>,
    pub header_row: Option<usize>,
    /// Whether any of their text is in an unknown encoding.
    pub is_undecoded: bool,
    pub notes: Vec<String>,
}

impl Head {
    fn new(rows: &[TopRow], layout: &Layout, width: usize) -> Self {
        let texts = |row: &TopRow| row.cells.iter().map(|cell| cell.text().into_owned()).collect();
        let above: Vec<Vec<String>> = rows[..layout.data].iter().map(texts).collect();
        let names = layout.header.map(|row| above[row].iter().map(|name| name.trim().to_owned()).collect());
        let mut cells = rows[..layout.data].iter().flat_map(|row| &row.cells);
        let is_undecoded = cells.any(|cell| matches!(cell, Cell::Text(bytes) if str::from_utf8(bytes).is_err()));
        let passed: Vec<usize> = (0..layout.data).filter(|&row| Some(row) != layout.header).collect();
        let mut notes = Vec::new();
        if !passed.is_empty() {
            let lines = text::list(passed.iter().map(|&row| rows[row].line.to_string()), passed.len());
            let word = if passed.len() == 1 { "line" } else { "lines" };
            notes.push(format!("Passed over {word} {lines}, above the data."));
        }
        Self { names, width, above, header_row: layout.header, is_undecoded, notes }
    }
}

pub enum Format {
    Delimited(Delimited),
    Sheet(Sheet),
    Parquet(Parquet),
    Array(Array),
}

/// One input.
pub struct File {
    /// How messages name it.
    pub name: String,
    pub format: Format,
    pub head: Head,
    /// For each column of the table, its place in this file.
    pub order: Vec<usize>,
    /// Its rows in the table.
    pub rows: Range<usize>,
}

impl File {
    fn open(path: &Path, reading: &Reading) -> Result<Self> {
        fn wrap<T>(format: fn(T) -> Format) -> impl Fn((T, Head)) -> (Format, Head) {
            move |(file, head)| (format(file), head)
        }
        let store = input::open(path)?;
        let bytes = store.start(16)?;
        let (format, head) = if Array::recognizes(&bytes) {
            Array::open(&store).map(wrap(Format::Array))?
        } else if Parquet::recognizes(&bytes) {
            Parquet::open(store).map(wrap(Format::Parquet))?
        } else if Sheet::recognizes(&bytes) {
            Sheet::open(store.read_all()?, reading).map(wrap(Format::Sheet))?
        } else if kentroid::ModelFile::recognizes(&bytes) {
            bail!("it is a model, not a table");
        } else {
            Delimited::open(store, reading).map(wrap(Format::Delimited))?
        };
        ensure!(
            head.width <= limits::COLUMNS,
            "it has more than the limit of {} columns",
            text::count(limits::COLUMNS)
        );
        ensure!(head.width > 0, "it has no columns");
        Ok(Self { name: input::name(path), format, order: (0..head.width).collect(), head, rows: 0..0 })
    }

    /// A different name for every column. One without a name is called by its position.
    fn names(&self) -> Vec<String> {
        let prefix = if matches!(self.format, Format::Array(_)) { "x" } else { "column" };
        let mut taken = HashSet::new();
        let name = |column: usize| {
            let name = self.given_name(column).map_or_else(|| format!("{prefix}{}", column + 1), str::to_owned);
            // pandas numbers repeated names in the same way.
            let (mut unique, mut repeat) = (name.clone(), 0);
            while !taken.insert(unique.clone()) {
                repeat += if repeat < 100 { 1 } else { column };
                unique = format!("{name}.{repeat}");
            }
            unique
        };
        (0..self.head.width).map(name).collect()
    }

    pub fn given_name(&self, column: usize) -> Option<&str> {
        self.head.names.as_ref()?.get(column).map(String::as_str).filter(|name| !name.is_empty())
    }

    fn part_lengths(&self) -> Vec<usize> {
        match &self.format {
            Format::Delimited(file) => file.parts.iter().map(|part| part.rows).collect(),
            Format::Sheet(sheet) => vec![sheet.rows()],
            Format::Parquet(file) => file.groups().iter().map(|group| group.num_rows() as usize).collect(),
            Format::Array(array) => array.parts().map(|rows| rows.len()).collect(),
        }
    }

    fn blocks<'a>(&'a self, part: usize) -> Box<dyn Iterator<Item = Result<Box<dyn Block + 'a>>> + 'a> {
        fn boxed<'a>(block: Result<impl Block + 'a>) -> Result<Box<dyn Block + 'a>> {
            Ok(Box::new(block?))
        }
        let only = match &self.format {
            Format::Delimited(file) => boxed(file.block(part)),
            Format::Sheet(sheet) => boxed(Ok(sheet)),
            Format::Array(array) => boxed(array.block(part)),
            Format::Parquet(file) => match file.blocks(part) {
                Ok(blocks) => return Box::new(blocks.map(boxed)),
                Err(error) => Err(error),
            },
        };
        Box::new(std::iter::once(only))
    }
}

pub struct Part {
    pub file: usize,
    /// Its number within the file.
    pub index: usize,
    pub rows: Range<usize>,
}

/// The rows of one or more files with the same columns.
pub struct Table {
    pub files: Vec<File>,
    pub names: Vec<String>,
    pub parts: Vec<Part>,
}

/// A block, with its columns in the table's order.
pub struct Rows<'a> {
    block: Box<dyn Block + 'a>,
    order: &'a [usize],
    pub file: usize,
    /// Its rows in the table.
    pub range: Range<usize>,
}

impl Rows<'_> {
    /// The cell of the block's row number `row`.
    pub fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        self.block.cell(row, self.order[column])
    }

    /// See [`Block::plain_numbers`].
    pub fn plain_numbers(&self, column: usize, mark: u8, values: &mut [f64]) {
        self.block.plain_numbers(self.order[column], mark, values);
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = Cell<'_>> {
        let column = self.order[column];
        (0..self.range.len()).map(move |row| self.block.cell(row, column))
    }
}

impl Table {
    pub fn open(paths: &[PathBuf], reading: &Reading) -> Result<Self> {
        let mut table = Self { files: Vec::new(), names: Vec::new(), parts: Vec::new() };
        for path in paths {
            let file = File::open(path, reading).and_then(|file| table.add(file));
            file.with_context(|| format!("cannot read {}", input::name(path)))?;
        }
        ensure!(table.rows() > 0, "{} has no rows of data", table.name());
        let is_sheet = |file: &File| matches!(file.format, Format::Sheet(_));
        ensure!(reading.sheet.is_none() || table.files.iter().any(is_sheet), "--sheet needs a workbook");
        Ok(table)
    }

    fn add(&mut self, mut file: File) -> Result<()> {
        let names = file.names();
        if let Some(first) = self.files.first() {
            let (ours, theirs) = (text::counted(names.len(), "column"), self.names.len());
            ensure!(names.len() == theirs, "it has {ours}, but {} has {theirs}", first.name);
            if file.head.names.is_some() && first.head.names.is_some() {
                file.order = kentroid::prepare::find(self.names.iter().map(String::as_str), &names)
                    .map_err(|error| anyhow!("its columns differ from those of {}: {error}", first.name))?;
            }
        } else {
            self.names = names;
        }
        let start = self.rows();
        for (index, rows) in file.part_lengths().into_iter().enumerate() {
            self.parts.push(Part { file: self.files.len(), index, rows: self.rows()..self.rows() + rows });
        }
        file.rows = start..self.rows();
        self.files.push(file);
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.parts.last().map_or(0, |part| part.rows.end)
    }

    pub fn has_header(&self) -> bool {
        self.files[0].head.names.is_some()
    }

    /// How messages name the whole input.
    pub fn name(&self) -> String {
        match self.files.as_slice() {
            [only] => only.name.clone(),
            files => format!("{} and {}", files[0].name, text::counted(files.len() - 1, "more file")),
        }
    }

    /// How titles name the whole input: without folders.
    pub fn title(&self) -> String {
        let folders = self.files[0].name.rfind(std::path::is_separator).map_or(0, |at| at + 1);
        self.name()[folders..].into()
    }

    /// What opening the files found worth saying.
    pub fn notes(&self) -> Vec<String> {
        let of = |file: &File, note: &String| match self.files.len() {
            1 => note.clone(),
            _ => format!("{}: {note}", file.name),
        };
        self.files.iter().flat_map(|file| file.head.notes.iter().map(move |note| of(file, note))).collect()
    }

    /// The inputs, if all of them are arrays.
    pub fn arrays(&self) -> Option<Vec<&Array>> {
        self.files.iter().map(|file| if let Format::Array(array) = &file.format { Some(array) } else { None }).collect()
    }

    /// The blocks of one part.
    pub fn read<'a>(&'a self, part: &'a Part) -> impl Iterator<Item = Result<Rows<'a>>> {
        let file = &self.files[part.file];
        let mut end = part.rows.start;
        file.blocks(part.index).map(move |block| {
            let block = block.with_context(|| format!("cannot read {}", file.name))?;
            let range = end..end + block.rows();
            end = range.end;
            Ok(Rows { block, order: &file.order, file: part.file, range })
        })
    }

    /// Every block, in order.
    pub fn read_all(&self) -> impl Iterator<Item = Result<Rows<'_>>> {
        self.parts.iter().flat_map(|part| self.read(part))
    }

    /// What `take` finds in each of a few rows, given its block and its number in that block.
    pub fn pick<T>(&self, rows: &[usize], take: impl Fn(&Rows, usize) -> T) -> Result<Vec<T>> {
        let mut picked = Vec::new();
        for part in &self.parts {
            let Some(last) = rows.iter().filter(|row| part.rows.contains(row)).max() else { continue };
            for block in self.read(part) {
                let block = block?;
                let inside = rows.iter().enumerate().filter(|(_, row)| block.range.contains(row));
                picked.extend(inside.map(|(place, row)| (place, take(&block, row - block.range.start))));
                if block.range.contains(last) {
                    break;
                }
            }
        }
        picked.sort_by_key(|&(place, _)| place);
        Ok(picked.into_iter().map(|(_, found)| found).collect())
    }

    /// Where a user finds a row: `line 7`, or `row 6` in a sheet. Arrays and Parquet count from 0.
    pub fn place(&self, row: usize) -> String {
        let part = &self.parts[self.parts.partition_point(|part| part.rows.end <= row)];
        let file = &self.files[part.file];
        let place = match &file.format {
            Format::Delimited(text) => format!("line {}", text.line(part.index, row - part.rows.start)),
            Format::Sheet(sheet) => format!("row {}", sheet.line(row - file.rows.start)),
            Format::Parquet(_) | Format::Array(_) => format!("row {}", row - file.rows.start),
        };
        if self.files.len() == 1 { place } else { format!("{place} of {}", file.name) }
    }

    /// The place of a cell, for a message.
    pub fn cell_place(&self, row: usize, column: usize) -> String {
        format!("{}, column {}", self.place(row), text::quoted(&self.names[column]))
    }
}
