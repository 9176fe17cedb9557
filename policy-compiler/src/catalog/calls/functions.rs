//! The functions that look things up in the catalog, or reach the session.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{Call, Notation, mistyped};
use pactgate_sql::syntax::quote_if_needed;
use pactgate_sql::value::Value;

use super::model::USER_OID;
use super::names::{column_list, reference_oid, resolve_reference};
use super::row::Cell;
use super::{Catalog, Host};

fn oid(value: i64) -> u32 {
    u32::try_from(value).unwrap_or(0)
}

pub(super) fn evaluate(arguments: &[Value], call: &Call) -> Result<Value> {
    use Value::{Bool, Int, Null, Text};
    let Notation::Internal(name) = &call.notation else { return Err(mistyped(call)) };
    let catalog = Catalog::of(call)?;
    let model = catalog.model.as_ref();
    let host = || -> Result<&dyn Host> {
        catalog.host.as_deref().ok_or_else(|| SqlError::unsupported(format_args!("{name} here")))
    };
    let visible = |kind, wanted: &i64| {
        catalog
            .objects(kind)
            .iter()
            .find(|object| object.0 == oid(*wanted))
            .map(|object| catalog.rank(object.1).is_some())
            .cell()
    };
    Ok(match (*name, arguments) {
        ("format_type", [Int(ty), Int(modifier)]) => {
            Text(catalog.format_type(oid(*ty), Some(*modifier)))
        }
        ("format_type", [Int(ty), Null]) => Text(catalog.format_type(oid(*ty), None)),
        ("obj_description", [Int(table), rest @ ..])
            if rest.iter().all(|class| *class == "pg_class".cell()) =>
        {
            model.table(oid(*table)).and_then(|table| table.description.as_ref()).cell()
        }
        ("col_description", [Int(table), Int(number)]) => {
            let column = model.columns().find(|(owner, column)| {
                owner.oid == oid(*table) && i64::from(column.number) == *number
            });
            column.and_then(|(_, column)| column.description.as_ref()).cell()
        }
        ("pg_get_constraintdef", [Int(wanted), ..]) => model
            .keys()
            .find(|(_, key)| key.oid == oid(*wanted))
            .and_then(|(table, key)| catalog.constraint_definition(table, key))
            .cell(),
        ("pg_get_indexdef", [Int(wanted), rest @ ..]) => {
            let index = model.indexes().find(|(_, key)| key.index_oid == oid(*wanted));
            let text = index.map(|(table, key)| match rest {
                [Int(position @ 1..), ..] => {
                    let column =
                        usize::try_from(position - 1).ok().and_then(|at| key.columns.get(at..=at));
                    column_list(table, column.unwrap_or_default())
                }
                _ => catalog.index_definition(table, key, rest.last() == Some(&Bool(true))),
            });
            text.cell()
        }
        ("pg_get_userbyid", [Int(role)]) => {
            let found =
                catalog.objects("regrole").into_iter().find(|object| object.0 == oid(*role));
            Text(
                found.map_or_else(|| format!("unknown (OID={role})"), |(.., name)| name.to_owned()),
            )
        }
        ("pg_encoding_to_char" | "pg_client_encoding" | "getdatabaseencoding", _) => "UTF8".cell(),
        ("pg_tablespace_location" | "pg_advisory_unlock_all", _) => "".cell(),
        ("pg_table_is_visible", [Int(wanted)]) => visible("regclass", wanted),
        ("pg_type_is_visible", [Int(wanted)]) => visible("regtype", wanted),
        ("pg_function_is_visible" | "pg_collation_is_visible", _) => Bool(true),
        ("pg_relation_is_publishable" | "pg_is_other_temp_schema" | "pg_is_in_recovery", _) => {
            Bool(false)
        }
        (
            "pg_relation_size" | "pg_table_size" | "pg_indexes_size" | "pg_total_relation_size",
            [relation, ..],
        ) => object(catalog, "regclass", relation)?.map(|_| 0).cell(),
        ("pg_database_size" | "pg_my_temp_schema" | "pg_stat_get_numscans", _) => Int(0),
        ("current_schemas", [Bool(implicit)]) => {
            let listed = catalog
                .search_path
                .iter()
                .map(String::as_str)
                .filter(|schema| model.schemas.contains_key(*schema));
            implicit.then_some("pg_catalog").into_iter().chain(listed).collect::<Vec<_>>().cell()
        }
        ("to_regclass" | "to_regtype" | "to_regnamespace", [Text(text)]) => {
            resolve_reference(catalog, name.trim_start_matches("to_"), text).ok().cell()
        }
        ("current_setting", [Text(wanted), missing_ok @ ..]) => {
            let found =
                host()?.settings().into_iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            if found.is_none() && missing_ok != [Bool(true)] {
                return Err(SqlError::new(
                    SqlState::UNDEFINED_OBJECT,
                    format!("unrecognized configuration parameter \"{wanted}\""),
                ));
            }
            found.map(|(_, value)| value).cell()
        }
        ("set_config", [Text(name), value, local]) => {
            let value = if let Text(value) = value { Some(value.as_str()) } else { None };
            Text(host()?.set(name, value, *local == Bool(true))?)
        }
        ("pg_backend_pid", []) => host()?.process().cell(),
        ("pg_cancel_backend" | "pg_terminate_backend", [Int(process), ..]) => Bool(
            host()?.signal(i32::try_from(*process).unwrap_or(0), *name == "pg_terminate_backend"),
        ),
        (_, [subjects @ .., Text(privileges)])
            if name.ends_with("_privilege") || *name == "pg_has_role" =>
        {
            privilege(catalog, name, subjects, privileges)?
        }
        // There are no views, defaults, triggers, sequences or partitions to describe.
        _ => Null,
    })
}

