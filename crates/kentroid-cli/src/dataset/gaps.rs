//! Keeps account of the cells that had no usable value, so that no row is skipped unseen.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::table::Table;
use crate::text;

/// How many rows of each kind are named.
const EXAMPLES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Totals,
    NotANumber,
    Missing,
    MissingCode,
    /// A category that the model has not seen. Its row is used.
    Unseen,
}

#[derive(Default)]
struct Count {
    rows: usize,
    first: Vec<usize>,
}

/// Counts by cause, column and whether the row was kept.
#[derive(Default)]
pub struct Gaps(BTreeMap<(Cause, usize, bool), Count>);

/// One line of the account.
#[derive(Serialize)]
pub struct Gap {
    pub cause: Cause,
    pub column: Option<String>,
    pub rows: usize,
    pub skipped: bool,
    /// The places of the first few, each with its cell where that says more.
    pub first: Vec<String>,
}

impl Gaps {
    pub fn add(&mut self, cause: Cause, column: usize, row: usize, kept: bool) {
        let count = self.0.entry((cause, column, kept)).or_default();
        count.rows += 1;
        count.first.extend(Some(row).filter(|_| count.first.len() < EXAMPLES));
    }

    pub fn add_unseen(&mut self, column: usize, rows: usize) {
        if rows > 0 {
            self.0.entry((Cause::Unseen, column, true)).or_default().rows += rows;
        }
    }

    pub fn merge(&mut self, later: Self) {
        for (key, later) in later.0 {
            let count = self.0.entry(key).or_default();
            count.rows += later.rows;
            count.first.extend(later.first);
            count.first.truncate(EXAMPLES);
        }
    }

    pub fn describe(self, table: &Table) -> Result<Vec<Gap>> {
        let describe = |(line, ((cause, column, kept), count)): (usize, ((Cause, usize, bool), Count))| {
            // Finding a place reads part of the file again, so a long account has fewer.
            let rows = &count.first[..if line < 100 { count.first.len() } else { 0 }];
            let mut first: Vec<String> = rows.iter().map(|&row| table.place(row)).collect();
            if matches!(cause, Cause::NotANumber | Cause::MissingCode) {
                let cells = table.pick(rows, |block, row| text::quoted(&block.cell(row, column).text()))?;
                first = cells.iter().zip(first).map(|(cell, place)| format!("{cell} on {place}")).collect();
            }
            let column = (cause != Cause::Totals).then(|| table.names[column].clone());
            Ok(Gap { cause, column, rows: count.rows, skipped: !kept, first })
        };
        self.0.into_iter().enumerate().map(describe).collect()
    }
}

/// `24 rows skipped: "Income" is missing (line 12, line 29, line 45, ...)`, for gaps that differ
/// only in their columns.
fn sentence(gaps: &[Gap]) -> String {
    let Gap { cause, rows, skipped, first, .. } = &gaps[0];
    let columns = text::names(&gaps.iter().filter_map(|gap| gap.column.clone()).collect::<Vec<_>>());
    let (count, is) = (text::counted(*rows, "row"), if gaps.len() == 1 { "is" } else { "are" });
    let what = match cause {
        Cause::Totals => "totals".into(),
        Cause::NotANumber => format!("{columns} {is} not a number"),
        Cause::Missing => format!("{columns} {is} missing"),
        Cause::MissingCode => format!("{columns} {is} coded as missing"),
        Cause::Unseen => {
            return format!("{count} with a value of {columns} that the model has not seen, coded as all zeros");
        }
    };
    let more = if *rows > first.len() { ", ..." } else { "" };
    let places = if first.is_empty() { String::new() } else { format!(" ({}{more})", first.join(", ")) };
    format!("{count} {}: {what}{places}", if *skipped { "skipped" } else { "filled with the mean" })
}

/// The account in at most about twenty lines.
pub fn sentences(gaps: &[Gap]) -> Vec<String> {
    const MOST: usize = 20;
    let same = |a: &Gap, b: &Gap| {
        !a.first.is_empty() && (a.cause, a.rows, a.skipped, &a.first) == (b.cause, b.rows, b.skipped, &b.first)
    };
    let mut groups = gaps.chunk_by(same);
    let mut lines: Vec<String> = groups.by_ref().take(MOST).map(sentence).collect();
    if let more @ 1.. = groups.count() {
        lines.push(format!("and {} like these, which --json lists", text::counted(more, "more cause")));
    }
    lines
}
