//! The operators and functions that the model knows, with PostgreSQL's meaning.

use bigdecimal::{BigDecimal, RoundingMode, Zero};
use chrono::{Datelike, Months, NaiveDate, NaiveTime, TimeDelta, Timelike};

use super::{Datum, Known, UNSUPPORTED};

pub(super) const NAMES: [&str; 21] = [
    "abs",
    "ceiling",
    "char_length",
    "coalesce",
    "concat",
    "current_date",
    "current_timestamp",
    "date_trunc",
    "left",
    "length",
    "lower",
    "now",
    "nullif",
    "repeat",
    "replace",
    "right",
    "round",
    "split_part",
    "starts_with",
    "tagged",
    "upper",
];

/// What `extract` can take from a time.
pub(super) const FIELDS: [&str; 7] = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "DOW", "ISODOW"];

const MAX_REPEATS: i64 = 10_000;

pub(super) fn apply(name: &str, arguments: &[Datum]) -> Known<Datum> {
    use Datum::{Array, Bool, Null};
    Ok(match (name, arguments) {
        ("=" | "<>" | "<" | "<=" | ">" | ">=", [a, b]) => a.compare(name, b)?.into(),
        ("SAME", [a, b]) => Bool(a.compare("=", b)?.unwrap_or(a == b)),
        ("NOT", [a]) => a.truth()?.map(|truth| !truth).into(),
        // To PostgreSQL a record of NULLs is NULL.
        ("IS NULL", [Datum::Opaque(text)]) if text.starts_with('(') => return Err(UNSUPPORTED),
        ("IS NULL", [a]) => Bool(*a == Null),
        ("IS TRUE" | "IS FALSE", [a]) => Bool(a.truth()? == Some(name == "IS TRUE")),
        ("ARRAY", items) => Array(items.into()),
        ("EXISTS", [Array(rows)]) => Bool(!rows.is_empty()),
        ("ONLY", [Array(rows)]) if rows.len() <= 1 => rows.first().cloned().unwrap_or(Null),
        ("coalesce", all) => all.iter().find(|value| **value != Null).cloned().unwrap_or(Null),
        ("nullif", [a, b]) if a.compare("=", b)? == Some(true) => Null,
        ("nullif", [a, _]) => a.clone(),
        ("concat", all) => Datum::Text(
            all.iter()
                .filter(|value| **value != Null)
                .map(text)
                .collect::<Option<_>>()
                .ok_or(UNSUPPORTED)?,
        ),
        ("||", [Array(_), _] | [_, Array(_)]) => return Err(UNSUPPORTED),
        _ if arguments.contains(&Null) => Null,
        ("&&" | "@>", [Array(held), Array(wanted)]) | ("<@", [Array(wanted), Array(held)]) => {
            let mut found = Vec::new();
            for item in wanted.iter() {
                let equal = held.iter().map(|own| own.compare("=", item));
                found.push(equal.collect::<Known<Vec<_>>>()?.contains(&Some(true)));
            }
            Bool(if name == "&&" { found.contains(&true) } else { !found.contains(&false) })
        }
        _ => of_numbers(name, arguments)
            .or_else(|| of_times(name, arguments))
            .or_else(|| of_text(name, arguments))
            .ok_or(UNSUPPORTED)?,
    })
}

fn of_numbers(name: &str, arguments: &[Datum]) -> Option<Datum> {
    use Datum::{Decimal, Int};
    let rounded =
        |number: &BigDecimal, scale, mode| Some(Decimal(number.with_scale_round(scale, mode)));
    match (name, arguments) {
        ("-", [a]) => of_numbers("-", &[Int(0), a.clone()]),
        ("+", [Int(a), Int(b)]) => a.checked_add(*b).map(Int),
        ("-", [Int(a), Int(b)]) => a.checked_sub(*b).map(Int),
        ("*", [Int(a), Int(b)]) => a.checked_mul(*b).map(Int),
        ("/", [Int(a), Int(b)]) => a.checked_div(*b).map(Int),
        ("%", [Int(a), Int(b)]) => a.checked_rem(*b).map(Int),
        ("abs", [Int(a)]) => a.checked_abs().map(Int),
        ("abs", [Decimal(a)]) => Some(Decimal(a.abs())),
        ("floor", [a]) => rounded(&a.decimal()?, 0, RoundingMode::Floor),
        ("ceil" | "ceiling", [a]) => rounded(&a.decimal()?, 0, RoundingMode::Ceiling),
        ("round", [a]) => rounded(&a.decimal()?, 0, RoundingMode::HalfUp),
        ("round", [a, Int(scale @ -40..=40)]) => {
            rounded(&a.decimal()?, *scale, RoundingMode::HalfUp)
        }
        (_, [a, b]) => {
            let (a, b) = a.decimal().zip(b.decimal())?;
            Some(Decimal(match name {
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                // Engines cut a quotient at different digits, so only a short one is certain.
                "/" if !b.is_zero() => Some((a / b).normalized())
                    .filter(|exact| exact.fractional_digit_count() <= 12 && exact.digits() <= 16)?,
                _ => return None,
            }))
        }
        _ => None,
    }
}

