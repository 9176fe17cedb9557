//! The functions that cut, join, search or change arrays.

use pactgate_sql::error::Result;
use pactgate_sql::functions::Call;
use pactgate_sql::value::Type;

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::Operand;

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let Some(array) = operands.iter().find(|operand| operand.ty.element().is_some()) else {
        return Ok(None);
    };
    let Type::Array(element) = array.ty else { return Ok(None) };
    // The engines' equality is not Postgres's for these.
    let is_comparable = !element.contains(|ty| {
        ty.is_float()
            || ty.fields().is_some()
            || matches!(ty, Type::Interval | Type::Bpchar | Type::Json | Type::Jsonb)
    });
    let same = |item: &Fragment, other: &Fragment| {
        sql!("({item} IS NOT DISTINCT FROM {other})", item, other)
    };
    Ok(Some(match (name, operands) {
        ("slice", [_, lower, upper]) => w.share(array, |array| {
            w.share_both(lower, upper, |lower, upper| {
                let count = sql!("cardinality({array})", array);
                let first = sql!("least(greatest({lower}, 1), {count} + 1)", lower, count);
                let last = sql!("least(greatest({upper}, 0), {count})", upper, count);
                sql!(
                    "CASE WHEN {lower} IS NOT NULL AND {upper} IS NOT NULL \
                     THEN slice({array}, {first}, greatest({last} - {first} + 1, 0)) END",
                    lower,
                    upper,
                    array,
                    first,
                    last
                )
            })
        }),
        ("||" | "array_cat" | "array_append" | "array_prepend", [one, other])
            if matches!(call.returns, Type::Array(_)) =>
        {
            let [one, other] = [one, other].map(|side| {
                let items = match side.ty.element() {
                    Some(_) => side.sql.clone(),
                    None => w.array(std::slice::from_ref(&side.sql)),
                };
                w.cast(&items, &call.returns)
            });
            w.share_both(&one, &other, |a, b| sql!("coalesce(concat({a}, {b}), {a}, {b})", a, b))
        }
        ("array_remove", [_, old]) if is_comparable => w.share(old, |old| {
            w.each("filter", array, |item| sql!("NOT {is_old}", is_old = same(item, old)))
        }),
        ("array_replace", [_, old, new]) if is_comparable => w.share_both(old, new, |old, new| {
            w.each("transform", array, |item| {
                let is_old = same(item, old);
                sql!("CASE WHEN {is_old} THEN {new} ELSE {item} END", is_old, new, item)
            })
        }),
        ("array_position", [_, sought]) if is_comparable => w.share(sought, |sought| {
            let found = w.each("transform", array, |item| same(item, sought));
            sql!("CAST(nullif(array_position({found}, true), 0) AS INTEGER)", found)
        }),
        ("array_positions", [_, sought]) if is_comparable => {
            w.share_both(array, sought, |array, sought| {
                let found =
                    w.each("filter", &w.places(array), |at| same(&w.item(array, at), sought));
                w.cast(&found, &call.returns)
            })
        }
        ("array_ndims", [_]) => sql!("CASE WHEN cardinality({array}) > 0 THEN 1 END", array),
        ("array_lower", [_, dimension]) => {
            sql!(
                "CASE WHEN cardinality({array}) > 0 AND {dimension} = 1 THEN 1 END",
                array,
                dimension
            )
        }
        _ => return Ok(None),
    }))
}

impl Writer {
    /// The `bigint`s from 1 on, one for each item of an array. Trino's `sequence` stops at 10,000,
    /// so longer ones are counted in thousands. `array` may be repeated.
    fn places(&self, array: &Fragment) -> Fragment {
        let count = sql!("cardinality({array})", array);
        let zero = self.cast(&Fragment::number(0), &Type::Int8);
        let thousands =
            sql!("sequence({zero}, {last})", zero, last = self.quotient_by(&count, 1000));
        let blocks = self.each("transform", &thousands, |block| {
            let first = sql!("{block} * 1000 + 1", block);
            sql!("sequence({first}, least({first} + 999, {count} + 1))", first, count)
        });
        sql!("slice(flatten({blocks}), 1, {count})", blocks, count)
    }
}
