//! `extract`, `date_part` and `date_trunc`.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime};

use super::arguments::{Arguments, argument_type, invalid_parameter};
use super::call::BatchKernel::Calendar;
use super::call::{Call, mistyped};
use super::dates::{calendar_date, epoch_micros, julian_day, plus_micros, time_micros, zone_of};
use super::intervals::{DAY, HOUR, MINUTE, SECOND};
use super::table::Kind::{self, Date, Each, Float8, Numeric, Text, Time, Timestamp, TimestampTz};
use super::table::{Overload, TIMESTAMPS, fallible};
use crate::error::{Result, SqlError};
use crate::value::{Interval, Type, Value, Zone};

const SOURCES: &[Kind] = &[Date, Time, Timestamp, TimestampTz, Kind::Interval];

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("extract", &[Text, Each], Numeric, extract).each(SOURCES).batch(Calendar),
    fallible("date_part", &[Text, Each], Float8, extract).each(SOURCES).batch(Calendar),
    fallible("date_trunc", &[Text, Each], Each, truncate).each(TIMESTAMPS).batch(Calendar),
    fallible("date_trunc", &[Text, TimestampTz, Text], TimestampTz, truncate),
    fallible("date_trunc", &[Text, Kind::Interval], Kind::Interval, truncate_interval),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    Zone,
    ZoneHour,
    ZoneMinute,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Julian,
    Epoch,
}

impl Unit {
    /// The length of a unit of the clock, in microseconds.
    fn micros(self) -> Option<i64> {
        match self {
            Self::Microsecond => Some(1),
            Self::Millisecond => Some(1000),
            Self::Second => Some(SECOND),
            Self::Minute => Some(MINUTE),
            Self::Hour => Some(HOUR),
            _ => None,
        }
    }

    /// The length of a unit that is a whole number of months.
    fn months(self) -> Option<i32> {
        match self {
            Self::Month => Some(1),
            Self::Quarter => Some(3),
            Self::Year => Some(12),
            Self::Decade => Some(120),
            Self::Century => Some(1200),
            Self::Millennium => Some(12_000),
            _ => None,
        }
    }
}

/// The unit that the first argument names. Postgres reads only its first ten letters.
pub fn unit(args: &[Value], call: &Call) -> Result<Unit> {
    let name = args.text(0)?.to_ascii_lowercase();
    let extracts = call.returns.is_number();
    Ok(match name.get(..10).unwrap_or(&name) {
        "microsecon" | "us" | "usec" | "usecs" | "usecond" | "useconds" => Unit::Microsecond,
        "millisecon" | "ms" | "msec" | "msecs" | "msecond" | "mseconds" => Unit::Millisecond,
        "second" | "seconds" | "s" | "sec" | "secs" => Unit::Second,
        "minute" | "minutes" | "m" | "min" | "mins" => Unit::Minute,
        "hour" | "hours" | "h" | "hr" | "hrs" => Unit::Hour,
        "day" | "days" | "d" => Unit::Day,
        "week" | "weeks" | "w" => Unit::Week,
        "month" | "months" | "mon" | "mons" => Unit::Month,
        "quarter" | "qtr" => Unit::Quarter,
        "year" | "years" | "y" | "yr" | "yrs" => Unit::Year,
        "decade" | "decades" | "dec" | "decs" => Unit::Decade,
        "century" | "centuries" | "c" | "cent" => Unit::Century,
        "millennium" | "millennia" | "mil" | "mils" => Unit::Millennium,
        "timezone" => Unit::Zone,
        "timezone_h" => Unit::ZoneHour,
        "timezone_m" => Unit::ZoneMinute,
        "dow" if extracts => Unit::DayOfWeek,
        "isodow" if extracts => Unit::IsoDayOfWeek,
        "doy" if extracts => Unit::DayOfYear,
        "isoyear" if extracts => Unit::IsoYear,
        "julian" | "j" | "jd" if extracts => Unit::Julian,
        "epoch" if extracts => Unit::Epoch,
        _ => {
            let ty = argument_type(call, 1)?;
            return Err(invalid_parameter(format!("unit \"{name}\" not recognized for type {ty}")));
        }
    })
}

