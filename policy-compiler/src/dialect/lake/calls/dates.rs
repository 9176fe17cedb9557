//! Arithmetic on dates, timestamps and intervals.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::value::{Type, Value, Zone};

use super::super::writer::Writer;
use super::Operand;
use super::calendar::{DAY, SECOND};

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<String>> {
    use Type::{Date, Float8, Int4, Interval, Text, Time, Timestamp, TimestampTz};
    let types: Vec<&Type> = operands.iter().map(|operand| operand.ty).collect();
    let sign = if name == "-" { "-" } else { "" };
    Ok(Some(match (name, types.as_slice(), operands) {
        ("+" | "-", [Date, Int4], [date, days]) | ("+", [Int4, Date], [days, date]) => w.pick(
            format!("date_add('day', {sign}({days}), {date})"),
            format!("date_add({date}, {sign}({days}))"),
        ),
        ("-", [Date, Date], [to, from]) => {
            w.pick(w.cast(&w.between("day", from, to), &Int4), format!("datediff({to}, {from})"))
        }
        ("+", [Date, Time], [date, time]) | ("+", [Time, Date], [time, date]) => {
            w.plus_micros(&w.cast(date, &Timestamp), time)
        }
        ("+" | "-", [Date | Timestamp | TimestampTz, Interval], [moment, span])
        | ("+", [Interval, Date | Timestamp | TimestampTz], [span, moment]) => {
            with_parts(w, span, sign, |parts| moved(w, moment, parts, call.zone))
        }
        ("-", [Timestamp, Timestamp] | [TimestampTz, TimestampTz], [to, from]) => {
            let micros = |x: &Operand<'_>| {
                w.micros(&if x.ty == &Timestamp { x.to_string() } else { w.local(x, Zone::UTC) })
            };
            w.share(&format!("({} - {})", micros(to), micros(from)), |all| {
                unless_null(
                    all,
                    w.interval(["0".to_owned(), w.quotient(all, DAY), format!("{all} % {DAY}")]),
                )
            })
        }
        ("-", [Interval], [span]) => w.each("transform", span, |part| format!("-{part}")),
        ("+" | "-", [Interval, Interval], [one, other]) => {
            format!("zip_with({one}, {other}, (_a, _b) -> _a {name} _b)")
        }
        ("*", [Interval, Float8], [span, factor]) | ("*", [Float8, Interval], [factor, span]) => w
            .share(factor, |factor| {
                with_parts(w, span, "", |[months, days, micros]| {
                    let wrong =
                        format!("({months} * {factor}) % 1 <> 0 OR ({days} * {factor}) % 1 <> 0");
                    let scaled = [months, days, micros]
                        .map(|part| w.cast(&w.rint(&format!("({part} * {factor})")), &Type::Int8));
                    w.unless(
                        &wrong,
                        SqlState::FEATURE_NOT_SUPPORTED,
                        &unless_null(&format!("({micros} * {factor})"), w.interval(scaled)),
                    )
                })
            }),
        ("sort_key", [Interval], [span]) => with_parts(w, span, "", |[months, days, micros]| {
            w.cast(
                &format!("CAST({months} * 30 + {days} AS DECIMAL(19, 0)) * {DAY} + {micros}"),
                &call.returns,
            )
        }),
        ("timezone", [Text, _], [zone, moment]) => {
            let Some(zone) = zone.text().map(Zone::parse_operand).transpose()? else {
                return Ok(None);
            };
            if moment.ty == &Timestamp { w.instant(moment, zone) } else { w.local(moment, zone) }
        }
        ("date", _, [moment]) => w.converted(moment, moment.ty, &Date, call.zone)?,
        ("isfinite", _, [moment]) => unless_null(moment, "true".to_owned()),
        ("make_date", _, [year, month, day]) => {
            let [year, month, day] = [year, month, day].map(|part| w.cast(part, &Text));
            let year =
                w.share(&year, |year| format!("lpad({year}, greatest(length({year}), 4), '0')"));
            w.cast(&format!("{year} || '-' || {month} || '-' || {day}"), &Date)
        }
        ("to_timestamp", [Float8], [seconds]) => {
            let micros = w.cast(&w.rint(&format!("({seconds} * {SECOND})")), &Type::Int8);
            w.instant(&w.timestamp_at(&micros), Zone::UTC)
        }
        ("to_date", _, [text, format])
            if format.text().is_some_and(|it| it.eq_ignore_ascii_case("YYYY-MM-DD")) =>
        {
            w.converted(text, &Text, &Date, call.zone)?
        }
        _ => return Ok(None),
    }))
}

fn unless_null(operand: &str, value: String) -> String {
    format!("CASE WHEN {operand} IS NOT NULL THEN {value} END")
}

/// `body` of an interval's months, days and microseconds, which for a constant are plain numbers.
pub(super) fn with_parts(
    w: &Writer,
    span: &Operand<'_>,
    sign: &str,
    body: impl Fn([&str; 3]) -> String,
) -> String {
    let apply = |parts: [String; 3]| body(parts.each_ref().map(String::as_str));
    match span.value {
        Some(Value::Interval(span)) => {
            let factor = if sign.is_empty() { 1 } else { -1 };
            apply(
                [span.months.into(), span.days.into(), i128::from(span.micros)]
                    .map(|part| (part * factor).to_string()),
            )
        }
        _ => w.share(span, |span| {
            apply(["1", "2", "3"].map(|at| format!("{sign}{}", w.item(span, at))))
        }),
    }
}

/// Months and days are counted on the zone's calendar, one after the other, and the rest on UTC's.
fn moved(
    w: &Writer,
    moment: &Operand<'_>,
    [months, days, micros]: [&str; 3],
    zone: Zone,
) -> String {
    let zoned = moment.ty == &Type::TimestampTz;
    let mut sql = if zoned { w.local(moment, Zone::UTC) } else { w.cast(moment, &Type::Timestamp) };
    for (unit, count) in
        [("month", months), ("day", days)].into_iter().filter(|(_, count)| *count != "0")
    {
        sql = match zoned && zone != Zone::UTC {
            false => w.plus(&sql, unit, count),
            true => w.share(&sql, |utc| {
                let later = w.instant(
                    &w.plus(&w.local(&w.instant(utc, Zone::UTC), zone), unit, count),
                    zone,
                );
                format!("CASE WHEN {count} = 0 THEN {utc} ELSE {} END", w.local(&later, Zone::UTC))
            }),
        };
    }
    sql = w.plus_micros(&sql, micros);
    if zoned { w.instant(&sql, Zone::UTC) } else { sql }
}
