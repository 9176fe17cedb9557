//! The interface behind which an engine runs governed queries, and its clients for PostgreSQL,
//! Trino and Spark. This crate is internal to Pactgate, and is not a stable API.
//!
//! # A tour
//!
//! 1. `connect::connect` makes the engine that a database's `EngineConfig` names. It gives two
//!    handles: an `Engine` for the gateway, and an `Inspect` for an operator's tools.
//! 2. `Engine::survey` looks up the tables that contracts name, and `Lineage::annotate` follows
//!    views back to what they show. The policy is compiled against the resulting `EngineSchema`.
//! 3. Each client gets a `Link` from `Engine::link`. Before a query runs, `Engine::current` finds
//!    the snapshots that it will read. Then `Link::open` starts it.
//! 4. On PostgreSQL, `PostgresLink::attempt` borrows a connection with `Pool::lease`, and
//!    `exchange` sends the governed SQL and relays the rows as the bytes that they came in.
//! 5. On any other engine, `BatchLink::start` calls `Runner::run` for a stream of Arrow batches,
//!    which `encode::rows` turns into Postgres's rows. For Trino and Spark the runner is a
//!    `LakeEngine`, which submits the translated SQL with `Client::start`.
//! 6. `Output::data` hands the rows to the door's `RowSink`. Each wait for the engine goes through
//!    `Output::wait`, which is where a cancel, a timeout or a slow client takes effect.

pub mod batches;
pub mod connect;
pub mod engine;
mod error;
mod lake;
mod lineage;
pub mod net;
pub mod options;
pub mod postgres;
pub mod spark;
pub mod threads;
mod trino;

pub use error::EngineError;
