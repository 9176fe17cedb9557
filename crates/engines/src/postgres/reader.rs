//! A plain client of PostgreSQL, or of a proxy, that holds one row at a time.

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::quote_identifier;
use pactgate_sql::value::Style;
use pgwire::messages::data::RowDescription;
use postgres_protocol::message::frontend;

use super::connection::{MAX_MESSAGE, cells};
use super::errors::{ServerError, connection_lost};
use super::{Address, Connection, session};
use crate::EngineError;
use crate::engine::{RawRead, Sink};

/// A client that gives rows as text.
pub struct Reader {
    connection: Connection,
    /// The query that goes before each of its own, if it is an engine's client.
    preamble: Option<String>,
}

impl Reader {
    /// Connects to a proxy's `database`, whichever the URL names.
    pub async fn connect(url: &str, database: &str) -> Result<Self, EngineError> {
        let address = Address { database: database.to_owned(), ..Address::parse(url)? };
        let failed = |cause: EngineError| EngineError::Connecting {
            server: address.hosts(),
            cause: Box::new(cause),
        };
        let server = address
            .servers
            .first()
            .ok_or_else(|| failed(EngineError::options("it names no host")))?;
        let login = tokio::time::timeout(
            address.connect_timeout,
            Connection::log_in(&address, (0, server), Default::default()),
        );
        let connection = match login.await {
            Ok(connection) => connection.map_err(failed)?,
            Err(elapsed) => return Err(failed(EngineError::Unreachable(elapsed.to_string()))),
        };
        let mut reader = Self { connection, preamble: None };
        let set = reader.run("SET TimeZone TO 'UTC'; SET search_path TO pg_catalog").await;
        set.map_err(|state| EngineError::Statement {
            state,
            message: format!("cannot set the time zone: SQLSTATE {}", state.as_str()),
        })?;
        Ok(reader)
    }

    pub(super) async fn open(address: &Address) -> Result<Self, EngineError> {
        let connection = Connection::open(address, Default::default()).await?;
        Ok(Self {
            connection,
            preamble: Some(session::preamble(Some("UTC"), Style::default(), "pg_catalog")),
        })
    }

    pub async fn run(&mut self, sql: &str) -> Result<(), SqlState> {
        self.select(sql, &mut |_| ()).await.map(drop)
    }

    /// As [`Reader::run`] for SQL that reads no row, whose error can therefore be shown.
    pub async fn try_out(&mut self, sql: &str) -> std::io::Result<Result<(), ServerError>> {
        Ok(self.connection.run(sql).await?.map(drop))
    }

    /// The whole of a small result.
    pub async fn rows(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, SqlState> {
        let mut rows = Vec::new();
        self.select(sql, &mut |row| rows.push(row.to_vec())).await?;
        Ok(rows)
    }

    /// As [`Reader::query`], but drops an error's message, since it can quote a value.
    pub async fn select(
        &mut self,
        sql: &str,
        sink: Sink<'_>,
    ) -> Result<Vec<(String, u32)>, SqlState> {
        self.query(sql, sink).await.map_err(|error| error.state)
    }

    /// Gives `sink` each row, and returns each column's name and type.
    pub async fn query(
        &mut self,
        sql: &str,
        sink: Sink<'_>,
    ) -> Result<Vec<(String, u32)>, SqlError> {
        let wire = &mut self.connection.wire;
        let lost = |_| connection_lost();
        let statements =
            Vec::from_iter(self.preamble.as_deref().into_iter().chain([sql])).join("; ");
        let mut in_preamble = self.preamble.is_some();
        frontend::query(&statements, &mut wire.output).map_err(lost)?;
        wire.flush().await.map_err(lost)?;
        let mut outcome = Ok(Vec::new());
        loop {
            let frame = wire.frame(MAX_MESSAGE).await.map_err(lost)?;
            match frame.tag {
                b'C' => in_preamble = false,
                b'T' | b'D' if in_preamble => {}
                b'T' => {
                    let fields = frame.decode::<RowDescription>()?.fields;
                    outcome =
                        Ok(fields.into_iter().map(|field| (field.name, field.type_id)).collect());
                }
                b'D' => sink(&cells(&frame.body).map_err(lost)?),
                b'E' => outcome = Err(ServerError::read(&frame.body).whole()),
                b'Z' => return outcome,
                _ => {}
            }
        }
    }

    pub(super) async fn read_raw(
        mut self,
        read: RawRead<'_>,
        sink: Sink<'_>,
    ) -> Result<(), EngineError> {
        let columns = read.columns.map_or("count(*)".to_owned(), |columns| {
            columns
                .iter()
                .map(|column| quote_identifier(&column.name))
                .collect::<Vec<_>>()
                .join(", ")
        });
        let filter = read.sample.map_or("true".to_owned(), |(column, sample)| {
            let column = quote_identifier(&column.name);
            sample.condition(&column, &format!("md5({column})"))
        });
        let schema = quote_identifier(&read.table.schema);
        let table = quote_identifier(&read.table.name);
        let read = self
            .select(&format!("SELECT {columns} FROM {schema}.{table} WHERE {filter}"), sink)
            .await;
        self.connection.close().await;
        read.map(drop).map_err(EngineError::Withheld)
    }
}
