//! A client of the server that a command has started for itself.

use std::net::SocketAddr;

use pactgate_engines::postgres::Reader;
use pactgate_sql::error::SqlState;

use super::outcome::Stop;

/// Logs in, with the settings that any client starts with. `user` and `password` go into a URL as
/// they are.
pub async fn connect(
    address: SocketAddr,
    user: &str,
    password: &str,
    database: &str,
) -> Result<Reader, Stop> {
    let url = format!("postgres://{user}:{password}@{address}/?sslmode=disable");
    let mut reader = Reader::connect(&url, database).await.map_err(Stop::cannot_run)?;
    // A `Reader` starts with a search path and a time zone of its own.
    reader.run("RESET ALL").await.map_err(failed)?;
    Ok(reader)
}

pub fn failed(state: SqlState) -> Stop {
    Stop::cannot_run(format_args!("the query gives SQLSTATE {}", state.as_str()))
}
