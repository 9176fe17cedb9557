//! `width_bucket`.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::value::{Type, Value};

use super::super::fragment::{Fragment, sql};
use super::super::types::NUMERIC;
use super::super::writer::Writer;
use super::Operand;

const LARGEST_FLOAT: &str = "1.7976931348623157e308";

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let bucket = match (name, operands) {
        ("width_bucket", [x, low, high, count]) => {
            let is_float = x.ty.is_float();
            let alike = |number: &Operand<'_>| match is_float {
                true => Ok(number.sql.clone()),
                false => w.free(number, number.ty),
            };
            let numbers = w.array(&[alike(x)?, alike(low)?, alike(high)?]);
            w.try_share(&numbers, |numbers| {
                let numbers = [1, 2, 3].map(|at| w.item(numbers, &Fragment::number(at)));
                w.try_share(count, |count| of_equal_width(w, &numbers, count, is_float))
            })?
        }
        ("width_bucket", [x, Operand { sql: bounds, value: Some(listed), .. }])
            if x.ty.is_number() || matches!(x.ty, Type::Date | Type::Timestamp | Type::Text) =>
        {
            // The kernel checks the bounds.
            let Value::Array(items) = listed else { return Ok(None) };
            let Some(first) = items.first() else { return Ok(None) };
            (call.row)(&[first.clone(), listed.clone()], call)?;
            w.share(x, |value| {
                let reached = w.each("filter", bounds, |bound| match x.ty.is_float() {
                    true => w.compare_floats(bound, "<=", value),
                    false => sql!("{bound} <= {value}", bound, value),
                });
                w.if_known(value, &sql!("cardinality({reached})", reached))
            })
        }
        _ => return Ok(None),
    };
    Ok(Some(w.cast(&bucket, &Type::Int4)))
}

/// The bucket of a number between two bounds, in either order. Each operand may be repeated.
fn of_equal_width(
    w: &Writer,
    [x, low, high]: &[Fragment; 3],
    count: &Fragment,
    is_float: bool,
) -> Result<Fragment> {
    let mut wrong = sql!("{count} <= 0 OR {low} = {high}", count, low, high);
    let before = if is_float {
        wrong = sql!(
            "{wrong} OR {is_nan} OR NOT (abs({low}) <= {LARGEST_FLOAT} \
             AND abs({high}) <= {LARGEST_FLOAT})",
            is_nan = w.is_nan(x),
            wrong,
            low,
            high
        );
        sql!("floor({count} * ({x} - {low}) / ({high} - {low}))", count, x, low, high)
    } else {
        let [part, width] = [x, high].map(|end| w.cast(&sql!("{end} - {low}", end, low), NUMERIC));
        let times = Type::numeric(10, 0);
        let stretched = w.product((&part, NUMERIC), (&w.cast(count, &times), &times), NUMERIC)?;
        w.share(&w.cast(&stretched, NUMERIC), |all| {
            sql!("({all} - {all} % {width}) / {width}", all, width)
        })
    };
    Ok(sql!(
        "CASE WHEN {x} IS NULL OR {low} IS NULL OR {high} IS NULL OR {count} IS NULL THEN NULL \
         WHEN {wrong} THEN {invalid} \
         WHEN {low} < {high} AND {x} < {low} OR {low} > {high} AND {x} > {low} THEN 0 \
         WHEN {low} < {high} AND {x} >= {high} OR {low} > {high} AND {x} <= {high} \
         THEN {count} + 1 ELSE CAST({before} AS BIGINT) + 1 END",
        invalid = w.raise(SqlState::INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION),
        x,
        low,
        high,
        count,
        wrong,
        before
    ))
}
