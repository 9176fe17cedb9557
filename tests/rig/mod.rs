//! A database, a proxy in front of it, and one way to ask either a question.

mod database;
mod lake;
mod operator;
mod pooler;
mod proxy;
mod raw;
mod relay;
pub mod tpch;
mod trino;

use std::time::{Duration, Instant};

use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

pub use database::{Database, certificate, program};
pub use lake::{FOUR, LAKES, Lake, engine_setting};
pub use pooler::PgBouncer;
pub use proxy::{BOTH, KEY, Proxy, Setup, dataset, key_forms};
pub use raw::Raw;
pub use relay::Relay;

#[derive(Debug, PartialEq)]
pub enum Reply {
    /// Column names, then rows with their cells joined by `|`.
    Rows(Vec<String>, Vec<String>),
    /// The SQLSTATE, then all that the error says.
    Error(String, String),
}

impl Reply {
    /// The last statement's reply, among the messages of a simple query.
    pub fn of(messages: Result<Vec<SimpleQueryMessage>, tokio_postgres::Error>) -> Self {
        let (mut names, mut rows) = (Vec::new(), Vec::new());
        let messages = match messages {
            Ok(messages) => messages,
            Err(error) => return Self::Error(state(&error), format!("{:?}", error.as_db_error())),
        };
        for message in messages {
            match message {
                SimpleQueryMessage::RowDescription(columns) => {
                    (names, rows) = (
                        columns.iter().map(|column| column.name().to_owned()).collect(),
                        Vec::new(),
                    );
                }
                SimpleQueryMessage::Row(row) => {
                    rows.push(
                        (0..row.len())
                            .map(|index| row.get(index).unwrap_or("NULL"))
                            .collect::<Vec<_>>()
                            .join("|"),
                    );
                }
                _ => {}
            }
        }
        Self::Rows(names, rows)
    }

    #[track_caller]
    pub fn rows(self) -> Vec<String> {
        match self {
            Self::Rows(_, rows) => rows,
            error => panic!("{error:?}"),
        }
    }

    #[track_caller]
    pub fn error(self) -> (String, String) {
        match self {
            Self::Error(state, text) => (state, text),
            rows => panic!("no error: {rows:?}"),
        }
    }

    /// The rows, joined by `separator`, or else the SQLSTATE.
    pub fn joined(self, separator: &str) -> String {
        match self {
            Self::Rows(_, rows) => rows.join(separator),
            Self::Error(state, _) => state,
        }
    }

    /// Without what may differ between equal answers: the words of an error, and the order of rows.
    pub fn settled(self, sql: &str) -> Self {
        match self {
            Self::Error(state, _) => Self::Error(state, String::new()),
            Self::Rows(names, mut rows) => {
                if !sql.rsplit(')').next().unwrap().contains("order by") {
                    rows.sort();
                }
                Self::Rows(names, rows)
            }
        }
    }

    /// The embedded engine prints a quotient without its trailing zeros.
    pub fn unpadded(self) -> Self {
        let cell = |cell: &str| match cell.contains('.')
            && cell.parse::<f64>().is_ok()
            && !cell.contains('e')
        {
            true => cell.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => cell.to_owned(),
        };
        match self {
            Self::Rows(names, rows) => Self::Rows(
                names,
                rows.iter()
                    .map(|row| row.split('|').map(cell).collect::<Vec<_>>().join("|"))
                    .collect(),
            ),
            error => error,
        }
    }
}

pub async fn connect(url: &str) -> Result<Client, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// The last statement's reply.
pub async fn ask(client: &Client, sql: &str) -> Reply {
    Reply::of(client.simple_query(sql).await)
}

pub fn state(error: &tokio_postgres::Error) -> String {
    error.code().map_or("no reply", |code| code.code()).to_owned()
}

/// The lines of a file that are not blank or comments.
pub fn statements(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with("--"))
}

/// Waits for something that is bound to happen. The limit only keeps a failing test from hanging.
pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !check().await {
        assert!(Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
