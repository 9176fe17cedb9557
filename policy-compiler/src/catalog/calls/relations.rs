//! What can be asked of a table, an index or a key: its description, definition, size and
//! properties. No size is told, since it would count hidden rows.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::value::Value;

use super::{Asked, names, oid};
use crate::catalog::Catalog;
use crate::catalog::entries::{Class, DATABASE_OID, FIRST_USER_OID, Key, KeyKind, TableEntry};
use crate::catalog::model::{PUBLIC_COMMENT, PUBLIC_SCHEMA};
use crate::catalog::rows::Cell;

const DEFAULT_TABLESPACE: u32 = 1663;
const SHARED_TABLESPACE: u32 = 1664;
/// The bits by which `pg_relation_is_updatable` says UPDATE, and also INSERT and DELETE.
const UPDATES: i64 = 4;
const ALL_CHANGES: i64 = 28;

pub(super) fn answer(Asked { catalog, name, arguments, .. }: Asked<'_>) -> Result<Option<Value>> {
    use Value::{Array, Bool, Int, Null, Text};
    let class = |number: &i64| catalog.model().class(oid(number));
    let key_of = |number: &i64| class(number).and_then(|class| class.index);
    let is_table = |number: &i64| class(number).is_some_and(|class| kind(class) == 'r');
    Ok(Some(match (name, arguments) {
        ("obj_description", [Int(schema), rest @ ..]) if oid(schema) == PUBLIC_SCHEMA => {
            let is_schema = rest.iter().all(|relation| *relation == "pg_namespace".cell());
            let found = catalog.model().schema_name(PUBLIC_SCHEMA).filter(|_| is_schema);
            found.map(|_| PUBLIC_COMMENT).cell()
        }
        ("obj_description", [_, Text(relation)]) if relation != "pg_class" => Null,
        ("obj_description", [Int(table), ..]) => description(catalog, oid(table), 0),
        ("col_description", [Int(table), Int(number)]) => description(catalog, oid(table), *number),
        ("pg_get_constraintdef", [Int(wanted), ..]) => {
            let found = catalog.model().constraint(oid(wanted));
            found.and_then(|(table, key)| constraint(catalog, table, key)).cell()
        }
        ("pg_get_indexdef", [Int(wanted), rest @ ..]) => {
            class(wanted).and_then(|class| index(catalog, class, rest)).cell()
        }
        ("pg_get_viewdef", [Text(view), ..]) => view_text(names::class(catalog, view)?),
        ("pg_get_viewdef", [Int(view), ..]) => class(view).map_or(Null, view_text),
        ("pg_get_serial_sequence", [Text(table), Text(column)]) => {
            let class = names::class(catalog, table)?;
            let found = class.table.columns.iter().find(|known| known.name == *column);
            found.map(|_| Null).ok_or_else(|| names::missing_column(class, column))?
        }
        // There are none of these.
        (
            "shobj_description"
            | "pg_get_partition_constraintdef"
            | "pg_get_partkeydef"
            | "pg_get_ruledef"
            | "pg_get_statisticsobjdef"
            | "pg_get_statisticsobjdef_columns"
            | "pg_get_statisticsobjdef_expressions"
            | "pg_get_triggerdef"
            | "pg_partition_root",
            _,
        ) => Null,
        ("pg_partition_ancestors" | "pg_partition_tree", _) => Array(Vec::new()),
        ("pg_get_replica_identity_index", [Int(table)]) => {
            let own = catalog.model().table(oid(table)).filter(|own| own.oid >= FIRST_USER_OID);
            let key = own.and_then(|own| catalog.model().ties(own).keys.first());
            let key = key.filter(|key| key.kind == KeyKind::Primary);
            key.map(|key| key.index_oid).cell()
        }
        ("_pg_index_position", [Int(wanted), Int(number)]) => {
            let is_it = |column: &i32| i64::from(*column) == *number;
            let position = key_of(wanted).and_then(|key| key.columns.iter().position(is_it));
            position.map(|at| at + 1).cell()
        }
        ("pg_index_has_property", [Int(wanted), Text(property)]) => {
            let known = ["clusterable", "index_scan", "bitmap_scan", "backward_scan"];
            key_of(wanted).filter(|_| is_among(property, &known)).map(|_| true).cell()
        }
        ("pg_index_column_has_property", [Int(wanted), Int(number), Text(property)]) => {
            let is_within = |key: &&Key| {
                usize::try_from(*number).is_ok_and(|at| at > 0 && at <= key.columns.len())
            };
            key_of(wanted).filter(is_within).and_then(|_| column_has(property)).cell()
        }
        ("pg_indexam_has_property", [Int(method), Text(property)]) => {
            let method = catalog.model().list("pg_am").by_oid(oid(method));
            method.and_then(|method| method_has(method.text("amname"), property)).cell()
        }
        ("pg_relation_is_publishable", [Int(table)]) => {
            class(table).map(|class| kind(class) == 'r' && class.oid >= FIRST_USER_OID).cell()
        }
        // These two speak of the kind of relation, and not of anyone's privileges.
        ("pg_relation_is_updatable", [Int(table), _]) => Int(match class(table) {
            _ if is_table(table) => ALL_CHANGES,
            Some(class) if class.name == "pg_settings" => UPDATES,
            _ => 0,
        }),
        ("pg_column_is_updatable", [Int(table), Int(number), _]) => {
            Bool(is_table(table) && *number > 0)
        }
        ("row_security_active", [Text(table)]) => {
            names::class(catalog, table).map(|_| Bool(false))?
        }
        ("row_security_active", _) => Bool(false),
        ("pg_relation_filenode", [Int(wanted)]) | ("pg_filenode_relation", [_, Int(wanted)]) => {
            let stored = class(wanted).filter(|class| matches!(kind(*class), 'r' | 'i'));
            stored.map(|class| class.oid).cell()
        }
        ("pg_relation_size", [_, Text(fork)])
            if !["main", "fsm", "vm", "init"].contains(&fork.as_str()) =>
        {
            return Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, "invalid fork name"));
        }
        (
            "pg_relation_size" | "pg_table_size" | "pg_indexes_size" | "pg_total_relation_size",
            [Int(wanted), ..],
        ) => class(wanted).map_or(Null, |_| Int(0)),
        ("pg_database_size", [Text(name)]) => names::database(catalog, name).map(|_| Int(0))?,
        ("pg_database_size", [Int(wanted)]) => {
            (oid(wanted) == DATABASE_OID).then_some(Int(0)).cell()
        }
        ("pg_tablespace_size", [space]) => tablespace_size(catalog, space)?,
        ("pg_tablespace_location", [Int(space)]) => match oid(space) {
            0 | DEFAULT_TABLESPACE | SHARED_TABLESPACE => "".cell(),
            _ => return Err(super::missing(SqlState::UNDEFINED_OBJECT, "tablespace", space)),
        },
        ("pg_tablespace_databases", [Int(space)]) => {
            Vec::from_iter((oid(space) == DEFAULT_TABLESPACE).then_some(DATABASE_OID)).cell()
        }
        _ => return Ok(None),
    }))
}

