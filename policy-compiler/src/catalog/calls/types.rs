//! Types' names and modifiers: `format_type`, and the helpers of `information_schema`.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::mistyped;
use pactgate_sql::syntax::ast::{ExprKind, PG_CATALOG, TypeName};
use pactgate_sql::syntax::{Script, TokenReader, parse_expression};
use pactgate_sql::value::Value;

use super::names::{self, Name};
use super::{Asked, missing, oid};
use crate::catalog::Catalog;
use crate::catalog::entries::{FIRST_USER_OID, TypeEntry};
use crate::catalog::rows::Cell;

/// What a length or a numeric's digits are offset by in a modifier.
const HEADER: i64 = 4;
const LONGEST_TYPE_NAME: usize = 4096;
/// In an interval's modifier, the precision that means none was given.
const ANY_PRECISION: i64 = 0xffff;
/// The bit of each field in the upper half of that modifier, from the largest field.
const INTERVAL_FIELDS: [(i64, &str); 6] =
    [(2, "year"), (1, "month"), (3, "day"), (10, "hour"), (11, "minute"), (12, "second")];

pub(super) fn answer(asked: Asked<'_>) -> Result<Option<Value>> {
    use Value::{Array, Int, Null, Text};
    let Asked { catalog, name, arguments, .. } = asked;
    Ok(Some(match (name, arguments) {
        ("format_type", [Null, _]) => Null,
        ("format_type", [Int(ty), Null]) => Text(spelled(catalog, oid(ty))),
        ("format_type", [Int(ty), Int(modifier)]) => {
            Text(formatted(catalog, oid(ty), Some(*modifier)))
        }
        ("oidvectortypes", [Array(items)]) => {
            let types = items.iter().filter_map(|item| match item {
                Int(ty) => Some(spelled(catalog, oid(ty))),
                _ => None,
            });
            Text(Vec::from_iter(types).join(", "))
        }
        ("to_regtypemod", [Text(text)]) => match read(catalog, text) {
            Err(SqlError {
                state: SqlState::UNDEFINED_OBJECT | SqlState::INVALID_SCHEMA_NAME,
                ..
            }) => Null,
            found => Int(found?.1),
        },
        ("pg_basetype", [Int(ty)]) => {
            let model = catalog.model();
            let chain = std::iter::successors(model.ty(oid(ty)), |domain| {
                model.ty(domain.base).filter(|_| domain.kind == 'd')
            });
            chain.last().map(|base| base.oid).cell()
        }
        ("_pg_truetypid", _) => beneath_domain(asked, "typbasetype", "atttypid")?,
        ("_pg_truetypmod", _) => beneath_domain(asked, "typtypmod", "atttypmod")?,
        ("_pg_interval_type", [Int(ty), Int(modifier)]) => {
            let text = formatted(catalog, oid(ty), Some(*modifier));
            text.strip_prefix("interval ").map(str::to_uppercase).cell()
        }
        (_, [Int(ty), Int(modifier)])
            if ["_pg_char", "_pg_numeric", "_pg_date"].iter().any(|to| name.starts_with(to)) =>
        {
            let ty = catalog.model().ty(oid(ty)).map_or("", built_in_name);
            measure(name, ty, *modifier).map_or(Null, Int)
        }
        _ => return Ok(None),
    }))
}

/// From a row of `pg_attribute` and one of `pg_type`: a domain's field, or else the column's.
fn beneath_domain(asked: Asked<'_>, of_domain: &str, of_column: &str) -> Result<Value> {
    let field = |at: usize, wanted: &str| {
        let Value::Record(values) = asked.arguments.get(at)? else { return None };
        let fields = asked.call.arguments.get(at)?.fields()?;
        values.get(fields.iter().position(|(name, _)| name == wanted)?).cloned()
    };
    let is_domain = field(1, "typtype") == Some("d".cell());
    let found = if is_domain { field(1, of_domain) } else { field(0, of_column) };
    found.ok_or_else(|| mistyped(asked.call))
}

