//! The Pactgate server: the doors that clients come in by, and the one gateway behind them. It
//! serves the `pactgate` command, and is not a stable API.
//!
//! A simple query from a Postgres client takes this path:
//!
//! 1. `Server::run` accepts the socket, and `Clients::admit` hands it to `doors::postgres::serve`.
//! 2. `login::start` reads the start-up message. `Gateway::authenticate` has the client prove an
//!    `Identity`, and `Gateway::connect` records the login and gives a `Connection`.
//! 3. `Session::next_message` reads the `Query` message, and `Session::simple_query` takes its
//!    statements in turn. The door itself answers those that are not queries.
//! 4. `Connection::refresh` catches up with the `Generation` in force, which `policy::watch`
//!    replaces whenever the files change.
//! 5. `Connection::govern` asks `UserAccess::govern` for a `Governed` query. `RewriteCache::govern`
//!    has one ready if it has seen the statement's shape, and otherwise the compiler makes one.
//! 6. `Connection::run` calls `Connection::record_query`, which writes through `Audit::statement`
//!    and gives a `Recorded`. `Router::open` needs that proof to hand the query to the engine.
//! 7. The engine gives its rows to the door's `ClientSink`. Once the reply has left,
//!    `Connection::record_outcomes` records how the query ended.
//!
//! An agent's call comes in by `doors::mcp`, whose `Caller::ask` takes the same steps from
//! `Gateway::connect` on.
//!
//! Each module imports only from those before it: `config`, `metrics`, `audit`, `auth`, `policy`,
//! `gateway`, `doors`, `server`.

pub mod audit;
pub mod auth;
pub mod config;
mod doors;
mod gateway;
mod metrics;
pub mod policy;
#[cfg(test)]
mod revocation_tests;
pub mod server;

pub use doors::postgres::fuzzing;
