//! Reads tables as they are stored. Each read is in the audit log before the engine gets it.

use std::collections::HashMap;
use std::sync::Arc;

use pactgate_contract::table::{Table, TableColumn};
use pactgate_engines::engine::{Claim, RawRead, Sample, Sink, Steady};
use pactgate_proxy::audit::entries::{Asker, Decision, Members, Statement};
use pactgate_sql::syntax::quote_identifier;
use policy_compiler::{DatasetRead, Exposure};

use super::error::RawError;
use super::targets::{Site, Target};

/// About how much memory the kept results of one [`RawReads`] may take.
const MAX_KEPT_BYTES: usize = 32 << 20;

type Row = Vec<Option<String>>;

/// What tells reads apart: the dataset's id, the snapshot and the columns.
type Key = (usize, Option<i64>, Option<Vec<String>>);

/// Some columns of a dataset's table, or with `None` the number of its rows.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub target: &'a Target<'a>,
    pub table: &'a Table,
    pub columns: Option<&'a [TableColumn]>,
    pub sample: Option<(&'a TableColumn, &'a Sample)>,
}

/// The reads for one dataset's checks. Small results are kept, so that one read serves every user.
#[derive(Default)]
pub(super) struct RawReads {
    kept: HashMap<Key, Vec<Row>>,
    bytes: usize,
}

impl RawReads {
    /// From now on, each table is read anew.
    pub fn forget(&mut self) {
        *self = Self::default();
    }

    pub async fn read(
        &mut self,
        site: &Site<'_>,
        wanted: Wanted<'_>,
        sink: Sink<'_>,
    ) -> Result<(), RawError> {
        if wanted.sample.is_some() {
            return read(site, wanted, sink).await;
        }
        let names: Option<Vec<String>> = wanted
            .columns
            .map(|columns| columns.iter().map(|column| column.name.clone()).collect());
        let key = (wanted.target.id, wanted.table.snapshot, names);
        if let Some(rows) = self.kept.get(&key) {
            for row in rows {
                sink(row);
            }
            return Ok(());
        }
        let mut rows = Some(Vec::<Row>::new());
        let mut bytes = self.bytes;
        let mut keep = |row: &[Option<String>]| {
            let texts: usize = row.iter().flatten().map(String::capacity).sum();
            bytes = bytes.saturating_add(size_of::<Row>() + size_of_val(row) + texts);
            rows.take_if(|_| bytes > MAX_KEPT_BYTES);
            if let Some(rows) = &mut rows {
                rows.push(row.to_vec());
            }
            sink(row);
        };
        read(site, wanted, &mut keep).await?;
        if let Some(rows) = rows {
            self.kept.insert(key, rows);
            self.bytes = bytes;
        }
        Ok(())
    }

    pub async fn count(
        &mut self,
        site: &Site<'_>,
        target: &Target<'_>,
        table: &Table,
    ) -> Result<u64, RawError> {
        let mut count = None::<u64>;
        let mut take = |row: &[Option<String>]| {
            count = row.iter().flatten().find_map(|cell| cell.parse().ok());
        };
        self.read(site, Wanted { target, table, columns: None, sample: None }, &mut take).await?;
        count.ok_or(RawError::NoCount)
    }
}

async fn read(site: &Site<'_>, wanted: Wanted<'_>, sink: Sink<'_>) -> Result<(), RawError> {
    let Wanted { table, columns, sample, .. } = wanted;
    let unpinned = Vec::from_iter(table.snapshot.is_none().then(|| Arc::new(table.clone())));
    let claim = Claim { user: "", lasting: false, pool_timeout: site.config.limits.pool_timeout };
    let current = site.database.engine.current(unpinned, claim, Steady::Statement(&[])).await;
    let snapshot = table.snapshot.or(current?.snapshots.first().map(|(_, id)| *id));
    record(site, wanted, snapshot)?;
    Ok(site.database.inspector.read_raw(RawRead { table, columns, sample }, sink).await?)
}

/// What the contract calls each column that is read, or the engine where the contract has no name.
fn names(wanted: Wanted<'_>) -> Vec<&str> {
    let dataset = wanted.target.binding;
    let mut listed = HashMap::<&str, Vec<&str>>::new();
    for (property, stored) in dataset.object.properties.iter().zip(&dataset.served.1).rev() {
        listed.entry(&stored.name).or_default().push(&property.name.value);
    }
    let mut names = Vec::new();
    for column in wanted.columns.unwrap_or_default() {
        let own = listed.get_mut(column.name.as_str()).and_then(Vec::pop);
        names.push(own.unwrap_or(column.name.as_str()));
    }
    names
}

fn record(site: &Site<'_>, wanted: Wanted<'_>, snapshot: Option<i64>) -> Result<(), RawError> {
    let (audit, generation) = site.audit;
    let dataset = wanted.target.binding;
    let names = names(wanted);
    let list = match wanted.columns {
        Some(_) => Vec::from_iter(names.iter().copied().map(quote_identifier)).join(", "),
        None => "count(*)".to_owned(),
    };
    let asker = Asker {
        application: "verify",
        client: None,
        database: site.name,
        door: None,
        generation,
        login: "pactgate verify",
        method: "raw",
        principal: "pactgate verify",
        purpose: None,
        roles: Vec::new(),
    };
    let read = DatasetRead {
        columns: names.into_iter().map(|name| (name, Exposure::Clear)).collect(),
        company_rules: Vec::new(),
        contract: dataset.contract.id(),
        contract_version: dataset.contract.version(),
        grants: Vec::new(),
        name: dataset.name,
        restrictions: Vec::new(),
        schema: dataset.schema,
        snapshot: snapshot.map(|id| id.to_string()),
    };
    let sql = format!("SELECT {list} FROM stored({})", wanted.target.sql_name());
    let statement = Statement {
        decision: Decision::Allowed,
        sqlstate: None,
        sql: Some(&sql),
        query: None,
        datasets: [read],
    };
    let recorded = Members::of(&asker).and_then(|asker| audit.statement(&asker, &statement));
    recorded.map(drop).map_err(RawError::Audit)
}
