//! The mask `hmac-sha-256` in SQL. It computes what `pactgate_sql`'s kernel does.

use pactgate_sql::functions::ROUNDS;
use pactgate_sql::value::Type;

use super::masks::{CONCAT, utf8};
use super::view::type_name;
use crate::policy::Pads;

pub(super) fn keyed(ty: &Type, value: &str, [inner, outer]: &Pads) -> String {
    match ty {
        Type::Text => hmac(inner, outer, &utf8(value)),
        Type::Uuid => {
            let digits = hmac(inner, outer, &format!("pg_catalog.uuid_send({value})"));
            format!("CAST(pg_catalog.left({digits}, 32) AS pg_catalog.uuid)")
        }
        _ => format!("CAST(({}) AS {})", permuted(value, inner, outer), type_name(ty)),
    }
}

/// In hexadecimal.
fn hmac(inner: &str, outer: &str, bytes: &str) -> String {
    let first = format!("pg_catalog.sha256({inner} {CONCAT} {bytes})");
    format!("pg_catalog.encode(pg_catalog.sha256({outer} {CONCAT} {first}), 'hex')")
}

/// `SELECT columns` from a query whose `OFFSET` keeps PostgreSQL from copying its expressions.
pub(super) fn over(query: &str, columns: &str) -> String {
    format!("SELECT {columns} FROM ({query} OFFSET 0) AS r")
}

/// A query in which `a` and `b` are the halves, `s` is their size, and `i` and `o` are the pads.
fn permuted(value: &str, inner: &str, outer: &str) -> String {
    let bound = format!("SELECT CAST({value} AS pg_catalog.int8) AS x, {inner} AS i, {outer} AS o");
    let sized = over(
        &bound,
        "i, o, x, CASE WHEN x BETWEEN -32768 AND 32767 THEN 256 \
         WHEN x BETWEEN -2147483648 AND 2147483647 THEN 65536 ELSE 4294967296 END AS s",
    );
    let mut query = over(
        &sized,
        "i, o, s, ((x - (x & (s - 1))) / s - 1 + (x & (s - 1)) / (s / 2)) & (s - 1) AS a, \
         (x # (s / 2)) & (s - 1) AS b",
    );
    for round in ROUNDS {
        let message =
            format!("pg_catalog.decode('ff', 'hex') {CONCAT} pg_catalog.int8send({round} * s + b)");
        let bits = format!("CAST('x' {CONCAT} {} AS pg_catalog.bit(56))", hmac("i", "o", &message));
        let modulus = if round % 2 == 0 { "GREATEST(s - 1, 256)" } else { "s" };
        let mixed = format!("(a + CAST({bits} AS pg_catalog.int8)) % {modulus}");
        query = over(&query, &format!("i, o, s, b AS a, {mixed} AS b"));
    }
    over(&query, "(((a + b / (s / 2) + s / 2) & (s - 1)) - s / 2) * s + (b # (s / 2))")
}
