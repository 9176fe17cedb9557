//! The entries under `attributes` and `users`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use policy_compiler::document::{Field, Findings, suggest};
use policy_compiler::value::{Type, Value, Zone};

use super::read::{secret, unsupported};
use super::{Secret, User};

/// The declared attributes. One whose type is wrong has `None`, so that it is reported once.
type Declared = BTreeMap<String, Option<Type>>;

const TYPES: [(&str, Type); 14] = [
    ("text", Type::Text),
    ("integer", Type::Int4),
    ("bigint", Type::Int8),
    ("boolean", Type::Bool),
    ("numeric", Type::Numeric(None)),
    ("date", Type::Date),
    ("timestamp", Type::Timestamp),
    ("timestamptz", Type::TimestampTz),
    ("uuid", Type::Uuid),
    ("smallint", Type::Int2),
    ("real", Type::Float4),
    ("double precision", Type::Float8),
    ("time", Type::Time),
    ("interval", Type::Interval),
];

pub(super) fn attributes(all: Option<Field<'_>>, found: &mut Findings) -> Declared {
    let mut declared = Declared::new();
    for field in entries(all, found) {
        if ["name", "roles"].iter().any(|reserved| reserved.eq_ignore_ascii_case(field.key)) {
            let message = format!("the attribute name `{}` is reserved", field.key);
            let hint = "rename it: every principal has its own `name` and `roles`";
            found.error(field.span, message, hint);
        }
        declared.insert(field.key.to_owned(), attribute_type(field, found));
    }
    declared
}

pub(super) fn read(
    all: Option<Field<'_>>,
    roles: Option<&[String]>,
    declared: &Declared,
    found: &mut Findings,
) -> BTreeMap<String, User> {
    let mut users = BTreeMap::new();
    for field in entries(all, found) {
        let keys = ["password", "roles", "attributes", "may_act_as"];
        let Some(fields) = field.fields_in_any_case(&keys, found) else { continue };
        unsupported(&fields, &["may_act_as"], found);
        let user = User {
            password: fields.get("password").and_then(|f| password(f, found)),
            roles: fields.get("roles").map(|f| held_roles(f, roles, found)).unwrap_or_default(),
            attributes: entries(fields.get("attributes"), found)
                .into_iter()
                .filter_map(|f| Some((f.key.to_owned(), attribute(f, declared, found)?)))
                .collect(),
        };
        users.insert(field.key.to_owned(), user);
    }
    users
}

fn entries<'a>(mapping: Option<Field<'a>>, found: &mut Findings) -> Vec<Field<'a>> {
    mapping.map(|mapping| mapping.entries(found)).unwrap_or_default()
}

fn attribute_type(field: Field<'_>, found: &mut Findings) -> Option<Type> {
    let text = field.text(found)?;
    let written = text.value.trim().to_ascii_lowercase();
    let element = written.strip_suffix("[]");
    let name = match element.unwrap_or(&written).trim() {
        "string" | "character varying" => "text",
        "int" => "integer",
        "decimal" => "numeric",
        "timestamp with time zone" => "timestamptz",
        name => name,
    };
    let listed = TYPES.into_iter().find(|(known, _)| *known == name).map(|(_, ty)| ty);
    let Some(ty) = listed.or_else(|| Type::from_catalog_name(name)) else {
        let hint = suggest(name, TYPES.map(|(known, _)| known));
        found.error(text.span, format!("unknown type `{}`", text.value), hint);
        return None;
    };
    Some(if element.is_some() { Type::array_of(ty) } else { ty })
}

fn held_roles(field: Field<'_>, known: Option<&[String]>, found: &mut Findings) -> Vec<String> {
    let mut held = Vec::new();
    for role in field.names(found) {
        if let Some(known) = known.filter(|k| role.value != "public" && !k.contains(&role.value)) {
            let hint = suggest(&role.value, known.iter().map(String::as_str));
            found.error(role.span, format!("the role `{}` is not in `roles`", role.value), hint);
        }
        if !held.contains(&role.value) {
            held.push(role.value);
        }
    }
    held
}

fn attribute(field: Field<'_>, declared: &Declared, found: &mut Findings) -> Option<Value> {
    let Some(ty) = declared.get(field.key) else {
        let hint = if declared.is_empty() {
            format!("declare it at the top level: `attributes: {{{}: text}}`", field.key)
        } else {
            suggest(field.key, declared.keys().map(String::as_str))
        };
        found.error(field.span, format!("the attribute `{}` is not declared", field.key), hint);
        return None;
    };
    let ty = ty.as_ref()?;
    let Some(element) = ty.element() else { return scalar(field, ty, found) };
    let items = field.items(found).into_iter();
    Some(Value::Array(items.filter_map(|item| scalar(item, element, found)).collect()))
}

fn scalar(field: Field<'_>, ty: &Type, found: &mut Findings) -> Option<Value> {
    let hint = format!("`attributes` asks for a value of type {ty}");
    // Text keeps the spaces around it, which `parsed` would trim.
    let written = field.node.text().unwrap_or_default();
    field.parsed(found, &hint, |_| Value::parse(written, ty, Zone::UTC).ok())
}

fn password(field: Field<'_>, found: &mut Findings) -> Option<Secret> {
    let password = secret(field, found)?;
    let verifier = password.expose().strip_prefix("SCRAM-SHA-256$");
    if verifier.is_some_and(|verifier| !is_verifier(verifier)) {
        let hint = "copy the whole line that `pactgate hash-password` prints";
        found.error(field.node.span, "`password` starts as a SCRAM verifier but is not one", hint);
    }
    Some(password)
}

/// Whether `text` is `iterations:salt$stored key:server key`, as RFC 5803 has it.
fn is_verifier(text: &str) -> bool {
    let halves = text.split_once('$').map(|(a, b)| (a.split_once(':'), b.split_once(':')));
    let Some((Some((iterations, salt)), Some((stored, server)))) = halves else { return false };
    let length = |part: &str| STANDARD.decode(part).map_or(0, |bytes| bytes.len());
    iterations.parse::<u32>().is_ok_and(|count| count > 0)
        && length(salt) > 0
        && length(stored) == 32
        && length(server) == 32
}
