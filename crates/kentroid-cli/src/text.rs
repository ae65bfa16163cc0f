//! Words and numbers for people to read.

use std::borrow::Cow;
use std::fmt::Write;

/// `bytes` as text. What is not UTF-8 shows as `\xNN`, so different bytes stay different.
pub fn from_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02X}");
        }
    }
    text.into()
}

/// Whether a character commands a terminal, reorders a line or is barred from XML. Line breaks and
/// tabs do not count.
pub fn is_active(c: char) -> bool {
    matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FFFE}' | '\u{FFFF}')
        || (c.is_control() && c != '\n' && c != '\t')
}

/// `text` with its [active](is_active) characters spelled out.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// A user's text on one line of at most `most` characters.
pub fn short(text: &str, most: usize) -> String {
    let cut = text.chars().nth(most).is_some();
    let kept = text.chars().take(most - usize::from(cut));
    let line: String = kept.map(|c| if matches!(c, '\n' | '\r' | '\t') { ' ' } else { c }).collect();
    inert(&line) + if cut { "…" } else { "" }
}

/// A name or a cell, as a message quotes it.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", short(text, 60))
}

/// The first few `items`, and how many of `total` they leave out.
pub fn list(items: impl IntoIterator<Item = String>, total: usize) -> String {
    let shown: Vec<String> = items.into_iter().take(12).collect();
    match total.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), count(more)),
    }
}

/// Quoted names for a message.
pub fn names(names: &[String]) -> String {
    list(names.iter().map(|name| quoted(name)), names.len())
}

/// `12,345`
pub fn count(count: usize) -> String {
    grouped(&count.to_string())
}

/// `1 row`, `12,345 rows`
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

fn grouped(digits: &str) -> String {
    let mut text = String::new();
    for (place, digit) in digits.char_indices() {
        if place > 0 && (digits.len() - place).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `value` to four significant digits, or to its units.
pub fn number(value: f64) -> String {
    let text = fixed(value, decimals(value, 4));
    if text.contains('.') && !text.contains('e') {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    } else {
        text
    }
}

/// How many decimals show `digits` significant digits of a number the size of `size`.
pub fn decimals(size: f64, digits: i32) -> usize {
    if size == 0.0 { 0 } else { (f64::from(digits - 1) - size.abs().log10().floor()).max(0.0) as usize }
}

/// `value` with this many decimals. Years and other numbers below 10,000 get no separator.
pub fn fixed(value: f64, decimals: usize) -> String {
    if decimals > 9 || value.abs() >= 1e15 {
        return format!("{value:.3e}");
    }
    let text = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let is_zero = text.bytes().all(|byte| byte == b'0' || byte == b'.');
    let sign = if value < 0.0 && !is_zero { "-" } else { "" };
    let whole = if whole.len() > 4 { grouped(whole) } else { whole.to_owned() };
    format!("{sign}{whole}{fraction}")
}

/// A share of 1 as a percentage that never rounds a part down to nothing.
pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "<1%".into() } else { format!("{:.0}%", share * 100.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_four_digits() {
        let shown = [0.0, 1970.4, -52247.25, 0.012_345_6, 2.5, 1e-12, 3e20].map(number);
        assert_eq!(shown, ["0", "1970", "-52,247", "0.01235", "2.5", "1.000e-12", "3.000e20"]);
        assert_eq!(fixed(-0.001, 1), "0.0");
    }

    #[test]
    fn text_cannot_command_a_terminal() {
        assert_eq!(short("a\u{1b}[31m\nb\u{9b}", 20), "a\\u{1b}[31m b\\u{9b}");
        assert_eq!(short("北京市朝阳区", 4), "北京市…");
        assert_eq!(from_bytes(b"a\xB1\xB2"), "a\\xB1\\xB2");
    }
}
