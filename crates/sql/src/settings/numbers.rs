//! Settings that are numbers, with their units of memory and of time.

use super::{Definition, invalid};
use crate::error::{Result, SqlError, SqlState};

/// Units with their sizes, from the largest down.
type Units = &'static [(&'static str, f64)];

const MEMORY: Units = &[
    ("TB", 1_099_511_627_776.0),
    ("GB", 1_073_741_824.0),
    ("MB", 1_048_576.0),
    ("kB", 1024.0),
    ("B", 1.0),
];
const TIME: Units =
    &[("d", 86.4e9), ("h", 3.6e9), ("min", 60e6), ("s", 1e6), ("ms", 1e3), ("us", 1.0)];

/// The units that a setting takes, and the size of its own.
fn units(definition: &Definition) -> Option<(Units, f64)> {
    match definition.unit? {
        "8kB" => Some((MEMORY, 8192.0)),
        own => [MEMORY, TIME].into_iter().find_map(|units| {
            units.iter().find(|(name, _)| *name == own).map(|(_, size)| (units, *size))
        }),
    }
}

/// The number at the start of `text`, and what follows it. As in C, an integer may be octal or
/// hexadecimal.
fn leading_number(text: &str, is_integer: bool) -> Option<(f64, &str)> {
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (radix, digits) = match unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
        Some(digits) => (16, digits),
        None if is_integer && unsigned.starts_with('0') => (8, unsigned),
        None => (10, unsigned),
    };
    let rest = digits.trim_start_matches(|character: char| character.is_digit(radix));
    if radix != 10 && !rest.starts_with(['.', 'e', 'E']) {
        let whole = u32::from_str_radix(digits.strip_suffix(rest)?, radix).ok()?;
        return Some((sign * f64::from(whole), rest));
    }
    let rest = text.trim_start_matches(|character: char| "0123456789.eE+-".contains(character));
    Some((text.strip_suffix(rest)?.parse().ok()?, rest))
}

/// A value in the setting's own unit.
fn quantity(definition: &Definition, text: &str) -> Result<f64> {
    let refused = || invalid(definition.name, text);
    let is_integer = definition.vartype == "integer";
    let (number, unit) = leading_number(text.trim(), is_integer).ok_or_else(refused)?;
    if unit.is_empty() {
        return Ok(number);
    }
    let (units, own) = units(definition).ok_or_else(refused)?;
    let mut from_there = units.iter().skip_while(|(name, _)| *name != unit.trim_start());
    let (_, size) = from_there.next().ok_or_else(|| {
        let names = Vec::from_iter(units.iter().rev().map(|(name, _)| *name));
        refused().with_hint(format!("Its units are {}.", names.join(", ")))
    })?;
    // A fraction is rounded to the next smaller unit.
    Ok(match from_there.next() {
        Some((_, smaller)) => (number * size / smaller).round_ties_even() * smaller / own,
        None => number * size / own,
    })
}

pub(super) fn read(definition: &Definition, text: &str) -> Result<String> {
    let Definition { name, min, max, .. } = *definition;
    let mut number = quantity(definition, text)?;
    let printed = if definition.vartype == "integer" {
        number = number.round_ties_even();
        if !(f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&number) {
            return Err(invalid(name, text).with_hint("It is out of range for an integer."));
        }
        (number as i32).to_string()
    } else {
        six_digits(number)
    };
    let bound = |bound: Option<&str>| bound.and_then(|bound| bound.parse::<f64>().ok());
    if bound(min).zip(bound(max)).is_some_and(|(least, most)| (least..=most).contains(&number)) {
        return Ok(printed);
    }
    let unit = definition.unit.map(|unit| format!(" {unit}")).unwrap_or_default();
    let message = format!(
        "{printed}{unit} is outside the valid range for parameter \"{name}\" ({} .. {})",
        min.unwrap_or_default(),
        max.unwrap_or_default()
    );
    Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message))
}

/// A positive value in the largest unit that it is a whole number of.
pub(super) fn with_unit(definition: &Definition, setting: &str) -> Option<String> {
    let (units, own) = units(definition)?;
    let amount = setting.parse::<f64>().ok().filter(|number| *number > 0.0)? * own;
    let is_whole = |size: f64| ((amount / size).round() * size / amount - 1.0).abs() < 1e-12;
    let (name, size) = units.iter().find(|(_, size)| is_whole(*size)).or(units.last())?;
    Some(match definition.vartype {
        "integer" => format!("{}{name}", amount / size),
        _ => format!("{}{name}", six_digits(amount / size)),
    })
}

/// C's `%g`.
fn six_digits(number: f64) -> String {
    let scientific = format!("{number:.5e}");
    let Some((digits, exponent)) = scientific.split_once('e') else { return scientific };
    match (exponent.parse::<i32>(), scientific.parse::<f64>()) {
        (Ok(-4..6), Ok(rounded)) => rounded.to_string(),
        (Ok(exponent), _) => {
            format!("{}e{exponent:+03}", digits.trim_end_matches('0').trim_end_matches('.'))
        }
        (Err(_), _) => scientific,
    }
}
