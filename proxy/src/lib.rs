//! The part of Pactgate that does I/O. It serves the `pactgate` command, and is not a stable API.
//!
//! A query moves one way:
//!
//! 1. `wire` cuts the client's bytes into messages.
//! 2. `session` keeps what Postgres keeps for a connection: statements, portals, the transaction and
//!    settings. It answers every statement that is not a query itself.
//! 3. `policy` holds the loaded contracts and users, and turns a query into a governed one, from its
//!    cache where it can.
//! 4. `audit` records it.
//! 5. `engine` runs governed queries, and nothing else, and writes their rows back to the wire.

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
