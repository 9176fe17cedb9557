//! The entries under `attributes` and `users`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pactgate_contract::document::{Field, Findings, Located};
use pactgate_engines::options::Secret;
use pactgate_sql::spelling::suggest;
use pactgate_sql::value::{Type, Value, Zone};

use super::values::secret;
use super::{User, Withheld};

/// The declared attributes. One whose type is wrong has `None`, so that it is reported once.
pub(super) type Declared = BTreeMap<String, Option<Type>>;

/// The most unknown users that are reported, since each hint compares a name with every user's.
const MAX_UNKNOWN_USERS: usize = 20;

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
        declared.insert(field.key.to_owned(), declared_type(field, found));
    }
    declared
}

/// The users so far, and what more of them are checked against.
pub(super) struct Roster<'a> {
    pub users: BTreeMap<String, User>,
    pub withheld: Withheld,
    pub declared: &'a Declared,
    pub purposes: &'a [String],
    roles: Option<&'a [String]>,
}

impl<'a> Roster<'a> {
    pub fn new(
        roles: Option<&'a [String]>,
        purposes: &'a [String],
        declared: &'a Declared,
    ) -> Self {
        Self { users: BTreeMap::new(), withheld: Withheld::default(), declared, purposes, roles }
    }

    /// Adds users, and withholds those with errors. Gives those whom they may act as, to be checked
    /// once everyone is in.
    pub fn add(
        &mut self,
        all: Vec<Field<'_>>,
        is_from_directory: bool,
        found: &mut Findings,
    ) -> Vec<Located<String>> {
        let mut acted_for = Vec::new();
        for field in all {
            match found.part(|found| self.user(field, &mut acted_for, found)) {
                (Some(user), true) => {
                    self.users.extend([(field.key.to_owned(), User { is_from_directory, ..user })])
                }
                _ => self.withhold(field.key),
            }
        }
        acted_for
    }

    pub fn withhold(&mut self, name: &str) {
        self.users.remove(name);
        self.withheld.users.insert(name.to_owned());
    }

    pub fn has(&self, name: &str) -> bool {
        self.users.contains_key(name)
            || self.withheld.users.contains(name)
            || self.withheld.disabled.contains(name)
    }

    pub fn check_known(&self, names: &[Located<String>], found: &mut Findings) {
        // Whoever seems to be missing may be in a file that could not be read.
        let unknown = names
            .iter()
            .filter(|n| n.value != "*" && !self.has(&n.value) && !self.withheld.directory);
        for name in unknown.take(MAX_UNKNOWN_USERS) {
            let message = format!("`may_act_as` names `{}`, who is not a user", name.value);
            let hint = suggest(&name.value, self.users.keys().map(String::as_str));
            found.warning(name.span, message, hint);
        }
    }

    fn user(
        &self,
        field: Field<'_>,
        acted_for: &mut Vec<Located<String>>,
        found: &mut Findings,
    ) -> Option<User> {
        let keys = ["password", "roles", "purposes", "attributes", "may_act_as"];
        let fields = field.fields_in_any_case(&keys, found)?;
        let others = fields.get("may_act_as").map(|field| field.names(found)).unwrap_or_default();
        let may_act_as = others.iter().map(|name| name.value.clone()).collect();
        acted_for.extend(others);
        let roles = fields.get("roles").map(|field| held_roles(field, self.roles, found));
        let purposes =
            fields.get("purposes").map(|field| held_purposes(field, self.purposes, found));
        Some(User {
            password: fields.get("password").and_then(|field| password(field, found)),
            roles: roles.unwrap_or_default(),
            purposes: purposes.unwrap_or_default(),
            attributes: entries(fields.get("attributes"), found)
                .into_iter()
                .filter_map(|field| {
                    Some((field.key.to_owned(), attribute(field, self.declared, found)?))
                })
                .collect(),
            may_act_as,
            ..User::default()
        })
    }
}

/// Whether the key of `field` is a declared attribute. It is an error if not.
pub(super) fn is_declared(field: Field<'_>, declared: &Declared, found: &mut Findings) -> bool {
    if declared.contains_key(field.key) {
        return true;
    }
    let hint = if declared.is_empty() {
        format!("declare it at the top level: `attributes: {{{}: text}}`", field.key)
    } else {
        suggest(field.key, declared.keys().map(String::as_str))
    };
    found.error(field.span, format!("the attribute `{}` is not declared", field.key), hint);
    false
}

fn entries<'a>(mapping: Option<Field<'a>>, found: &mut Findings) -> Vec<Field<'a>> {
    mapping.map(|mapping| mapping.entries(found)).unwrap_or_default()
}

fn declared_type(field: Field<'_>, found: &mut Findings) -> Option<Type> {
    let text = field.text(found)?;
    let ty = attribute_type(&text.value);
    if ty.is_none() {
        let hint = suggest(text.value.trim().trim_end_matches("[]"), TYPES.map(|(known, _)| known));
        found.error(text.span, format!("unknown type `{}`", text.value), hint);
    }
    ty
}

pub fn attribute_type(written: &str) -> Option<Type> {
    let written = written.trim().to_ascii_lowercase();
    let element = written.strip_suffix("[]");
    let name = match element.unwrap_or(&written).trim() {
        "string" | "character varying" => "text",
        "int" => "integer",
        "decimal" => "numeric",
        "timestamp with time zone" => "timestamptz",
        "timestamp without time zone" => "timestamp",
        "time without time zone" => "time",
        "double precision" => "float8",
        "real" => "float4",
        "smallint" => "int2",
        name => name,
    };
    let listed = TYPES.into_iter().find(|(known, _)| *known == name).map(|(_, ty)| ty);
    let ty = listed.or_else(|| Type::from_catalog_name(name))?;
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

fn held_purposes(field: Field<'_>, known: &[String], found: &mut Findings) -> Vec<String> {
    let mut held = Vec::new();
    for Located { value: purpose, span } in field.names(found) {
        if !known.contains(&purpose) {
            let hint = if known.is_empty() {
                format!("declare it at the top level: `purposes: [{purpose}]`")
            } else {
                suggest(&purpose, known.iter().map(String::as_str))
            };
            found.error(span, format!("the purpose `{purpose}` is not in `purposes`"), hint);
        } else if !held.contains(&purpose) {
            held.push(purpose);
        }
    }
    held
}

fn attribute(field: Field<'_>, declared: &Declared, found: &mut Findings) -> Option<Value> {
    if !is_declared(field, declared, found) {
        return None;
    }
    let ty = declared.get(field.key)?.as_ref()?;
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

pub fn roles_by_user(users: &BTreeMap<String, User>) -> BTreeMap<String, Vec<String>> {
    users.iter().map(|(name, user)| (name.clone(), user.roles.clone())).collect()
}
