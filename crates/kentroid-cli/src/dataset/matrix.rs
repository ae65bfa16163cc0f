//! The rows that are clustered, in the number type in which they came.

use std::io;
use std::ops::Range;
use std::sync::mpsc;

use anyhow::Result;
use bytemuck::cast_slice;
use bytes::Bytes;
use half::f16;
use kentroid::Points;

use crate::machine::Machine;
use crate::store::{Buffer, Store};
use crate::table::npy::Array;

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    F64,
    F32,
    F16,
    U8,
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 => 4,
            Self::F16 => 2,
            Self::U8 => 1,
        }
    }

    /// The type in which the library can take an array without a copy.
    fn of(array: &Array) -> Option<Self> {
        let element = match array.dtype {
            (b'f', 8) => Self::F64,
            (b'f', 4) => Self::F32,
            (b'f', 2) => Self::F16,
            (b'u', 1) => Self::U8,
            _ => return None,
        };
        array.is_native().then_some(element)
    }

    /// Writes `values` as this type, which is one of the two widest.
    pub fn write(self, buffer: &Buffer, at: usize, values: &[f64]) -> Result<()> {
        match self {
            Self::F32 => buffer.write(at, &values.iter().map(|&value| value as f32).collect::<Vec<_>>()),
            _ => buffer.write(at, values),
        }
    }
}

/// Row after row, in one or more pieces.
pub struct Matrix {
    pieces: Vec<Store>,
    /// The row after the last of each piece.
    ends: Vec<usize>,
    element: Element,
    pub cols: usize,
}

impl Matrix {
    pub fn new(pieces: Vec<Store>, element: Element, cols: usize) -> Self {
        let add = |end: &mut usize, piece: &Store| {
            *end += piece.len() / (cols * element.size());
            Some(*end)
        };
        Self { ends: pieces.iter().scan(0, add).collect(), pieces, element, cols }
    }

    /// The rows of these arrays: in place if the library knows their type, else converted.
    pub fn of_arrays(arrays: &[&Array], machine: &Machine) -> Result<Self> {
        let cols = arrays[0].cols;
        let same = |element: &Element| arrays.iter().all(|array| Element::of(array) == Some(*element));
        if let Some(element) = Element::of(arrays[0]).filter(same) {
            return Ok(Self::new(arrays.iter().map(|array| array.data.clone()).collect(), element, cols));
        }
        let element = if arrays.iter().all(|array| array.dtype == (b'f', 4)) { Element::F32 } else { Element::F64 };
        let (mut parts, mut end) = (Vec::new(), 0);
        for array in arrays {
            parts.extend(array.parts().enumerate().map(|(part, rows)| (array, part, end + rows.start * cols)));
            end += array.rows * cols;
        }
        let buffer = machine.buffer(end, element.size(), 1)?;
        machine.try_map(parts, |(array, part, at)| element.write(&buffer, at, &array.block(part)?.numbers()))?;
        Ok(Self::new(vec![buffer.finish()], element, cols))
    }

