//! Between names and OIDs: `regclass` and its kin, and the `to_reg*` functions.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{Call, mistyped};
use pactgate_sql::stop;
use pactgate_sql::value::{OidKind, Type, Value, Zone};

use super::names::{self, Name};
use super::{Asked, missing, oid, schema_of, types};
use crate::catalog::Catalog;
use crate::catalog::rows::Cell;
use crate::catalog::stored::Stored;

/// From this version a missing schema is reported as a missing object, and `to_reg*` takes numbers
/// and gives NULL for most mistakes.
const LENIENT: u32 = 16;

/// The kernel of a cast from text to a reference or back, or between arrays of them.
pub(super) fn convert(values: &[Value], call: &Call) -> Result<Value> {
    let ([value], [from]) = (values, call.arguments.as_slice()) else { return Err(mistyped(call)) };
    let catalog = Catalog::of(call)?;
    let (from, to) = (from.element().unwrap_or(from), &call.returns);
    let one = |value: &Value| -> Result<Value> {
        stop::step()?;
        match (value, from, to.element().unwrap_or(to)) {
            (Value::Null, ..) => Ok(Value::Null),
            (Value::Text(text), _, Type::Oid(kind)) => Ok(read(catalog, *kind, text)?.cell()),
            (Value::Int(number), Type::Oid(kind), _) => {
                Ok(Value::Text(print(catalog, *kind, oid(number))))
            }
            _ => Err(mistyped(call)),
        }
    };
    match value {
        Value::Array(items) => items.iter().map(one).collect::<Result<_>>().map(Value::Array),
        _ => one(value),
    }
}

pub(super) fn answer(Asked { catalog, name, arguments, call }: Asked<'_>) -> Result<Option<Value>> {
    let (true, [Value::Text(text)], Type::Oid(kind)) =
        (name.starts_with("to_reg"), arguments, &call.returns)
    else {
        return Ok(None);
    };
    let is_lenient = catalog.major() >= LENIENT;
    let is_overlooked = |state: SqlState| match state {
        SqlState::UNDEFINED_OBJECT if matches!(kind, OidKind::Procedure | OidKind::Operator) => {
            is_lenient
        }
        SqlState::UNDEFINED_OBJECT
        | SqlState::UNDEFINED_TABLE
        | SqlState::UNDEFINED_FUNCTION
        | SqlState::AMBIGUOUS_FUNCTION
        | SqlState::INVALID_SCHEMA_NAME => true,
        SqlState::INVALID_NAME
        | SqlState::INVALID_TEXT_REPRESENTATION
        | SqlState::NUMERIC_OUT_OF_RANGE
        | SqlState::UNDEFINED_PARAMETER => is_lenient,
        _ => false,
    };
    match if is_lenient { read(catalog, *kind, text) } else { named(catalog, *kind, text) } {
        Err(error) if is_overlooked(error.state) => Ok(Some(Value::Null)),
        found => Ok(Some(found?.cell())),
    }
}

fn is_operator(kind: OidKind) -> bool {
    matches!(kind, OidKind::Oper | OidKind::Operator)
}

/// The OID that a text names or is.
pub(super) fn read(catalog: &Catalog, kind: OidKind, text: &str) -> Result<u32> {
    if text == "-" && !is_operator(kind) {
        return Ok(0);
    }
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return named(catalog, kind, text);
    }
    match Value::parse(text, &Type::OID, Zone::UTC)? {
        Value::Int(number) => Ok(oid(&number)),
        _ => Err(SqlError::internal("an OID is not a number")),
    }
}

/// The built-in rows of a kind: their relation, and how its columns' names start.
fn source(kind: OidKind) -> (&'static str, &'static str) {
    match kind {
        OidKind::Proc | OidKind::Procedure => ("pg_proc", "pro"),
        OidKind::Oper | OidKind::Operator => ("pg_operator", "opr"),
        OidKind::Config => ("pg_ts_config", "cfg"),
        OidKind::Dictionary => ("pg_ts_dict", "dict"),
        _ => ("pg_collation", "coll"),
    }
}

/// The built-in rows that a name could mean.
fn meant(catalog: &Catalog, kind: OidKind, name: &Name) -> Vec<Stored> {
    let (relation, prefix) = source(kind);
    let rows = catalog.model().list(relation).named(&name.name);
    rows.filter(|row| name.rank(catalog, schema_of(catalog, *row, prefix)).is_some()).collect()
}

/// The types that a function or an operator takes. A missing operand is 0.
fn taken(kind: OidKind, row: Stored) -> Vec<u32> {
    if is_operator(kind) {
        vec![row.oid("oprleft"), row.oid("oprright")]
    } else {
        row.numbers("proargtypes")
    }
}

