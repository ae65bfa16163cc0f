//! NumPy's `.npy` arrays. The first axis is the rows; further axes are flattened into columns.

use std::io::{self, Write};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use half::f16;

use super::cell::Cell;
use super::{Block, Head};
use crate::store::Store;
use crate::text;

const MAGIC: &[u8] = b"\x93NUMPY";

/// Values in one part: enough to keep a kernel busy, and little beside any memory limit.
const PART_VALUES: usize = 1 << 18;
const LONGEST_HEADER: usize = 1 << 16;

pub struct Array {
    pub data: Store,
    pub rows: usize,
    pub cols: usize,
    /// NumPy's letter for the kind of number, and its size in bytes.
    pub dtype: (u8, usize),
    big_endian: bool,
    by_column: bool,
}

impl Array {
    pub fn recognizes(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC)
    }

    pub fn open(bytes: &Store) -> Result<(Self, Head)> {
        let top = bytes.start(LONGEST_HEADER)?;
        let (header, start) = split_header(&top).context("its .npy header is cut short or damaged")?;
        let Header { descr, by_column, shape } = Header::parse(header).context("its .npy header is damaged")?;
        let (big_endian, dtype) = match *descr.as_bytes() {
            [order, kind @ b'f', size @ (b'2' | b'4' | b'8')]
            | [order, kind @ (b'i' | b'u'), size @ (b'1' | b'2' | b'4' | b'8')]
            | [order, kind @ b'b', size @ b'1'] => (order == b'>', (kind, usize::from(size - b'0'))),
            _ => bail!("it is not a plain array of real numbers; save it with .astype(float)"),
        };
        let (&rows, rest) = shape.split_first().context("it holds one number, not rows")?;
        ensure!(!by_column || rest.len() < 2, "it has Fortran order and over two axes; reshape it to two");
        let cols = rest.iter().fold(1, |cols: usize, &axis| cols.saturating_mul(axis));
        let (needed, held) = (rows.saturating_mul(cols).saturating_mul(dtype.1), bytes.len() - start);
        ensure!(
            needed <= held,
            "it is cut short: its shape {shape:?} needs {} bytes, and it has {}",
            text::count(needed),
            text::count(held)
        );
        let data = bytes.slice(start..start + needed);
        Ok((Self { data, rows, cols, dtype, big_endian, by_column }, Head { width: cols, ..Head::default() }))
    }

    /// Whether `data` is row after row of this machine's numbers.
    pub fn is_native(&self) -> bool {
        self.big_endian == cfg!(target_endian = "big")
            && (!self.by_column || self.cols == 1)
            && self.data.is_aligned(self.dtype.1)
    }

    fn part_rows(&self) -> usize {
        (PART_VALUES / self.cols).max(1)
    }

    pub fn parts(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.rows.div_ceil(self.part_rows())).map(|part| self.part(part))
    }

    fn part(&self, part: usize) -> Range<usize> {
        part * self.part_rows()..self.rows.min((part + 1) * self.part_rows())
    }

    pub fn block(&self, part: usize) -> Result<ArrayRows<'_>> {
        let (rows, size) = (self.part(part), self.dtype.1);
        let read = |values: Range<usize>| self.data.read(values.start * size..values.end * size);
        let column = |column: usize| read(column * self.rows + rows.start..column * self.rows + rows.end);
        let bytes = match self.by_column {
            true => (0..self.cols).map(column).collect::<io::Result<Vec<_>>>()?.concat().into(),
            false => read(rows.start * self.cols..rows.end * self.cols)?,
        };
        Ok(ArrayRows { array: self, bytes, rows: rows.len() })
    }
}

/// One part of an array, in the array's own order.
pub struct ArrayRows<'a> {
    array: &'a Array,
    bytes: Bytes,
    rows: usize,
}

impl ArrayRows<'_> {
    /// All the values, row after row.
    pub fn numbers(&self) -> Vec<f64> {
        let cells = (0..self.rows).flat_map(|row| (0..self.array.cols).map(move |column| self.cell(row, column)));
        cells.filter_map(|cell| cell.stored_number()).collect()
    }
}

impl Block for ArrayRows<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        let Array { cols, dtype: (kind, size), big_endian, by_column, .. } = *self.array;
        let index = if by_column { column * self.rows + row } else { row * cols + column };
        let bytes = self.bytes[index * size..][..size].iter();
        let push = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if big_endian { bytes.fold(0, push) } else { bytes.rfold(0, push) };
        let unused = 64 - 8 * size;
        match (kind, size) {
            (b'f', 2) => Cell::Single(f16::from_bits(bits as u16).into()),
            (b'f', 4) => Cell::Single(f32::from_bits(bits as u32)),
            (b'f', _) => Cell::Double(f64::from_bits(bits)),
            (b'i', _) => Cell::Integer((bits << unused).cast_signed() >> unused),
            _ => i64::try_from(bits).map_or(Cell::Double(bits as f64), Cell::Integer),
        }
    }
}

/// The header's text, and where the data starts.
fn split_header(bytes: &[u8]) -> Option<(&str, usize)> {
    let (start, len) = match *bytes.get(MAGIC.len()..)? {
        [1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return None,
    };
    let header = bytes[start..].get(..len as usize)?;
    Some((str::from_utf8(header).ok()?, start + header.len()))
}

/// `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }`
struct Header {
    descr: String,
    by_column: bool,
    shape: Vec<usize>,
}

impl Header {
    fn parse(header: &str) -> Option<Self> {
        let header = header.replace('"', "'").replace(' ', "");
        let after = |key: &str| Some(header.split_once(&format!("'{key}':"))?.1);
        let axes = after("shape")?.strip_prefix('(')?.split_once(')')?.0.split_terminator(',');
        Some(Self {
            descr: after("descr")?.trim_start_matches('\'').split('\'').next()?.to_owned(),
            by_column: after("fortran_order")?.starts_with("True"),
            shape: axes.map(|axis| axis.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?,
        })
    }
}

/// Starts an array of the little-endian type `descr`, such as `f4`.
pub fn write_header(out: &mut dyn Write, descr: &str, shape: &[usize]) -> io::Result<()> {
    let axes: String = shape.iter().map(|axis| format!("{axis},")).collect();
    let header = format!("{{'descr': '<{descr}', 'fortran_order': False, 'shape': ({axes}), }}");
    // The data starts at byte 128.
    out.write_all(MAGIC)?;
    out.write_all(&[1, 0, 118, 0])?;
    writeln!(out, "{header:<117}")
}
