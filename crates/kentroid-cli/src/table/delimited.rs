//! CSV and other delimited text.
//!
//! Opening a file finds its separator and header, and cuts the rest into parts at record
//! boundaries. A part is split into cells when it is read, on any thread.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::cell::{Cell, Content, plain_number};
use super::layout::{self, SAMPLE_ROWS, TopRow, most_common};
use super::records::{Record, Records, Separator, unquote};
use super::{Block, Head};
use crate::args::Reading;
use crate::limits;
use crate::store::Store;
use crate::text::counted;

/// A part and the places of its cells fit in a core's second-level cache.
const PART_BYTES: usize = 256 << 10;
const CUT_BYTES: usize = 4 << 20;
/// The top of a file is its first bytes, but at least a few rows.
const SAMPLE_BYTES: usize = 1 << 20;
const LEAST_SAMPLE: usize = 4;

pub struct Delimited {
    /// The file's bytes. Only UTF-16 is turned into UTF-8 first; in other encodings the
    /// separators can be found as they are.
    text: Store,
    /// All of it that is above the data.
    pub above: Vec<u8>,
    /// The encoding of the file, if it is known.
    pub encoding: Option<&'static Encoding>,
    pub separator: Separator,
    /// How many cells a full row has.
    pub width: usize,
    /// How many a row must have: trailing empty columns may be left off.
    needed: usize,
    /// The header, without its line ending, and how many cells it lacks of a full row.
    pub header: Option<(Range<usize>, usize)>,
    pub parts: Vec<Part>,
}

pub struct Part {
    bytes: Range<usize>,
    line: usize,
    pub rows: usize,
}

impl Delimited {
    pub fn open(mut text: Store, reading: &Reading) -> Result<(Self, Head)> {
        let encoding = Encoding::for_bom(&text.start(3)?).map(|(encoding, _)| encoding).or(reading.encoding);
        if let Some(encoding) = encoding.filter(|encoding| is_utf16(encoding)) {
            text = Bytes::from(decode(&text.read_all()?, encoding)?.into_owned()).into();
        }
        let top = text.start(SAMPLE_BYTES + (LEAST_SAMPLE + 1) * limits::ROW_BYTES)?;
        let start = if top.starts_with("\u{FEFF}".as_bytes()) { 3 } else { 0 };
        ensure!(!top[start..].trim_ascii_start().is_empty(), "the file is empty");
        check_is_text(&top)?;
        let (separator, above, parts) = (find_separator(&top, start), Vec::new(), Vec::new());
        let mut file = Self { text, above, encoding, separator, width: 0, needed: 0, header: None, parts };
        let head = file.find_table(&top, start, reading.header)?;
        Ok((file, head))
    }

    /// Finds the header and the width, and cuts the data into parts.
    fn find_table(&mut self, top: &[u8], start: usize, has_header: Option<bool>) -> Result<Head> {
        let records = top_records(top, self.separator, start).collect::<Result<Vec<_>>>()?;
        let rows = records.iter().map(|record| self.top_row(record)).collect::<Result<Vec<_>>>()?;
        let layout = layout::find(&rows, has_header);
        let body = || rows[layout.data..].iter().filter(|row| !row.is_comment);
        let filled = |row: &TopRow| row.cells.iter().rposition(|cell| !cell.is_blank()).map_or(0, |last| last + 1);
        self.width = most_common(body().map(|row| row.cells.len()));
        self.needed = most_common(body().map(filled));
        let mut head = Head::new(&rows, &layout, self.width);
        if let (Some(header), Some(names)) = (layout.header, &mut head.names) {
            // R writes no name for its first column, which holds the names of the rows.
            let opens_with_name = |row: &TopRow| row.cells[0].content() == Content::Word;
            let quoted = records[header].text.starts_with(b"\"");
            if names.len() + 1 == self.needed && (quoted || body().all(opens_with_name)) {
                names.insert(0, String::new());
            }
            let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
            self.width = if self.needed > names.len() { names.len() } else { self.width.max(names.len()) };
            self.needed = named;
            let Record { start, text, .. } = records[header];
            self.header = Some((start..start + text.len(), self.width - names.len()));
            head.width = self.width;
        }
        let first = records.get(layout.data);
        self.above = top[..first.map_or(top.len(), |first| first.start)].to_vec();
        self.parts = first.map_or(Ok(Vec::new()), |first| self.cut(first.start, first.line))?;
        Ok(head)
    }

