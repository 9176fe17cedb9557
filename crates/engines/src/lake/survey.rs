//! Looks up tables and their snapshots, and checks that the engine computes as the translation
//! expects.

use std::collections::hash_map::{Entry, HashMap};
use std::fmt::Display;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pactgate_contract::table::{Table, TableColumn, TableRequest};
use pactgate_sql::error::SqlState;
use pactgate_sql::value::Type;
use policy_compiler::{Dialect, Lake};

use super::client::{Cell, Client, Fault, Listed, TableName, all_rows};
use super::lineage;
use crate::EngineError;
use crate::engine::history::History;
use crate::engine::{EngineSchema, Reason};

/// How many tables are looked up at once.
const AT_ONCE: usize = 4;

/// A query that tests the rules for decimals which the translation relies on. A version or a
/// setting could change them.
fn probe(client: &dyn Client) -> String {
    let divisor = client.divisor_type();
    format!(
        "SELECT CAST(2 AS DECIMAL(38, 18)) / CAST(3 AS {divisor}), CAST(0.5 AS DECIMAL(18, 18)) \
         * CAST(3 AS DECIMAL(20, 0)) + CAST(0.000000000000000001 AS DECIMAL(38, 18))"
    )
}

/// What the probe must give.
const PROBED: [&str; 2] = ["0.666666666666666667", "1.500000000000000001"];

pub(super) async fn survey(
    client: &dyn Client,
    requests: &[TableRequest],
) -> Result<EngineSchema, EngineError> {
    let catalogs: Vec<&str> =
        requests.iter().filter_map(|request| request.catalog.as_deref()).collect();
    client.bypass_caches(&catalogs).await?;
    let probed = all_rows(client, &probe(client)).await?;
    if probed != [PROBED.map(|text| Cell::Text(text.to_owned()))] {
        let problem = "this version of the engine rounds decimals otherwise than Pactgate's \
                       translation relies on";
        return Err(EngineError::Unsupported(problem.to_owned()));
    }
    let mut schemas = HashMap::new();
    for request in requests {
        let (catalog, schema) = schema_of(request);
        if let Entry::Vacant(slot) = schemas.entry((catalog, schema)) {
            slot.insert(reached(client.tables(catalog, schema).await)?);
        }
    }
    let mut lookups = Vec::new();
    for request in requests {
        let unlisted = || EngineError::Internal("a table's schema was not listed".to_owned());
        let listed = schemas.get(&schema_of(request)).ok_or_else(unlisted)?;
        lookups.push(async move {
            let found = match listed {
                Ok(listed) => reached(table(client, request, listed).await)?,
                Err(reason) => Err(reason.clone()),
            };
            Ok::<_, EngineError>((request.clone(), found.map(Arc::new)))
        });
    }
    let tables = stream::iter(lookups).buffer_unordered(AT_ONCE).try_collect().await?;
    Ok(EngineSchema::following_postgres(Dialect::Lake(client.lake()), tables))
}

/// The catalog and the schema that a table is in.
fn schema_of(request: &TableRequest) -> (&str, &str) {
    (request.catalog.as_deref().unwrap_or_default(), &request.schema)
}

/// Sorts faults: an engine that is out of reach fails the survey, and any other is one table's.
fn reached<T>(outcome: Result<T, Fault>) -> Result<Result<T, Reason>, EngineError> {
    match outcome {
        Err(fault) if fault.state == SqlState::CONNECTION_FAILURE => Err(fault.into()),
        other => Ok(other.map_err(|fault| fault.for_operator())),
    }
}

fn lacking(problem: impl Display) -> Fault {
    let message = problem.to_string();
    Fault { state: SqlState::NOT_IN_PREREQUISITE_STATE, class: String::new(), message }
}

async fn table(
    client: &dyn Client,
    request: &TableRequest,
    listed: &[Listed],
) -> Result<Table, Fault> {
    let found = request.pick(listed, |table| &table.name).map_err(lacking)?;
    let (catalog, schema) = schema_of(request);
    let name = TableName { catalog, schema, table: &found.name };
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
    let columns = columns.iter().map(|(name, ty)| column(client.lake(), request, name, ty));
    let mut table = Table::new(schema, &found.name, columns.collect());
    table.catalog = request.catalog.clone();
    table.snapshot = snapshot;
    table.is_view = found.is_view;
    if table.is_view {
        lineage::of(client, &table).await?.annotate(&mut table);
    }
    Ok(table)
}

/// Spark has no `uuid`, and shows Iceberg's as a string. Only the contract can tell them apart.
fn column(lake: Lake, request: &TableRequest, name: &str, stored_as: &str) -> TableColumn {
    let is_uuid = |(wanted, declared): &(String, Option<Type>)| {
        *declared == Some(Type::Uuid) && wanted.eq_ignore_ascii_case(name)
    };
    if lake == Lake::Spark && stored_as == "string" && request.columns.iter().any(is_uuid) {
        let stored_as = Some(stored_as.to_owned());
        return TableColumn { stored_as, ..TableColumn::new(name, Type::Uuid) };
    }
    lake.column(name, stored_as)
}

pub(super) async fn history(
    client: &dyn Client,
    request: &TableRequest,
) -> Result<History, EngineError> {
    let (catalog, schema) = schema_of(request);
    let listed = client.tables(catalog, schema).await?;
    let found = request.pick(&listed, |table| &table.name);
    let table = &found.map_err(|problem| EngineError::MissingTable(problem.to_string()))?.name;
    let history = client.history(TableName { catalog, schema, table }).await?;
    history.ok_or_else(|| EngineError::TableWithoutSnapshots(table.clone()))
}
