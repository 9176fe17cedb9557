//! The aggregates that are finished from an array of the values that they gathered.

use pactgate_sql::error::Result;
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::{Type, Value};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::Operand;

pub(super) fn call(
    w: &Writer,
    _: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let (Notation::Internal(name), [values, rest @ ..]) = (&call.notation, operands) else {
        return Ok(None);
    };
    let Some(element) = values.ty.element() else { return Ok(None) };
    Ok(Some(match (*name, element, rest) {
        ("string_agg", _, [separator]) => finished(w, values, |values| {
            sql!("array_join({values}, {separator})", values, separator)
        }),
        ("sum", Type::Interval, []) => finished(w, values, |spans| total(w, spans)),
        ("sum", Type::Float4 | Type::Float8, []) => finished(w, values, |values| {
            sql!("reduce({values}, CAST(0 AS DOUBLE), (_a, _b) -> _a + _b, _a -> _a)", values)
        }),
        ("percentile_cont" | "percentile_disc", _, [fraction])
            if matches!(fraction.value, Some(Value::Float(0.0..=1.0))) =>
        {
            finished(w, values, |sorted| percentile(w, name, sorted, element, fraction))
        }
        _ => return Ok(None),
    }))
}

/// An aggregate as `finish` of the gathered values that are not NULL, or NULL if there are none.
fn finished(w: &Writer, values: &Fragment, finish: impl Fn(&Fragment) -> Fragment) -> Fragment {
    w.share(&w.without_nulls(values), |values| {
        let result = finish(values);
        sql!("CASE WHEN cardinality({values}) > 0 THEN {result} END", values, result)
    })
}

/// The sum of intervals.
fn total(w: &Writer, spans: &Fragment) -> Fragment {
    let zero = w.cast(&Fragment::number(0), &Type::Int8);
    w.interval([1, 2, 3].map(|at| {
        let step = |sum: &Fragment, span: &Fragment| {
            sql!("{sum} + {part}", sum, part = w.item(span, &Fragment::number(at)))
        };
        w.fold(spans, &zero, step, Fragment::clone)
    }))
}

fn percentile(
    w: &Writer,
    name: &str,
    sorted: &Fragment,
    element: &Type,
    fraction: &Fragment,
) -> Fragment {
    let count = sql!("cardinality({sorted})", sorted);
    if name == "percentile_disc" {
        return w.item(sorted, &sql!("greatest(ceil({fraction} * {count}), 1)", fraction, count));
    }
    let rank = sql!("({fraction} * ({count} - 1))", fraction, count);
    let [low, high] =
        ["floor", "ceil"].map(|round| w.item(sorted, &sql!("{round}({rank}) + 1", rank)));
    let blended = if *element == Type::Interval {
        let gap = sql!("zip_with({high}, {low}, (_a, _b) -> _a - _b)", high, low);
        let covered = w.share(&gap, |gap| {
            w.stretched(w.interval_parts(gap).each_ref(), "*", &sql!("({rank} % 1)", rank))
        });
        sql!("zip_with({low}, {covered}, (_a, _b) -> _a + _b)", low, covered)
    } else {
        sql!("{low} + {rank} % 1 * ({high} - {low})", low, rank, high)
    };
    sql!("CASE WHEN {rank} % 1 = 0 THEN {low} ELSE {blended} END", rank, low, blended)
}
