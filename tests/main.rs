//! Drives the `pactgate` binary against a real PostgreSQL. Run these with `scripts/test`.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    clippy::string_slice
)]

mod barrier;
mod catalog;
mod clients;
mod commands;
mod generated;
mod lake;
mod masks;
mod meanings;
mod protocol;
mod refusals;
mod reloading;
mod rig;
mod rules;
mod statements;
mod streaming;
mod tls;
