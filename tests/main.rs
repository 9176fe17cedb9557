//! Drives the `pactgate` binary against a real PostgreSQL. Run these with `scripts/test`.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    clippy::string_slice
)]

mod answers;
mod audit;
mod barrier;
mod caching;
mod catalog;
mod changes;
mod clients;
mod commands;
mod company;
mod deployed;
mod fairness;
mod faults;
mod generated;
mod graph;
mod growth;
mod identity;
mod lake;
mod layers;
mod limits;
mod lookups;
mod masks;
mod mcp;
mod meanings;
mod measures;
mod mixed;
mod operations;
mod other_versions;
mod pipelines;
mod plans;
mod preparing;
mod protocol;
mod refusals;
mod reloading;
mod rig;
mod rules;
mod sessions;
mod slips;
mod soak;
mod starting;
mod statements;
mod stored;
mod streaming;
mod tls;
mod verify;
mod views;
