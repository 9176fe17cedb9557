//! The named masks in SQL. None can fail, and each maps NULL to NULL.

use pactgate_sql::error::Result;
use pactgate_sql::functions::Mask;
use pactgate_sql::value::Type;

use super::keyed::keyed;
use super::view::{SALT, type_name, utc};
use crate::policy::Pads;

pub(super) const CONCAT: &str = "OPERATOR(pg_catalog.||)";

pub(super) fn postgres(mask: Mask, ty: &Type, value: &str, pads: &Result<Pads>) -> Result<String> {
    let unless_short = |partly: String| {
        format!(
            "CASE WHEN pg_catalog.length({value}) > 4 THEN {partly} ELSE {} END",
            alphanum(value)
        )
    };
    Ok(match mask {
        Mask::ReplaceWithNull => format!("NULL::{}", type_name(ty)),
        Mask::FixedValue => {
            format!("CASE WHEN {value} IS NOT NULL THEN '{}'::{} END", fixed(ty), type_name(ty))
        }
        Mask::Alphanum => alphanum(value),
        Mask::ShowFirst4 => {
            let rest = alphanum(&format!("pg_catalog.substr({value}, 5)"));
            unless_short(format!("pg_catalog.left({value}, 4) {CONCAT} {rest}"))
        }
        Mask::ShowLast4 => {
            let rest = alphanum(&format!("pg_catalog.left({value}, -4)"));
            unless_short(format!("{rest} {CONCAT} pg_catalog.right({value}, 4)"))
        }
        Mask::TruncateToYear => truncated("year", ty, value),
        Mask::TruncateToMonth => truncated("month", ty, value),
        Mask::Sha256Global => hashed(ty, value, ""),
        Mask::Sha256QueryLocal => hashed(ty, value, &format!("(TABLE {SALT}) {CONCAT} ")),
        Mask::HmacSha256 => keyed(ty, value, pads.as_ref().map_err(Clone::clone)?),
    })
}

fn fixed(ty: &Type) -> &'static str {
    match ty {
        Type::Text => "XXXXXXXX",
        Type::Bytea => "",
        Type::Date | Type::Timestamp => "1970-01-01",
        Type::TimestampTz => "1970-01-01 00:00:00+00",
        Type::Time => "00:00:00",
        Type::Uuid => "00000000-0000-0000-0000-000000000000",
        _ => "0",
    }
}

/// Under "C", because a nondeterministic collation makes a regular expression fail.
fn alphanum(text: &str) -> String {
    let letters = format!(
        "pg_catalog.regexp_replace({text} COLLATE pg_catalog.\"C\", '[^0-9(),.@-]', 'x', 'g')"
    );
    format!(
        "(pg_catalog.translate({letters}, '0123456789', 'nnnnnnnnnn') COLLATE pg_catalog.default)"
    )
}

fn truncated(unit: &str, ty: &Type, value: &str) -> String {
    // The calendar starts late in 4714 BC, so the start of that year is out of range.
    let floor = "'4713-01-01 BC'";
    let start = |moment: &str| {
        format!(
            "CASE WHEN {value} IS NOT NULL THEN pg_catalog.date_trunc('{unit}', \
             GREATEST({moment}, {floor})) END"
        )
    };
    match ty {
        Type::TimestampTz => utc(&start(&utc(value))),
        // A date reaches further than a timestamp does, so it is not converted to one.
        Type::Date => {
            let day = if unit == "year" { "doy" } else { "day" };
            let days = format!("CAST(pg_catalog.\"extract\"('{day}', {value}) AS pg_catalog.int4)");
            format!(
                "CASE WHEN NOT pg_catalog.isfinite({value}) THEN {value} WHEN {value} < {floor} \
                 THEN {floor} ELSE {value} - ({days} - 1) END"
            )
        }
        _ => start(value),
    }
}

pub(super) fn utf8(text: &str) -> String {
    format!("pg_catalog.convert_to({text}, 'UTF8')")
}

fn hashed(ty: &Type, value: &str, salt: &str) -> String {
    let digest = |bytes: &str| format!("pg_catalog.sha256({salt}{bytes})");
    let width = match ty {
        Type::Int4 => 4,
        Type::Int8 => 8,
        Type::Bytea => return digest(value),
        _ => return format!("pg_catalog.encode({}, 'hex')", digest(&utf8(value))),
    };
    // Postgres's integers are big-endian, so the bytes are reversed on the way in and on the way
    // out.
    let reversed_hex = |bytes: &str| {
        let pairs = "(..)".repeat(width);
        let backwards: String = (1..=width).rev().map(|group| format!("\\\\{group}")).collect();
        format!(
            "pg_catalog.regexp_replace(pg_catalog.encode({bytes}, 'hex'), '^{pairs}.*', \
             E'{backwards}')"
        )
    };
    let input = format!(
        "pg_catalog.decode({}, 'hex')",
        reversed_hex(&format!("pg_catalog.int{width}send({value})"))
    );
    let bits = format!(
        "CAST('x' {CONCAT} {} AS pg_catalog.bit({}))",
        reversed_hex(&digest(&input)),
        width * 8
    );
    format!("CAST({bits} AS {})", type_name(ty))
}
