//! Objects of any kind: whether the search path finds one, and what it is called.

use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::value::{OidKind, Value};

use super::{Asked, names, oid, references, relations, schema_of, types};
use crate::catalog::Catalog;
use crate::catalog::entries::{Class, DATABASE_OID};
use crate::catalog::rows::Cell;

/// A kind of object that stands in a schema, and of which there are only built-in ones.
#[derive(Clone, Copy)]
struct Listed {
    relation: &'static str,
    /// How its columns' names start.
    prefix: &'static str,
    noun: &'static str,
}

fn listed(relation: &str) -> Option<Listed> {
    let (relation, prefix, noun) = match relation {
        "pg_proc" | "pg_function" => ("pg_proc", "pro", "function"),
        "pg_operator" => ("pg_operator", "opr", "operator"),
        "pg_collation" => ("pg_collation", "coll", "collation"),
        "pg_conversion" => ("pg_conversion", "con", "conversion"),
        "pg_opclass" => ("pg_opclass", "opc", "operator class"),
        "pg_opfamily" => ("pg_opfamily", "opf", "operator family"),
        "pg_ts_config" => ("pg_ts_config", "cfg", "text search configuration"),
        "pg_ts_dict" => ("pg_ts_dict", "dict", "text search dictionary"),
        "pg_ts_parser" => ("pg_ts_parser", "prs", "text search parser"),
        "pg_ts_template" => ("pg_ts_template", "tmpl", "text search template"),
        _ => return None,
    };
    Some(Listed { relation, prefix, noun })
}

/// What `pg_identify_object` and `pg_describe_object` say. An unknown object has only a `noun`.
#[derive(Default)]
struct Identity {
    noun: &'static str,
    schema: Option<String>,
    /// Only if it is enough, with the schema, to find the object.
    name: Option<String>,
    in_full: Option<String>,
    description: Option<String>,
}

pub(super) fn answer(Asked { catalog, name, arguments, .. }: Asked<'_>) -> Result<Option<Value>> {
    use Value::Int;
    Ok(Some(match (name, arguments) {
        ("pg_describe_object", [Int(0), Int(0), _]) => Value::Null,
        ("pg_describe_object", [Int(class), Int(object), Int(column)]) => {
            identify(catalog, oid(class), oid(object), *column)?.description.cell()
        }
        ("pg_identify_object", [Int(class), Int(object), Int(column)]) => {
            let Identity { noun, schema, name, in_full, .. } =
                identify(catalog, oid(class), oid(object), *column)?;
            Value::Record(vec![noun.cell(), schema.cell(), name.cell(), in_full.cell()])
        }
        ("pg_get_userbyid", [Int(role)]) => match names::of_role(catalog, oid(role)) {
            Some(name) => name.cell(),
            None => format!("unknown (OID={role})").cell(),
        },
        (_, [Int(object)]) => match name.strip_suffix("_is_visible") {
            Some(kind) => is_visible(catalog, kind, oid(object)).cell(),
            None => return Ok(None),
        },
        _ => return Ok(None),
    }))
}

/// `None` if there is no such object.
fn is_visible(catalog: &Catalog, kind: &str, oid: u32) -> Option<bool> {
    let model = catalog.model();
    match kind {
        "pg_table" => model.class(oid).map(|class| names::is_class_visible(catalog, class)),
        "pg_type" => model.ty(oid).map(|ty| names::is_type_visible(catalog, ty)),
        "pg_function" if model.functions.contains_key(&oid) => Some(true),
        _ => {
            let Listed { relation, prefix, .. } = listed(kind)?;
            let row = model.list(relation).by_oid(oid)?;
            Some(names::rank(catalog, schema_of(catalog, row, prefix)).is_some())
        }
    }
}

fn identify(catalog: &Catalog, class: u32, oid: u32, column: i64) -> Result<Identity> {
    let model = catalog.model();
    let relation = model.table(class).filter(|table| table.schema == "pg_catalog");
    let relation = relation.map_or("", |table| table.name.as_str());
    let stored = |column: &str| model.list(relation).by_oid(oid).map(|row| row.text(column));
    let (noun, name) = match relation {
        "pg_class" => return Ok(of_class(catalog, model.class(oid), column)),
        "pg_type" => return Ok(or_unknown("type", of_type(catalog, oid))),
        "pg_constraint" => return Ok(or_unknown("constraint", of_constraint(catalog, oid))),
        "pg_cast" => return Ok(or_unknown("cast", of_cast(catalog, oid))),
        "pg_namespace" => ("schema", model.schema_name(oid)),
        "pg_authid" => ("role", names::of_role(catalog, oid)),
        "pg_database" => ("database", (oid == DATABASE_OID).then(|| catalog.database())),
        "pg_am" => ("access method", stored("amname")),
        "pg_language" => ("language", stored("lanname")),
        "pg_tablespace" => ("tablespace", stored("spcname")),
        "pg_extension" => {
            let own = model.extensions.iter().find(|extension| extension.oid == oid);
            ("extension", own.map(|extension| extension.name.as_str()).or(stored("extname")))
        }
        "pg_attrdef" => ("default value", None),
        "pg_policy" => ("policy", None),
        "pg_rewrite" => ("rule", None),
        "pg_trigger" => ("trigger", None),
        _ => {
            let what = || format!("naming an object of the class {class}");
            let kind = listed(relation).ok_or_else(|| SqlError::unsupported(what()))?;
            return Ok(or_unknown(kind.noun, of_listed(catalog, kind, oid)));
        }
    };
    let quoted = name.map(|name| names::quoted(catalog, name));
    let description = name.map(|name| format!("{noun} {name}"));
    Ok(Identity { noun, schema: None, name: quoted.clone(), in_full: quoted, description })
}