/// A length or a precision, as `information_schema` counts it.
fn measure(function: &str, ty: &str, modifier: i64) -> Option<i64> {
    let given = Some(modifier).filter(|modifier| *modifier != -1);
    let sized = given.map(|modifier| modifier - HEADER);
    match (function, ty) {
        ("_pg_char_max_length", "bpchar" | "varchar") => sized,
        ("_pg_char_max_length", "bit" | "varbit") => given,
        ("_pg_char_octet_length", "text" | "bpchar" | "varchar") if given.is_none() => {
            Some(1 << 30)
        }
        ("_pg_char_octet_length", "bpchar" | "varchar") => sized.map(|length| length * 4),
        ("_pg_numeric_precision", "int2") => Some(16),
        ("_pg_numeric_precision", "int4") => Some(32),
        ("_pg_numeric_precision", "int8") => Some(64),
        ("_pg_numeric_precision", "float4") => Some(24),
        ("_pg_numeric_precision", "float8") => Some(53),
        ("_pg_numeric_precision", "numeric") => sized.map(|digits| (digits >> 16) & 0xffff),
        ("_pg_numeric_precision_radix", "int2" | "int4" | "int8" | "float4" | "float8") => Some(2),
        ("_pg_numeric_precision_radix", "numeric") => Some(10),
        ("_pg_numeric_scale", "int2" | "int4" | "int8") | ("_pg_datetime_precision", "date") => {
            Some(0)
        }
        ("_pg_numeric_scale", "numeric") => sized.map(|digits| digits & 0xffff),
        ("_pg_datetime_precision", "time" | "timetz" | "timestamp" | "timestamptz") => {
            Some(if modifier < 0 { 6 } else { modifier })
        }
        ("_pg_datetime_precision", "interval") => Some(match modifier & 0xffff {
            digits if modifier < 0 || digits == ANY_PRECISION => 6,
            digits => digits,
        }),
        _ => None,
    }
}

/// The name of a type of PostgreSQL's own, or nothing for any other.
fn built_in_name(ty: &TypeEntry) -> &str {
    if ty.oid < FIRST_USER_OID && ty.schema == PG_CATALOG { ty.name.as_str() } else { "" }
}

/// Whether it prints as `element[]`. A vector does not, and is never compressed.
fn is_true_array(ty: &TypeEntry) -> bool {
    ty.is_array() && ty.storage != 'p'
}

pub(super) fn spelled(catalog: &Catalog, oid: u32) -> String {
    formatted(catalog, oid, None)
}

/// With its schema, unless SQL has words of its own for it.
pub(super) fn in_full(catalog: &Catalog, oid: u32) -> String {
    let Some(ty) = catalog.model().ty(oid) else { return spelled(catalog, oid) };
    let has_words = ty.spelling.is_some_and(|words| !words.starts_with('"'))
        || matches!(built_in_name(ty), "bit" | "interval" | "numeric");
    if is_true_array(ty) {
        in_full(catalog, ty.element) + "[]"
    } else if has_words {
        spelled(catalog, oid)
    } else {
        names::qualified(catalog, &ty.schema, &ty.name)
    }
}

fn formatted(catalog: &Catalog, oid: u32, modifier: Option<i64>) -> String {
    let Some(ty) = catalog.model().ty(oid) else {
        return if oid == 0 { "-" } else { "???" }.to_owned();
    };
    if is_true_array(ty) {
        return formatted(catalog, ty.element, modifier) + "[]";
    }
    let words = match built_in_name(ty) {
        "" => names::shortest(catalog, &ty.schema, &ty.name, names::is_type_visible(catalog, ty)),
        name => ty.spelling.unwrap_or(name).to_owned(),
    };
    let Some(modifier) = modifier else { return words };
    match (built_in_name(ty), modifier) {
        // SQL's words for these two would mean a length of 1.
        ("bpchar", ..0) => "bpchar".to_owned(),
        ("bit", ..0) => "\"bit\"".to_owned(),
        (_, ..0)
        | ("bool" | "int2" | "int4" | "int8" | "float4" | "float8", _)
        | ("bpchar" | "varchar", ..=HEADER)
        | ("numeric", ..HEADER) => words,
        ("bpchar" | "varchar", _) => format!("{words}({})", modifier - HEADER),
        ("numeric", _) => {
            let digits = modifier - HEADER;
            // The scale is a signed number of 11 bits.
            format!("numeric({},{})", digits >> 16, ((digits & 0x7ff) ^ 0x400) - 0x400)
        }
        ("time" | "timetz" | "timestamp" | "timestamptz", _) => {
            words.replacen(' ', &format!("({modifier}) "), 1)
        }
        ("interval", _) => interval(modifier),
        _ => format!("{words}({modifier})"),
    }
}

