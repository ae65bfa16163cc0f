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
        fast_float2::parse(bytes).ok().filter(|value: &f64| !value.is_nan()).or_else(|| {
            let text = str::from_utf8(bytes).ok().filter(|text| text.contains(char::is_numeric))?;
            [Decimal::Point, Decimal::Comma].into_iter().find_map(|mark| Notation::new(mark).parse(text))
        })
    }

    pub fn content(&self) -> Content {
        match self.any_number() {
            Some(_) => Content::Number,
            None if *self == Self::Empty || is_missing(&self.text()) => Content::Missing,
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

/// The value of a finite number with nothing around it and no separators. A [code](Cell::is_code)
/// gives `None`.
#[inline]
pub fn plain_number(text: &[u8], mark: u8) -> Option<f64> {
    const POWERS: [f64; 15] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let is_negative = *text.first()? == b'-';
    let digits = &text[usize::from(is_negative)..];
    match *digits {
        [b'0', next, ..] if next != mark => return None,
        [first, ..] if first.is_ascii_digit() => {}
        _ => return None,
    }
    let general = || {
        let is_readable = mark == b'.' && !digits.iter().all(u8::is_ascii_digit);
        fast_float2::parse(text).ok().filter(|value: &f64| is_readable && value.is_finite())
    };
    if digits.len() > POWERS.len() {
        return general();
    }
    let (mut whole, mut decimals) = (0_i64, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => whole = 10 * whole + i64::from(byte - b'0'),
            _ if byte == mark && decimals.is_none() => decimals = Some(digits.len() - 1 - at),
            _ => return general(),
        }
    }
    // Both are exact as floats, so their quotient is correctly rounded.
    let value = whole as f64 / POWERS[decimals.unwrap_or(0)];
    Some(f64::from_bits(value.to_bits() | u64::from(is_negative) << 63))
}

#[cfg(test)]
mod tests {
    use rand_xoshiro::rand_core::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn the_shortcut_agrees_with_the_full_parser() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(2);
        let mut below = |count: usize| random.next_u32() as usize % count;
        let mut taken = 0;
        for _ in 0..30_000 {
            let text: Vec<u8> = (0..below(22)).map(|_| b"01234567890123456789012345678900.,-e"[below(36)]).collect();
            for (mark, decimal) in [(b'.', Decimal::Point), (b',', Decimal::Comma)] {
                let Some(value) = plain_number(&text, mark) else { continue };
                let cell = Cell::Text(text.as_slice().into());
                let expected = Notation::new(decimal).parse(&cell.text());
                assert!(!cell.is_code() && expected.is_none_or(|x| x.to_bits() == value.to_bits()), "{}", cell.text());
                // Only an exponent too long for the full parser escapes it.
                assert!(expected.is_some() || value == 0.0, "{}", cell.text());
                taken += 1;
            }
        }
        assert!(taken > 10_000);
    }
}
