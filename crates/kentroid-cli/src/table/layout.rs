//! Finds the header and the first row of data among the top rows of a text file or a sheet.
//!
//! The columns that mostly hold numbers are the guide: a header has words in them, a title leaves
//! them empty, and data has numbers.

use super::cell::{Cell, Content};

/// How many rows are enough to see a table's shape.
pub const SAMPLE_ROWS: usize = 500;

/// One of the top rows. Blank rows are left out.
pub struct TopRow<'a> {
    pub line: usize,
    pub cells: Vec<Cell<'a>>,
    /// Whether it followed a `#`. A comment may be the header, as NumPy writes it, but never data.
    pub is_comment: bool,
}

/// Places among the top rows.
#[derive(Debug, PartialEq)]
pub struct Layout {
    pub header: Option<usize>,
    pub data: usize,
}

/// What one row has in the columns of numbers, and in all.
#[derive(Clone, Copy)]
struct Shape {
    numbers: usize,
    words: usize,
    filled: usize,
}

/// `has_header` is the user's answer, if there is one.
pub fn find(rows: &[TopRow], has_header: Option<bool>) -> Layout {
    let guide = Guide::new(rows);
    let shapes: Vec<Shape> = rows.iter().map(|row| guide.shape(row)).collect();
    let is_wide = |row: usize| 2 * shapes[row].filled > guide.filled;
    let uncommented = |row: &usize| !rows[*row].is_comment;
    let is_data = |row: &usize| is_wide(*row) && shapes[*row].numbers > shapes[*row].words;
    let first_data = (0..rows.len()).filter(uncommented).find(is_data);
    let first_wide = (0..rows.len()).filter(uncommented).find(|&row| is_wide(row));

    let named = first_data.and_then(|data| {
        let candidates = (0..data).filter(|&row| is_wide(row) && shapes[row].words > 0);
        best_header(rows, &shapes, &candidates.collect::<Vec<_>>(), data, guide.width)
    });
    let header = match (has_header, first_data) {
        (Some(false), _) => None,
        (_, None) => first_wide,
        (_, Some(data)) if guide.is_numbered_header(&rows[data..]) => Some(data),
        (Some(true), Some(_)) => named.or(first_wide),
        (None, Some(_)) => named,
    };
    let data = match header {
        // A row of units may stand between the names and the data.
        Some(header) => {
            let is_units =
                |shape: &Shape| shape.numbers == 0 && shape.words > 0 && (shape.words > 1 || shape.filled == 1);
            header + 1 + usize::from(first_data.is_some() && shapes.get(header + 1).is_some_and(is_units))
        }
        // A short row of only numbers is ragged data, not a title.
        None => {
            let is_numbers = |row: usize| {
                shapes[row].filled > 0 && rows[row].cells.iter().all(|cell| cell.content() != Content::Word)
            };
            (0..rows.len()).filter(uncommented).find(|&row| is_wide(row) || is_numbers(row)).unwrap_or(0)
        }
    };
    Layout { header, data }
}

/// Of the rows that could be the header: the one with the most different names and no gap below it.
fn best_header(rows: &[TopRow], shapes: &[Shape], candidates: &[usize], data: usize, width: usize) -> Option<usize> {
    let names = |row: usize| {
        let cells = rows[row].cells.iter().filter(|cell| !cell.is_blank());
        cells.map(|cell| cell.text()).collect::<std::collections::HashSet<_>>().len()
    };
    let plausible = |&&row: &&usize| !rows[row].is_comment || (row + 1 == data && rows[row].cells.len() == width);
    let rank = |&&row: &&usize| {
        let touches_data = rows[data].line - rows[row].line == data - row;
        let is_caption = rows[row].cells.first().is_some_and(|cell| cell.text().trim_end().ends_with(':'));
        // Below a header come its units, or rows with a stray word. Only in one column does a title look the same.
        let place = if width == 1 { row } else { data - row };
        (
            !rows[row].is_comment,
            rows[row].cells.len() <= width,
            names(row),
            shapes[row].words,
            touches_data,
            !is_caption,
            place,
        )
    };
    candidates.iter().filter(plausible).max_by_key(rank).copied()
}

struct Guide {
    /// The columns that mostly hold numbers.
    numeric: Vec<usize>,
    /// How many cells a typical row has, and how many of them are not blank.
    width: usize,
    filled: usize,
}

impl Guide {
    fn new(rows: &[TopRow]) -> Self {
        // The upper half of a short table may be all titles.
        let body: Vec<&TopRow> = rows.iter().filter(|row| !row.is_comment).collect();
        let body = &body[(body.len() / 2).min(20)..];
        let width = most_common(body.iter().map(|row| row.cells.len()));
        let filled = most_common(body.iter().map(|row| row.cells.iter().filter(|c| !c.is_blank()).count()));
        let is_numeric = |&column: &usize| {
            let contents = body.iter().filter_map(|row| row.cells.get(column)).map(Cell::content);
            let (numbers, words) = contents.fold((0, 0), |(numbers, words), content| {
                (numbers + usize::from(content == Content::Number), words + usize::from(content == Content::Word))
            });
            numbers > 0 && numbers >= words
        };
        Self { numeric: (0..width).filter(is_numeric).collect(), width, filled }
    }

