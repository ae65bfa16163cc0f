//! Parquet. A row group is a part, decoded a block at a time. A list of numbers is a vector.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;

use super::cell::Cell;
use super::{Block, Head};
use crate::store::{Reader, Store};
use crate::{guard, limits, text};

const BLOCK_VALUES: usize = 1 << 19;

pub struct Parquet {
    pub bytes: Store,
    pub reader: SerializedFileReader<Store>,
}

impl Parquet {
    pub fn recognizes(bytes: &[u8]) -> bool {
        bytes.starts_with(b"PAR1") && bytes.get(4).is_none_or(|byte| !byte.is_ascii_graphic())
    }

    pub fn open(bytes: Store) -> Result<(Self, Head)> {
        let reader =
            guard::decoding(|| Ok(SerializedFileReader::new(bytes.clone())?)).context("it is cut short or damaged")?;
        let file = Self { bytes, reader };
        let most = limits::parquet_values(file.bytes.len());
        let values = file.groups().iter().map(group_values).fold(0, u64::saturating_add);
        ensure!(values <= most, "it unpacks to more than the limit of {} values", text::count(most as usize));
        // A field of a struct is a column of its own, named by its path.
        let name = |column: &ColumnDescPtr| match column.path().parts() {
            [list, ..] if column.max_rep_level() > 0 => list.clone(),
            path => path.join("."),
        };
        let names: Vec<String> = file.columns().iter().map(name).collect();
        Ok((file, Head { width: names.len(), names: Some(names), ..Head::default() }))
    }

    fn columns(&self) -> &[ColumnDescPtr] {
        self.reader.metadata().file_metadata().schema_descr().columns()
    }

    pub fn groups(&self) -> &[RowGroupMetaData] {
        self.reader.metadata().row_groups()
    }

    /// Whether a column's numbers are float32 or narrower.
    pub fn is_single(&self, column: usize) -> bool {
        let column = &self.columns()[column];
        column.physical_type() == Physical::FLOAT || column.logical_type_ref() == Some(&LogicalType::Float16)
    }

    pub fn blocks(&self, part: usize) -> Result<impl Iterator<Item = Result<impl Block>>> {
        let mut readers = guard::decoding(|| {
            let group = self.reader.get_row_group(part)?;
            (0..group.num_columns()).map(|column| Ok(group.get_column_reader(column)?)).collect::<Result<Vec<_>>>()
        })?;
        let group = &self.groups()[part];
        let rows = group.num_rows() as usize;
        let step = (BLOCK_VALUES / (group_values(group) as usize / rows.max(1)).max(1)).max(1);
        Ok((0..rows).step_by(step).map(move |start| {
            let rows = step.min(rows - start);
            let columns = readers.iter_mut().zip(self.columns());
            let decode = |(reader, column)| Decoded::read(reader, column, rows);
            let columns = guard::decoding(|| columns.map(decode).collect())?;
            Ok(Columns { columns, rows })
        }))
    }
}

impl Length for Store {
    fn len(&self) -> u64 {
        self.len() as u64
    }
}

impl ChunkReader for Store {
    type T = Reader;

    fn get_read(&self, start: u64) -> Result<Reader, ParquetError> {
        Ok(Reader::new(within(self, start, self.len().saturating_sub(start as usize))?))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(within(self, start, length)?.read_all()?)
    }
}

fn within(store: &Store, start: u64, length: usize) -> Result<Store, ParquetError> {
    let end = (start as usize).checked_add(length).filter(|&end| end <= store.len());
    Ok(store.slice(start as usize..end.ok_or_else(|| ParquetError::EOF("it points past its own end".into()))?))
}

/// How many values a row group holds. A negative count comes out huge.
fn group_values(group: &RowGroupMetaData) -> u64 {
    let rows = group.num_rows() as u64;
    group.columns().iter().map(|column| rows.max(column.num_values() as u64)).fold(0, u64::saturating_add)
}

struct Columns {
    columns: Vec<Decoded>,
    rows: usize,
}

impl Block for Columns {
    fn rows(&self) -> usize {
        self.rows
    }

    fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match &self.columns[column] {
            Decoded::Cells(cells) => match &cells[row] {
                Cell::Text(text) => Cell::Text(text.as_ref().into()),
                cell => cell.clone(),
            },
            Decoded::Vectors { values, starts } => match &values[starts[row]..starts[row + 1]] {
                [] => Cell::Empty,
                vector => Cell::Vector(vector),
            },
        }
    }
}

/// Some rows of one column.
enum Decoded {
    Cells(Vec<Cell<'static>>),
    Vectors { values: Vec<f64>, starts: Vec<usize> },
}

impl Decoded {
    fn read(reader: &mut ColumnReader, column: &ColumnDescPtr, rows: usize) -> Result<Self> {
        let bytes = |value| Ok(cell(Field::convert_byte_array(column, value)?));
        let leaf = Leaf { column, rows };
        match reader {
            ColumnReader::BoolColumnReader(reader) => leaf.read(reader, |value| Ok(Cell::Bool(value))),
            ColumnReader::FloatColumnReader(reader) => leaf.read(reader, |value| Ok(Cell::Single(value))),
            ColumnReader::DoubleColumnReader(reader) => leaf.read(reader, |value| Ok(Cell::Double(value))),
            ColumnReader::Int32ColumnReader(reader) => {
                leaf.read(reader, |value| Ok(cell(Field::convert_int32(column, value))))
            }
            ColumnReader::Int64ColumnReader(reader) => leaf.read(reader, |value| Ok(int64(column, value))),
            ColumnReader::Int96ColumnReader(reader) => {
                leaf.read(reader, |value| Ok(cell(Field::convert_int96(column, value))))
            }
            ColumnReader::ByteArrayColumnReader(reader) => leaf.read(reader, bytes),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => leaf.read(reader, |value| bytes(value.into())),
        }
    }
}

struct Leaf<'a> {
    column: &'a ColumnDescPtr,
    rows: usize,
}

