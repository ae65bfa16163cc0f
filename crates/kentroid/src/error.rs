//! Everything that can go wrong, in words for the person who has to mend it.

/// The result of any call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Rows and columns count from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)] // The messages say what each field is.
pub enum Error {
    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
    /// The data has no rows.
    #[error("the data has no rows")]
    NoRows,
    /// The data has no columns.
    #[error("the data has no columns")]
    NoColumns,
    /// The values do not form a table.
    #[error("{0}")]
    Shape(String),
    /// A value is NaN or infinite.
    #[error(
        "the data contains {} at row {row}, column {column} (counting from 0); remove the row or fill the value in",
        if value.is_nan() { "NaN" } else { "infinity" }
    )]
    NotFinite { row: usize, column: usize, value: f64 },
    /// Squared distances would not fit in a float64.
    #[error(
        "the value {value:e} at row {row}, column {column} (counting from 0) is too large: squared distances overflow; scale the data down"
    )]
    TooLarge { row: usize, column: usize, value: f64 },
    /// A distance between a row and its center does not fit in a float64.
    #[error("squared distances to the centers overflow; scale the data and the centers down")]
    Overflow,
    /// A weight is negative, NaN, infinite or too large to add up.
    #[error("the weight of row {row} is {value:?}; weights must be from 0 to 1e100")]
    BadWeight { row: usize, value: f64 },
    /// No row counts.
    #[error("all weights are zero; at least one row needs a positive weight")]
    ZeroWeights,
    /// More clusters were asked for than there are rows.
    #[error("cannot make {k} clusters from {rows} rows; ask for at most {rows}")]
    TooFewRows { k: usize, rows: usize },
    /// Centers and rows differ in width.
    #[error("the centers have {centers} columns but the data has {data}")]
    Width { centers: usize, data: usize },
    /// A setting is out of range, or two settings do not go together.
    #[error("{0}")]
    Parameter(String),
    /// A table lacks columns that a model reads.
    #[error("these columns are missing: {}", names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", "))]
    MissingColumns { names: Vec<String> },
    /// A column of a table cannot be prepared.
    #[error("cannot use the column {name:?}: {problem}")]
    Column { name: String, problem: String },
    /// A model file is cut short, damaged, or not a model.
    #[error("not a usable model file: {problem}")]
    ModelFile { problem: String },
    /// One of the problems of [`fit_many`](crate::fit_many) failed.
    #[error("problem {index} (counting from 0): {cause}")]
    InProblem { index: usize, cause: Box<Error> },
    /// The operating system refused.
    #[error("{action}: {source}")]
    Io { action: String, source: std::io::Error },
}

/// Fails with [`Error::Parameter`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Parameter(format!($($message)*)));
        }
    };
}
pub(crate) use require;
