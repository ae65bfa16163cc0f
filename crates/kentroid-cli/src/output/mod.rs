//! Everything that the command writes.

pub mod csv;
pub mod files;
mod parquet;
mod typed;
mod xlsx;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use kentroid::prepare::key;

use self::files::Sink;
use self::typed::Types;
use crate::dataset::Input;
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

/// The result for every row of a table.
pub struct Labels {
    /// -1 for a row that was skipped.
    pub clusters: Vec<i32>,
    /// Left empty if the format has no use for them.
    pub distances: Vec<f64>,
}

impl Labels {
    /// Labels for `rows` rows, all of them skipped so far.
    pub fn skipped(rows: usize, with_distances: bool) -> Self {
        Self { clusters: vec![-1; rows], distances: vec![0.0; if with_distances { rows } else { 0 }] }
    }

    fn get(&self, row: usize) -> Option<(i32, f64)> {
        (self.clusters[row] >= 0).then(|| (self.clusters[row], self.distances[row]))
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
            (Format::Npy, _) => {
                npy::write_header(out, "i4", &[labels.clusters.len()])?;
                Ok(labels.clusters.iter().try_for_each(|cluster| out.write_all(&cluster.to_le_bytes()))?)
            }
            (format, _) => csv::write(out, input, labels, format == Format::Tsv, machine),
        }
    }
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
