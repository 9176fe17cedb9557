//! `extract`, `date_trunc` and `to_char`: the fields of a date, taken out, cut off or printed.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use pactgate_sql::error::Result;
use pactgate_sql::functions::Call;
use pactgate_sql::functions::date_fields::{Unit, unit};
use pactgate_sql::functions::date_formats::{Field, Token, tokens, word};
use pactgate_sql::value::{Interval, Type, Value, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::types::NUMERIC;
use super::super::writer::Writer;
use super::Operand;
use super::calendar::{DAY, HOUR, MINUTE, SECOND};
use super::intervals::with_parts;

/// The year of an interval, which has 365.25 days.
const YEAR: i64 = DAY * 1461 / 4;

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    match (name, operands) {
        (
            "extract" | "date_part" | "date_trunc",
            [Operand { value: Some(written), .. }, source, zone @ ..],
        ) => {
            let zone = match zone.first().map(Operand::as_text) {
                None => call.zone,
                Some(Some(name)) => Zone::parse_operand(name)?,
                Some(None) => return Ok(None),
            };
            // The kernel knows which units a type has, and Postgres's error for the others.
            let mut sample =
                vec![written.clone(), sample(source.ty), Value::Text("UTC".to_owned())];
            sample.truncate(operands.len());
            (call.row)(&sample, call)?;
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
                .as_text()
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

fn on_the_clock(w: &Writer, source: &Operand<'_>, zone: Zone) -> Fragment {
    match source.ty {
        Type::TimestampTz => w.local(source, zone),
        Type::Time => w.timestamp_at(source),
        _ => source.sql.clone(),
    }
}

/// A field that is a whole number.
fn whole(w: &Writer, unit: Unit, x: &Fragment) -> Option<Fragment> {
    Some(match unit {
        Unit::Microsecond => sql!("({time} % {MINUTE})", time = w.time_of_day(x)),
        Unit::Minute => sql!("minute({x})", x),
        Unit::Hour => sql!("hour({x})", x),
        Unit::Day => sql!("day({x})", x),
        Unit::Week => Fragment::call(w.spellings.iso_week, &[x]),
        Unit::Month => sql!("month({x})", x),
        Unit::Quarter => sql!("quarter({x})", x),
        Unit::Year => sql!("year({x})", x),
        Unit::Decade => w.quotient_by(&sql!("year({x})", x), 10),
        Unit::Century => w.quotient_by(&sql!("(year({x}) + 99)", x), 100),
        Unit::Millennium => w.quotient_by(&sql!("(year({x}) + 999)", x), 1000),
        Unit::DayOfWeek => sql!("({day} % 7)", day = w.dialect.iso_day_of_week(x)),
        Unit::IsoDayOfWeek => w.dialect.iso_day_of_week(x),
        Unit::DayOfYear => Fragment::call(w.spellings.day_of_year, &[x]),
        Unit::IsoYear => w.dialect.iso_year(x),
        _ => return None,
    })
}

fn extracted(w: &Writer, unit: Unit, source: &Operand<'_>, call: &Call) -> Option<Fragment> {
    let divisor = match unit {
        Unit::Second | Unit::Epoch => SECOND,
        Unit::Millisecond => 1000,
        _ => 1,
    };
    let count = match (source.ty, unit) {
        (Type::Interval, _) => {
            let field = interval_field(unit)?;
            with_parts(w, source, "", |parts| field(w, parts))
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
        sql!("({count} / {per})", count, per = w.cast(&Fragment::number(divisor), ty))
    })
}

/// Prints a field from an interval's months, days and microseconds.
type IntervalField = fn(&Writer, [&Fragment; 3]) -> Fragment;

/// The field for a unit. One that has a fraction is given in microseconds.
fn interval_field(unit: Unit) -> Option<IntervalField> {
    let field: IntervalField = match unit {
        Unit::Microsecond | Unit::Millisecond | Unit::Second => {
            |_, [_, _, micros]| sql!("{micros} % {MINUTE}", micros)
        }
        Unit::Minute => |w, [_, _, micros]| sql!("{all} % 60", all = w.quotient_by(micros, MINUTE)),
        Unit::Hour => |w, [_, _, micros]| w.quotient_by(micros, HOUR),
        Unit::Day => |_, [_, days, _]| days.clone(),
        Unit::Month => |_, [months, _, _]| sql!("{months} % 12", months),
        Unit::Year => |w, [months, _, _]| w.quotient_by(months, 12),
        Unit::Decade => |w, [months, _, _]| w.quotient_by(months, 120),
        Unit::Century => |w, [months, _, _]| w.quotient_by(months, 1200),
        Unit::Millennium => |w, [months, _, _]| w.quotient_by(months, 12_000),
        Unit::Epoch => |w, [months, days, micros]| {
            let years = sql!("CAST({all} AS DECIMAL(12, 0))", all = w.quotient_by(months, 12));
            let days = sql!("({months} % 12 * 30 + {days})", months, days);
            sql!("{years} * {YEAR} + {days} * {DAY} + {micros}", years, days, micros)
        },
        _ => return None,
    };
    Some(field)
}

fn truncated(w: &Writer, unit: Unit, source: &Operand<'_>, zone: Zone) -> Option<Fragment> {
    let (name, on_calendar) = match unit {
        _ if source.ty == &Type::Interval => return truncated_interval(w, unit, source),
        Unit::Microsecond => return Some(source.sql.clone()),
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
            let offset = w.dialect.between("second", &local, &w.local(instant, Zone::UTC));
            w.instant(&w.dialect.plus(&w.truncated(name, &local), "second", &offset), Zone::UTC)
        }),
    })
}

