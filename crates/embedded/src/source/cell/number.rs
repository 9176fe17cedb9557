//! Numbers with either decimal mark, thousands separators or an exponent.

const NOT_A_NUMBER: &str = "the value is not a number, or not one with this column's decimal \
    mark (`csv: {decimal: ...}`); write digits without units, or leave it empty";

/// The largest exponent. It is beyond every float, and bounds the zeros that an exponent adds.
const MAX_EXPONENT: u16 = 400;

/// Thousands separators that are never decimal marks.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

/// A decimal number, digit for digit.
#[derive(Debug, PartialEq)]
pub struct Number {
    negative: bool,
    /// The digits before the point, without leading zeros, and so empty below one.
    pub whole: String,
    /// The digits after the point, with their trailing zeros.
    pub fraction: String,
}

impl Number {
    /// The number in the spelling that Postgres reads.
    pub(crate) fn plain(&self) -> String {
        let sign = if self.negative { "-" } else { "" };
        let zero = if self.whole.is_empty() { "0" } else { "" };
        let point = if self.fraction.is_empty() { "" } else { "." };
        [sign, zero, self.whole.as_str(), point, self.fraction.as_str()].concat()
    }

    /// The part before the point.
    pub(crate) fn integer(&self) -> Option<i128> {
        let size: i128 = if self.whole.is_empty() { 0 } else { self.whole.parse().ok()? };
        Some(if self.negative { -size } else { size })
    }
}

/// Whether the text is one of the words that only a float can be.
pub fn is_special(text: &str) -> bool {
    let word = text.strip_prefix(['+', '-']).unwrap_or(text);
    ["nan", "inf", "infinity"].iter().any(|special| special.eq_ignore_ascii_case(word))
}

pub fn read(text: &str, decimal_comma: bool) -> Result<Number, &'static str> {
    let (mark, other) = if decimal_comma { (',', '.') } else { ('.', ',') };
    let (negative, text) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    };
    let (text, exponent) = match text.split_once(['e', 'E']) {
        Some((text, power)) => (text, Some(power.parse::<i16>().map_err(|_| NOT_A_NUMBER)?)),
        None => (text, None),
    };
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    if !is_digits(fraction) || (whole.is_empty() && fraction.is_empty()) {
        return Err(NOT_A_NUMBER);
    }
    let whole = match exponent {
        _ if is_digits(whole) => whole.to_owned(),
        None => ungroup(whole, other).ok_or(NOT_A_NUMBER)?,
        Some(_) => return Err(NOT_A_NUMBER),
    };
    let (mut whole, fraction) = match exponent {
        Some(exponent) => shift(&whole, fraction, exponent).ok_or(NOT_A_NUMBER)?,
        None => (whole, fraction.to_owned()),
    };
    if whole.starts_with('0') {
        whole = whole.trim_start_matches('0').to_owned();
    }
    Ok(Number { negative, whole, fraction })
}

pub(crate) fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Removes thousands separators. Only true groups of three pass, which is what tells `1,5` and
/// `0,125` from thousands.
fn ungroup(text: &str, other_mark: char) -> Option<String> {
    let separator = text.chars().find(|c| *c == other_mark || SPACERS.contains(c))?;
    let (first, rest) = text.split_once(separator)?;
    let leads = (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0');
    let follows = rest.split(separator).all(|group| group.len() == 3 && is_digits(group));
    (leads && follows).then(|| text.replace(separator, ""))
}

/// Moves the point by `exponent` places.
fn shift(whole: &str, fraction: &str, exponent: i16) -> Option<(String, String)> {
    if exponent.unsigned_abs() > MAX_EXPONENT {
        return None;
    }
    let places = usize::from(exponent.unsigned_abs());
    if exponent >= 0 {
        let padded = format!("{fraction:0<places$}");
        let (moved, rest) = padded.split_at_checked(places)?;
        Some((format!("{whole}{moved}"), rest.to_owned()))
    } else {
        let padded = format!("{whole:0>places$}");
        let (rest, moved) = padded.split_at_checked(padded.len().checked_sub(places)?)?;
        Some((rest.to_owned(), format!("{moved}{fraction}")))
    }
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn each_mark_gives_its_own_reading() {
        for (text, with_point, with_comma) in [
            ("007", Some("7"), Some("7")),
            ("\u{2212}.50", Some("-0.50"), None),
            ("1,234", Some("1234"), Some("1.234")),
            ("0,125", None, Some("0.125")),
            ("1.234.567,8", None, Some("1234567.8")),
            ("1\u{a0}234,5", None, Some("1234.5")),
            ("1'234.5", Some("1234.5"), None),
            ("1.250E+2", Some("125.0"), None),
            ("12e-4", Some("0.0012"), Some("0.0012")),
            ("1e9999", None, None),
            ("12 34", None, None),
            ("1,23,4", None, None),
            ("$5", None, None),
            ("-", None, None),
        ] {
            let plain = |comma| read(text, comma).ok().map(|number| number.plain());
            assert_eq!(plain(false).as_deref(), with_point, "{text}");
            assert_eq!(plain(true).as_deref(), with_comma, "{text}");
        }
    }
}
