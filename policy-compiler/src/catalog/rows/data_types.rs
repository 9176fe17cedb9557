//! The columns by which `information_schema` describes a type, wherever it is used.

use super::Rows;
use crate::catalog::Model;
use crate::catalog::entries::{DEFAULT_COLLATION, TypeEntry};

/// The bit of each field in the upper half of an interval's modifier, from the largest field.
const INTERVAL_FIELDS: [(i32, &str); 6] =
    [(2, "YEAR"), (1, "MONTH"), (3, "DAY"), (10, "HOUR"), (11, "MINUTE"), (12, "SECOND")];

/// Sets `data_type`, and the three columns that start with `prefix`.
pub(super) fn name(rows: &mut Rows<'_>, prefix: &str, ty: &TypeEntry) {
    let data_type = match ty.schema.as_str() {
        _ if ty.is_array() => "ARRAY",
        "pg_catalog" => ty.spelling.unwrap_or(&ty.name),
        _ => "USER-DEFINED",
    };
    set!(rows, data_type: data_type);
    rows.qualified(prefix, &ty.schema, &ty.name);
}

pub(super) fn collation(model: &Model, rows: &mut Rows<'_>, oid: u32) {
    if rows.wanted.starts_with("collation_")
        && oid != DEFAULT_COLLATION
        && let Some(row) = model.list("pg_collation").by_oid(oid)
    {
        rows.qualified("collation", "pg_catalog", row.text("collname"));
    }
}

/// Sets its lengths and precisions.
pub(super) fn measures(rows: &mut Rows<'_>, ty: &TypeEntry, modifier: i32) {
    let given = Some(modifier).filter(|modifier| *modifier >= 0);
    let sized = given.map(|modifier| modifier - 4);
    match if ty.schema == "pg_catalog" { ty.name.as_str() } else { "" } {
        "int2" | "int4" | "int8" => {
            set!(rows, numeric_precision: ty.length * 8, numeric_precision_radix: 2);
            set!(rows, numeric_scale: 0);
        }
        "float4" => set!(rows, numeric_precision: 24, numeric_precision_radix: 2),
        "float8" => set!(rows, numeric_precision: 53, numeric_precision_radix: 2),
        "numeric" => {
            set!(rows, numeric_precision: sized.map(|digits| digits >> 16));
            set!(rows, numeric_scale: sized.map(|digits| digits & 0xffff));
            set!(rows, numeric_precision_radix: 10);
        }
        "text" | "varchar" | "bpchar" => {
            let octets = sized.map_or(1 << 30, |length| length.saturating_mul(4));
            set!(rows, character_maximum_length: sized, character_octet_length: octets);
        }
        "bit" | "varbit" => set!(rows, character_maximum_length: given),
        "date" => set!(rows, datetime_precision: 0),
        "time" | "timetz" | "timestamp" | "timestamptz" => {
            set!(rows, datetime_precision: given.unwrap_or(6));
        }
        "interval" => {
            let digits = given.map(|modifier| modifier & 0xffff).filter(|digits| *digits != 0xffff);
            set!(rows, datetime_precision: digits.unwrap_or(6));
            set!(rows, interval_type: given.and_then(|modifier| fields(modifier >> 16, digits)));
        }
        _ => {}
    }
}

/// An interval's fields, such as `DAY TO SECOND(3)`, unless it has them all.
fn fields(bits: i32, digits: Option<i32>) -> Option<String> {
    let named = INTERVAL_FIELDS.into_iter().filter(|(bit, _)| (bits >> bit) & 1 == 1);
    let range = match Vec::from_iter(named.map(|(_, name)| name)).as_slice() {
        [] | [_, _, _, _, _, _] => return None,
        [only] => (*only).to_owned(),
        [first, .., last] => format!("{first} TO {last}"),
    };
    Some(digits.map_or(range.clone(), |digits| format!("{range}({digits})")))
}