fn unsuitable(args: &[Value], call: &Call) -> SqlError {
    match (args.optional_text(0), call.arguments.get(1)) {
        (Some(name), Some(ty)) => {
            SqlError::unsupported(format_args!("unit \"{name}\" for type {ty}"))
        }
        _ => mistyped(call),
    }
}

/// A field both exactly, for `extract`, and as `date_part` arrives at it in floats.
pub(super) struct Field {
    pub digits: i128,
    /// How many of the digits are after the point.
    pub scale: i32,
    pub float: f64,
}

impl Field {
    fn whole(value: i64) -> Self {
        Self { digits: value.into(), scale: 0, float: value as f64 }
    }

    fn seconds(micros: i128, float: f64) -> Self {
        Self { digits: micros, scale: 6, float }
    }

    fn epoch(micros: i64) -> Self {
        Self::seconds(i128::from(micros), micros as f64 / 1e6)
    }
}

fn extract(args: &[Value], call: &Call) -> Result<Value> {
    let found = field(unit(args, call)?, args.value(1)?, call)?;
    let Field { digits, scale, float } = found.ok_or_else(|| unsuitable(args, call))?;
    Ok(match call.returns {
        Type::Float8 => Value::Float(float),
        _ => Value::Numeric(BigDecimal::new(BigInt::from(digits), scale.into())),
    })
}

/// `None` if the source has no such field.
pub(super) fn field(unit: Unit, source: &Value, call: &Call) -> Result<Option<Field>> {
    let as_float = call.returns == Type::Float8;
    Ok(match *source {
        Value::Time(time) if unit == Unit::Epoch => Some(Field::epoch(time_micros(time))),
        Value::Time(time) => clock_field(unit, time_micros(time)),
        Value::Interval(interval) => interval_field(unit, interval),
        // `date_part` reads a date as its midnight, but to `extract` it has no clock.
        Value::Date(date) if unit != Unit::Epoch && !(as_float && unit.micros().is_some()) => {
            calendar_field(unit, date).map(Field::whole)
        }
        _ => timestamp_field(unit, std::slice::from_ref(source).timestamp(0)?, call)?,
    })
}

fn clock_field(unit: Unit, micros: i64) -> Option<Field> {
    let within_minute = micros % MINUTE;
    let (seconds, fraction) = ((within_minute / SECOND) as f64, (micros % SECOND) as f64);
    Some(match unit {
        Unit::Microsecond => Field::whole(within_minute),
        Unit::Millisecond => {
            Field { digits: within_minute.into(), scale: 3, float: seconds * 1e3 + fraction / 1e3 }
        }
        Unit::Second => Field::seconds(i128::from(within_minute), seconds + fraction / 1e6),
        Unit::Minute => Field::whole(micros % HOUR / MINUTE),
        Unit::Hour => Field::whole(micros / HOUR),
        _ => return None,
    })
}

fn calendar_field(unit: Unit, date: NaiveDate) -> Option<i64> {
    // There is no year, century or millennium 0.
    let skip_zero = |count: i64| if count > 0 { count } else { count - 1 };
    let year = i64::from(date.year());
    Some(match unit {
        Unit::Day => i64::from(date.day()),
        Unit::Week => i64::from(date.iso_week().week()),
        Unit::Month => i64::from(date.month()),
        Unit::Quarter => i64::from(date.month0() / 3 + 1),
        Unit::Year => skip_zero(year),
        Unit::Decade => year.div_euclid(10),
        Unit::Century => skip_zero((year + 99).div_euclid(100)),
        Unit::Millennium => skip_zero((year + 999).div_euclid(1000)),
        Unit::DayOfWeek => i64::from(date.weekday().num_days_from_sunday()),
        Unit::IsoDayOfWeek => i64::from(date.weekday().number_from_monday()),
        Unit::DayOfYear => i64::from(date.ordinal()),
        Unit::IsoYear => skip_zero(i64::from(date.iso_week().year())),
        Unit::Julian => julian_day(date),
        _ => return None,
    })
}