fn interval(modifier: i64) -> String {
    let named = INTERVAL_FIELDS.into_iter().filter(|(bit, _)| (modifier >> (16 + bit)) & 1 == 1);
    let words = match Vec::from_iter(named.map(|(_, name)| name)).as_slice() {
        [] | [_, _, _, _, _, _] => "interval".to_owned(),
        [only] => format!("interval {only}"),
        [first, .., last] => format!("interval {first} to {last}"),
    };
    match modifier & 0xffff {
        ANY_PRECISION => words,
        digits => format!("{words}({digits})"),
    }
}

fn parsed(text: &str) -> Result<TypeName> {
    let invalid = || SqlError::new(SqlState::SYNTAX_ERROR, format!("invalid type name \"{text}\""));
    // The parser's positions are not in the client's statement.
    let reworded = |error: SqlError| match error.state {
        SqlState::SYNTAX_ERROR => invalid(),
        _ => SqlError { offset: None, ..error },
    };
    let sql = format!("NULL::{text}");
    let script = Script::new(&sql).map_err(reworded)?;
    let expr = parse_expression(&TokenReader::new(script.whole())).map_err(reworded)?;
    match expr.kind {
        ExprKind::Cast(value, ty) if !matches!(value.kind, ExprKind::Cast(..)) => Ok(*ty),
        _ => Err(invalid()),
    }
}

/// The OID and the modifier of the type that a text spells as SQL does.
pub(super) fn read(catalog: &Catalog, text: &str) -> Result<(u32, i64)> {
    // Parsing cannot be stopped midway.
    if text.len() > LONGEST_TYPE_NAME {
        let message = format!("a type's name is longer than {LONGEST_TYPE_NAME} bytes");
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    let TypeName { schema, name, modifiers, array, .. } = parsed(text)?;
    let name = Name { schema, name };
    name.check_schema(catalog)?;
    let found = name.ty(catalog).filter(|ty| !array || ty.array != 0);
    let Some(ty) = found else {
        let written = format!("{name}{}", if array { "[]" } else { "" });
        return Err(missing(SqlState::UNDEFINED_OBJECT, "type", written));
    };
    let modifiers = Vec::from_iter(modifiers.into_iter().map(i64::from));
    let modifier = match (built_in_name(ty), modifiers.as_slice()) {
        (_, []) => -1,
        ("bpchar" | "varchar", [length @ 1..=10_485_760]) => length + HEADER,
        ("numeric", [digits @ 1..=1000]) => (digits << 16) + HEADER,
        ("numeric", [digits @ 1..=1000, scale @ -1000..=1000]) => {
            (digits << 16) + (scale & 0x7ff) + HEADER
        }
        ("time" | "timetz" | "timestamp" | "timestamptz", [digits @ 0..=i64::MAX]) => {
            (*digits).min(6)
        }
        ("interval", [fields @ 0..=0x7fff]) => (fields << 16) + ANY_PRECISION,
        ("interval", [fields @ 0..=0x7fff, digits @ 0..=i64::MAX]) => {
            (fields << 16) + (*digits).min(6)
        }
        ("bit" | "varbit" | "", [length @ 1..=i64::MAX]) => *length,
        _ => {
            let message = format!("invalid modifier for type \"{name}\"");
            return Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message));
        }
    };
    Ok((if array { ty.array } else { ty.oid }, modifier))
}
