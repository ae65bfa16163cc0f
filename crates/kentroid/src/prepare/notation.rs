//! Numbers as people write them: `1,234.50`, `1 234,5 €`, `(12)`, `7%`.

use serde::{Deserialize, Serialize};

/// The mark between the whole part of a number and its fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    /// `1,234.5`
    #[default]
    Point,
    /// `1.234,5`
    Comma,
}

/// How the numbers of one column are written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notation {
    /// The decimal mark. The other mark, a space or an apostrophe may separate thousands.
    #[serde(default)]
    pub decimal: Decimal,
    /// A unit that may follow each number, such as `kg`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

/// Longer signs come before those that they contain.
const CURRENCIES: [&str; 29] = [
    "US$", "CA$", "AU$", "HK$", "NZ$", "A$", "C$", "R$", "$", "€", "£", "¥", "￥", "₹", "₩", "₽", "₺", "₪", "₫", "₴",
    "₦", "₱", "฿", "元", "円", "zł", "Kč", "CHF ", "Rs.",
];

/// Longer text is never a number, which bounds the work for a cell.
const LONGEST: usize = 400;

const MISSING: [&str; 26] = [
    "", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "nat", "null", "none", "nil", "missing", "\\n", "?", ".", "-",
    "--", "–", "—", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
];

/// Whether `text` is one of the usual spellings of "missing" in a column of numbers, such as
/// nothing at all, `NA`, `null`, `?`, `-` or a spreadsheet's `#DIV/0!`.
pub fn is_missing(text: &str) -> bool {
    let text = trim(text);
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Fixed-width exports pad their cells with NUL.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\0')
}

impl Notation {
    /// Numbers with this decimal mark and no unit.
    pub fn new(decimal: Decimal) -> Self {
        Self { decimal, unit: None }
    }

    /// The number that `text` spells, if any. A percentage is in hundredths, as in a spreadsheet.
    ///
    /// The result is infinite for `inf` and on overflow, and never NaN.
    pub fn parse(&self, text: &str) -> Option<f64> {
        if text.len() > LONGEST {
            return None;
        }
        let folded: String;
        let mut text = trim(text);
        if let Some(unit) = &self.unit {
            text = text.strip_suffix(unit.as_str()).unwrap_or(text).trim_end();
        }
        if !text.is_ascii() {
            folded = text.chars().map(fold).collect();
            text = &folded;
        }
        let (digits, marks) = Marks::strip(text)?;
        let value = match digits {
            // Accounting formats show zero as a currency sign and a dash.
            "" if marks.currency && marks.negative => return Some(0.0),
            _ if ["inf", "infinity", "∞"].iter().any(|w| w.eq_ignore_ascii_case(digits)) => f64::INFINITY,
            _ => self.digits(digits, marks.percent)?,
        };
        Some(if marks.negative { -value } else { value })
    }

    /// Reads an unsigned number. Separators count only between whole groups of digits.
    fn digits(&self, text: &str, percent: bool) -> Option<f64> {
        let (mark, other) = match self.decimal {
            Decimal::Point => ('.', ','),
            Decimal::Comma => (',', '.'),
        };
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
            None => (text, 0),
        };
        let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
        let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let mut plain = String::with_capacity(text.len() + 8);
        let mut groups = whole.split([other, ' ', '\'']).peekable();
        while let Some(group) = groups.next() {
            let fits = match (plain.is_empty(), groups.peek().is_none()) {
                (true, true) => true,
                (true, false) => (1..=3).contains(&group.len()) && !group.starts_with('0') && mantissa == text,
                // India groups by two, but for the last three digits.
                (false, false) => (2..=3).contains(&group.len()),
                (false, true) => group.len() == 3,
            };
            if !fits || !all_digits(group) {
                return None;
            }
            plain.push_str(group);
        }
        if !all_digits(fraction) {
            return None;
        }
        plain.push('.');
        plain.push_str(fraction);
        let exponent = exponent.saturating_sub(if percent { 2 } else { 0 });
        if exponent != 0 {
            plain.push_str(&format!("e{exponent}"));
        }
        plain.parse().ok()
    }
}

