//! Gives each column a role. Only measurements become features, unless the user names others.

use anyhow::{Result, anyhow, ensure};
use kentroid::prepare::{self, distinct_values, key};

use super::numbers::is_word;
use super::style::Holds;
use crate::table::Table;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Measurement,
    /// Text that is one-hot coded.
    Category,
    Vector,
    Weight,
    Identifier,
    Text,
    Date,
    Constant,
    /// The `cluster` or `distance` that an earlier fit added.
    Result,
    /// Over half empty.
    Empty,
    /// Numbers that were not asked for.
    Ignored,
}

impl Role {
    pub fn is_feature(self) -> bool {
        matches!(self, Self::Measurement | Self::Category | Self::Vector)
    }

    /// The role of a column that is not used, as far as its top shows.
    pub fn unused(name: &str, holds: Holds) -> Self {
        match holds {
            Holds::Dates => Self::Date,
            Holds::Text | Holds::Numbers if has_identifier_name(name) => Self::Identifier,
            Holds::Text => Self::Text,
            Holds::Numbers | Holds::Vectors(_) => Self::Ignored,
        }
    }

    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// What the rules look at in one column.
pub struct Evidence<'a> {
    pub name: &'a str,
    pub holds: Holds,
    pub values: &'a [f64],
    /// Whether a cell has leading zeros or over 15 digits.
    pub codes: bool,
    /// The value that stands for "missing".
    pub missing_code: Option<f64>,
}

impl Evidence<'_> {
    /// How many cells hold numbers, and how many hold words.
    fn counts(&self) -> (usize, usize) {
        let numbers = self.numbers().filter(|&value| Some(value) != self.missing_code).count();
        (numbers, self.values.iter().filter(|&&value| is_word(value)).count())
    }

    fn numbers(&self) -> impl Iterator<Item = f64> {
        self.values.iter().copied().filter(|value| !value.is_nan())
    }

    /// The role of a column that the user asked for.
    pub fn chosen_role(&self) -> Role {
        let (numbers, words) = self.counts();
        if words > numbers { Role::Category } else { Role::Measurement }
    }

    pub fn role(&self) -> Role {
        let (numbers, words) = self.counts();
        let is_whole = self.numbers().all(|value| value.fract() == 0.0);
        if 2 * (numbers + words) < self.values.len() {
            Role::Empty
        } else if words > numbers {
            Role::unused(self.name, if self.holds == Holds::Dates { Holds::Dates } else { Holds::Text })
        } else if is_coordinate(self.name) && distinct_values(self.values, 2) > 1 {
            Role::Measurement
        } else if self.is_date() {
            Role::Date
        } else if is_whole && (self.codes || self.is_identifier()) {
            Role::Identifier
        } else if distinct_values(self.values, 2) < 2 {
            Role::Constant
        } else {
            Role::Measurement
        }
    }

    /// "All values differ" would drop spending columns, and "sorted" an income.
    fn is_identifier(&self) -> bool {
        let steps = self.values.windows(2).filter(|pair| pair[1] - pair[0] == 1.0).count();
        let counts_rows = self.values.len() >= 8 && 10 * steps >= 9 * (self.values.len() - 1);
        // `customerid` cannot be told from `orchid` by its name alone.
        let top = &self.values[..self.values.len().min(200)];
        let may_be_run_together = words(self.name).last().is_some_and(|word| {
            word.ends_with("id")
                && !["aid", "acid", "bid", "lipid", "luid", "quid", "olid", "alid", "grid", "oid", "umid"]
                    .iter()
                    .any(|end| word.ends_with(end))
        });
        counts_rows
            || has_identifier_name(self.name)
            || (may_be_run_together && 10 * distinct_values(top, top.len()) >= 9 * top.len())
    }

    /// Whether the column is named as a date, and holds a spreadsheet's day counts, dates like
    /// 20240131, or seconds or milliseconds since 1970.
    fn is_date(&self) -> bool {
        const NAMES: [&str; 16] = [
            "date",
            "dt",
            "datetime",
            "timestamp",
            "ts",
            "created",
            "updated",
            "joined",
            "opened",
            "signup",
            "born",
            "dob",
            "birthday",
            "datum",
            "fecha",
            "日期",
        ];
        const RANGES: [(f64, f64); 4] = [(1e4, 6e4), (19e6, 21e6), (3e8, 4e9), (3e11, 4e12)];
        let words = words(self.name);
        let is_named = words.iter().any(|word| NAMES.contains(&word.as_str())) && !words.contains(&"to".into());
        is_named && RANGES.iter().any(|&(low, high)| self.numbers().all(|value| (low..high).contains(&value)))
    }
}

