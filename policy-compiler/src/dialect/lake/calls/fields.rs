//! `extract`, `date_trunc` and `to_char`: the fields of a date, taken out, cut off or printed.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use pactgate_sql::error::Result;
use pactgate_sql::functions::Call;
use pactgate_sql::functions::date_fields::{Unit, unit};
use pactgate_sql::functions::date_formats::{Field, Token, tokens, word};
use pactgate_sql::value::{Interval, Type, Value, Zone};

use super::super::writer::Writer;
use super::Operand;
use super::calendar::{DAY, SECOND};
use super::dates::with_parts;
use super::numbers::NUMERIC;

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<String>> {
    match (name, operands) {
        (
            "extract" | "date_part" | "date_trunc",
            [Operand { value: Some(written), .. }, source, zone @ ..],
        ) => {
            let zone = match zone.first().map(Operand::text) {
                None => call.zone,
                Some(Some(name)) => Zone::parse_operand(name)?,
                Some(None) => return Ok(None),
            };
            // The kernel knows which units a type has, and Postgres's error for the others.
            let sample = [written.clone(), sample(source.ty), Value::Text("UTC".to_owned())];
            (call.row)(sample.get(..operands.len()).unwrap_or_default(), call)?;
            let unit = unit(&sample, call)?;
            Ok(if name == "date_trunc" {
                truncated(w, unit, source, zone)
            } else {
                extracted(w, unit, source, call)
            })
        }
        ("to_char", [moment, format])
            if matches!(moment.ty, Type::Timestamp | Type::TimestampTz) =>
        {
            format
                .text()
                .map(|format| formatted(w, &on_the_clock(w, moment, call.zone), format))
                .transpose()
        }
        _ => Ok(None),
    }
}

fn sample(ty: &Type) -> Value {
    match ty {
        Type::Date => Value::Date(NaiveDate::default()),
        Type::Time => Value::Time(NaiveTime::MIN),
        Type::Interval => Value::Interval(Interval::default()),
        _ => Value::Timestamp(NaiveDateTime::default()),
    }
}

fn on_the_clock(w: &Writer, source: &Operand<'_>, zone: Zone) -> String {
    match source.ty {
        Type::TimestampTz => w.local(source, zone),
        Type::Time => w.timestamp_at(source),
        _ => source.to_string(),
    }
}

/// A field that is a whole number.
fn whole(w: &Writer, unit: Unit, x: &str) -> Option<String> {
    let year = format!("year({x})");
    Some(match unit {
        Unit::Microsecond => format!("({} % {})", w.time_of_day(x), 60 * SECOND),
        Unit::Minute => format!("minute({x})"),
        Unit::Hour => format!("hour({x})"),
        Unit::Day => format!("day({x})"),
        Unit::Week => format!("{}({x})", w.pick("week", "weekofyear")),
        Unit::Month => format!("month({x})"),
        Unit::Quarter => format!("quarter({x})"),
        Unit::Year => year,
        Unit::Decade => w.quotient(&year, 10),
        Unit::Century => w.quotient(&format!("({year} + 99)"), 100),
        Unit::Millennium => w.quotient(&format!("({year} + 999)"), 1000),
        Unit::DayOfWeek => format!("({} % 7)", whole(w, Unit::IsoDayOfWeek, x)?),
        Unit::IsoDayOfWeek => w.pick(format!("day_of_week({x})"), format!("(weekday({x}) + 1)")),
        Unit::DayOfYear => format!("{}({x})", w.pick("day_of_year", "dayofyear")),
        Unit::IsoYear => {
            w.pick(format!("year_of_week({x})"), format!("extract(YEAROFWEEK FROM {x})"))
        }
        _ => return None,
    })
}

fn extracted(w: &Writer, unit: Unit, source: &Operand<'_>, call: &Call) -> Option<String> {
    let divisor = match unit {
        Unit::Second | Unit::Epoch => SECOND,
        Unit::Millisecond => 1000,
        _ => 1,
    };
    let count = match (source.ty, unit) {
        (Type::Interval, _) => {
            of_interval(w, unit, ["0"; 3])?;
            with_parts(w, source, "", |parts| of_interval(w, unit, parts).unwrap_or_default())
        }
        (Type::Date, Unit::Epoch) => w.micros(&w.cast(source, &Type::Timestamp)),
        (_, Unit::Epoch) => w.micros(&on_the_clock(w, source, Zone::UTC)),
        (_, Unit::Second | Unit::Millisecond) => {
            whole(w, Unit::Microsecond, &on_the_clock(w, source, call.zone))?
        }
        _ => whole(w, unit, &on_the_clock(w, source, call.zone))?,
    };
    let ty = if call.returns.is_float() { &Type::Float8 } else { NUMERIC };
    let count = w.cast(&count, ty);
    Some(if divisor == 1 {
        count
    } else {
        format!("({count} / {})", w.cast(&divisor.to_string(), ty))
    })
}

/// In microseconds, for the units that have a fraction.
fn of_interval(w: &Writer, unit: Unit, [months, days, micros]: [&str; 3]) -> Option<String> {
    Some(match unit {
        Unit::Microsecond | Unit::Millisecond | Unit::Second => {
            format!("{micros} % {}", 60 * SECOND)
        }
        Unit::Minute => format!("{} % 60", w.quotient(micros, 60 * SECOND)),
        Unit::Hour => w.quotient(micros, 3600 * SECOND),
        Unit::Day => days.to_owned(),
        Unit::Month => format!("{months} % 12"),
        Unit::Year => w.quotient(months, 12),
        Unit::Epoch => {
            let years = format!("CAST({} AS DECIMAL(12, 0))", w.quotient(months, 12));
            format!(
                "{years} * {} + ({months} % 12 * 30 + {days}) * {DAY} + {micros}",
                DAY * 1461 / 4
            )
        }
        _ => return None,
    })
}

