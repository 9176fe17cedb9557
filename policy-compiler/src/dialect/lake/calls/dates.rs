//! Arithmetic on dates and timestamps, and the functions that build them from numbers.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::value::{Type, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::Operand;
use super::calendar::{DAY, HOUR, MINUTE, SECOND};
use super::intervals::with_parts;

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    use Type::{Date, Float8, Int4, Interval, Text, Time, Timestamp, TimestampTz};
    let types: Vec<&Type> = operands.iter().map(|operand| operand.ty).collect();
    let sign = if name == "-" { "-" } else { "" };
    Ok(Some(match (name, types.as_slice(), operands) {
        ("+" | "-", [Date, Int4], [date, days]) | ("+", [Int4, Date], [days, date]) => {
            w.dialect.plus_days(date, &sql!("{sign}({days})", days))
        }
        ("-", [Date, Date], [to, from]) => w.dialect.days_between(w, from, to),
        ("+", [Date, Time], [date, time]) | ("+", [Time, Date], [time, date]) => {
            w.plus_micros(&w.cast(date, &Timestamp), time)
        }
        ("+" | "-", [Date | Timestamp | TimestampTz, Interval], [moment, span])
        | ("+", [Interval, Date | Timestamp | TimestampTz], [span, moment]) => {
            with_parts(w, span, sign, |parts| moved(w, moment, parts, call.zone))
        }
        ("timezone", [Text, _], [zone, moment]) => {
            let Some(zone) = zone.as_text().map(Zone::parse_operand).transpose()? else {
                return Ok(None);
            };
            if moment.ty == &Timestamp { w.instant(moment, zone) } else { w.local(moment, zone) }
        }
        ("date", _, [moment]) => w.converted(moment, moment.ty, &Date, call.conventions())?,
        ("isfinite", _, [moment]) => w.if_known(moment, &Fragment::plain("true")),
        ("make_date", _, [year, month, day]) => made_date(w, year, month, day),
        ("make_time", _, [hour, minute, second]) => {
            // No `time` here is 24:00:00.
            w.share(&made_clock(w, hour, minute, second), |time| {
                w.unless(&sql!("{time} = {DAY}", time), SqlState::FEATURE_NOT_SUPPORTED, time)
            })
        }
        (
            "make_timestamp" | "make_timestamptz",
            _,
            [year, month, day, hour, minute, second, zone @ ..],
        ) => {
            let zone = match zone.first().map(Operand::as_text) {
                None => call.zone,
                // A bare offset has rules of its own here.
                Some(Some(name)) if name.starts_with(char::is_alphabetic) => {
                    Zone::parse_operand(name)?
                }
                Some(_) => return Ok(None),
            };
            let midnight = w.cast(&made_date(w, year, month, day), &Timestamp);
            let moment = w.plus_micros(&midnight, &made_clock(w, hour, minute, second));
            if call.returns == Timestamp { moment } else { w.instant(&moment, zone) }
        }
        ("to_timestamp", [Float8], [seconds]) => {
            w.instant(&w.timestamp_at(&w.in_micros(seconds)), Zone::UTC)
        }
        _ => return Ok(None),
    }))
}

fn made_date(w: &Writer, year: &Fragment, month: &Fragment, day: &Fragment) -> Fragment {
    w.share(year, |year| {
        w.share_both(month, day, |month, day| {
            let date = w.date_of(year, month, day);
            let date = w.unless(&sql!("{year} = 0", year), SqlState::DATETIME_OVERFLOW, &date);
            w.if_known(&sql!("({year} % 2 + {month} % 2 + {day} % 2)", year, month, day), &date)
        })
    })
}

/// The microseconds since midnight, up to a whole day.
fn made_clock(w: &Writer, hour: &Fragment, minute: &Fragment, second: &Fragment) -> Fragment {
    let micros = w.rint(&sql!("({second} * {SECOND})", second));
    let parts = [w.cast(hour, &Type::Float8), w.cast(minute, &Type::Float8), micros];
    w.share(&w.array(&parts), |parts| {
        let [hour, minute, micros] = [1, 2, 3].map(|at| w.item(parts, &Fragment::number(at)));
        let time = sql!("({hour} * {HOUR} + {minute} * {MINUTE} + {micros})", hour, minute, micros);
        let wrong = sql!(
            "NOT ({hour} >= 0 AND {minute} >= 0 AND {minute} < 60 \
             AND {micros} >= 0 AND {micros} <= {MINUTE} AND {time} <= {DAY})",
            hour,
            minute,
            micros,
            time
        );
        let checked = w.unless(&wrong, SqlState::DATETIME_OVERFLOW, &w.cast(&time, &Type::Int8));
        w.if_known(&time, &checked)
    })
}

/// A moment plus an interval. Months and days are counted on the zone's calendar, one after the
/// other, and the rest on UTC's.
fn moved(
    w: &Writer,
    moment: &Operand<'_>,
    [months, days, micros]: [&Fragment; 3],
    zone: Zone,
) -> Fragment {
    let zoned = moment.ty == &Type::TimestampTz;
    let mut sum = if zoned { w.local(moment, Zone::UTC) } else { w.cast(moment, &Type::Timestamp) };
    for (unit, count) in [("month", months), ("day", days)] {
        if count.integer == Some(0) {
            continue;
        }
        sum = match zoned && zone != Zone::UTC {
            false => w.dialect.plus(&sum, unit, count),
            true => w.share(&sum, |utc| {
                let local = w.local(&w.instant(utc, Zone::UTC), zone);
                let instant = w.instant(&w.dialect.plus(&local, unit, count), zone);
                let later = w.local(&instant, Zone::UTC);
                sql!("CASE WHEN {count} = 0 THEN {utc} ELSE {later} END", count, utc, later)
            }),
        };
    }
    sum = w.plus_micros(&sum, micros);
    if zoned { w.instant(&sum, Zone::UTC) } else { sum }
}
