//! Lists of rows: made from bit masks without a branch, and read and written through.
//!
//! Both directions read a whole batch before they write. Where loads may not pass stores, as in many
//! virtual machines, that saves most of the waiting.

use super::panel::{BATCH, LANES};
use fearless_simd::{prelude::*, u16x8};

/// The places of the set bits of each byte.
static PLACES: [[u16; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut bits, mut count) = (byte as u8, 0);
        while bits != 0 {
            table[byte][count] = bits.trailing_zeros() as u16;
            (bits, count) = (bits & (bits - 1), count + 1);
        }
        byte += 1;
    }
    table
};

/// The places of the set bits, in rising order.
#[inline(always)]
pub(crate) fn places(bits: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut bits = bits.into();
    (0..bits.count_ones()).map(move |_| {
        let place = bits.trailing_zeros() as usize % 64;
        bits &= bits - 1;
        place
    })
}

/// Numbers of rows within a block.
pub(crate) struct RowList {
    rows: Vec<u16>,
    len: usize,
}

impl RowList {
    pub fn new(block: usize) -> Self {
        Self { rows: vec![0; block + 8], len: 0 }
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Lists the rows whose bits are set, 16 to a word.
    #[inline(always)]
    pub fn set<S: Simd>(&mut self, simd: S, words: &[u16]) {
        let (rows, mut len) = (&mut self.rows[..], 0);
        for (vector, &bits) in words.iter().enumerate() {
            len = append(simd, rows, len, vector, bits);
        }
        self.len = len;
    }

    /// Adds row `LANES * vector + i` for each set bit `i`.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, vector: usize, bits: u16) {
        self.len = append(simd, &mut self.rows, self.len, vector, bits);
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[u16] {
        &self.rows[..self.len]
    }

    /// The rows in whole batches. The last row fills its batch.
    #[inline(always)]
    pub fn batches(&mut self) -> &[[u16; BATCH]] {
        let last = self.rows[self.len.saturating_sub(1)];
        self.rows[self.len..self.len + BATCH].fill(last);
        &self.rows.as_chunks().0[..self.len.div_ceil(BATCH)]
    }
}

#[inline(always)]
fn append<S: Simd>(simd: S, rows: &mut [u16], mut len: usize, vector: usize, bits: u16) -> usize {
    for (half, byte) in bits.to_le_bytes().into_iter().enumerate() {
        let places = u16x8::load_array_ref(simd, &PLACES[usize::from(byte)]) + (LANES * vector + 8 * half) as u16;
        places.store_slice(&mut rows[len..len + 8]);
        len += byte.count_ones() as usize;
    }
    len
}

/// Sets `out[i]` to `values[places[i]]`.
#[inline(always)]
pub(crate) fn gather<T: Copy, P: Copy + Into<u32>>(values: &[T], places: &[P], out: &mut [T]) {
    let at = |place: P| values[place.into() as usize];
    let ((places, last_places), (out, last_out)) = (places.as_chunks::<8>(), out[..places.len()].as_chunks_mut::<8>());
    for (out, &[a, b, c, d, e, f, g, h]) in out.iter_mut().zip(places) {
        *out = [at(a), at(b), at(c), at(d), at(e), at(f), at(g), at(h)];
    }
    last_out.iter_mut().zip(last_places).for_each(|(out, &place)| *out = at(place));
}

/// Sets `out[rows[i]]` to `values[i]`, for whole batches of rows.
#[inline(always)]
pub(crate) fn scatter<T: Copy>(values: &[T], rows: &[u16], out: &mut [T]) {
    for (&values, &rows) in values.as_chunks::<BATCH>().0.iter().zip(rows.as_chunks::<BATCH>().0) {
        for (value, row) in values.into_iter().zip(rows) {
            out[usize::from(row)] = value;
        }
    }
}
