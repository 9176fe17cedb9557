//! The one interface behind which every engine runs governed queries.
//!
//! Beside the traits stand the parts that all engines share: the `output` that rows go to, the
//! `interrupt` that stops a query, the `queue` for a full pool, the `budget` for idle cursors, a
//! table's `history` and `current` snapshot, `raw` reads,
//! and the `probe` that can go around a query.

pub mod budget;
mod current;
pub mod history;
mod interrupt;
mod output;
mod probe;
pub(crate) mod queue;
mod raw;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use pactgate_contract::listing::Listing;
use pactgate_contract::table::{Table, TableRequest};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Isolation;
use pactgate_sql::value::Style;
use policy_compiler::{Dialect, Governed, Host, Inputs, KeyTable, UserType};

use crate::EngineError;
use crate::net::wire::Column;
use budget::Account;
pub use current::{Current, Steady};
use history::History;
pub use interrupt::Interrupt;
pub use output::{ClientGone, Output, RowSink};
pub use probe::Probe;
pub use queue::{Claim, PoolState, pool_timeouts};
pub use raw::{RawRead, Sample, Sink};

/// Why a table cannot be used. It is data, which the compiler reports beside the table's contract.
pub type Reason = String;

#[async_trait]
pub trait Engine: Send + Sync {
    /// Looks up tables, and whatever else compiling needs to know. `schemas` are those of other
    /// tables that are served.
    async fn survey(
        &self,
        tables: &[TableRequest],
        schemas: &HashSet<String>,
        allow_functions: &[String],
    ) -> Result<EngineSchema, EngineError>;

    /// Finds these tables' snapshots, and holds those of `steady` to them as far as it can.
    async fn current(
        &self,
        _tables: Vec<Arc<Table>>,
        _claim: Claim<'_>,
        _steady: Steady<'_>,
    ) -> Result<Current, SqlError> {
        Ok(Current::default())
    }

    /// A text that differs whenever the rows of these inputs may, if the engine can give one.
    /// `current` is what the query that is about to run may be held to.
    async fn version(
        &self,
        _inputs: &Inputs,
        _current: Option<&Current>,
        _claim: Claim<'_>,
    ) -> Result<Option<String>, SqlError> {
        Ok(None)
    }

    /// What must go with a query for [`Engine::confirm`] to know which server ran it.
    fn probe(&self) -> Option<Probe> {
        None
    }

    /// Whether a query that has run since `version` was found read exactly that version. `probed`
    /// has its probe's answers. `Some(false)` says that no version covers these inputs, and `None`
    /// only that this one may not have held.
    async fn confirm(
        &self,
        inputs: &Inputs,
        version: &str,
        _probed: Option<[Bytes; 2]>,
        claim: Claim<'_>,
    ) -> Option<bool> {
        (self.version(inputs, None, claim).await.ok()?? == version).then_some(true)
    }

    /// Opens connections with this mask key from now on, if it can, and names the setting that
    /// holds it.
    fn hand_key(&self, _key: Option<&[u8]>) -> Option<String> {
        None
    }

    /// How many queries have been refused because a view was no longer as it had been surveyed.
    fn changed_views(&self) -> u64 {
        0
    }

    /// False while the engine is known to be out of reach.
    fn is_up(&self) -> bool {
        true
    }

    fn pool(&self) -> Option<PoolState> {
        None
    }

    /// The engine as one client uses it. An idle link holds nothing.
    fn link(self: Arc<Self>) -> Box<dyn Link>;
}

/// What an operator's tools ask of an engine, with no contract in force. No door is given one.
#[async_trait]
pub trait Inspect: Send + Sync {
    /// A table's snapshots.
    async fn history(&self, _table: &TableRequest) -> Result<History, EngineError> {
        Err(EngineError::EngineWithoutSnapshots)
    }

    /// A schema's tables and views.
    async fn list(&self, catalog: Option<&str>, schema: &str) -> Result<Vec<Listing>, EngineError>;

