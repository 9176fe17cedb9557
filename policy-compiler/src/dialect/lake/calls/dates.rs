//! Arithmetic on dates, timestamps and intervals.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::value::{Type, Value, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::Operand;
use super::calendar::{DAY, SECOND};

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
        ("-", [Timestamp, Timestamp] | [TimestampTz, TimestampTz], [to, from]) => {
            let micros = |x: &Operand<'_>| {
                w.micros(&if x.ty == &Timestamp { x.sql.clone() } else { w.local(x, Zone::UTC) })
            };
            let end = micros(to);
            let start = micros(from);
            w.share(&sql!("({end} - {start})", end, start), |all| {
                let days = w.quotient_by(all, DAY);
                unless_null(
                    all,
                    w.interval([Fragment::number(0), days, sql!("{all} % {DAY}", all)]),
                )
            })
        }
        ("-", [Interval], [span]) => w.each("transform", span, |part| sql!("-{part}", part)),
        ("+" | "-", [Interval, Interval], [one, other]) => {
            sql!("zip_with({one}, {other}, (_a, _b) -> _a {name} _b)", one, other)
        }
        ("*", [Interval, Float8], [span, factor]) | ("*", [Float8, Interval], [factor, span]) => {
            w.share(factor, |factor| with_parts(w, span, "", |parts| scaled(w, parts, factor)))
        }
        ("sort_key", [Interval], [span]) => with_parts(w, span, "", |[months, days, micros]| {
            let days = sql!("CAST({months} * 30 + {days} AS DECIMAL(19, 0))", months, days);
            w.cast(&sql!("{days} * {DAY} + {micros}", days, micros), &call.returns)
        }),
        ("timezone", [Text, _], [zone, moment]) => {
            let Some(zone) = zone.as_text().map(Zone::parse_operand).transpose()? else {
                return Ok(None);
            };
            if moment.ty == &Timestamp { w.instant(moment, zone) } else { w.local(moment, zone) }
        }
        ("date", _, [moment]) => w.converted(moment, moment.ty, &Date, call.zone)?,
        ("isfinite", _, [moment]) => unless_null(moment, Fragment::plain("true")),
        ("make_date", _, [year, month, day]) => {
            let [year, month, day] = [year, month, day].map(|part| w.cast(part, &Text));
            let year =
                w.share(&year, |year| sql!("lpad({year}, greatest(length({year}), 4), '0')", year));
            w.cast(&sql!("{year} || '-' || {month} || '-' || {day}", year, month, day), &Date)
        }
        ("to_timestamp", [Float8], [seconds]) => {
            let micros = w.rint(&sql!("({seconds} * {SECOND})", seconds));
            w.instant(&w.timestamp_at(&w.cast(&micros, &Type::Int8)), Zone::UTC)
        }
        ("to_date", _, [text, format])
            if format.as_text().is_some_and(|format| format.eq_ignore_ascii_case("YYYY-MM-DD")) =>
        {
            w.converted(text, &Text, &Date, call.zone)?
        }
        _ => return Ok(None),
    }))
}

fn unless_null(operand: &Fragment, value: Fragment) -> Fragment {
    sql!("CASE WHEN {operand} IS NOT NULL THEN {value} END", operand, value)
}

/// `body` of an interval's months, days and microseconds, which for a constant are plain numbers.
pub(super) fn with_parts(
    w: &Writer,
    span: &Operand<'_>,
    sign: &str,
    body: impl Fn([&Fragment; 3]) -> Fragment,
) -> Fragment {
    let apply = |parts: [Fragment; 3]| body(parts.each_ref());
    match span.value {
        Some(Value::Interval(span)) => {
            let factor: i128 = if sign.is_empty() { 1 } else { -1 };
            let parts = [i128::from(span.months), i128::from(span.days), i128::from(span.micros)];
            apply(parts.map(|part| Fragment::number(part * factor)))
        }
        _ => w.share(span, |span| {
            apply(w.interval_parts(span).map(|part| sql!("{sign}{part}", part)))
        }),
    }
}

/// An interval times a factor. It fails where that leaves a fraction of a month or a day.
fn scaled(w: &Writer, parts: [&Fragment; 3], factor: &Fragment) -> Fragment {
    let products = parts.map(|part| sql!("({part} * {factor})", part, factor));
    let rounded = products.each_ref().map(|product| w.cast(&w.rint(product), &Type::Int8));
    let [months, days, micros] = products;
    let wrong = sql!("{months} % 1 <> 0 OR {days} % 1 <> 0", months, days);
    w.unless(&wrong, SqlState::FEATURE_NOT_SUPPORTED, &unless_null(&micros, w.interval(rounded)))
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
