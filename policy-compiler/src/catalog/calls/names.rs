//! Between names and OIDs: `regclass` and its kin, and the definitions that tools print.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{Call, mistyped};
use pactgate_sql::syntax::ast::ExprKind;
use pactgate_sql::syntax::{Script, TokenReader, name_parts, parse_expression, quote_if_needed};
use pactgate_sql::value::catalog_types::reference_type;
use pactgate_sql::value::{Type, Value, Zone};

use super::Catalog;
use super::built_in::{RELATIONS, TypeEntry};
use super::model::{Key, OWNER, TableEntry, USER_OID};

/// The text of the object that `text` names or numbers.
pub(crate) fn resolve_reference(catalog: &Catalog, kind: &str, text: &str) -> Result<String> {
    let oid = reference_oid(catalog, kind, text)?;
    Ok(match catalog.objects(kind).into_iter().find(|object| object.0 == oid) {
        _ if oid == 0 => "-".to_owned(),
        Some(_) if kind == "regtype" => catalog.format_type(oid, None),
        Some((_, schema, name)) => catalog.display(schema, name),
        None => oid.to_string(),
    })
}

pub(crate) fn reference_oid(catalog: &Catalog, kind: &str, text: &str) -> Result<u32> {
    if let Some(oid) = if text == "-" { Some(0) } else { text.parse().ok() } {
        return Ok(oid);
    }
    let (state, noun) = match kind {
        "regclass" => (SqlState::UNDEFINED_TABLE, "relation"),
        "regtype" => (SqlState::UNDEFINED_OBJECT, "type"),
        "regnamespace" => (SqlState::INVALID_SCHEMA_NAME, "schema"),
        "regrole" => (SqlState::UNDEFINED_OBJECT, "role"),
        _ => (SqlState::UNDEFINED_FUNCTION, "function"),
    };
    let find = || {
        let (schema, name, array) = parsed(kind, text)?;
        let in_reach = |within: &str| {
            schema
                .as_ref()
                .map_or_else(|| catalog.rank(within), |given| (given == within).then_some(0))
        };
        let objects = catalog.objects(kind).into_iter().filter(|object| object.2 == name);
        let (_, oid) =
            objects.filter_map(|(oid, within, _)| Some((in_reach(within)?, oid))).min()?;
        if array { Some(catalog.model.ty(oid)?.array) } else { Some(oid) }
    };
    find().ok_or_else(|| SqlError::new(state, format!("{noun} \"{text}\" does not exist")))
}

/// The schema and name in a text, and whether it is an array type's.
fn parsed(kind: &str, text: &str) -> Option<(Option<String>, String, bool)> {
    if kind != "regtype" {
        let mut parts = name_parts(text)?;
        let name = parts.pop()?;
        return Some((parts.pop(), name, false));
    }
    let sql = format!("NULL::{text}");
    match parse_expression(&TokenReader::new(Script::new(&sql).ok()?.whole())).ok()?.kind {
        ExprKind::Cast(_, ty) => Some((ty.schema, ty.name, ty.array)),
        _ => None,
    }
}

impl Catalog {
    /// The OID, schema and name of everything of one kind.
    pub(super) fn objects(&self, kind: &str) -> Vec<(u32, &str, &str)> {
        let model = self.model.as_ref();
        match kind {
            "regclass" => {
                let tables = model
                    .tables
                    .iter()
                    .map(|table| (table.oid, table.schema.as_str(), table.name.as_str()));
                let indexes = model
                    .indexes()
                    .map(|(table, key)| (key.index_oid, table.schema.as_str(), key.name.as_str()));
                RELATIONS
                    .iter()
                    .map(|relation| (relation.oid, relation.schema, relation.name))
                    .chain(tables)
                    .chain(indexes)
                    .collect()
            }
            "regtype" => model
                .types
                .iter()
                .map(|ty| (ty.oid, ty.schema.as_str(), ty.name.as_str()))
                .collect(),
            "regnamespace" => model
                .schemas
                .iter()
                .map(|(name, oid)| (*oid, "pg_catalog", name.as_str()))
                .collect(),
            "regrole" => {
                vec![(USER_OID, "pg_catalog", &self.user), (OWNER.0, "pg_catalog", OWNER.1)]
            }
            _ => (1..)
                .zip(&model.functions)
                .map(|(oid, name)| (oid, "pg_catalog", name.as_str()))
                .collect(),
        }
    }

