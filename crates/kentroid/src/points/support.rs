//! Which columns of some vectors may be other than zero. Centers of sparse rows are mostly zeros
//! themselves, so passes over them visit only these.

/// One bit for each column of each vector. A clear bit means a zero; a set bit promises nothing.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Support {
    words: usize,
    bits: Vec<u64>,
}

impl PartialEq for Support {
    /// It only saves work, so it is no part of its owner's value.
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Support {
    /// For `count` vectors that are all zero.
    pub fn new(count: usize, cols: usize) -> Self {
        Self { words: cols.div_ceil(64), bits: vec![0; count * cols.div_ceil(64)] }
    }

    /// For these vectors, one after another.
    pub fn of(values: &[f64], cols: usize) -> Self {
        let word = |values: &[f64]| match values.iter().fold(0, |any, x| any | x.to_bits()) {
            0 => 0,
            _ => values.iter().rev().fold(0, |word, &x| word << 1 | u64::from(x != 0.0)),
        };
        let bits = values.chunks_exact(cols).flat_map(|vector| vector.chunks(64).map(word));
        Self { words: cols.div_ceil(64), bits: bits.collect() }
    }

    pub fn vector(&self, index: usize) -> &[u64] {
        &self.bits[index * self.words..][..self.words]
    }

    pub fn vectors_mut(&mut self) -> std::slice::ChunksExactMut<'_, u64> {
        self.bits.chunks_exact_mut(self.words)
    }

    pub fn mark(&mut self, index: usize, columns: &[u32]) {
        let words = &mut self.bits[index * self.words..][..self.words];
        columns.iter().for_each(|&column| words[column as usize / 64] |= 1 << (column % 64));
    }

    pub fn merge(&mut self, other: &Self) {
        self.bits.iter_mut().zip(&other.bits).for_each(|(word, other)| *word |= other);
    }

    /// The words of all vectors as one.
    pub fn pooled(&self) -> Vec<u64> {
        let mut all = vec![0; self.words];
        for vector in self.bits.chunks_exact(self.words) {
            all.iter_mut().zip(vector).for_each(|(all, word)| *all |= word);
        }
        all
    }

    /// These vectors, in the order given.
    pub fn select(&self, indices: &[u32]) -> Self {
        let bits = indices.iter().flat_map(|&index| self.vector(index as usize));
        Self { words: self.words, bits: bits.copied().collect() }
    }

    /// Lists the columns that are set in either of two vectors' words, in rising order.
    pub fn list(first: &[u64], second: &[u64], columns: &mut Vec<u32>) {
        columns.clear();
        for (base, (first, second)) in (0..).step_by(64).zip(first.iter().zip(second)) {
            let mut word = first | second;
            columns.extend((0..word.count_ones()).map(|_| {
                let column = base + word.trailing_zeros();
                word &= word - 1;
                column
            }));
        }
    }
}
