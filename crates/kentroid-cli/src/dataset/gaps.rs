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

impl Gap {
    /// `24 rows skipped: "Income" is missing (line 12, line 29, line 45, ...)`
    pub fn sentence(&self) -> String {
        let (rows, column) = (text::counted(self.rows, "row"), text::quoted(self.column.as_deref().unwrap_or("")));
        let what = match self.cause {
            Cause::Totals => "it holds totals".into(),
            Cause::NotANumber => format!("{column} is not a number"),
            Cause::Missing => format!("{column} is missing"),
            Cause::MissingCode => format!("{column} holds a code for missing"),
            Cause::Unseen => {
                return format!("{rows} with a {column} that the model has not seen, counted as none of its values");
            }
        };
        let more = if self.rows > self.first.len() { ", ..." } else { "" };
        let places = if self.first.is_empty() { String::new() } else { format!(" ({}{more})", self.first.join(", ")) };
        format!("{rows} {}: {what}{places}", if self.skipped { "skipped" } else { "filled with the mean" })
    }
}

/// The account in at most about twenty lines.
pub fn sentences(gaps: &[Gap]) -> Vec<String> {
    const MOST: usize = 20;
    let mut lines: Vec<String> = gaps.iter().take(MOST).map(Gap::sentence).collect();
    if gaps.len() > MOST {
        lines.push(format!("and {} like these, which --json lists", text::counted(gaps.len() - MOST, "more cause")));
    }
    lines
}
