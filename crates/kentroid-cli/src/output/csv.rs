//! Delimited text. Text input is copied byte for byte, with two cells added to each row.

use std::borrow::Cow;

use anyhow::Result;
use encoding_rs::{UTF_16BE, UTF_16LE};
use kentroid::prepare::Decimal;

use super::files::Sink;
use super::{added_names, header};
use crate::dataset::Input;
use crate::labels::Labels;
use crate::machine::Machine;
use crate::table::cell::Cell;
use crate::table::delimited::Delimited;
use crate::table::records::Separator;
use crate::table::{Format, Part, Table};

pub fn write(out: &mut Sink, input: &Input, labels: &Labels, tabs: bool, machine: &Machine) -> Result<()> {
    let decimal = input.numbers.decimal();
    match alike(&input.table).filter(|files| !tabs || files[0].separator.byte() == b'\t') {
        Some(files) => Copier { table: &input.table, files, labels, decimal }.write(out, machine),
        None => convert(out, &input.table, labels, if tabs { b'\t' } else { b',' }),
    }
}

/// The inputs, if all are text and can follow one another unchanged.
fn alike(table: &Table) -> Option<Vec<&Delimited>> {
    let mut files: Vec<&Delimited> = Vec::new();
    for file in &table.files {
        let Format::Delimited(text) = &file.format else { return None };
        let form = |text: &Delimited| (text.separator, text.encoding.filter(|&e| e != encoding_rs::UTF_8));
        if !file.order.is_sorted() || files.first().is_some_and(|first| form(first) != form(text)) {
            return None;
        }
        files.push(text);
    }
    Some(files)
}

struct Copier<'a> {
    table: &'a Table,
    files: Vec<&'a Delimited>,
    labels: &'a Labels,
    decimal: Decimal,
}

impl Copier<'_> {
    fn write(&self, out: &mut Sink, machine: &Machine) -> Result<()> {
        let mut ready = vec![self.encoded(self.head())];
        // One thread writes a wave of parts while the others copy the next.
        for wave in self.table.parts.chunks(8 * machine.threads()) {
            let write = || ready.iter().try_for_each(|bytes| out.write_all(bytes));
            let (written, next) = machine.join(write, || machine.try_map(wave, |part| self.part(part)));
            written?;
            ready = next?;
        }
        Ok(ready.iter().try_for_each(|bytes| out.write_all(bytes))?)
    }

    /// All that the first file has above its data, with the new names on its header.
    fn head(&self) -> Vec<u8> {
        let file = self.files[0];
        let above = file.above.as_slice();
        let Some((header, lacking)) = &file.header else { return above.to_vec() };
        let mut bytes = above[..header.end].to_vec();
        (0..*lacking).for_each(|_| self.push_empty(&mut bytes));
        for name in added_names(self.table) {
            bytes.push(file.separator.byte());
            bytes.extend(name.bytes());
        }
        bytes.extend(if header.end == above.len() { b"\n" } else { &above[header.end..] });
        bytes
    }

    fn part(&self, part: &Part) -> Result<Vec<u8>> {
        let file = self.files[part.file];
        let (text, labels) = (file.bytes(part.index)?, self.labels.window(part.rows.clone())?);
        let mut bytes = Vec::with_capacity(text.len() + 20 * part.rows.len());
        let mut rows = part.rows.clone();
        for record in file.records(part.index, &text) {
            let record = record?;
            if let Some(row) = file.is_row(&record).then(|| rows.next()).flatten() {
                let (mut cells, mut end) = (0, record.text.len());
                file.separator.split(record.text, |cell| {
                    cells += 1;
                    end = if cells == file.width { cell.end } else { end };
                });
                // The new cells must land under their names, even in a row of another length.
                bytes.extend_from_slice(if cells > file.width { &record.text[..end] } else { record.text });
                (cells..file.width).for_each(|_| self.push_empty(&mut bytes));
                self.push_label(&mut bytes, labels.get(row));
            } else {
                bytes.extend_from_slice(record.text);
            }
            let more_follows = record.ending.is_empty() && part.file + 1 < self.files.len();
            bytes.extend_from_slice(if more_follows { b"\n" } else { record.ending });
        }
        Ok(self.encoded(bytes))
    }

    fn push_empty(&self, bytes: &mut Vec<u8>) {
        let separator = self.files[0].separator;
        bytes.push(separator.byte());
        if !matches!(separator, Separator::Each(_)) {
            bytes.extend(b"\"\"");
        }
    }

    fn push_label(&self, bytes: &mut Vec<u8>, label: Option<(u32, f64)>) {
        let Some((cluster, distance)) = label else {
            return (0..2).for_each(|_| self.push_empty(bytes));
        };
        let separator = self.files[0].separator.byte();
        bytes.push(separator);
        bytes.extend_from_slice(itoa::Buffer::new().format(cluster).as_bytes());
        bytes.push(separator);
        let mut buffer = ryu::Buffer::new();
        let distance = short_float(&mut buffer, distance);
        match (self.decimal, separator) {
            (Decimal::Point, _) => bytes.extend_from_slice(distance.as_bytes()),
            (Decimal::Comma, b',') => bytes.extend(format!("\"{}\"", distance.replace('.', ",")).bytes()),
            (Decimal::Comma, _) => bytes.extend(distance.replace('.', ",").bytes()),
        }
    }

    /// Undoes the reader's change from UTF-16 to UTF-8.
    fn encoded(&self, bytes: Vec<u8>) -> Vec<u8> {
        let unit = match self.files[0].encoding {
            Some(encoding) if encoding == UTF_16LE => u16::to_le_bytes,
            Some(encoding) if encoding == UTF_16BE => u16::to_be_bytes,
            _ => return bytes,
        };
        String::from_utf8_lossy(&bytes).encode_utf16().flat_map(unit).collect()
    }
}