impl Leaf<'_> {
    fn read<T: DataType>(
        &self,
        reader: &mut ColumnReaderImpl<T>,
        convert: impl Fn(T::T) -> Result<Cell<'static>>,
    ) -> Result<Decoded> {
        let (mut definitions, mut repetitions, mut stored) = (Vec::new(), Vec::new(), Vec::new());
        let (rows, ..) = reader.read_records(self.rows, Some(&mut definitions), Some(&mut repetitions), &mut stored)?;
        ensure!(rows == self.rows, "a column has fewer rows than the file declares");
        if self.column.max_def_level() == 0 {
            definitions = vec![0; rows];
        }
        let mut stored = stored.into_iter();
        // Only a value at the deepest level of definition is stored. The others are null.
        let mut next = |definition: i16| match definition == self.column.max_def_level() {
            true => convert(stored.next().context("a column has too few values")?),
            false => Ok(Cell::Empty),
        };
        if self.column.max_rep_level() == 0 {
            return Ok(Decoded::Cells(definitions.into_iter().map(next).collect::<Result<_>>()?));
        }
        let (mut values, mut starts) = (Vec::with_capacity(definitions.len()), Vec::new());
        let mut words = Vec::new();
        let element_level = self.column.repeated_ancestor_def_level();
        for (definition, repetition) in definitions.into_iter().zip(repetitions) {
            if repetition == 0 {
                starts.push(values.len());
            }
            if definition >= element_level {
                let element = next(definition)?;
                if element.stored_number().is_none() && element != Cell::Empty {
                    words.resize(values.len(), serde_json::Value::Null);
                    words.push(element.text().into());
                }
                values.push(element.stored_number().unwrap_or(f64::NAN));
            }
        }
        ensure!(starts.len() == rows, "a list column is damaged");
        starts.push(values.len());
        if words.is_empty() {
            return Ok(Decoded::Vectors { values, starts });
        }
        // A list of anything but numbers becomes text, in JSON.
        words.resize(values.len(), serde_json::Value::Null);
        let list = |ends: &[usize]| Ok(Cell::from_text(serde_json::to_string(&words[ends[0]..ends[1]])?));
        Ok(Decoded::Cells(starts.windows(2).map(list).collect::<Result<_>>()?))
    }
}

fn int64(column: &ColumnDescPtr, value: i64) -> Cell<'static> {
    // Nanoseconds have no older type to convert by, and would pass for plain numbers.
    let field = match (column.converted_type(), column.logical_type_ref()) {
        (ConvertedType::NONE, Some(LogicalType::Timestamp(_))) if is_nanos(column) => {
            Field::TimestampMicros(value / 1000)
        }
        (ConvertedType::NONE, Some(LogicalType::Time(_))) if is_nanos(column) => Field::TimeMicros(value / 1000),
        _ => Field::convert_int64(column, value),
    };
    let local = matches!(column.logical_type_ref(), Some(LogicalType::Timestamp(t)) if !t.is_adjusted_to_u_t_c);
    match cell(field) {
        Cell::Date(text, _) if local => Cell::Date(text.trim_end_matches(" +00:00").into(), None),
        cell => cell,
    }
}

fn is_nanos(column: &ColumnDescPtr) -> bool {
    use parquet::basic::TimeUnit::NANOS;
    match column.logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) => timestamp.unit == NANOS,
        Some(LogicalType::Time(time)) => time.unit == NANOS,
        _ => false,
    }
}

fn cell(field: Field) -> Cell<'static> {
    match field {
        Field::Byte(value) => Cell::Integer(value.into()),
        Field::Short(value) => Cell::Integer(value.into()),
        Field::Int(value) => Cell::Integer(value.into()),
        Field::Long(value) => Cell::Integer(value),
        Field::UByte(value) => Cell::Integer(value.into()),
        Field::UShort(value) => Cell::Integer(value.into()),
        Field::UInt(value) => Cell::Integer(value.into()),
        Field::Float16(value) => Cell::Single(value.into()),
        Field::Str(text) => Cell::from_text(text),
        Field::Bytes(bytes) => Cell::from_text(text::from_bytes(bytes.data()).into_owned()),
        Field::Date(_)
        | Field::TimeMillis(_)
        | Field::TimeMicros(_)
        | Field::TimestampMillis(_)
        | Field::TimestampMicros(_) => Cell::Date(field.to_string(), None),
        // Decimals and the largest integers keep every digit as text. A whole decimal prints as `5.`.
        other => Cell::from_text(other.to_string().trim_end_matches('.').into()),
    }
}
