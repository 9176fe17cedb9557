//! Looks up tables and their snapshots, and checks that the engine computes as the translation
//! expects.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pactgate_contract::table::{Table, TableRequest};
use pactgate_sql::error::SqlState;
use policy_compiler::{Dialect, Lake};

use super::client::{Cell, Client, Fault, Listed, Name, all_rows};
use super::lineage;
use crate::engine::EngineSchema;
use crate::engine::history::History;

/// How many tables are looked up at once.
const AT_ONCE: usize = 4;

/// The rules for decimals that the translation relies on, and that a version or a setting could
/// change.
fn probe(lake: Lake) -> String {
    let divisor = match lake {
        Lake::Spark => "DECIMAL(38, 18)",
        _ => "DECIMAL(38, 0)",
    };
    format!(
        "SELECT CAST(2 AS DECIMAL(38, 18)) / CAST(3 AS {divisor}), CAST(0.5 AS DECIMAL(18, 18)) \
         * CAST(3 AS DECIMAL(20, 0)) + CAST(0.000000000000000001 AS DECIMAL(38, 18))"
    )
}
const PROBED: [&str; 2] = ["0.666666666666666667", "1.500000000000000001"];

/// These statements read no row and hold no key, so an operator may see what the engine says.
pub(super) fn words(fault: Fault) -> String {
    fault.message.lines().next().unwrap_or_default().chars().take(400).collect()
}

pub(super) async fn survey(
    lake: Lake,
    client: &dyn Client,
    requests: &[TableRequest],
) -> Result<EngineSchema, String> {
    let catalogs: Vec<&str> =
        requests.iter().filter_map(|request| request.catalog.as_deref()).collect();
    client.bypass_caches(&catalogs).await.map_err(words)?;
    let probed = all_rows(client, &probe(lake)).await.map_err(words)?;
    if probed != [PROBED.map(|text| Cell::Text(text.to_owned()))] {
        return Err("this version of the engine rounds decimals otherwise than Pactgate's translation relies on".to_owned());
    }
    let mut schemas = HashMap::new();
    for request in requests {
        if let std::collections::hash_map::Entry::Vacant(slot) = schemas.entry(place(request)) {
            let (catalog, schema) = place(request);
            slot.insert(reached(client.tables(catalog, schema).await)?);
        }
    }
    let mut lookups = Vec::new();
    for (request, listed) in
        requests.iter().filter_map(|request| Some((request, schemas.get(&place(request))?)))
    {
        lookups.push(async move {
            let found = match listed {
                Ok(listed) => reached(table(lake, client, request, listed).await)?,
                Err(reason) => Err(reason.clone()),
            };
            Ok::<_, String>((request.clone(), found.map(Arc::new)))
        });
    }
    let tables = stream::iter(lookups).buffer_unordered(AT_ONCE).try_collect().await?;
    Ok(EngineSchema::following_postgres(Dialect::Lake(lake), tables))
}

fn place(request: &TableRequest) -> (&str, &str) {
    (request.catalog.as_deref().unwrap_or_default(), &request.schema)
}

/// An engine that is out of reach fails the survey. Any other fault is one table's.
fn reached<T>(outcome: Result<T, Fault>) -> Result<Result<T, String>, String> {
    match outcome {
        Err(fault) if fault.state == SqlState::CONNECTION_FAILURE => Err(words(fault)),
        other => Ok(other.map_err(words)),
    }
}

fn lacking(message: String) -> Fault {
    Fault { state: SqlState::NOT_IN_PREREQUISITE_STATE, class: String::new(), message }
}

async fn table(
    lake: Lake,
    client: &dyn Client,
    request: &TableRequest,
    listed: &[Listed],
) -> Result<Table, Fault> {
    let found = request.pick(listed, |table| &table.name).map_err(lacking)?;
    let (catalog, schema) = place(request);
    let name = Name { catalog, schema, table: &found.name };
    let snapshot = match &request.pin {
        Some(pin) if !found.is_view => client
            .history(name)
            .await?
            .map(|history| history.resolve(pin))
            .transpose()
            .map_err(lacking)?,
        _ => None,
    };
    let columns = client.columns(name, snapshot).await?;
    let mut table = Table::new(
        schema,
        &found.name,
        columns.iter().map(|(name, ty)| lake.column(name, ty)).collect(),
    );
    (table.catalog, table.snapshot, table.is_view) =
        (request.catalog.clone(), snapshot, found.is_view);
    if table.is_view {
        lineage::of(lake, client, &table).await?.annotate(&mut table);
    }
    Ok(table)
}

pub(super) async fn history(
    client: &dyn Client,
    request: &TableRequest,
) -> Result<History, String> {
    let (catalog, schema) = place(request);
    let listed = client.tables(catalog, schema).await.map_err(words)?;
    let table = &request.pick(&listed, |table| &table.name)?.name;
    let history = client.history(Name { catalog, schema, table }).await.map_err(words)?;
    history.ok_or_else(|| format!("table `{table}` keeps no snapshots"))
}
