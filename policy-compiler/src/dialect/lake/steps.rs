//! The steps that the planner adds to finish a subquery, or the covariance of a sliding frame.

use pactgate_sql::error::SqlState;
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::Type;

use super::calls::Operand;
use super::fragment::{Fragment, sql};
use super::writer::Writer;

/// `None` for any other call.
pub(super) fn call(w: &Writer, call: &Call, operands: &[Operand<'_>]) -> Option<Fragment> {
    Some(match (&call.notation, operands) {
        (Notation::Internal("only"), [rows]) => w.share(rows, |rows| {
            let are_several = sql!("cardinality({rows}) > 1", rows);
            let first = w.item(rows, &Fragment::number(1));
            w.unless(&are_several, SqlState::CARDINALITY_VIOLATION, &first)
        }),
        (Notation::Internal("checked"), [found, value]) => {
            w.unless(&sql!("{found} IS NULL", found), SqlState::FEATURE_NOT_SUPPORTED, value)
        }
        (Notation::Internal("covariance"), [ys, xs]) => covariance(w, ys, xs),
        _ => return None,
    })
}

/// The population's covariance of two arrays that have their NULLs in the same places. Each value
/// is measured from the first, so that equal values give exactly zero.
fn covariance(w: &Writer, ys: &Fragment, xs: &Fragment) -> Fragment {
    let shifted = |values: &Fragment| {
        w.bound(&w.without_nulls(values), |present| {
            let first = w.item(present, &Fragment::number(1));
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
