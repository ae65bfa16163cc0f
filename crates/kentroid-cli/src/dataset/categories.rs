//! Counts the values of text columns.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use kentroid::prepare::{Preparation, key};

use crate::limits;
use crate::table::Table;

/// One value of a column, as it was first spelled, and its rows in each group.
pub struct Category {
    pub name: String,
    pub counts: Vec<usize>,
}

#[derive(Default)]
pub struct Categories {
    by_key: BTreeMap<String, Category>,
    /// The rows in which the column is missing.
    pub missing: Vec<usize>,
}

impl Categories {
    /// Counts these columns in one pass, by the group of each row. Rows of no group are left out.
    /// `rules` say what is missing.
    pub fn count(
        table: &Table,
        columns: &[usize],
        rules: &Preparation,
        groups: usize,
        group_of: impl Fn(Range<usize>) -> Result<Vec<Option<usize>>>,
    ) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = columns.iter().map(|_| Self::default()).collect();
        let mut blocks = table.read_all();
        while !all.iter().all(Self::has_too_many) {
            let Some(rows) = blocks.next().transpose()? else { break };
            let group_of = group_of(rows.range.clone())?;
            for (&column, found) in columns.iter().zip(&mut all) {
                for (row, cell) in rows.range.clone().zip(rows.column(column)) {
                    let Some(group) = group_of[row - rows.range.start].filter(|_| !found.has_too_many()) else {
                        continue;
                    };
                    let text = cell.text();
                    if rules.is_missing_category(&text) {
                        found.missing.push(row);
                    } else {
                        let new = || Category { name: text.trim().into(), counts: vec![0; groups] };
                        found.by_key.entry(key(&text)).or_insert_with(new).counts[group] += 1;
                    }
                }
            }
        }
        Ok(all)
    }

    /// Whether counting stopped, because the column is free text or an identifier.
    pub fn has_too_many(&self) -> bool {
        self.by_key.len() > limits::CATEGORIES
    }

    /// The values in alphabetical order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &Category> {
        self.by_key.values()
    }
}