    fn shape(&self, row: &TopRow) -> Shape {
        // R leaves the name of its first column out, and pandas leaves it empty.
        let shift = usize::from(row.cells.len() + 1 == self.width);
        let cells = self.numeric.iter().filter_map(|&column| row.cells.get(column.checked_sub(shift)?));
        let contents: Vec<Content> = cells.map(Cell::content).collect();
        let count = |wanted| contents.iter().filter(|&&content| content == wanted).count();
        let named = row.cells.iter().filter(|cell| !cell.is_blank()).count();
        let unnamed_first = self.width == 2 && row.cells.first().is_some_and(Cell::is_blank);
        Shape {
            numbers: count(Content::Number),
            words: count(Content::Word),
            filled: named + usize::from(unnamed_first),
        }
    }

    /// Whether the first of `rows` names its columns by numbers: years, wavelengths, or the
    /// `0,1,2` of a data frame without names. Such numbers rise evenly, unlike those below them.
    fn is_numbered_header(&self, rows: &[TopRow]) -> bool {
        let numbers = |row: &TopRow| -> Vec<f64> {
            self.numeric.iter().filter_map(|&column| row.cells.get(column)?.any_number()).collect()
        };
        let rises_evenly = |values: &[f64]| {
            let [first, second, ..] = *values else { return false };
            second > first && values.windows(2).all(|pair| pair[1] - pair[0] == second - first)
        };
        let is_year = |value: &f64| (1900.0..=2100.0).contains(value) && value.fract() == 0.0;
        let first = numbers(&rows[0]);
        let below: Vec<Vec<f64>> = rows[1..].iter().take(50).map(numbers).collect();
        let share = |test: &dyn Fn(&f64) -> bool| {
            let values = below.iter().flatten();
            values.clone().filter(|value| test(value)).count() as f64 / values.count() as f64
        };
        if first.len() >= 2 && first.iter().all(is_year) && first.is_sorted_by(|a, b| a < b) {
            return share(&is_year) < 0.25;
        }
        let from_zero = rises_evenly(&first) && first.starts_with(&[0.0, 1.0]);
        let unlike = below.len() >= 10 && !below.iter().any(|row| row.len() > 3 && rises_evenly(row));
        (from_zero && rows[0].cells[0].is_blank())
            || (unlike && from_zero && share(&|value| value.fract() != 0.0) > 0.7)
            || (unlike && rises_evenly(&first) && first.len() >= if from_zero { 4 } else { 6 })
    }
}

/// The most common value, and the largest of several.
pub fn most_common(values: impl Iterator<Item = usize>) -> usize {
    let mut values: Vec<usize> = values.collect();
    values.sort_unstable();
    values.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0, |run| run[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(text: &str) -> (Option<usize>, usize) {
        let row = |(line, text): (usize, &str)| TopRow {
            line,
            cells: text.split(',').map(|cell| Cell::from_text(cell.into())).collect(),
            is_comment: false,
        };
        let rows: Vec<TopRow> = text.split('|').enumerate().filter(|(_, t)| !t.is_empty()).map(row).collect();
        let Layout { header, data } = find(&rows, None);
        (header, data)
    }

    #[test]
    fn finds_the_header_under_titles_and_above_units() {
        assert_eq!(layout("a,b|1,2"), (Some(0), 1));
        assert_eq!(layout("Sales,,||n,a,b|x,1,2|y,3,4|z,5,6"), (Some(1), 2));
        assert_eq!(layout("Made by:,Ann|a,b|1,2|3,4|5,6"), (Some(1), 2));
        assert_eq!(layout("Made by,Ann||a,b|1,2|3,4|5,6"), (Some(1), 2));
        assert_eq!(layout("n,a|w,later|x,1|y,2|z,3"), (Some(0), 1));
        assert_eq!(layout("n,a,b|text,cm,kg|x,1,2|y,3,4|z,5,6"), (Some(0), 2));
        assert_eq!(layout("Who,Size,Size|n,a,b|x,1,2|y,3,4|z,5,6"), (Some(1), 2));
        assert_eq!(layout("n,a,b|w,NA,NA|x,1,2|y,3,4"), (Some(0), 1));
        assert_eq!(layout("x,y|oops,1|2,3|4,5"), (Some(0), 1));
        assert_eq!(layout("a|x,1|y,3|z,4"), (None, 1));
    }

    #[test]
    fn takes_no_data_for_a_header() {
        assert_eq!(layout("0,1|1,4|1,0|10,2"), (None, 0));
        assert_eq!(layout("inf,1|2,3|4,5"), (None, 0));
        assert_eq!(layout("x,1,2|y,3,4"), (None, 0));
        assert_eq!(layout("1,oops,2|3,4,5|6,7,8|9,1,2"), (None, 0));
        assert_eq!(layout("1990,2001|1985,1999|1970,2003"), (None, 0));
        assert_eq!(layout("Results|1,2|3,4|5,6"), (None, 1));
    }

    #[test]
    fn knows_a_header_of_numbers() {
        assert_eq!(layout("country,2019,2020|Peru,3.5,3.7|Chad,1.1,1.0"), (Some(0), 1));
        assert_eq!(layout(",0,1|0,5,7|1,2,9"), (Some(0), 1));
        assert_eq!(layout(&format!("0,1{}", "|0.5,1.7".repeat(12))), (Some(0), 1));
    }
}
