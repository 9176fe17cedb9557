//! The functions behind the catalog's views. They tell of a server on which nothing else has
//! happened: no lock, no replica, and nothing counted.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::mistyped;
use pactgate_sql::stop;
use pactgate_sql::syntax::ast::PG_CATALOG;
use pactgate_sql::value::{Type, Value};

use super::Asked;
use crate::catalog::built_in;
use crate::catalog::rows::Cell;
use crate::catalog::stored::{Stored, list};

pub(super) fn answer(asked: Asked<'_>) -> Result<Option<Value>> {
    use Value::{Array, Bool, Int, Null};
    let Asked { catalog, name, arguments, call } = asked;
    Ok(Some(match name {
        "pg_get_keywords" => {
            Array(list("pg_get_keywords", catalog.major()).rows().map(keyword).collect())
        }
        "pg_show_all_settings" => Array(rows_of(asked, "pg_settings")?),
        "pg_timezone_abbrevs_abbrevs" => Array(rows_of(asked, "pg_timezone_abbrevs")?),
        "pg_available_extensions"
        | "pg_available_extension_versions"
        | "pg_timezone_abbrevs"
        | "pg_timezone_names" => Array(rows_of(asked, name)?),
        "pg_stat_get_activity" => {
            let mut rows = rows_of(asked, "pg_stat_activity")?;
            if let [process @ Int(_)] = arguments {
                // The process id is the second column.
                rows.retain(|row| matches!(row, Value::Record(row) if row.get(1) == Some(process)));
            }
            Array(rows)
        }
        "pg_stat_get_archiver" => rows_of(asked, "pg_stat_archiver")?.pop().cell(),
        "pg_stat_get_wal" => rows_of(asked, "pg_stat_wal")?.pop().cell(),
        "pg_blocking_pids"
        | "pg_cursor"
        | "pg_extension_update_paths"
        | "pg_get_replication_slots"
        | "pg_listening_channels"
        | "pg_lock_status"
        | "pg_prepared_statement"
        | "pg_prepared_xact"
        | "pg_safe_snapshot_blocking_pids"
        | "pg_timezone_abbrevs_zone" => Array(Vec::new()),
        "inet_client_addr"
        | "inet_client_port"
        | "inet_server_addr"
        | "inet_server_port"
        | "pg_collation_actual_version"
        | "pg_current_xact_id_if_assigned"
        | "pg_database_collation_actual_version"
        | "pg_last_wal_receive_lsn"
        | "pg_last_wal_replay_lsn"
        | "pg_last_xact_replay_timestamp"
        | "txid_current_if_assigned" => Null,
        "pg_advisory_unlock"
        | "pg_advisory_unlock_shared"
        | "pg_is_in_recovery"
        | "pg_is_other_temp_schema"
        | "pg_jit_available" => Bool(false),
        "pg_my_temp_schema" | "pg_trigger_depth" => Int(0),
        "pg_notification_queue_usage" => Value::Float(0.0),
        // These return `void`.
        "pg_advisory_unlock_all" | "pg_stat_clear_snapshot" | "pg_stat_force_next_flush" => {
            "".cell()
        }
        "pg_is_wal_replay_paused" | "pg_get_wal_replay_pause_state" => {
            let message = "recovery is not in progress";
            return Err(SqlError::new(SqlState::NOT_IN_PREREQUISITE_STATE, message));
        }
        _ if name.starts_with("pg_stat_get_") => match &call.returns {
            Type::Array(_) => Array(Vec::new()),
            _ if name.contains("_backend_") || name.contains("_function_") => Null,
            Type::Int4 | Type::Int8 => Int(0),
            Type::Float8 => Value::Float(0.0),
            _ => Null,
        },
        _ => return Ok(None),
    }))
}

fn keyword(row: Stored) -> Value {
    let category = match row.letter("catcode") {
        'U' => "unreserved",
        'C' => "unreserved (cannot be function or type name)",
        'T' => "reserved (can be function or type name)",
        _ => "reserved",
    };
    let is_bare = row.is("barelabel");
    Value::Record(vec![
        row.text("word").cell(),
        row.text("catcode").cell(),
        is_bare.cell(),
        category.cell(),
        if is_bare { "can be bare label" } else { "requires AS" }.cell(),
    ])
}

/// A view's rows in the function's columns. One that the view lacks is NULL.
fn rows_of(Asked { catalog, call, .. }: Asked<'_>, view: &str) -> Result<Vec<Value>> {
    let fields = call.returns.element().unwrap_or(&call.returns).fields();
    let relation = built_in::relation(Some(PG_CATALOG), view, &[], catalog.major());
    let (fields, relation) = fields.zip(relation).ok_or_else(|| mistyped(call))?;
    let mut columns = Vec::new();
    for (name, ty) in fields {
        let mut own = relation.columns.iter();
        let index = own.position(|column| column.name == name.as_str() && column.ty == *ty);
        columns.push((index.map(|index| catalog.column(relation, index)).transpose()?, ty));
    }
    let mut rows = Vec::new();
    for at in 0..catalog.column(relation, 0)?.len() {
        stop::step()?;
        let cells = columns.iter().map(|(array, ty)| match array {
            Some(array) => Value::from_array(array, at, ty),
            None => Ok(Value::Null),
        });
        rows.push(Value::Record(cells.collect::<Result<_>>()?));
    }
    Ok(rows)
}
