//! Everything that the command writes.

pub mod csv;
pub mod files;
mod parquet;
mod signals;
mod typed;
mod xlsx;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use kentroid::prepare::key;

use self::files::Sink;
use self::typed::Types;
use crate::dataset::Input;
use crate::labels::Labels;
use crate::machine::Machine;
use crate::table::{Table, npy};
use crate::text;

/// Writes to standard output.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    Ok(out.write_all(text::inert(text).as_bytes()).and_then(|()| out.flush())?)
}

/// Writes a patch of color and a line of our own text to the terminal.
pub fn print_swatch([red, green, blue]: [u8; 3], line: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "\x1b[48;2;{red};{green};{blue}m      \x1b[0m  {line}")?)
}

/// Writes to standard error. If that is closed, there is nobody left to tell.
pub fn tell(text: &str) {
    let _ = io::stderr().write_all(text::inert(text).as_bytes());
}

/// Prints one line of JSON, in which what a terminal would obey is escaped.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let mut json = String::new();
    for c in serde_json::to_string(value)?.chars() {
        if text::is_active(c) { json += &format!("\\u{:04x}", c as u32) } else { json.push(c) }
    }
    print(&(json + "\n"))
}

/// The format of a table that is written, which its name gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// Text with the input's separator, or with commas.
    Csv,
    Tsv,
    Xlsx,
    Parquet,
    Npy,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        Ok(match extension(path).as_str() {
            "" | "csv" | "txt" | "dat" | "data" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "xlsx" => Self::Xlsx,
            "parquet" | "pq" => Self::Parquet,
            "npy" => Self::Npy,
            other => bail!("cannot write a .{other} file; the formats are .csv, .tsv, .xlsx, .parquet and .npy"),
        })
    }
}

fn extension(path: &Path) -> String {
    path.extension().map_or(String::new(), |extension| extension.to_string_lossy().to_lowercase())
}

/// Fails if a name promises another format than the one that `option` writes.
pub fn check_extension(path: Option<&Path>, option: &str, allowed: &[&str]) -> Result<()> {
    match path.map(extension) {
        Some(found) if !found.is_empty() && !allowed.contains(&found.as_str()) => {
            bail!("{option} writes a .{} file, not .{found}", allowed[0])
        }
        _ => Ok(()),
    }
}

/// Writes the input's rows with their labels. Making one checks that the format can hold them.
pub struct RowWriter {
    format: Format,
    types: Option<Types>,
}

impl RowWriter {
    pub fn new(path: &Path, input: &Input, machine: &Machine) -> Result<Self> {
        let format = Format::of(path)?;
        let types = || match format {
            Format::Xlsx => {
                xlsx::check(&input.table).and_then(|()| Types::find(input, xlsx::LONGEST, machine)).map(Some)
            }
            Format::Parquet if parquet::alike(&input.table).is_none() => {
                Types::find(input, usize::MAX, machine).map(Some)
            }
            _ => Ok(None),
        };
        Ok(Self { format, types: types().with_context(|| format!("cannot write {}", path.display()))? })
    }

    pub fn needs_distances(&self) -> bool {
        self.format != Format::Npy
    }

    pub fn write(&self, out: &mut Sink, input: &Input, labels: &Labels, machine: &Machine) -> Result<()> {
        match (self.format, &self.types) {
            (Format::Xlsx, Some(types)) => xlsx::write(out, input, types, labels),
            (Format::Parquet, Some(types)) => parquet::convert(out, input, types, labels),
            (Format::Parquet, None) => parquet::copy(out, &input.table, labels),
            (Format::Npy, _) => write_clusters(out, labels),
            (format, _) => csv::write(out, input, labels, format == Format::Tsv, machine),
        }
    }
}

/// An array of int32, with -1 for a skipped row.
fn write_clusters(out: &mut Sink, labels: &Labels) -> Result<()> {
    npy::write_header(out, "i4", &[labels.rows])?;
    for rows in labels.ranges() {
        let window = labels.window(rows.clone())?;
        let clusters = rows.map(|row| window.get(row).map_or(-1, |(cluster, _)| cluster as i32).to_le_bytes());
        out.write_all(clusters.collect::<Vec<_>>().as_flattened())?;
    }
    Ok(())
}

/// `cluster` and `distance`, numbered if the table already has such a column.
pub fn added_names(table: &Table) -> [String; 2] {
    let taken: std::collections::HashSet<String> = table.names.iter().map(|name| key(name)).collect();
    let with =
        |number| ["cluster", "distance"].map(|name| if number == 1 { name.into() } else { format!("{name}_{number}") });
    (1..)
        .map(with)
        .find(|names: &[String; 2]| !names.iter().any(|name| taken.contains(name)))
        .expect("numbers never end")
}

/// The header of a converted table: as the first file has it, or else names by position.
fn header(table: &Table) -> Vec<String> {
    let given = table.files[0].head.names.iter().flatten().cloned();
    let mut names: Vec<String> = if table.has_header() { given.collect() } else { table.names.clone() };
    names.resize(table.names.len(), String::new());
    names.extend(added_names(table));
    names
}