/// Its `relkind`.
pub(super) fn kind(class: Class<'_>) -> char {
    if class.index.is_some() { 'i' } else { class.table.kind }
}

fn view_text(class: Class<'_>) -> Value {
    (kind(class) == 'v').then(|| class.table.definition()).cell()
}

fn description(catalog: &Catalog, table: u32, number: i64) -> Value {
    let model = catalog.model();
    let found = model.table(table).zip(i32::try_from(number).ok());
    found.and_then(|(table, number)| model.description(table, number)).cell()
}

fn column_list(catalog: &Catalog, table: &TableEntry, numbers: &[i32]) -> String {
    let columns = table.named(numbers).into_iter();
    Vec::from_iter(columns.map(|column| names::quoted(catalog, &column.name))).join(", ")
}

fn constraint(catalog: &Catalog, table: &TableEntry, key: &Key) -> Option<String> {
    let columns = column_list(catalog, table, &key.columns);
    Some(match &key.kind {
        KeyKind::Primary => format!("PRIMARY KEY ({columns})"),
        KeyKind::Unique => format!("UNIQUE ({columns})"),
        KeyKind::NotNull => format!("NOT NULL {columns}"),
        KeyKind::Index => return None,
        KeyKind::Foreign(reference) => {
            let parent = catalog.model().table(reference.table)?;
            format!(
                "FOREIGN KEY ({columns}) REFERENCES {}({}){}",
                names::of_table(catalog, parent),
                column_list(catalog, parent, &reference.columns),
                if reference.is_validated { "" } else { " NOT VALID" }
            )
        }
    })
}

/// `options` are the column that is asked for, or 0 for all, and whether the text is for people.
fn index(catalog: &Catalog, class: Class<'_>, options: &[Value]) -> Option<String> {
    let (table, key) = (class.table, class.index?);
    let on = match options {
        [Value::Int(0), Value::Bool(true)] => names::of_table(catalog, table),
        [] | [Value::Int(0), _] => names::qualified(catalog, &table.schema, &table.name),
        [Value::Int(position), _] => {
            let at = usize::try_from(position - 1).ok();
            let column = at.and_then(|at| key.columns.get(at..=at));
            return Some(column_list(catalog, table, column.unwrap_or_default()));
        }
        _ => return None,
    };
    Some(format!(
        "CREATE {}INDEX {} ON {on} USING btree ({})",
        if key.kind == KeyKind::Index { "" } else { "UNIQUE " },
        names::quoted(catalog, &key.name),
        column_list(catalog, table, &key.columns)
    ))
}

fn is_among(property: &str, known: &[&str]) -> bool {
    known.iter().any(|word| word.eq_ignore_ascii_case(property))
}

/// Every index is an ascending B-tree.
fn column_has(property: &str) -> Option<bool> {
    let held = ["asc", "nulls_last", "orderable", "returnable", "search_array", "search_nulls"];
    let lacked = ["desc", "nulls_first", "distance_orderable"];
    is_among(property, &held).then_some(true).or(is_among(property, &lacked).then_some(false))
}

fn method_has(method: &str, property: &str) -> Option<bool> {
    let methods: &[&str] = match property.to_ascii_lowercase().as_str() {
        _ if method == "heap" => return None,
        "can_order" | "can_unique" => &["btree"],
        "can_multi_col" => &["btree", "gist", "gin", "brin"],
        "can_exclude" => &["btree", "hash", "gist", "spgist"],
        "can_include" => &["btree", "gist", "spgist"],
        _ => return None,
    };
    Some(methods.contains(&method))
}

fn tablespace_size(catalog: &Catalog, space: &Value) -> Result<Value> {
    let space = match space {
        Value::Text(name) => names::listed(catalog, "pg_tablespace", "tablespace", name)?,
        Value::Int(number) => oid(number),
        _ => 0,
    };
    match space {
        DEFAULT_TABLESPACE => Ok(Value::Int(0)),
        SHARED_TABLESPACE => Err(SqlError::new(
            SqlState::INSUFFICIENT_PRIVILEGE,
            "permission denied for tablespace pg_global",
        )),
        _ => Ok(Value::Null),
    }
}