    /// A schema's place in the search path.
    pub(super) fn rank(&self, schema: &str) -> Option<usize> {
        std::iter::once("pg_catalog")
            .chain(self.search_path.iter().map(String::as_str))
            .position(|listed| listed == schema)
    }

    /// The name, with its schema unless the search path finds it there.
    fn display(&self, schema: &str, name: &str) -> String {
        let rank = self.rank(schema);
        let shadowed = self.model.tables.iter().any(|other| {
            other.name == name && self.rank(&other.schema).is_some_and(|at| Some(at) < rank)
        });
        if rank.is_some() && !shadowed {
            quote_if_needed(name)
        } else {
            format!("{}.{}", quote_if_needed(schema), quote_if_needed(name))
        }
    }

    pub(super) fn format_type(&self, oid: u32, modifier: Option<i64>) -> String {
        let Some(TypeEntry { name, schema, category, element, spelling, .. }) = self.model.ty(oid)
        else {
            return if oid == 0 { "-" } else { "???" }.to_owned();
        };
        match (name.as_str(), modifier) {
            _ if category == "A" && name.starts_with('_') => {
                self.format_type(*element, modifier) + "[]"
            }
            _ if spelling.is_empty() => self.display(schema, name),
            ("bpchar", Some(..0)) => name.clone(),
            ("numeric", Some(digits @ 4..)) => {
                format!("numeric({},{})", (digits - 4) >> 16, (digits - 4) & 0xffff)
            }
            ("varchar" | "bpchar", Some(length @ 4..)) => format!("{spelling}({})", length - 4),
            ("bit" | "varbit", Some(length @ 0..)) => format!("{spelling}({length})"),
            ("time" | "timetz" | "timestamp" | "timestamptz", Some(digits @ 0..)) => {
                spelling.replacen(' ', &format!("({digits}) "), 1)
            }
            _ => spelling.clone(),
        }
    }

    pub(super) fn index_definition(&self, table: &TableEntry, key: &Key, pretty: bool) -> String {
        let qualified =
            || format!("{}.{}", quote_if_needed(&table.schema), quote_if_needed(&table.name));
        let on = if pretty { self.display(&table.schema, &table.name) } else { qualified() };
        format!(
            "CREATE UNIQUE INDEX {} ON {on} USING btree ({})",
            quote_if_needed(&key.name),
            column_list(table, &key.columns)
        )
    }

    pub(super) fn constraint_definition(&self, table: &TableEntry, key: &Key) -> Option<String> {
        let columns = column_list(table, &key.columns);
        let Some((oid, referenced)) = &key.references else {
            return Some(format!("PRIMARY KEY ({columns})"));
        };
        let other = self.model.table(*oid)?;
        Some(format!(
            "FOREIGN KEY ({columns}) REFERENCES {}({})",
            self.display(&other.schema, &other.name),
            column_list(other, referenced)
        ))
    }
}

pub(super) fn column_list(table: &TableEntry, numbers: &[i32]) -> String {
    table
        .named(numbers)
        .iter()
        .map(|column| quote_if_needed(&column.name))
        .collect::<Vec<_>>()
        .join(", ")
}

/// A cast to or from `regclass` or its kin, or from a vector.
pub(super) fn convert(values: &[Value], call: &Call) -> Result<Value> {
    let ([value], [from]) = (values, call.arguments.as_slice()) else { return Err(mistyped(call)) };
    let catalog = Catalog::of(call)?;
    let text = value.to_text(from, Zone::UTC);
    Ok(match (reference_type(from), reference_type(&call.returns), call.returns.element()) {
        (Some(kind), None, _) => Value::Int(reference_oid(catalog, kind, &text)?.into()),
        (_, Some(kind), _) => Value::Text(resolve_reference(catalog, kind, &text)?),
        (.., element) => {
            let items = text
                .split_whitespace()
                .map(|item| Value::parse(item, element.unwrap_or(&Type::Int8), Zone::UTC));
            Value::Array(items.collect::<Result<_>>()?)
        }
    })
}
