//! Reads tables as they are stored. Each read is in the audit log before the engine gets it.

use std::sync::Arc;

use pactgate_contract::table::{Table, TableColumn};
use pactgate_engines::engine::{Claim, RawRead, Sample, Sink};
use pactgate_proxy::audit::entries::{Asker, Decision, Members, Statement};
use pactgate_sql::syntax::quote_identifier;
use policy_compiler::{Binding, DatasetRead, Exposure};

use super::Target;
use super::error::RawError;

/// Some columns of a dataset's table, or with `None` the number of its rows.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub dataset: &'a Binding<'a>,
    pub table: &'a Table,
    pub columns: Option<&'a [TableColumn]>,
    pub sample: Option<(&'a TableColumn, &'a Sample)>,
}

pub(super) async fn read(
    target: &Target<'_>,
    wanted: Wanted<'_>,
    sink: Sink<'_>,
) -> Result<(), RawError> {
    let (audit, generation) = target.audit;
    let (database, served) = target.database;
    let Wanted { dataset, table, columns, sample } = wanted;
    let unpinned = table.snapshot.is_none().then(|| Arc::new(table.clone()));
    let claim = Claim { user: "", lasting: false, pool_timeout: target.config.limits.pool_timeout };
    let current = served
        .engine
        .current(
            unpinned.into_iter().collect(),
            claim,
            pactgate_engines::engine::Steady::Statement(&[]),
        )
        .await;
    let snapshot = table.snapshot.or(current?.snapshots.first().map(|(_, id)| *id));
    let names = dataset
        .object
        .properties
        .iter()
        .filter(|_| columns.is_some())
        .map(|property| &property.name.value);
    let list = columns.map_or("count(*)".to_owned(), |_| {
        names.clone().map(|name| quote_identifier(name)).collect::<Vec<_>>().join(", ")
    });
    let asker = Asker {
        application: "verify",
        client: None,
        database,
        generation,
        login: "pactgate verify",
        method: "raw",
        principal: "pactgate verify",
        roles: Vec::new(),
    };
    let read = DatasetRead {
        columns: names.map(|name| (name.as_str(), Exposure::Clear)).collect(),
        contract: dataset.contract.id(),
        contract_version: dataset.contract.version(),
        grants: &[],
        name: dataset.name,
        restrictions: &[],
        schema: dataset.schema,
        snapshot: snapshot.map(|id| id.to_string()),
    };
    let name = [dataset.schema, dataset.name].map(quote_identifier).join(".");
    let sql = format!("SELECT {list} FROM stored({name})");
    let statement = Statement {
        decision: Decision::Allowed,
        sqlstate: None,
        sql: Some(&sql),
        query: None,
        datasets: [read],
    };
    Members::of(&asker)
        .and_then(|asker| audit.statement(&asker, &statement))
        .map_err(RawError::Audit)?;
    Ok(served.inspector.read_raw(RawRead { table, columns, sample }, sink).await?)
}

pub(super) async fn count(
    target: &Target<'_>,
    dataset: &Binding<'_>,
    table: &Table,
) -> Result<u64, RawError> {
    let mut count = None;
    let mut take =
        |row: &[Option<String>]| count = row.iter().flatten().find_map(|cell| cell.parse().ok());
    read(target, Wanted { dataset, table, columns: None, sample: None }, &mut take).await?;
    count.ok_or(RawError::NoCount)
}
