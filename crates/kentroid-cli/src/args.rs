//! The command line.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use encoding_rs::Encoding;
use kentroid::prepare::{Decimal, Scale};
use kentroid::{Effort, Metric};

const EXAMPLES: &str = "\
Examples:
  kentroid blobs -o blobs.csv
  kentroid fit blobs.csv -k 5 --plot clusters.svg
  kentroid fit customers.xlsx --report report.html -o segments.xlsx --model segments.kentroid
  kentroid predict segments.kentroid february.csv -o labeled.csv
  kentroid palette photo.jpg -k 6 -o poster.png";

const FIT_EXAMPLES: &str = "\
Examples:
  kentroid fit customers.csv                                   choose k and explain the clusters
  kentroid fit customers.xlsx -k 5 -o out.xlsx --report r.html
  kentroid fit customers.csv -k 3..8 --columns age,income,city
  kentroid fit parts/*.npy -k 1024 --metric cosine --memory 4G -o labels.npy
  kentroid fit february.csv --init january.kentroid            keep January's cluster numbers";

const PREDICT_EXAMPLES: &str = "\
Examples:
  kentroid predict segments.kentroid february.xlsx -o labeled.xlsx
  gunzip -c rows.csv.gz | kentroid predict segments.kentroid - -o - | head";

/// Finds the groups in a table with k-means, and explains them.
#[derive(Parser)]
#[command(name = "kentroid", bin_name = "kentroid", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Cluster the rows of a table or an array
    #[command(after_help = FIT_EXAMPLES)]
    Fit(Box<Fit>),
    /// Label new rows with a saved model
    #[command(after_help = PREDICT_EXAMPLES)]
    Predict(Predict),
    /// Make rows that lie in round clusters, to try things on
    #[command(after_help = "Example:\n  kentroid blobs --rows 2000 --centers 4 | kentroid fit -")]
    Blobs(Blobs),
    /// Find the main colors of an image
    #[command(after_help = "Example:\n  kentroid palette photo.jpg -k 6 -o poster.png")]
    Palette(Palette),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(kentroid completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Fit {
    /// CSV or other delimited text, Excel, Parquet or .npy, plain or gzipped; - is standard input
    #[arg(required = true)]
    pub data: Vec<PathBuf>,
    /// How many clusters: a number, a range to choose from, or auto [default: auto]
    #[arg(short, long = "clusters", value_name = "N|A..B|auto", value_parser = clusters, allow_negative_numbers = true)]
    pub k: Option<Clusters>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub columns: Columns,
    #[command(flatten)]
    pub method: Method,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub machine: Resources,
}

#[derive(Clone, PartialEq)]
pub enum Clusters {
    Exactly(usize),
    Among(RangeInclusive<usize>),
    Auto,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Write the rows with their cluster and distance: .csv, .tsv, .xlsx, .parquet, .npy (labels only) or -
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Write the centers as CSV, in the original units
    #[arg(long, value_name = "FILE")]
    pub centers: Option<PathBuf>,
    /// Save the model, for predict, --init, Python and Rust
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    /// Draw the clusters
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Write a page that explains the clusters
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Columns")]
pub struct Columns {
    /// Use just these columns, by name or by number from 1. A text column is one-hot coded
    #[arg(long, value_name = "A,B")]
    pub columns: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "A,B")]
    pub ignore: Vec<String>,
    /// The column that says how much each row counts
    #[arg(long, value_name = "COL")]
    pub weight: Option<String>,
    /// auto scales columns with units, and takes arrays and coordinates as they are [default: auto]
    #[arg(long, value_parser = one_of(&[("auto", Scale::Auto), ("standard", Scale::Standard), ("none", Scale::None)]))]
    pub scale: Option<Scale>,
    /// Skip a row with a missing value, or fill in the column's mean [default: skip]
    #[arg(long)]
    pub missing: Option<Missing>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Missing {
    Skip,
    Mean,
}

#[derive(Args)]
#[command(next_help_heading = "Method")]
pub struct Method {
    /// The first centers: k-means++, random, farthest, a model file or a file of centers [default: k-means++]
    #[arg(long, value_name = "NAME|FILE")]
    pub init: Option<PathBuf>,
    /// How many starts to try [default: as many as the effort needs]
    #[arg(long, value_name = "N", value_parser = positive())]
    pub n_init: Option<usize>,
    /// How hard to look for the best clusters
    #[arg(long, default_value = "auto", value_parser = one_of(&[
        ("textbook", Effort::Textbook), ("fast", Effort::Fast), ("auto", Effort::Auto), ("best", Effort::Best),
    ]))]
    pub effort: Effort,
    /// The same seed gives the same result
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// cosine compares the directions of rows, as for embeddings [default: euclidean]
    #[arg(long, value_parser = one_of(&[("euclidean", Metric::Euclidean), ("cosine", Metric::Cosine)]))]
    pub metric: Option<Metric>,
    /// The most iterations in one run [default: 300]
    #[arg(long, value_name = "N", value_parser = positive())]
    pub max_iter: Option<usize>,
    /// Stop when the centers move less than this, relative to the columns' variance [default: 0.0001]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    pub tol: Option<f64>,
    /// The fewest rows in a cluster
    #[arg(long, value_name = "N")]
    pub size_min: Option<usize>,
    /// The most rows in a cluster
    #[arg(long, value_name = "N", value_parser = positive())]
    pub size_max: Option<usize>,
    /// Centers that must not move, in the original units. They count toward k and come first
    #[arg(long, value_name = "FILE")]
    pub fixed_centers: Option<PathBuf>,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// The sheet of a workbook [default: the first with a table of numbers]
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// Whether the columns have names [default: found from the file]
    #[arg(long, value_parser = one_of(&[("yes", true), ("no", false)]))]
    pub header: Option<bool>,
    /// The decimal mark [default: found from the file]
    #[arg(long, value_name = "MARK", value_parser = one_of(&[(".", Decimal::Point), (",", Decimal::Comma)]))]
    pub decimal: Option<Decimal>,
    /// A further spelling of "missing"; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub na: Vec<String>,
    /// The encoding of a text file, such as windows-1252, gbk or shift_jis
    #[arg(long, value_name = "LABEL", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
}

#[derive(Args)]
#[command(next_help_heading = "Machine")]
pub struct Resources {
    /// How many threads to use [default: OMP_NUM_THREADS, or all cores]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    pub threads: Option<usize>,
    /// Stream data that does not fit in this much memory, such as 500M or 4G [default: the machine's or the container's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory: Option<u64>,
}

#[derive(Args)]
pub struct Predict {
    /// A file from fit --model, or from Python's save
    pub model: PathBuf,
    /// The rows to label, in any format that fit reads; - is standard input
    #[arg(required = true)]
    pub data: Vec<PathBuf>,
    /// Write the rows with their cluster and distance: .csv, .tsv, .xlsx, .parquet, .npy (labels only) or -
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub machine: Resources,
}

#[derive(Args)]
pub struct Blobs {
    /// How many rows
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = positive())]
    pub rows: usize,
    /// How many columns
    #[arg(long, value_name = "D", default_value_t = 2, value_parser = positive())]
    pub features: usize,
    /// How many clusters
    #[arg(long, value_name = "K", default_value_t = 5, value_parser = positive())]
    pub centers: usize,
    /// The standard deviation of each cluster. Their centers lie between -10 and 10
    #[arg(long, value_name = "S", default_value_t = 1.0)]
    pub std: f32,
    /// The same seed gives the same rows
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// A .csv, .tsv or .npy (float32) file
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct Palette {
    /// A PNG, JPEG or WebP image; - is standard input
    #[arg(value_hint = ValueHint::FilePath)]
    pub image: PathBuf,
    /// How many colors
    #[arg(short, long = "colors", value_name = "N", default_value_t = 8, value_parser = positive())]
    pub k: usize,
    /// Write the image in just those colors
    #[arg(short, long, value_name = "OUT.png")]
    pub output: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

/// A parser for one of a few words, which help and completions then list.
fn one_of<T: Copy + Send + Sync>(choices: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    let value = |word: String| choices.iter().find(|choice| choice.0 == word).expect("clap checked it").1;
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0)).map(value)
}

fn clusters(text: &str) -> Result<Clusters, String> {
    let number = |text: &str| match text.trim().parse() {
        Ok(0) => Err("there must be at least 1 cluster"),
        Ok(k) => Ok(k),
        Err(_) => Err("give a number such as 5, a range such as 3..8, or auto"),
    };
    match text.split_once("..") {
        None if text == "auto" => Ok(Clusters::Auto),
        None => Ok(Clusters::Exactly(number(text)?)),
        Some((low, high)) => match (number(low)?, number(high.trim_start_matches('='))?) {
            (low, high) if low > high => Err("a range goes from the smaller number to the larger".into()),
            (low, high) => Ok(Clusters::Among(low..=high)),
        },
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    // Python's users know it as latin-1, and the Encoding Standard as latin1.
    [label.to_owned(), label.replace(['-', '_'], "")]
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
        .ok_or("try utf-8, utf-16le, windows-1252, windows-1251, gbk, big5, shift_jis or euc-kr")
}

fn size(text: &str) -> Result<u64, &'static str> {
    const HELP: &str = "give a size of at least 1M, such as 500M or 4G";
    let text = text.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = ["", "K", "M", "G", "T"].iter().position(|&p| p == unit.trim_end_matches(['I', 'B']));
    let bytes = number.trim().parse::<f64>().or(Err(HELP))? * 1024_f64.powi(power.ok_or(HELP)? as i32);
    if bytes >= f64::from(1 << 20) { Ok(bytes as u64) } else { Err(HELP) }
}