/// About seven digits, which is plenty for a distance.
fn short_float(buffer: &mut ryu::Buffer, value: f64) -> &str {
    if (value as f32).is_normal() { buffer.format(value as f32) } else { buffer.format(value) }
}

/// Writes any other input cell by cell, in UTF-8.
fn convert(out: &mut Sink, table: &Table, labels: &Labels, separator: u8) -> Result<()> {
    let mut writer = Writer::new(out, separator);
    writer.row(header(table).iter().map(|name| defused(name.as_bytes())))?;
    for rows in table.read_all() {
        let rows = rows?;
        let labels = labels.window(rows.range.clone())?;
        let is_text = matches!(table.files[rows.file].format, Format::Delimited(_));
        for (index, row) in rows.range.clone().enumerate() {
            let cells = (0..table.names.len()).map(|column| match rows.cell(index, column) {
                Cell::Text(bytes) if is_text => bytes,
                Cell::Text(bytes) => defused(bytes),
                other => other.text().into_owned().into_bytes().into(),
            });
            let added = labels.get(row).map_or_else(Default::default, |(cluster, distance)| {
                [cluster.to_string(), short_float(&mut ryu::Buffer::new(), distance).to_owned()]
            });
            writer.row(cells.chain(added.map(|text| text.into_bytes().into())))?;
        }
    }
    writer.finish()
}

/// Text that was safe in a workbook or a name would run as a formula when a spreadsheet opens the
/// CSV. An apostrophe before it keeps it text.
pub fn defused<'a>(text: impl Into<Cow<'a, [u8]>>) -> Cow<'a, [u8]> {
    let text = text.into();
    let calls = |rest: &[u8]| rest.windows(2).any(|pair| pair[0].is_ascii_alphanumeric() && b"(|!".contains(&pair[1]));
    match text.trim_ascii_start() {
        [b'=', _, ..] => [b"'", &*text].concat().into(),
        [b'+' | b'-' | b'@', rest @ ..] if calls(rest) => [b"'", &*text].concat().into(),
        _ => text,
    }
}

/// The `csv` crate's writer, with its errors as plain I/O errors, so that a closed pipe is known.
pub struct Writer<'a, 'b>(csv::Writer<&'a mut Sink<'b>>);

impl<'a, 'b> Writer<'a, 'b> {
    pub fn new(out: &'a mut Sink<'b>, separator: u8) -> Self {
        Self(csv::WriterBuilder::new().delimiter(separator).from_writer(out))
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<()> {
        self.0.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            other => anyhow::anyhow!("{other:?}"),
        })
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}