fn truncated_interval(w: &Writer, unit: Unit, source: &Operand<'_>) -> Option<Fragment> {
    // What each of the three parts is cut to a multiple of, or 0 if it is dropped.
    let steps: [i64; 3] = match unit {
        Unit::Microsecond => [1, 1, 1],
        Unit::Millisecond => [1, 1, 1000],
        Unit::Second => [1, 1, SECOND],
        Unit::Minute => [1, 1, MINUTE],
        Unit::Hour => [1, 1, HOUR],
        Unit::Day => [1, 1, 0],
        Unit::Month => [1, 0, 0],
        Unit::Quarter => [3, 0, 0],
        Unit::Year => [12, 0, 0],
        _ => return None,
    };
    let steps = w.interval(steps.map(Fragment::number));
    Some(sql!(
        "zip_with({source}, {steps}, (_a, _b) -> CASE WHEN _b = 0 THEN 0 ELSE _a - _a % _b END)",
        source,
        steps
    ))
}

fn formatted(w: &Writer, moment: &Fragment, format: &str) -> Result<Fragment> {
    w.has_room(moment, format.len())?;
    let tokens = tokens(format)?;
    if tokens.is_empty() {
        return Ok(w.null(&Type::Text));
    }
    w.try_share(moment, |x| {
        let piece = |token: &Token| match token {
            Token::Literal(symbol) => Ok(w.text(&symbol.to_string())),
            Token::Field(field) => match number(w, field, x).or_else(|| name(w, field, x)) {
                Some(printed) => Ok(printed),
                None => w.refuse(format_args!("{} in to_char", field.keyword)),
            },
        };
        let pieces: Vec<Fragment> = tokens.iter().map(piece).collect::<Result<_>>()?;
        let list = Fragment::list(&pieces);
        Ok(sql!("CASE WHEN {x} IS NOT NULL THEN concat('', {list}) END", x, list))
    })
}

fn number(w: &Writer, field: &Field, x: &Fragment) -> Option<Fragment> {
    let of = |unit| whole(w, unit, x);
    let (value, width) = match field.keyword {
        _ if field.ordinal.is_some() => return None,
        "YYYY" => (of(Unit::Year)?, 4),
        "YY" => (sql!("{year} % 100", year = of(Unit::Year)?), 2),
        "CC" => (of(Unit::Century)?, 2),
        "SSSS" | "SSSSS" => (w.quotient_by(&w.time_of_day(x), SECOND), 0),
        "IYYY" => (of(Unit::IsoYear)?, 4),
        "Q" => (of(Unit::Quarter)?, 0),
        "MM" => (of(Unit::Month)?, 2),
        "WW" => (w.quotient_by(&sql!("({day} + 6)", day = of(Unit::DayOfYear)?), 7), 2),
        "W" => (w.quotient_by(&sql!("({day} + 6)", day = of(Unit::Day)?), 7), 0),
        "IW" => (of(Unit::Week)?, 2),
        "DDD" => (of(Unit::DayOfYear)?, 3),
        "DD" => (of(Unit::Day)?, 2),
        "D" => (sql!("{day} + 1", day = of(Unit::DayOfWeek)?), 0),
        "ID" => (of(Unit::IsoDayOfWeek)?, 0),
        "HH24" => (of(Unit::Hour)?, 2),
        "HH12" | "HH" => (sql!("({hour} + 11) % 12 + 1", hour = of(Unit::Hour)?), 2),
        "MI" => (of(Unit::Minute)?, 2),
        "SS" => (sql!("second({x})", x), 2),
        "MS" | "FF3" if !field.compact => {
            (sql!("{millis} % 1000", millis = w.quotient_by(&of(Unit::Microsecond)?, 1000)), 3)
        }
        "US" | "FF6" if !field.compact => {
            (sql!("{micros} % {SECOND}", micros = of(Unit::Microsecond)?), 6)
        }
        _ => return None,
    };
    let text = w.cast(&value, &Type::Text);
    Some(if width == 0 || field.compact { text } else { sql!("lpad({text}, {width}, '0')", text) })
}

/// The name of a month, a weekday or a half of the day. The kernel spells them all, and the engine
/// picks one.
fn name(w: &Writer, field: &Field, x: &Fragment) -> Option<Fragment> {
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
            sql!("{half} + 1", half = w.quotient_by(&whole(w, Unit::Hour, x)?, 12)),
        ),
        _ => return None,
    };
    let words: Option<Vec<Fragment>> =
        moments.into_iter().map(|moment| Some(w.text(&word(field, moment?)?))).collect();
    Some(w.item(&w.array(&words?), &index))
}