/// The first day of the year, or of the month.
pub(super) fn start_of(unit: &str, date: NaiveDate) -> Option<NaiveDate> {
    match unit {
        "year" => date.with_ordinal(1),
        "month" => date.with_day(1),
        "day" => Some(date),
        _ => None,
    }
}

fn of_times(name: &str, arguments: &[Datum]) -> Option<Datum> {
    use Datum::{Date, Int, Literal, Moment, Span};
    let sign: i8 = if name == "-" { -1 } else { 1 };
    match (name, arguments) {
        ("-", [Date(a), Date(b)]) => Some(Int((*a - *b).num_days())),
        ("+" | "-", [Date(date), Int(days)]) => {
            date.checked_add_signed(TimeDelta::try_days(days.checked_mul(sign.into())?)?).map(Date)
        }
        ("+" | "-", [time, Span(months, rest)]) => {
            let moment = time.moment()?;
            let step = Months::new(months.unsigned_abs());
            let moved = match (*months < 0) == (sign < 0) {
                true => moment.checked_add_months(step),
                false => moment.checked_sub_months(step),
            };
            moved?.checked_add_signed(rest.checked_mul(sign.into())?).map(Moment)
        }
        ("date_trunc", [Literal(unit), time]) => {
            Some(Moment(start_of(unit, time.moment()?.date())?.and_time(NaiveTime::MIN)))
        }
        ("YEAR", [time]) => Some(Datum::Decimal(time.moment()?.year().into())),
        (_, [time]) => {
            let moment = time.moment()?;
            let number = match name {
                "MONTH" => moment.month(),
                "DAY" => moment.day(),
                "HOUR" => moment.hour(),
                "MINUTE" => moment.minute(),
                "DOW" => moment.weekday().num_days_from_sunday(),
                "ISODOW" => moment.weekday().number_from_monday(),
                _ => return None,
            };
            Some(Datum::Decimal(number.into()))
        }
        _ => None,
    }
}

fn text(datum: &Datum) -> Option<String> {
    match datum {
        Datum::Text(text) | Datum::Literal(text) => Some(text.clone()),
        Datum::Int(number) => Some(number.to_string()),
        _ => None,
    }
}

fn of_text(name: &str, arguments: &[Datum]) -> Option<Datum> {
    use Datum::{Bool, Int};
    let (first, rest) = arguments.split_first()?;
    let whole = text(first)?;
    let length = i64::try_from(whole.chars().count()).ok()?;
    // From the character at `start` to before the one at `end`, counted from 0.
    let part = |start: i64, end: i64| {
        (0..)
            .zip(whole.chars())
            .filter(|(at, _)| (start..end).contains(at))
            .map(|(_, c)| c)
            .collect()
    };
    Some(Datum::Text(match (name, rest) {
        ("length" | "char_length", []) => return Some(Int(length)),
        ("LIKE", [pattern]) => return Some(Bool(like(&whole, &text(pattern)?)?)),
        ("starts_with", [start]) => return Some(Bool(whole.starts_with(&text(start)?))),
        ("||", [other]) => whole + &text(other)?,
        // Beyond ASCII, case depends on the engine's locale.
        ("lower", []) if whole.is_ascii() => whole.to_ascii_lowercase(),
        ("upper", []) if whole.is_ascii() => whole.to_ascii_uppercase(),
        ("left", [Int(count)]) => part(0, if *count < 0 { length + count } else { *count }),
        ("right", [Int(count)]) => {
            part(if *count < 0 { count.checked_neg()? } else { length - count }, length)
        }
        ("substr", [Int(start)]) => part(start.checked_sub(1)?, length),
        ("substr", [Int(start), Int(count @ 0..)]) => {
            part(start.checked_sub(1)?, start.checked_add(count - 1)?)
        }
        ("repeat", [Int(times @ ..=MAX_REPEATS)]) => {
            whole.repeat(usize::try_from(*times).unwrap_or(0))
        }
        ("replace", [from, to]) => {
            whole.replace(&text(from).filter(|sought| !sought.is_empty())?, &text(to)?)
        }
        ("split_part", [separator, Int(field @ 1..)]) => {
            let separator = text(separator).filter(|sought| !sought.is_empty())?;
            whole
                .split(&separator)
                .nth(usize::try_from(field - 1).ok()?)
                .unwrap_or_default()
                .to_owned()
        }
        _ => return None,
    }))
}

fn like(text: &str, pattern: &str) -> Option<bool> {
    let text: Vec<char> = text.chars().collect();
    // The numbers of characters that the pattern so far can have matched, in order.
    let mut matched = vec![0];
    let mut symbols = pattern.chars();
    while let Some(symbol) = symbols.next() {
        let wanted = if symbol == '\\' { symbols.next()? } else { symbol };
        let fits = |at: &usize| text.get(*at).is_some_and(|c| symbol == '_' || *c == wanted);
        matched = match symbol {
            '%' => matched.first().map(|least| (*least..=text.len()).collect()).unwrap_or_default(),
            _ => matched.into_iter().filter(fits).map(|at| at + 1).collect(),
        };
    }
    Some(matched.contains(&text.len()))
}
