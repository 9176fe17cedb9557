//! The named masks. None can fail, and each maps NULL to NULL.

use pactgate_sql::error::Result;
use pactgate_sql::functions::{Mask, fixed_value};
use pactgate_sql::value::{Type, Value, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::Operand;
use super::keyed::keyed;

pub(in crate::dialect::lake) fn masked(
    w: &Writer,
    mask: Mask,
    x: &Operand<'_>,
    salt: Option<&Operand<'_>>,
) -> Result<Fragment> {
    let unless_short = |partly: Fragment| {
        let fully = alphanum(x);
        sql!("CASE WHEN length({x}) > 4 THEN {partly} ELSE {fully} END", x, partly, fully)
    };
    Ok(match mask {
        Mask::ReplaceWithNull => w.null(x.ty),
        Mask::FixedValue => {
            let fixed = w.literal(&fixed_value(x.ty).unwrap_or(Value::Null), x.ty)?;
            sql!("CASE WHEN {x} IS NOT NULL THEN {fixed} END", x, fixed)
        }
        Mask::Alphanum => alphanum(x),
        Mask::ShowFirst4 => {
            let rest = alphanum(&sql!("substr({x}, 5)", x));
            unless_short(w.joined(&[sql!("substr({x}, 1, 4)", x), rest]))
        }
        Mask::ShowLast4 => {
            let rest = alphanum(&sql!("substr({x}, 1, length({x}) - 4)", x));
            unless_short(w.joined(&[rest, sql!("substr({x}, -4)", x)]))
        }
        Mask::TruncateToYear => truncated(w, "year", x),
        Mask::TruncateToMonth => truncated(w, "month", x),
        Mask::Sha256Global | Mask::Sha256QueryLocal => hashed(w, x, salt),
        Mask::HmacSha256 => keyed(w, x)?,
    })
}

fn alphanum(text: &Fragment) -> Fragment {
    sql!("translate(regexp_replace({text}, '[^0-9(),.@-]', 'x'), '0123456789', 'nnnnnnnnnn')", text)
}

fn truncated(w: &Writer, unit: &str, x: &Operand<'_>) -> Fragment {
    match x.ty {
        Type::Date => w.dialect.truncated_date(unit, x),
        Type::Timestamp => w.truncated(unit, x),
        _ => w.instant(&w.truncated(unit, &w.local(x, Zone::UTC)), Zone::UTC),
    }
}

fn hashed(w: &Writer, x: &Operand<'_>, salt: Option<&Operand<'_>>) -> Fragment {
    let digest = |bytes: &Fragment| match salt {
        Some(salt) => w.dialect.sha256(&w.dialect.prefixed(w, salt, bytes)),
        None => w.dialect.sha256(bytes),
    };
    match x.ty {
        Type::Int4 => w.dialect.hashed_integer(w, x, 4, &digest),
        Type::Int8 => w.dialect.hashed_integer(w, x, 8, &digest),
        Type::Bytea => digest(&x.sql),
        _ => w.hex(&digest(&w.dialect.utf8(x))),
    }
}
