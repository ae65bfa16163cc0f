//! Cuts delimited text into records and cells without copying it.
//!
//! The grammar is RFC 4180's, widened to what people save: any line ending, spaces before an
//! opening quote, and runs of blanks as the separator. Every piece is a range of the input, which
//! lets blocks be parsed in parallel and lets the output keep the input's bytes.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, anyhow};
use memchr::{memchr, memchr3};

use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    /// Each of these bytes ends a cell.
    Each(u8),
    /// A run of tabs ends a cell.
    Tabs,
    /// A run of spaces and tabs ends a cell.
    Blanks,
}

impl Separator {
    /// The byte to write between two cells.
    pub fn byte(self) -> u8 {
        match self {
            Self::Each(byte) => byte,
            Self::Tabs => b'\t',
            Self::Blanks => b' ',
        }
    }

    fn matches(self, byte: u8) -> bool {
        byte == self.byte() || (self == Self::Blanks && byte == b'\t')
    }

    /// Whether a cell ends or starts at the first of these bytes that is not padding.
    fn borders(self, mut bytes: impl Iterator<Item = u8>) -> bool {
        let next = bytes.find(|&byte| byte != b' ' || self == Self::Blanks);
        next.is_none_or(|byte| self.matches(byte) || byte == b'\n' || byte == b'\r')
    }

    /// Calls `visit` with the range of each cell of a record, quotes included.
    pub fn split(self, record: &[u8], mut visit: impl FnMut(Range<usize>)) {
        let runs = !matches!(self, Self::Each(_));
        let mut start = 0;
        if !runs && memchr(b'"', record).is_none() {
            for_each_position(self.byte(), record, |end| {
                visit(start..end);
                start = end + 1;
            });
            return visit(start..record.len());
        }
        while start <= record.len() {
            let padding = record[start..].iter().take_while(|&&b| b == b' ' && self != Self::Blanks);
            let mut end = start + padding.count();
            if record.get(end) == Some(&b'"') {
                end = closing_quote(record, end).unwrap_or(end);
            }
            end += record[end..].iter().take_while(|&&byte| !self.matches(byte)).count();
            if !runs || end > start {
                visit(start..end);
            }
            start = end + 1;
        }
    }

    pub fn cells(self, record: &[u8]) -> Vec<Cow<'_, [u8]>> {
        let mut cells = Vec::new();
        self.split(record, |range| {
            if cells.len() <= limits::COLUMNS {
                cells.push(unquote(&record[range]));
            }
        });
        cells
    }
}

/// Visits each place of `needle`, eight bytes at a time. Cells are too short for `memchr` to pay.
fn for_each_position(needle: u8, bytes: &[u8], mut visit: impl FnMut(usize)) {
    const LOW: u64 = u64::from_ne_bytes([0x7F; 8]);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, &word) in words.iter().enumerate() {
        let differences = u64::from_le_bytes(word) ^ u64::from_ne_bytes([needle; 8]);
        // The top bit of exactly those bytes that are zero.
        let mut found = !(((differences & LOW) + LOW) | differences | LOW);
        while found != 0 {
            visit(8 * index + found.trailing_zeros() as usize / 8);
            found &= found - 1;
        }
    }
    (bytes.len() - rest.len()..bytes.len()).filter(|&at| bytes[at] == needle).for_each(visit);
}

/// The quote that closes the one at `open`. Two in a row stand for one.
fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// The text of a cell, without its quotes.
#[inline]
pub fn unquote(cell: &[u8]) -> Cow<'_, [u8]> {
    let [b'"', inner @ .., b'"'] = cell.trim_ascii() else { return cell.into() };
    if !inner.contains(&b'"') {
        return inner.into();
    }
    let mut after_quote = false;
    let keeps = |&byte: &u8| {
        let doubled = after_quote && byte == b'"';
        after_quote = byte == b'"' && !doubled;
        !doubled
    };
    inner.iter().copied().filter(keeps).collect()
}

/// One line, or several where a quoted cell holds line breaks.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// Where it starts in the input.
    pub start: usize,
    /// The line on which it starts, and the one after it.
    pub line: usize,
    pub next_line: usize,
    pub text: &'a [u8],
    /// Its line ending, which the last record may lack.
    pub ending: &'a [u8],
}

