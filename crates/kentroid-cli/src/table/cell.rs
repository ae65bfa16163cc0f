//! One cell of a table, whatever its format.

use std::borrow::Cow;

use kentroid::prepare::{Decimal, Notation, is_missing};

use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    Empty,
    /// UTF-8, or bytes of an unknown encoding.
    Text(Cow<'a, [u8]>),
    Double(f64),
    Single(f32),
    Integer(i64),
    Bool(bool),
    /// A date or a time in ISO form, with Excel's day count if it came from a workbook.
    Date(String, Option<f64>),
    Vector(&'a [f64]),
}

/// What a cell holds, as far as can be told before its column's notation is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Missing,
    Number,
    Word,
}

impl Cell<'_> {
    pub fn from_text(text: String) -> Self {
        Self::Text(text.into_bytes().into())
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Empty => "".into(),
            Self::Text(bytes) => text::from_bytes(bytes),
            Self::Double(value) => value.to_string().into(),
            Self::Single(value) => value.to_string().into(),
            Self::Integer(value) => value.to_string().into(),
            Self::Bool(value) => if *value { "TRUE" } else { "FALSE" }.into(),
            Self::Date(text, _) => text.into(),
            Self::Vector(values) => format!("{values:?}").into(),
        }
    }

    /// The number in a cell that its format stores as a number.
    pub fn stored_number(&self) -> Option<f64> {
        match *self {
            Self::Double(value) => Some(value),
            Self::Single(value) => Some(value.into()),
            Self::Integer(value) => Some(value as f64),
            _ => None,
        }
    }

    /// The number in the cell, with either decimal mark.
    pub fn any_number(&self) -> Option<f64> {
        let Self::Text(bytes) = self else { return self.stored_number() };
        fast_float2::parse(bytes).ok().filter(|value: &f64| value.is_finite()).or_else(|| {
            let text = str::from_utf8(bytes).ok().filter(|text| text.contains(char::is_numeric))?;
            [Decimal::Point, Decimal::Comma].into_iter().find_map(|mark| Notation::new(mark).parse(text))
        })
    }

    pub fn content(&self) -> Content {
        match self.any_number() {
            Some(_) => Content::Number,
            None if is_missing(&self.text()) => Content::Missing,
            None => Content::Word,
        }
    }

    pub fn is_blank(&self) -> bool {
        match self {
            Self::Text(bytes) => bytes.trim_ascii().is_empty(),
            other => *other == Self::Empty,
        }
    }

    /// Whether the cell is a whole number that arithmetic would spoil: one with leading zeros, or
    /// with more digits than a float holds.
    pub fn is_code(&self) -> bool {
        match self {
            Self::Text(bytes) => {
                let digits = bytes.trim_ascii();
                (digits.len() > 15 || (digits.len() > 1 && digits[0] == b'0')) && digits.iter().all(u8::is_ascii_digit)
            }
            Self::Integer(value) => value.unsigned_abs() >= 10_u64.pow(15),
            _ => false,
        }
    }

    /// Whether the cell is a date or a time, stored as one or written in one of the usual ways.
    pub fn is_date(&self) -> bool {
        const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
        let Self::Text(bytes) = self else { return matches!(self, Self::Date(..)) };
        let text = String::from_utf8_lossy(bytes).trim().to_lowercase();
        let is_digits = |part: &str| (1..=4).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit());
        let first = text.split([' ', 't']).next().unwrap_or("");
        let numeric = ['-', '/', '.', ':'].into_iter().any(|mark| {
            let parts = first.split(mark).count();
            (parts == 3 || (parts == 2 && mark == ':')) && first.split(mark).all(is_digits)
        });
        let words = || text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let is_month = |word: &str| MONTHS.iter().any(|month| word.starts_with(month));
        numeric
            || (words().any(is_month) && words().filter(|word| is_digits(word)).count() >= 2)
            || (text.contains('年') && text.contains('月'))
    }
}
