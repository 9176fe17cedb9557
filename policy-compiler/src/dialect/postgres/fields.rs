//! Masks and hiding inside a JSON document, in SQL that no document makes fail.
//!
//! A recursive query takes the document apart along the paths, through arrays of any nesting. The
//! parts are printed in order, and the text is read back. An object is printed whole, less its
//! hidden keys, and its masked members follow again: of equal keys, `jsonb` keeps the last.

use std::collections::BTreeMap;

use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::Mask;
use pactgate_sql::functions::fields::{Dated, FieldAction, Fields, MAX_NESTING, ValueMasks};
use pactgate_sql::syntax::quote_literal;
use pactgate_sql::value::Type;

use super::keyed::over;
use super::masks::{self, CONCAT};
use crate::policy::Pads;

const START: &str = "WITH RECURSIVE parts(place, node, lead, v, kind)";

/// Whether printed SQL may hold such a mask.
pub(super) fn is_in(sql: &str) -> bool {
    sql.contains(START)
}

pub(super) fn masked(
    fields: &Fields,
    ty: &Type,
    value: &str,
    pads: &Result<Pads>,
) -> Result<String> {
    let rebuilt = |document: &str| -> Result<String> {
        Ok(format!("({START} AS ({}) {})", parts(fields, document), joined(fields, pads)?))
    };
    match ty {
        Type::Jsonb => rebuilt(value),
        Type::Json => Ok(format!("CAST({} AS pg_catalog.json)", rebuilt(&as_jsonb(value))?)),
        _ => Err(SqlError::unsupported("a mask on a field of a composite type")
            .with_hint("mask or hide the column whole, or make it jsonb in a view")),
    }
}