    /// For each of these tables by its index, the other logins that can read it, if the engine can
    /// say.
    async fn other_readers(&self, _tables: &[&Table]) -> Result<Vec<(usize, String)>, EngineError> {
        Ok(Vec::new())
    }

    /// Gives `sink` a table's rows as they are stored.
    async fn read_raw(&self, read: RawRead<'_>, sink: Sink<'_>) -> Result<(), EngineError>;
}

/// One client's use of an engine. Dropping it stops whatever it is running.
#[async_trait]
pub trait Link: Send + Sync {
    async fn describe(
        &mut self,
        query: Query<'_>,
        out: &mut Output<'_>,
    ) -> Result<Description, Failure>;

    /// Starts a query, and sends its rows up to the cursor's limit.
    async fn open(
        &mut self,
        query: Query<'_>,
        arguments: &Arguments,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure>;

    /// Says which queries will be opened next, in this order, with no limit and under the same
    /// settings. An engine may start any of them now. A failure is that of the first.
    async fn send_batch(&mut self, _queries: &[(Query<'_>, &Arguments)], _out: &mut Output<'_>) {}

    /// Says that what is left of a batch will not be opened as was said.
    fn forget_batch(&mut self) {}

    /// Sends more rows of a query that stopped at a limit.
    async fn resume(
        &mut self,
        query: Query<'_>,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure>;

    fn close(&mut self, cursor: u64);

    /// Whether it keeps a connection or a running query from other clients.
    fn is_holding(&self) -> bool;

    /// Leaves the transaction with so many savepoints. With `undo`, it returns to the last of
    /// those.
    async fn unwind(&mut self, savepoints: usize, undo: bool) -> Result<(), SqlError>;

    /// Ends the transaction, with all of its cursors.
    async fn end(&mut self);
}

#[derive(Clone)]
pub struct EngineSchema {
    pub dialect: Dialect,
    /// The version of Postgres that clients are told of.
    pub server_version: String,
    pub time_zone: String,
    /// The engine's values of the settings that shape answers and that no client can change.
    pub settings: Vec<(String, String)>,
    /// Whether it is PostgreSQL with no pooler in between, so that a start-up setting reaches it.
    pub is_direct: bool,
    /// The database's `key_table`, or why it cannot be used.
    pub key_table: Option<Result<KeyTable, Reason>>,
    /// Each table, or why it cannot be read.
    pub tables: HashMap<TableRequest, Result<Arc<Table>, Reason>>,
}

impl EngineSchema {
    /// The first number of [`EngineSchema::server_version`].
    pub fn major(&self) -> u32 {
        self.server_version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(15)
    }

    /// The database's `lc_collate` and `lc_ctype`.
    pub fn locale(&self) -> [String; 2] {
        ["lc_collate", "lc_ctype"].map(|wanted| {
            let found = self.settings.iter().find(|(name, _)| name == wanted);
            found.map_or("C", |(_, value)| value).to_owned()
        })
    }

    /// Takes over tables that an earlier survey found, with the types that their columns have.
    pub fn keep(&mut self, tables: HashMap<TableRequest, Result<Arc<Table>, Reason>>, from: &Self) {
        if let (Dialect::Postgres(now), Dialect::Postgres(then)) =
            (&mut self.dialect, &from.dialect)
        {
            let columns = tables.values().flatten().flat_map(|table| &table.columns);
            let used: HashSet<_> = columns.flat_map(|column| &column.user_types).collect();
            let is_used = |ty: &&UserType| used.contains(&(ty.schema.clone(), ty.name.clone()));
            now.types.extend(then.types.iter().filter(is_used).cloned());
            now.types.sort_by_key(|ty| ty.oid);
            now.types.dedup_by_key(|ty| ty.oid);
        }
        self.tables.extend(tables);
    }

    /// The schema of an engine that is not PostgreSQL, and is made to answer as version 15 does.
    pub fn following_postgres(
        dialect: Dialect,
        tables: HashMap<TableRequest, Result<Arc<Table>, Reason>>,
    ) -> Self {
        let locale = [("lc_collate", "C"), ("lc_ctype", "C.UTF-8")];
        Self {
            dialect,
            server_version: "15.0".to_owned(),
            time_zone: "UTC".to_owned(),
            settings: locale.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            is_direct: false,
            key_table: None,
            tables,
        }
    }
}

/// A governed query, and the session that runs it.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub governed: &'a Governed,
    /// The client's text, and which of its statements this is: only to place errors.
    pub source: (&'a str, usize),
    pub parameter_types: &'a [u32],
    pub promised: Option<&'a Shape>,
    /// What an idle cursor's rows are charged to.
    pub account: &'a Account,
    /// Whether the client has prepared it under a name, and will probably run it again.
    pub reused: bool,
    pub user: &'a str,
    pub time_zone: &'a str,
    /// How dates, intervals, floats and bytes are read and printed.
    pub style: Style,
    /// What the query can ask of the proxy, if it uses the catalog or a setting.
    pub host: Option<&'a Arc<dyn Host>>,
    pub transaction: Transaction,
    pub current: Option<&'a Current>,
    /// What PostgreSQL is asked just before and just after it opens.
    pub probe: Option<&'a Probe>,
    /// How long it may wait for a full pool.
    pub pool_timeout: Duration,
}

/// What a client has been told of a statement, and will go on encoding and decoding by.
#[derive(PartialEq, Eq)]
pub struct Shape {
    pub parameters: Vec<u32>,
    pub columns: Vec<(String, u32)>,
}

impl<'a> Query<'a> {
    pub fn claim(self) -> Claim<'a> {
        Claim { user: self.user, lasting: false, pool_timeout: self.pool_timeout }
    }

    /// Points columns at the client's catalog. The engine's own numbers would count hidden columns.
    pub(crate) fn identified(self, mut columns: Vec<Column>) -> Vec<Column> {
        for (index, column) in columns.iter_mut().enumerate() {
            let (table, number) = self.governed.catalog_column(index).unwrap_or_default();
            column.table_id = table.cast_signed();
            column.column_id = number;
            if let Some(reference) = self.governed.described_type(index) {
                column.type_id = reference;
                column.type_size = 4;
            }
        }
        columns
    }
}

/// The client's transaction. An engine catches up with it only when it has a query to run.
#[derive(Clone, Copy)]
pub struct Transaction {
    /// Whether it outlasts this query: it is explicit, has a cursor, or is a batch of several.
    pub lasting: bool,
    pub isolation: Isolation,
    pub deferrable: bool,
    pub savepoints: usize,
    pub started: DateTime<Utc>,
}

/// What `Bind` supplies, with formats as the protocol lists them: none, one for all, or one each.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub values: Vec<Option<Bytes>>,
    pub value_formats: Vec<i16>,
    pub result_formats: Vec<i16>,
}

pub fn format_of(formats: &[i16], index: usize) -> i16 {
    formats.get(if formats.len() == 1 { 0 } else { index }).copied().unwrap_or(0)
}

#[derive(Clone, Copy, Default)]
pub struct Cursor {
    /// 0 for a query that will be read to its end at once.
    pub id: u64,
    /// The most rows to send now, or 0 for all.
    pub limit: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Finished,
    Suspended,
}

#[derive(Debug, Default)]
pub struct Description {
    pub parameters: Vec<u32>,
    pub columns: Vec<Column>,
}

#[derive(Debug)]
pub enum Failure {
    /// The statement failed, and the client may go on.
    Statement(SqlError),
    /// The session must end, with this as its last message.
    Session(SqlError),
    /// The client has gone.
    Client,
}

impl From<SqlError> for Failure {
    fn from(error: SqlError) -> Self {
        Self::Statement(error)
    }
}

/// What a client is told in the place of an error that may have come from a policy.
pub fn withheld(state: SqlState) -> SqlError {
    SqlError::new(state, "the query failed on the engine").with_hint(
        "The engine's message is withheld, because it could quote a value that a policy was \
         reading.",
    )
}

/// The error for a prepared statement whose columns have changed, in Postgres's own words.
pub fn changed_result() -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, "cached plan must not change result type")
}
