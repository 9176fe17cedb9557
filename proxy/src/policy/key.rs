//! Opens the way by which `mask_key` reaches an engine without being written in SQL.

use pactgate_contract::table::{Table, TableRequest};
use pactgate_engines::EngineError;
use pactgate_engines::engine::{Engine, EngineSchema, Inspect, RawRead};
use pactgate_sql::value::Type;
use policy_compiler::{Dialect, KeyChannel, KeyTable, Lake};

use crate::config::Database;

const SHORTEST_SECRET: usize = 32;

/// Why a key table cannot be used. It quotes nothing of the secret.
#[derive(Debug, thiserror::Error)]
pub(super) enum KeyTableError {
    #[error("it has no text column `secret`")]
    NoColumn,
    #[error("it has {0} rows, and must have one")]
    RowCount(u64),
    #[error("its secret has fewer than {} characters", SHORTEST_SECRET)]
    ShortSecret,
    #[error(transparent)]
    Engine(#[from] EngineError),
}

/// The table that `key_table` names, as `[[catalog.]schema.]name`.
pub fn request(database: &Database) -> Option<TableRequest> {
    let mut parts = database.key_table.as_ref()?.rsplit('.');
    let name = parts.next()?;
    let schema = parts.next().unwrap_or(&database.schema);
    let catalog = database.catalog.as_deref().map(|default| parts.next().unwrap_or(default));
    Some(TableRequest::new(catalog, schema, name))
}

/// Reads the secret in a key table.
pub(super) async fn read(engine: &dyn Inspect, table: &Table) -> Result<KeyTable, KeyTableError> {
    let column =
        table.columns.iter().find(|column| column.name == "secret" && column.ty == Type::Text);
    let columns = std::slice::from_ref(column.ok_or(KeyTableError::NoColumn)?);
    let mut secret = None;
    let mut rows = 0_u64;
    let mut take = |row: &[Option<String>]| {
        secret = row.first().cloned().flatten();
        rows += 1;
    };
    let read = RawRead { table, columns: Some(columns), sample: None };
    engine.read_raw(read, &mut take).await?;
    if rows != 1 {
        return Err(KeyTableError::RowCount(rows));
    }
    let secret = secret.filter(|secret| secret.chars().count() >= SHORTEST_SECRET);
    let secret = secret.ok_or(KeyTableError::ShortSecret)?;
    Ok(KeyTable {
        catalog: table.catalog.clone(),
        schema: table.schema.clone(),
        name: table.name.clone(),
        secret,
    })
}

/// How the mask key reaches this engine, or `None` where it needs no channel. `key` is given only
/// if a contract needs it.
pub fn channel(
    engine: &dyn Engine,
    survey: &EngineSchema,
    database: &Database,
    key: Option<&[u8]>,
) -> Option<KeyChannel> {
    let by_setting = database.key_table.is_none() && survey.is_direct;
    if let Some(name) = engine.hand_key(key.filter(|_| by_setting)) {
        return Some(KeyChannel::Setting(name));
    }
    // Spark's own `uuid()` shows its seed in the query's plan.
    let random = match survey.dialect {
        Dialect::Embedded => return None,
        Dialect::Lake(Lake::Spark) => "reflect('java.util.UUID', 'randomUUID')",
        Dialect::Lake(Lake::Trino) => "CAST(uuid() AS varchar)",
        _ => "gen_random_uuid()::text",
    };
    let reason = match (&database.key_table, &survey.key_table) {
        (Some(_), Some(Ok(table))) => return Some(KeyChannel::Table(table.clone())),
        (Some(name), Some(Err(reason))) => {
            format!("the key table `{name}` cannot be used: {reason}")
        }
        (None, _) if !by_setting => {
            "on Trino, on Spark and through a pooler, the database needs a `key_table`".to_owned()
        }
        _ => return None,
    };
    let TableRequest { catalog, schema, name, .. } = request(database).unwrap_or_else(|| {
        TableRequest::new(database.catalog.as_deref(), &database.schema, "pactgate_key")
    });
    let table = catalog.into_iter().chain([schema, name.clone()]).collect::<Vec<_>>().join(".");
    let hint = format!(
        "run `CREATE TABLE {table} AS SELECT {random} || {random} AS secret`, \
         let only Pactgate's login read it, and give the database `key_table: {}`",
        database.key_table.as_ref().unwrap_or(&name)
    );
    Some(KeyChannel::Closed { reason, hint })
}