fn timestamp_field(unit: Unit, moment: NaiveDateTime, call: &Call) -> Result<Option<Field>> {
    let local = zone_of(call).to_local(moment)?;
    let offset = || {
        call.arguments
            .contains(&Type::TimestampTz)
            .then(|| i64::from(call.zone.offset_seconds(moment)))
    };
    Ok(match unit {
        Unit::Epoch => Some(Field::epoch(epoch_micros(moment))),
        Unit::Zone => offset().map(Field::whole),
        Unit::ZoneHour => offset().map(|seconds| Field::whole(seconds / 3600)),
        Unit::ZoneMinute => offset().map(|seconds| Field::whole(seconds / 60 % 60)),
        // A timestamp's Julian date has a fraction.
        Unit::Julian => None,
        _ => clock_field(unit, time_micros(local.time()))
            .or_else(|| calendar_field(unit, local.date()).map(Field::whole)),
    })
}

fn interval_field(unit: Unit, interval: Interval) -> Option<Field> {
    let (months, days) = (i64::from(interval.months), i64::from(interval.days));
    match unit {
        Unit::Day => Some(Field::whole(days)),
        Unit::Month => Some(Field::whole(months % 12)),
        Unit::Quarter => Some(Field::whole(months % 12 / 3 + 1)),
        Unit::Epoch => {
            // A year counts as 365.25 days, and a month left over as 30.
            let seconds = [months / 12 * 31_557_600, months % 12 * 2_592_000, days * 86_400];
            let micros = i128::from(seconds.iter().sum::<i64>()) * i128::from(SECOND)
                + i128::from(interval.micros);
            let float =
                seconds.iter().fold(interval.micros as f64 / 1e6, |sum, &part| sum + part as f64);
            Some(Field::seconds(micros, float))
        }
        _ => match unit.months() {
            Some(length) => Some(Field::whole(months / i64::from(length))),
            None => clock_field(unit, interval.micros),
        },
    }
}

fn truncate(args: &[Value], call: &Call) -> Result<Value> {
    let unit = unit(args, call)?;
    let moment = args.timestamp(1)?;
    let zone = args.optional_text(2).map_or(Ok(zone_of(call)), Zone::parse_operand)?;
    start_of(unit, moment, zone)?.map(Value::Timestamp).ok_or_else(|| unsuitable(args, call))
}

/// When the unit of time that holds the moment began. `None` if it is no length of time.
pub(super) fn start_of(
    unit: Unit,
    moment: NaiveDateTime,
    zone: Zone,
) -> Result<Option<NaiveDateTime>> {
    let local = zone.to_local(moment)?;
    // Within a day the offset is kept, so an hour that the clocks repeat stays apart from its twin.
    if let Some(length) = unit.micros() {
        return plus_micros(moment, -(time_micros(local.time()) % length)).map(Some);
    }
    let midnight = local.date().and_time(NaiveTime::MIN);
    let start = match (unit, unit.months()) {
        (Unit::Day, _) => midnight,
        (Unit::Week, _) => {
            plus_micros(midnight, -DAY * i64::from(local.weekday().num_days_from_monday()))?
        }
        (_, Some(length)) => {
            // Centuries and millennia begin with a year that ends in 1.
            let origin = if matches!(unit, Unit::Century | Unit::Millennium) { 12 } else { 0 };
            let months = i64::from(local.year()) * 12 + i64::from(local.month0());
            let first = months - (months - origin).rem_euclid(i64::from(length));
            calendar_date(first.div_euclid(12), first.rem_euclid(12) + 1, 1)?
                .and_time(NaiveTime::MIN)
        }
        (_, None) => return Ok(None),
    };
    zone.to_utc(start).map(Some)
}

fn truncate_interval(args: &[Value], call: &Call) -> Result<Value> {
    let unit = unit(args, call)?;
    let whole = args.interval(1)?;
    Ok(Value::Interval(match (unit.micros(), unit.months()) {
        (Some(length), _) => Interval { micros: whole.micros / length * length, ..whole },
        (_, Some(length)) => {
            Interval { months: whole.months / length * length, days: 0, micros: 0 }
        }
        _ if unit == Unit::Day => Interval { micros: 0, ..whole },
        _ => return Err(unsuitable(args, call)),
    }))
}