    fn top_row(&self, record: &Record) -> Result<TopRow<'static>> {
        let is_comment = is_comment(record.text, self.separator);
        let text = record.text.strip_prefix(b"# ").filter(|rest| is_comment && !rest.starts_with(b"of "));
        let text = self.decoded(text.unwrap_or(record.text))?;
        let cells = self.separator.cells(&text).into_iter().map(|cell| Cell::Text(cell.into_owned().into()));
        Ok(TopRow { line: record.line, cells: cells.collect(), is_comment })
    }

    /// Cuts the text from the byte `at`, which is on line number `line`.
    fn cut(&self, mut at: usize, mut line: usize) -> Result<Vec<Part>> {
        let mut parts: Vec<Part> = Vec::new();
        while at < self.text.len() {
            // Any record that starts in a window's first few megabytes ends inside the window.
            let window = self.text.slice(at..self.text.len()).start(CUT_BYTES + limits::ROW_BYTES + 2)?;
            for record in Records::new(&window, self.separator, 0, line) {
                let record = record?;
                if parts.last().is_none_or(|part| part.bytes.len() >= PART_BYTES) {
                    parts.push(Part { bytes: at..at, line: record.line, rows: 0 });
                }
                let (part, len) =
                    (parts.last_mut().expect("one was just added"), record.text.len() + record.ending.len());
                (at, line) = (at + len, record.next_line);
                part.bytes.end = at;
                part.rows += usize::from(self.is_row(&record));
                if record.start + len >= CUT_BYTES {
                    break;
                }
            }
        }
        Ok(parts)
    }

    pub fn bytes(&self, part: usize) -> Result<Bytes> {
        Ok(self.text.read(self.parts[part].bytes.clone())?)
    }

    /// The records in the bytes of a part, with its blank lines and comments.
    pub fn records<'a>(&self, part: usize, bytes: &'a [u8]) -> Records<'a> {
        Records::new(bytes, self.separator, 0, self.parts[part].line)
    }

    /// Whether a record below the header is a row of the table.
    pub fn is_row(&self, record: &Record) -> bool {
        !is_blank(record.text, self.separator) && !is_comment(record.text, self.separator)
    }

    pub fn line(&self, part: usize, row: usize) -> usize {
        let bytes = self.bytes(part).unwrap_or_default();
        let mut rows = self.records(part, &bytes).flatten().filter(|record| self.is_row(record));
        rows.nth(row).map_or(0, |record| record.line)
    }

    fn decoded<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        match self.encoding {
            Some(encoding) if encoding != UTF_8 && !is_utf16(encoding) => decode(bytes, encoding),
            _ => Ok(bytes.into()),
        }
    }

    pub fn block(&self, part: usize) -> Result<impl Block> {
        let rows = self.parts[part].rows;
        let bytes = self.bytes(part)?;
        let text = if let Cow::Owned(decoded) = self.decoded(&bytes)? { decoded.into() } else { bytes };
        let mut spans: Vec<[u32; 2]> = Vec::with_capacity((rows * self.width).min(text.len() + 1));
        for record in self.records(part, &text) {
            let record = record?;
            if self.is_row(&record) {
                let before = spans.len();
                let span = |cell: Range<usize>| [cell.start, cell.end].map(|at| (record.start + at) as u32);
                self.separator.split(record.text, |cell| spans.push(span(cell)));
                if spans.len() != before + self.width {
                    self.check_ragged(&record, spans.len() - before)?;
                    spans.resize(before + self.width, [0, 0]);
                }
            }
        }
        ensure!(spans.len() == rows * self.width, "its separator also occurs inside its characters");
        Ok(Cells { text, spans, width: self.width })
    }

    /// A row may have another length only where that shifts no value: by empty cells at its end,
    /// or as a lone remark, such as a footnote.
    fn check_ragged(&self, record: &Record, count: usize) -> Result<()> {
        let cells: Vec<Cell> = self.separator.cells(record.text).into_iter().map(Cell::Text).collect();
        let harmless = match cells.get(self.width..) {
            Some(extra) => extra.iter().all(Cell::is_blank),
            None => count >= self.needed || (count == 1 && cells[0].content() == Content::Word),
        };
        let model = if self.header.is_some() { "the header has" } else { "the other rows have" };
        let remedy = if count > self.width {
            "put quotes around a cell that holds the separator"
        } else {
            "complete or remove the row"
        };
        ensure!(harmless, "line {} has {}, but {model} {}; {remedy}", record.line, counted(count, "cell"), self.width);
        Ok(())
    }
}

struct Cells {
    text: Bytes,
    spans: Vec<[u32; 2]>,
    width: usize,
}

impl Block for Cells {
    fn rows(&self) -> usize {
        self.spans.len() / self.width
    }

    fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        let [start, end] = self.spans[row * self.width + column];
        Cell::Text(unquote(&self.text[start as usize..end as usize]))
    }

    fn plain_numbers(&self, column: usize, mark: u8, values: &mut [f64]) {
        let text = &self.text[..];
        for (value, row) in values.iter_mut().zip(self.spans.chunks_exact(self.width)) {
            let [start, end] = row[column];
            *value = plain_number(&text[start as usize..end as usize], mark).unwrap_or(f64::NAN);
        }
    }
}

pub fn is_utf16(encoding: &Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

fn decode<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Result<Cow<'a, [u8]>> {
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes);
    match text.with_context(|| format!("it is not valid {}; check --encoding", encoding.name()))? {
        Cow::Borrowed(text) => Ok(text.as_bytes().into()),
        Cow::Owned(text) => Ok(text.into_bytes().into()),
    }
}

