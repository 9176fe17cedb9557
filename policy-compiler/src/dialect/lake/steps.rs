//! The steps that finish a subquery or an aggregate from its gathered values.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::{Type, Value};

use super::calls::Operand;
use super::fragment::{Fragment, sql};
use super::writer::Writer;

/// `None` for any other call.
pub(super) fn call(w: &Writer, call: &Call, operands: &[Operand<'_>]) -> Result<Option<Fragment>> {
    let Notation::Internal(name) = &call.notation else { return Ok(None) };
    let ty = &call.returns;
    Ok(Some(match (*name, operands) {
        ("only", [rows]) => w.share(rows, |rows| {
            let are_several = sql!("cardinality({rows}) > 1", rows);
            w.unless(&are_several, SqlState::CARDINALITY_VIOLATION, &nth(w, rows, 1))
        }),
        ("checked", [found, value]) => {
            w.unless(&sql!("{found} IS NULL", found), SqlState::FEATURE_NOT_SUPPORTED, value)
        }
        ("unless_overflowed", [result, witness]) => w.unless_overflowed(result, witness),
        ("float_as_text", [floats]) => itemwise(w, floats, |float| w.exact_text(float)),
        ("text_as_float", [texts]) => itemwise(w, texts, |text| {
            w.cast(&w.cast(text, &Type::Float8), ty.element().unwrap_or(ty))
        }),
        ("covariance", [ys, xs]) => covariance(w, ys, xs),
        ("mode", [sorted]) if !ty.arrow().is_nested() && !is_keyed(ty) => mode(w, sorted, ty),
        ("percentile_cont" | "percentile_disc", [sorted, fractions]) => {
            let Some(Value::Array(fractions)) = &fractions.value else { return Ok(None) };
            percentiles(w, call, sorted, fractions)?
        }
        _ => return Ok(None),
    }))
}

/// `convert` of a value, or of each item if it is an array.
fn itemwise(w: &Writer, x: &Operand<'_>, convert: impl Fn(&Fragment) -> Fragment) -> Fragment {
    if x.ty.element().is_some() { w.each("transform", x, convert) } else { convert(&x.sql) }
}

/// Whether equal values of the type may be held differently.
fn is_keyed(ty: &Type) -> bool {
    matches!(ty, Type::Interval | Type::Jsonb | Type::Bpchar)
}

fn nth(w: &Writer, array: &Fragment, index: i64) -> Fragment {
    w.item(array, &Fragment::number(index))
}

/// The population's covariance of two arrays that have their NULLs in the same places. Each value
/// is measured from the first, so that equal values give exactly zero.
fn covariance(w: &Writer, ys: &Fragment, xs: &Fragment) -> Fragment {
    let shifted = |values: &Fragment| {
        w.bound(&w.without_nulls(values), |present| {
            let first = nth(w, present, 1);
            w.each("transform", present, |value| sql!("{value} - {first}", value, first))
        })
    };
    let zero = w.cast(&Fragment::number(0), &Type::Float8);
    let total = |values: &Fragment| {
        w.fold(values, &zero, |sum, value| sql!("{sum} + {value}", sum, value), Fragment::clone)
    };
    w.share_both(&shifted(ys), &shifted(xs), |ys, xs| {
        let y = w.fresh('v');
        let x = w.fresh('v');
        let products = total(&sql!("zip_with({ys}, {xs}, ({y}, {x}) -> {y} * {x})", ys, xs, y, x));
        let count = sql!("cardinality({xs})", xs);
        let drift = sql!("{of_y} * {of_x} / {count}", of_y = total(ys), of_x = total(xs), count);
        sql!(
            "CASE WHEN {count} > 0 THEN ({products} - {drift}) / {count} END",
            count,
            products,
            drift
        )
    })
}

/// The first of the longest runs in a sorted array. The state is the count of items so far, where
/// the last run starts, and the start and length of the longest.
fn mode(w: &Writer, sorted: &Fragment, ty: &Type) -> Fragment {
    // Repeated inside the loop, the filter would run again for each item.
    w.bound(&w.without_nulls(sorted), |values| {
        let step = |state: &Fragment, value: &Fragment| {
            let [seen, start, best, longest] = [1, 2, 3, 4].map(|index| nth(w, state, index));
            let first = w.item(values, &start);
            let is_same = match ty.is_float() {
                true => w.compare_floats(value, "=", &first),
                false => sql!("({value} = {first})", value, first),
            };
            let next = sql!("{seen} + 1", seen);
            let length = sql!("{seen} + 2 - {start}", seen, start);
            let state = |parts: [&Fragment; 4]| w.array(&parts.map(Fragment::clone));
            sql!(
                "CASE WHEN NOT ({is_same}) THEN {begun} WHEN {length} > {longest} THEN {leading} \
                 ELSE {continued} END",
                begun = state([&next, &next, &best, &longest]),
                leading = state([&next, &start, &start, &length]),
                continued = state([&next, &start, &best, &longest]),
                is_same,
                length,
                longest
            )
        };
        let start = w.array(&[0_i64, 1, 1, 0].map(Fragment::number));
        w.fold(values, &start, step, |state| w.item(values, &nth(w, state, 3)))
    })
}

/// One percentile for each fraction, or NULL if there are no values.
fn percentiles(
    w: &Writer,
    call: &Call,
    sorted: &Operand<'_>,
    fractions: &[Value],
) -> Result<Fragment> {
    let float = Type::Float8;
    let single = Call {
        arguments: vec![sorted.ty.clone(), float.clone()],
        returns: call.returns.element().unwrap_or(&float).clone(),
        ..call.clone()
    };
    w.has_room(sorted, fractions.len())?;
    let mut items = Vec::new();
    for fraction in fractions {
        let sql = w.literal(fraction, &float)?;
        let operands = [
            Operand { sql: sorted.sql.clone(), ty: sorted.ty, value: None },
            Operand { sql, ty: &float, value: Some(fraction.clone()) },
        ];
        items.push(w.bounded(w.call(&single, &operands)?)?);
    }
    let present = w.without_nulls(sorted);
    let array = w.cast(&w.array(&items), &call.returns);
    Ok(sql!("CASE WHEN cardinality({present}) > 0 THEN {array} END", present, array))
}
