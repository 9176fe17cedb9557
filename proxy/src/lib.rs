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

#[doc(hidden)]
pub mod audit;
#[doc(hidden)]
pub mod auth;
mod budget;
#[doc(hidden)]
pub mod change;
#[doc(hidden)]
pub mod config;
pub mod engine;
#[doc(hidden)]
pub mod fuzzing;
pub mod gateway;
#[doc(hidden)]
pub mod graph;
mod mcp;
mod metrics;
#[doc(hidden)]
pub mod policy;
#[doc(hidden)]
pub mod server;
mod session;
mod share;
#[doc(hidden)]
pub mod verify;
mod wire;

/// The stack of every thread that parses or plans: both recurse as deep as a query is nested.
const STACK_BYTES: usize = 64 << 20;

/// A runtime whose threads can take the deepest query that the parser admits.
#[doc(hidden)]
pub fn runtime(name: &str) -> std::io::Result<tokio::runtime::Runtime> {
    threads(name).build()
}

fn threads(name: &str) -> tokio::runtime::Builder {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    // A session that waits for its turn to plan keeps a thread, so only connections bound them.
    builder
        .thread_name(name)
        .thread_stack_size(STACK_BYTES)
        .max_blocking_threads(1 << 16)
        .enable_all();
    builder
}