fn check_is_text(text: &[u8]) -> Result<()> {
    let start = &text[..text.len().min(4096)];
    let controls = start.iter().filter(|byte| byte.is_ascii_control() && !b"\t\n\r\x1B".contains(byte));
    if controls.count() * 12 > start.len() {
        bail!(
            "it is not a table: the formats are delimited text, Excel, Parquet and .npy \
             (for UTF-16 without a byte-order mark, pass --encoding utf-16le)"
        );
    }
    Ok(())
}

fn is_blank(record: &[u8], separator: Separator) -> bool {
    record.iter().all(|&byte| matches!(byte, b' ' | b'\t' | b'"' | 0x1A) || byte == separator.byte())
}

fn is_comment(record: &[u8], separator: Separator) -> bool {
    let is_number = |cell| Cell::Text(cell).content() == Content::Number;
    (record == b"#" || record.starts_with(b"# "))
        && (separator == Separator::Blanks || !separator.cells(record).into_iter().any(is_number))
}

fn top_records(text: &[u8], separator: Separator, start: usize) -> impl Iterator<Item = Result<Record<'_>>> {
    let filled = Records::new(text, separator, start, 1)
        .filter(move |record| !record.as_ref().is_ok_and(|record| is_blank(record.text, separator)));
    let is_near = |(row, record): &(usize, Result<Record>)| {
        *row < LEAST_SAMPLE || !record.as_ref().is_ok_and(|record| record.start > SAMPLE_BYTES)
    };
    filled.take(SAMPLE_ROWS).enumerate().take_while(is_near).map(|(_, record)| record)
}

/// How well one separator reads the top of a file.
struct Trial {
    separator: Separator,
    width: usize,
    /// How many rows have that width.
    regular: usize,
    /// The sum over those rows of their share of numbers, and a little for each such row.
    score: f64,
}

impl Trial {
    fn new(text: &[u8], start: usize, separator: Separator) -> Self {
        let records = top_records(text, separator, start).flatten();
        let rows: Vec<_> =
            records.filter(|r| !is_comment(r.text, separator)).map(|r| separator.cells(r.text)).collect();
        let width = most_common(rows.iter().map(Vec::len));
        let mut trial = Self { separator, width, regular: 0, score: 0.0 };
        for cells in rows.into_iter().filter(|cells| cells.len() == width) {
            let contents: Vec<Content> = cells.into_iter().take(64).map(|cell| Cell::Text(cell).content()).collect();
            let count = |wanted| contents.iter().filter(|&&content| content == wanted).count() as f64;
            let (numbers, words) = (count(Content::Number), count(Content::Word));
            trial.regular += 1;
            trial.score += if words == 0.0 { 1.0 } else { numbers / (numbers + words) };
            trial.score += if width > 1 && separator != Separator::Blanks { 0.2 } else { 0.1 };
        }
        trial
    }
}

/// The separator that gives rows of one width with the most numbers in them.
fn find_separator(text: &[u8], start: usize) -> Separator {
    let each = [b'\t', b';', b',', b'|'].map(Separator::Each);
    let top = &text[..text.len().min(SAMPLE_BYTES)];
    let occurs = |separator: &Separator| top.contains(&separator.byte()) || *separator == each[0];
    let candidates = each.into_iter().chain([Separator::Tabs, Separator::Blanks]).filter(occurs);
    let mut trials: Vec<Trial> = candidates.map(|separator| Trial::new(text, start, separator)).collect();
    // Where tabs explain as many rows, a space is part of a name like "Store 12".
    let by_tabs = trials.iter().filter(|t| t.separator.byte() == b'\t' && t.width > 1).map(|t| t.regular).max();
    trials.retain(|trial| trial.separator != Separator::Blanks || Some(trial.regular) > by_tabs);
    if has_decimal_commas_only(text, start) {
        return Separator::Each(b';');
    }
    // Otherwise `1,2` is two cells, even if a ragged row makes one column look more regular.
    let splits = trials.iter().any(|trial| trial.width > 1 && matches!(trial.separator, Separator::Each(_)));
    let best =
        trials.iter().rev().filter(|trial| trial.width > 1 || !splits).max_by(|a, b| a.score.total_cmp(&b.score));
    // A single column gets commas beside it in the output.
    best.filter(|trial| trial.width > 1)
        .map_or_else(|| Separator::Each(if top.contains(&b',') { b';' } else { b',' }), |trial| trial.separator)
}

/// Whether the text is one name above one column of numbers with decimal commas.
fn has_decimal_commas_only(text: &[u8], start: usize) -> bool {
    let mut records = top_records(text, Separator::Each(b';'), start).flatten().map(|record| record.text);
    let content = |text: &[u8]| Cell::Text(unquote(text)).content();
    let is_name = |text: &[u8]| !text.iter().any(|byte| b",;\t|".contains(byte)) && content(text) == Content::Word;
    let has_comma = text[..text.len().min(SAMPLE_BYTES)].contains(&b',');
    has_comma && records.next().is_some_and(is_name) && records.all(|text| content(text) != Content::Word)
}
