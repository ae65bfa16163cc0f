//! The number types that rows may have.

use half::{f16, slice::HalfFloatSliceExt};
use std::ops::Range;

/// A number type that rows may have: `f32`, `f64`, [`half::f16`] or `u8`.
pub trait Element: Stored {}
impl<T: Stored> Element for T {}

/// What the crate needs of an element. Not exported, which seals [`Element`].
pub trait Stored: bytemuck::Pod + Default + Send + Sync + Into<f64> {
    fn borrowed(values: &[Self]) -> Values<'_>;
    fn owned(values: Vec<Self>) -> Storage;

    #[inline(always)]
    fn widen(chunk: &[Self; 8]) -> [f64; 8] {
        let [a, b, c, d, e, f, g, h] = *chunk;
        #[rustfmt::skip]
        return [a.into(), b.into(), c.into(), d.into(), e.into(), f.into(), g.into(), h.into()];
    }
}

macro_rules! stored {
    ($type:ty, $variant:ident $(, $widen:item)?) => {
        impl Stored for $type {
            fn borrowed(values: &[Self]) -> Values<'_> {
                Values::$variant(values)
            }
            fn owned(values: Vec<Self>) -> Storage {
                Storage::$variant(values)
            }
            $(#[inline(always)] $widen)?
        }
    };
}
stored!(f32, F32);
stored!(f64, F64);
stored!(u8, U8);
stored!(
    f16,
    F16,
    fn widen(chunk: &[Self; 8]) -> [f64; 8] {
        let mut single = [0.0; 8];
        chunk.convert_to_f32_slice(&mut single);
        f32::widen(&single)
    }
);

/// Borrowed numbers of any element type.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    F16(&'a [f16]),
    U8(&'a [u8]),
}

/// Owned numbers of any element type.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Storage {
    F32(Vec<f32>),
    F64(Vec<f64>),
    F16(Vec<f16>),
    U8(Vec<u8>),
}

/// Evaluates an expression with the values as a slice of their own type.
macro_rules! typed {
    ($values:expr, $slice:ident => $body:expr) => {
        match $values {
            $crate::points::Values::F32($slice) => $body,
            $crate::points::Values::F64($slice) => $body,
            $crate::points::Values::F16($slice) => $body,
            $crate::points::Values::U8($slice) => $body,
        }
    };
}
pub(crate) use typed;

impl Values<'_> {
    #[inline(always)]
    pub fn len(self) -> usize {
        typed!(self, values => values.len())
    }

    pub fn bytes(self) -> usize {
        typed!(self, values => size_of_val(values))
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> f64 {
        typed!(self, values => wide(values[index]))
    }

    #[inline(always)]
    pub fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::F32(values) => Self::F32(&values[range]),
            Self::F64(values) => Self::F64(&values[range]),
            Self::F16(values) => Self::F16(&values[range]),
            Self::U8(values) => Self::U8(&values[range]),
        }
    }
}

impl Storage {
    pub fn view(&self) -> Values<'_> {
        match self {
            Self::F32(values) => Values::F32(values),
            Self::F64(values) => Values::F64(values),
            Self::F16(values) => Values::F16(values),
            Self::U8(values) => Values::U8(values),
        }
    }
}

/// The value as a float64, which holds every element type exactly.
#[inline(always)]
pub(crate) fn wide<T: Stored>(value: T) -> f64 {
    value.into()
}