/// A `json` as `jsonb`, or NULL if that cast could fail.
fn as_jsonb(json: &str) -> String {
    let without = |pattern: &str, text: &str, instead: &str| {
        format!("pg_catalog.regexp_replace({text}, {}, '{instead}', 'g')", quote_literal(pattern))
    };
    let text = format!("SELECT CAST({json} AS pg_catalog.text) COLLATE pg_catalog.\"C\" AS t");
    let escapes = without(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]", "t", "_");
    let bare = without(r#""([^"\\]|\\.)*""#, "t", "");
    let stripped = over(&text, &format!("t, {escapes} AS escapes, {bare} AS bare"));
    let no_text = quote_literal(r"\\u(0000|[dD][89a-fA-F])");
    let beyond_ascii = quote_literal(r"\\u(?!00[0-7])");
    let brackets = without("[^][{}]+", "bare", "");
    let depths = format!(
        "SELECT pg_catalog.sum(CASE WHEN c IN ('[', '{{') THEN 1 ELSE -1 END) OVER (ORDER BY n) \
         AS depth FROM pg_catalog.unnest(pg_catalog.string_to_array({brackets}, NULL)) \
         WITH ORDINALITY AS c(c, n)"
    );
    let checked = format!(
        "CASE WHEN escapes ~ {no_text} \
         OR escapes ~ {beyond_ascii} AND pg_catalog.getdatabaseencoding() <> 'UTF8' \
         OR bare ~ '[eE][+-]?0*[1-9][0-9]{{3}}' \
         OR pg_catalog.strpos(pg_catalog.translate(bare, '123456789', '000000000'), \
         pg_catalog.repeat('0', 1000)) > 0 \
         OR EXISTS (SELECT FROM ({depths}) AS d WHERE depth > {MAX_NESTING}) THEN NULL \
         ELSE CAST(t AS pg_catalog.jsonb) END"
    );
    format!("({})", over(&stripped, &checked))
}

/// Each value on the paths: its place in the document, its node, and the text before it.
///
/// The test of `n` is always true. Without it PostgreSQL expects so many rows that it would compile
/// even a small query.
fn parts(fields: &Fields, document: &str) -> String {
    // The empty path unpacks a large value once.
    let bound = format!("SELECT pg_catalog.jsonb_extract_path({document}, VARIADIC '{{}}') AS v");
    let root = over(
        &bound,
        "CAST('{}' AS pg_catalog.int8[]), 0, CAST('' AS pg_catalog.text), v, \
         pg_catalog.jsonb_typeof(v)",
    );
    let too_deep =
        format!(r#"strict $.**{{{MAX_NESTING}}} ? (@.type() == "array" || @.type() == "object")"#);
    let mut children = "SELECT n, p.node, CASE WHEN n > 1 THEN ',' ELSE '' END, v \
        FROM pg_catalog.jsonb_array_elements(CASE WHEN p.kind = 'array' THEN p.v END) \
        WITH ORDINALITY AS e(v, n) WHERE n + 0 = n"
        .to_owned();
    let mut steps = Vec::new();
    for (node, step) in fields.steps().filter(|(_, step)| step.action != FieldAction::Hide) {
        let lead = quote_literal(&format!(",{}:", serde_json::Value::from(step.key.as_str())));
        let key = quote_literal(&step.key);
        let is_read = step.action != FieldAction::Null;
        steps.push(format!("({}, {node}, {key}, {lead}, {is_read})", step.parent));
    }
    if !steps.is_empty() {
        children += &format!(
            " UNION ALL SELECT node, node, lead, \
             CASE WHEN is_read THEN pg_catalog.jsonb_object_field(p.v, key) ELSE 'null' END \
             FROM (VALUES {}) AS s(parent, node, key, lead, is_read) \
             WHERE parent = p.node AND p.kind = 'object' AND pg_catalog.jsonb_exists(p.v, key)",
            steps.join(", ")
        );
    }
    format!(
        "{root} WHERE NOT pg_catalog.jsonb_path_exists(v, '{too_deep}') UNION ALL \
         SELECT pg_catalog.array_append(p.place, c.n), c.node, c.lead, c.v, \
         pg_catalog.jsonb_typeof(c.v) FROM parts AS p, LATERAL ({children}) \
         AS c(n, node, lead, v) WHERE p.kind IN ('array', 'object')"
    )
}

fn among(nodes: &[usize]) -> String {
    let nodes: Vec<String> = nodes.iter().map(usize::to_string).collect();
    format!("node IN ({})", nodes.join(", "))
}

/// The document, from its parts. `string` and `whole` are a part as text and as a `bigint`.
fn joined(fields: &Fields, pads: &Result<Pads>) -> Result<String> {
    let mut arms = String::new();
    for (masks, nodes) in fields.masks() {
        let value = format!("CAST({} AS pg_catalog.text)", scalar(&masks, pads)?);
        arms += &format!(" WHEN {} THEN COALESCE({value}, 'null')", among(&nodes));
    }
    let mut hidden = BTreeMap::<usize, Vec<String>>::new();
    for (_, step) in fields.steps().filter(|(_, step)| step.action == FieldAction::Hide) {
        hidden.entry(step.parent).or_default().push(quote_literal(&step.key));
    }
    for (node, keys) in hidden {
        arms += &format!(
            " WHEN kind = 'object' AND node = {node} \
             THEN pg_catalog.left(CAST(v - ARRAY[{}] AS pg_catalog.text), -1)",
            keys.join(", ")
        );
    }
    let entered = among(&[vec![0], fields.nodes(FieldAction::Enter)].concat());
    let number = "CAST(v AS pg_catalog.numeric)";
    Ok(format!(
        "SELECT CAST(pg_catalog.string_agg(piece, '' ORDER BY at) AS pg_catalog.jsonb) \
         FROM (SELECT *, \
         CASE WHEN kind = 'string' THEN pg_catalog.jsonb_extract_path_text(v, VARIADIC '{{}}') \
         END AS string, \
         CASE WHEN kind <> 'number' THEN NULL WHEN pg_catalog.scale({number}) = 0 \
         AND {number} BETWEEN '{}' AND '{}' THEN CAST(v AS pg_catalog.int8) END AS whole \
         FROM parts OFFSET 0) AS p, \
         LATERAL (SELECT place, lead {CONCAT} CASE WHEN kind = 'array' THEN '['{arms} \
         WHEN kind = 'object' THEN pg_catalog.left(CAST(v AS pg_catalog.text), -1) \
         ELSE CAST(v AS pg_catalog.text) END \
         UNION ALL SELECT pg_catalog.array_append(place, {}), \
         CASE WHEN kind = 'array' THEN ']' ELSE '}}' END \
         WHERE kind = 'array' OR kind = 'object' AND {entered}) AS s(at, piece)",
        i64::MIN,
        i64::MAX,
        i64::MAX,
    ))
}

/// A masked part that is not an array, as `jsonb`, or NULL.
fn scalar(choices: &ValueMasks, pads: &Result<Pads>) -> Result<String> {
    let json = |value: &str| format!("pg_catalog.to_jsonb({value})");
    let mut sql = "CASE".to_owned();
    for Dated { pattern, rewrite } in choices.dated().into_iter().flatten() {
        let value = rewrite.map_or("NULL".to_owned(), |(kept, rest)| {
            json(&format!("pg_catalog.left(p.string, {kept}) {CONCAT} '{rest}'"))
        });
        sql += &format!(" WHEN p.string COLLATE pg_catalog.\"C\" ~ '^{pattern}$' THEN {value}");
    }
    let text = json(&masks::postgres(choices.text, &Type::Text, "p.string", pads)?);
    let integer = json(&masks::postgres(choices.integer, &Type::Int8, "p.whole", pads)?);
    sql += &format!(" WHEN kind = 'string' THEN {text} WHEN p.whole IS NOT NULL THEN {integer}");
    let others = [("number", choices.number, "0"), ("boolean", choices.boolean, "false")];
    for (kind, _, fixed) in others.into_iter().filter(|(_, mask, _)| *mask == Mask::FixedValue) {
        sql += &format!(" WHEN kind = '{kind}' THEN '{fixed}'");
    }
    Ok(sql + " END")
}