fn truncated(w: &Writer, unit: Unit, source: &Operand<'_>, zone: Zone) -> Option<String> {
    let (name, on_calendar) = match unit {
        _ if source.ty == &Type::Interval => return None,
        Unit::Microsecond => return Some(source.to_string()),
        Unit::Millisecond => ("millisecond", false),
        Unit::Second => ("second", false),
        Unit::Minute => ("minute", false),
        Unit::Hour => ("hour", false),
        Unit::Day => ("day", true),
        Unit::Week => ("week", true),
        Unit::Month => ("month", true),
        Unit::Quarter => ("quarter", true),
        Unit::Year => ("year", true),
        _ => return None,
    };
    Some(match source.ty {
        Type::Timestamp => w.truncated(name, source),
        _ if on_calendar || zone == Zone::UTC => {
            w.instant(&w.truncated(name, &w.local(source, zone)), zone)
        }
        // Within a day the offset stays, even in an hour that the clock repeats.
        _ => w.share(source, |instant| {
            let local = w.local(instant, zone);
            let offset = w.between("second", &local, &w.local(instant, Zone::UTC));
            w.instant(&w.plus(&w.truncated(name, &local), "second", &offset), Zone::UTC)
        }),
    })
}

fn formatted(w: &Writer, moment: &str, format: &str) -> Result<String> {
    w.has_room(moment, format.len())?;
    let tokens = tokens(format)?;
    let pieces = |x: &str| {
        let piece = |token: &Token| match token {
            Token::Literal(symbol) => Ok(w.text(&symbol.to_string())),
            Token::Field(field) => {
                number(w, field, x).or_else(|| name(w, field, x)).ok_or(field.keyword)
            }
        };
        tokens.iter().map(piece).collect::<std::result::Result<Vec<_>, _>>()
    };
    match pieces("") {
        Err(keyword) => w.refuse(format_args!("{keyword} in to_char")),
        Ok(pieces) if pieces.is_empty() => Ok(w.cast("NULL", &Type::Text)),
        Ok(_) => Ok(w.share(moment, |x| {
            format!(
                "CASE WHEN {x} IS NOT NULL THEN concat('', {}) END",
                pieces(x).unwrap_or_default().join(", ")
            )
        })),
    }
}

fn number(w: &Writer, field: &Field, x: &str) -> Option<String> {
    let of = |unit| whole(w, unit, x);
    let (value, width) = match field.keyword {
        _ if field.ordinal.is_some() => return None,
        "YYYY" => (of(Unit::Year)?, 4),
        "YY" => (format!("{} % 100", of(Unit::Year)?), 2),
        "IYYY" => (of(Unit::IsoYear)?, 4),
        "Q" => (of(Unit::Quarter)?, 0),
        "MM" => (of(Unit::Month)?, 2),
        "WW" => (w.quotient(&format!("({} + 6)", of(Unit::DayOfYear)?), 7), 2),
        "W" => (w.quotient(&format!("({} + 6)", of(Unit::Day)?), 7), 0),
        "IW" => (of(Unit::Week)?, 2),
        "DDD" => (of(Unit::DayOfYear)?, 3),
        "DD" => (of(Unit::Day)?, 2),
        "D" => (format!("{} + 1", of(Unit::DayOfWeek)?), 0),
        "ID" => (of(Unit::IsoDayOfWeek)?, 0),
        "HH24" => (of(Unit::Hour)?, 2),
        "HH12" | "HH" => (format!("({} + 11) % 12 + 1", of(Unit::Hour)?), 2),
        "MI" => (of(Unit::Minute)?, 2),
        "SS" => (format!("second({x})"), 2),
        "MS" | "FF3" if !field.compact => {
            (format!("{} % 1000", w.quotient(&of(Unit::Microsecond)?, 1000)), 3)
        }
        "US" | "FF6" if !field.compact => (format!("{} % {SECOND}", of(Unit::Microsecond)?), 6),
        _ => return None,
    };
    let text = w.cast(&value, &Type::Text);
    Some(if width == 0 || field.compact { text } else { format!("lpad({text}, {width}, '0')") })
}

/// The kernel spells each month, weekday or half of the day, and the engine picks one.
fn name(w: &Writer, field: &Field, x: &str) -> Option<String> {
    // 2024 began on a Monday.
    let at = |month, day, hour| NaiveDate::from_ymd_opt(2024, month, day)?.and_hms_opt(hour, 0, 0);
    let (moments, index): (Vec<_>, _) = match field.keyword {
        "MONTH" | "MON" | "RM" => {
            ((1..=12).map(|month| at(month, 1, 0)).collect(), whole(w, Unit::Month, x)?)
        }
        "DAY" | "DY" => {
            ((1..=7).map(|day| at(1, day, 0)).collect(), whole(w, Unit::IsoDayOfWeek, x)?)
        }
        "AM" | "PM" | "A.M." | "P.M." => (
            vec![at(1, 1, 0), at(1, 1, 12)],
            format!("{} + 1", w.quotient(&whole(w, Unit::Hour, x)?, 12)),
        ),
        _ => return None,
    };
    let words: Option<Vec<String>> =
        moments.into_iter().map(|moment| Some(w.text(&word(field, moment?)?))).collect();
    Some(w.item(&w.array(&words?), &index))
}
