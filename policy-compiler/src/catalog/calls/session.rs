//! The functions that tell of the session, or act on it: its settings, schemas and connections.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::settings::{self, Shown};
use pactgate_sql::syntax::ast::PG_CATALOG;
use pactgate_sql::value::Value;

use super::{Asked, oid};
use crate::catalog::entries::DATABASE_OID;
use crate::catalog::rows::Cell;
use crate::catalog::{Catalog, Host};

/// The settings by which values are printed.
const STYLES: [&str; 5] =
    ["DateStyle", "IntervalStyle", "TimeZone", "bytea_output", "extra_float_digits"];

/// Whether it changes something, and so must run once for each row.
pub(super) fn acts(name: &str) -> bool {
    matches!(name, "set_config" | "pg_cancel_backend" | "pg_terminate_backend")
}

/// Whether it tells and changes nothing outside the session that calls it.
pub(super) fn is_its_own(name: &str) -> bool {
    matches!(name, "current_setting" | "set_config" | "pg_backend_pid" | "pg_advisory_unlock_all")
}

fn host(asked: Asked<'_>) -> Result<&dyn Host> {
    match &asked.catalog.host {
        Some(host) => Ok(host.as_ref()),
        None => Err(SqlError::unsupported(format_args!("{} here", asked.name))),
    }
}

pub(super) fn answer(asked: Asked<'_>) -> Result<Option<Value>> {
    use Value::{Bool, Int, Null, Text};
    let Asked { catalog, name, arguments, .. } = asked;
    // It is made of the time, since a counter would tell how much others do.
    let transaction = || catalog.now.timestamp_micros();
    Ok(Some(match (name, arguments) {
        ("current_setting", [Text(wanted), missing_ok @ ..]) => match setting(asked, wanted) {
            Err(SqlError { state: SqlState::UNDEFINED_OBJECT, .. })
                if matches!(missing_ok, [Bool(true)]) =>
            {
                Null
            }
            found => Text(found?),
        },
        ("set_config", [Text(wanted), value, local]) => {
            let is_style = STYLES.iter().any(|style| style.eq_ignore_ascii_case(wanted));
            if is_style && catalog.has_fixed_styles() {
                let what = format!("setting {wanted} in a query whose result it could reprint");
                return Err(SqlError::unsupported(what).with_hint("Ask in two queries."));
            }
            let value = if let Text(value) = value { Some(value.as_str()) } else { None };
            Text(host(asked)?.set(wanted, value, *local == Bool(true))?)
        }
        ("set_config", _) => {
            return Err(SqlError::new(SqlState::NULL_NOT_ALLOWED, "SET requires parameter name"));
        }
        ("pg_client_encoding", _) => Text(setting(asked, "client_encoding")?),
        ("current_schemas", [Bool(with_implicit)]) => schemas(catalog, *with_implicit).cell(),
        ("current_user" | "session_user" | "getpgusername", _) => catalog.user.cell(),
        ("pg_backend_pid", _) => host(asked)?.process().cell(),
        ("pg_cancel_backend" | "pg_terminate_backend", [Int(process), ..]) => {
            let (host, ends) = (host(asked)?, name == "pg_terminate_backend");
            Bool(i32::try_from(*process).is_ok_and(|process| host.signal(process, ends)))
        }
        ("pg_stat_get_db_numbackends", [Int(database)]) if oid(database) == DATABASE_OID => {
            host(asked)?.processes().len().cell()
        }
        // A reload may change only what is hidden, so its time is not told.
        ("pg_postmaster_start_time" | "pg_conf_load_time", _) => {
            Value::Timestamp(host(asked)?.started().naive_utc())
        }
        ("txid_current", _) => Int(transaction()),
        ("pg_current_xact_id", _) => Text(transaction().to_string()),
        ("txid_current_snapshot" | "pg_current_snapshot", _) => {
            Text(format!("{0}:{0}:", transaction()))
        }
        ("pg_export_snapshot", _) => {
            let error = SqlError::unsupported("the function pg_export_snapshot");
            return Err(error.with_hint("Run pg_dump without --jobs."));
        }
        _ => return Ok(None),
    }))
}

fn setting(asked: Asked<'_>, name: &str) -> Result<String> {
    let is_it = |setting: &Shown| setting.name.eq_ignore_ascii_case(name);
    let found = host(asked)?.settings().into_iter().find(is_it).map(|setting| setting.shown);
    found.ok_or_else(|| settings::unreadable(name, asked.catalog.major()))
}

/// The schemas of the search path that exist, each once.
fn schemas(catalog: &Catalog, with_implicit: bool) -> Vec<&str> {
    let mut found = Vec::new();
    for schema in catalog.search_path.iter().map(String::as_str) {
        if catalog.model().schemas.contains_key(schema) && !found.contains(&schema) {
            found.push(schema);
        }
    }
    if with_implicit && !found.contains(&PG_CATALOG) {
        found.insert(0, PG_CATALOG);
    }
    found
}