/// The lowercase words of a name like `CustomerID` or `order_no`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for c in name.chars() {
        if after_lowercase && c.is_uppercase() {
            spaced.push(' ');
        }
        after_lowercase = c.is_lowercase();
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(key).collect()
}

fn has_identifier_name(name: &str) -> bool {
    const LAST: [&str; 12] =
        ["id", "uuid", "guid", "key", "code", "zip", "zipcode", "postcode", "phone", "sku", "ssn", "isbn"];
    const NUMBERED: [&str; 14] = [
        "account", "card", "case", "client", "customer", "employee", "invoice", "member", "order", "phone", "record",
        "row", "serial", "student",
    ];
    const WHOLE: [&str; 8] = ["#", "index", "idx", "row", "no.", "nr", "unnamed: 0", "__index_level_0__"];
    let words = words(name);
    let is_last = |word: &str| LAST.contains(&word) && name.to_lowercase() != "key";
    match words.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["id", ..] => true,
        [.., last] if is_last(last) => true,
        [.., what, "no" | "nr" | "num" | "number"] if NUMBERED.contains(what) => true,
        _ => {
            WHOLE.contains(&key(name).as_str())
                || ["编号", "序号", "編號", "学号"].iter().any(|word| name.contains(word))
        }
    }
}

/// Whether a column is one of a pair that `-o` added.
pub fn is_earlier_result(names: &[String], column: usize) -> bool {
    let is_pair = |pair: &[String]| {
        let mut pair = [key(&pair[0]), key(&pair[1])];
        pair.sort();
        let number = pair[0].strip_prefix("cluster");
        number == pair[1].strip_prefix("distance")
            && number.is_some_and(|number| number.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit()))
    };
    names[column.saturating_sub(1)..names.len().min(column + 2)].windows(2).any(is_pair)
}

/// Whether a name is that of an axis: x, y, z, x1, x2, latitude or longitude.
pub fn is_coordinate(name: &str) -> bool {
    let name = key(name);
    let is_numbered = name.strip_prefix('x').is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
    is_numbered || ["y", "z", "lat", "latitude", "lon", "lng", "long", "longitude"].contains(&name.as_str())
}

/// The columns that an option names. Each of its values is a name, a number from 1, or several of
/// those with commas between them.
pub fn named_columns(option: &str, values: &[String], table: &Table) -> Result<Vec<usize>> {
    let find = |name: &str| {
        let by_number = || name.trim().parse::<usize>().ok()?.checked_sub(1).filter(|&c| c < table.names.len());
        prepare::find([name], &table.names).ok().map(|places| places[0]).or_else(by_number)
    };
    let mut columns = Vec::new();
    for value in values {
        for name in if find(value).is_some() { vec![value.as_str()] } else { value.split(',').collect() } {
            let column = find(name).ok_or_else(|| {
                anyhow!(
                    "{option}: there is no column {}; the columns are {}",
                    text::quoted(name),
                    text::names(&table.names)
                )
            })?;
            ensure!(!columns.contains(&column), "{option} names {} twice", text::quoted(name));
            columns.push(column);
        }
    }
    Ok(columns)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn role(name: &str, values: &[f64]) -> Role {
        Evidence { name, holds: Holds::Numbers, values, codes: false, missing_code: None }.role()
    }

    #[test]
    fn identifiers_are_known_by_name_or_by_counting() {
        let distinct = [5524.0, 2174.0, 4141.0, 6182.0];
        for name in
            ["ID", "CustomerID", "CUST_ID", "customerid", "id_client", "Order No.", "zip", "客户编号", "Unnamed: 0"]
        {
            assert_eq!(role(name, &distinct), Role::Identifier, "{name}");
        }
        for name in ["Amount paid", "citric acid", "Number of orders", "BMI index", "width", "NO", "key"] {
            assert_eq!(role(name, &distinct), Role::Measurement, "{name}");
        }
        let counting: Vec<f64> = (1..=20).map(f64::from).collect();
        assert_eq!(role("n", &counting), Role::Identifier);
        assert_eq!(role("x", &counting), Role::Measurement);
        assert_eq!(role("ID", &[2.5, 3.5]), Role::Measurement);
    }

    #[test]
    fn a_date_needs_both_its_name_and_its_range() {
        assert_eq!(role("Dt_Customer", &[41156.0, 41706.0]), Role::Date);
        assert_eq!(role("income", &[41156.0, 41706.0]), Role::Measurement);
        assert_eq!(role("sales to date", &[41156.0, 41706.0]), Role::Measurement);
    }
}
