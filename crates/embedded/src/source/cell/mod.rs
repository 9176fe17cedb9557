//! Values written as text, in the spellings that people and spreadsheets use.
//!
//! `number` and `date` read the common spellings, and `calendar` the one that a contract declares.

mod calendar;
pub(crate) mod date;
pub(crate) mod number;

use pactgate_sql::value::{Type, Value, Zone, fit_integer};

pub(crate) use calendar::Calendar;
use number::Number;

/// What is wrong with a cell, as the `problem` of a `TableError`: a cause and a fix, without the
/// cell's text.
pub(crate) type Problem = String;

/// A column's conventions, which one cell alone cannot show.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spelling {
    pub decimal_comma: bool,
    pub day_first: bool,
    pub calendar: Calendar,
}

/// Reads one cell.
pub(crate) fn read(text: &str, ty: &Type, spelling: &Spelling) -> Result<Value, Problem> {
    if text.contains('\0') {
        return Err("the value holds a NUL character, which text cannot; remove it".to_owned());
    }
    let text = if matches!(ty, Type::Text | Type::Other(_)) { text } else { text.trim() };
    if text.is_empty() {
        return Ok(Value::Null);
    }
    let Spelling { calendar, day_first, .. } = spelling;
    let moment = || match calendar.read(text) {
        Some(moment) => Ok(moment),
        None if calendar.is_unusual => {
            Err("the value is not in its column's `format`; correct one of them")
        }
        None => date::read(text, *day_first),
    };
    Ok(match ty {
        Type::Text | Type::Other(_) => Value::Text(text.to_owned()),
        Type::Bool => Value::Bool(boolean(text)?),
        Type::Date => Value::Date(moment()?.day()?),
        Type::Timestamp => Value::Timestamp(moment()?.on_clock(calendar.zone)?),
        Type::TimestampTz => Value::Timestamp(moment()?.utc(calendar.zone)?),
        Type::Time => Value::Time(date::time_of_day(text)?),
        _ if ty.is_float() && number::is_special(text) => parse(text, ty)?,
        _ if ty.is_number() => fit(&number::read(text, spelling.decimal_comma)?, ty)?,
        _ => parse(text, ty)?,
    })
}

fn parse(text: &str, ty: &Type) -> Result<Value, Problem> {
    Value::parse(text, ty, Zone::UTC)
        .map_err(|_| format!("the value is not a valid {ty}; correct it, or declare another type"))
}

fn boolean(text: &str) -> Result<bool, &'static str> {
    let among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if among(["true", "t", "yes", "y", "on", "1"]) {
        Ok(true)
    } else if among(["false", "f", "no", "n", "off", "0"]) {
        Ok(false)
    } else {
        Err("the value is not a boolean; write true or false, or leave it empty")
    }
}

/// The decimals that a `numeric` without digits keeps in Arrow.
const FREE_SCALE: usize = 36;
/// The digits that it keeps before the point.
const FREE_WHOLE: usize = 40;

/// Gives a number its type, without rounding it.
fn fit(number: &Number, ty: &Type) -> Result<Value, Problem> {
    let too_large = || format!("the value is out of range for {ty}; declare a wider type");
    if !ty.is_float() {
        let (whole, scale) = ty.digits().map_or((FREE_WHOLE, FREE_SCALE), |digits| {
            (usize::from(digits.precision.saturating_sub(digits.scale)), usize::from(digits.scale))
        });
        if number.fraction.trim_end_matches('0').len() > scale {
            return Err(format!(
                "the value has more decimals than the {scale} of this {ty} column; \
                 round it, or declare a numeric with a larger scale"
            ));
        }
        if number.whole.len() > whole {
            return Err(too_large());
        }
    }
    let value = if ty.is_integer() {
        number.integer().and_then(|integer| fit_integer(integer, ty).ok())
    } else {
        Value::parse(&number.plain(), ty, Zone::UTC).ok()
    };
    value.ok_or_else(too_large)
}
