//! Arithmetic on intervals and times, and the functions that give or take an interval.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::value::{Type, Value, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::Operand;
use super::calendar::{DAY, HOUR, MINUTE, SECOND, within_a_day};

/// Floats near 1.5 * 2^52 are whole, so adding it and taking it away rounds a small one's halves to
/// even. Trino is slow to plan the lambdas that `rint` would nest.
const ROUNDER: &str = "6755399441055744e0";

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    use Type::{Float8, Interval, Time, Timestamp, TimestampTz};
    let types: Vec<&Type> = operands.iter().map(|operand| operand.ty).collect();
    let zero = Fragment::number(0);
    Ok(Some(match (name, types.as_slice(), operands) {
        ("-", [Timestamp, Timestamp] | [TimestampTz, TimestampTz], [to, from]) => {
            let [end, start] = [to, from].map(|moment| epoch_micros(w, moment));
            in_days(w, &zero, &sql!("({end} - {start})", end, start))
        }
        ("-", [Time, Time], [to, from]) => w.elapsed(&sql!("({to} - {from})", to, from)),
        ("+" | "-", [Time, Interval], [time, span]) | ("+", [Interval, Time], [span, time]) => {
            with_parts(w, span, "", |[_, _, micros]| {
                within_a_day(&sql!("({time} {name} {micros} % {DAY})", time, micros))
            })
        }
        ("-", [Interval], [span]) => w.each("transform", span, |part| sql!("-{part}", part)),
        ("+" | "-", [Interval, Interval], [one, other]) => {
            sql!("zip_with({one}, {other}, (_a, _b) -> _a {name} _b)", one, other)
        }
        ("*", [Interval, Float8], [span, factor]) | ("*", [Float8, Interval], [factor, span]) => w
            .share(factor, |factor| {
                with_parts(w, span, "", |parts| w.stretched(parts, "*", factor))
            }),
        ("/", [Interval, Float8], [span, divisor]) => w.share(divisor, |divisor| {
            with_parts(w, span, "", |parts @ [_, _, micros]| {
                let wrong = sql!("{divisor} = 0 AND {micros} IS NOT NULL", divisor, micros);
                w.unless(&wrong, SqlState::DIVISION_BY_ZERO, &w.stretched(parts, "/", divisor))
            })
        }),
        ("sort_key", [Interval], [span]) => w.span(span),
        ("justify_hours", _, [span]) => with_parts(w, span, "", |[months, days, micros]| {
            in_days(w, months, &sql!("({days} * {DAY} + {micros})", days, micros))
        }),
        ("justify_days", _, [span]) => with_parts(w, span, "", |[months, days, micros]| {
            let days = sql!("({months} * 30 + {days})", months, days);
            let parts = [w.quotient_by(&days, 30), sql!("{days} % 30", days), micros.clone()];
            w.if_known(micros, &w.interval(parts))
        }),
        ("justify_interval", _, [span]) => {
            let month = 30 * DAY;
            w.share(&w.cast(&w.span(span), &Type::Int8), |all| {
                in_days(w, &w.quotient_by(all, month), &sql!("({all} % {month})", all))
            })
        }
        ("make_interval", ..) => made(w, operands),
        ("age", [Timestamp | TimestampTz, _], [end, start]) => {
            w.share_both(end, start, |later, earlier| age(w, later, earlier, end.ty, call.zone))
        }
        ("date_bin", _, [stride, moment, origin]) => {
            with_parts(w, stride, "", |stride| binned(w, stride, moment, origin))
        }
        _ => return Ok(None),
    }))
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

fn epoch_micros(w: &Writer, moment: &Operand<'_>) -> Fragment {
    match moment.ty {
        Type::TimestampTz => w.micros(&w.local(moment, Zone::UTC)),
        _ => w.micros(moment),
    }
}

/// An interval of months, and of microseconds split into whole days and the rest.
fn in_days(w: &Writer, months: &Fragment, micros: &Fragment) -> Fragment {
    w.share(micros, |all| {
        let parts = [months.clone(), w.quotient_by(all, DAY), sql!("{all} % {DAY}", all)];
        w.if_known(all, &w.interval(parts))
    })
}

