//! Turns bit masks into lists of rows without a branch, which would be mispredicted often.

use super::panel::LANES;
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

    pub fn copy(&mut self, other: &Self) {
        self.len = other.len;
        self.rows[..other.len].copy_from_slice(other.as_slice());
    }

    /// Adds row `LANES * vector + i` for each set bit `i`.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, vector: usize, bits: u16) {
        for (half, byte) in bits.to_le_bytes().into_iter().enumerate() {
            let rows = u16x8::load_array_ref(simd, &PLACES[usize::from(byte)]) + (LANES * vector + 8 * half) as u16;
            rows.store_slice(&mut self.rows[self.len..self.len + 8]);
            self.len += byte.count_ones() as usize;
        }
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[u16] {
        &self.rows[..self.len]
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.as_slice().iter().map(|&row| row.into())
    }
}
