//! The mask `hmac-sha-256`. It computes what `pactgate_sql`'s kernel does.

use pactgate_sql::error::Result;
use pactgate_sql::functions::ROUNDS;
use pactgate_sql::value::Type;

use super::super::dialect::Bitwise;
use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::Operand;

pub(super) fn keyed(w: &Writer, x: &Operand<'_>) -> Result<Fragment> {
    let Some([inner, outer]) = &w.pads else { return w.refuse("a keyed mask without its key") };
    // The HMAC in hexadecimal, from the inner pad and the message.
    let finished = |padded: &Fragment| {
        let first = w.dialect.sha256(padded);
        w.hex(&w.dialect.sha256(&sql!("{outer} || {first}", outer, first)))
    };
    let of_digits =
        |digits: &Fragment| finished(&sql!("{inner} || {bytes}", inner, bytes = w.unhex(digits)));
    Ok(match x.ty {
        Type::Text => finished(&w.dialect.prefixed(w, inner, &w.dialect.utf8(x))),
        Type::Uuid => {
            let digits = of_digits(&sql!("replace({x}, '-', '')", x));
            w.replaced(&digits, "^(.{8})(.{4})(.{4})(.{4})(.{12}).*", "$1-$2-$3-$4-$5")
        }
        _ => w.cast(&permuted(w, &w.cast(x, &Type::Int8), &of_digits), x.ty),
    })
}

/// The rounds pass on an array of the two halves and their size.
fn permuted(w: &Writer, x: &Fragment, hmac: &dyn Fn(&Fragment) -> Fragment) -> Fragment {
    let modulo = |value: &Fragment, size: &Fragment| {
        let top = sql!("({size} - 1)", size);
        sql!("({bits})", bits = w.dialect.bitwise(Bitwise::And, &sql!("({value})", value), &top))
    };
    let halves = w.share(x, |x| {
        // Trino 483 fails on BETWEEN inside a lambda.
        let size = sql!(
            "CASE WHEN {x} >= -32768 AND {x} <= 32767 THEN 256 \
             WHEN {x} >= -2147483648 AND {x} <= 2147483647 THEN 65536 ELSE 4294967296 END",
            x
        );
        w.bound(&size, |size| {
            let half = w.quotient_by(size, 2);
            let low = modulo(x, size);
            let high = w.quotient(&sql!("({x} - {low})", x, low), size);
            let left = sql!("{high} - 1 + {carry}", high, carry = w.quotient(&low, &half));
            let right = sql!("{low} + {half}", low, half);
            w.array(&[modulo(&left, size), modulo(&right, size), size.clone()])
        })
    });
    let parts = |state: &Fragment| [1, 2, 3].map(|at: i32| w.item(state, &Fragment::number(at)));
    let step = |state: &Fragment, round: &Fragment| {
        let [left, right, size] = parts(state);
        let number = sql!("{round} * {size} + {right}", round, size, right);
        let digits = w.dialect.integer_as_hex(&number);
        let digest = hmac(&sql!("'ff' || lpad({digits}, 16, '0')", digits));
        let noise = w.dialect.hex_as_integer(&sql!("substr({digest}, 1, 14)", digest));
        let mixed = sql!(
            "({left} + {noise}) % \
             CASE WHEN {round} % 2 = 0 AND {size} > 256 THEN {size} - 1 ELSE {size} END",
            left,
            noise,
            round,
            size
        );
        w.array(&[right, mixed, size])
    };
    w.fold(&w.array(&ROUNDS.map(Fragment::number)), &halves, step, |state| {
        let [left, right, size] = parts(state);
        let half = w.quotient_by(&size, 2);
        let carry = w.quotient(&right, &half);
        let high = modulo(&sql!("{left} + {carry} + {half}", left, carry, half), &size);
        let low = modulo(&sql!("{right} + {half}", right, half), &size);
        sql!("({high} - {half}) * {size} + {low}", high, half, size, low)
    })
}