/// Maps typographic and full-width forms to their ASCII twins.
fn fold(c: char) -> char {
    match c {
        '\u{FF01}'..='\u{FF5E}' => char::from((c as u32 - 0xFEE0) as u8),
        '−' | '–' => '-',
        '’' => '\'',
        _ if c.is_whitespace() => ' ',
        _ => c,
    }
}

/// What may stand around the digits of a number, each at most once.
#[derive(Default)]
struct Marks {
    signed: bool,
    negative: bool,
    currency: bool,
    percent: bool,
}

impl Marks {
    fn strip(mut text: &str) -> Option<(&str, Self)> {
        fn either_end<'a>(text: &'a str, sign: &str) -> Option<&'a str> {
            text.strip_prefix(sign).or_else(|| text.strip_suffix(sign))
        }
        let once = |seen: &mut bool| (!std::mem::replace(seen, true)).then_some(());
        let is_digit = |c: char| c.is_ascii_digit();
        let mut marks = Self::default();
        while !(text.starts_with(is_digit) && text.ends_with(is_digit)) {
            let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
            let rest = if let Some(rest) = bracketed.or_else(|| either_end(text, "-")) {
                once(&mut marks.signed)?;
                marks.negative = true;
                rest
            } else if let Some(rest) = text.strip_prefix('+') {
                once(&mut marks.signed)?;
                rest
            } else if let Some(rest) = either_end(text, "%") {
                once(&mut marks.percent)?;
                rest
            } else if let Some(rest) = CURRENCIES.iter().find_map(|sign| either_end(text, sign)) {
                once(&mut marks.currency)?;
                rest
            } else {
                break;
            };
            text = rest.trim();
        }
        Some((text, marks))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_numbers_as_people_write_them() {
        let point = Notation::new(Decimal::Point);
        for (text, value) in [
            (" 12 ", 12.0),
            ("-.5", -0.5),
            ("+5.", 5.0),
            ("1.5E+03", 1500.0),
            ("1,234.5", 1234.5),
            ("12,34,567", 1_234_567.0),
            ("1'234", 1234.0),
            ("-$1,200", -1200.0),
            ("$ (3.50)", -3.5),
            ("$ - ", 0.0),
            ("12-", -12.0),
            ("−7", -7.0),
            ("１９．５", 19.5),
            ("7.1%", 0.071),
            ("-inf", f64::NEG_INFINITY),
        ] {
            assert_eq!(point.parse(text), Some(value), "{text}");
        }
        let comma = Notation::new(Decimal::Comma);
        for text in ["1234,5", "1.234,5", "1\u{a0}234,50 €", "1,2345e3"] {
            assert_eq!(comma.parse(text), Some(1234.5), "{text}");
        }
    }

    #[test]
    fn leaves_other_text_alone() {
        for text in [
            "",
            ".",
            "-",
            "$",
            "nan",
            "e5",
            "1e",
            "1,2",
            "0,123",
            "1,2345",
            "1.2.3",
            "--5",
            "5+",
            "1-2",
            "C10001",
            "12 kg",
            "2021-03-04",
            "10²",
            ",123",
            "1,234,",
        ] {
            assert_eq!(Notation::default().parse(text), None, "{text}");
        }
        for text in ["04.09.2012", "1.957E+03"] {
            assert_eq!(Notation::new(Decimal::Comma).parse(text), None);
        }
    }

    #[test]
    fn accepts_only_its_own_unit() {
        let kilograms = Notation { unit: Some("kg".into()), ..Notation::default() };
        assert_eq!(kilograms.parse("12.5 kg"), Some(12.5));
        assert_eq!(kilograms.parse("12.5"), Some(12.5));
        assert_eq!(kilograms.parse("500 g"), None);
    }
}