    pub fn rows(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn bytes(&self) -> usize {
        self.rows() * self.row_bytes()
    }

    fn row_bytes(&self) -> usize {
        self.cols * self.element.size()
    }

    /// Brings all the rows into one piece of memory: by mapping a single file, or by copying several.
    pub fn gather(&mut self, machine: &Machine) -> Result<()> {
        let whole = match self.pieces.as_slice() {
            [only] => only.load()?.into(),
            _ => {
                let buffer = Buffer::in_memory(self.bytes())?;
                let copy = |rows: Range<usize>| buffer.write(rows.start * self.row_bytes(), &self.piece(rows).load()?);
                machine.try_map(self.ranges(4 << 20), copy)?;
                buffer.finish()
            }
        };
        *self = Self::new(vec![whole], self.element, self.cols);
        Ok(())
    }

    /// Ranges of rows, each within one piece and of about `bytes` bytes at most.
    pub fn ranges(&self, bytes: usize) -> Vec<Range<usize>> {
        let step = (bytes / self.row_bytes()).max(1);
        let starts = std::iter::once(&0).chain(&self.ends);
        let cut =
            |(&start, &end): (&usize, &usize)| (start..end).step_by(step).map(move |row| row..end.min(row + step));
        starts.zip(&self.ends).flat_map(cut).collect()
    }

    fn piece(&self, rows: Range<usize>) -> Store {
        let piece = self.ends.partition_point(|&end| end <= rows.start);
        let start = self.pieces[piece].len() - (self.ends[piece] - rows.start) * self.row_bytes();
        self.pieces[piece].slice(start..start + rows.len() * self.row_bytes())
    }

    /// Some rows of one piece.
    pub fn chunk(&self, rows: Range<usize>) -> io::Result<Chunk> {
        Ok(Chunk { bytes: self.piece(rows.clone()).load()?, rows, element: self.element, cols: self.cols })
    }

    pub fn row(&self, row: usize) -> io::Result<Vec<f64>> {
        let mut values = Vec::new();
        self.chunk(row..row + 1)?.read_row(row, &mut values);
        Ok(values)
    }

    /// Visits all the rows in order, while another thread reads ahead.
    pub fn stream<E>(
        &self,
        machine: &Machine,
        mut visit: impl FnMut(io::Result<Chunk>) -> Result<(), E>,
    ) -> Result<(), E> {
        let ranges = self.ranges(machine.chunk_bytes());
        let (sender, chunks) = mpsc::sync_channel(1);
        std::thread::scope(|scope| {
            scope.spawn(move || ranges.into_iter().all(|rows| sender.send(self.chunk(rows)).is_ok()));
            chunks.into_iter().try_for_each(&mut visit)
        })
    }
}

/// Consecutive rows, in memory.
pub struct Chunk {
    pub rows: Range<usize>,
    bytes: Bytes,
    element: Element,
    cols: usize,
}

impl Chunk {
    /// `weights` are those of all the matrix's rows.
    pub fn points<'a>(&'a self, weights: Option<&'a [f64]>) -> kentroid::Result<Points<'a>> {
        let points = match self.element {
            Element::F64 => Points::new(cast_slice::<_, f64>(&self.bytes), self.cols),
            Element::F32 => Points::new(cast_slice::<_, f32>(&self.bytes), self.cols),
            Element::F16 => Points::new(cast_slice::<_, f16>(&self.bytes), self.cols),
            Element::U8 => Points::new(&self.bytes[..], self.cols),
        }?;
        weights.map_or(Ok(points), |weights| points.weighted(&weights[self.rows.clone()]))
    }

    /// Replaces the contents of `values` with one of the matrix's rows.
    pub fn read_row(&self, row: usize, values: &mut Vec<f64>) {
        let size = self.cols * self.element.size();
        let bytes = &self.bytes[(row - self.rows.start) * size..][..size];
        values.clear();
        match self.element {
            Element::F64 => values.extend_from_slice(cast_slice(bytes)),
            Element::F32 => values.extend(cast_slice(bytes).iter().map(|&x: &f32| f64::from(x))),
            Element::F16 => values.extend(cast_slice(bytes).iter().map(|&x: &f16| f64::from(x))),
            Element::U8 => values.extend(bytes.iter().map(|&x| f64::from(x))),
        }
    }
}

/// The weighted mean and deviation of each column, by Welford's update, which stays exact far from
/// the origin.
pub struct Spread {
    total: f64,
    moments: Vec<(f64, f64)>,
}

impl Spread {
    pub fn new(cols: usize) -> Self {
        Self { total: 0.0, moments: vec![(0.0, 0.0); cols] }
    }

    pub fn add(&mut self, row: &[f64], weight: f64) {
        if weight > 0.0 {
            self.total += weight;
            let share = weight / self.total;
            for ((mean, squares), value) in self.moments.iter_mut().zip(row) {
                let before = value - *mean;
                *mean += before * share;
                *squares += weight * before * (value - *mean);
            }
        }
    }

    pub fn finish(self) -> Vec<(f64, f64)> {
        self.moments.into_iter().map(|(mean, squares)| (mean, (squares / self.total).sqrt())).collect()
    }
}