/// `make_interval`, whose later arguments may be missing.
fn made(w: &Writer, operands: &[Operand<'_>]) -> Fragment {
    let [years, months, weeks, days, hours, minutes] = [0, 1, 2, 3, 4, 5].map(|at: usize| {
        operands.get(at).map_or_else(|| Fragment::number(0), |count| w.cast(count, &Type::Int8))
    });
    let micros = operands.get(6).map_or_else(|| Fragment::number(0), |secs| w.in_micros(secs));
    let span = w.interval([
        sql!("{years} * 12 + {months}", years, months),
        sql!("{weeks} * 7 + {days}", weeks, days),
        sql!("{hours} * {HOUR} + {minutes} * {MINUTE} + {micros}", hours, minutes, micros),
    ]);
    w.share(&span, |span| {
        let [months, days, micros] = w.interval_parts(span);
        let wrong = sql!("abs({months}) > 2147483647 OR abs({days}) > 2147483647", months, days);
        let known = sql!("({months} + {days} + {micros} % 2)", months, days, micros);
        w.if_known(&known, &w.unless(&wrong, SqlState::DATETIME_OVERFLOW, span))
    })
}

/// Subtracts field by field. A borrowed month is as long as the earlier date's. Both moments may
/// be repeated.
fn age(w: &Writer, end: &Fragment, start: &Fragment, ty: &Type, zone: Zone) -> Fragment {
    let [to, from] = [end, start]
        .map(|moment| if *ty == Type::Timestamp { moment.clone() } else { w.local(moment, zone) });
    let [[last_month, last_rest], [first_month, first_rest]] = [&to, &from].map(|x| {
        let rest = sql!("(day({x}) * {DAY} + {time})", time = w.time_of_day(x), x);
        [sql!("(year({x}) * 12 + month({x}))", x), rest]
    });
    let earlier = sql!("CASE WHEN {end} < {start} THEN {to} ELSE {from} END", end, start, to, from);
    let next_month = w.dialect.plus(&w.truncated("month", &earlier), "month", &Fragment::number(1));
    let facts = w.array(&[
        sql!("CASE WHEN {end} < {start} THEN -1 ELSE 1 END", end, start),
        sql!("{last_month} - {first_month}", last_month, first_month),
        sql!("{last_rest} - {first_rest}", last_rest, first_rest),
        sql!("day({last})", last = w.dialect.plus(&next_month, "day", &Fragment::number(-1))),
    ]);
    w.share(&facts, |facts| {
        let [sign, months, rest, length] =
            [1, 2, 3, 4].map(|at| w.item(facts, &Fragment::number(at)));
        let borrowed = sql!("CASE WHEN {rest} * {sign} < 0 THEN {sign} ELSE 0 END", rest, sign);
        let rest = sql!("({rest} + {borrowed} * {length} * {DAY})", rest, borrowed, length);
        in_days(w, &sql!("{months} - {borrowed}", months, borrowed), &rest)
    })
}

fn binned(
    w: &Writer,
    [months, days, micros]: [&Fragment; 3],
    moment: &Operand<'_>,
    origin: &Operand<'_>,
) -> Fragment {
    let stride = sql!("({days} * {DAY} + {micros})", days, micros);
    let start = w.share_both(&epoch_micros(w, moment), &epoch_micros(w, origin), |at, origin| {
        let start = sql!(
            "({at} - (({at} - {origin}) % {stride} + {stride}) % {stride})",
            at,
            origin,
            stride
        );
        let start = w.unless(&sql!("{stride} <= 0", stride), SqlState::DATETIME_OVERFLOW, &start);
        let start =
            w.unless(&sql!("{months} <> 0", months), SqlState::FEATURE_NOT_SUPPORTED, &start);
        w.if_known(&sql!("({at} - {origin})", at, origin), &start)
    });
    let start = w.timestamp_at(&start);
    if *moment.ty == Type::Timestamp { start } else { w.instant(&start, Zone::UTC) }
}

impl Writer {
    /// An interval of so many microseconds.
    pub(super) fn elapsed(&self, micros: &Fragment) -> Fragment {
        self.share(micros, |micros| {
            let parts = [Fragment::number(0), Fragment::number(0), micros.clone()];
            self.if_known(micros, &self.interval(parts))
        })
    }

    /// An interval's microseconds, at 30 days to the month. Intervals are compared by it.
    pub(super) fn span(&self, interval: &Fragment) -> Fragment {
        self.share(interval, |interval| {
            let [months, days, micros] = self.interval_parts(interval);
            let days = sql!("CAST({months} * 30 + {days} AS DECIMAL(19, 0))", months, days);
            self.cast(&sql!("{days} * {DAY} + {micros}", days, micros), &Type::numeric(38, 0))
        })
    }

    /// A float's seconds as whole microseconds.
    pub(super) fn in_micros(&self, seconds: &Fragment) -> Fragment {
        self.cast(&self.rint(&sql!("({seconds} * {SECOND})", seconds)), &Type::Int8)
    }

    /// An interval multiplied or divided by a float, all of which may be repeated. A fraction of a
    /// month spills into days, and of a day into time, each rounded to six places as in Postgres.
    pub(super) fn stretched(&self, parts: [&Fragment; 3], symbol: &str, by: &Fragment) -> Fragment {
        let [months, days, micros] = parts.map(|part| sql!("({part} {symbol} {by})", part, by));
        let [has_months, has_days, _] = parts.map(|part| part.integer != Some(0));
        let tidy = |x: Fragment| sql!("((({x} * 1e6 + {ROUNDER}) - {ROUNDER}) / 1e6)", x);
        let whole = |x: &Fragment| sql!("CAST({x} - {x} % 1 AS BIGINT)", x);
        let zero = Fragment::number(0);
        let spilt_days =
            if has_months { tidy(sql!("({months} % 1 * 30)", months)) } else { zero.clone() };
        let value = self.share(&spilt_days, |spilt| {
            let fraction = sql!("({days} % 1 + {spilt} - ({spilt} - {spilt} % 1))", days, spilt);
            let seconds = match has_months || has_days {
                true => tidy(sql!("({fraction} * 86400)", fraction)),
                false => zero.clone(),
            };
            self.share(&seconds, |seconds| {
                let carried =
                    sql!("CAST(({seconds} - {seconds} % 86400) / 86400 AS BIGINT)", seconds);
                let time = sql!("({micros} + {seconds} % 86400 * 1e6)", micros, seconds);
                self.interval([
                    whole(&months),
                    Fragment::join(&[whole(&days), carried, whole(spilt)], " + "),
                    self.cast(&self.rint(&time), &Type::Int8),
                ])
            })
        });
        let wrong = sql!(
            "NOT (abs({months}) < 2147483648 AND abs({days}) < 2147483648 \
             AND abs({micros}) < 9.2e18)",
            months,
            days,
            micros
        );
        self.if_known(&micros, &self.unless(&wrong, SqlState::DATETIME_OVERFLOW, &value))
    }
}