fn named(catalog: &Catalog, kind: OidKind, text: &str) -> Result<u32> {
    let (written, types) = match kind {
        OidKind::Type => return Ok(types::read(catalog, text)?.0),
        OidKind::Namespace => return names::schema(catalog, &names::single(text)?),
        OidKind::Role => return names::role(catalog, &names::single(text)?),
        OidKind::Procedure | OidKind::Operator => {
            let (written, types) = with_types(catalog, kind, text)?;
            (written, Some(types))
        }
        _ => (text, None),
    };
    let name = Name::read(catalog, written)?;
    if catalog.major() < LENIENT {
        name.check_schema(catalog)?;
    }
    if kind == OidKind::Class {
        let found = name.class(catalog).map(|class| class.oid);
        return found.ok_or_else(|| missing(SqlState::UNDEFINED_TABLE, "relation", &name));
    }
    let mut rows = meant(catalog, kind, &name);
    rows.retain(|row| types.as_ref().is_none_or(|types| *types == taken(kind, *row)));
    let mut oids = Vec::from_iter(rows.iter().map(|row| row.oid("oid")));
    if kind == OidKind::Proc && name.rank(catalog, "pg_catalog").is_some() {
        let own = catalog.model().functions.iter().filter(|(_, own)| **own == name.name);
        oids.extend(own.map(|(oid, _)| *oid));
    }
    let unknown = |noun: &str| missing(SqlState::UNDEFINED_OBJECT, noun, &name);
    let ambiguous =
        |what: String| SqlError::new(SqlState::AMBIGUOUS_FUNCTION, format!("more than one {what}"));
    Err(match (oids.as_slice(), kind) {
        ([only], _) => return Ok(*only),
        ([], OidKind::Proc | OidKind::Procedure) => {
            missing(SqlState::UNDEFINED_FUNCTION, "function", text)
        }
        ([], OidKind::Oper | OidKind::Operator) => {
            SqlError::new(SqlState::UNDEFINED_FUNCTION, format!("operator does not exist: {text}"))
        }
        (_, OidKind::Config) => unknown("text search configuration"),
        (_, OidKind::Dictionary) => unknown("text search dictionary"),
        (_, OidKind::Collation) => SqlError::new(
            SqlState::UNDEFINED_OBJECT,
            format!("collation \"{name}\" for encoding \"UTF8\" does not exist"),
        ),
        _ if is_operator(kind) => ambiguous(format!("operator named {text}")),
        _ => ambiguous(format!("function named \"{text}\"")),
    })
}

/// The name and the types in a text such as `round(numeric(5,2), int)` or `-(NONE, int)`.
fn with_types<'a>(catalog: &Catalog, kind: OidKind, text: &'a str) -> Result<(&'a str, Vec<u32>)> {
    let expected = |what: &str| {
        SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("expected a {what}"))
    };
    let mut is_quoted = false;
    let opens = |letter: char| {
        is_quoted ^= letter == '"';
        letter == '(' && !is_quoted
    };
    let (name, rest) = text.split_once(opens).ok_or_else(|| expected("left parenthesis"))?;
    let inside = rest.trim_ascii_end().strip_suffix(')');
    let inside = inside.ok_or_else(|| expected("right parenthesis"))?.trim_ascii();
    let mut depth = 0_i64;
    let separates = |letter: char| {
        is_quoted ^= letter == '"';
        if !is_quoted {
            depth += i64::from(letter == '(') - i64::from(letter == ')');
        }
        letter == ',' && depth == 0 && !is_quoted
    };
    let mut oids = Vec::new();
    for ty in inside.split(separates).filter(|_| !inside.is_empty()).map(str::trim_ascii) {
        stop::step()?;
        oids.push(match ty {
            "" => return Err(expected("type name")),
            _ if is_operator(kind) && ty.eq_ignore_ascii_case("none") => 0,
            _ => types::read(catalog, ty)?.0,
        });
    }
    if is_operator(kind) && oids.len() == 1 {
        let error = SqlError::new(SqlState::UNDEFINED_PARAMETER, "missing argument");
        return Err(error.with_hint("Write NONE for the operand that a prefix operator lacks."));
    }
    Ok((name, oids))
}

/// The name of an object, or its number if there is none.
pub(super) fn print(catalog: &Catalog, kind: OidKind, oid: u32) -> String {
    match name_of(catalog, kind, oid) {
        Some(name) => name,
        None if oid == 0 && !is_operator(kind) => "-".to_owned(),
        None => oid.to_string(),
    }
}

pub(super) fn name_of(catalog: &Catalog, kind: OidKind, oid: u32) -> Option<String> {
    let model = catalog.model();
    let quoted = |name: &str| names::quoted(catalog, name);
    match kind {
        OidKind::Oid | OidKind::Xid | OidKind::Cid => None,
        OidKind::Class => model.class(oid).map(|class| names::of_class(catalog, class)),
        OidKind::Type => model.ty(oid).map(|_| types::spelled(catalog, oid)),
        OidKind::Namespace => model.schema_name(oid).map(quoted),
        OidKind::Role => names::of_role(catalog, oid).map(quoted),
        OidKind::Proc | OidKind::Procedure if model.functions.contains_key(&oid) => {
            let brackets = if kind == OidKind::Procedure { "()" } else { "" };
            model.functions.get(&oid).map(|name| quoted(name) + brackets)
        }
        _ => Some(of_row(catalog, kind, model.list(source(kind).0).by_oid(oid)?)),
    }
}

fn of_row(catalog: &Catalog, kind: OidKind, row: Stored) -> String {
    let (_, prefix) = source(kind);
    let (schema, name) = (schema_of(catalog, row, prefix), row.text(&format!("{prefix}name")));
    let has_types = matches!(kind, OidKind::Procedure | OidKind::Operator);
    let rivals = meant(catalog, kind, &Name::bare(name)).len();
    let mut text = if is_operator(kind) { name.to_owned() } else { names::quoted(catalog, name) };
    if rivals == 0 || rivals > 1 && !has_types {
        text = format!("{}.{text}", names::quoted(catalog, schema));
    }
    if has_types {
        text += &type_list(kind, row, |oid| types::spelled(catalog, oid));
    }
    text
}

/// The types that a function or an operator takes, in parentheses.
pub(super) fn type_list(kind: OidKind, row: Stored, spell: impl Fn(u32) -> String) -> String {
    let spelled = |oid: u32| if oid == 0 { "NONE".to_owned() } else { spell(oid) };
    format!("({})", Vec::from_iter(taken(kind, row).into_iter().map(spelled)).join(","))
}