/// The OID of the object that a name or a number means. An unknown number gives `None`, and an
/// unknown name an error, as in Postgres.
fn object(catalog: &Catalog, kind: &str, value: &Value) -> Result<Option<u32>> {
    let wanted = match value {
        Value::Text(name) if matches!(kind, "regclass" | "regtype") => {
            reference_oid(catalog, kind, name)?
        }
        Value::Text(name) => reference_oid(catalog, kind, &quote_if_needed(name))?,
        Value::Int(number) => oid(*number),
        _ => return Ok(None),
    };
    Ok(catalog.objects(kind).iter().any(|object| object.0 == wanted).then_some(wanted))
}

/// Answers `has_*_privilege` and `pg_has_role`: whatever exists may be read, and nothing changed.
fn privilege(
    catalog: &Catalog,
    function: &str,
    subjects: &[Value],
    privileges: &str,
) -> Result<Value> {
    let reads = privileges.split(',').any(|one| {
        ["select", "usage", "connect", "execute", "member"]
            .contains(&one.trim().to_lowercase().as_str())
    });
    let found = match (function, subjects) {
        ("has_column_privilege", [.., table, column]) => object(catalog, "regclass", table)?
            .and_then(|oid| catalog.model.table(oid))
            .and_then(|table| {
                table
                    .columns
                    .iter()
                    .find(|candidate| {
                        [candidate.name.cell(), candidate.number.cell()].contains(column)
                    })
                    .map(|_| table.oid)
            }),
        (
            "has_table_privilege" | "has_any_column_privilege" | "has_sequence_privilege",
            [.., table],
        ) => object(catalog, "regclass", table)?,
        ("has_type_privilege", [.., ty]) => object(catalog, "regtype", ty)?,
        ("has_schema_privilege", [.., schema]) => object(catalog, "regnamespace", schema)?,
        ("pg_has_role", [.., role]) => {
            return Ok(object(catalog, "regrole", role)?
                .map(|role| reads && role == USER_OID)
                .cell());
        }
        _ => Some(0),
    };
    if let (None, "has_column_privilege", [.., Value::Text(_), Value::Text(column)]) =
        (found, function, subjects)
    {
        let message = format!("column \"{column}\" does not exist");
        return Err(SqlError::new(SqlState::UNDEFINED_COLUMN, message));
    }
    Ok(found.map(|_| reads).cell())
}
