//! Parquet. The columns of Parquet input are copied without being decoded, so they keep their types.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, FloatType, Int32Type, Int64Type};
use parquet::file::metadata::{FileMetaData, KeyValue};
use parquet::file::properties::WriterProperties;
use parquet::file::reader::FileReader;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{Type as Schema, TypePtr};

use super::added_names;
use super::files::Sink;
use super::typed::{Type, Types};
use crate::dataset::Input;
use crate::guard;
use crate::labels::Labels;
use crate::table::cell::Cell;
use crate::table::parquet::Parquet;
use crate::table::{Format, Rows, Table};

/// The cells in a row group that is converted, which is held in memory.
const GROUP_CELLS: usize = 1 << 21;

type FileWriter<'a, 'b> = SerializedFileWriter<&'a mut Sink<'b>>;
type GroupWriter<'a, 'b, 'c> = SerializedRowGroupWriter<'c, &'a mut Sink<'b>>;

fn metadata(file: &Parquet) -> &FileMetaData {
    file.reader.metadata().file_metadata()
}

/// The inputs, if all are Parquet with one schema.
pub fn alike(table: &Table) -> Option<Vec<&Parquet>> {
    let files = table.files.iter().map(|file| if let Format::Parquet(file) = &file.format { Some(file) } else { None });
    let files: Vec<&Parquet> = files.collect::<Option<_>>()?;
    let fields = |file: &Parquet| metadata(file).schema().get_fields().to_vec();
    files.iter().all(|file| fields(file) == fields(files[0])).then_some(files)
}

pub fn copy(out: &mut Sink, table: &Table, labels: &Labels) -> Result<()> {
    let files = alike(table).context("the inputs differ in their schemas")?;
    // Arrow's copy of the schema would lack the new columns, and pandas's index the other files' rows.
    let stays_true = |pair: &&KeyValue| pair.key != "ARROW:schema" && (pair.key != "pandas" || files.len() == 1);
    let pairs = metadata(files[0]).key_value_metadata().map(|all| all.iter().filter(stays_true).cloned().collect());
    let mut writer = start(out, table, metadata(files[0]).schema().get_fields().to_vec(), pairs)?;
    for part in &table.parts {
        let (file, mut group) = (files[part.file], writer.next_row_group()?);
        for column in file.groups()[part.index].columns() {
            let chunk = ColumnCloseResult {
                bytes_written: column.compressed_size() as u64,
                rows_written: part.rows.len() as u64,
                metadata: column.clone(),
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            guard::decoding(|| Ok(group.append_column(&file.bytes, chunk)?))?;
        }
        finish_group(group, labels, part.rows.clone())?;
    }
    Ok(writer.close().map(drop)?)
}

pub fn convert(out: &mut Sink, input: &Input, types: &Types, labels: &Labels) -> Result<()> {
    let table = &input.table;
    let fields = table.names.iter().zip(&types.0).map(|(name, kind)| match kind {
        Type::Bool => field(name, Physical::BOOLEAN),
        Type::Integer => field(name, Physical::INT64),
        Type::Single => field(name, Physical::FLOAT),
        Type::Double => field(name, Physical::DOUBLE),
        Type::Empty | Type::Text | Type::Code => field(name, Physical::BYTE_ARRAY),
    });
    let mut writer = start(out, table, fields.collect::<Result<_>>()?, None)?;
    let mut blocks: Vec<Rows> = Vec::new();
    for rows in table.read_all().filter(|rows| !rows.as_ref().is_ok_and(|rows| rows.range.is_empty())) {
        blocks.push(rows?);
        let rows = blocks[0].range.start..blocks[blocks.len() - 1].range.end;
        if rows.len() * table.names.len() >= GROUP_CELLS || rows.end == table.rows() {
            let mut group = writer.next_row_group()?;
            for column in 0..table.names.len() {
                convert_column(&mut group, input, types, &blocks, column)?;
            }
            finish_group(group, labels, rows)?;
            blocks.clear();
        }
    }
    Ok(writer.close().map(drop)?)
}

fn convert_column(group: &mut GroupWriter, input: &Input, types: &Types, blocks: &[Rows], column: usize) -> Result<()> {
    let places = blocks.iter().flat_map(|rows| (0..rows.range.len()).map(move |row| (rows, row)));
    let cells = places.clone().map(|(rows, row)| types.cell(input, rows, row, column));
    match types.0[column] {
        Type::Bool => put::<BoolType>(group, cells.map(|cell| if let Cell::Bool(x) = cell { Some(x) } else { None })),
        Type::Integer => {
            put::<Int64Type>(group, cells.map(|cell| if let Cell::Integer(x) = cell { Some(x) } else { None }))
        }
        Type::Single => put::<FloatType>(group, cells.map(|cell| cell.stored_number().map(|x| x as f32))),
        Type::Double => put::<DoubleType>(group, cells.map(|cell| cell.stored_number())),
        Type::Empty | Type::Text | Type::Code => {
            let texts = places.map(|(rows, row)| rows.cell(row, column).text().into_owned());
            put::<ByteArrayType>(group, texts.map(|text| (!text.is_empty()).then(|| text.into_bytes().into())))
        }
    }
}

fn field(name: &str, physical: Physical) -> Result<TypePtr> {
    let field = Schema::primitive_type_builder(name, physical)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type((physical == Physical::BYTE_ARRAY).then_some(LogicalType::String));
    Ok(Arc::new(field.build()?))
}

/// Starts a file with these fields and the two new ones.
fn start<'a, 'b>(
    out: &'a mut Sink<'b>,
    table: &Table,
    mut fields: Vec<TypePtr>,
    pairs: Option<Vec<KeyValue>>,
) -> Result<FileWriter<'a, 'b>> {
    let [cluster, distance] = added_names(table);
    fields.extend([field(&cluster, Physical::INT32)?, field(&distance, Physical::DOUBLE)?]);
    let schema = Schema::group_type_builder("schema").with_fields(fields).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).set_key_value_metadata(pairs);
    Ok(SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))?)
}

fn finish_group(mut group: GroupWriter, labels: &Labels, rows: Range<usize>) -> Result<()> {
    let labels = labels.window(rows.clone())?;
    put::<Int32Type>(&mut group, rows.clone().map(|row| labels.get(row).map(|(cluster, _)| cluster as i32)))?;
    put::<DoubleType>(&mut group, rows.map(|row| labels.get(row).map(|(_, distance)| distance)))?;
    Ok(group.close().map(drop)?)
}

/// Writes the group's next column.
fn put<T: DataType>(group: &mut GroupWriter, cells: impl Iterator<Item = Option<T::T>>) -> Result<()> {
    let mut definitions = Vec::new();
    let values: Vec<T::T> = cells.inspect(|cell| definitions.push(i16::from(cell.is_some()))).flatten().collect();
    let mut column = group.next_column()?.context("the schema has too few columns")?;
    column.typed::<T>().write_batch(&values, Some(&definitions), None)?;
    Ok(column.close()?)
}