fn or_unknown(noun: &'static str, found: Option<Identity>) -> Identity {
    found.unwrap_or(Identity { noun, ..Identity::default() })
}

fn in_schema(catalog: &Catalog, noun: &'static str, schema: &str, name: &str) -> Identity {
    Identity {
        noun,
        schema: Some(names::quoted(catalog, schema)),
        name: Some(names::quoted(catalog, name)),
        in_full: Some(names::qualified(catalog, schema, name)),
        description: None,
    }
}

fn of_class(catalog: &Catalog, class: Option<Class<'_>>, column: i64) -> Identity {
    let Some(class) = class else { return or_unknown("relation", None) };
    let (noun, of_column) = match relations::kind(class) {
        'i' => ("index", "index column"),
        'v' => ("view", "view column"),
        'c' => ("composite type", "composite type column"),
        _ => ("table", "table column"),
    };
    let description = format!("{noun} {}", names::of_class(catalog, class));
    let whole = in_schema(catalog, noun, &class.table.schema, class.name);
    if column == 0 {
        return Identity { description: Some(description), ..whole };
    }
    let number = match class.index {
        Some(key) => usize::try_from(column - 1).ok().and_then(|at| key.columns.get(at).copied()),
        None => i32::try_from(column).ok(),
    };
    let Some(column) = number.and_then(|number| class.table.column(number)) else {
        return or_unknown(of_column, None);
    };
    let quoted = names::quoted(catalog, &column.name);
    Identity {
        noun: of_column,
        in_full: whole.in_full.as_ref().map(|table| format!("{table}.{quoted}")),
        description: Some(format!("column {} of {description}", column.name)),
        ..whole
    }
}

fn of_type(catalog: &Catalog, oid: u32) -> Option<Identity> {
    let ty = catalog.model().ty(oid)?;
    Some(Identity {
        in_full: Some(types::in_full(catalog, oid)),
        description: Some(format!("type {}", types::spelled(catalog, oid))),
        ..in_schema(catalog, "type", &ty.schema, &ty.name)
    })
}

fn of_constraint(catalog: &Catalog, oid: u32) -> Option<Identity> {
    let (table, key) = catalog.model().constraint(oid)?;
    let on = names::qualified(catalog, &table.schema, &table.name);
    let description =
        format!("constraint {} on table {}", key.name, names::of_table(catalog, table));
    Some(Identity {
        name: None,
        in_full: Some(format!("{} on {on}", names::quoted(catalog, &key.name))),
        description: Some(description),
        ..in_schema(catalog, "table constraint", &table.schema, &key.name)
    })
}

fn of_cast(catalog: &Catalog, oid: u32) -> Option<Identity> {
    let row = catalog.model().list("pg_cast").by_oid(oid)?;
    let ends = [row.oid("castsource"), row.oid("casttarget")];
    let in_full = ends.map(|end| types::in_full(catalog, end)).join(" AS ");
    let spelled = ends.map(|end| types::spelled(catalog, end)).join(" to ");
    Some(Identity {
        noun: "cast",
        in_full: Some(format!("({in_full})")),
        description: Some(format!("cast from {spelled}")),
        ..Identity::default()
    })
}

fn of_listed(catalog: &Catalog, kind: Listed, oid: u32) -> Option<Identity> {
    let Listed { relation, prefix, noun } = kind;
    let row = catalog.model().list(relation).by_oid(oid)?;
    let (schema, name) = (schema_of(catalog, row, prefix), row.text(&format!("{prefix}name")));
    let mut found = in_schema(catalog, noun, schema, name);
    let mut full = names::qualified(catalog, schema, name);
    let mut short = names::quoted(catalog, name);
    if let "pg_proc" | "pg_operator" = relation {
        let reference = if relation == "pg_proc" { OidKind::Procedure } else { OidKind::Operator };
        if reference == OidKind::Operator {
            full = format!("{schema}.{name}");
        }
        full += &references::type_list(reference, row, |ty| types::in_full(catalog, ty));
        short = references::print(catalog, reference, oid);
        found.name = None;
        found.noun = if row.letter("prokind") == 'a' { "aggregate" } else { noun };
    }
    let method = catalog.model().list("pg_am").by_oid(row.oid(&format!("{prefix}method")));
    if let Some(method) = method.map(|method| method.text("amname")) {
        full += &format!(" USING {method}");
        short += &format!(" for access method {method}");
    }
    Some(Identity { in_full: Some(full), description: Some(format!("{noun} {short}")), ..found })
}
