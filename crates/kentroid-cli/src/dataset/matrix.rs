//! The rows that are clustered, in the number type in which they came.

use std::ops::Range;

use anyhow::Result;
use bytemuck::cast_slice;
use bytes::Bytes;
use half::f16;
use kentroid::Points;

use crate::machine::{Machine, pieces};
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

    /// Stores `values` as this type, which is one of the two widest.
    pub fn store(self, values: impl Iterator<Item = f64>, bytes: &mut [u8]) {
        if self == Self::F32 {
            bytemuck::cast_slice_mut(bytes)
                .iter_mut()
                .zip(values)
                .for_each(|(to, from): (&mut f32, _)| *to = from as f32);
        } else {
            bytemuck::cast_slice_mut(bytes).iter_mut().zip(values).for_each(|(to, from): (&mut f64, _)| *to = from);
        }
    }
}

/// Row after row, in one or more pieces of memory or of mapped files.
pub struct Matrix {
    pieces: Vec<Bytes>,
    /// The row after the last of each piece.
    ends: Vec<usize>,
    element: Element,
    pub cols: usize,
}

impl Matrix {
    pub fn new(pieces: Vec<Bytes>, element: Element, cols: usize) -> Self {
        let add = |end: &mut usize, piece: &Bytes| {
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
        let parts: Vec<_> = arrays.iter().flat_map(|&array| array.parts().map(move |rows| (array, rows))).collect();
        let mut buffer = machine.buffer(arrays.iter().map(|array| array.rows * cols).sum(), element.size())?;
        let targets = pieces(buffer.values_mut(), parts.iter().map(|(_, rows)| rows.len() * cols * element.size()));
        machine.map(parts.into_iter().zip(targets), |((array, rows), target)| {
            let cells = rows.flat_map(|row| (0..cols).map(move |column| array.cell(row, column)));
            element.store(cells.filter_map(|cell| cell.stored_number()), target);
        });
        Ok(Self::new(vec![buffer.into_bytes()], element, cols))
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

    /// Copies the pieces into one, so that the library can have all the rows at once.
    pub fn join(&mut self, machine: &Machine) -> Result<()> {
        if self.pieces.len() > 1 {
            let mut buffer = machine.buffer(self.bytes(), 1)?;
            let targets = pieces(buffer.values_mut::<u8>(), self.pieces.iter().map(Bytes::len));
            machine.map(targets.into_iter().zip(&self.pieces), |(target, piece)| target.copy_from_slice(piece));
            *self = Self::new(vec![buffer.into_bytes()], self.element, self.cols);
        }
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

    fn slice(&self, rows: Range<usize>) -> &[u8] {
        let piece = self.ends.partition_point(|&end| end <= rows.start);
        let start = self.pieces[piece].len() - (self.ends[piece] - rows.start) * self.row_bytes();
        &self.pieces[piece][start..][..rows.len() * self.row_bytes()]
    }

    /// Some rows of one piece.
    pub fn points(&self, rows: Range<usize>) -> kentroid::Result<Points<'_>> {
        let bytes = self.slice(rows);
        match self.element {
            Element::F64 => Points::new(cast_slice::<_, f64>(bytes), self.cols),
            Element::F32 => Points::new(cast_slice::<_, f32>(bytes), self.cols),
            Element::F16 => Points::new(cast_slice::<_, f16>(bytes), self.cols),
            Element::U8 => Points::new(bytes, self.cols),
        }
    }

    /// Replaces the contents of `values` with one row.
    pub fn read_row(&self, row: usize, values: &mut Vec<f64>) {
        let bytes = self.slice(row..row + 1);
        values.clear();
        match self.element {
            Element::F64 => values.extend_from_slice(cast_slice(bytes)),
            Element::F32 => values.extend(cast_slice(bytes).iter().map(|&x: &f32| f64::from(x))),
            Element::F16 => values.extend(cast_slice(bytes).iter().map(|&x: &f16| f64::from(x))),
            Element::U8 => values.extend(bytes.iter().map(|&x| f64::from(x))),
        }
    }
}
