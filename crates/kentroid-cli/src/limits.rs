//! The largest input that the command accepts. `docs/command.md` lists the same limits.

/// Columns of a table, and features after one-hot coding and vectors.
pub const COLUMNS: usize = 100_000;

/// Bytes in one row of a text table, and so in one cell.
pub const ROW_BYTES: usize = 16 << 20;

/// Different values in a column that is one-hot coded.
pub const CATEGORIES: usize = 200;

/// Pixels of an image.
pub const PIXELS: u64 = 200_000_000;

/// How many bytes a gzip file or a workbook of `packed` bytes may unpack to.
pub fn unpacked(packed: usize) -> u64 {
    (packed as u64).saturating_mul(100).max(512 << 20)
}

/// How many values a Parquet file of `packed` bytes may hold.
pub fn parquet_values(packed: usize) -> u64 {
    (packed as u64).saturating_mul(1000).max(100_000_000)
}
