//! What Trino and Spark have in common, seen from their protocols.

use std::fmt::Display;

use async_trait::async_trait;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::value::Type;
use policy_compiler::Lake;

use crate::EngineError;
use crate::engine::history::History;
use crate::lineage::Syntax;

/// A connection to an engine. Dropping any of these futures, or the pages, stops the engine's
/// query.
///
/// No method has a default, so that a new engine does not compile until it answers each of them.
#[async_trait]
pub(crate) trait Client: Send + Sync {
    /// The dialect that queries are translated to.
    fn lake(&self) -> Lake;

    /// How the definitions of views are quoted.
    fn syntax(&self) -> Syntax;

    /// The type that the translation gives the divisor of a decimal.
    fn divisor_type(&self) -> &'static str;

    /// SQL for a column as text: an array as JSON, and bytes in hexadecimal.
    fn as_text(&self, column: &str, ty: &Type) -> String;

    /// SQL for the MD5 of a text column, in lower-case hexadecimal.
    fn md5(&self, column: &str) -> String;

    /// What follows a table's name to read it at a snapshot.
    fn as_of(&self, snapshot: i64) -> String;

    /// Submits a statement. It runs in UTC, with the settings that the translation relies on.
    async fn start(&self, sql: &str) -> Result<Box<dyn Pages>, Fault>;

    /// A schema's tables and views, or none if there is no such schema.
    async fn tables(&self, catalog: &str, schema: &str) -> Result<Vec<Listed>, Fault>;

    /// Each column's name, and its type as the engine spells it.
    async fn columns(
        &self,
        table: TableName<'_>,
        snapshot: Option<i64>,
    ) -> Result<Vec<(String, String)>, Fault>;

    /// A table's snapshots. `None` for a table that keeps no snapshots.
    async fn history(&self, table: TableName<'_>) -> Result<Option<History>, Fault>;

    /// An Iceberg table's current snapshot, if it has one yet. `None` for any other table.
    async fn current(&self, table: TableName<'_>) -> Result<Option<Option<i64>>, Fault>;

    /// A Delta table's latest version. `None` for any other table.
    async fn version(&self, table: TableName<'_>) -> Result<Option<i64>, Fault>;

    /// A text that tells an Iceberg table's columns from others of the same names and types, if
    /// the engine shows one.
    async fn column_ids(
        &self,
        table: TableName<'_>,
        snapshot: Option<i64>,
    ) -> Result<Option<String>, Fault>;

    /// A text that differs whenever one snapshot could be read differently, as after a column is
    /// replaced. `None` if that cannot be told, or the engine filters or masks the table itself.
    async fn reading(
        &self,
        table: TableName<'_>,
        snapshot: Option<i64>,
    ) -> Result<Option<String>, Fault>;

    /// The statement that made a view.
    async fn definition(&self, view: TableName<'_>) -> Result<String, Fault>;

    /// Whether the engine answers at all. It starts no work there.
    async fn is_reachable(&self) -> bool;

    /// Makes later statements read every catalog afresh, these among them.
    async fn bypass_caches(&self, catalogs: &[&str]) -> Result<(), Fault>;
}

/// A result that is on its way.
#[async_trait]
pub(crate) trait Pages: Send {
    /// The next rows, of which there is at least one. `None` says that the result is whole.
    async fn next(&mut self) -> Result<Option<Vec<Vec<Cell>>>, Fault>;
}

/// A value of a boolean, number or text column. Any of them may arrive as text.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cell {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

#[derive(Clone, Copy)]
pub(crate) struct TableName<'a> {
    pub catalog: &'a str,
    pub schema: &'a str,
    pub table: &'a str,
}

pub(crate) struct Listed {
    pub name: String,
    pub is_view: bool,
}

/// Why a statement failed.
#[derive(Debug)]
pub(crate) struct Fault {
    /// Postgres's nearest code. `CONNECTION_FAILURE` if the engine itself is out of reach.
    pub state: SqlState,
    /// The engine's name for this kind of error, such as `DIVISION_BY_ZERO`. It holds no data.
    pub class: String,
    /// The engine's words. They can quote values and the SQL, keys included, so they are shown only
    /// for a statement that reads no row.
    pub message: String,
}

impl Fault {
    pub fn unreachable(cause: impl Display) -> Self {
        Self {
            state: SqlState::CONNECTION_FAILURE,
            class: String::new(),
            message: cause.to_string(),
        }
    }

    /// The start of the engine's words, for a statement that reads no row and holds no key.
    pub fn for_operator(&self) -> String {
        self.message.lines().next().unwrap_or_default().chars().take(400).collect()
    }

    /// The error in the proxy's own words, which quote nothing.
    pub fn for_client(&self) -> SqlError {
        if let Some(raised) = Lake::raised(&self.message) {
            return raised;
        }
        let words = match self.state.as_str() {
            "08006" => "the connection to the engine was lost",
            "0A000" => {
                "the engine cannot plan this form of query, such as some correlated subqueries"
            }
            "21000" => "more than one row returned by a subquery used as an expression",
            "22003" => "a number is out of range",
            "22007" | "22008" => "a date or time is invalid or out of range",
            "22012" => "division by zero",
            "2201B" => "invalid regular expression",
            "22023" => "a function was given a value that it does not take",
            "22025" => "invalid escape sequence",
            "22P02" => "invalid input syntax for a type",
            "53200" => "the engine ran out of memory",
            "54001" => "the query is too complex for the engine",
            "57014" => "the engine cancelled the query",
            _ => "the engine could not run the query",
        };
        let is_name = self.class.len() < 120
            && self
                .class
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || b"_.0123456789".contains(&byte));
        match self.class.as_str() {
            class if is_name && !class.is_empty() => {
                SqlError::new(self.state, format!("{words} ({class})"))
            }
            _ => SqlError::new(self.state, words),
        }
    }
}

/// Only for a statement that reads no row and holds no key, since this keeps the engine's words.
impl From<Fault> for EngineError {
    fn from(fault: Fault) -> Self {
        let message = fault.for_operator();
        if fault.state == SqlState::CONNECTION_FAILURE {
            Self::Unreachable(message)
        } else {
            Self::Statement { state: fault.state, message }
        }
    }
}

/// The one cell of a result, if it has any row.
pub(crate) fn only_cell(rows: Vec<Vec<Cell>>) -> Option<Cell> {
    rows.into_iter().next()?.into_iter().next()
}

/// The text in the last row of a result of one column.
pub(crate) fn last_text(mut rows: Vec<Vec<Cell>>) -> Option<String> {
    rows.pop()?.pop()?.text()
}

impl Cell {
    pub fn int(self) -> Option<i64> {
        if let Self::Int(number) = self { Some(number) } else { None }
    }

    pub fn text(self) -> Option<String> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

/// The whole of a small result.
pub(crate) async fn all_rows(client: &dyn Client, sql: &str) -> Result<Vec<Vec<Cell>>, Fault> {
    let mut pages = client.start(sql).await?;
    let mut rows = Vec::new();
    while let Some(page) = pages.next().await? {
        rows.extend(page);
    }
    Ok(rows)
}
