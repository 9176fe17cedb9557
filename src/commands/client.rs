//! A client of the server that a command has started for itself.

use std::net::SocketAddr;

use pactgate_engines::postgres::Reader;
use pactgate_sql::error::SqlError;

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
    reader.query("RESET ALL", &mut |_| ()).await.map_err(refused)?;
    Ok(reader)
}

/// A query's error, as `psql` words it.
pub fn refused(error: SqlError) -> Stop {
    let parts = [("ERROR", Some(error.message)), ("DETAIL", error.detail), ("HINT", error.hint)];
    let lines = parts.into_iter().filter_map(|(label, text)| Some(format!("{label}: {}", text?)));
    Stop::cannot_run(Vec::from_iter(lines).join("\n"))
}