pub struct Records<'a> {
    text: &'a [u8],
    separator: Separator,
    at: usize,
    line: usize,
}

impl<'a> Records<'a> {
    /// The records of `text` from the byte `at`, which is on line number `line`.
    pub fn new(text: &'a [u8], separator: Separator, at: usize, line: usize) -> Self {
        Self { text, separator, at, line }
    }

    /// Where the record that starts at `self.at` ends, and how many line breaks it holds.
    fn end(&self) -> Result<(usize, usize)> {
        let text = &self.text[..self.text.len().min(self.at + limits::ROW_BYTES + 1)];
        let (mut at, mut breaks) = (self.at, 0);
        while let Some(found) = memchr3(b'\n', b'\r', b'"', &text[at..]) {
            at += found;
            if text[at] != b'"' {
                return Ok((at, breaks));
            }
            if self.separator.borders(text[self.at..at].iter().rev().copied()) {
                let unclosed = || anyhow!("line {} opens a quote that is never closed", self.line + breaks);
                let close = closing_quote(text, at).ok_or_else(unclosed)?;
                let inside = line_breaks(&text[at..=close]);
                // Otherwise a stray quote would swallow the rows up to the next quoted cell.
                if inside > 0 && !self.separator.borders(text[close + 1..].iter().copied()) {
                    return Err(unclosed());
                }
                (at, breaks) = (close, breaks + inside);
            }
            at += 1;
        }
        if text.len() - self.at > limits::ROW_BYTES {
            let most = limits::ROW_BYTES >> 20;
            return Err(anyhow!("line {} is longer than the limit of {most} MB", self.line));
        }
        Ok((text.len(), breaks))
    }
}

fn line_breaks(text: &[u8]) -> usize {
    text.windows(2).filter(|pair| pair[0] == b'\n' || (pair[0] == b'\r' && pair[1] != b'\n')).count()
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.at >= self.text.len() {
            return None;
        }
        let (start, line, found) = (self.at, self.line, self.end());
        self.at = self.text.len();
        Some(found.map(|(end, breaks)| {
            let rest = &self.text[end..];
            let ending = &rest[..if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) }];
            (self.at, self.line) = (end + ending.len(), line + breaks + 1);
            Record { start, line, next_line: self.line, text: &self.text[start..end], ending }
        }))
    }
}

#[cfg(test)]
mod tests {
    use rand_xoshiro::rand_core::{Rng, SeedableRng};

    use super::*;

    fn table(text: &[u8], separator: Separator) -> Result<Vec<Vec<Vec<u8>>>> {
        let cells = |record: Record| separator.cells(record.text).into_iter().map(Cow::into_owned).collect();
        Records::new(text, separator, 0, 1).map(|record| record.map(cells)).collect()
    }

    #[test]
    fn reads_back_what_the_csv_crate_writes() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let mut below = |count: usize| random.next_u32() as usize % count;
        for _ in 0..2000 {
            let mut cell = || (0..below(12)).map(|_| b"ab1\xAC,,\"\n\r ;"[below(11)]).collect();
            let rows: Vec<Vec<Vec<u8>>> = (0..3).map(|_| (0..4).map(|_| cell()).collect()).collect();
            let mut writer = csv::Writer::from_writer(Vec::new());
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            assert_eq!(table(&writer.into_inner().unwrap(), Separator::Each(b',')).unwrap(), rows);
        }
    }

    #[test]
    fn allows_padding_runs_and_inch_marks() {
        let cells: [&[u8]; 3] = [b"5\"", b"a, b", b"7"];
        assert_eq!(table(b"5\", \"a, b\" ,7", Separator::Each(b',')).unwrap(), [cells]);
        assert_eq!(table(b"  5\" \t \"a, b\"  7 ", Separator::Blanks).unwrap(), [cells]);
        assert_eq!(table(b"5\"\t\ta, b\t7\t", Separator::Tabs).unwrap(), [cells]);
    }

    #[test]
    fn a_stray_quote_swallows_no_rows() {
        let error = table(b"a,1\n\"b,2\nc,3\n\"d\",4\n", Separator::Each(b',')).unwrap_err();
        assert_eq!(error.to_string(), "line 2 opens a quote that is never closed");
    }
}
