//! A scratch folder to run the command in, and the tables that the tests share.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use parquet::data_type::{FloatType, Int64Type};
use parquet::file::writer::SerializedFileWriter;
use serde_json::Value;

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, contents);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(&self.0).unwrap();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The command with these arguments, which are split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kentroid"));
        command.args(args.split_whitespace()).current_dir(&self.0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs a line of shell in which `kentroid` is the built command.
    pub fn shell(&self, line: &str) -> Output {
        let own = PathBuf::from(env!("CARGO_BIN_EXE_kentroid")).with_file_name("");
        let path = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths([own].into_iter().chain(std::env::split_paths(&path))).unwrap();
        Command::new("sh").args(["-c", line]).env("PATH", path).current_dir(&self.0).output().unwrap()
    }

    pub fn ok(&self, args: &str) -> String {
        let output = self.command(args).output().unwrap();
        assert!(output.status.success(), "{args}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, args: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{args} --json"))).unwrap()
    }

    /// Checks that the command fails with a message that has all these words, and leaves no file.
    #[track_caller]
    pub fn fails(&self, args: &str, words: &[&str]) {
        let before = self.names();
        let output = self.command(args).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{args}: {:?} {message}", output.status);
        assert!(message.starts_with("error: ") && words.iter().all(|word| message.contains(word)), "{args}: {message}");
        assert_eq!(self.names(), before);
    }
}

/// Thirty customers in three groups, as a clean CSV.
pub fn customers() -> String {
    let row = |i: usize| {
        let (group, noise) = (i % 3, i * 7 % 10);
        let city = ["Oslo", "Malmö", "Köln"][group];
        format!(
            "{:04},{city},{},{}.5,{}.25\n",
            7 * i + 3,
            20 + 20 * group + noise % 4,
            900 + 700 * group + 9 * noise,
            i as i32 % 4 - 9 * group as i32
        )
    };
    ["id,city,age,income,balance\n".into()].into_iter().chain((0..30).map(row)).collect()
}

/// Rewrites every cell below the header, given its column.
pub fn map_cells(table: &str, separator: &str, change: impl Fn(usize, &str) -> String) -> String {
    let line = |(number, line): (usize, &str)| {
        let cells = line
            .split(',')
            .enumerate()
            .map(|(column, cell)| if number == 0 { cell.into() } else { change(column, cell) });
        cells.collect::<Vec<_>>().join(separator) + "\n"
    };
    table.lines().enumerate().map(line).collect()
}

/// The parts of a JSON result that say which clusters were found.
pub fn clusters(result: &Value) -> [&Value; 4] {
    ["rows", "sizes", "centers", "inertia"].map(|key| &result[key])
}

pub fn npy(descr: &str, by_column: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if by_column { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:<117}\n").as_bytes(), data].concat()
}

pub fn doubles(shape: &str, values: &[f64]) -> Vec<u8> {
    npy("<f8", false, shape, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}

/// The labels in a file from `-o labels.npy`.
pub fn labels(bytes: &[u8]) -> Vec<i32> {
    bytes[128..].as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes)).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A workbook with a sheet of notes, and then `table` under a title, away from the corner.
pub fn workbook(table: &str) -> Vec<u8> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    workbook.add_worksheet().set_name("Notes").unwrap().write(0, 0, "Exported by hand").unwrap();
    let sheet = workbook.add_worksheet().set_name("Data").unwrap().write(0, 1, "Customers").unwrap();
    let padded = rust_xlsxwriter::Format::new().set_num_format("0000");
    for (row, line) in (2..).zip(table.lines()) {
        for (column, cell) in (1..).zip(line.split(',')) {
            match cell.parse::<f64>() {
                Ok(number) if column == 1 => sheet.write_with_format(row, column, number, &padded),
                Ok(number) => sheet.write(row, column, number),
                Err(_) => sheet.write(row, column, cell),
            }
            .unwrap();
        }
    }
    workbook.save_to_buffer().unwrap()
}

/// Parquet with a timestamp, a count, and a list column, in row groups of two rows.
pub fn embeddings(lists: &[Option<&[f32]>]) -> Vec<u8> {
    let schema = "message table {
        required int64 seen (TIMESTAMP(NANOS, false));
        required int64 words;
        optional group embedding (LIST) { repeated group list { required float element; } }
    }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    for lists in lists.chunks(2) {
        let mut group = writer.next_row_group().unwrap();
        for values in [[1_700_000_000_000_000_000, 1_700_000_001_000_000_000], [500, 9]] {
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<Int64Type>().write_batch(&values[..lists.len()], None, None).unwrap();
            column.close().unwrap();
        }
        let levels = |list: &Option<&[f32]>| {
            list.map_or(vec![(0, 0)], |list| (0..list.len()).map(|i| (2, i16::from(i > 0))).collect())
        };
        let (definitions, repetitions): (Vec<i16>, Vec<i16>) = lists.iter().flat_map(levels).unzip();
        let values: Vec<f32> = lists.iter().flatten().copied().flatten().copied().collect();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<FloatType>().write_batch(&values, Some(&definitions), Some(&repetitions)).unwrap();
        column.close().unwrap();
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

pub const LISTS: [Option<&[f32]>; 5] =
    [Some(&[0.0, 1.0]), Some(&[8.0, 8.0]), None, Some(&[0.0, 2.0]), Some(&[0.0, 3.0])];
